"""The search behind the tuned rows, on the jobs and seeds that no result is reported on.

python -m benchmarks.placement.tuning POLICY [--traces FILE]
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import click

from benchmarks.placement import traces
from benchmarks.placement.peers.koordinator import Koordinator
from benchmarks.placement.peers.trimaran import TargetLoadPacking
from benchmarks.placement.scenario import STEP, USES, Setting, build
from benchmarks.placement.scheduler import Policy
from benchmarks.placement.simulation import simulate

_FIRST_SEED = 100
Grid = Mapping[str, Sequence[float]]

# The search starts from the first value of each.
_SEARCHES: dict[str, tuple[Callable[..., Policy], Grid]] = {
    "koordinator": (
        partial(Koordinator, period=STEP),
        {
            "reject_above": (100, 65, 85, 95, 1000),
            "weight": (10, 1, 3, 30, 100),
            "hot_above": (95, 75, 85, 90, 99),
            "cool_up_to": (70, 45, 60, 80),
            "hot_rounds": (5, 0, 2, 10),
            "window": (5, 30, 60, 300),
            "cpu_factor": (0.85, 0.4, 0.6, 1.2, 1.7),
        },
    ),
    "trimaran": (
        partial(TargetLoadPacking, period=STEP, delay=0),
        {"target": (40, 1, 10, 20, 30, 60), "weight": (1, 3, 10, 30, 100), "window": (5, 30, 60, 300)},
    ),
}


def descend(grid: Grid, cost: Callable[..., float]) -> dict[str, float]:
    """One parameter at a time, until a whole round changes none."""
    best, before, cost = {name: values[0] for name, values in grid.items()}, None, cache(cost)
    while best != before:
        before = best
        for name, values in grid.items():
            trials = [best, *(best | {name: value} for value in values)]
            best = min(trials, key=lambda trial: cost(**trial))
    return best


@click.command()
@click.argument("policy", type=click.Choice(list(_SEARCHES)))
@click.option("--traces", "path", type=click.Path(path_type=Path))
@click.option("--seeds", default=3, type=click.IntRange(1), show_default=True)
def main(policy: str, path: Path | None, seeds: int) -> None:
    jobs = (traces.read(path) if path else traces.synthetic()).half(tuning=True)
    scenarios = [build(jobs, Setting(use, _FIRST_SEED + seed)) for use in USES for seed in range(seeds)]
    make, grid = _SEARCHES[policy]

    def unserved(**parameters: Any) -> float:
        results = [simulate(scenario, make(**parameters)) for scenario in scenarios]
        total, evictions = sum(each.unserved for each in results), sum(each.evictions for each in results)
        print(f"{total:8.0f} CPU-minutes unserved, {evictions:5} evictions: {parameters}", flush=True)
        return total

    print("best:", descend(grid, unserved))


if __name__ == "__main__":
    main()
