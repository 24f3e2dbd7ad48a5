"""One node at a glance: how hot it is, in what way, and because of which pods."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from extender.policy.cluster.cluster import Cluster
from extender.policy.cluster.node_state import NodeState
from extender.policy.diagnose.diagnosis import Diagnosis, Finding, cause_names, findings_of, victim_names
from extender.policy.measure.limits import is_at_limit
from extender.policy.model.pools import SHARE
from extender.policy.model.report import Level

State = Literal["contended", "busy", "throttled", "calm", "stale", "unreported", "unmeasured"]

_BUSY_USE = 0.7  # of the pool's size


class _View(Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class HeldContainer(_View, frozen=True, kw_only=True):
    name: str
    limit: float


class PodView(_View, frozen=True, kw_only=True):
    name: str  # NAMESPACE/NAME
    load: float
    usage: float | None
    request: float
    limit: float | None
    throttled: bool
    demand: float | None = None
    evidence: str | None = None  # for the demand
    cause: bool = False
    starved: bool = False
    working_set: float | None = None
    boost: float = 0.0  # what we have added to its request, for now
    held_containers: tuple[HeldContainer, ...] = ()

    @property
    def throttling(self) -> str:
        held = [
            f"container {container.name} is held at its limit of {container.limit:g}"
            for container in self.held_containers
        ]
        return ", ".join(held) or f"the pod is held at its limit of {self.limit or 0:g}"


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
    demand: float | None = None


class MemoryView(_View, frozen=True, kw_only=True):
    """In bytes."""

    allocatable: float
    working_set: float
    bound: float | None
    short: bool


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
    pods: tuple[PodView, ...]  # the causes first, and then by demand
    causes: tuple[str, ...] = ()  # the worst first: pods, or OUTSIDE_PODS
    sufferers: tuple[str, ...] = ()  # the starved pods that are no cause
    memory: MemoryView | None = None
    group: str | None = None  # its entry of `nodeGroups`
    mode: str = "evict"
    throttled: tuple[PodView, ...] = ()  # all that are, whereas `pods` may be cut short
    peak: float | None = None  # the CPUs that it would need with every pod at its usual peak


def view_nodes(cluster: Cluster, now: float, most_pods: int) -> list[NodeView]:
    """Returns the nodes by falling pressure, with unknown nodes last."""
    views = [
        replace(describe_node(state, now, most_pods), peak=peak_of(cluster, state, now))
        for state in cluster.nodes.values()
        if state.node
    ]
    return sorted(views, key=lambda view: (view.pressure is None, -(view.pressure or 0.0), view.name))


def peak_of(cluster: Cluster, state: NodeState, now: float) -> float | None:
    if not (cluster.peaks and (pools := state.judged_pools(now))):
        return None
    pending = cluster.candidates(SHARE, [state.name], now).pending[0]
    return sum(map(state.staying_demand, pools)) + float(pending) + cluster.rise_on(state.name)


def describe_node(state: NodeState, now: float, most_pods: int) -> NodeView:
    report, pools = state.report, state.judged_pools(now)
    findings = [finding for pool in pools for finding in findings_of(pool, state.pods)]
    findings.sort(key=lambda finding: (not finding.cause, -finding.demand.cpus, finding.pod.full_name))
    pods = [_pod(finding, state) for finding in findings]
    usages = [pool.status.usage for pool in pools if pool.status.usage is not None]
    return NodeView(
        name=state.name,
        level=pools[0].status.level if pools else "Unknown",
        state=_state(pools[0], pods) if pools else _why_unknown(state, now),
        pressure=pools[0].status.pressure if pools else None,
        cpus=state.node.cpus if state.node else 0.0,
        requested=max(state.cpu_requested, 0.0),
        used=sum(usages) if pools and len(usages) == len(pools) else None,
        age_seconds=max(now - report.written_at, 0.0) if report else None,
        source=report.status.source if report else None,
        missing_signals=report.status.missing_signals if report else (),
        pools=tuple(_pool(pool, state) for pool in pools),
        pods=tuple(pods[:most_pods]),
        causes=tuple(cause_names(findings, sum(pool.outside for pool in pools))),
        sufferers=tuple(victim_names(findings)),
        memory=describe_memory(state, now),
        group=state.rules.group or None,
        mode=state.rules.mode.text,
        throttled=tuple(pod for pod in pods if pod.throttled),
    )


def describe_memory(state: NodeState, now: float) -> MemoryView | None:
    report, share = state.report, state.rules.config.placement.max_memory_share
    if not (report and report.is_fresh(now) and (memory := report.memory)):
        return None
    bound = None if share is None else share * memory.allocatable
    short = bound is not None and memory.working_set > bound
    return MemoryView(
        allocatable=memory.allocatable, working_set=memory.working_set, bound=bound, short=short
    )


def _state(diagnosis: Diagnosis, pods: list[PodView]) -> State:
    """The state goes by the newest sample, whereas the level goes by the whole ring."""
    pool = diagnosis.status
    if diagnosis.contended:
        return "contended"
    if (pool.load if pool.usage is None else pool.usage) >= _BUSY_USE * pool.size:
        return "busy"
    return "throttled" if any(pod.throttled for pod in pods) else "calm"


def _why_unknown(state: NodeState, now: float) -> State:
    if state.report is None:
        return "unreported"
    return "unmeasured" if state.report.is_fresh(now) else "stale"


def _pool(diagnosis: Diagnosis, state: NodeState) -> PoolView:
    pool, bounds = diagnosis.status, diagnosis.bounds
    return PoolView(
        name=pool.name,
        level=pool.level,
        size=pool.size,
        load=pool.load,
        usage=pool.usage,
        admit_bound=bounds.admit,
        soft_bound=bounds.soft,
        hard_bound=bounds.hard,
        to_soft=bounds.soft - pool.load,
        to_hard=bounds.hard - pool.load,
        soft_over_ratio=pool.soft_over_ratio,
        hard_over_ratio=pool.hard_over_ratio,
        demand=state.staying_demand(diagnosis),
    )


def _pod(finding: Finding, state: NodeState) -> PodView:
    pod = finding.pod
    held = tuple(
        HeldContainer(name=container.name, limit=container.cpu_limit or 0.0) for container in finding.held
    )
    return PodView(
        name=pod.full_name,
        load=finding.load,
        usage=finding.usage,
        request=finding.request,
        boost=finding.boost,
        limit=pod.spec.cpu_limit,
        throttled=bool(held) or is_at_limit(finding.taken, pod.spec.cpu_limit),
        held_containers=held,
        demand=finding.demand.cpus,
        evidence=finding.demand.evidence.value,
        cause=finding.cause,
        starved=finding.starved,
        working_set=state.working_sets.get(pod.uid),
    )
