"""Kept for programs that import from here. The product reads the resolved report instead."""

from extender.policy._resolved.report import bounds_of
from extender.policy.cluster.report import PoolStatus
from extender.policy.config.load import LoadConfig
from extender.policy.eviction._breaker import Breaker, group_of
from extender.policy.placement._view import BoardView
from extender.policy.placement.node_state import NodeState

__all__ = ["Breaker", "group_of", "hard_bound", "judged_pools", "worst_pools"]


def judged_pools(state: NodeState, config: LoadConfig, now: float) -> list[PoolStatus]:
    """Worst first. Empty for an unknown node."""
    return [pool.status for pool in state.judged_by(config).judged_pools(now)]


def worst_pools(board: BoardView, now: float) -> dict[str, PoolStatus]:
    """For each known node."""
    return {name: pool.status for name, pool in board.worst_pools(now).items()}


def hard_bound(pool: PoolStatus, config: LoadConfig) -> float:
    return bounds_of(pool, config).hard
