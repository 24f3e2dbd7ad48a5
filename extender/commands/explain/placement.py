"""What `serve` would answer for a pod."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

import numpy as np
from msgspec.structs import replace

from extender.policy.cluster.cluster import Cluster
from extender.policy.model.pod import Pod
from extender.policy.model.volume import Volume
from extender.policy.placement.filtering import filter_nodes
from extender.policy.placement.ranking import Ranking
from extender.policy.placement.scope import exemption
from extender.policy.placement.scoring import ring_penalty, score, terms_of
from extender.policy.scheduler.filters import SchedulerFilters
from extender.present.records import Record

PASSED = "passed"


class Estimate(Record, frozen=True, kw_only=True):
    load: float
    source: str
    siblings: int


class Ranked(Record, frozen=True, kw_only=True):
    node: str
    rank: int | None = None  # among those that pass
    score: int | None = None
    verdict: str
    known: bool
    load: float | None
    pending: float
    projected: float | None
    admit_bound: float | None
    pressure: float
    ring_penalty: float
    order: float | None = None
    demand: float | None = None  # of the pods that are measured and still there
    raw: int | None = None  # what DefaultNormalizeScore is given: the sum of `terms`
    terms: dict[str, int] | None = None
    projected_memory: float | None = None  # bytes, with the pod
    memory_bound: float | None = None
    group: str | None = None
    mode: str = "evict"
    judged: bool = True  # False if the node's mode keeps us from steering
    peak: float | None = None  # `projected`, with every pod at its usual peak


class Placement(Record, frozen=True, kw_only=True):
    cost: Estimate
    outcome: str  # the filter's, or why the pod is exempt from it
    shadow: bool
    pick: str | None
    ranking: list[Ranked]
    not_offered: dict[str, str]  # by the scheduler's own filters, with the cause
    memory_cost: Estimate | None = None  # bytes
    peak: float | None = None  # what the pods of its workload usually reach


def explain_placement(cluster: Cluster, pod: Pod, now: float, volumes: Iterable[Volume] = ()) -> Placement:
    """Filters the nodes that the scheduler would offer, and then scores those that pass."""
    offered, not_offered = _offer(cluster, pod, volumes)
    filtering, exempt = filter_nodes(cluster, pod, offered, now), exemption(pod, cluster.config)
    passed = [offered[index] for index in filtering.passed]
    scored = None
    if passed and (not exempt or exempt.scored):
        ranking = filtering.scored() or score(Ranking(cluster, pod, passed, now))
        scored = None if ranking.blind else ranking
    verdicts = {name: verdict.reason for name, verdict in filtering.refused.items()}
    verdicts |= dict.fromkeys(passed, PASSED)
    rows = {row.node: row for row in _rows(Ranking(cluster, pod, offered, now), verdicts)}
    if scored:
        rows |= {row.node: row for row in _with_scores(rows, scored)}
    return Placement(
        cost=Estimate(**cluster.cost(pod)._asdict()),
        memory_cost=Estimate(**cluster.memory_cost(pod)._asdict()),
        peak=cluster.peaks.of(pod) or None,
        outcome=filtering.outcome.value,
        shadow=not cluster.grouping.steers,
        pick=passed[scored.pick] if scored else None,
        ranking=sorted(rows.values(), key=lambda row: (row.rank is None, row.rank, row.pressure, row.node)),
        not_offered=not_offered,
    )


def _rows(offered: Ranking, verdicts: Mapping[str, str]) -> Iterator[Ranked]:
    """The rows have no scores yet."""
    nodes, penalties = offered.nodes, ring_penalty(offered)
    for index, name in enumerate(nodes.names):
        rules, known = offered.cluster.nodes[name].rules, bool(nodes.known[index])
        has_memory = known and np.isfinite(nodes.memory_bound[index])
        peak = offered.projected[index] + nodes.rise[index] + offered.rise
        yield Ranked(
            node=name,
            verdict=verdicts.get(name, "not-shortlisted"),
            known=known,
            load=_reported_load(offered, name) if known else None,
            demand=float(nodes.load[index]) if known else None,
            pending=float(nodes.pending[index]),
            projected=float(offered.projected[index]) if known else None,
            admit_bound=float(nodes.bound[index]) if known else None,
            pressure=float(offered.pressure[index]),
            ring_penalty=float(penalties[index]),
            projected_memory=float(offered.projected_memory[index]) if has_memory else None,
            memory_bound=float(nodes.memory_bound[index]) if has_memory else None,
            group=rules.group or None,
            mode=rules.mode.text,
            peak=float(peak) if known and offered.cluster.peaks else None,
            judged=bool(offered.judged[index]),
        )


def _with_scores(rows: Mapping[str, Ranked], scored: Ranking) -> Iterator[Ranked]:
    """Returns the rows of the nodes that were scored, the best first."""
    for rank, index in enumerate(scored.order.argsort(kind="stable").tolist(), 1):
        yield replace(
            rows[scored.nodes.names[index]],
            rank=rank,
            score=int(scored.scores[index]),
            order=float(scored.order[index]),
            raw=int(scored.raw[index]),
            terms=terms_of(scored, index),
        )


def _reported_load(ranking: Ranking, node: str) -> float | None:
    report = ranking.cluster.nodes[node].report
    pool = report.pool_for(ranking.pool) if report else None
    return pool.load if pool else None


def _offer(cluster: Cluster, pod: Pod, volumes: Iterable[Volume]) -> tuple[list[str], dict[str, str]]:
    filters, causes = SchedulerFilters(cluster), dict[str, str]()
    names = filters.index.names
    for cause, passing in chain(filters.by_node(pod, volumes), filters.by_other_pods(pod, {})):
        for index in np.flatnonzero(~passing).tolist():
            causes.setdefault(names[index], cause)
    return [name for name in names if name not in causes], causes
