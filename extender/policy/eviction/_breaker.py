"""How hot the nodes are that a pod could go to."""

from collections.abc import Iterable
from functools import cache, cached_property

import numpy as np

from extender.policy.arrays import Flags
from extender.policy.cluster.constraints import Constraints, Toleration
from extender.policy.cluster.node import Node
from extender.policy.cluster.report import PoolStatus
from extender.policy.cluster.volume import Volume
from extender.policy.config import Config
from extender.policy.eviction.blockers import Blocker, Reason
from extender.policy.eviction.taints import OUR_KEYS
from extender.policy.scheduler.node_index import Column, NodeIndex
from extender.policy.state.node_state import NodeState
from extender.policy.state.view import BoardView

# Our taints mark the very nodes that are to be counted.
_OUR_TAINTS = tuple(Toleration(key, "Exists") for key in OUR_KEYS)
_ANYWHERE = Constraints(tolerations=(Toleration(operator="Exists"),))


def group_of(node: Node | None, config: Config) -> str | None:
    return node.labels.get(config.eviction.node_group_label) if node else None


def group_name(state: NodeState) -> str | None:
    """Its entry of `nodeGroups`, or else its value of `nodeGroupLabel`."""
    config = state.rules.config
    if state.rules.group:
        return f"the node group {state.rules.group}"
    value = group_of(state.node, config)
    return None if value is None else f"{config.eviction.node_group_label}={value}"


class Breaker:
    """When most of them are hot, capacity is lacking and moving pods only adds restarts."""

    def __init__(self, board: BoardView, worst: dict[str, PoolStatus]) -> None:
        self._board = board
        self._worst = worst
        self._tally = cache(self._count)

    def blockers(
        self, node: Node, wanted: Constraints | None = None, volumes: Iterable[Volume] = ()
    ) -> list[Blocker]:
        """For a pod on `node`. With no constraints given, every known node counts."""
        # Pods differ in much else, but in these they mostly agree.
        reach = (
            _ANYWHERE
            if wanted is None
            else Constraints(
                node_selector=wanted.node_selector,
                required_nodes=wanted.required_nodes,
                tolerations=wanted.tolerations + _OUR_TAINTS,
            )
        )
        return self._tally(node.name, reach, tuple(volumes))

    def _count(self, name: str, reach: Constraints, volumes: tuple[Volume, ...]) -> list[Blocker]:
        state, index = self._board.nodes[name], self._index
        config, group = state.rules.config.eviction.breaker, group_name(state)
        counted = index.selected_by(reach) & index.tolerated_by(reach)
        for volume in volumes:
            counted &= index.matching(volume.required_nodes)
        counted |= index.only([name])
        tallies, in_group = {"the cluster": counted}, counted & self._groups.among([group])
        if group is not None and np.count_nonzero(in_group) >= config.min_group_size:
            tallies[group] = in_group
        part = "" if counted.all() else ", counting those that the pod could go to"
        counts = (
            (where, np.count_nonzero(nodes & self._hot), np.count_nonzero(nodes))
            for where, nodes in tallies.items()
        )
        return [
            Blocker(Reason.CIRCUIT_BREAKER, f"{hot} of {known} nodes are Soft or Hard in {where}{part}")
            for where, hot, known in counts
            # One hot node is a local problem, however small the cluster.
            if hot > 1 and hot / known > config.max_hot_share
        ]

    @cached_property
    def _index(self) -> NodeIndex:
        return NodeIndex(self._board, self._worst)

    @cached_property
    def _groups(self) -> Column[str | None]:
        return Column(map(group_name, self._index.states))

    @cached_property
    def _hot(self) -> Flags:
        return np.array([self._worst[name].level != "Normal" for name in self._index.names], bool)
