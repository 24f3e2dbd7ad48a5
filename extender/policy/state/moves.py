"""What our actions mean for the board: where not to return to, what a replacement costs, what is a boost."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from extender.policy.cluster.pod import Pod


class Raise(Struct, frozen=True):
    """One container's CPU request under a boost."""

    original: float
    before: float  # the latest step, which may or may not have been taken
    wanted: float


def still_raised(pod: Pod, raises: Mapping[str, Raise]) -> dict[str, float]:
    """By how much, for each container whose request is still one that we set."""
    return {
        each.name: each.cpu_request - ours.original
        for each in pod.containers
        if (ours := raises.get(each.name)) and ours.original != each.cpu_request in (ours.before, ours.wanted)
    }


class Vacancy(NamedTuple):
    """The place of an evicted pod, until the pod that takes it has been measured."""

    name: str
    demand: float
    since: float  # no earlier pod can be the replacement
    uids: tuple[str, ...]  # of the evicted pod, and of its replacement once that is known
    awaited: bool  # the replacement is not known yet
    memory: float = 0.0

    def is_for(self, pod: Pod) -> bool:
        if pod.uid in self.uids:
            return True
        # Only a StatefulSet says which pod replaces which.
        fitting = pod.name == self.name or pod.owner_kind != "StatefulSet"
        return self.awaited and fitting and pod.created >= self.since


class Moves(NamedTuple):
    evicted_from: Mapping[str, Mapping[str, float]] = {}  # workload, node, until when
    vacancies: Mapping[str, list[Vacancy]] = {}  # by workload
    boosts: Mapping[str, Mapping[str, Raise]] = {}  # by the pod's UID, and then by container

    def boost_of(self, pod: Pod) -> float:
        """The part of its CPU request that is not its own."""
        return sum(still_raised(pod, self.boosts[pod.uid]).values()) if pod.uid in self.boosts else 0.0

    def demand_replaced_by(self, pod: Pod) -> float | None:
        vacancies = self.vacancies.get(pod.workload)
        if vacancies is None:
            return None
        return max((each.demand for each in vacancies if each.is_for(pod)), default=None)

    def memory_replaced_by(self, pod: Pod) -> float:
        return max(
            (each.memory for each in self.vacancies.get(pod.workload, ()) if each.is_for(pod)), default=0.0
        )
