"""The search behind `tuned.json`, on the jobs and seeds that no result is reported on.

python -m benchmarks.placement.tuning WORLD [PEER...] [--traces FILE]
"""

import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import click

from benchmarks.placement import traces
from benchmarks.placement.scenario import build
from benchmarks.placement.searches import SEARCHES, Axis, Grid
from benchmarks.placement.simulation import simulate
from benchmarks.placement.worlds import WORLDS, setting

TUNED = Path(__file__).with_name("tuned.json")
FIRST_SEED = 100
# CPU-minutes, beside the 30 s in which the pod serves nothing: half of a modelled start-up burst.
EVICTION_PRICE = 1.0


def descend(
    grid: Grid, cost: Callable[..., float], start: Mapping[str, float] | None = None
) -> dict[str, float]:
    """One parameter at a time, until a whole round changes none."""
    best, before, cost = (
        {name: axis.values[0] for name, axis in grid.items()} | dict(start or {}),
        None,
        cache(cost),
    )
    while best != before:
        before = best
        for name, axis in grid.items():
            trials = [best, *(best | {name: value} for value in (*axis.values, *_beyond(axis, best[name])))]
            best = min(trials, key=lambda trial: cost(**trial))
    return best


def _beyond(axis: Axis, value: float) -> list[float]:
    """A step further out, if `value` is at an edge."""
    others = [each for each in axis.values if each != value]
    further = []
    if value < min(others):
        further.append(max(2 * value - min(others), value / 2))
    if value > max(others):
        further.append(2 * value - max(others))
    return [min(max(round(each, 3), axis.least), axis.most) for each in further]


@click.command()
@click.argument("world", type=click.Choice(list(WORLDS)))
@click.argument("peers", nargs=-1)
@click.option("--traces", "path", type=click.Path(path_type=Path))
@click.option("--seeds", default=9, type=click.IntRange(1), show_default=True)
def main(world: str, peers: tuple[str, ...], path: Path | None, seeds: int) -> None:
    """PEERS are the beginnings of their names. Each search starts from what the last one found."""
    jobs = (traces.read(path) if path else traces.synthetic()).half(tuning=True)
    scenarios = [build(jobs, setting(world, FIRST_SEED + seed)) for seed in range(seeds)]
    for name, (make, grid) in SEARCHES.items():

        def cost(make: Callable = make, **parameters: float) -> float:
            results = [simulate(scenario, make(**parameters)) for scenario in scenarios]
            total, evictions = sum(each.unserved for each in results), sum(each.evictions for each in results)
            print(f"{total:8.0f} CPU-minutes unserved, {evictions:5} evictions: {parameters}", flush=True)
            return total + EVICTION_PRICE * evictions

        if name.lower().startswith(tuple(each.lower() for each in peers) or ""):
            known = json.loads(TUNED.read_text()).get(name, {})
            best = descend(grid, cost, known.get(world) or next(iter(known.values()), None))
            found = json.loads(TUNED.read_text())  # another search may have ended meanwhile
            found.setdefault(name, {})[world] = best
            TUNED.write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    main()
