"""What the plan would do on a node or to a pod, as the records of `explain -o json`."""

from collections.abc import Callable, Iterable

from msgspec import field

from extender.commands.explain.situation import Evictor, Situation
from extender.policy.incidents.record import UNDONE
from extender.policy.model.pod import Pod
from extender.policy.relief.actions import ACTIONS, MOVES
from extender.policy.relief.actions.action import InPlaceAction, NodeAction
from extender.policy.relief.blockers import Obstacle
from extender.policy.relief.ledger import Move, State, Step
from extender.policy.relief.move_judge import standing_blockers
from extender.policy.relief.node_plan import Candidate, NodePlan
from extender.policy.relief.planner import Plan
from extender.present.records import Record

NOT_JUDGED_YET = "evicted"  # what the JSON calls the state of a move that was taken


class PodDecision(Record, frozen=True, kw_only=True):
    pod: str
    load: float | None  # None if no report measures it
    request: float
    priority: int
    is_moved: bool = field(name="evict")
    destination: str | None
    blockers: list[Obstacle]
    usage: float | None = None
    demand: float | None = None
    evidence: str | None = None  # for the demand
    cause: bool = False
    starved: bool = False
    action: str  # by which it is, or would be, moved
    in_place_change: str | None = field(default=None, name="boost")
    in_place_action: str | None = None
    in_place_blockers: tuple[Obstacle, ...] = field(default=(), name="boostBlockers")
    scale_up: bool = False  # its replacement would wait for an autoscaler to add a node

    @property
    def planned_action(self) -> str | None:
        return self.action if self.is_moved else self.in_place_action

    @property
    def all_blockers(self) -> list[Obstacle]:
        return [*self.blockers, *self.in_place_blockers]


class PastMove(Record, frozen=True, kw_only=True):
    pod: str
    node: str
    state: str
    age_seconds: float
    effect: str | None = None
    action: str


class Preparation(Record, frozen=True, kw_only=True):
    """A step on the node, which would come before the moves."""

    action: str
    pod: str  # for whose sake
    detail: str


class StepInForce(Record, frozen=True, kw_only=True):
    action: str
    pod: str
    node: str
    age_seconds: float
    description: str


class Evictions(Record, frozen=True, kw_only=True):
    evictor: Evictor
    known: bool  # an unknown node is never evicted from
    pool: str | None
    budget_left: int
    blockers: list[Obstacle]  # of the whole node
    candidates: list[PodDecision]  # in the order of victimOrder
    history: list[PastMove]
    excess: float | None = None  # the demand that must leave a Hard pool
    aim: str | None = None
    would_help: tuple[str, ...] = ()  # actions that are off
    changed_in_place: tuple[str, ...] = field(default=(), name="boosted")  # the pods, and how
    in_force: tuple[StepInForce, ...] = ()
    preparation: Preparation | None = None
    obstacle: Obstacle | None = None  # the main one, unless the plan relieves the node


def of_node(situation: Situation, name: str) -> Evictions:
    decided = situation.plan.examine(name)
    candidates = map(_decision, decided.candidates) if decided else ()
    return _evictions(situation, decided, candidates, lambda step: step.node == name)


def of_pod(situation: Situation, pod: Pod) -> Evictions | None:
    """Returns None for a pod that runs on no node."""
    if situation.snapshot.cluster.pod_on(pod.node, pod.uid) is None:
        return None
    decided = situation.plan.examine(pod.node)
    candidates = decided.candidates if decided else ()
    candidate = next((candidate for candidate in candidates if candidate.pod.uid == pod.uid), None)
    decision = _decision(candidate) if candidate else _unmeasured(pod, situation.plan)

    def concerns(step: Step) -> bool:
        is_on_the_node = isinstance(ACTIONS[step.action], NodeAction)
        return step.node == pod.node if is_on_the_node else step.workload == pod.workload

    return _evictions(situation, decided, [decision], concerns)


def _evictions(
    situation: Situation,
    decided: NodePlan | None,
    candidates: Iterable[PodDecision],
    concerns: Callable[[Step], bool],
) -> Evictions:
    snapshot = situation.snapshot
    history = sorted(
        filter(concerns, (*snapshot.ledger.moves, *situation.rehearsals)), key=lambda move: -move.at
    )
    in_force = list(filter(concerns, situation.steps_in_force()))
    return Evictions(
        evictor=situation.evictor,
        known=decided is not None,
        pool=decided.pool.status.name if decided else None,
        budget_left=situation.plan.planning.budgets.left_for_cluster,
        blockers=list(map(Obstacle.of, decided.blockers if decided else ())),
        candidates=list(candidates),
        history=[_past(move, situation.now) for move in history],
        excess=decided.pool.beyond_capacity if decided and decided.pool.status.level == "Hard" else None,
        aim=decided.aim if decided else None,
        would_help=decided.would_help if decided else (),
        obstacle=decided.main_obstacle if decided else None,
        changed_in_place=tuple(
            f"{step.full_name}: {action.detail(step)}"
            for step in in_force
            if isinstance(action := ACTIONS[step.action], InPlaceAction)
        ),
        in_force=tuple(_in_force(step, situation) for step in in_force),
        preparation=_preparation(decided.preparation[1]) if decided and decided.preparation else None,
    )


def _in_force(step: Step, situation: Situation) -> StepInForce:
    return StepInForce(
        action=step.action,
        pod=step.full_name,
        node=step.node,
        age_seconds=situation.now - step.at,
        description=ACTIONS[step.action].describe_in_force(step, situation.snapshot),
    )


def _preparation(step: Step) -> Preparation:
    return Preparation(action=step.action, pod=step.full_name, detail=ACTIONS[step.action].detail(step))


def _past(move: Move, now: float) -> PastMove:
    state = NOT_JUDGED_YET if move.state == State.TAKEN else move.state
    return PastMove(
        pod=move.full_name,
        node=move.node,
        state=UNDONE if move.is_undone else state,
        age_seconds=now - move.at,
        effect=move.effect,
        action=move.action,
    )


def _decision(candidate: Candidate) -> PodDecision:
    finding, name = candidate.finding, candidate.pod.full_name
    in_place = candidate.step if candidate.is_helped_in_place else None
    return PodDecision(
        pod=name,
        load=finding.load,
        request=finding.request,
        priority=finding.pod.spec.priority,
        is_moved=candidate.step is not None and in_place is None,
        destination=candidate.destination.node if candidate.destination else None,
        blockers=[Obstacle.of(blocker, name) for blocker in candidate.blockers],
        usage=finding.usage,
        demand=finding.demand.cpus,
        evidence=finding.demand.evidence,
        cause=finding.cause,
        starved=finding.starved,
        action=candidate.move_action,
        in_place_change=ACTIONS[in_place.action].detail(in_place) if in_place else None,
        in_place_action=in_place.action if in_place else None,
        in_place_blockers=tuple(Obstacle.of(blocker, name) for blocker in candidate.in_place_blockers),
        scale_up=isinstance(candidate.step, Move) and candidate.step.scale_up,
    )


def _unmeasured(pod: Pod, plan: Plan) -> PodDecision:
    """No report lists this pod, so only its protections are known."""
    return PodDecision(
        pod=pod.full_name,
        load=None,
        request=pod.cpu_request,
        priority=pod.spec.priority,
        is_moved=False,
        destination=None,
        blockers=[Obstacle.of(blocker, pod.full_name) for blocker in standing_blockers(pod, plan.planning)],
        action=MOVES[-1].name,
    )
