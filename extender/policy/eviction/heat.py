"""How hot a node is, and how hot the cluster and its node groups are."""

from collections import Counter

from extender.policy.cluster.node import Node
from extender.policy.cluster.pools import is_judged
from extender.policy.cluster.report import SEVERITY, PoolStatus
from extender.policy.config import Config
from extender.policy.config.load import LoadConfig
from extender.policy.eviction.blockers import Blocker, Reason
from extender.policy.placement.board import LoadBoard
from extender.policy.placement.node_state import NodeState


def judged_pools(state: NodeState, config: LoadConfig, now: float) -> list[PoolStatus]:
    """Worst first. Empty for an unknown node."""
    if state.node is None or state.report is None or not state.report.is_fresh(now):
        return []
    pools = [
        pool for pool in state.report.status.pools if pool.usable and is_judged(pool.name, config.skip_pools)
    ]
    return sorted(pools, key=lambda pool: (-SEVERITY[pool.level], -pool.pressure, pool.name))


def worst_pools(board: LoadBoard, now: float) -> dict[str, PoolStatus]:
    """For each known node."""
    config = board.config.load
    return {
        name: pools[0] for name, state in board.nodes.items() if (pools := judged_pools(state, config, now))
    }


def hard_bound(pool: PoolStatus, config: LoadConfig) -> float:
    if pool.upper_bound is not None:
        return pool.upper_bound
    # A producer that admits less than our soft bound has a scale of its own, such as use alone.
    if pool.admit_bound is not None and pool.admit_bound < pool.size * config.lower_bound_ratio:
        return pool.admit_bound
    return pool.size * config.upper_bound_ratio


def group_of(node: Node | None, config: Config) -> str | None:
    return node.labels.get(config.eviction.node_group_label) if node else None


class Breaker:
    """When most nodes are hot, the cluster lacks capacity and moving pods only adds restarts."""

    def __init__(self, board: LoadBoard, worst: dict[str, PoolStatus]) -> None:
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
