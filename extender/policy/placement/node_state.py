"""One node's report and pods, and which of those pods the report has not measured."""

from extender.policy.cluster.node import Node
from extender.policy.cluster.pod import Pod
from extender.policy.cluster.report import UNKNOWN_AFTER, Report

# A pod that has run this long before a report is in its load, even if the report lists no pods.
_MEASURED_AFTER = 30.0
# A pod that is bound and has not started by then is stuck, and uses no CPU.
_START_TIMEOUT = 600.0
# Beyond this many threads for each CPU, a pod's reading says nothing more about its siblings.
_MOST_LOAD_PER_CPU = 2.0
_IDLE_LOAD = 0.01


class NodeState:
    """Any of the node, the report and the pods may arrive first."""

    def __init__(self, name: str, row: int) -> None:
        self.name = name
        self.row = row
        self.zone = 0
        self.node: Node | None = None
        self.published: Report | None = None
        self.report: Report | None = None  # `published`, unless it describes an earlier node of this name
        self.pods: dict[str, Pod] = {}  # by UID
        self.loads: dict[str, float] = {}  # of the pods that the report lists, by UID
        self.departed: set[str] = set()  # those of them that have left since
        self.unmeasured: dict[str, Pod] = {}
        self.decided: dict[str, Pod] = {}
        self.closed_pools: frozenset[str] = frozenset()
        self.cpu_requested = 0.0
        self.memory_requested = 0.0

    @property
    def empty(self) -> bool:
        return not (self.node or self.published or self.pods or self.decided)

    @property
    def requested_share(self) -> float:
        """How full the scheduler takes it to be, by the scarcest of CPU, memory and pod slots."""
        room = self.node.allocatable if self.node else {}
        return max(
            self.cpu_requested / (room.get("cpu") or float("inf")),
            self.memory_requested / (room.get("memory") or float("inf")),
            (len(self.pods) + len(self.decided)) / (room.get("pods") or float("inf")),
        )

    def adopt_report(self, lower_bound_ratio: float, hysteresis: float) -> None:
        report = self.published
        if report and self.node and not report.describes(self.node):
            report = None
        pools = [pool for pool in report.status.pools if pool.usable] if report else []
        self.report = report
        # Siblings on other nodes are judged by these, so a pool is not believed to be larger than its node.
        cpus = (self.node and self.node.cpu_capacity) or float("inf")
        self.loads = {
            pod.uid: min(pod.load, min(pool.size, cpus) * _MOST_LOAD_PER_CPU)
            for pool in pools
            for pod in pool.pods
        }
        self.departed.intersection_update(self.loads)
        self.closed_pools = frozenset(
            pool.name
            for pool in pools
            if pool.load
            > pool.admits_up_to(lower_bound_ratio) * (1 - hysteresis if pool.name in self.closed_pools else 1)
        )

    def started(self, pod: Pod) -> float | None:
        """By the API server's clock."""
        if pod.running_since is None:
            return None
        return min(
            self.report.server_time(pod.running_since) if self.report else pod.running_since, pod.seen_at
        )

    def measured_load(self, pod: Pod) -> float | None:
        """A pod is listed as soon as it has a sandbox, and shows no load while its image is pulled."""
        load = self.loads.get(pod.uid)
        if load is None or load >= _IDLE_LOAD:
            return load
        started = self.started(pod)
        return load if self.report and started is not None and started <= self.report.written_at else None

    def awaits_measurement(self, pod: Pod, now: float) -> bool:
        if self.measured_load(pod) is not None or pod.terminating:
            return False
        started = self.started(pod)
        if started is None:
            return now - pod.bound_at < _START_TIMEOUT
        # An unknown node stands in at the cluster's mean, which accounts for all but its newest pods.
        measured_at = max(self.report.written_at if self.report else 0.0, now - UNKNOWN_AFTER)
        return measured_at - started < _MEASURED_AFTER
