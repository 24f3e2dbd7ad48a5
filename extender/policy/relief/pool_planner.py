"""Deciding for one overloaded pool: whom to help in place, whom to move, and whether to shield the node."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from extender.policy.config.grouping import Mode
from extender.policy.diagnose.diagnosis import Finding
from extender.policy.relief.actions import ACTIONS, IN_PLACE, ON_NODES
from extender.policy.relief.actions.action import common_fields
from extender.policy.relief.blockers import Blocker, Reason
from extender.policy.relief.breaker import Breaker
from extender.policy.relief.choice import Chooser
from extender.policy.relief.destinations import node_kind, room_needed
from extender.policy.relief.hot_pool import HotPool
from extender.policy.relief.ledger import Move, Step
from extender.policy.relief.move_judge import MoveJudge, action_of
from extender.policy.relief.node_plan import Aim, Candidate, NodePlan
from extender.policy.relief.planning import Planning
from extender.policy.relief.replacement import why_unsteered
from extender.policy.relief.selection import most_harmed_first
from extender.policy.relief.signals import asked_detours
from extender.policy.scheduler.neighbours import minds_neighbours

# By UID, a step for the pod or what blocks one.
_Proposals = dict[str, Step | list[Blocker]]
_BEHIND_ANOTHER_MOVE = Blocker(
    Reason.AWAITING_OUTCOME,
    "another pod's replacement is on its way to the node that the scheduler would choose",
    "wait until the other moved pod has been placed",
)


class PoolDecision(NamedTuple):
    plan: NodePlan
    before: Planning
    remaining: Planning  # what the plan leaves for other nodes
    judge: MoveJudge
    breaker: Breaker

    def examined(self) -> NodePlan:
        """Returns the same plan with every blocker of every pod, and with what other actions would do."""
        plan = self.plan._replace(candidates=tuple(map(self._with_every_blocker, self.plan.candidates)))
        if plan.relieves:
            return plan
        off = (name for name in ACTIONS if name not in plan.pool.config.eviction.actions)
        supposed = {name: decide(plan.pool, self.before.supposing(name), self.breaker).plan for name in off}
        taken = [
            name for name, other in supposed.items() if any(step.action == name for _, step in other.steps)
        ]
        relieving = [name for name in taken if supposed[name].relieves]
        return plan._replace(would_help=tuple(taken), would_relieve=tuple(relieving))

    def _with_every_blocker(self, candidate: Candidate) -> Candidate:
        if isinstance(candidate.step, Move):
            return candidate
        judged = self.judge.judge(candidate.finding, self.remaining, search=True, thorough=True)
        pointless = (blocker for blocker in candidate.blockers if blocker.reason == Reason.WOULD_NOT_HELP)
        return candidate._replace(
            move_action=judged.move_action,
            blockers=judged.blockers or tuple(pointless),
            destination=judged.destination,
        )


def decide(pool: HotPool, before: Planning, breaker: Breaker) -> PoolDecision:
    switches = list(_switches(pool, before))
    tripped = {finding.pod.uid: breaker.blockers_of(finding.pod) for finding in pool.findings}
    stops_every_pod = next(iter(tripped.values()), []) if all(tripped.values()) else []
    of_cluster = (*stops_every_pod, *before.budgets.blockers_of_cluster())
    blockers = (*switches, *pool.blockers_of_moves(), *of_cluster)

    is_trusted = not (switches or any(pool.blockers_of_any_action()))
    in_place, planning = _help_in_place(pool, before) if is_trusted else ({}, before)
    held = defaultdict(list, {} if stops_every_pod else tripped)
    for uid, blocker in _on_trial(in_place, planning):
        held[uid] = [*held[uid], blocker]

    is_shielded = any(action.holds(pool.node, before.snapshot) for action in ON_NODES)
    for_the_node = {} if is_shielded else _propose_for_the_node(pool, planning)
    shield = next((proposal for proposal in for_the_node.values() if isinstance(proposal, Step)), None)
    judge = MoveJudge(pool, held, assume_shield=is_shielded or shield is not None)

    candidates = {finding.pod.uid: judge.judge(finding, planning) for finding in _in_order(pool)}
    aim, preparation = None, None
    if not blockers:
        aim, candidates, planning = _move_pods(pool, candidates, judge, planning)
    elif not (switches or of_cluster) and (sooner := _surge_sooner(pool, candidates, judge, planning)):
        (aim, candidates, planning), blockers = sooner, ()
    if shield and _needs_shield(aim, candidates.values(), planning):
        preparation = candidates[shield.uid], shield
        planning = planning.with_step(candidates[shield.uid].pod, shield)

    proposals = in_place if shield else for_the_node | in_place
    decided = tuple(_with_proposal(candidate, proposals.get(uid)) for uid, candidate in candidates.items())
    return PoolDecision(NodePlan(pool, blockers, decided, aim, preparation), before, planning, judge, breaker)


def _switches(pool: HotPool, planning: Planning) -> Iterator[Blocker]:
    snapshot, config, node = planning.snapshot, pool.config, pool.node.name
    if not (config.eviction.enabled and config.load.enabled):
        off = [name for name in ("eviction", "load") if not getattr(config, name).enabled]
        keys = " and ".join(f"{name}.enabled" for name in off)
        yield Blocker(Reason.DISABLED, f"the config sets {keys} to false", f"set {keys} to true")
    if not snapshot.allows(node, Mode.EVICT):
        yield pool.wrong_mode()
    if snapshot.paused:
        yield Blocker(Reason.PAUSED)
    for flaw in snapshot.cluster.grouping.mistyped.values():
        yield Blocker(
            Reason.MISTYPED_SCOPE,
            f"a mistake in the config may hide a protection: {flaw}",
            "correct the key in the config that doctor names",
        )
    if snapshot.config_refused:
        yield Blocker(
            Reason.MISTYPED_SCOPE,
            "a change of the config file was refused, and may have held a protection",
            "correct the key in the config that the log of evict names",
        )
    if snapshot.ledger_problem:
        yield Blocker(Reason.LEDGER_UNREADABLE, f"the ledger cannot be used: {snapshot.ledger_problem}")


def _in_order(pool: HotPool) -> list[Finding]:
    by_name = sorted(pool.findings, key=lambda finding: (finding.pod.name, finding.pod.namespace))
    if pool.config.eviction.victim_order == "highest-load":
        return sorted(by_name, key=lambda finding: -finding.reading.load_sum)
    return sorted(by_name, key=lambda finding: (finding.pod.spec.priority, -finding.overuse))


# Help that moves no pod.


def _help_in_place(pool: HotPool, planning: Planning) -> tuple[_Proposals, Planning]:
    proposals: _Proposals = {}
    for action in IN_PLACE:
        if planning.snapshot.may(action.name, pool.node.name) and action.is_due(pool):
            for finding in action.pods_to_help(pool):
                proposal = proposals[finding.pod.uid] = action.propose(finding, pool, planning)
                if isinstance(proposal, Step):
                    planning = planning.with_step(finding.pod, proposal)
    return proposals, planning


def _on_trial(in_place: _Proposals, planning: Planning) -> Iterator[tuple[str, Blocker]]:
    """Yields the UID of each pod that is not moved until its help in place has shown whether it is enough."""
    for step in (*planning.snapshot.ledger.steps, *planning.steps) if in_place else ():
        for action in IN_PLACE:
            if step.uid in in_place and step.action == action.name and action.is_on_trial(step):
                yield (
                    step.uid,
                    Blocker(
                        Reason.AWAITING_OUTCOME,
                        f"a {action.name} is tried first",
                        f"wait to see whether the {action.name} is enough",
                    ),
                )


def _propose_for_the_node(pool: HotPool, planning: Planning) -> _Proposals:
    """The step is in the name of the main cause or, if that is no pod, of the worst victim."""
    causes = sorted((finding for finding in pool.staying if finding.cause), key=lambda cause: -cause.overuse)
    victims = most_harmed_first([finding for finding in pool.staying if finding.victim])
    subjects = causes or (victims if pool.diagnosis.outside else [])
    for action in ON_NODES:
        if subjects and planning.snapshot.may(action.name, pool.node.name):
            return {subjects[0].pod.uid: action.propose(subjects[0], pool, planning)}
    return {}


def _needs_shield(aim: Aim | None, candidates: Iterable[Candidate], planning: Planning) -> bool:
    """It does if a cause stays, whose room would be filled again, or if a replacement could come back."""
    return aim == Aim.ROOM or any(
        not move.cause or move.scale_up or why_unsteered(candidate.pod, planning.snapshot)
        for candidate in candidates
        if isinstance(move := candidate.step, Move)
    )


def _with_proposal(candidate: Candidate, proposal: Step | list[Blocker] | None) -> Candidate:
    """A pod that is moved needs no help where it is."""
    if isinstance(proposal, Step):
        return candidate if candidate.step else candidate._replace(step=proposal)
    return candidate._replace(in_place_blockers=tuple(proposal or ()))


# Moves.


class _Moves(NamedTuple):
    aim: Aim | None  # None if no pod is moved
    candidates: dict[str, Candidate]  # by UID
    remaining: Planning


def _surge_sooner(
    pool: HotPool, candidates: dict[str, Candidate], judge: MoveJudge, planning: Planning
) -> _Moves | None:
    """Returns the surges that need not wait until moves are due.

    A new node takes a minute or two, so those that need one begin before the pool is Hard. And neighbours
    may join those that are already making room.
    """
    may_begin_early, may_make_more_room = pool.may_begin_early, pool.may_make_more_room
    if not (may_begin_early or may_make_more_room):
        return None
    planned = _move_pods(pool, candidates, judge, planning)
    if may_make_more_room and planned.aim == Aim.ROOM:
        return planned
    moves = [found.step for found in planned.candidates.values() if isinstance(found.step, Move)]
    waits_for_a_node = any(move.scale_up for move in moves) and all(move.overlaps for move in moves)
    return planned if may_begin_early and waits_for_a_node else None


def _move_pods(
    pool: HotPool, candidates: dict[str, Candidate], judge: MoveJudge, planning: Planning
) -> _Moves:
    """Gives a step to as many of the chosen pods as may go now."""
    chooser = Chooser(pool, judge, planning)
    aim, chosen = chooser.choose([found.finding for found in candidates.values() if not found.blockers])
    moved, judged = list[Finding](), dict[str, Candidate]()
    for finding in chosen:
        if not _may_move_more(pool, moved, aim, planning):
            break
        candidate = judge.judge(finding, planning, search=True) if moved else chooser.alone(finding)
        if candidate.destination and candidate.destination.must_wait:
            candidate = candidate._replace(blockers=(_BEHIND_ANOTHER_MOVE,))
        if not candidate.blockers and (aim != Aim.ROOM or action_of(candidate).overlaps):
            move = _new_move(candidate, aim, pool, planning)
            candidate = candidate._replace(step=move)
            planning = planning.with_step(finding.pod, move, candidate.destination)
            moved.append(finding)
        judged[finding.pod.uid] = candidate
    candidates = candidates | chooser.searched | judged
    if moved:
        return _Moves(aim, candidates, planning)
    no_help = (Blocker(Reason.WOULD_NOT_HELP),)
    blocked = {uid: found._replace(blockers=found.blockers or no_help) for uid, found in candidates.items()}
    return _Moves(None, blocked, planning)


def _may_move_more(pool: HotPool, moved: Sequence[Finding], aim: Aim, planning: Planning) -> bool:
    if len(moved) >= pool.moves_left or any(planning.budgets.blockers_of_cluster()):
        return False
    if not moved or aim in (Aim.HIGHEST_LOAD, Aim.ROOM):
        return True
    # If those so far may be enough, the next report will tell.
    remainder = pool.excess.after(moved)
    return (remainder.cpus if aim == Aim.RESCUE else remainder.low) > 0


def _new_move(candidate: Candidate, aim: Aim, pool: HotPool, planning: Planning) -> Move:
    finding, destination, pod = candidate.finding, candidate.destination, candidate.pod
    snapshot, config = planning.snapshot, pool.config.eviction
    scale_up = config.require_destination and destination is None
    # A rescue promises the old node nothing.
    eased_at = 0.0 if aim == Aim.RESCUE and finding.starved else pool.demand - finding.demand.cpus / 2
    move: Move = action_of(candidate).new_step(
        pod,
        snapshot,
        **common_fields(finding, pool, planning.now, config.steer_away),
        node_uid=pool.node.uid,
        clock_offset=pool.report.server_time(0.0),
        replicas=len(planning.protections.live_pods(pod.workload)),
        eased_at_demand=round(eased_at, 3),
        destination=destination.node if destination else "",
        requests=room_needed(pod, snapshot) if destination else {},
        memory=round(snapshot.cluster.memory_of([pod.uid], pod.node)),
        exclusive=minds_neighbours(pod),
        scale_up=scale_up,
        detoured=bool(destination and asked_detours(snapshot).nodes),
        node_kind=node_kind(pod) if scale_up else 0,
    )
    return move
