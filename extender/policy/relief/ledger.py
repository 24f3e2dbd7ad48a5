"""What `evict` remembers across crashes and leaders. Every time is by the API server's clock."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import ClassVar, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from extender.policy.cluster.cluster import Cluster
from extender.policy.cluster.moves import Moves, Raise, Vacancy
from extender.policy.diagnose.diagnosis import Diagnosis
from extender.policy.model.pod import Pod

# With the longest names that Kubernetes allows, this many still fit a ConfigMap.
MOST_STEPS = 350
MOST_BACK_OFFS = 400
LONGEST_CAUSE = 250

# The API server works on no call for this long, so an intended step that has had no effect never will.
INTENT_TIMEOUT = 30.0
# How long a pod is left alone after a refusal that seldom passes quickly.
FAULT_SECONDS = 120.0
# Creation times are cut to seconds, and a call was made up to this long before we confirmed it.
_CREATED_EARLY = 30.0


class State(StrEnum):
    INTENDED = "intended"  # stored before the call, and counted as taken until the truth is known
    REFUSED = "refused"
    REHEARSED = "rehearsed"  # by a dry run
    TAKEN = "taken"  # and its outcome is still open
    HELPED = "helped"
    NOT_COOLED = "not-cooled"
    NOT_REPLACED = "not-replaced"
    STRANDED = "stranded"  # its replacement waited for a new node, and none came
    UNVERIFIED = "unverified"  # a node stopped reporting, or a webhook denied the eviction


CONCLUSIONS = (State.HELPED, State.UNVERIFIED, State.NOT_COOLED, State.NOT_REPLACED, State.STRANDED)


class Effect(StrEnum):
    """What a move did, once its pod has been replaced."""

    COOLED = "cooled"
    RESCUED = "rescued"
    PARTLY_HELPED = "partly-helped"
    NO_HELP = "no-help"
    MOVED_THE_PROBLEM = "moved-the-problem"

    @property
    def state(self) -> State:
        """A move has helped only if the incident was relieved."""
        return State.HELPED if self in (Effect.COOLED, Effect.RESCUED) else State.NOT_COOLED


class Step(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True, tag_field="action"):
    """One action on one pod. Each action has a subclass, whose tag is the action's name."""

    uid: str
    namespace: str
    name: str
    workload: str
    node: str
    pool: str
    at: float
    state: State
    until: float  # how long the pod is left alone or, after a move, its workload is kept off the node
    refusal: str = ""  # what the API server said

    # The pod's part in the overload, in CPUs.
    cause: bool = False
    starved: bool = False
    request: float | None = None  # its own, without a boost
    limit: float | None = None
    usage: float | None = None
    demand: float = 0.0

    @property
    def action(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def key(self) -> tuple[str, str]:
        """A step replaces the one in the ledger that has the same key."""
        return self.uid, self.action

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def counts(self) -> bool:
        """Whether budgets and cool-downs count it."""
        return self.state != State.REFUSED

    @property
    def open(self) -> bool:
        return self.state in (State.INTENDED, State.TAKEN)

    @property
    def may_need_undoing(self) -> bool:
        """Whether we still need its action's rights for it."""
        return False

    @property
    def is_undone(self) -> bool:
        """Whether it has been decided to undo it. That may be yet to happen."""
        return False

    @property
    def raised_requests(self) -> Mapping[str, Raise]:
        """The CPU requests that it has changed, by container."""
        return {}

    def pod_in(self, cluster: Cluster) -> Pod | None:
        """Returns None once its pod is terminating or has gone."""
        pod = cluster.pod_on(self.node, self.uid)
        return None if pod is None or pod.terminating else pod

    def pool_in(self, cluster: Cluster, now: float) -> Diagnosis | None:
        """Returns None unless a fresh report has its pool."""
        state = cluster.nodes.get(self.node)
        pools = state.judged_pools(now) if state else ()
        return next((pool for pool in pools if pool.status.name == self.pool), None)

    def refused(self, cause: str, now: float, seconds: float) -> Self:
        """A refusal costs no budget and starts no cool-down, and lets the next pod have its turn."""
        return replace(self, state=State.REFUSED, refusal=cause[:LONGEST_CAUSE], at=now, until=now + seconds)

    def after_fault(self, cause: str) -> Self:
        """Notes an answer after which it may or may not have been taken."""
        return self

    def withdrawn(self) -> Self | None:
        """Returns what stays in the ledger if it is not carried out after all."""
        return None

    def ended(self) -> Self | None:
        """Returns what stays in the ledger once its change has been ended."""
        return None


class Move(Step, frozen=True, kw_only=True):
    """A step that has a pod replaced on another node."""

    # Whether the pod stays until its replacement is Ready.
    overlaps: ClassVar[bool] = False

    # What was planned.
    node_uid: str = ""
    clock_offset: float = 0.0  # from the clock of the node's reports to the API server's
    replicas: int = 0  # the workload's bound pods just before, this one among them
    eased_at_demand: float = 0.0  # the pool's demand at which the move has done its part
    destination: str = ""  # the node that had room or, once the replacement is known, its node
    requests: dict[str, float] = {}  # the room that the replacement needs there
    memory: float = 0  # the pod's working set, in bytes
    exclusive: bool = False  # its ports or affinities may clash with another newcomer's
    scale_up: bool = False  # no node had room, so an autoscaler must add one
    detoured: bool = False  # its destination was predicted with detours in place
    node_kind: int = 0  # of a scale-up: a digest of what the pod asks of that node

    # What has been seen since.
    fault: str = ""  # an answer after which it may or may not have been taken
    gone_at: float | None = None
    eased: bool = False  # the pool's demand has fallen as planned
    cooled: bool = False  # the pool's overload has ended
    replacement: str = ""  # its UID
    missing: str = ""  # why the replacement has not come, for as long as that is so
    effect: Effect | None = None

    @property
    def key(self) -> tuple[str, str]:
        """A pod is moved in only one way at a time."""
        return self.uid, "move"

    @property
    def vacancy(self) -> Vacancy:
        uids = (self.uid, self.replacement) if self.replacement else (self.uid,)
        since = self.at - _CREATED_EARLY
        return Vacancy(self.name, self.demand, since, uids, awaited=not self.replacement, memory=self.memory)

    @property
    def needs_detours(self) -> bool:
        return self.detoured and self.open and not self.replacement

    def refused(self, cause: str, now: float, seconds: float) -> Self:
        return replace(super().refused(cause, now, seconds), requests={}, fault="")

    def after_fault(self, cause: str) -> Self:
        return replace(self, fault=cause[:LONGEST_CAUSE])

    def replacement_in(self, cluster: Cluster) -> Pod | None:
        return cluster.pod_of_workload(self.workload, self.replacement)

    def shows_in(self, cluster: Cluster) -> bool:
        """Whether it can be seen to have been taken, though the API server's reply was lost."""
        return self.pod_in(cluster) is None

    def is_made_good_by(self, pod: Pod) -> bool:
        """Whether this pod of the workload counts toward the replicas that must be there afterwards."""
        return pod.uid != self.uid

    def without_replacement(self) -> Self:
        """Notes that no replacement was Ready in time."""
        return replace(self, missing=self.missing or "its replacement has not become Ready")


class BackOff(Struct, frozen=True, omit_defaults=True):
    failures: int
    until: float
    filled: float = 0.0  # the CPUs that a replacement took, while it still starved
    unreplaced: bool = False  # the latest replacement never became Ready


_Step = TypeVar("_Step", bound=Step)


class Ledger(Struct, frozen=True, kw_only=True):
    steps: tuple[Step, ...] = ()  # oldest first
    back_offs: dict[str, BackOff] = {}  # by workload

    def of(self, kind: type[_Step]) -> list[_Step]:
        return [step for step in self.steps if isinstance(step, kind)]

    @property
    def moves(self) -> list[Move]:
        return self.of(Move)

    def record(self, steps: Iterable[Step]) -> "Ledger":
        by_key = {step.key: step for step in (*self.steps, *steps)}
        return replace(self, steps=tuple(sorted(by_key.values(), key=lambda step: step.at)))

    def confirm(self, step: Step, now: float, state: State = State.TAKEN) -> "Ledger":
        """The cool-down starts here."""
        return self.record([replace(step, state=state, at=now)])

    def settle(self, step: Step, result: Step | None) -> "Ledger":
        """Puts `result` in the step's place, unless a later leader has changed the step meanwhile."""
        if step not in self.steps:
            return self
        others = tuple(other for other in self.steps if other != step)
        return replace(self, steps=others).record([result] if result else [])

    def ended(self, step: Step) -> "Ledger":
        """It goes by the ledger's own entry, which may have changed since the step was read."""
        current = next((other for other in self.steps if other.key == step.key), None)
        return self.settle(current, current.ended()) if current else self

    def left_nodes(self) -> dict[str, dict[str, float]]:
        """Returns until when each workload is kept off the nodes that it was moved from."""
        left: dict[str, dict[str, float]] = {}
        for move in self.moves:
            if move.counts:
                left.setdefault(move.workload, {})[move.node] = move.until
        return left

    def for_placement(self) -> Moves:
        """Intended steps count, so that all is in place before a replacement is created."""
        vacancies: dict[str, list[Vacancy]] = {}
        for move in self.moves:
            if move.open or move.replacement:
                vacancies.setdefault(move.workload, []).append(move.vacancy)
        boosts = {step.uid: step.raised_requests for step in self.steps if step.raised_requests}
        return Moves(self.left_nodes(), vacancies, boosts)
