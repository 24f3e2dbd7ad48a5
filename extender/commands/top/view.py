"""The documents of `top` and `top workloads`."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from extender.policy.cluster.overview import NodeView, PodView
from extender.policy.cluster.workloads import WorkloadView
from extender.policy.config.grouping import Mode
from extender.policy.diagnose.demand import Evidence
from extender.policy.words import age, plural, some
from extender.present.document import (
    LEVEL_STYLES,
    NOTHING,
    Column,
    Document,
    Span,
    Table,
    Text,
    and_more,
    clipped,
    cpus,
    joined,
    number,
)
from extender.present.records import Record

_BAR_CELLS = 10
_FULL_BAR = 2.0  # pressure
_MOST_DETAILED = 3  # nodes whose causes and victims are named below the table
_STATE_STYLES = {"contended": "red", "busy": "yellow", "throttled": "magenta", "calm": "green"}
_UNKNOWN = Span(NOTHING, "dim")


class _Glyphs(NamedTuple):
    running: str
    limited: str
    waiting: str
    free: str


class TopNodes(Record, frozen=True, kw_only=True):
    config: str  # where it came from
    levels: dict[str, int]
    nodes: list[NodeView]
    warnings: list[str]


class TopWorkloads(Record, frozen=True, kw_only=True):
    config: str  # where it came from
    totals: dict[str, int]  # before --limit has cut the lists
    causes: list[WorkloadView]
    sufferers: list[WorkloadView]
    warnings: list[str]


def count_levels(nodes: list[NodeView]) -> dict[str, int]:
    tally = Counter[str](node.level for node in nodes)
    return {level: tally[level] for level in ("Hard", "Soft", "Normal", "Unknown")}


def top_document(top: TopNodes | TopWorkloads, wide: bool, has_unicode: bool) -> Document:
    if isinstance(top, TopNodes):
        yield from _nodes(top, wide, _Glyphs(*"█▚▒·") if has_unicode else _Glyphs(*"#~!."))
    else:
        yield from _workloads(top)
    yield from (Span(warning, "yellow") for warning in top.warnings)


def _nodes(top: TopNodes, wide: bool, glyphs: _Glyphs) -> Document:
    if top.nodes:
        columns = _columns(glyphs, wide, top.nodes)
        yield Table(list(columns), [[cell(node) for cell in columns.values()] for node in top.nodes])
        yield ""
    yield _totals(top)
    if any(node.pools for node in top.nodes):
        running, limited, waiting, _ = glyphs
        yield Span(
            f"Pressure is threads per CPU: {running} running, {waiting} waiting, {limited} held at a limit.",
            "dim",
        )
        yield Span("STATE is now. LEVEL follows it, if it lasts.", "dim")
    if any(node.causes or node.sufferers for node in top.nodes):
        yield Span(
            "After each pod is its demand: the CPUs it would use if it had room. ? marks a guess.", "dim"
        )
    for node in top.nodes[:_MOST_DETAILED]:
        roles = {"caused by": node.causes, "starving": node.sufferers}
        if named := "; ".join(f"{role} {some(pods)}" for role, pods in roles.items() if pods):
            yield Span(f"{node.name}: ", LEVEL_STYLES[node.level]), named
    throttled = [
        f"{node.name}: in {pod.name}, {pod.throttling}" for node in top.nodes for pod in node.throttled
    ]
    yield from throttled[:_MOST_DETAILED]


def _columns(glyphs: _Glyphs, wide: bool, nodes: list[NodeView]) -> dict[Column, Callable[[NodeView], Text]]:
    def of_pool(field: str) -> Callable[[NodeView], Text]:
        return lambda node: _amount(getattr(node.pools[0], field) if node.pools else None)

    columns: dict[Column, Callable[[NodeView], Text]] = {
        Column("NODE"): lambda node: node.name,
        Column("LEVEL"): lambda node: Span(node.level, LEVEL_STYLES[node.level]),
        Column("STATE", drop=1): lambda node: Span(node.state, _STATE_STYLES.get(node.state, "dim")),
        Column("PRESSURE"): lambda node: _bar(node, glyphs),
        Column("REQ", right=True, drop=4): lambda node: _share(node.requested, node.cpus),
        Column("USED", right=True, drop=3): lambda node: _share(node.used, _usable_cpus(node)),
    }
    if wide or any(node.peak is not None for node in nodes):
        columns[Column("PEAK", right=True, drop=3)] = lambda node: _share(node.peak, _usable_cpus(node))
    if wide or any(node.memory for node in nodes):
        columns[Column("MEMORY", right=True, drop=3)] = _memory
    columns |= {
        Column("TO SOFT", right=True, drop=6): of_pool("to_soft"),
        Column("TO HARD", right=True, drop=5): of_pool("to_hard"),
        Column("AGE", right=True, drop=2): lambda node: age(node.age_seconds),
    }
    if wide or any(node.group or node.mode != Mode.EVICT.text for node in nodes):
        columns[Column("GROUP", drop=2)] = lambda node: clipped(node.group or NOTHING)
        columns[Column("MODE", drop=2)] = lambda node: node.mode
    if wide or any(len(node.pools) > 1 for node in nodes):
        columns[Column("POOL", drop=8)] = lambda node: clipped(node.pools[0].name) if node.pools else NOTHING
    if wide:
        columns[Column("LOAD", right=True, drop=9)] = of_pool("load")
        columns[Column("CPUS", right=True, drop=10)] = of_pool("size")
        columns[Column("SOURCE", drop=11)] = lambda node: clipped(node.source or NOTHING)
    columns[Column("HEAVIEST PODS", own_line=True)] = lambda node: (
        joined(", ", (_pod(pod, glyphs) for pod in node.pods)) or _UNKNOWN
    )
    return columns


def _bar(node: NodeView, glyphs: _Glyphs) -> Text:
    if not node.pools:
        return _UNKNOWN
    pool, glyph = node.pools[0], glyphs.running

    def cells(load: float) -> int:
        exact = min(load / pool.size / _FULL_BAR, 1.0) * _BAR_CELLS
        return math.floor(exact + 0.5)

    running = cells(min(pool.load if pool.usage is None else pool.usage, pool.load, pool.size))
    waiting = max(cells(pool.load) - running, 1) if node.state == "contended" else 0
    if node.state == "throttled":
        glyph, running = glyphs.limited, max(running, 1)
    return (
        Span(glyph * running, _STATE_STYLES["busy" if waiting else node.state]),
        Span(glyphs.waiting * waiting, _STATE_STYLES["contended"]),
        Span(glyphs.free * (_BAR_CELLS - running - waiting), "dim"),
        f" {number(node.pressure, '.2f')}",
    )


def _usable_cpus(node: NodeView) -> float:
    """A Node can be made to advertise more CPUs than it has."""
    return min(node.cpus, sum(pool.size for pool in node.pools))


def _memory(node: NodeView) -> Text:
    if node.memory is None:
        return _UNKNOWN
    return Span(_share(node.memory.working_set, node.memory.allocatable), "red" if node.memory.short else "")


def _amount(value: float | None) -> Text:
    return _UNKNOWN if value is None else Span(number(value), "red" if value < 0 else "")


def _share(part: float | None, total: float) -> str:
    return number(part / total, ".0%") if part is not None and total else NOTHING


def _pod(pod: PodView, glyphs: _Glyphs) -> Text:
    demand = number(pod.load if pod.demand is None else pod.demand)
    doubt = "?" if pod.evidence == Evidence.GUESS else ""
    throttled = Span(glyphs.limited if pod.throttled else "", _STATE_STYLES["throttled"])
    return pod.name, Span(f" {demand}{doubt}", "bold"), throttled


def _totals(top: TopNodes) -> Text:
    total = sum(top.levels.values())
    levels = [Span(f"{count} {level}", LEVEL_STYLES[level]) for level, count in top.levels.items() if count]
    showing = f" Showing {len(top.nodes)}; --limit 0 shows all." if len(top.nodes) < total else ""
    return plural(total, "node"), ": " if levels else "", joined(", ", levels), ".", showing


def _workloads(top: TopWorkloads) -> Document:
    yield from _workload_table("CAUSE", "BEYOND REQUEST", top.causes, top.totals["causes"])
    yield from _workload_table("STARVED", "LACKS", top.sufferers, top.totals["sufferers"])
    if top.causes or top.sufferers:
        yield Span(
            "Figures are CPUs, summed over the pods that are causes, or victims. WAITING is in threads.",
            "dim",
        )
    elif known := top.totals["knownNodes"]:
        yield f"No pod is starved or causes an overload on the {plural(known, 'measured node')}."


def _workload_table(role: str, measure: str, workloads: list[WorkloadView], total: int) -> Document:
    figures = ("PODS", "REQUEST", "USED", "DEMAND", "WAITING")
    columns = [
        Column(role),
        Column(measure, right=True),
        *(Column(header, right=True, drop=drop) for drop, header in enumerate(figures, 1)),
        Column("NODES", own_line=True),
    ]
    if workloads:
        yield Table(columns, [_workload_row(workload) for workload in workloads])
        yield from and_more(total - len(workloads))
        yield ""


def _workload_row(view: WorkloadView) -> list[Text]:
    return [
        view.workload,
        Span(cpus(view.cpus), "bold"),
        str(view.pods),
        *map(cpus, (view.request, view.usage, view.demand)),
        number(view.waiting),
        some(view.nodes),
    ]
