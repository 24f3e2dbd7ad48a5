"""What `serve` would answer for a pod."""

from collections.abc import Iterator

import numpy as np

from extender.policy.cluster.pod import Pod
from extender.policy.eviction.node_index import NodeIndex
from extender.policy.placement.admission import Admission, Verdict
from extender.policy.placement.board import LoadBoard
from extender.policy.placement.filtering import filter_nodes
from extender.policy.placement.scope import exemption
from extender.policy.placement.scoring import Ranking
from extender.policy.placement.table import Flags
from extender.runtime.terminal import Record

PASSED = "passed"


class Estimate(Record, frozen=True, kw_only=True):
    load: float
    source: str
    siblings: int


class Ranked(Record, frozen=True, kw_only=True):
    node: str
    rank: int | None  # among those that pass
    score: int | None
    verdict: str
    known: bool
    load: float | None
    pending: float
    projected: float | None
    admit_bound: float | None
    pressure: float
    ring_penalty: float
    order: float | None


class Placement(Record, frozen=True, kw_only=True):
    cost: Estimate
    outcome: str  # the filter's, or why the pod is exempt from it
    shadow: bool
    pick: str | None
    ranking: list[Ranked]
    not_offered: dict[str, str]  # by the scheduler's own filters, with the cause


def explain_placement(board: LoadBoard, pod: Pod, now: float) -> Placement:
    """As the scheduler asks: filter on the nodes that it offers, then prioritize on those that pass."""
    offered, not_offered = _offer(board, pod)
    filtering, exempt = filter_nodes(board, pod, offered, now), exemption(pod, board.config)
    passed = [offered[at] for at in filtering.passed]
    scored = Ranking(Admission(board, pod, passed, now)) if passed and (not exempt or exempt.scored) else None
    if scored and scored.blind:
        scored = None
    rows = _rows(Ranking(Admission(board, pod, offered, now)), filtering.refused, set(passed), scored)
    cost = board.cost(pod)
    return Placement(
        cost=Estimate(load=cost.load, source=cost.source, siblings=cost.siblings),
        outcome=filtering.outcome.value,
        shadow=board.config.placement.shadow,
        pick=passed[scored.pick] if scored else None,
        ranking=sorted(rows, key=lambda each: (each.rank is None, each.rank, each.pressure, each.node)),
        not_offered=not_offered,
    )


def _rows(
    parts: Ranking, refused: dict[str, Verdict], passed: set[str], scored: Ranking | None
) -> Iterator[Ranked]:
    standings: dict[str, tuple[int | None, int | None, float | None]] = {}
    if scored:
        names = scored.admission.nodes.names
        for place, at in enumerate(scored.order.argsort(kind="stable").tolist(), 1):
            standings[names[at]] = place, int(scored.scores[at]), float(scored.order[at])
    nodes = parts.admission.nodes
    for at, name in enumerate(nodes.names):
        (rank, score, order), known = standings.get(name, (None, None, None)), bool(nodes.known[at])
        yield Ranked(
            node=name,
            rank=rank,
            score=score,
            verdict=PASSED
            if name in passed
            else refused[name].reason
            if name in refused
            else "not-shortlisted",
            known=known,
            load=float(nodes.load[at]) if known else None,
            pending=float(nodes.pending[at]),
            projected=float(parts.admission.projected[at]) if known else None,
            admit_bound=float(nodes.bound[at]) if known else None,
            pressure=float(parts.pressure[at]),
            ring_penalty=float(parts.ratio_penalty[at]),
            order=order,
        )


def _offer(board: LoadBoard, pod: Pod) -> tuple[list[str], dict[str, str]]:
    """The scheduler's commonest filters. It may drop more nodes, for ports, volumes or other pods."""
    index, causes = NodeIndex(board), dict[str, str]()
    for cause, passing in _filters(index, pod):
        for at in np.flatnonzero(~passing).tolist():
            causes.setdefault(index.names[at], cause)
    return [name for name in index.names if name not in causes], causes


def _filters(index: NodeIndex, pod: Pod) -> Iterator[tuple[str, Flags]]:
    yield "cordoned", index.uncordoned
    yield "outside its node selector or affinity", index.selected_by(pod.constraints)
    yield "with an untolerated taint", index.tolerated_by(pod.constraints)
    for resource, amount in {**pod.requests, "pods": 1}.items():
        if amount:
            # Its own node counts its requests already.
            yield (
                f"short of {resource}",
                (index.free(resource) >= amount * (1 - 1e-9)) | index.only([pod.node]),
            )
