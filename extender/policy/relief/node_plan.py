"""What the planner has decided for one node, with its evidence."""

from enum import StrEnum
from typing import NamedTuple

from msgspec.structs import replace

from extender.policy.diagnose.diagnosis import Finding
from extender.policy.model.pod import Pod
from extender.policy.relief.blockers import Blocker, Kind, Obstacle, Reason, switch_on
from extender.policy.relief.budgets import MOVED_IN_A_DRY_RUN
from extender.policy.relief.destinations import Destination
from extender.policy.relief.hot_pool import HotPool
from extender.policy.relief.ledger import Move, Step


class Aim(StrEnum):
    """What a node's moves are for."""

    RELIEF = "relief"  # the causes go, and that ends the overload
    ROOM = "room"  # the neighbours of a starving cause go, so that it has the node
    RESCUE = "rescue"  # starved pods go for their own sake, though the overload stays
    HIGHEST_LOAD = "highest-load"  # as eviction.victimOrder asks


class Candidate(NamedTuple):
    """One pod of the pool, and what is decided about it."""

    finding: Finding
    move_action: str  # by which it is, or would be, moved
    blockers: tuple[Blocker, ...] = ()  # against moving it
    destination: Destination | None = None
    step: Step | None = None  # what is to be done to it now
    in_place_blockers: tuple[Blocker, ...] = ()  # against the actions that would leave it where it is

    @property
    def pod(self) -> Pod:
        return self.finding.pod

    @property
    def is_bystander(self) -> bool:
        """Whether it neither causes the overload nor starves by it."""
        return not (self.finding.cause or self.finding.starved)

    @property
    def is_helped_in_place(self) -> bool:
        return self.step is not None and not isinstance(self.step, Move)


class NodePlan(NamedTuple):
    pool: HotPool
    blockers: tuple[Blocker, ...]  # against any move from the node
    candidates: tuple[Candidate, ...]  # in the order of victimOrder
    aim: Aim | None = None  # None if no pod is moved
    # A step on the node itself, which the moves need.
    preparation: tuple[Candidate, Step] | None = None
    awaits_detours: bool = False
    # Only `Plan.examine` looks for these.
    would_help: tuple[str, ...] = ()  # actions that are off, and would have been taken
    would_relieve: tuple[str, ...] = ()  # those of them that would have left no service starving

    @property
    def node(self) -> str:
        return self.pool.node.name

    @property
    def steps(self) -> list[tuple[Candidate, Step]]:
        """Every step in the order in which to take them, which has the moves last."""
        steps = [(candidate, candidate.step) for candidate in self.candidates if candidate.step]
        steps += [self.preparation] if self.preparation else []
        return sorted(steps, key=lambda pair: _turn_of(pair[1]))

    @property
    def first_steps(self) -> list[tuple[Candidate, Step]]:
        """Those for this pass. The moves wait until the preparation and the detours show in the cluster."""
        moves_wait = self.preparation or self.awaits_detours
        return [pair for pair in self.steps if not (moves_wait and isinstance(pair[1], Move))]

    @property
    def moves(self) -> list[Move]:
        return [step for _, step in self.steps if isinstance(step, Move)]

    @property
    def detours(self) -> set[str]:
        """The nodes that need a detour before its moves, and have none yet."""
        moved = (candidate for candidate in self.candidates if isinstance(candidate.step, Move))
        return {name for pod in moved if pod.destination for name in pod.destination.detours}

    @property
    def relieves(self) -> bool:
        """Whether its steps leave no service starving, with those that may follow in the next passes."""
        sufferers = (candidate for candidate in self.candidates if candidate.finding.suffers)
        all_helped = all(pod.is_helped_in_place or (self.aim and not pod.blockers) for pod in sufferers)
        return bool(self.steps) and (self.aim in (Aim.RELIEF, Aim.ROOM) or all_helped)

    @property
    def reasons(self) -> frozenset[Reason]:
        """Those of the node and of all its pods."""
        of_pods = (blocker for pod in self.candidates for blocker in (*pod.blockers, *pod.in_place_blockers))
        return frozenset(blocker.reason for blocker in (*self.blockers, *of_pods))

    @property
    def reasons_that_matter(self) -> frozenset[Reason]:
        """Those of the node and of the pods that are no bystanders, with the main obstacle's."""
        involved = tuple(candidate for candidate in self.candidates if not candidate.is_bystander)
        found = {
            reason for reason in self._replace(candidates=involved).reasons if reason.kind != Kind.POINTLESS
        }
        obstacle = self.main_obstacle
        return frozenset({*found, Reason(obstacle.reason)} if obstacle else found)

    @property
    def main_obstacle(self) -> Obstacle | None:
        """The one blocker to tell a person, or None if the plan relieves the node.

        It is the worst of the node's own, and of those of the pod that is the nearest to being moved.
        """
        if self.relieves:
            return None
        found: list[tuple[Blocker, str | None]] = [(blocker, None) for blocker in self.blockers]
        if nearest := max(self._worth_moving(), key=_nearness, default=None):
            found += [(blocker, nearest.pod.full_name) for blocker in nearest.blockers]
            if MOVED_IN_A_DRY_RUN in nearest.blockers:
                found.append((self.pool.only_rehearsed("move", nearest.pod.full_name), None))
        if not found:
            return None
        obstacle = Obstacle.of(*min(found, key=lambda pair: pair[0].reason.rank))
        return replace(obstacle, remedy=switch_on(self.would_relieve)) if self.would_relieve else obstacle

    def _worth_moving(self) -> list[Candidate]:
        left_alone = [candidate for candidate in self.candidates if not candidate.step]
        causes = [candidate for candidate in left_alone if candidate.finding.cause]
        sufferers = [candidate for candidate in left_alone if candidate.finding.suffers]
        # No rescue of others ends an incident whose cause is itself a starving service.
        if any(candidate.finding.suffers for candidate in causes):
            return causes
        return causes + sufferers or left_alone


def _turn_of(step: Step) -> tuple[bool, float]:
    """The largest pod is surged first, as the replacements of small ones could use up its room."""
    if not isinstance(step, Move):
        return False, 0.0
    return True, -(step.request or 0.0) if step.overlaps else 0.0


def _nearness(candidate: Candidate) -> list[int]:
    """A pod is the nearer to being moved, the less its worst blocker matters. The next ones break ties."""
    return [*sorted(blocker.reason.rank for blocker in candidate.blockers), len(Reason)]
