"""How hot the cluster and its node groups are."""

from collections import Counter

from extender.policy.cluster.node import Node
from extender.policy.cluster.report import PoolStatus
from extender.policy.config import Config
from extender.policy.eviction.blockers import Blocker, Reason
from extender.policy.placement._view import BoardView


def group_of(node: Node | None, config: Config) -> str | None:
    return node.labels.get(config.eviction.node_group_label) if node else None


class Breaker:
    """When most nodes are hot, the cluster lacks capacity and moving pods only adds restarts."""

    def __init__(self, board: BoardView, worst: dict[str, PoolStatus]) -> None:
        self._config = board.config
        groups = {name: group_of(board.nodes[name].node, board.config) for name in worst}
        self._known = Counter(groups.values())
        self._hot = Counter(groups[name] for name, pool in worst.items() if pool.level != "Normal")

    def blockers(self, node: Node) -> list[Blocker]:
        config, group = self._config.eviction, group_of(node, self._config)
        tallies = [("the cluster", self._hot.total(), self._known.total())]
        if group is not None and self._known[group] >= config.breaker.min_group_size:
            tallies.append((f"{config.node_group_label}={group}", self._hot[group], self._known[group]))
        return [
            Blocker(Reason.CIRCUIT_BREAKER, f"{hot} of {known} known nodes are hot in {where}")
            for where, hot, known in tallies
            # One hot node is a local problem, however small the cluster.
            if hot > 1 and hot / known > config.breaker.max_hot_share
        ]
