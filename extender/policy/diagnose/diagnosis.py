"""What a report says of one pool, with a finding for each of its pods."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from extender.policy.diagnose.causes import OUTSIDE_PODS
from extender.policy.diagnose.consumption import Consumption
from extender.policy.diagnose.demand import Demand, Evidence
from extender.policy.measure.limits import held_containers
from extender.policy.model.pod import Container, Pod
from extender.policy.model.report import PodLoad, PoolStatus


class Finding(NamedTuple):
    """One pod's part in its pool. A cause may starve too, but only the other starved pods are victims."""

    pod: Pod
    reading: PodLoad
    usage: float | None
    demand: Demand
    cause: bool = False
    starved: bool = False
    consumption: Consumption | None = None  # the evidence, in a pool that is contended or over a bound

    @property
    def load(self) -> float:
        return self.reading.load

    @property
    def boost(self) -> float:
        return self.consumption.boost if self.consumption else 0.0

    @property
    def request(self) -> float:
        """The pod's own CPU request, without our boost."""
        return round(self.pod.cpu_request - self.boost, 6)

    @property
    def taken(self) -> float:
        """The pod's usage, or its load if the report has no usage."""
        return self.load if self.usage is None else self.usage

    @property
    def overuse(self) -> float:
        return self.taken - self.request

    @property
    def victim(self) -> bool:
        return self.starved and not self.cause

    @property
    def like_a_filler(self) -> bool:
        """With no request it gets only what the others leave, and it has always wanted all of that."""
        return not self.request and not (self.consumption and self.consumption.rose)

    @property
    def may_go_short(self) -> bool:
        """It serves nobody: it is terminating, or is a cause and a Job, a DaemonSet's pod or a filler."""
        if self.pod.terminating:
            return True
        return self.cause and (self.pod.is_a_run or self.pod.owner_kind == "DaemonSet" or self.like_a_filler)

    @property
    def suffers(self) -> bool:
        """It starves, and somebody minds. That is what makes an incident."""
        return self.starved and not self.may_go_short

    @property
    def held(self) -> list[Container]:
        """The containers that are at their own CPU limits."""
        return held_containers(self.pod.spec.containers, self.taken, self.reading.container_usage)


class PoolBounds(Struct, frozen=True, gc=False):
    admit: float
    soft: float
    hard: float


class Diagnosis(Struct, frozen=True, gc=False, kw_only=True):
    status: PoolStatus
    bounds: PoolBounds
    contended: bool
    demand: float
    # By UID, with each pod as it was then. A calm pool has none. `findings_of` makes up for both.
    findings: Mapping[str, Finding] = {}
    outside: float = 0.0  # the CPUs that went to no pod, if they are a cause
    contended_since: float = math.inf  # by the API server's clock, as far as we have seen

    def usage_of(self, reading: PodLoad) -> float | None:
        """A pod's usage says nothing without the pool's, which shows whether it was all that it could get."""
        return None if self.status.usage is None else reading.usage

    def demand_of(self, reading: PodLoad) -> Demand:
        if (usage := self.usage_of(reading)) is None:
            return Demand.of(reading.load, Evidence.LOAD)
        return finding.demand if (finding := self.findings.get(reading.uid)) else Demand.of(usage)

    @property
    def capacity(self) -> float:
        """The demand that the pool can carry. Unlike load, demand beyond the CPUs is never tolerable."""
        admit = self.bounds.admit
        return admit if self.status.usage is None else min(admit, self.status.size)

    @property
    def overloaded(self) -> bool:
        """This goes by the newest sample, whereas the level goes by the whole ring."""
        return self.contended or self.demand > self.capacity

    @property
    def pressed(self) -> bool:
        """Whether the pool is so full that a pod can be called a cause."""
        bound = min(self.bounds.soft, self.bounds.hard)
        return self.overloaded or (self.status.level != "Normal" and self.status.load > bound)


def findings_of(pool: Diagnosis, pods: Mapping[str, Pod]) -> list[Finding]:
    """Returns a finding for each of these pods that the report lists, with the pod as it is now."""
    readings = {reading.uid: reading for reading in pool.status.pods if reading.uid in pods}
    return [_finding(pool, reading, pods[uid]) for uid, reading in readings.items()]


def _finding(pool: Diagnosis, reading: PodLoad, pod: Pod) -> Finding:
    if finding := pool.findings.get(reading.uid):
        return finding if finding.pod is pod else finding._replace(pod=pod)
    usage = pool.usage_of(reading)
    # Load alone cannot tell a cause from a victim, so without usage any pod beyond its request is one.
    is_cause = usage is None and pool.pressed and reading.load > pod.cpu_request
    return Finding(pod, reading, usage, pool.demand_of(reading), is_cause)


def starves_a_service(pool: Diagnosis, pods: Mapping[str, Pod]) -> bool:
    """If the report lacks the pods' usage, any overload is taken to starve one."""
    return any(finding.suffers for finding in findings_of(pool, pods)) if pool.findings else pool.overloaded


def cause_workloads(findings: Iterable[Finding], outside: float) -> list[str]:
    """Returns the workloads of the causes, the worst first. `outside` is as in Diagnosis."""
    overuse: defaultdict[str, float] = defaultdict(float, {OUTSIDE_PODS: outside} if outside else {})
    for finding in findings:
        if finding.cause:
            overuse[finding.pod.workload_name] += finding.overuse
    return sorted(overuse, key=lambda workload: -overuse[workload])


def cause_names(findings: Iterable[Finding], outside: float) -> list[str]:
    """Returns the names of the causes, beginning with the pods of the worst workload."""
    causes = sorted((finding for finding in findings if finding.cause), key=lambda cause: -cause.overuse)
    names = defaultdict(list, {OUTSIDE_PODS: [OUTSIDE_PODS]})
    for cause in causes:
        names[cause.pod.workload_name].append(cause.pod.full_name)
    return [name for workload in cause_workloads(causes, outside) for name in names[workload]]


def victim_names(findings: Iterable[Finding]) -> list[str]:
    """Returns the names of the victims, beginning with the one that waits the most."""
    victims = [finding for finding in findings if finding.victim]
    return [victim.pod.full_name for victim in sorted(victims, key=lambda victim: victim.taken - victim.load)]
