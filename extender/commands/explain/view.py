"""The documents of `explain`."""

from collections.abc import Iterator, Sequence

from extender.commands.explain.departure import Departure
from extender.commands.explain.eviction_view import eviction_section, role_in_words
from extender.commands.explain.placement_view import placement_of_pod, placement_on_node
from extender.commands.explain.subjects import NodeExplained, PodExplained, PodGone
from extender.commands.explain.workload import Replica, WorkloadExplained
from extender.policy.cluster.overview import MemoryView, NodeView, PoolView
from extender.policy.incidents.record import Incident
from extender.policy.model.report import UNKNOWN_AFTER
from extender.policy.words import age, some
from extender.present.answers import past_tense
from extender.present.document import (
    LEVEL_STYLES,
    Column,
    Document,
    Facts,
    Headline,
    Section,
    Span,
    Table,
    Text,
    and_more,
    clipped,
    cpus,
    memory,
    number,
)
from extender.present.incident_table import incident_table

_STATES = {
    "contended": "threads are waiting for its CPUs",
    "busy": "its CPUs are well used, and no waiting is seen",
    "throttled": "it has room, but a pod is held at its own CPU limit",
    "calm": "it has room",
    "stale": f"its report is over {UNKNOWN_AFTER:g}s old",
    "unreported": "it has no report",
    "unmeasured": "its report has no usable pool, or only those in load.skipPools",
}
_MODES = {
    "unmanaged": "unmanaged: it is never refused, tainted or evicted from",
    "observe": "mode observe: it is only measured",
    "shadow": "mode shadow: placement decisions are logged, and not enforced",
    "steer": "mode steer: pods are steered, and none is evicted",
    "evict": "mode evict: pods may be steered and evicted",
}
_POOL_COLUMNS = (
    Column("POOL"),
    Column("LEVEL"),
    Column("CPUS", right=True),
    Column("USED", right=True, drop=3),
    Column("LOAD", right=True),
    Column("DEMAND", right=True),
    Column("SOFT AT", right=True, drop=2),
    Column("HARD AT", right=True, drop=1),
    Column("SAMPLES OVER SOFT, HARD", drop=4),
)
_REPLICA_COLUMNS = (
    Column("POD"),
    Column("NODE"),
    Column("READY"),
    Column("ROLE"),
    Column("USED", right=True, drop=1),
    Column("REQUEST", right=True, drop=2),
    Column("DEMAND", right=True, drop=3),
)


def node_document(explained: NodeExplained, limit: int | None) -> Document:
    node = explained.node
    yield Span(f"Node {node.name} is ", "bold"), Span(node.level, LEVEL_STYLES[node.level])
    yield from explained.answer
    yield Facts(list(_node_facts(explained)))
    if node.pools:
        yield ""
        yield Table(_POOL_COLUMNS, [_pool_row(pool) for pool in node.pools])
    yield eviction_section(explained.eviction, limit)
    yield placement_on_node(explained.placement, node.name, explained.serving, limit)


def pod_document(explained: PodExplained, limit: int | None) -> Document:
    yield from _answer(explained.answer)
    yield ""
    yield Facts(list(_pod_facts(explained)))
    if explained.evicted:
        facts = Facts([*_departure_facts(explained.evicted), ("Why", explained.evicted.why)])
        yield Section("The last move of a pod of this name", [facts])
    yield from _incidents(explained.incidents, limit)
    if explained.eviction:
        yield eviction_section(explained.eviction, limit)
    yield placement_of_pod(explained.placement, explained.node, explained.serving, limit)


def gone_pod_document(explained: PodGone, limit: int | None) -> Document:
    yield from _answer(explained.answer)
    if explained.evicted:
        yield ""
        yield Facts(list(_departure_facts(explained.evicted)))
    yield from _incidents(explained.incidents, limit)


def workload_document(explained: WorkloadExplained, limit: int | None) -> Document:
    yield from _answer(explained.answer)
    if shown := explained.pods[:limit]:
        yield ""
        yield Table(_REPLICA_COLUMNS, [_replica_row(replica) for replica in shown])
    yield from and_more(len(explained.pods) - len(shown))
    yield from _incidents(explained.incidents, limit)


def _answer(lines: Sequence[str]) -> Document:
    return [Headline(lines[0]), *lines[1:]]


def _incidents(incidents: Sequence[Incident], limit: int | None) -> Document:
    shown = sorted(incidents, key=lambda found: (found.end is None, found.start), reverse=True)[:limit]
    if shown:
        more = and_more(len(incidents) - len(shown), "-o json")
        yield Section("Incidents", [incident_table(shown), *more], "Open ones first, then the latest.")


def _pod_facts(explained: PodExplained) -> Iterator[tuple[str, Text]]:
    cpu_limit = "no limit" if explained.limit is None else f"limit {explained.limit:g}"
    yield "Workload", explained.workload or "none: a bare pod"
    if explained.node:
        yield "Node", explained.node
    yield "Scheduler", explained.scheduler
    yield "CPU", f"request {explained.request:g}, {cpu_limit}, pool {clipped(explained.pool) or 'none'}"
    if explained.throttled:
        yield "Throttled", explained.throttled
    yield "Config", explained.config


def _departure_facts(departure: Departure) -> Iterator[tuple[str, Text]]:
    where = f", from {departure.node}" if departure.node else ""
    yield past_tense(departure.action).title(), f"{age(departure.age_seconds)} ago{where}"
    if departure.replacement_node:
        replacement = departure.replacement or "a pod that has since gone"
        yield "Replacement", f"{replacement}, on {departure.replacement_node}"
    elif departure.node:
        yield "Replacement", "none has been seen on a node"
    yield "Outcome", departure.outcome


def _node_facts(explained: NodeExplained) -> Iterator[tuple[str, Text]]:
    node = explained.node
    yield "State", f"{node.state}: {_STATES[node.state]}"
    if node.causes:
        yield "Caused by", some(node.causes)
    if node.sufferers:
        yield "Starved", some(node.sufferers)
    yield from (("Throttled", f"in {pod.name}, {pod.throttling}") for pod in node.throttled)
    used = "" if node.used is None else f", {number(node.used)} used"
    peak = "" if node.peak is None else f", {number(node.peak)} with every pod at its peak"
    yield "CPUs", f"{node.cpus:g} allocatable, {number(node.requested)} requested{used}{peak}"
    yield "Memory", _memory(node.memory)
    yield "Group", f"{node.group or 'none'}, {_MODES[node.mode]}"
    if node.source is not None:
        yield "Report", _report(node)
    if explained.taints:
        yield "Taints", ", ".join(explained.taints)
    yield "Config", explained.config


def _memory(view: MemoryView | None) -> Text:
    if view is None:
        return "not reported, so placement ignores it"
    share = view.working_set / view.allocatable
    used = f"{memory(view.working_set)} in use of {memory(view.allocatable)} ({share:.0%})"
    bound = "" if view.bound is None else f"; pods are refused beyond {memory(view.bound)}"
    return Span(used + bound, "red" if view.short else "")


def _report(node: NodeView) -> str:
    lacking = clipped(", ".join(node.missing_signals))
    caveat = f", which could not measure {lacking}, so load may be understated" if lacking else ""
    return f"{age(node.age_seconds)} old, from {clipped(node.source or '')}{caveat}"


def _pool_row(pool: PoolView) -> list[Text]:
    return [
        clipped(pool.name),
        Span(pool.level, LEVEL_STYLES[pool.level]),
        *map(number, (pool.size, pool.usage, pool.load, pool.demand, pool.soft_bound, pool.hard_bound)),
        f"{pool.soft_over_ratio:.0%}, {pool.hard_over_ratio:.0%}",
    ]


def _replica_row(replica: Replica) -> list[Text]:
    return [
        replica.pod,
        replica.node,
        "yes" if replica.ready else "no",
        role_in_words(replica.cause, replica.starved),
        *map(cpus, (replica.usage, replica.request, replica.demand)),
    ]
