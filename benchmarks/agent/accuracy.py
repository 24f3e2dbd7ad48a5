"""The pool's reported load, against a known number of threads that always want to run."""

from collections.abc import Iterator

from benchmarks.agent.sampling import statuses
from tests.support.cgroups import RealPods

_CASES = [("busy", 1), ("busy", 2), ("busy", 4), ("busy", 8), ("busy", 32), ("forking", 8)]


def measure() -> Iterator[tuple[str, float]]:
    for kind, count in _CASES:
        with RealPods() as pods:
            pods.add(kind, count)
            loads = [status.pools[0].load for status in statuses(pods, period=1, count=4)]
        yield (
            f"{count} {kind}: worst error of a sample, %",
            max(100 * abs(load / count - 1) for load in loads),
        )
