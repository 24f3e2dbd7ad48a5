"""The cluster's nodes by level. `evict` exports them as `serve` does, since either may run alone."""

from collections import Counter

from prometheus_client import Gauge

from extender.policy.cluster.report import SEVERITY
from extender.policy.placement.board import LoadBoard

_NODES = Gauge(
    "pressure_extender_nodes", "Nodes by level; Unknown is a report that is stale or missing.", ["level"]
)


def gauge_nodes(board: LoadBoard, now: float) -> None:
    """Needs no lock: it reads a copy of the list of nodes, and each report is replaced whole."""
    levels = Counter(
        pools[0].status.level if (pools := state.judged_pools(now)) else "Unknown"
        for state in list(board.nodes.values())
        if state.node
    )
    for level in (*SEVERITY, "Unknown"):
        _NODES.labels(level).set(levels[level])
