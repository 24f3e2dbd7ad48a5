"""What evictions ask of placement: where a workload must not return to, and what a replacement costs."""

from collections.abc import Mapping
from typing import NamedTuple

from extender.policy.cluster.pod import Pod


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

    def demand_replaced_by(self, pod: Pod) -> float | None:
        vacancies = self.vacancies.get(pod.workload)
        if vacancies is None:
            return None
        return max((each.demand for each in vacancies if each.is_for(pod)), default=None)

    def memory_replaced_by(self, pod: Pod) -> float:
        return max(
            (each.memory for each in self.vacancies.get(pod.workload, ()) if each.is_for(pod)), default=0.0
        )
