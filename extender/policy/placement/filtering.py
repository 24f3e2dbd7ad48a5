"""Which of the offered nodes pass."""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from extender.policy.cluster.pod import Pod
from extender.policy.placement._view import BoardView
from extender.policy.placement.admission import Admission, Verdict
from extender.policy.placement.scope import Exemption, exemption
from extender.policy.placement.scoring import Ranking
from extender.policy.placement.table import Flags


class Outcome(StrEnum):
    PASSED = "passed"
    SHORTLISTED = "shortlisted"
    LEAST_BAD = "least-bad"
    REJECTED = "rejected"


class Filtering(NamedTuple):
    outcome: Outcome | Exemption
    passed: Sequence[int]  # positions among the offered nodes
    refused: dict[str, Verdict]  # a node that only missed the shortlist is in neither


def filter_nodes(
    board: BoardView, pod: Pod, names: Sequence[str], now: float, cleared: Container[str] = ()
) -> Filtering:
    """`cleared`: the nodes on which this pod was allowed to preempt."""
    if (exempt := exemption(pod, board.config)) or not names:
        return Filtering(exempt or Outcome.PASSED, range(len(names)), {})
    admission = Admission(board, pod, names, now)
    if _wants_shortlist(admission):
        return Filtering(Outcome.SHORTLISTED, _shortlist(admission), admission.refusals())
    if admission.admitted_count:
        return _admitted(admission)
    if list(names) != [pod.nominated_node]:
        return _least_bad(admission, ~admission.admitted)
    # The scheduler tries a nominated node before the others, which may well be cool, so it gets no
    # fallback. But its report may still count the victims that have died for this pod.
    if pod.nominated_node in cleared and _lacks_only_room(admission)[0]:
        return Filtering(Outcome.PASSED, [0], {})
    return Filtering(Outcome.REJECTED, [], admission.refusals())


def preemptable_nodes(
    board: BoardView, pod: Pod, victims: Mapping[str, Iterable[str]], now: float
) -> Filtering:
    """Each node is judged without its victims, given by UID. One under pressure never passes."""
    names = list(victims)
    if (exempt := exemption(pod, board.config)) or not names:
        return Filtering(exempt or Outcome.PASSED, range(len(names)), {})
    freed = np.array([board.load_of(uids, name, pod.pool) for name, uids in victims.items()])
    admission = Admission(board, pod, names, now, board.cost(pod).load - freed)
    if admission.admitted_count:
        return _admitted(admission)
    # A pod that is too large for any node's bound would otherwise wait for ever.
    return _least_bad(admission, _lacks_only_room(admission))


def _admitted(admission: Admission) -> Filtering:
    return Filtering(Outcome.PASSED, admission.admitted.nonzero()[0].tolist(), admission.refusals())


def _lacks_only_room(admission: Admission) -> Flags:
    """Healthy as they are, and over their bound only with this pod."""
    lacking: Flags = (admission.verdicts == Verdict.NO_ROOM.value) & (admission.nodes.closed == 0)
    return lacking


def _least_bad(admission: Admission, eligible: Flags) -> Filtering:
    config = admission.board.config
    if config.placement.when_all_hot == "reject" or not eligible.any():
        return Filtering(Outcome.REJECTED, [], admission.refusals())
    badness = Ranking(admission).badness
    kept = eligible & (badness <= badness[eligible].min() + config.scoring.tolerance)
    return Filtering(Outcome.LEAST_BAD, np.flatnonzero(kept).tolist(), admission.refusals(kept))


def _wants_shortlist(admission: Admission) -> bool:
    shortlist = admission.board.config.placement.shortlist
    return (
        shortlist.enabled
        and len(admission.board.nodes) > shortlist.above_nodes
        and admission.admitted_count > shortlist.size
        # Only the scheduler can weigh a pod's own preferences, and it needs every node for that.
        and not admission.pod.constraints.has_preferences
        # A later extender may have refused the whole shortlist, and would do so again.
        and not admission.pod.unschedulable
        # With no report at all, the scheduler is the better judge.
        and bool(np.count_nonzero(admission.nodes.known))
    )


def _shortlist(admission: Admission) -> list[int]:
    """The best of every zone, so that the scheduler can still spread over them."""
    board, ranking = admission.board, Ranking(admission)
    if board.config.placement.shortlist.one_in_bursts and board.decisions.in_burst(admission.now):
        # The pick would get a winning score anyway. Alone, it spares the scheduler all its scoring.
        return [ranking.pick]
    best_first = ranking.order.argsort()[: admission.admitted_count]
    zones = admission.nodes.zone[best_first].astype(np.intp)
    present = np.bincount(zones).nonzero()[0].tolist()
    each = math.ceil(board.config.placement.shortlist.size / len(present))
    return [index for zone in present for index in best_first[zones == zone][:each].tolist()]
