"""Choosing among the ways to relieve a pool. Each is judged by the demand that it leaves there."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from extender.policy.diagnose.diagnosis import Finding
from extender.policy.diagnose.prediction import demand_in_doubt
from extender.policy.relief.hot_pool import HotPool
from extender.policy.relief.move_judge import MoveJudge, action_of
from extender.policy.relief.node_plan import Aim, Candidate
from extender.policy.relief.planning import Planning
from extender.policy.relief.selection import CanMove, for_relief, for_rescue, for_room, total_demand


class Choice(NamedTuple):
    aim: Aim
    pods: Sequence[Finding]  # in the order in which to move them


class Chooser:
    """It seeks a destination only for a pod that may be chosen. `searched` keeps those results, by UID."""

    def __init__(self, pool: HotPool, judge: MoveJudge, planning: Planning) -> None:
        self.searched: dict[str, Candidate] = {}
        self._pool, self._judge, self._planning = pool, judge, planning
        self._room_after: dict[tuple[str, ...], Planning] = {}  # by the UIDs of the pods that went first

    def choose(self, unblocked: Sequence[Finding]) -> Choice:
        """Returns the cheapest choice that relieves the pool or, if none does, one that does some good."""
        involved = [finding for finding in unblocked if not any(self._judge.why_pointless(finding))]
        if self._pool.config.eviction.victim_order == "highest-load":
            return Choice(Aim.HIGHEST_LOAD, involved)
        excess, neighbours = self._pool.excess, list(filter(self._judge.may_make_room, unblocked))
        relief, room = list[Finding](), list[Finding]()
        # Each of these allows more than the one before it.
        for can_move in (self._fits_within_budget, self._fits, self._fits_or_can_scale_up):
            relief = relief or for_relief(involved, excess, can_move)
            if total_demand(room) < excess.ample:
                room = for_room(neighbours, excess, partial(self._overlaps_and, can_move))
        relieving = [Choice(Aim.RELIEF, relief)] if relief else []
        if total_demand(room) >= excess.least:
            relieving.append(Choice(Aim.ROOM, room))
        if relieving:
            return min(relieving, key=self._cost)
        rescue = for_rescue(involved)
        # The cause's demand is a guess, so less room may do. If not, the cause still gets that much more.
        if room and all(finding in room or self.alone(finding).blockers for finding in rescue):
            return Choice(Aim.ROOM, room)
        return Choice(Aim.RESCUE, rescue)

    def alone(self, finding: Finding) -> Candidate:
        """Judges the pod as if it were the only one to move."""
        uid = finding.pod.uid
        if uid not in self.searched:
            self.searched[uid] = self._judge.judge(finding, self._planning, search=True)
        return self.searched[uid]

    def _cost(self, choice: Choice) -> tuple[bool, bool, int, int, bool]:
        """First that nobody loses a replica, then a sure result, few restarts, low priority, no new node."""
        candidates = list(map(self.alone, choice.pods))
        if choice.aim == Aim.ROOM:
            is_sure = total_demand(choice.pods) >= self._pool.excess.ample
        else:
            is_sure = all(map(_surely_fits, candidates))
        return (
            not all(action_of(candidate).overlaps for candidate in candidates),
            not is_sure,
            len(candidates),
            max(candidate.pod.spec.priority for candidate in candidates),
            any(candidate.destination is None for candidate in candidates),
        )

    def _fits_within_budget(self, finding: Finding, earlier: Sequence[Finding]) -> bool:
        workload = finding.pod.workload
        siblings = sum(other.pod.workload == workload for other in earlier)
        left = self._planning.budgets.left_for(workload, action_of(self.alone(finding)).overlaps)
        return siblings < left and self._fits(finding, earlier)

    def _fits(self, finding: Finding, earlier: Sequence[Finding]) -> bool:
        candidate = self._after(earlier, finding)
        needs_a_destination = self._pool.config.eviction.require_destination
        return not candidate.blockers and (candidate.destination is not None or not needs_a_destination)

    def _fits_or_can_scale_up(self, finding: Finding, earlier: Sequence[Finding]) -> bool:
        return not self._after(earlier, finding).blockers

    def _overlaps_and(self, can_move: CanMove, finding: Finding, earlier: Sequence[Finding]) -> bool:
        return action_of(self.alone(finding)).overlaps and can_move(finding, earlier)

    def _after(self, earlier: Sequence[Finding], finding: Finding) -> Candidate:
        """The later moves of a plan may wait for budgets and replacements, so only room counts for them."""
        candidate = self.alone(finding)
        if candidate.blockers or not earlier:
            return candidate
        return self._judge.with_destination(candidate, self._room_left(earlier))

    def _room_left(self, moved: Sequence[Finding]) -> Planning:
        if not moved:
            return self._planning
        key, last = tuple(finding.pod.uid for finding in moved), moved[-1]
        if key not in self._room_after:
            room, destination = self._room_left(moved[:-1]), self._after(moved[:-1], last).destination
            self._room_after[key] = room.with_room_taken(last.pod, last.demand.cpus, destination)
        return self._room_after[key]


def _surely_fits(candidate: Candidate) -> bool:
    doubt, destination = demand_in_doubt(candidate.finding), candidate.destination
    return destination is None or destination.projected + doubt <= destination.admit_bound
