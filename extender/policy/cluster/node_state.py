"""One node's report and pods, and which of those pods the report has not measured."""

from copy import copy
from typing import Self

from msgspec.structs import force_setattr

from extender.policy.config.grouping import Mode, Rules
from extender.policy.diagnose.demand import Evidence
from extender.policy.diagnose.diagnosis import Diagnosis
from extender.policy.diagnose.report import KnownPods, ResolvedReport, resolve
from extender.policy.model.node import Node
from extender.policy.model.pod import Pod
from extender.policy.model.report import UNKNOWN_AFTER, Report

# A pod that has run this long before a report is in its load, even if the report lists no pods.
_MEASURED_AFTER = 30.0
# A pod that is bound and has not started by then is stuck, and uses no CPU.
_START_TIMEOUT = 600.0
# Beyond this many threads for each CPU, a pod's reading says nothing more about its siblings.
_MOST_LOAD_PER_CPU = 2.0
_IDLE_LOAD = 0.01


class NodeState:
    """Any of the node, the report and the pods may arrive first."""

    def __init__(self, name: str, row: int, rules: Rules) -> None:
        self.name = name
        self.row = row
        self.zone = 0
        self.node: Node | None = None
        self.rules = rules
        self.published: Report | None = None  # the NodePressure of this name
        self.report: Report | None = None  # `published`, unless it describes an earlier node of this name
        self.resolved: ResolvedReport | None = None  # what `report` means
        self.outdated = False  # `resolved` lacks pods that have arrived since
        self.pods: dict[str, Pod] = {}  # by UID
        self.loads: dict[str, float] = {}  # the demand of the pods that the report lists, by UID
        self.working_sets: dict[str, float] = {}  # the memory of those pods, where it is given
        self.departed: set[str] = set()  # the listed pods that have left since
        self.unmeasured: dict[str, Pod] = {}  # bound, but too new to show in the report
        self.starting: dict[str, Pod] = {}  # measured, but perhaps not at their work yet
        self.rise: float | None = None  # caches `projection.rise_of`
        self.growing: dict[str, Pod] = {}  # their memory has yet to show in full
        self.decided: dict[str, Pod] = {}  # expected here, but not bound yet
        self.lapsed: frozenset[str] = frozenset()  # the pods that we have seen lose their readiness
        self.closed_pools: frozenset[str] = frozenset()  # they have been full, and have not cooled since
        self.cpu_requested = 0.0
        self.memory_requested = 0.0
        self.cpu_weighed = 0.0  # requests as the scheduler scores them, with a default for a missing one
        self.memory_weighed = 0.0

    @property
    def empty(self) -> bool:
        return not (self.node or self.published or self.pods or self.decided)

    @property
    def managed(self) -> bool:
        return self.rules.mode > Mode.UNMANAGED

    def copy(self) -> Self:
        copied = copy(self)  # the rest is replaced whole when it changes
        copied.pods, copied.departed = self.pods.copy(), self.departed.copy()
        copied.unmeasured, copied.decided = self.unmeasured.copy(), self.decided.copy()
        copied.growing, copied.starting = self.growing.copy(), self.starting.copy()
        return copied

    def judged_pools(self, now: float) -> tuple[Diagnosis, ...]:
        """Returns the pools, beginning with the worst, or none if the node has no fresh report."""
        resolved = self.resolved
        return resolved.judged if self.node and resolved and resolved.report.is_fresh(now) else ()

    def resolve(self, known: KnownPods) -> None:
        report = self.published
        if report and self.node and not report.describes(self.node):
            report = None
        self.report, self.outdated = report, False
        self._share_uids()
        self.resolved = resolve(report, known, self.rules.config, self.resolved) if report else None
        # Siblings on other nodes are judged by these, so a pool is not believed to be larger than its node.
        cpus = (self.node and self.node.cpu_capacity) or float("inf")
        self.loads = {
            pod.uid: min(pool.demand_of(pod).cpus, min(pool.status.size, cpus) * _MOST_LOAD_PER_CPU)
            for pool in self._pools
            for pod in pool.status.pods
        }
        memory = report.memory if report else None
        # Nor is a pod believed to use more memory than its whole node.
        self.working_sets = {
            pod.uid: min(pod.working_set, memory.working_set)
            for pool in self._pools
            for pod in pool.status.pods
            if memory and pod.working_set is not None
        }
        self.departed.intersection_update(self.loads)
        self._close_full_pools()

    def note_arrival(self, pod: Pod) -> None:
        """A diagnosis that was made without the pod's request, limit and siblings must be made again."""
        self.outdated |= any(pod.uid in pool.findings for pool in self._pools)

    def note_departure(self, pod: Pod) -> None:
        if pod.uid in self.lapsed:
            self.lapsed -= {pod.uid}
        if pod.uid in self.loads:
            self.departed.add(pod.uid)
            self._close_full_pools()

    def staying_demand(self, pool: Diagnosis) -> float:
        """Returns the pool's demand, less that of the pods that have left since the report."""
        gone = (pod for pod in pool.status.pods if pod.uid in self.departed) if self.departed else ()
        return max(0.0, pool.demand - sum(pool.demand_of(pod).cpus for pod in gone))

    def is_estimated(self, pod: Pod) -> bool:
        """Whether the pod's demand is inferred, as it does not get what it needs."""
        return any(
            found.demand.evidence != Evidence.USE
            for pool in self._pools
            if (found := pool.findings.get(pod.uid))
        )

    def _started(self, pod: Pod) -> float | None:
        """Returns when the pod began to run, by the API server's clock."""
        if pod.running_since is None:
            return None
        return min(
            self.report.server_time(pod.running_since) if self.report else pod.running_since, pod.seen_at
        )

    def age_when_reported(self, pod: Pod) -> float:
        started = self._started(pod)
        return max(0.0, self.report.written_at - started) if self.report and started is not None else 0.0

    def measured_load(self, pod: Pod) -> float | None:
        """A pod is listed as soon as it has a sandbox, and shows no load while its image is pulled."""
        load = self.loads.get(pod.uid)
        if load is None or load >= _IDLE_LOAD:
            return load
        started = self._started(pod)
        return load if self.report and started is not None and started <= self.report.written_at else None

    def awaits_measurement(self, pod: Pod, now: float) -> bool:
        if self.measured_load(pod) is not None or pod.terminating:
            return False
        started = self._started(pod)
        if started is None:
            return now - pod.bound_at < _START_TIMEOUT
        # An unknown node stands in at the cluster's mean, which accounts for all but its newest pods.
        measured_at = max(self.report.written_at if self.report else 0.0, now - UNKNOWN_AFTER)
        return measured_at - started < _MEASURED_AFTER

    def is_starting(self, pod: Pod, now: float) -> bool:
        """Goes by the time of the report. A pod that never runs, or is never Ready, counts as stuck."""
        period = self.rules.config.placement.startup_period
        age, patience = self.age_when_reported(pod), max(period, _START_TIMEOUT)
        if pod.running_since is None:
            return now - pod.bound_at < patience
        if pod.uid in self.lapsed:
            return age < period
        if pod.ready_since is None:
            return age < patience
        return age - max(0.0, pod.ready_since - pod.running_since) < period

    @property
    def _pools(self) -> tuple[Diagnosis, ...]:
        return self.resolved.pools if self.resolved else ()

    def _share_uids(self) -> None:
        """Lets the report use the pods' own strings. Its copies would take 13 MiB in the largest cluster."""
        for pool in self.report.status.pools if self.report else ():
            for reading in pool.pods:
                if pod := self.pods.get(reading.uid):
                    force_setattr(reading, "uid", pod.uid)

    def _close_full_pools(self) -> None:
        hysteresis = self.rules.config.placement.hysteresis
        self.closed_pools = frozenset(
            pool.status.name
            for pool in self._pools
            if self.staying_demand(pool)
            > pool.bounds.admit * (1 - hysteresis if pool.status.name in self.closed_pools else 1)
        )
