"""Whether one pod of an overloaded pool may be moved, by which action, and where to."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from extender.policy.diagnose.demand import Evidence
from extender.policy.diagnose.diagnosis import Finding
from extender.policy.diagnose.prediction import ample_demand, demand_in_doubt
from extender.policy.model.pod import Pod
from extender.policy.relief.actions import MOVES, ON_NODES
from extender.policy.relief.actions.action import MoveAction
from extender.policy.relief.blockers import Blocker, Reason, switch_on
from extender.policy.relief.destinations import Destination, node_kind
from extender.policy.relief.hot_pool import HotPool
from extender.policy.relief.no_destination import without_autoscaler
from extender.policy.relief.node_plan import Candidate
from extender.policy.relief.planning import Planning
from extender.policy.relief.protections import NO_SYMPTOMS, Symptoms
from extender.policy.relief.signals import SHIELD_TAINT

# Fewer CPUs than this are not worth a restart.
_LEAST_ROOM = 0.05


def standing_blockers(pod: Pod, planning: Planning) -> list[Blocker]:
    """Returns what would keep a pod from being moved, if its node were Hard and another had room."""
    shielded = any(planning.snapshot.may(action.name, pod.node) for action in ON_NODES)
    ruled_out: list[Blocker] = []
    for action in MOVES:
        if action.is_considered(pod, planning.snapshot):
            if not (why := action.why_not(pod, planning)):
                blockers = _blockers_of(action, pod, NO_SYMPTOMS, shielded, planning)
                is_alone = any(blocker.reason == Reason.ONLY_REPLICA for blocker in blockers)
                return blockers + ruled_out if is_alone else blockers
            ruled_out.append(why)
    return ruled_out


def action_of(candidate: Candidate) -> MoveAction[Any]:
    return next(action for action in MOVES if action.name == candidate.move_action)


class MoveJudge:
    """`held` has more blockers, by UID. With `assume_shield`, the node has a shield or can be given one."""

    def __init__(self, pool: HotPool, held: Mapping[str, Sequence[Blocker]], assume_shield: bool) -> None:
        self._pool, self._config = pool, pool.config.eviction
        self._held = held
        self._assume_shield = assume_shield
        self._starving_causes = [finding for finding in pool.staying if finding.cause and finding.suffers]
        self._used_by_neighbours = sum(finding.taken for finding in pool.findings if not finding.cause)

    def judge(
        self, finding: Finding, planning: Planning, search: bool = False, thorough: bool = False
    ) -> Candidate:
        """Takes the first move that nothing blocks, or else the first that is possible at all.

        With `search` it looks for a destination, which is costly. Unless it is `thorough`, it stops at the
        first kind of blocker.
        """
        blocked, ruled_out = list[Candidate](), list[Blocker]()
        for action in MOVES:
            if not action.is_considered(finding.pod, planning.snapshot):
                continue
            if why := action.why_not(finding.pod, planning):
                ruled_out.append(why)
                continue
            candidate = Candidate(finding, action.name, self._blockers(action, finding, planning, thorough))
            if search and (thorough or not candidate.blockers):
                candidate = self.with_destination(candidate, planning)
            if not candidate.blockers:
                return candidate
            blocked.append(candidate)
        first = blocked[0]
        return first if first.is_bystander else first._replace(blockers=(*first.blockers, *ruled_out))

    def with_destination(self, candidate: Candidate, planning: Planning) -> Candidate:
        """If the result has neither a destination nor a new blocker, its replacement waits for a new node."""
        if not self._config.require_destination:
            return candidate
        demand, doubt = candidate.finding.demand.cpus, demand_in_doubt(candidate.finding)
        found = planning.destinations().find(candidate.pod, demand, action_of(candidate).overlaps, doubt)
        if isinstance(found, Destination):
            return candidate._replace(destination=found)
        blockers = (*candidate.blockers, *self._why_it_cannot_wait(candidate, found, planning))
        return candidate._replace(destination=None, blockers=blockers)

    def may_make_room(self, finding: Finding) -> bool:
        """A neighbour gives way to a starving service that is at least as important."""
        pod = finding.pod
        causes = (cause.pod for cause in self._starving_causes if cause.pod.uid != pod.uid)
        is_outranked = any(cause.spec.priority >= pod.spec.priority for cause in causes)
        least = max(_LEAST_ROOM, self._config.min_load_share * self._used_by_neighbours)
        matters = finding.starved or finding.taken >= least
        return is_outranked and matters and self._is_kept_off(pod) and not self._pool.is_leaving(pod.uid)

    def why_pointless(self, finding: Finding, with_figures: bool = False) -> Iterator[Blocker]:
        """Yields the reasons why this pod has no part in the overload that would justify its move.

        Most pods of a hot node have one, so the figures are written out only for a person to read.
        """
        status, is_down = self._pool.status, self._pool.symptoms_of(finding).down
        by_load = self._config.victim_order == "highest-load"
        own, whole = finding.load, status.load
        if not by_load and finding.usage is not None:
            own, whole = finding.usage, status.size if status.usage is None else status.usage
        # A request is no promise of CPU that goes outside pods.
        is_denied = is_down or (finding.starved and self._pool.diagnosis.outside)
        if own <= finding.request and not is_denied:
            detail = with_figures and f"it takes {own:.2f} CPUs, within its request of {finding.request:g}"
            yield Blocker(Reason.WITHIN_REQUEST, detail or "")
        # Such a pod uses little only because it is given little.
        is_held_back = finding.starved or (finding.cause and finding.demand.cpus > finding.taken)
        if whole and own / whole < self._config.min_load_share and (by_load or not is_held_back):
            detail = with_figures and f"it takes only {own / whole:.1%} of what the node's pool uses"
            yield Blocker(Reason.MINOR_LOAD, detail or "")
        if not (by_load or is_down) and self._is_harmless_filler(finding):
            yield Blocker(Reason.HARMLESS, "it requests no CPU, and takes only what the other pods leave")

    def _blockers(
        self, action: MoveAction[Any], finding: Finding, planning: Planning, thorough: bool
    ) -> tuple[Blocker, ...]:
        # A pod that has no part in the overload may make room, but only if that costs it no replica.
        is_of_use = action.overlaps and self.may_make_room(finding)
        pointless = () if is_of_use else tuple(self.why_pointless(finding, with_figures=thorough))
        if pointless and not thorough:
            return pointless
        pod, symptoms = finding.pod, self._pool.symptoms_of(finding)
        protections = _blockers_of(action, pod, symptoms, self._assume_shield, planning)
        return (*pointless, *protections, *self._held.get(pod.uid, ()))

    def _why_it_cannot_wait(
        self, candidate: Candidate, blocker: Blocker, planning: Planning
    ) -> list[Blocker]:
        """`blocker` says why no node can take the pod now."""
        pod, demand = candidate.pod, candidate.finding.demand
        if blocker.reason != Reason.NO_DESTINATION:
            return [blocker]
        if demand.evidence == Evidence.FILLED_A_NODE:
            filled = Blocker(Reason.INSATIABLE, "an earlier replica filled the node that it was moved to")
            return [filled, blocker]
        if not (self._config.scale_up and self._is_kept_off(pod) and action_of(candidate).overlaps):
            return [blocker]
        if why := planning.destinations().why_no_new_node(
            pod, ample_demand(candidate.finding), self._pool.node
        ):
            return [without_autoscaler(blocker, why)]
        return list(planning.budgets.blockers_of_scale_up(node_kind(pod)))

    def _is_kept_off(self, pod: Pod) -> bool:
        """Whether a shield would keep its replacement from coming back."""
        return self._assume_shield and not pod.spec.constraints.tolerates(SHIELD_TAINT)

    def _is_harmless_filler(self, finding: Finding) -> bool:
        is_filler = finding.like_a_filler and finding.demand.evidence == Evidence.GUESS
        return is_filler and not any(other.starved for other in self._pool.findings if other is not finding)


def _switched_off(action: str, pod: Pod, planning: Planning) -> Blocker:
    if action in planning.snapshot.config_of(pod.node).eviction.actions:
        detail = f"the action {action} lacks a right in the cluster"
        return Blocker(Reason.DISABLED, detail, "grant the right that pressure-extender doctor names")
    return Blocker(Reason.DISABLED, f"the action {action} is not in eviction.actions", switch_on([action]))


def _blockers_of(
    action: MoveAction[Any], pod: Pod, symptoms: Symptoms, shielded: bool, planning: Planning
) -> list[Blocker]:
    is_on = planning.snapshot.may(action.name, pod.node)
    return [
        *([] if is_on else [_switched_off(action.name, pod, planning)]),
        *planning.protections.from_moves(pod, symptoms, action.overlaps, shielded),
        *planning.budgets.blockers_of(pod, symptoms, action.overlaps),
    ]
