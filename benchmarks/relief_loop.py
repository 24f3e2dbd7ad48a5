"""The passes of `evict` with no API server: review the ledger, plan, and take the steps."""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from extender.policy.cluster.cluster import Cluster
from extender.policy.model.node import Node, ShieldMark, Taint
from extender.policy.relief.actions.boost import Boost
from extender.policy.relief.actions.shield import Shield
from extender.policy.relief.ledger import Ledger, Move, Step
from extender.policy.relief.planner import Plan
from extender.policy.relief.review import Review, review
from extender.policy.relief.signals import DETOUR_TAINT, SHIELD_TAINT, our_taints, plan_signals
from extender.policy.relief.snapshot import AskedDetours, Snapshot

# Gives a boosted pod these CPU requests, by the name of the container.
Resize = Callable[[Boost, dict[str, float]], None]


class ReliefLoop:
    """It keeps the ledger. The caller has the pods, so it resizes and moves them. No step is ever refused."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.ledger = Ledger()
        self.concluded: list[Step] = []  # by all the reviews so far
        self._reviewed_at = 0.0
        self.detours = AskedDetours(frozenset())

    def snapshot_at(self, now: float) -> Snapshot:
        return Snapshot(self.cluster, self.ledger, detours=self.detours)

    def run_pass(self, now: float, resize: Resize) -> Iterator[Move]:
        """Yields the moves. The caller carries out each before it asks for the next."""
        for step in self.review_ledger(now).to_end:
            if isinstance(step, Boost):
                resize(step, {name: requests.original for name, requests in step.containers.items()})
            elif isinstance(step, Shield):
                self._mark(step.node, None)
            elif isinstance(step, Move):
                self.end_surge(step)
            self.ledger = self.ledger.ended(step)
        plan = Plan(self.snapshot_at(now), now)
        self.detours = plan.detours
        for step in self.take([step for node in plan.due for _, step in node.first_steps], now):
            if isinstance(step, Boost):
                resize(step, {name: requests.wanted for name, requests in step.containers.items()})
            elif isinstance(step, Shield):
                self._mark(step.node, step.mark())
            elif isinstance(step, Move):
                yield step
        self._keep_taints(now)

    def end_surge(self, surge: Move) -> None:
        """A caller that leaves the end of a surge to the policy finishes or undoes it here."""

    def review_ledger(self, now: float) -> Review:
        reviewed = review(self.snapshot_at(now), now)
        self.ledger, self._reviewed_at = reviewed.ledger, now
        self.concluded += reviewed.concluded
        return reviewed

    def take(self, steps: Iterable[Step], now: float) -> Iterator[Step]:
        """Yields each step once it is in the ledger and placement knows of it."""
        for step in steps:
            self.ledger = self.ledger.confirm(step, now)
            self.cluster.follow(self.ledger.for_placement())
            yield step
        self.cluster.follow(self.ledger.for_placement())

    def _mark(self, name: str, mark: ShieldMark | None) -> None:
        if node := self.cluster.nodes[name].node:
            self._set_node(replace(node, shield=mark), () if mark is None else (SHIELD_TAINT,))

    def _keep_taints(self, now: float) -> None:
        """Keeps those of shields and detours."""
        nodes = (state.node for state in self.cluster.nodes.values() if state.node)
        marked = [
            node
            for node in nodes
            if node.shield or DETOUR_TAINT in node.taints or node.name in self.detours.nodes
        ]
        signals = plan_signals(self.snapshot_at(now), now) if marked else None
        for node in marked:
            if signals and our_taints(node) != signals.taints_of(node.name):
                self._set_node(node, signals.taints_of(node.name))

    def _set_node(self, node: Node, ours: tuple[Taint, ...]) -> None:
        others = tuple(taint for taint in node.taints if taint not in our_taints(node))
        self.cluster.set_node(replace(node, taints=others + ours), self._reviewed_at)
