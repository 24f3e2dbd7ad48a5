"""Which of the offered nodes pass."""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from extender.policy.cluster.pod import Pod
from extender.policy.placement.admission import Admission, Verdict
from extender.policy.placement.board import LoadBoard
from extender.policy.placement.scope import Exemption, exemption
from extender.policy.placement.scoring import Ranking


class Outcome(StrEnum):
    PASSED = "passed"
    SHORTLISTED = "shortlisted"
    LEAST_BAD = "least-bad"
    REJECTED = "rejected"


class Filtering(NamedTuple):
    outcome: Outcome | Exemption
    passed: Sequence[int]  # positions among the offered nodes
    refused: dict[str, Verdict]  # a node that only missed the shortlist is in neither


def filter_nodes(board: LoadBoard, pod: Pod, names: Sequence[str], now: float) -> Filtering:
    if (exempt := exemption(pod, board.config)) or not names:
        return Filtering(exempt or Outcome.PASSED, range(len(names)), {})
    admission = Admission(board, pod, names, now)
    passed = np.flatnonzero(admission.admitted)
    if not len(passed):
        return _when_all_hot(admission)
    if _wants_shortlist(admission, len(passed)):
        return Filtering(Outcome.SHORTLISTED, _shortlist(admission), admission.refusals())
    return Filtering(Outcome.PASSED, passed.tolist(), admission.refusals())


def preemptable_nodes(board: LoadBoard, pod: Pod, names: Sequence[str], now: float) -> Filtering:
    """The nominated node comes back to the filter alone and gets no fallback, so there is none here."""
    if (exempt := exemption(pod, board.config)) or not names:
        return Filtering(exempt or Outcome.PASSED, range(len(names)), {})
    admission = Admission(board, pod, names, now)
    passed = np.flatnonzero(admission.admitted).tolist()
    return Filtering(Outcome.PASSED if passed else Outcome.REJECTED, passed, admission.refusals())


def _when_all_hot(admission: Admission) -> Filtering:
    config = admission.board.config
    # The scheduler tries a nominated node before the others, which may well be cool.
    only_nominated = list(admission.nodes.names) == [admission.pod.nominated_node]
    if only_nominated or config.placement.when_all_hot == "reject":
        return Filtering(Outcome.REJECTED, [], admission.refusals())
    badness = Ranking(admission).badness
    kept = badness <= badness.min() + config.scoring.tolerance
    return Filtering(Outcome.LEAST_BAD, np.flatnonzero(kept).tolist(), admission.refusals(kept))


def _wants_shortlist(admission: Admission, admitted: int) -> bool:
    shortlist = admission.board.config.placement.shortlist
    return (
        shortlist.enabled
        and len(admission.board.nodes) > shortlist.above_nodes
        and admitted > shortlist.size
        # Only the scheduler can weigh a pod's own preferences, and it needs every node for that.
        and not admission.pod.constraints.has_preferences
        # A later extender may have refused the whole shortlist, and would do so again.
        and not admission.pod.unschedulable
        # With no report at all, the scheduler is the better judge.
        and bool(admission.nodes.known.any())
    )


def _shortlist(admission: Admission) -> list[int]:
    """The best of every zone, so that the scheduler can still spread over them."""
    board, ranking = admission.board, Ranking(admission)
    if board.config.placement.shortlist.one_in_bursts and board.decisions.in_burst(admission.now):
        # The pick would get a winning score anyway. Alone, it spares the scheduler all its scoring.
        return [ranking.pick]
    best_first = ranking.order.argsort()[: np.count_nonzero(admission.admitted)]
    zones = admission.nodes.zone[best_first].astype(np.intp)
    present = np.flatnonzero(np.bincount(zones)).tolist()
    each = math.ceil(board.config.placement.shortlist.size / len(present))
    return [index for zone in present for index in best_first[zones == zone][:each].tolist()]
