"""How an open incident goes on or ends, and whether one of our actions relieved it."""

from collections.abc import Sequence

from msgspec.structs import replace

from extender.policy.diagnose.causes import OUTSIDE_PODS
from extender.policy.diagnose.consumption import ABOUT
from extender.policy.diagnose.diagnosis import Finding
from extender.policy.incidents.record import MOST_STEPS, PENDING, Incident, RecordedStep, Result, second_of
from extender.policy.incidents.shortage import Shortage, shortage_on
from extender.policy.model.pod import Pod
from extender.policy.relief.actions import IN_PLACE
from extender.policy.relief.blockers import Blocker, Obstacle, Reason
from extender.policy.relief.ledger import Move, State, Step
from extender.policy.relief.readiness import has_lapsed
from extender.policy.relief.snapshot import Snapshot

# Starving that returns within this time is the same incident.
_JOINED_WITHIN = 180.0
# A longer gap between two passes is not counted as starved.
_LONGEST_GAP = 120


class IncidentUpdate:
    """Brings one unsettled incident up to date with one pass."""

    def __init__(self, incident: Incident, steps: Sequence[Step], snapshot: Snapshot, now: float) -> None:
        self._incident = incident
        self._snapshot = snapshot
        self._now = now
        self._state = snapshot.cluster.nodes.get(incident.node)
        self._config = self._state.rules.config if self._state else snapshot.cluster.config
        self._steps_in_ledger = [step for step in steps if step.at >= incident.start.timestamp()]
        self._moves = [
            step for step in self._steps_in_ledger if isinstance(step, Move) and RecordedStep.of(step).moved
        ]

    def result(self, shortage: Shortage | None) -> Incident:
        incident = replace(self._incident, actions=self._steps())
        if shortage:
            return self._still_starving(incident, shortage)
        if finding := self._starving_replacement():
            if not finding.cause:
                return self._still_starving(incident, None)
            pod = finding.pod
            blocker = Blocker(Reason.BACKED_OFF, f"its replacement has overloaded {pod.node}")
            return replace(self._still_starving(incident, None), obstacle=Obstacle.of(blocker, pod.full_name))
        if incident.end is None:
            return self._recovering(incident)
        quiet = self._now - incident.end.timestamp() >= _JOINED_WITHIN
        if not quiet or any(step.open for step in self._steps_in_ledger):
            return incident
        # A step that is still pending has been lost from the ledger, so its outcome will never be known.
        steps = (
            replace(step, outcome=State.UNVERIFIED) if step.outcome == PENDING else step
            for step in incident.actions
        )
        return replace(incident, settled=True, actions=tuple(steps))

    def _steps(self) -> tuple[RecordedStep, ...]:
        steps = {(step.uid, step.action): step for step in self._incident.actions}
        for step in self._steps_in_ledger:
            pod = step.replacement_in(self._snapshot.cluster) if isinstance(step, Move) else None
            old = steps.get((step.uid, step.action))
            known_replacement = old.replacement if old else None
            new = RecordedStep.of(step, pod.name if pod else known_replacement)
            # A later attempt that was refused does not erase one that took place.
            if not (old and old.took_place and new.outcome == State.REFUSED):
                steps[step.uid, step.action] = new
        return steps_to_keep(list(steps.values()))

    def _still_starving(self, incident: Incident, shortage: Shortage | None) -> Incident:
        """`shortage` is None if a replacement starves on another node, whose incident counts that time."""
        now = second_of(self._now)
        gap = int((now - incident.starved_at).total_seconds())
        seconds = gap if shortage and incident.starving and 0 < gap <= _LONGEST_GAP else 0
        if shortage:
            causes = shortage.causes_with(incident.causes, now, seconds, self._snapshot.objects)
            sufferers = shortage.sufferers_with(incident.sufferers, now, seconds, self._snapshot.objects)
            incident = replace(incident, causes=causes, sufferers=sufferers)
        return replace(
            incident,
            end=None,
            result=Result.OPEN,
            relieved_by=None,
            starved_at=now,
            seen_at=now,
            starved_seconds=incident.starved_seconds + seconds,
        ).with_roles_apart()

    def _recovering(self, incident: Incident) -> Incident:
        """Nobody starves now. The incident ends once the pods that starved or were moved are Ready."""
        state, now = self._state, second_of(self._now)
        watched = bool(state and state.node and state.managed)
        known = watched and bool(state and state.judged_pools(self._now))
        seen_lately = (now - incident.seen_at).total_seconds() <= _LONGEST_GAP
        if known and incident.starving and seen_lately and (incident.causes or incident.sufferers):
            incident = replace(incident, relieved_by=self._relieving_action())
        if known and not self._is_anyone_down():
            end = now if seen_lately else incident.seen_at
            if incident.relieved_by:
                return replace(incident, end=end, result=Result.RELIEVED, obstacle=None, would_relieve=())
            return replace(incident, end=end, result=Result.ENDED)
        if not watched or self._now - incident.starved_at.timestamp() > self._config.eviction.outcome.timeout:
            return replace(incident, end=incident.starved_at, result=Result.ENDED, relieved_by=None)
        return replace(incident, seen_at=now) if known else incident

    def _relieving_action(self) -> str | None:
        """Returns the action that has just ended the starving, if one has."""
        incident, load = self._incident, self._config.load
        # A pod that left this long before the end still counts, as reports lag and a backlog must drain.
        earliest = incident.starved_at.timestamp() - load.ring_size * load.sample_period
        for move in () if self._has_subsided() else reversed(self._moves):
            if not self._still_serves(move) and (move.gone_at or self._now) > earliest:
                return move.action
        # A step that leaves the pod in place ends no contention. If that is over, it was not the step.
        pools = self._state.judged_pools(self._now) if self._state else ()
        contended = {pool.status.name for pool in pools if pool.contended}
        for action in IN_PLACE:
            steps = (step for step in self._steps_in_ledger if step.action == action.name)
            if any(step.pool in contended and action.is_in_force(step, self._snapshot) for step in steps):
                return action.name
        return None

    def _still_serves(self, move: Move) -> bool:
        """Whether the moved pod is still there and Ready, as it may be for minutes until a node has come."""
        old = self._snapshot.cluster.pod_on(move.node, move.uid) if move.overlaps else None
        return old is not None and not old.terminating and old.ready_since is not None

    def _has_subsided(self) -> bool:
        """Whether the causes have calmed down or gone by themselves, with none of them moved by us."""
        incident, state = self._incident, self._state
        last = {
            cause.workload: cause.usage for cause in incident.causes if cause.seen_at == incident.starved_at
        }
        if state is None or any(move.workload in last for move in self._moves):
            return False
        last.pop(OUTSIDE_PODS, None)
        demands = (state.loads.get(uid, 0.0) for uid, pod in state.pods.items() if pod.workload_name in last)
        return sum(demands) < ABOUT * sum(last.values())

    def _is_anyone_down(self) -> bool:
        starved, state = {part.workload for part in self._incident.starved}, self._state
        if state and any(
            pod.workload_name in starved and _is_unready(pod) and has_lapsed(pod, state)
            for pod in state.pods.values()
        ):
            return True
        awaiting_replacement = (State.TAKEN, State.NOT_REPLACED, State.STRANDED)
        for move in (move for move in self._moves if move.state in awaiting_replacement):
            if self._still_serves(move):
                continue
            # A replacement that came and has gone again was scaled away, and is not waited for.
            pod = move.replacement_in(self._snapshot.cluster)
            is_missing = pod is None and not move.replacement
            if is_missing or (pod and _is_unready(pod)):
                return True
        return False

    def _starving_replacement(self) -> Finding | None:
        """Finds a replacement that causes a shortage or, while the incident is open, starves."""

        def counts(finding: Finding) -> bool:
            return finding.cause or (finding.suffers and self._incident.end is None)

        cluster = self._snapshot.cluster
        for move in self._moves:
            pod = move.replacement_in(cluster)
            shortage = shortage_on(cluster.nodes[pod.node], self._now) if pod else None
            for finding in shortage.findings if shortage else ():
                if finding.pod.uid == move.replacement and counts(finding):
                    return finding
        return None


def steps_to_keep(steps: Sequence[RecordedStep]) -> tuple[RecordedStep, ...]:
    """Keeps the newest steps, in order of time. Moves are dropped last, as their pods' owners will ask."""
    kept = sorted(steps, key=lambda step: (step.moved, step.at, step.uid))[-MOST_STEPS:]
    return tuple(sorted(kept, key=lambda step: (step.at, step.uid)))


def _is_unready(pod: Pod) -> bool:
    return pod.ready_since is None and not pod.terminating
