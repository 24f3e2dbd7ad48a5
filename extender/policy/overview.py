"""One node at a glance: how hot it is, in what way, and because of which pods."""

from typing import Literal

from msgspec import Struct

from extender.policy.cluster.report import Level, PoolStatus
from extender.policy.config.load import LoadConfig
from extender.policy.eviction.heat import hard_bound, judged_pools
from extender.policy.placement.board import LoadBoard
from extender.policy.placement.node_state import NodeState

State = Literal["contended", "busy", "throttled", "calm", "stale", "unreported", "unmeasured"]

# As shares of the pool's size, and of the pod's limit.
_CONTENDED_WAITING = 0.1
_BUSY_USE = 0.7
_AT_LIMIT = 0.9


class _View(Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class PodView(_View, frozen=True, kw_only=True):
    name: str  # NAMESPACE/NAME
    load: float
    usage: float | None
    request: float
    limit: float | None
    throttled: bool


class PoolView(_View, frozen=True, kw_only=True):
    name: str
    level: Level
    size: float
    load: float
    usage: float | None
    admit_bound: float
    soft_bound: float
    hard_bound: float
    to_soft: float  # negative beyond it
    to_hard: float
    soft_over_ratio: float
    hard_over_ratio: float


class NodeView(_View, frozen=True, kw_only=True):
    name: str
    level: Level | Literal["Unknown"]
    state: State
    pressure: float | None
    cpus: float  # allocatable
    requested: float
    used: float | None
    age_seconds: float | None
    source: str | None
    missing_signals: tuple[str, ...]
    pools: tuple[PoolView, ...]  # the worst first; none for an unknown node
    pods: tuple[PodView, ...]  # the heaviest first


def view_nodes(board: LoadBoard, now: float, most_pods: int) -> list[NodeView]:
    """By pressure, with unknown nodes last."""
    views = (
        view_node(state, board.config.load, now, most_pods) for state in board.nodes.values() if state.node
    )
    return sorted(views, key=lambda each: (each.pressure is None, -(each.pressure or 0.0), each.name))


def view_node(state: NodeState, config: LoadConfig, now: float, most_pods: int) -> NodeView:
    report, pools = state.report, judged_pools(state, config, now)
    pods, usages = _pods(state, pools), [pool.usage for pool in pools if pool.usage is not None]
    return NodeView(
        name=state.name,
        level=pools[0].level if pools else "Unknown",
        state=_state(pools[0], pods) if pools else _why_unknown(state, now),
        pressure=pools[0].pressure if pools else None,
        cpus=state.node.cpus if state.node else 0.0,
        requested=max(state.cpu_requested, 0.0),
        used=sum(usages) if pools and len(usages) == len(pools) else None,
        age_seconds=max(now - report.written_at, 0.0) if report else None,
        source=report.status.source if report else None,
        missing_signals=report.status.missing_signals if report else (),
        pools=tuple(_pool(pool, config) for pool in pools),
        pods=tuple(pods[:most_pods]),
    )


def _state(pool: PoolStatus, pods: list[PodView]) -> State:
    """Of the newest sample, whereas the level is that of the whole ring."""
    running = min(pool.load if pool.usage is None else pool.usage, pool.size)
    if pool.load - running >= _CONTENDED_WAITING * pool.size:
        return "contended"
    if running >= _BUSY_USE * pool.size:
        return "busy"
    return "throttled" if any(pod.throttled for pod in pods) else "calm"


def _why_unknown(state: NodeState, now: float) -> State:
    if state.report is None:
        return "unreported"
    return "unmeasured" if state.report.is_fresh(now) else "stale"


def _pool(pool: PoolStatus, config: LoadConfig) -> PoolView:
    admit, hard = pool.admits_up_to(config.lower_bound_ratio), hard_bound(pool, config)
    soft = min(admit, pool.size * config.lower_bound_ratio) if pool.lower_bound is None else pool.lower_bound
    return PoolView(
        name=pool.name,
        level=pool.level,
        size=pool.size,
        load=pool.load,
        usage=pool.usage,
        admit_bound=admit,
        soft_bound=soft,
        hard_bound=hard,
        to_soft=soft - pool.load,
        to_hard=hard - pool.load,
        soft_over_ratio=pool.soft_over_ratio,
        hard_over_ratio=pool.hard_over_ratio,
    )


def _pods(state: NodeState, pools: list[PoolStatus]) -> list[PodView]:
    views = [
        PodView(
            name=pod.full_name,
            load=each.load,
            usage=each.usage,
            request=pod.cpu_request,
            limit=pod.cpu_limit,
            throttled=pod.cpu_limit is not None
            and (each.load if each.usage is None else each.usage) >= _AT_LIMIT * pod.cpu_limit,
        )
        for pool in pools
        for each in pool.pods
        if (pod := state.pods.get(each.uid))
    ]
    return sorted(views, key=lambda each: (-each.load, each.name))
