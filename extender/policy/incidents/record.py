"""One incident, as it is stored and as `-o json` prints it. Every time is by the API server's clock."""

import hashlib
from datetime import UTC, datetime
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from extender.policy.model.pod import Pod
from extender.policy.relief.actions import ACTIONS, MOVES
from extender.policy.relief.blockers import LONGEST_DETAIL, Obstacle
from extender.policy.relief.ledger import Move, State, Step

KEPT_FOR = 30 * 86400.0
MOST_INCIDENTS = 3000  # the API server lists about 1,500 of them in a second
# These bound the size of one.
MOST_CAUSES, MOST_SUFFERERS, MOST_PODS, MOST_STEPS = 10, 10, 3, 20
PENDING, UNDONE = "pending", "undone"  # outcomes, beside the ledger's states
_LONGEST_NODE = 200


class Result(StrEnum):
    OPEN = "open"
    RELIEVED = "relieved"
    ENDED = "ended"  # not by anything that we did


class _Part(Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class Participant(_Part, frozen=True, kw_only=True):
    """A workload as a cause or as a sufferer, with the figures of its pod that took or lacked the most."""

    workload: str  # NAMESPACE/KIND/NAME, or OUTSIDE_PODS
    pods: tuple[str, ...] = ()
    request: float = 0.0
    limit: float | None = None
    usage: float = 0.0
    demand: float = 0.0
    earlier_usage: float | None = None  # before the shortage
    siblings_usage: float | None = None  # the mean of the other replicas that were served
    replicas: int | None = None
    autoscaled: bool | None = None  # an autoscaler goes by its CPU request
    seconds: int = 0  # in this role
    starved_seconds: int | None = None  # only of a cause that is a service, and starved too
    seen_at: datetime  # when it was last seen in this role


class RecordedStep(_Part, frozen=True, kw_only=True):
    """A step in the form that a PressureIncident stores. It outlives the ledger's entry."""

    action: str
    pod: str  # NAMESPACE/NAME; for a step on the node, the pod for whose sake it was taken
    uid: str
    workload: str
    at: datetime
    outcome: str
    effect: str | None = None
    detail: str | None = None  # why the action was refused, or else `Action.detail`
    cause: bool = False
    starved: bool = False
    request: float | None = None
    limit: float | None = None
    usage: float | None = None
    demand: float | None = None
    replacement: str | None = None  # its name
    replacement_node: str | None = None

    @classmethod
    def of(cls, step: Step, replacement: str | None = None) -> "RecordedStep":
        """`replacement` is the name of the pod that has taken its place."""
        recorded = cls(
            action=step.action,
            pod=step.full_name,
            uid=step.uid,
            workload=step.workload,
            at=second_of(step.at),
            outcome=_outcome_of(step),
            detail=(step.refusal or ACTIONS[step.action].detail(step))[:LONGEST_DETAIL] or None,
            cause=step.cause,
            starved=step.starved,
            request=step.request,
            limit=step.limit,
            usage=step.usage,
            demand=step.demand,
            replacement=replacement,
        )
        if not isinstance(step, Move):
            return recorded
        return replace(
            recorded, effect=step.effect, replacement_node=step.destination if step.replacement else None
        )

    @property
    def took_place(self) -> bool:
        return self.outcome not in (State.INTENDED, State.REFUSED, State.REHEARSED, UNDONE)

    @property
    def is_of_a_bystander(self) -> bool:
        """Whether the pod was measured, and neither caused the overload nor starved."""
        return self.usage is not None and not (self.cause or self.starved)

    @property
    def is_move(self) -> bool:
        return any(action.name == self.action for action in MOVES)

    @property
    def moved(self) -> bool:
        return self.took_place and self.is_move


class Incident(_Part, frozen=True, kw_only=True):
    node: str
    serial: int  # counts the node's incidents, so that a new leader gives this one the same name
    cpus: float  # the node's
    start: datetime
    end: datetime | None = None
    result: Result = Result.OPEN
    starved_seconds: int = 0  # in which any service starved
    causes: tuple[Participant, ...] = ()  # the worst first
    sufferers: tuple[Participant, ...] = ()  # no pod that is among the causes
    actions: tuple[RecordedStep, ...] = ()
    obstacle: Obstacle | None = None  # why it was not relieved
    would_relieve: tuple[str, ...] = ()  # actions that were off
    relieved_by: str | None = None  # the action that ended the starving
    starved_at: datetime  # when a service was last seen to starve
    seen_at: datetime  # when it was last seen to go on, as it does until those that starved are Ready
    settled: bool = False  # it will not change again

    @property
    def name(self) -> str:
        node = self.node
        if len(node) > _LONGEST_NODE:
            node = f"{node[:_LONGEST_NODE].rstrip('.-')}-{hashlib.sha256(node.encode()).hexdigest()[:8]}"
        return f"{node}.{self.serial:04}"

    @property
    def seconds(self) -> float:
        return ((self.end or self.seen_at) - self.start).total_seconds()

    @property
    def starving(self) -> bool:
        return self.end is None and self.starved_at == self.seen_at

    @property
    def starved(self) -> list[Participant]:
        """The sufferers, and the causes that starved too, each with the seconds for which it starved."""
        causes = (
            replace(cause, seconds=cause.starved_seconds)
            for cause in self.causes
            if cause.starved_seconds is not None
        )
        return [*self.sufferers, *causes]

    def with_roles_apart(self) -> "Incident":
        """Takes the pods that are causes out of the sufferers. Their time goes to their `starved_seconds`."""
        causes, sufferers = {cause.workload: cause for cause in self.causes}, []
        for sufferer in self.sufferers:
            cause = causes.get(sufferer.workload)
            if cause is None or set(cause.pods).isdisjoint(sufferer.pods):
                sufferers.append(sufferer)
                continue
            if others := tuple(pod for pod in sufferer.pods if pod not in cause.pods):
                sufferers.append(replace(sufferer, pods=others))
            starved = (cause.starved_seconds or 0) + sufferer.seconds
            causes[cause.workload] = replace(cause, starved_seconds=min(starved, self.starved_seconds))
        return replace(self, causes=tuple(causes.values()), sufferers=tuple(sufferers))

    @property
    def workloads(self) -> set[str]:
        parts: tuple[Participant | RecordedStep, ...] = (*self.causes, *self.sufferers, *self.actions)
        return {part.workload for part in parts}

    def had(self, pod: Pod) -> bool:
        """Whether the pod was on the node while its workload took part, even if its name is not stored."""
        return pod.node == self.node and any(
            participant.workload == pod.workload_name and pod.bound_at <= participant.seen_at.timestamp()
            for participant in (*self.sufferers, *self.causes)
        )

    def workload_of(self, pod: str) -> str | None:
        """Returns the workload of the pod NAMESPACE/NAME, or None if the incident does not name that pod."""
        namespace, _, name = pod.partition("/")
        for participant in (*self.sufferers, *self.causes):
            if participant.workload.startswith(f"{namespace}/") and name in participant.pods:
                return participant.workload
        return next((step.workload for step in self.actions if step.pod == pod), None)


def _outcome_of(step: Step) -> str:
    if step.is_undone:
        return UNDONE
    if step.refusal:
        return State.REFUSED
    return PENDING if step.state == State.TAKEN else step.state


def second_of(time: float) -> datetime:
    return datetime.fromtimestamp(int(time), UTC)
