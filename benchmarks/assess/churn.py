"""A week in which every node lives for an hour, and passes its address on."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.assess.blocks import Block
from benchmarks.assess.week import HOG, SCRAPES
from extender.commands.assess.model import MINUTE, Model, ModelPod
from tests.support.history import Series, series_of

_HOURS, _LIFE, _CPUS = 7 * 24, 60, 4.0
_SHIFTS = 4  # in which the nodes of an hour are replaced
_DAY_MILLISECONDS = 86_400_000
_NODE, _ADDRESS = "a-node", "10.0.0.1"


def write_churn(
    folder: Path, end: float, nodes: int, episodes: int
) -> tuple[int, list[tuple[str, float, float]]]:
    """Returns the number of series, and each episode's node, start and end. Only hot nodes have pods."""
    start, truth, count = end - _HOURS * 3600, [], 0
    hot = set(np.linspace(2, _HOURS - 3, episodes).astype(int).tolist())
    for day in range(_HOURS // 24):
        first = int(start) * 1000 + day * _DAY_MILLISECONDS + 1
        block, series = Block(first, first + _DAY_MILLISECONDS), []
        for hour in range(day * 24 - 1, day * 24 + 24):
            for shift in range(_SHIFTS):
                born = start + hour * 3600 + shift * 3600 / _SHIFTS
                calm = list(_stored(block, born, hot=False))
                for slot in range(shift, nodes, _SHIFTS):
                    name, is_hot = f"node-{hour + 1:03}-{slot:03}", not slot and hour in hot
                    if is_hot and hour >= day * 24:
                        truth.append((name, born + 20 * MINUTE, born + 45 * MINUTE))
                    address = f"10.{hour % 7}.{slot // 256}.{slot % 256}"
                    series += (
                        (
                            [
                                (key, text.replace(_NODE, name).replace(_ADDRESS, address))
                                for key, text in labels
                            ],
                            chunks,
                        )
                        for labels, chunks in (_stored(block, born, hot=True) if is_hot else calm)
                    )
        block.write(folder, sorted(series))
        count += len(series)
    return count, truth


def _stored(block: Block, born: float, hot: bool) -> Iterator[tuple[list[tuple[str, str]], bytes]]:
    minutes = np.arange(_LIFE)
    pods = [ModelPod("shop/StatefulSet/web", f"web-{born:.0f}", _NODE, 0.25, np.full(_LIFE, 1.5))]
    if hot:
        wants = np.where((minutes >= 20) & (minutes < 45), _CPUS, np.nan)
        pods.append(ModelPod(HOG, f"hog-{born / MINUTE:.0f}-x7k2p", _NODE, 1.0, wants))
    model = Model(born, _LIFE, {_NODE: _CPUS}, pods)
    for each in series_of(model):
        if hot or "namespace" not in each.labels:
            yield sorted({"__name__": each.name, **each.labels}.items()), _chunks(block, each, model)


def _chunks(block: Block, series: Series, model: Model) -> bytes:
    times, values = series.samples(model, SCRAPES[series.labels["job"]])
    return block.store((times * 1000).astype(np.int64), values)
