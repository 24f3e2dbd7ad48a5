"""Keeps each node's latest incident up to date with what the cluster shows."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence

from msgspec.structs import replace

from extender.policy.cluster.node_state import NodeState
from extender.policy.incidents.record import (
    KEPT_FOR,
    Incident,
    RecordedStep,
    Result,
    second_of,
)
from extender.policy.incidents.shortage import Shortage, shortage_on
from extender.policy.incidents.update import IncidentUpdate, steps_to_keep
from extender.policy.relief.blockers import Blocker, Obstacle, Reason, is_temporary
from extender.policy.relief.hot_pool import ESTABLISHED
from extender.policy.relief.ledger import Ledger, Move, State, Step
from extender.policy.relief.node_plan import NodePlan
from extender.policy.relief.planner import Plan
from extender.policy.relief.snapshot import Snapshot

# Nodes whose obstacle is looked up in one sample period. More would delay the relief itself.
_MOST_PLANNED = 20
# No incident goes on across a longer gap between two passes, which is usually a jump of the clock.
_LONGEST_BREAK = 86400.0


class IncidentTracker:
    def __init__(self, stored: Iterable[Incident] = ()) -> None:
        self.latest: dict[str, Incident] = {}  # by node
        self.shortages: dict[str, Shortage] = {}  # of the nodes that starved at the last pass
        self._starving_since: dict[str, float] = {}  # by node
        self._observed_at = 0.0
        self._planned_at = 0.0
        self._planned_for: dict[str, float] = {}  # when each of those nodes was last planned for
        self.adopt(stored)

    def adopt(self, stored: Iterable[Incident]) -> list[Incident]:
        """Takes over the stored incidents. Returns the older ones that were never settled, now settled."""
        in_order = sorted(stored, key=lambda incident: incident.serial)
        self.latest |= {incident.node: incident for incident in in_order}
        lost = (
            incident
            for incident in in_order
            if not incident.settled and incident is not self.latest[incident.node]
        )
        return list(map(_closed, lost))

    def observe(self, plan: Plan, on_record: Container[str] = ()) -> list[tuple[Incident | None, Incident]]:
        """Updates the incidents. Returns (old, new) for each that changed; old is None if it has just begun.

        `on_record` has the nodes with stored incidents. To forget one would reuse their names.
        """
        snapshot, now = plan.snapshot, plan.now
        forget_before = second_of(now - KEPT_FOR - 86400)
        before = {
            node: incident
            for node, incident in self.latest.items()
            if incident.seen_at > forget_before or not incident.settled or node in on_record
        }
        self.latest = dict(before)
        if snapshot.dry_run:  # its steps did not take place
            snapshot = replace(snapshot, ledger=Ledger())
        steps = defaultdict(list)
        for step in snapshot.ledger.steps:
            if step.state != State.INTENDED:
                steps[step.node].append(step)
        self._find_shortages(snapshot, now)
        unsettled = (node for node, incident in before.items() if not incident.settled)
        for node in {*self.shortages, *steps, *unsettled}:
            self._update_incident(node, steps.get(node, ()), snapshot, now)
        if abs(now - self._planned_at) >= snapshot.cluster.config.load.sample_period:
            self._find_obstacles(plan)
        changes = []
        for node, new in self.latest.items():
            old = before.get(node)
            if new is not old and new != old:  # the first test is only for speed
                changes.append((old if old and old.serial == new.serial else None, new))
        return changes

    def _find_shortages(self, snapshot: Snapshot, now: float) -> None:
        states = (state for state in snapshot.cluster.nodes.values() if state.managed)
        self.shortages = {state.name: shortage for state in states if (shortage := shortage_on(state, now))}
        if abs(now - self._observed_at) > _LONGEST_BREAK:
            self._starving_since = {}
        # A sample covers the period before it. At our first pass, only the report tells when it began.
        earliest = now - snapshot.cluster.config.load.sample_period if self._observed_at else 0.0
        self._starving_since = {
            node: self._starving_since.get(node, min(max(shortage.since, earliest), now))
            for node, shortage in self.shortages.items()
        }
        self._observed_at = now

    def _update_incident(self, node: str, steps: Sequence[Step], snapshot: Snapshot, now: float) -> None:
        incident = self.latest.get(node)
        shortage = self.shortages.get(node)
        state = snapshot.cluster.nodes.get(node)
        if incident and not incident.settled and abs(now - incident.seen_at.timestamp()) > _LONGEST_BREAK:
            self.latest[node] = _closed(incident)
            return
        starved_for = now - self._starving_since.get(node, now)
        lasting = state and starved_for >= ESTABLISHED * state.rules.config.load.sample_period
        if incident is None or incident.settled:
            # Every action has its incident, even if we did not see the starving.
            starts = [step.at for step in steps if _is_new(step, incident)]
            if shortage and (lasting or starts):
                starts.append(self._starving_since[node])
            if not (starts and state):
                return
            incident = _opened(state, min(starts), incident, now)
        elif incident.end and not lasting:
            shortage = None
        self.latest[node] = IncidentUpdate(incident, steps, snapshot, now).result(shortage)

    def _find_obstacles(self, plan: Plan) -> None:
        starving = (node for node in self.shortages if node in self.latest and self.latest[node].starving)
        self._planned_for = {node: self._planned_for.get(node, 0.0) for node in starving}
        if not (nodes := sorted(self._planned_for, key=self._planned_for.__getitem__)[:_MOST_PLANNED]):
            return
        self._planned_at = plan.now
        for node in nodes:
            self._planned_for[node] = plan.now
            if prospect := plan.prospect(node):
                self.latest[node] = _with_plan(self.latest[node], prospect, plan.enforces(node))


def _is_new(step: Step, previous: Incident | None) -> bool:
    """Whether the step took place after the node's previous incident."""
    if not RecordedStep.of(step).took_place:
        return False
    if previous is None:
        return True
    # An incident stores only so many steps, but always its last one.
    last = max((previous.seen_at, *(step.at for step in previous.actions)))
    return second_of(step.at) > last


def _closed(incident: Incident) -> Incident:
    """Settles an incident that we have lost sight of, as it was last seen."""
    if incident.end:
        return replace(incident, settled=True)
    return replace(incident, end=incident.seen_at, result=Result.ENDED, settled=True)


def _opened(state: NodeState, start: float, previous: Incident | None, now: float) -> Incident:
    if previous and previous.end:
        start = max(start, min(previous.end.timestamp(), now))
    begun = second_of(start)
    return Incident(
        node=state.name,
        serial=previous.serial + 1 if previous else 1,
        cpus=state.node.cpus if state.node else 0.0,
        start=begun,
        starved_at=begun,
        seen_at=begun,
    )


def _with_plan(incident: Incident, plan: NodePlan, enforced: bool) -> Incident:
    """Records the plan's main obstacle. A temporary obstacle does not replace a lasting one."""
    obstacle = plan.main_obstacle
    if not enforced:
        incident = _with_rehearsals(incident, plan)
        obstacle = obstacle or Obstacle.of(Blocker(Reason.MODE))
    if obstacle is None:
        return replace(incident, obstacle=None, would_relieve=())
    # A pause shows in every plan for as long as it lasts.
    earlier = incident.obstacle.reason if incident.obstacle else Reason.PAUSED
    if is_temporary(obstacle.reason) and not (is_temporary(earlier) or earlier == Reason.PAUSED):
        return incident
    return replace(
        incident,
        obstacle=obstacle,
        would_relieve=tuple(map(str, plan.would_relieve)),
    )


def _with_rehearsals(incident: Incident, plan: NodePlan) -> Incident:
    """Records a dry run's first moves, and first steps of each other action. What follows cannot be known."""
    rehearsed = [step for step in incident.actions if step.outcome == State.REHEARSED]
    has_move, actions = any(step.is_move for step in rehearsed), {step.action for step in rehearsed}
    new = (
        step for _, step in plan.steps if not (has_move if isinstance(step, Move) else step.action in actions)
    )
    steps = [replace(RecordedStep.of(step), outcome=State.REHEARSED) for step in new]
    return replace(incident, actions=steps_to_keep([*incident.actions, *steps])) if steps else incident
