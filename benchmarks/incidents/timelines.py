"""The CPU that an overloaded node's services need and get, second by second, wherever they go."""

from collections import deque

from benchmarks.incidents.history import Overload
from benchmarks.incidents.world import World

_STEPS_BEFORE = 30


class Timelines:
    """A service needs what it would use once warm, so a restart shows as a shortfall and not as a lull."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._needs: dict[int, float] = {}  # by seat; one that waits for a pod keeps its last need
        self._recent: deque[tuple[float, dict[int, float], dict[int, float]]] = deque(maxlen=_STEPS_BEFORE)
        self._open: dict[Overload, tuple[set[int], list[list[float]]]] = {}

    def step(self) -> None:
        world, gets = self._world, {}
        needs = {seat: need for seat, need in self._needs.items() if seat in world.moments[-1].seats}
        for claims in world.claims(warm=True).values():
            for pod, claim in claims.items():
                needs[pod.seat.number] = sum(claim.wants)
                gets[pod.seat.number] = min(sum(pod.usage), sum(claim.wants))
        self._needs = needs
        self._recent.append((world.now, needs, gets))
        for overload, (seats, points) in self._open.items():
            points.append(_point(overload, seats, *self._recent[-1]))

    def begin(self, overload: Overload) -> None:
        seats = {
            seat
            for seat, state in self._world.moments[-1].seats.items()
            if state.node == overload.node and state.kind in ("Deployment", "StatefulSet")
        }
        self._open[overload] = seats, [_point(overload, seats, *sample) for sample in self._recent]

    def end(self, overload: Overload) -> list[list[float]]:
        """Returns the seconds since the overload began, the CPUs needed and the CPUs got, for each step."""
        return self._open.pop(overload)[1]


def _point(
    overload: Overload, seats: set[int], now: float, needs: dict[int, float], gets: dict[int, float]
) -> list[float]:
    totals = (round(sum(cpus.get(seat, 0.0) for seat in seats), 3) for cpus in (needs, gets))
    return [round(now - overload.start, 1), *totals]
