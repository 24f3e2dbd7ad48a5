"""The cluster that is assessed, with episodes whose times and causes are known."""

import math
from pathlib import Path

import numpy as np

from benchmarks.assess.blocks import Block
from extender.commands.assess.model import MINUTE, Model, ModelPod
from tests.support.history import Series, series_of

CPUS = 16.0
HOG = "batch/CronJob/hog"
_DAY = 1440
_REPLICAS = 10
SCRAPES = {"kubelet": 10, "node-exporter": 30, "kube-state-metrics": 30}


def week(end: float, nodes: int, pods: int, episodes: int) -> tuple[Model, list[tuple[str, float, float]]]:
    """Also each episode's node, start and end."""
    random, minutes = np.random.default_rng(0), np.arange(7 * _DAY)
    start, names = end - len(minutes) * MINUTE, [f"node-{number:03}" for number in range(nodes)]
    # Half of a node's CPUs are in use at the daily peak.
    usual = CPUS / 2 / (pods / nodes) * (0.8 + 0.2 * np.sin(2 * np.pi * minutes / _DAY))
    shapes = [usual * random.normal(1, 0.05, len(minutes)) for _ in range(3)]
    found = [_replica(number, names[number % nodes], shapes[number // nodes % 3]) for number in range(pods)]
    truth = []
    for number, first in enumerate(np.linspace(100, len(minutes) - 100, episodes).astype(int).tolist()):
        stop, node = first + int(random.integers(10, 61)), names[-1 - number % nodes]
        wants = np.where((minutes >= first) & (minutes < stop), CPUS, np.nan)
        found.append(ModelPod(HOG, f"hog-{29_000_000 + first}-x7k2p", node, 4.0, wants))
        truth.append((node, start + first * MINUTE, start + stop * MINUTE))
    return Model(start, len(minutes), dict.fromkeys(names, CPUS), found), truth


def _replica(number: int, node: str, wants: np.ndarray) -> ModelPod:
    """Every third workload has a limit, and the first three of those are held at it."""
    app, peak = number // _REPLICAS, float(wants.max())
    limit = math.inf if app % 3 else round(peak / 2, 2) if app < 9 else 2.0
    request = min(limit, 0.05 if app % 5 == 1 else 0.25)
    name = f"app-{app}-6d5f7c9b8-bcdf{'ghjklmnpqr'[number % _REPLICAS]}"
    return ModelPod(f"team-{app % 40}/Deployment/app-{app}", name, node, request, wants, limit)


def write_blocks(folder: Path, model: Model, dropped: tuple[str, ...]) -> tuple[int, int]:
    """One for each day, without the jobs in `dropped`. Returns the numbers of series and samples."""
    days = range(int(model.start) * 1000 + 1, int(model.end) * 1000, 86_400_000)
    blocks, stored, series, samples = [Block(day, day + 86_400_000) for day in days], {}, [], 0
    for each in series_of(model):
        if each.labels["job"] in dropped:
            continue
        every = SCRAPES[each.labels["job"]]
        key = every, each.name.endswith("_total"), hash(np.asarray(each.values, float).tobytes())
        if key not in stored:
            stored[key] = _store(blocks, each, model, every)
        series.append((sorted({"__name__": each.name, **each.labels}.items()), stored[key][1]))
        samples += stored[key][0]
    series.sort()
    for at, block in enumerate(blocks):
        block.write(folder, [(labels, chunks[at]) for labels, chunks in series])
    return len(series), samples


def _store(blocks: list[Block], series: Series, model: Model, every: int) -> tuple[int, list[bytes]]:
    times, values = series.samples(model, every)
    return len(times), [block.store((times * 1000).astype(np.int64), values) for block in blocks]
