"""What our actions mean for placement: where a pod must not return, what it costs, and what is boosted."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from msgspec import Struct

from extender.policy.model.pod import BOOST_ANNOTATION, Pod


class Raise(Struct, frozen=True):
    """One container's CPU request under a boost."""

    original: float
    before: float  # the request before our latest resize, which may or may not have gone through
    wanted: float

    def is_in_force(self, request: float) -> bool:
        """A request that is neither of ours has been set by someone else since, and is theirs."""
        is_ours = request in (self.before, self.wanted)
        return is_ours and 0 < self.original < request


def still_raised(pod: Pod, raises: Mapping[str, Raise]) -> dict[str, float]:
    """Returns the CPUs by which our boost still raises each container's request."""
    raised = {}
    for container in pod.spec.containers:
        ours = raises.get(container.name)
        if ours and ours.is_in_force(container.cpu_request):
            raised[container.name] = container.cpu_request - ours.original
    return raised


def raises_noted_on(pod: Pod) -> dict[str, Raise]:
    """Reads our annotation. Whoever may edit the pod can spoil it, and then it names no container."""
    try:
        return msgspec.json.decode(pod.annotations.get(BOOST_ANNOTATION, "{}"), type=dict[str, Raise])
    except (msgspec.DecodeError, RecursionError):
        return {}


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
        """Returns the part of the pod's CPU request that we have added."""
        if pod.uid not in self.boosts and BOOST_ANNOTATION not in pod.annotations:
            return 0.0
        raised = still_raised(pod, self.raises_of(pod))
        return pod.cpu_request - pod.cpu_request_with(-sum(raised.values())) if raised else 0.0

    def raises_of(self, pod: Pod) -> Mapping[str, Raise]:
        return self.boosts.get(pod.uid) or raises_noted_on(pod)

    def demand_replaced_by(self, pod: Pod) -> float | None:
        if pod.workload not in self.vacancies:  # as in nearly every call
            return None
        return max((vacancy.demand for vacancy in self._vacancies_for(pod)), default=None)

    def memory_replaced_by(self, pod: Pod) -> float:
        return max((vacancy.memory for vacancy in self._vacancies_for(pod)), default=0.0)

    def _vacancies_for(self, pod: Pod) -> list[Vacancy]:
        return [vacancy for vacancy in self.vacancies.get(pod.workload, ()) if vacancy.is_for(pod)]
