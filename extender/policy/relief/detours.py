"""Detours keep a replacement off nodes that look empty by their requests, but have no CPU to spare for it.

A detour is a PreferNoSchedule taint, which any scheduler follows and which leaves no pod Pending. A plan asks
for it, the moves wait until it shows, and it is lifted once their replacements have a node.
"""

from collections.abc import Collection

from extender.policy.relief.ledger import Move
from extender.policy.relief.signals import asked_detours, detoured_nodes, most_tainted, our_taints
from extender.policy.relief.snapshot import AskedDetours, Snapshot

# A change that does not show on a node after this many seconds has been refused, and we plan without it.
_PATIENCE = 10.0


class Detours:
    """The detours as one pass finds them."""

    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot, self._asked, self._now = snapshot, asked_detours(snapshot), now
        states = snapshot.cluster.nodes.values()
        self._nodes = {state.name: state.node for state in states if state.node and state.managed}
        self._standing = detoured_nodes(snapshot)
        self._is_overdue = now >= self._asked.since + _PATIENCE

    def can_add(self, names: Collection[str]) -> bool:
        most = most_tainted(len(self._nodes), self._snapshot.cluster.config.eviction.taint.max_share)
        return len(self._standing.union(names)) <= most and all(map(self._can_taint, names))

    @property
    def are_changing(self) -> bool:
        """Whether taints are about to come or go, so that nobody can tell where a replacement would land."""
        is_behind = any(map(self._is_untainted, self._asked.nodes)) or self._standing - self._asked.nodes
        return bool(is_behind) and not self._is_overdue

    def to_ask_for(self, added: Collection[str], plans_moves: bool) -> AskedDetours:
        """Every move counts on the detours that it was planned with, so they are all lifted together."""
        are_needed = plans_moves or any(map(_awaits_a_node, self._snapshot.ledger.moves))
        nodes = self._asked.nodes.union(added) if are_needed else frozenset[str]()
        return self._asked if nodes == self._asked.nodes else AskedDetours(nodes, self._now)

    def _can_taint(self, name: str) -> bool:
        was_refused = self._is_overdue and name in self._asked.nodes
        return self._is_untainted(name) and self._snapshot.is_on("shield", name) and not was_refused

    def _is_untainted(self, name: str) -> bool:
        node = self._nodes.get(name)
        return node is not None and not (our_taints(node) or node.shield)


def _awaits_a_node(move: Move) -> bool:
    """One that waits for an autoscaler has no destination, and has counted on no detour."""
    return move.open and bool(move.destination) and not move.replacement
