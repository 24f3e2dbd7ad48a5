"""The catalogue of reasons for leaving a pod or a node alone. Events, metrics and `explain` use its names."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime
from enum import Enum, StrEnum, auto
from functools import lru_cache
from typing import NamedTuple, Self

from msgspec import Struct

from extender.policy.model.pod import EVICT_ANNOTATION, SAFE_VOLUMES_ANNOTATION
from extender.policy.placement.scope import IGNORE_ANNOTATION
from extender.policy.words import sentence

OPT_IN = f'annotate the pod with {EVICT_ANNOTATION}: "true"'

LONGEST_DETAIL = 200  # an incident stores no more
_LAST_SECOND = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


class Kind(Enum):
    TEMPORARY = auto()  # it passes by itself
    LASTING = auto()  # it holds until somebody changes something
    MEANT_TO_STAY = auto()  # the pod is not meant to move, by its nature or by somebody's choice
    POINTLESS = auto()  # the pod could move, but that would do no good


class Reason(StrEnum):
    """Each row has a name, a kind, a meaning and a remedy. The earlier a row is, the more it matters.

    The meaning completes "We cannot move this pod, as ...". The remedy follows "To do:".
    Both cover every case of the reason. A `Blocker` replaces them with the words for its own case.
    """

    kind: Kind
    meaning: str
    remedy: str
    rank: int

    def __new__(cls, name: str, kind: Kind = Kind.LASTING, meaning: str = "", remedy: str = "") -> Self:
        row = str.__new__(cls, name)
        row._value_, row.kind, row.meaning, row.remedy = name, kind, meaning, remedy
        row.rank = len(cls.__members__)
        return row

    # Actions are switched off, or we lack what they need.
    PAUSED = ("paused", Kind.LASTING, "all actions are paused", "run pressure-extender resume")
    DISABLED = (
        "disabled",
        Kind.LASTING,
        "the action is switched off",
        "set eviction.enabled and load.enabled to true, and list the action in eviction.actions",
    )
    MODE = (
        "mode",
        Kind.LASTING,
        "the node is not in mode evict",
        "set mode: evict for the node, and run evict without --dry-run",
    )
    MISTYPED_SCOPE = (
        "mistyped-scope",
        Kind.LASTING,
        "the config has a mistake, which may hide a protection",
        "correct that key in the config",
    )
    LEDGER_UNREADABLE = (
        "ledger-unreadable",
        Kind.LASTING,
        "the ledger cannot be read",
        "delete the ledger's ConfigMap, or run the release that wrote it",
    )
    NO_POD_LOADS = (
        "no-pod-loads",
        Kind.LASTING,
        "the node's pods are not measured",
        "run the agent on the node, or give collect a source that measures them",
    )

    # The overload is not one for a move.
    NOT_HARD = (
        "not-hard",
        Kind.TEMPORARY,
        "the overload is too short or too mild for a move",
        "do nothing, as a heavy overload that lasts makes the pool Hard, and moves then begin",
    )
    RECOVERING = (
        "recovering",
        Kind.TEMPORARY,
        "the node is recovering",
        "wait and see, as no further move seems to be needed",
    )
    START_UP_BURST = (
        "start-up-burst",
        Kind.TEMPORARY,
        "starting pods cause the load",
        "wait until the starting pods have been Ready for eviction.minPodAge",
    )

    # A limit of the whole cluster is reached.
    CIRCUIT_BREAKER = (
        "circuit-breaker",
        Kind.LASTING,
        "too many nodes are hot at once",
        "add nodes like this one, or raise eviction.breaker.maxHotShare",
    )
    CLUSTER_BUDGET = (
        "cluster-budget",
        Kind.TEMPORARY,
        "the cluster's budget of moves is spent",
        "raise eviction.budgets.cluster",
    )
    LEDGER_FULL = ("ledger-full", Kind.LASTING, "the ledger is full", "wait for old actions to expire")

    # This pod is not the one to move.
    WITHIN_REQUEST = (
        "within-request",
        Kind.POINTLESS,
        "it keeps within its request",
        "look for the cause elsewhere, as this pod stays within its CPU request",
    )
    MINOR_LOAD = (
        "minor-load",
        Kind.POINTLESS,
        "it uses too little to matter",
        "look for the cause elsewhere, as this pod's share is below eviction.minLoadShare",
    )
    HARMLESS = (
        "harmless",
        Kind.POINTLESS,
        "it starves nobody",
        "give it a CPU request, to make it count as more than a filler",
    )
    WOULD_NOT_HELP = (
        "would-not-help",
        Kind.POINTLESS,
        "moving it would not help",
        "look for the cause elsewhere, as moving this pod would not end the overload",
    )

    # This pod cannot move, or is protected.
    TERMINATING = (
        "terminating",
        Kind.MEANT_TO_STAY,
        "it is terminating already",
        "wait for it to exit, or delete it with a shorter grace period",
    )
    MIRROR_POD = (
        "mirror-pod",
        Kind.MEANT_TO_STAY,
        "it is a static pod",
        "no setting helps, as a static pod is never evicted",
    )
    DAEMONSET = (
        "daemonset",
        Kind.MEANT_TO_STAY,
        "it runs on every node",
        "no setting helps, as a DaemonSet's pod would come back to the same node",
    )
    BARE_POD = (
        "bare-pod",
        Kind.LASTING,
        "nothing would replace it",
        "run it from a Deployment with two or more replicas",
    )
    SYSTEM_CRITICAL = (
        "system-critical",
        Kind.MEANT_TO_STAY,
        "it is system-critical",
        "no setting helps, as a pod of system-critical priority is never evicted",
    )
    SKIPPED_POOL = (
        "skipped-pool",
        Kind.MEANT_TO_STAY,
        "its pool is not judged",
        "run it in the share pool, or take its pool out of load.skipPools if it is there",
    )
    SCHEDULER_DOWN = (
        "scheduler-down",
        Kind.LASTING,
        "the scheduler of its replacement is down",
        "get its scheduler running",
    )
    REPLACEMENT_MISSING = (
        "replacement-missing",
        Kind.LASTING,
        "the replacement of a sibling has not come",
        "remove what keeps the new pod from being made or from starting",
    )
    UNKNOWN_CONSTRAINT = (
        "unknown-constraint",
        Kind.LASTING,
        "there is no telling whether another node can take it",
        "move it by hand, as there is no way to check that another node can take it",
    )
    PINNED = (
        "pinned",
        Kind.LASTING,
        "it is tied to its node",
        "remove what ties it to its node: a nodeName, a selector or affinity, a volume that no other node"
        " can reach or a ReadWriteOnce claim that it shares",
    )
    INSATIABLE = (
        "insatiable",
        Kind.LASTING,
        "it fills any node",
        "give it a CPU limit that a node has room for, as it takes every CPU that it finds",
    )
    SCALE_UP_HALTED = (
        "scale-up-halted",
        Kind.LASTING,
        "the autoscaler added no node",
        "add a node, or let the autoscaler add one for such pods",
    )
    SCALE_UP_PENDING = (
        "scale-up-pending",
        Kind.TEMPORARY,
        "new nodes are on their way",
        "wait for the autoscaler's node",
    )
    NO_DESTINATION = (
        "no-destination",
        Kind.LASTING,
        "no other node can take it",
        "make room for it on a node that it may run on",
    )
    OPTED_OUT = (
        "opted-out",
        Kind.MEANT_TO_STAY,
        "it has opted out",
        f"remove its {EVICT_ANNOTATION} annotation",
    )
    NAMESPACE_SCOPE = (
        "namespace-scope",
        Kind.MEANT_TO_STAY,
        "its namespace is out of scope",
        "add its namespace to eviction.scope.namespaces unless that is empty, and take it out of "
        "eviction.scope.excludeNamespaces",
    )
    LABEL_SCOPE = (
        "label-scope",
        Kind.MEANT_TO_STAY,
        "its labels are out of scope",
        f"give it every label in eviction.scope.labels and none in eviction.scope.excludeLabels, or {OPT_IN}",
    )
    PRIORITY_SCOPE = (
        "priority-scope",
        Kind.MEANT_TO_STAY,
        "its priority is out of scope",
        "raise eviction.scope.maxPriority to the pod's priority",
    )
    ECOSYSTEM_OPT_OUT = (
        "ecosystem-opt-out",
        Kind.LASTING,
        "an annotation forbids disrupting it",
        f"turn eviction.protect.ecosystemAnnotations off, or {OPT_IN}",
    )
    LOCAL_VOLUME = (
        "local-volume",
        Kind.LASTING,
        "it has a local volume",
        "move its data to a volume that is not local, or, if another node can reach this one, turn "
        f"eviction.protect.localVolumes off or {OPT_IN}",
    )
    HOST_PATH = (
        "host-path",
        Kind.LASTING,
        "it has a hostPath volume",
        f"turn eviction.protect.hostPath off, or {OPT_IN}",
    )
    EMPTY_DIR = (
        "empty-dir",
        Kind.LASTING,
        "its emptyDir would be lost",
        f"if its files may be lost, name the volume in its annotation {SAFE_VOLUMES_ANNOTATION} and turn "
        f"eviction.protect.emptyDir off if that is on, or {OPT_IN}",
    )
    JOB = ("job", Kind.LASTING, "a job would lose its work", f"turn eviction.protect.jobs off, or {OPT_IN}")
    GANG = (
        "gang",
        Kind.LASTING,
        "its whole group would fail",
        f"turn eviction.protect.groups off, or {OPT_IN}",
    )
    DEPENDED_ON = (
        "depended-on",
        Kind.LASTING,
        "other pods depend on it",
        f"turn eviction.protect.groups off, or {OPT_IN}",
    )
    UNKNOWN_CONTROLLER = (
        "unknown-controller",
        Kind.LASTING,
        "its controller may not replace it",
        f"add its controller's kind to eviction.replacingKinds, or {OPT_IN}",
    )
    OTHER_SCHEDULER = (
        "other-scheduler",
        Kind.LASTING,
        "its scheduler could send it back",
        "use a scheduler in eviction.schedulerNames or, if the pod does not tolerate our taint, lift what "
        "keeps a shield off its node or set eviction.taint.effect to NoSchedule",
    )
    NOT_STEERED = (
        "not-steered",
        Kind.LASTING,
        "its replacement would not be steered",
        "turn placement.shadow off, have placement's namespaces, labels and schedulerNames include the "
        f"pod, and remove any {IGNORE_ANNOTATION} annotation",
    )
    NOT_REPLACEABLE = (
        "not-replaceable",
        Kind.LASTING,
        "its replacement would be refused",
        "raise the quota and give the pod each request and limit that it counts, or restore the "
        "PriorityClass if that has gone",
    )
    BACKED_OFF = (
        "backed-off",
        Kind.LASTING,
        "moving its workload did not help",
        "wait for its workload's back-off to end",
    )
    SCALING_UP = (
        "scaling-up",
        Kind.TEMPORARY,
        "its workload is scaling up",
        f"get the new replicas to start, or {OPT_IN}",
    )
    ROLLING_OUT = (
        "rolling-out",
        Kind.TEMPORARY,
        "its workload is rolling out",
        f"get the rollout to finish, or {OPT_IN}",
    )
    SHORT_OF_REPLICAS = (
        "short-of-replicas",
        Kind.LASTING,
        "its workload is short of Ready replicas",
        f"repair the replicas that lack something other than CPU, or {OPT_IN}",
    )
    ONLY_REPLICA = (
        "only-replica",
        Kind.LASTING,
        "no other replica could stand in for it",
        f"have a second replica Ready, or {OPT_IN}",
    )
    DISRUPTION_BUDGET = (
        "disruption-budget",
        Kind.LASTING,
        "its PodDisruptionBudget forbids it",
        "let exactly one PodDisruptionBudget cover it, and allow a disruption",
    )
    REFUSED = (
        "refused",
        Kind.LASTING,
        "the API server refused",
        "remove what made the API server refuse, and wait for the next try",
    )
    NAMESPACE_BUDGET = (
        "namespace-budget",
        Kind.TEMPORARY,
        "its namespace's budget of moves is spent",
        "raise eviction.budgets.namespace",
    )
    WORKLOAD_BUDGET = (
        "workload-budget",
        Kind.TEMPORARY,
        "its workload's budget of moves is spent",
        "raise eviction.budgets.workload",
    )
    MIN_POD_AGE = (
        "min-pod-age",
        Kind.TEMPORARY,
        "it has only just started",
        f"wait or lower eviction.minPodAge if the pod is Ready, or {OPT_IN}",
    )

    # We wait for news.
    STALE_REPORT = (
        "stale-report",
        Kind.TEMPORARY,
        "the node has no fresh report",
        "get the node's agent running, or have metrics-server or Prometheus read the node more often",
    )
    AWAITING_OUTCOME = (
        "awaiting-outcome",
        Kind.TEMPORARY,
        "an earlier action has yet to be judged",
        "wait to see whether its workload's last move or boost helped",
    )
    ALREADY_EVICTED = (
        "already-evicted",
        Kind.TEMPORARY,
        "its move is already under way",
        "wait for its move to end",
    )
    COOL_DOWN = (
        "cool-down",
        Kind.TEMPORARY,
        "a pod was just moved from the node",
        "wait, or lower eviction.coolDown",
    )
    AWAITING_SAMPLES = (
        "awaiting-samples",
        Kind.TEMPORARY,
        "the node has not been measured since the last move",
        "wait until the moved pod has gone and the node has reported again",
    )

    # These only say why another action could not stand in for an eviction.
    CANNOT_SURGE = (
        "cannot-surge",
        Kind.LASTING,
        "its Deployment cannot run a second pod",
        "remove what keeps two of its pods from running at once: a strategy that stops the old pod first, "
        "an unfinished rollout, a ReadWriteOnce volume, a hard spread or a selector on pod-template-hash",
    )
    CANNOT_SHIELD = (
        "cannot-shield",
        Kind.LASTING,
        "new pods cannot be kept off its node",
        "raise the CPU request of the overload's cause to what it needs",
    )
    CANNOT_BOOST = (
        "cannot-boost",
        Kind.LASTING,
        "its request cannot be raised in place",
        "raise its CPU request in its workload until it needs no boost",
    )


class Blocker(NamedTuple):
    """One case of a reason.

    `detail` completes "We cannot move this pod, as ..." with the names and figures of the case. It begins
    with an ordinary word in lower case. It may name anything in the cluster, so no Event of a tenant has it.

    `remedy` is what lifts this case. A Node's Events show it without the detail, and any tenant may read
    those. So it must make sense alone, and hold no name or figure from the cluster.
    """

    reason: Reason
    detail: str = ""  # empty if the reason's meaning says it all
    remedy: str = ""  # empty if the reason's remedy fits

    def __str__(self) -> str:
        return f"{self.reason} ({self.detail})" if self.detail else str(self.reason)


class Obstacle(Struct, frozen=True):
    """A blocker with its pod and its remedy, as incidents store it and as `-o json` prints it."""

    pod: str | None = None  # None for the whole node
    reason: str = ""
    detail: str = ""  # a whole sentence; release 0.3.0 stored a note, such as "20s left"
    remedy: str = ""

    @classmethod
    def of(cls, blocker: Blocker, pod: str | None = None) -> "Obstacle":
        detail = blocker.detail.rstrip(".")
        if len(detail) >= LONGEST_DETAIL:
            detail = f"{detail[: LONGEST_DETAIL - 3].rpartition(' ')[0]}.."
        return cls(pod, blocker.reason, detail and sentence(detail), blocker.remedy or blocker.reason.remedy)

    @property
    def why(self) -> str:
        """Completes "We cannot move this pod, as ...". Like the detail, it may name anything."""
        detail = self.detail
        if detail[:1].isupper() and detail.endswith("."):
            return detail[0].lower() + detail[1:-1]
        return f"{meaning(self.reason)} ({detail})" if detail else meaning(self.reason)


_BY_NAME = {reason.value: reason for reason in Reason}


def meaning(name: str) -> str:
    """Gives only the name if it is not in the catalogue, as another release may have stored it."""
    return _BY_NAME[name].meaning if name in _BY_NAME else f"the rule {name} stood in the way"


@lru_cache(maxsize=1024)
def moment(timestamp: float) -> str:
    """Returns a time for a detail.

    Details are stored and read days later, so it has its date. Unlike "in 20s", it is the same in each pass.
    """
    second = math.ceil(min(max(timestamp, 0.0), _LAST_SECOND))
    return f"{datetime.fromtimestamp(second, UTC):%H:%M:%S UTC on %Y-%m-%d}"


def is_temporary(name: str) -> bool:
    return name in _BY_NAME and _BY_NAME[name].kind == Kind.TEMPORARY


def worst_of(reasons: Iterable[Reason]) -> Reason:
    return min(reasons, key=lambda reason: reason.rank)


def switch_on(actions: Iterable[str]) -> str:
    """Returns the remedy for a pod that one of these actions would help."""
    return f"add {' or '.join(actions)} to eviction.actions"
