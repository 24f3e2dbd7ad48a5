"""One pass's decisions: what is to be done on each hot node, and why the others are left alone."""

from functools import cached_property

from msgspec.structs import replace

from extender.policy.config.grouping import Mode
from extender.policy.relief.actions import ACTIONS
from extender.policy.relief.breaker import Breaker
from extender.policy.relief.detours import Detours
from extender.policy.relief.hot_pool import HotPool
from extender.policy.relief.ledger import Ledger, Move
from extender.policy.relief.node_plan import NodePlan
from extender.policy.relief.planning import Planning
from extender.policy.relief.pool_planner import PoolDecision, decide
from extender.policy.relief.signals import with_imagined_taints
from extender.policy.relief.snapshot import Snapshot


class Plan:
    """The hottest node comes first. The budget and the room that it uses are not offered to the next.

    Making it looks at each pod only as far as the decision needs. `examine` adds the rest of the evidence.
    """

    def __init__(self, snapshot: Snapshot, now: float, only: str | None = None) -> None:
        """With `only`, that node is planned as if no other were hot."""
        self.snapshot = snapshot
        self.now = now
        self.planning = Planning(snapshot, now)  # as it was before any step
        self._worst_pools = snapshot.cluster.worst_pools(now)
        self._breaker = Breaker(snapshot.cluster, self._worst_pools)
        self._decisions: dict[str, PoolDecision] = {}
        self._examined: dict[str, NodePlan] = {}
        self._remaining = self.planning
        names = (name for name in self._worst_pools if only in (None, name))
        by_pressure = sorted(names, key=lambda name: (-self._worst_pools[name].status.pressure, name))
        hard = [name for name in by_pressure if self._is_hard(name)]
        for name in (*hard, *filter(self._is_due_early, by_pressure)):
            self._decisions[name] = self._decide(name, self._remaining)
            self._remaining = self._decisions[name].remaining
        self.hard = [self._decisions[name].plan for name in hard]
        due = [decision.plan for decision in self._decisions.values() if decision.plan.steps]
        # A new detour changes where every replacement goes, so all moves wait, and are planned again.
        detours, added = Detours(snapshot, now), {name for node in due for name in node.detours}
        self.due = [node._replace(awaits_detours=bool(added) or detours.are_changing) for node in due]
        self.detours = detours.to_ask_for(added, plans_moves=bool(self.moves))

    @property
    def moves(self) -> list[Move]:
        return [move for node in self.due for move in node.moves]

    def examine(self, name: str) -> NodePlan | None:
        """Returns the node's plan with every blocker, at any level. Returns None for an unknown node."""
        state = self.snapshot.cluster.nodes.get(name)
        if not (state and state.judged_pools(self.now)):
            return None
        if name not in self._examined:
            self._examined[name] = (
                self._decisions.get(name) or self._decide(name, self._remaining)
            ).examined()
        return self._examined[name]

    def prospect(self, name: str) -> NodePlan | None:
        """As `examine`. But where we may not act, it returns what mode `evict` would do."""
        if self.enforces(name) or not self.snapshot.cluster.nodes[name].judged_pools(self.now):
            return self.examine(name)
        return self._decide(name, self._rehearsal).examined()

    def enforces(self, name: str) -> bool:
        return not self.snapshot.dry_run and self.snapshot.allows(name, Mode.EVICT)

    @cached_property
    def _rehearsal(self) -> Planning:
        """A dry run's own ledger is left aside, as none of its steps was really taken."""
        ledger = Ledger() if self.snapshot.dry_run else self.snapshot.ledger
        supposed = replace(self.snapshot, dry_run=True, ledger=ledger)
        return Planning(with_imagined_taints(supposed, self.now), self.now)

    def _is_hard(self, name: str) -> bool:
        return self._worst_pools[name].status.level == "Hard"

    def _is_due_early(self, name: str) -> bool:
        """Whether there may be something to do on a node that is not Hard."""
        state = self.snapshot.cluster.nodes[name]
        for diagnosis in () if self._is_hard(name) else state.judged_pools(self.now):
            if diagnosis.contended:
                pool = HotPool(self.snapshot, state, diagnosis, self.now)
                if any(
                    self.snapshot.may(action.name, name) and action.is_due(pool)
                    for action in ACTIONS.values()
                ):
                    return True
        return False

    def _decide(self, name: str, planning: Planning) -> PoolDecision:
        """Decides for the node's worst pool in which something is to be done, or else for its worst pool."""
        state, tried = self.snapshot.cluster.nodes[name], list[PoolDecision]()
        for diagnosis in state.judged_pools(self.now):
            if not tried or diagnosis.status.level == "Hard" or diagnosis.contended:
                pool = HotPool(planning.snapshot, state, diagnosis, self.now)
                tried.append(decide(pool, planning, self._breaker))
                if tried[-1].plan.steps:
                    return tried[-1]
        return tried[0]
