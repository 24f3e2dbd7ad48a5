"""How few nodes a policy needs to give a stated service."""

from bisect import bisect_left
from collections.abc import Callable

from benchmarks.placement.scenario import Scenario
from benchmarks.placement.scheduler import Policy
from benchmarks.placement.simulation import simulate

MOST_UNSERVED = 0.005
_PERCENTS = range(66, 128, 2)  # of the scenario's nodes; below these the requests no longer fit


def fewest_nodes(scenario: Scenario, make: Callable[[], Policy]) -> int | None:
    """By bisection, which takes more nodes to be no worse. None if the most that are tried will not do."""
    counts = sorted({max(1, len(scenario.cpus) * percent // 100) for percent in _PERCENTS})

    def serves(count: int) -> bool:
        result = simulate(scenario.with_nodes(count), make())
        return result.unserved <= MOST_UNSERVED * result.wanted

    index = bisect_left(counts, True, key=serves)
    return counts[index] if index < len(counts) else None
