"""The condition and the taint that each node should have."""

from collections import Counter
from typing import NamedTuple

from extender.policy.cluster.node import Node, Taint
from extender.policy.cluster.report import SEVERITY, PoolStatus
from extender.policy.eviction._breaker import group_of
from extender.policy.eviction.snapshot import Snapshot

CONDITION_TYPE = "CPUPressure"
# Cluster Autoscaler leaves taints with this prefix out of its template for new nodes.
TAINT_KEY = "status-taint.cluster-autoscaler.kubernetes.io/cpu-pressure"
SCALE_UP_TAINT = Taint(TAINT_KEY, "NoSchedule")


class NodeCondition(NamedTuple):
    status: str
    reason: str
    message: str


_CONDITIONS = {
    "Hard": NodeCondition("True", "HardCPUPressure", "CPU load has stayed above the hard bound"),
    "Soft": NodeCondition("True", "SoftCPUPressure", "CPU load has stayed above the soft bound"),
    "Normal": NodeCondition("False", "NoCPUPressure", "CPU load is within its bounds"),
}
_UNKNOWN = NodeCondition("Unknown", "NoFreshReport", "The node has no fresh NodePressure")


class Signals(NamedTuple):
    conditions: dict[str, NodeCondition]  # only those that must change, the hottest node first
    taints: dict[str, Taint]  # of every node that should have ours


def our_taint(node: Node) -> Taint | None:
    return next((taint for taint in node.taints if taint.key == TAINT_KEY), None)


def plan_signals(snapshot: Snapshot, now: float) -> Signals:
    worst = {name: pool.status for name, pool in snapshot.board.worst_pools(now).items()}
    nodes = [state.node for state in snapshot.board.nodes.values() if state.node]
    return Signals(
        _changed_conditions(nodes, worst), {} if snapshot.paused else _taints(snapshot, nodes, worst, now)
    )


def _changed_conditions(nodes: list[Node], worst: dict[str, PoolStatus]) -> dict[str, NodeCondition]:
    changes = {}
    for node in nodes:
        pool, current = worst.get(node.name), node.conditions.get(CONDITION_TYPE)
        wanted = _CONDITIONS[pool.level] if pool else _UNKNOWN
        if (current.status, current.reason) != wanted[:2] if current else pool:
            changes[node.name] = wanted
    return dict(sorted(changes.items(), key=lambda change: change[1].status != "True"))


def _taints(
    snapshot: Snapshot, nodes: list[Node], worst: dict[str, PoolStatus], now: float
) -> dict[str, Taint]:
    config = snapshot.board.config
    rules = config.eviction.taint
    sources = (each.node for each in snapshot.ledger.evictions if each.scale_up and each.open)
    taints = {name: SCALE_UP_TAINT for name in sources if name in worst}
    if rules.effect == "None":
        return taints

    def rank(node: Node) -> tuple[object, ...]:
        """Under the cap, hot nodes do not take turns, but a cooled one makes way."""
        pool = worst[node.name]
        return (pool.level == "Normal", not our_taint(node), -SEVERITY[pool.level], -pool.pressure, node.name)

    sizes = Counter(group_of(node, config) for node in nodes)
    used = Counter(group_of(node, config) for node in nodes if node.name in taints)
    wanting = (
        node
        for node in nodes
        if node.name in worst
        and node.name not in taints
        and (worst[node.name].level != "Normal" or _held(node, rules.hold, now))
    )
    for node in sorted(wanting, key=rank):
        group = group_of(node, config)
        if len(taints) >= _cap(len(nodes), rules.max_share):
            break
        if group is None or used[group] < _cap(sizes[group], rules.max_share):
            taints[node.name] = Taint(TAINT_KEY, rules.effect)
            used[group] += 1
    return taints


def _held(node: Node, hold: float, now: float) -> bool:
    """The condition records when the node cooled, so the hold survives a restart."""
    condition = node.conditions.get(CONDITION_TYPE)
    if our_taint(node) is None or condition is None:
        return False
    return now < (now if condition.status == "True" else condition.since) + hold


def _cap(nodes: int, share: float) -> int:
    """A small group may have one tainted node, unless that is its only one."""
    return max(int(nodes * share + 1e-9), min(1, nodes - 1))
