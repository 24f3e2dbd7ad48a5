"""The module `policy.eviction.heat`."""

from extender._compat.state import judged_by
from extender.policy.cluster.report import PoolStatus
from extender.policy.config.load import LoadConfig
from extender.policy.diagnose.report import bounds_of
from extender.policy.eviction._breaker import Breaker, group_of
from extender.policy.state.node_state import NodeState
from extender.policy.state.view import BoardView

__all__ = ["Breaker", "group_of", "hard_bound", "judged_pools", "worst_pools"]


def judged_pools(state: NodeState, config: LoadConfig, now: float) -> list[PoolStatus]:
    """Worst first. Empty for an unknown node."""
    return [pool.status for pool in judged_by(state, config).judged_pools(now)]


def worst_pools(board: BoardView, now: float) -> dict[str, PoolStatus]:
    """For each known node."""
    return {name: pool.status for name, pool in board.worst_pools(now).items()}


def hard_bound(pool: PoolStatus, config: LoadConfig) -> float:
    return bounds_of(pool, config).hard
