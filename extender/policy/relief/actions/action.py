"""The interface of an action. The planner, the review and the commands know actions only through it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Generic, NamedTuple, TypeVar

from extender.policy.diagnose.diagnosis import Finding
from extender.policy.model.node import Node
from extender.policy.model.pod import Pod
from extender.policy.model.rights import Right
from extender.policy.relief.blockers import Blocker
from extender.policy.relief.hot_pool import HotPool
from extender.policy.relief.ledger import FAULT_SECONDS, Effect, Move, State, Step
from extender.policy.relief.outcomes import advance_move
from extender.policy.relief.planning import Planning
from extender.policy.relief.snapshot import Snapshot
from extender.policy.words import sentence

_Step = TypeVar("_Step", bound=Step)
_Move = TypeVar("_Move", bound=Move)

_MOVE_RESULTS: dict[str, str] = {
    State.INTENDED: "the eviction is being requested",
    State.REFUSED: "the API server refused the eviction",
    State.REHEARSED: "only a dry run, so the pod stayed",
    State.TAKEN: "we are still watching its effect",
    State.HELPED: "the node recovered and the replacement is ready",
    State.NOT_COOLED: "the node stayed overloaded",
    State.NOT_REPLACED: "the replacement did not become ready",
    State.STRANDED: "no node came for the replacement",
    State.UNVERIFIED: "the old or the new node stopped reporting, so it is not known whether that helped",
    Effect.COOLED: "the node recovered and the replacement is ready",
    Effect.RESCUED: "no service starves any more, though the old node is still overloaded",
    Effect.PARTLY_HELPED: "that did some good, but a service still starves",
    Effect.NO_HELP: "the node stayed overloaded, so the eviction did not help",
    Effect.MOVED_THE_PROBLEM: "its workload has overloaded a node again, so that only moved the problem",
}


def result_of_move(state: str, effect: str | None) -> str:
    return _MOVE_RESULTS.get(effect or "") or _MOVE_RESULTS.get(state, state)


class EventKind(NamedTuple):
    type: str  # Normal or Warning
    reason: str
    without_names: str  # its message on a Node, where any tenant may be able to read it


MOVE_HELPED = EventKind("Normal", "CPUPressureResolved", "Moving a pod from this node helped.")
MOVE_FAILED = EventKind(
    "Warning", "CPUPressureUnresolved", "Moving a pod from this node was not seen to help."
)


class Words(NamedTuple):
    past: str  # as in "We evicted shop/web-0."
    meaning: str  # one or two sentences, for a reader who has not seen the manual
    taken: EventKind
    helped: EventKind = MOVE_HELPED
    failed: EventKind = MOVE_FAILED
    target: str = "{pods}"  # what follows its verb, in a list of steps
    remark: str = ""  # a sentence for the pod's owner, on what happens next
    # What `assess` says that we would have done.
    proposal: str = "Move {step.pod} to {destination}, {purpose}. {remark}"
    leftovers: str = ""  # what `cleanup` calls those that it takes back


class Action(ABC, Generic[_Step]):
    name: str  # in `eviction.actions`, and the tag of its steps
    step_type: type[_Step]
    words: Words
    reads: tuple[Right, ...] = ()  # to plan it, even in a dry run
    writes: tuple[Right, ...] = ()  # to take it, and to take it back
    refusal_seconds = FAULT_SECONDS  # for which a pod is left alone after the API server has refused
    calls_eviction_api = False

    @abstractmethod
    def is_due(self, pool: HotPool) -> bool:
        """Whether it may be taken on a pool that is contended, and not Hard."""

    @abstractmethod
    def reviewed(self, step: _Step, planning: Planning) -> _Step | None:
        """Brings a step of the ledger up to date. Returns None if the ledger can forget it."""

    def is_in_force(self, step: _Step, snapshot: Snapshot) -> bool:
        """Whether its pod or its node is still changed by it."""
        return False

    def is_over(self, step: _Step, planning: Planning) -> bool:
        """Whether that change is to be ended now."""
        return False

    def unrecorded(self, snapshot: Snapshot) -> Iterable[_Step]:
        """Finds the steps that have left a mark in the cluster, and that the ledger has lost."""
        return ()

    def why_unavailable(self, snapshot: Snapshot) -> tuple[str, str] | None:
        """Returns why this cluster cannot carry it out at all, and what to do about that."""
        return None

    @abstractmethod
    def describe(self, step: _Step) -> str:
        """Names the pod and what is done to it. The caller puts the action's verb in front."""

    def detail(self, step: _Step) -> str:
        """Returns what the record of incidents should say of it, besides its outcome."""
        return ""

    def describe_in_force(self, step: _Step, snapshot: Snapshot) -> str:
        """Says in whole sentences how its pod or its node is changed now."""
        return f"{step.full_name} is {self.words.past}: {self.detail(step)}."

    @abstractmethod
    def describe_outcome(self, step: _Step) -> str:
        """Says in whole sentences what came of it."""

    def ending(self, step: _Step) -> tuple[EventKind, str]:
        """Says in a sentence that its change was ended. An action that leaves none need not have this."""
        raise NotImplementedError(f"{self.name} leaves nothing to be ended")


class NodeAction(Action[_Step]):
    """It keeps new pods off the node. It is taken just before the moves that need that."""

    @abstractmethod
    def holds(self, node: Node, snapshot: Snapshot) -> bool:
        """Whether it is keeping pods off the node now."""

    @abstractmethod
    def propose(self, finding: Finding, pool: HotPool, planning: Planning) -> _Step | list[Blocker]:
        """`finding` is that of the overload's main cause or, if that is no pod, of its worst victim."""


class InPlaceAction(Action[_Step]):
    """It leaves the pod where it is. It proposes its own steps, before any move is considered."""

    @abstractmethod
    def pods_to_help(self, pool: HotPool) -> list[Finding]:
        """Returns the pods that could do with it, the first to be served first."""

    @abstractmethod
    def propose(self, finding: Finding, pool: HotPool, planning: Planning) -> _Step | list[Blocker]: ...

    @abstractmethod
    def could_help(self, pod: Pod, planning: Planning) -> bool:
        """Whether it could be taken if the pod were to starve."""

    @abstractmethod
    def is_on_trial(self, step: _Step) -> bool:
        """Whether its pod should not be moved until the step has shown that it is not enough."""


class MoveAction(Action[_Move]):
    """It has the pod replaced. The planner chooses the pods, and then the first move that nothing blocks."""

    @property
    def overlaps(self) -> bool:
        return self.step_type.overlaps

    def is_considered(self, pod: Pod, snapshot: Snapshot) -> bool:
        """Whether it is worth saying why it cannot move this pod."""
        return True

    def why_not(self, pod: Pod, planning: Planning) -> Blocker | None:
        """Returns what rules it out, besides the protections and budgets that all moves share."""
        return None

    def new_step(self, pod: Pod, snapshot: Snapshot, **fields: Any) -> _Move:
        """`fields` are those that every move has."""
        return self.step_type(**fields)

    def is_due(self, pool: HotPool) -> bool:
        return pool.urgent

    def reviewed(self, step: _Move, planning: Planning) -> _Move | None:
        return advance_move(step, planning.snapshot, planning.now)

    def describe(self, step: _Move) -> str:
        return f"{step.full_name} from {step.node}, which was short of CPU"

    def detail(self, step: _Move) -> str:
        return step.missing

    def describe_outcome(self, step: _Move) -> str:
        result = result_of_move(step.state, step.effect)
        text = f"After {step.full_name} was {self.words.past} from {step.node}, {result}."
        if step.replacement and step.destination:
            text += f" The replacement went to {step.destination}."
        return f"{text} {sentence(step.missing)}" if step.missing else text


def identity_fields(pod: Pod, at: float) -> dict[str, Any]:
    """Returns the fields that no step can be without. They suffice for one that the ledger has lost."""
    return {
        "uid": pod.uid,
        "namespace": pod.namespace,
        "name": pod.name,
        "workload": pod.workload_name,
        "node": pod.node,
        "pool": pod.pool,
        "at": at,
        "state": State.TAKEN,
        "until": at,
    }


def common_fields(finding: Finding, pool: HotPool, now: float, seconds: float) -> dict[str, Any]:
    """Returns the fields that every new step has. Its `until` is that many seconds ahead."""
    pod = finding.pod
    return identity_fields(pod, now) | {
        "pool": pool.status.name,
        "state": State.INTENDED,
        "until": now + seconds,
        "cause": finding.cause,
        "starved": finding.starved,
        "request": finding.request,
        "limit": pod.spec.cpu_limit,
        "usage": None if finding.usage is None else round(finding.usage, 3),
        "demand": round(finding.demand.cpus, 3),
    }
