"""Detours keep a replacement off nodes that look empty by their requests, but have no CPU to spare for it.

A detour is a PreferNoSchedule taint, which any scheduler follows and which leaves no pod Pending. A plan asks
for it, the moves wait until it shows, and it is lifted once their replacements have a node.
"""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property

from extender.policy.relief.ledger import FAULT_SECONDS
from extender.policy.relief.signals import asked_detours, detoured_nodes, group_name, most_tainted, our_taints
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
        self._refused_until = {
            name: until for name, until in self._asked.refused_until.items() if until > now
        }
        self._wanted = self._asked.nodes
        if now >= self._asked.since + _PATIENCE:
            self._refused_until |= dict.fromkeys(
                filter(self._is_untainted, self._wanted), now + FAULT_SECONDS
            )
            self._wanted = self._standing

    def can_add(self, names: Collection[str], hot_node: str) -> bool:
        most = most_tainted(len(self._nodes), None)
        if len(names) > most or len(detoured := self._wanted.union(names)) > most:
            return False
        return all(map(self._can_taint, names)) and self._are_within_shares(detoured, hot_node)

    @property
    def are_changing(self) -> bool:
        """Whether taints are about to come or go, so that nobody can tell where a replacement would land."""
        return bool(self._standing - self._asked.nodes) or any(map(self._is_untainted, self._wanted))

    def to_ask_for(self, added: Collection[str], plans_moves: bool) -> AskedDetours:
        """A move counts on all the detours that it was planned with, so they are lifted together."""
        are_needed = plans_moves or any(move.needs_detours for move in self._snapshot.ledger.moves)
        nodes = self._wanted.union(added) if are_needed else frozenset[str]()
        since = self._asked.since if nodes == self._asked.nodes else self._now
        return AskedDetours(nodes, since, self._refused_until)

    def _can_taint(self, name: str) -> bool:
        may_shield = self._snapshot.is_on("shield", name)
        return may_shield and self._is_untainted(name) and name not in self._refused_until

    def _is_untainted(self, name: str) -> bool:
        node = self._nodes.get(name)
        return node is not None and not (our_taints(node) or node.shield)

    def _are_within_shares(self, detoured: frozenset[str], hot_node: str) -> bool:
        """A share that is set bounds all our taints together, with the shield that the hot node will get."""
        return all(
            sum(name in detoured or name == hot_node or not self._is_untainted(name) for name in names)
            <= most_tainted(len(names), share)
            for (_, share), names in self._capped.items()
            if not detoured.isdisjoint(names)
        )

    @cached_property
    def _capped(self) -> dict[tuple[str, float], list[str]]:
        """The nodes of the cluster and of each group for which a share is set, by its name and that share."""
        cluster, capped = self._snapshot.cluster, defaultdict(list)
        for name in self._nodes:
            scopes = (
                ("the cluster", cluster.config.eviction.taint.max_share),
                (group_name(cluster.nodes[name]), self._snapshot.config_of(name).eviction.taint.max_share),
            )
            for scope, share in scopes:
                if scope and share is not None:
                    capped[scope, share].append(name)
        return capped
