"""The condition and the taints that each node should have."""

import math
from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from extender.policy.cluster.node_state import NodeState
from extender.policy.config.grouping import Mode
from extender.policy.model.constraints import Toleration
from extender.policy.model.node import Node, Taint
from extender.policy.model.report import SEVERITY, PoolStatus
from extender.policy.relief.snapshot import AskedDetours, Snapshot
from extender.policy.relief.stranding import making_way
from extender.policy.units import ROUNDING

CONDITION_TYPE = "CPUPressure"
# Cluster Autoscaler leaves taints with this prefix out of its template for new nodes.
TAINT_KEY = "status-taint.cluster-autoscaler.kubernetes.io/cpu-pressure"
SHIELD_TAINT = Taint(TAINT_KEY, "NoSchedule")
DETOUR_TAINT = Taint(TAINT_KEY, "PreferNoSchedule", "detour")
# The scheduler counts a node's PreferNoSchedule taints, so with this second one it avoids a Hard node more.
HARD_TAINT = Taint(f"{TAINT_KEY}-hard", "PreferNoSchedule")
OUR_KEYS = (TAINT_KEY, HARD_TAINT.key)
TOLERATE_OUR_TAINTS = tuple(Toleration(key, "Exists") for key in OUR_KEYS)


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
        if name not in self.taints:
            return ()
        return (self.taints[name], HARD_TAINT) if name in self.hard else (self.taints[name],)


def our_taints(node: Node) -> tuple[Taint, ...]:
    return tuple(taint for taint in node.taints if taint.key in OUR_KEYS)


def our_taint(node: Node) -> Taint | None:
    """Returns the taint of a hot or shielded node. A detour is neither, and lasts only seconds."""
    return next((taint for taint in node.taints if taint.key == TAINT_KEY and taint != DETOUR_TAINT), None)


def detoured_nodes(snapshot: Snapshot) -> frozenset[str]:
    nodes = (state.node for state in snapshot.cluster.nodes.values())
    return frozenset(node.name for node in nodes if node and DETOUR_TAINT in node.taints)


def asked_detours(snapshot: Snapshot) -> AskedDetours:
    """A new leader takes over the detours that it finds, if a replacement is still on its way."""
    if snapshot.detours is not None:
        return snapshot.detours
    are_needed = any(move.needs_detours for move in snapshot.ledger.moves)
    return AskedDetours(detoured_nodes(snapshot) if are_needed else frozenset())


def group_name(state: NodeState) -> str | None:
    """Names the node's entry of `nodeGroups`, or else its value of `nodeGroupLabel`."""
    if state.rules.group:
        return f"the node group {state.rules.group}"
    label = state.rules.config.eviction.node_group_label
    value = state.node.labels.get(label) if state.node else None
    return None if value is None else f"{label}={value}"


def plan_signals(snapshot: Snapshot, now: float) -> Signals:
    worst = {name: pool.status for name, pool in snapshot.cluster.worst_pools(now).items()}
    nodes = {name: state.node for name, state in snapshot.cluster.nodes.items() if state.node}
    steered = {name: node for name, node in nodes.items() if snapshot.allows(name, Mode.STEER)}
    taints = {} if snapshot.paused else _taints(snapshot, steered, worst, now)
    graded = (name for name, taint in taints.items() if taint.effect == HARD_TAINT.effect)
    detoured = (
        name for name in asked_detours(snapshot).nodes & nodes.keys() if snapshot.is_on("shield", name)
    )
    return Signals(
        _changed_conditions(list(steered.values()), worst),
        {name: DETOUR_TAINT for name in detoured if not nodes[name].shield} | taints,
        frozenset(name for name in graded if worst[name].level == "Hard"),
        tuple(name for name in nodes.keys() - steered if CONDITION_TYPE in nodes[name].conditions),
    )


def with_imagined_taints(snapshot: Snapshot, now: float) -> Snapshot:
    """Supposes the taints that an `evict` would have set, for a plan that is made where none has."""
    if not uses_taints(snapshot):
        return snapshot
    return replace(snapshot, imagined_taints=frozenset(plan_signals(snapshot, now).taints))


def uses_taints(snapshot: Snapshot) -> bool:
    return any(rules.config.eviction.taint.effect != "None" for rules in snapshot.cluster.grouping.all_rules)


def _changed_conditions(nodes: list[Node], worst: dict[str, PoolStatus]) -> dict[str, NodeCondition]:
    changes = {}
    for node in nodes:
        pool, current = worst.get(node.name), node.conditions.get(CONDITION_TYPE)
        wanted = _CONDITIONS[pool.level] if pool else _UNKNOWN
        if current is None and pool is None:
            continue  # a node that never reported gets no condition
        if current is None or (current.status, current.reason) != (wanted.status, wanted.reason):
            changes[node.name] = wanted
    return dict(sorted(changes.items(), key=lambda change: change[1].status != "True"))


def _taints(
    snapshot: Snapshot, steered: dict[str, Node], worst: dict[str, PoolStatus], now: float
) -> dict[str, Taint]:
    cluster, known = snapshot.cluster, steered.keys() & worst.keys()
    shields = {name: node.shield for name, node in steered.items() if node.shield}
    taints = dict.fromkeys(shields.keys() - making_way(snapshot, shields, SHIELD_TAINT, now), SHIELD_TAINT)
    if not uses_taints(snapshot):
        return taints
    states = [state for state in cluster.nodes.values() if state.node and state.managed]
    most = most_tainted(len(states), cluster.config.eviction.taint.max_share)
    group_sizes = Counter(map(group_name, states))
    tainted = Counter(group_name(cluster.nodes[name]) for name in taints)
    ranks = (_rank(cluster.nodes[name], steered[name], worst[name], now) for name in known - shields.keys())
    for *_, name in sorted(filter(None, ranks)):
        if len(taints) >= most:
            break
        config, group = snapshot.config_of(name).eviction.taint, group_name(cluster.nodes[name])
        if group is None or tainted[group] < most_tainted(group_sizes[group], config.max_share):
            taints[name] = Taint(TAINT_KEY, config.effect)
            tainted[group] += 1
    return taints


def _rank(
    state: NodeState, node: Node, pool: PoolStatus, now: float
) -> tuple[int, bool, int, float, str] | None:
    """Returns None for a node that needs no taint. Where not all may have one, the lowest rank wins.

    Hot nodes do not take turns, but one that has cooled makes way.
    """
    config, severity = state.rules.config.eviction.taint, SEVERITY[pool.level]
    if config.effect == "None" or not (severity or _is_held(node, config.hold, now)):
        return None
    # Where taints are graded, a Hard node must not have fewer than a Soft one.
    grade = severity if config.effect == HARD_TAINT.effect else min(severity, 1)
    return -grade, not our_taint(node), -severity, -pool.pressure, node.name


def _is_held(node: Node, hold: float, now: float) -> bool:
    """Whether it keeps its taint after cooling. The condition says when that was, even after a restart."""
    condition = node.conditions.get(CONDITION_TYPE)
    if our_taint(node) is None or condition is None:
        return False
    cooled_at = now if condition.status == "True" else condition.since
    return now < cooled_at + hold


def most_tainted(nodes: int, share: float | None) -> int:
    """One of a few nodes may be tainted, unless it is the only one.

    Unless the share is set, it is half of a small cluster, and falls to 164 of 3,000 nodes.
    """
    most = min(nodes / 2, 3 * math.sqrt(nodes)) if share is None else nodes * share
    return max(int(most + ROUNDING), min(1, nodes - 1))
