"""The condition and the taints that each node should have."""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from extender.policy.cluster.node import Node, Taint
from extender.policy.cluster.report import SEVERITY, PoolStatus
from extender.policy.config.grouping import Mode
from extender.policy.eviction._breaker import group_name
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.eviction.taints import HARD_TAINT, TAINT_KEY
from extender.policy.state.node_state import NodeState
from extender.policy.units import ROUNDING

CONDITION_TYPE = "CPUPressure"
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
    hard: frozenset[str] = frozenset()  # those of them that get the second taint too
    released: tuple[str, ...] = ()  # nodes that have our condition, and whose mode no longer allows it

    def taints_of(self, name: str) -> tuple[Taint, ...]:
        return (self.taints[name], *[HARD_TAINT] * (name in self.hard)) if name in self.taints else ()


def our_taint(node: Node) -> Taint | None:
    return next((taint for taint in node.taints if taint.key == TAINT_KEY), None)


def plan_signals(snapshot: Snapshot, now: float) -> Signals:
    worst = {name: pool.status for name, pool in snapshot.board.worst_pools(now).items()}
    nodes = {name: state.node for name, state in snapshot.board.nodes.items() if state.node}
    steered = {name: node for name, node in nodes.items() if snapshot.allows(name, Mode.STEER)}
    taints = {} if snapshot.paused else _taints(snapshot, steered, worst, now)
    soft = (name for name, taint in taints.items() if taint.effect == HARD_TAINT.effect)
    return Signals(
        _changed_conditions(list(steered.values()), worst),
        taints,
        frozenset(name for name in soft if worst[name].level == "Hard"),
        tuple(name for name in nodes.keys() - steered if CONDITION_TYPE in nodes[name].conditions),
    )


def with_imagined_taints(snapshot: Snapshot, now: float) -> Snapshot:
    if not uses_taints(snapshot):
        return snapshot
    return replace(snapshot, imagined_taints=frozenset(plan_signals(snapshot, now).taints))


def uses_taints(snapshot: Snapshot) -> bool:
    return any(rules.config.eviction.taint.effect != "None" for rules in snapshot.board.grouping.every)


def _changed_conditions(nodes: list[Node], worst: dict[str, PoolStatus]) -> dict[str, NodeCondition]:
    changes = {}
    for node in nodes:
        pool, current = worst.get(node.name), node.conditions.get(CONDITION_TYPE)
        wanted = _CONDITIONS[pool.level] if pool else _UNKNOWN
        if (current.status, current.reason) != wanted[:2] if current else pool:
            changes[node.name] = wanted
    return dict(sorted(changes.items(), key=lambda change: change[1].status != "True"))


def _taints(
    snapshot: Snapshot, steered: dict[str, Node], worst: dict[str, PoolStatus], now: float
) -> dict[str, Taint]:
    board, known = snapshot.board, steered.keys() & worst.keys()
    sources = (each.node for each in snapshot.ledger.evictions if each.scale_up and each.open)
    taints = {name: SCALE_UP_TAINT for name in sources if name in known}
    if not uses_taints(snapshot):
        return taints
    states = [state for state in board.nodes.values() if state.node and state.managed]
    most = _cap(len(states), board.config.eviction.taint.max_share)
    sizes = Counter(map(group_name, states))
    used = Counter(group_name(board.nodes[name]) for name in taints)
    claims = (_claim(board.nodes[name], steered[name], worst[name], now) for name in known - taints.keys())
    for *_, name in sorted(filter(None, claims)):
        if len(taints) >= most:
            break
        rules, group = board.nodes[name].rules.config.eviction.taint, group_name(board.nodes[name])
        if group is None or used[group] < _cap(sizes[group], rules.max_share):
            taints[name] = Taint(TAINT_KEY, rules.effect)
            used[group] += 1
    return taints


def _claim(
    state: NodeState, node: Node, pool: PoolStatus, now: float
) -> tuple[int, bool, int, float, str] | None:
    """The lowest comes first under the cap. Hot nodes do not take turns, but a cooled one makes way."""
    rules, severity = state.rules.config.eviction.taint, SEVERITY[pool.level]
    if rules.effect == "None" or not (severity or _held(node, rules.hold, now)):
        return None
    # Where taints are graded, a Hard node must not have fewer than a Soft one.
    grade = severity if rules.effect == HARD_TAINT.effect else min(severity, 1)
    return -grade, not our_taint(node), -severity, -pool.pressure, node.name


def _held(node: Node, hold: float, now: float) -> bool:
    """The condition records when the node cooled, so the hold survives a restart."""
    condition = node.conditions.get(CONDITION_TYPE)
    if our_taint(node) is None or condition is None:
        return False
    return now < (now if condition.status == "True" else condition.since) + hold


def _cap(nodes: int, share: float) -> int:
    """A small group may have one tainted node, unless that is its only one."""
    return max(int(nodes * share + ROUNDING), min(1, nodes - 1))
