"""Everything that one pass of `evict` decides on."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from extender.policy.cluster.cluster import Cluster
from extender.policy.cluster.objects import Objects
from extender.policy.config import Config
from extender.policy.config.grouping import Mode
from extender.policy.relief.ledger import Ledger


class AskedDetours(NamedTuple):
    """The nodes that a plan wants to have a detour."""

    nodes: frozenset[str]
    since: float = -math.inf  # when that last changed
    refused_until: Mapping[str, float] = {}  # the nodes on which a detour did not show


class Snapshot(Struct, frozen=True):
    cluster: Cluster
    ledger: Ledger = Ledger()
    paused: bool = False
    ledger_problem: str = ""  # why the ledger cannot be read
    config_refused: bool = False  # the cluster has the last good config, which may lack a new protection
    detours: AskedDetours | None = None  # by the latest plan, if this process has made one

    # These ask what would happen if things were otherwise.
    dry_run: bool = False
    imagined_taints: frozenset[str] = frozenset()  # the nodes that would have our taint
    supposed_action: str = ""  # one that is off, and is taken to be on

    @property
    def objects(self) -> Objects:
        return self.cluster.objects

    def config_of(self, node: str) -> Config:
        """Returns the config of the node's group, or the file's own if the node has gone."""
        state = self.cluster.nodes.get(node)
        return state.rules.config if state else self.cluster.config

    def may(self, action: str, node: str) -> bool:
        """An action for which we lack a right is passed over. A dry run needs only the rights to read."""
        objects = self.objects
        lacks_a_right = action in objects.cannot_plan or (action in objects.cannot_take and not self.dry_run)
        is_listed = action in self.config_of(node).eviction.actions
        return action == self.supposed_action or (is_listed and not lacks_a_right)

    def is_on(self, action: str, node: str) -> bool:
        """Whether a step of this action may stay in force on the node."""
        config = self.config_of(node)
        is_enabled = config.eviction.enabled and config.load.enabled
        is_stopped = self.paused or self.ledger_problem
        return is_enabled and not is_stopped and self.allows(node, Mode.EVICT) and self.may(action, node)

    def allows(self, node: str, mode: Mode) -> bool:
        """A dry run changes nothing, so it shows what would happen on every node that is managed."""
        return self.cluster.nodes[node].rules.mode >= (Mode.OBSERVE if self.dry_run else mode)
