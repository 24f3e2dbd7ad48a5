"""What a person can do about each blocker, for `explain` and `doctor`."""

from msgspec import Struct

from extender.policy.eviction.blockers import Blocker, Reason
from extender.policy.eviction.protections import EVICT_ANNOTATION

_OPT_IN = f'annotate the pod with {EVICT_ANNOTATION}: "true"'
_NEVER = "never evicted"

REMEDIES = {
    Reason.DISABLED: "set eviction.enabled and load.enabled to true, and list the action in eviction.actions",
    Reason.MODE: "set mode: evict, for the cluster or for the node's group, which must be managed",
    Reason.PAUSED: "run pressure-extender resume",
    Reason.LEDGER_UNREADABLE: "delete the ledger's ConfigMap, or run the release that wrote it",
    Reason.LEDGER_FULL: "wait for old evictions to expire",
    Reason.NOT_HARD: "pods are evicted only when their pool is Hard",
    Reason.STALE_REPORT: "check the node's agent, or how often metrics-server or Prometheus reads it",
    Reason.RECOVERING: "the node is recovering without an eviction",
    Reason.START_UP_BURST: "starting pods cause the load; wait for them to reach eviction.minPodAge",
    Reason.AWAITING_SAMPLES: "wait for the node's next report",
    Reason.COOL_DOWN: "wait, or lower eviction.coolDown",
    Reason.CLUSTER_BUDGET: "wait, or raise eviction.budgets.cluster",
    Reason.CIRCUIT_BREAKER: "too many nodes are overloaded; add some, or raise eviction.breaker.maxHotShare",
    Reason.NO_POD_LOADS: "if the node has pods, run the agent, or give collect a source that measures them",
    Reason.WITHIN_REQUEST: "it stays within its CPU request, so it is not the cause",
    Reason.MINOR_LOAD: "it is not the cause: its share of the pool's usage is below eviction.minLoadShare",
    Reason.HARMLESS: "it requests no CPU and starves no other pod; give it a request if it needs more",
    Reason.WOULD_NOT_HELP: "it is not starved, and moving it would not end the overload; unblock the cause",
    Reason.INSATIABLE: "it takes every CPU that it finds; give it a CPU limit",
    Reason.DAEMONSET: f"{_NEVER}: it would come back to the same node",
    Reason.BARE_POD: f"{_NEVER}: nothing would replace it; run it from a Deployment",
    Reason.MIRROR_POD: f"{_NEVER}: it is a static pod",
    Reason.TERMINATING: "it is leaving already",
    Reason.SYSTEM_CRITICAL: f"{_NEVER}: it has a system-critical priority",
    Reason.OPTED_OUT: f"remove its {EVICT_ANNOTATION} annotation",
    Reason.SKIPPED_POOL: "pressure in its pool is ignored; see load.skipPools",
    Reason.NAMESPACE_SCOPE: "see eviction.scope.namespaces and excludeNamespaces",
    Reason.OTHER_SCHEDULER: "use a scheduler in eviction.schedulerNames, or set eviction.taint.effect",
    Reason.NOT_STEERED: "its replacement could come back; include it in placement, with placement.shadow off",
    Reason.HOST_PATH: f"turn eviction.protect.hostPath off, or {_OPT_IN}",
    Reason.LOCAL_VOLUME: f"turn eviction.protect.localVolumes off, or {_OPT_IN}",
    Reason.EMPTY_DIR: f"turn eviction.protect.emptyDir off, or {_OPT_IN}",
    Reason.JOB: f"turn eviction.protect.jobs off, or {_OPT_IN}",
    Reason.UNKNOWN_CONTROLLER: f"add its controller's kind to eviction.replacingKinds, or {_OPT_IN}",
    Reason.GANG: f"turn eviction.protect.groups off, or {_OPT_IN}",
    Reason.DEPENDED_ON: f"turn eviction.protect.groups off, or {_OPT_IN}",
    Reason.ONLY_REPLICA: f"add surge to eviction.actions, run a second replica, or {_OPT_IN}",
    Reason.ROLLING_OUT: "wait for the rollout to finish",
    Reason.SCALING_UP: "wait for the new replicas",
    Reason.SHORT_OF_REPLICAS: "get all of its workload's replicas ready",
    Reason.MIN_POD_AGE: "wait, or lower eviction.minPodAge",
    Reason.LABEL_SCOPE: "see eviction.scope.labels and excludeLabels",
    Reason.PRIORITY_SCOPE: "raise eviction.scope.maxPriority",
    Reason.ECOSYSTEM_OPT_OUT: f"turn eviction.protect.ecosystemAnnotations off, or {_OPT_IN}",
    Reason.DISRUPTION_BUDGET: "let exactly one PodDisruptionBudget cover it, and allow a disruption",
    Reason.NAMESPACE_BUDGET: "wait, or raise eviction.budgets.namespace",
    Reason.WORKLOAD_BUDGET: "wait, or raise eviction.budgets.workload",
    Reason.AWAITING_OUTCOME: "wait to see whether evicting another of its replicas helped",
    Reason.BACKED_OFF: "evicting its workload did not help; raise its CPU request, or give it a limit",
    Reason.ALREADY_EVICTED: "it has been chosen already",
    Reason.REFUSED: "the API server refused the action, which will be tried again",
    Reason.CANNOT_SURGE: "let its Deployment run a second pod for a while, with a rolling update",
    Reason.CANNOT_BOOST: "raise its CPU request in its workload, so that it needs no boost",
    Reason.NO_DESTINATION: "add a node that it fits, or set eviction.scaleUp",
    Reason.PINNED: "let the pod run on other nodes, and use volumes that they can reach",
    Reason.NOT_REPLACEABLE: "raise the quota, or restore the PriorityClass",
    Reason.UNKNOWN_CONSTRAINT: "move it by hand: there is no way to check that another node can take it",
    Reason.SCALE_UP_PENDING: "wait for the autoscaler's node",
    Reason.SCALE_UP_HALTED: "find out why the autoscaler added no node",
}


class Obstacle(Struct, frozen=True):
    """A blocker with its remedy, as `-o json` prints it."""

    pod: str | None = None  # None for the whole node
    reason: str = ""
    detail: str = ""
    remedy: str = ""

    @classmethod
    def of(cls, blocker: Blocker, pod: str | None = None) -> "Obstacle":
        return cls(pod, blocker.reason, blocker.detail, REMEDIES.get(blocker.reason, ""))
