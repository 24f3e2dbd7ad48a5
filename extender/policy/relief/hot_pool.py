"""An overloaded pool as the planner sees it: its diagnosis, less the pods that are already leaving."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from extender.policy.cluster.node_state import NodeState
from extender.policy.config.grouping import Mode
from extender.policy.diagnose.demand import Evidence, unproven
from extender.policy.diagnose.diagnosis import Diagnosis, Finding, findings_of
from extender.policy.measure.contention import NEARLY_FULL, WAITING_PRESSURE
from extender.policy.model.report import Report
from extender.policy.relief.blockers import Blocker, Reason, moment
from extender.policy.relief.ledger import Move, State
from extender.policy.relief.protections import Symptoms, opted_in
from extender.policy.relief.readiness import LONGEST_START, fails_probes, has_lapsed, is_starting
from extender.policy.relief.snapshot import Snapshot
from extender.policy.units import ROUNDING
from extender.policy.words import duration, plural

MAX_REPORT_AGE = 30.0
# After this many samples, contention is no longer a spike.
ESTABLISHED = 2.5
# After this many, contention that makes probes fail is as bad as a Hard level. A restart, or the loss of its
# traffic, may end each bout before the pool is Hard.
_URGENT = 4.0
# For this many seconds, an overload waits for a workload's new replicas, which may well end it.
_PATIENCE = 75.0
# A pod that is still terminating after this many seconds may use its whole grace period.
_LONGEST_EXIT = 45.0
_LEAST_EXCESS = 0.02  # of a pool's CPUs
# A workload that has filled one node is next tried only where it could take this many times as much.
_AFTER_FILLING = 2.0


def sampled_since_gone(move: Move, report: Report, sample_period: float) -> bool:
    """Whether the report shows the node without the moved pod. A sample covers the period before it."""
    sampled_at = min(report.written_at, report.status.sampled_at.timestamp() + move.clock_offset)
    return move.gone_at is not None and sampled_at >= move.gone_at + sample_period


def is_urgent(diagnosis: Diagnosis, findings: Iterable[Finding], state: NodeState, now: float) -> bool:
    lasting = now - diagnosis.contended_since >= _URGENT * state.rules.config.load.sample_period
    return lasting and any(finding.starved and fails_probes(finding.pod, state, now) for finding in findings)


class Remainder(NamedTuple):
    """The demand that is still too much, if the pods that stay need the least, the likeliest or the most."""

    low: float
    cpus: float
    high: float


class Excess(NamedTuple):
    """The demand that must leave a pool."""

    least: float  # to end its overload
    ample: float  # to leave it some room as well
    staying: Sequence[Finding]

    def after(self, moved: Sequence[Finding]) -> Remainder:
        """Only a cause is feared to take all that the others leave."""
        gone = {finding.pod.uid for finding in moved}
        rest = [finding for finding in self.staying if finding.pod.uid not in gone]
        cpus = self.least - sum(finding.demand.cpus for finding in moved) - ROUNDING
        return Remainder(
            cpus - sum(finding.demand.cpus - finding.demand.low for finding in rest),
            cpus,
            cpus + sum(finding.demand.high - finding.demand.cpus for finding in rest if finding.cause),
        )

    def is_covered_by(self, moved: Sequence[Finding]) -> bool:
        """A pod that is moved for the sake of others must not just feed a cause whose demand is in doubt."""
        for_their_own_sake = all(finding.cause and finding.starved for finding in moved)
        remainder = self.after(moved)
        return (remainder.cpus if for_their_own_sake else remainder.high) <= 0


class HotPool:
    def __init__(self, snapshot: Snapshot, state: NodeState, diagnosis: Diagnosis, now: float) -> None:
        if state.node is None or state.report is None:
            raise ValueError(f"the node {state.name} is unknown, so it has no pool to plan for")
        self.node, self.report, self.config = state.node, state.report, state.rules.config
        self.diagnosis, self.status = diagnosis, diagnosis.status
        self.objects = snapshot.cluster.objects
        self._state = state
        self._now = now
        self._contended_for = now - diagnosis.contended_since
        # A node that was recreated under its name has no past.
        self._moves = {
            move.uid: move
            for move in snapshot.ledger.moves
            if move.counts and (move.node, move.node_uid) == (self.node.name, self.node.uid)
        }
        self.findings = [_after_back_off(finding, snapshot) for finding in findings_of(diagnosis, state.pods)]
        self.staying = [finding for finding in self.findings if not self.is_leaving(finding.pod.uid)]
        reported = {reading.uid: diagnosis.demand_of(reading).cpus for reading in self.status.pods}
        leaving = [reading for reading in self.status.pods if self.is_leaving(reading.uid)]
        self._leaving_load = sum(reading.load for reading in leaving)
        self._leaving_demand = sum(reported[reading.uid] for reading in leaving)
        corrections = sum(finding.demand.cpus - reported[finding.pod.uid] for finding in self.staying)
        self.demand = max(0.0, diagnosis.demand - self._leaving_demand + corrections)

    @property
    def report_age(self) -> float:
        return self._now - self.report.written_at

    @property
    def beyond_capacity(self) -> float:
        return max(0.0, self.demand - self.diagnosis.capacity)

    @property
    def excess(self) -> Excess:
        """It is never 0, as the pool's load has shown an overload."""
        least = max(self.beyond_capacity, _LEAST_EXCESS * self.status.size)
        return Excess(least, max(least, self.demand - self._comfortable_demand), self.staying)

    @property
    def established(self) -> bool:
        return self._contended_for >= ESTABLISHED * self.config.load.sample_period

    @property
    def urgent(self) -> bool:
        return is_urgent(self.diagnosis, self.staying, self._state, self._now)

    @property
    def halfway_to_hard(self) -> bool:
        """Whether a service has starved for half of the time after which the pool turns Hard."""
        load = self.config.load
        by_ring = self.status.hard_over_ratio >= load.threshold_met_percentage / 2 - ROUNDING
        by_time = 0 < load.hard_after <= 2 * self._contended_for
        return self.established and (by_ring or by_time) and any(finding.suffers for finding in self.staying)

    def symptoms_of(self, finding: Finding) -> Symptoms:
        pod = finding.pod
        suffers = finding.starved and not is_starting(pod, self._state, self._now)
        return Symptoms(
            down=suffers and pod.ready_since is None,
            flapping=suffers and has_lapsed(pod, self._state),
            overdue=self._contended_for >= _PATIENCE,
            blameless=not finding.cause,
        )

    def blockers_of_any_action(self) -> Iterator[Blocker]:
        """Yields the reasons for not trusting the report."""
        # A calm node writes only once a minute.
        if self.report_age >= MAX_REPORT_AGE and (self.status.level != "Normal" or self.diagnosis.contended):
            written, oldest = moment(self.report.written_at), duration(MAX_REPORT_AGE)
            detail = f"the node last reported at {written}, and a report is trusted for only {oldest}"
            yield Blocker(Reason.STALE_REPORT, detail)
        if not self.findings:
            yield Blocker(Reason.NO_POD_LOADS, "the node's report lists none of its pods")
        elif not self.status.has_possible_pods:
            yield Blocker(
                Reason.NO_POD_LOADS,
                "the node's report has impossible figures for a pod",
                "repair what measures the node's pods",
            )

    def blockers_of_moves(self) -> Iterator[Blocker]:
        if self.status.level != "Hard" and not self.urgent:
            yield Blocker(
                Reason.NOT_HARD,
                f"the node's {self.status.name} pool is {self.status.level}, and not yet Hard",
            )
        elif passing := self._recovering() or self._start_up_burst():
            yield self._rehearsed() or passing
        yield from self.blockers_of_any_action()
        yield from self._waits()

    def wrong_mode(self) -> Blocker:
        """Says that the node's mode is below evict, and where in the config to change that."""
        rules = self._state.rules
        if rules.mode == Mode.UNMANAGED:
            remedy = "put the node in a node group with managed: true and mode: evict"
            return Blocker(Reason.MODE, "the node is not managed", remedy)
        if rules.group:
            detail = f"the node's group {rules.group} is in mode {rules.mode.text}"
            return Blocker(Reason.MODE, detail, "set mode: evict in the node's group")
        return Blocker(Reason.MODE, f"the node is in mode {rules.mode.text}", "set mode: evict")

    def only_rehearsed(self, verb: str, pod: str) -> Blocker:
        """Says that nothing but the dry run keeps the pod here."""
        in_mode_evict = self._state.rules.mode == Mode.EVICT
        remedy = "run evict without --dry-run" if in_mode_evict else self.wrong_mode().remedy
        return Blocker(Reason.MODE, f"this is a dry run, which would {verb} {pod}", remedy)

    @property
    def may_begin_early(self) -> bool:
        """Whether nothing but its level stands in the way of surges that wait for a new node."""
        if not self.halfway_to_hard:
            return False
        is_passing = self._recovering() or self._start_up_burst()
        return not (is_passing or any(self.blockers_of_any_action()) or any(self._waits()))

    @property
    def may_make_more_room(self) -> bool:
        """Whether more neighbours may join those that are being surged, without waiting for the effect.

        They were held up for a moment, and the demand of those that are leaving is known.
        """
        is_making_room = any(move.open and _only_makes_room(move) for move in self._moves.values())
        waited_for = (move for move in self._moves.values() if any(self._waits_after(move)))
        return (
            is_making_room
            and all(map(_only_makes_room, waited_for))
            and self.demand > self._comfortable_demand
            and not (self._start_up_burst() or any(self.blockers_of_any_action()))
        )

    @property
    def moves_left(self) -> int:
        """How many more pods may be moved before a cool-down is over."""
        eviction = self.config.eviction
        return eviction.top_n - sum(self._now < move.at + eviction.cool_down for move in self._moves.values())

    @property
    def _comfortable_demand(self) -> float:
        """Thread pools queue well before the CPUs are full."""
        return NEARLY_FULL * max(self.diagnosis.capacity, self.status.size)

    @property
    def _bearable_load(self) -> float:
        """A pool that is not Hard may never have been above its bound."""
        bound = self.diagnosis.bounds.hard
        return bound if self.status.level == "Hard" else min(bound, WAITING_PRESSURE * self.status.size)

    def _rehearsed(self) -> Blocker | None:
        """A dry run goes on as if its pods had left, but the node does not really recover by that."""
        for move in self._moves.values():
            if move.state == State.REHEARSED and move.uid in self._state.pods:
                return self.only_rehearsed(move.action, move.full_name)
        return None

    def _recovering(self) -> Blocker | None:
        load = self.status.load - self._leaving_load
        if load <= self._bearable_load:
            falls = "falls" if self._leaving_load else "has fallen"
            once = " once the pods that are leaving have gone" if self._leaving_load else ""
            return Blocker(Reason.RECOVERING, f"the node's load {falls} to {max(load, 0):.1f}{once}")
        if self._leaving_demand and self.demand <= self.diagnosis.capacity < self.diagnosis.demand:
            detail = (
                f"the node's demand falls to {self.demand:.1f} CPUs once the pods that are leaving have gone"
            )
            return Blocker(Reason.RECOVERING, detail)
        return None

    def _start_up_burst(self) -> Blocker | None:
        """Evicting a settled pod for the sake of a neighbour's first minutes would be futile."""
        if self._contended_for >= LONGEST_START + self.config.eviction.min_pod_age:
            return None  # new pods keep coming, as the runs of a Job do
        starting = [
            finding
            for finding in self.staying
            if finding.cause
            and not opted_in(finding.pod)
            and is_starting(finding.pod, self._state, self._now)
        ]
        burst_load = sum(max(0.0, finding.load - finding.request) for finding in starting)
        if (load := self.status.load - self._leaving_load - burst_load) <= self._bearable_load:
            return _burst(starting, f"load would be {max(load, 0):.1f}")
        demand = self.demand - sum(max(0.0, finding.demand.cpus - finding.request) for finding in starting)
        if demand <= self.diagnosis.capacity < self.demand:
            return _burst(starting, f"demand would be {demand:.1f} CPUs")
        return None

    def _waits(self) -> Iterator[Blocker]:
        """Yields each kind of wait once, for the latest move that calls for it."""
        waits = (wait for move in self._moves.values() for wait in self._waits_after(move))
        yield from {wait.reason: wait for wait in waits}.values()

    def _waits_after(self, move: Move) -> Iterator[Blocker]:
        awaits_its_replacement = move.overlaps and move.state == State.TAKEN and move.gone_at is None
        stays = awaits_its_replacement or self._lingers(move.uid)
        if move.open and not stays and not self._is_measured_without(move):
            yield Blocker(
                Reason.AWAITING_SAMPLES, f"the node has not been measured since {move.full_name} left"
            )
        if (until := move.at + self.config.eviction.cool_down) > self._now:
            detail = f"the node cools down until {moment(until)}, after the move of {move.full_name}"
            yield Blocker(Reason.COOL_DOWN, detail)

    def _is_measured_without(self, move: Move) -> bool:
        return sampled_since_gone(move, self.report, self.config.load.sample_period)

    def _lingers(self, uid: str) -> bool:
        pod = self._state.pods.get(uid)
        return pod is not None and pod.deleted_at is not None and self._now - pod.deleted_at > _LONGEST_EXIT

    def is_leaving(self, uid: str) -> bool:
        """Whether the report still counts a pod that is going or has gone, whoever removed it."""
        if self._lingers(uid):
            return False
        if (move := self._moves.get(uid)) and not (move.refusal or move.is_undone):
            return move.state == State.REHEARSED or not self._is_measured_without(move)
        pod = self._state.pods.get(uid)
        return pod.terminating if pod else uid in self._state.departed


def _burst(starting: Sequence[Finding], otherwise: str) -> Blocker:
    """It names no pod, as `assess` shows a node's blockers to a team that may see only its own."""
    pods = plural(len(starting), "starting pod")
    return Blocker(Reason.START_UP_BURST, f"without {pods}, the node's {otherwise}")


def _only_makes_room(move: Move) -> bool:
    return move.overlaps and not move.cause and move.state != State.INTENDED


def _after_back_off(finding: Finding, snapshot: Snapshot) -> Finding:
    """Raises the demand of a starved cause whose workload has already filled a node."""
    back_off = snapshot.ledger.back_offs.get(finding.pod.workload)
    if not (back_off and finding.starved and finding.cause and finding.consumption):
        return finding
    demand = unproven(finding.consumption, _AFTER_FILLING * back_off.filled, Evidence.FILLED_A_NODE)
    return finding._replace(demand=demand) if demand.cpus > finding.demand.cpus else finding
