"""A node's raw score is a sum of named terms, in whole points. From the scores follows the likely pick."""

import numpy as np

from extender.policy import normalizer
from extender.policy.arrays import Flags, Floats, all_set, any_set, highest, lowest, lowest_among
from extender.policy.cluster.table import Candidates
from extender.policy.normalize_score import default_normalize_score
from extender.policy.placement.ranking import Ranking
from extender.policy.scheduler.scores import stock_scores
from extender.policy.units import ROUNDING

Terms = dict[str, Floats]  # a term that is 0 on every node may be left out
_SPREADING_TERMS = (
    "base",
    "load",
    "memory",
    "soft",
    "hard",
    "refused",
    "scheduler",
    "peak",
    "unknown",
    "burst",
)

# DefaultNormalizeScore scales by the largest score. Beside this base, 10 points are about one level.
_BASE = 100.0
_STEP = 10.0
_RING = 50.0  # for a node whose recent samples are all over a bound
_PACKED = 200.0  # for a full node, when pods are packed
# Risk rises with the fill in steps, because the least difference would cost the worst node a whole level.
_FILLS = np.array([0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0, 1.1, 1.25])
_RISKS = np.array([0.0, 10, 20, 30, 40, 60, 80, 110, 150, 170, 185, 200])
# Pods seldom peak at once, so a node that their peaks would only just fill is at little risk.
_PEAK_FILLS = np.array([0.9, 0.95, 1.0, 1.05, 1.1, 1.15, 1.2, 1.3, 1.4, 1.6])
_PEAK_RISKS = np.array([0.0, 10, 20, 35, 50, 65, 80, 95, 110, 125, 140])
# A node that is no fuller than this gives no reason to overrule the scheduler.
_CALM = 0.65
# The scheduler's points for requests are shares in percent. Nodes this close to its best are as good.
_AS_GOOD = 8.0
# What the scheduler makes of our highest score, at the shipped weight.
_OUR_POINTS = 500
# The fill only breaks ties, so it weighs far less than one of the scheduler's points.
_TIE_BREAK = 1e-3


def score(ranking: Ranking) -> Ranking:
    """Fills in the scores and the pick. Nodes that were scored in a larger table keep their raw scores."""
    config = ranking.config.scoring
    if not ranking.scored:
        ranking.stock = stock_scores(ranking.cluster, ranking.pod, ranking.nodes, packs=not config.reverse)
        ranking.blind = not any_set(ranking.judged) or not (ranking.nodes.all_known or ranking.average)
        ranking.scored, ranking.terms = True, {}
        if not ranking.blind:
            ranking.terms = _terms(ranking)
        ranking.raw = sum(ranking.terms.values(), np.zeros(len(ranking.nodes))).astype(np.int64)
    ranking.scores = default_normalize_score(config.max_priority, config.reverse, ranking.raw)
    ours = ranking.scores * (_OUR_POINTS / config.max_priority)
    tie_break = np.minimum(ranking.fill, 2.0) * (-_TIE_BREAK if config.reverse else _TIE_BREAK)
    total = ranking.stock.wishes + ranking.stock.balance + ours + tie_break
    ranking.pick = int(total.argmax())
    ranking.order = total[ranking.pick] - total
    return ranking


def terms_of(ranking: Ranking, row: int) -> dict[str, int]:
    """Returns every term of one node's raw score."""
    names = _SPREADING_TERMS if ranking.terms and ranking.config.scoring.reverse else ()
    return dict.fromkeys(names, 0) | {name: int(points[row]) for name, points in ranking.terms.items()}


def ring_penalty(ranking: Ranking) -> Floats:
    """Returns what a node's recent samples over its bounds add to its pressure, where every node is hot."""
    nodes = ranking.nodes
    return (nodes.soft_ratio + nodes.hard_ratio) * nodes.known * (_RING / _PACKED)


def _terms(ranking: Ranking) -> Terms:
    spreads = ranking.config.scoring.reverse
    if ranking.all_judged:
        return _spreading(ranking, all_judged=True) if spreads else _packing(ranking)
    judged = ranking.judged.nonzero()[0]
    ours = ranking.only(judged)
    terms = _spreading(ours, all_judged=False) if spreads else _packing(ours)
    # The other nodes tie with our best. With more we would drive pods to them, and with less draw pods away.
    raw = np.sum(list(terms.values()), axis=0)
    rows = np.full(len(ranking.judged), raw.argmin() if spreads else raw.argmax())
    rows[judged] = np.arange(len(judged))
    return {name: points.take(rows) for name, points in terms.items()}


def _spreading(ranking: Ranking, all_judged: bool) -> Terms:
    """The lowest sum wins. Unless `all_judged`, nodes that we do not steer are on offer beside these."""
    nodes, base = ranking.nodes, np.full(len(ranking.fill), _BASE)
    memory_fill, has_room = _likely_room(ranking)
    # Memory does not swing as load does, so it is safe until closer to its bound.
    terms = {"base": base, "load": _risk(ranking.fill), "memory": _risk(memory_fill**2)}
    risk, favourite = terms["load"] + terms["memory"], None

    def add(name: str, points: Floats) -> None:
        nonlocal risk
        terms[name], risk = points, risk + points

    if np.count_nonzero(nodes.soft_ratio):
        add("soft", _ring(nodes.soft_ratio, nodes))
    if np.count_nonzero(nodes.hard_ratio):
        add("hard", _ring(nodes.hard_ratio, nodes))
    if _differ(has_room):
        add("refused", np.where(has_room, 0.0, _RISKS[-1]))
    if np.count_nonzero(risk):
        points, favourite = _scheduler_term(ranking, risk)
        # Levelling calm nodes would only drive pods to the nodes that we do not steer.
        add("scheduler", points if all_judged else np.maximum(points, _risk(_CALM) - risk))
    if peak_term := _peak_term(ranking, risk):
        points, favourite = peak_term
        add("peak", points)
    if not nodes.all_known and any_set(nodes.known):
        best_known = lowest_among(risk, nodes.known)
        add("unknown", np.maximum(best_known - risk, 0.0) * ~nodes.known)
    if all_judged and ranking.cluster.decisions and favourite is not None:
        terms["burst"] = _burst_term(risk, favourite)
    return terms


def _packing(ranking: Ranking) -> Terms:
    """The highest sum wins."""
    nodes, stock, (_, has_room) = ranking.nodes, ranking.stock, _likely_room(ranking)
    fill = normalizer.clamp({"cpu": ranking.fill}, 0, _FILLS[-1])["cpu"]
    load, rise = fill * _PACKED, _rise(ranking)
    wanted = has_room & (stock.wishes >= stock.wishes.max(where=has_room, initial=-np.inf))
    too_full = np.zeros(len(load), bool) if rise is None else ranking.fill + rise > 1 + ROUNDING
    terms = {
        "base": np.full(len(load), _BASE + 2 * _RING),
        "load": load,
        "soft": nodes.soft_ratio * nodes.known * -_RING,
        "hard": nodes.hard_ratio * nodes.known * -_RING,
        # Among nodes with no room, the emptiest is the best.
        "refused": ~has_room * (-load - fill * (_BASE / _FILLS[-1])),
        "scheduler": (has_room & ~(wanted & stock.complete)) * -load,
        "peak": (wanted & too_full & stock.complete) * -load,
    }
    return normalizer.round_values(terms)


def _likely_room(ranking: Ranking) -> tuple[Floats, Flags]:
    """Returns how full each node's memory is likely to be, and which nodes have room by that.

    A node whose memory is unknown counts as an average one, and never as the emptiest.
    """
    fill, unknown, average = ranking.memory_fill, ranking.memory_unknown, ranking.average
    if average is None:
        return fill, ranking.admitted
    if average.memory_fill:
        emptiest = 0.0 if all_set(unknown) else lowest_among(fill, ~unknown)
        fill = np.where(unknown, max(average.memory_fill, emptiest), fill)
    return fill, ranking.admitted & (fill <= 1 + ROUNDING)


def _rise(ranking: Ranking) -> Floats | None:
    """Returns by how much each fill would rise with every pod at its peak, or None if no peak is known."""
    nodes = ranking.nodes
    return (nodes.rise + ranking.rise) * nodes.tightness / nodes.size if ranking.cluster.peaks else None


def _risk(fill: Floats | float) -> Floats:
    risk: Floats = _RISKS[_FILLS.searchsorted(fill - ROUNDING)]
    return risk


def _differ(values: Floats | Flags) -> bool:
    return bool(np.count_nonzero(values != values[0]))


def _ring(over_ratio: Floats, nodes: Candidates) -> Floats:
    return np.floor(over_ratio * nodes.known * (_RING / _STEP) + ROUNDING) * _STEP


def _scheduler_term(ranking: Ranking, risk: Floats) -> tuple[Floats, int | None]:
    """Takes away a node's advantage over the scheduler's own favourites, as far as those are not at risk.

    It only ever makes nodes equal, so the scheduler decides among them by all that it knows.
    Returns the points, and the calmest of the favourites if we can tell which they are.
    """
    config, fill = ranking.config.scoring, ranking.fill
    most_if_unwanted = _risk(_CALM + config.sibling_penalty)
    if not ranking.stock.reliable:
        return np.maximum(np.minimum(highest(risk), most_if_unwanted) - risk, 0.0), None
    unwanted, far_behind = _disliked_by_scheduler(ranking)
    favourite = int(np.where(unwanted | far_behind, np.inf, risk + fill).argmin())
    if not risk[favourite]:
        return np.zeros(len(risk)), favourite
    most = np.where(unwanted, most_if_unwanted, _risk(_CALM))
    about_as_full = fill >= fill[favourite] - config.tolerance
    most = np.maximum(most, about_as_full * _risk(fill[favourite]))
    return np.maximum(np.minimum(most, risk[favourite]) - risk, 0.0), favourite


def _disliked_by_scheduler(ranking: Ranking, among: Flags | bool = True) -> tuple[Flags, Flags]:
    """Returns the nodes that trail its best for a reason that we respect, and those that trail it by far."""
    stock, devices = ranking.stock, ranking.nodes.devices
    total = stock.wishes + stock.balance
    best = total.argmax() if among is True else np.where(among, total, -np.inf).argmax()
    behind = total[best] - total
    far_behind = behind > _AS_GOOD
    # We know better than CPU requests do, but not better than anything else that it goes by.
    unwanted = stock.wishes < stock.wishes[best] - ROUNDING
    unwanted |= far_behind & (stock.memory_share > stock.cpu_share)
    if _differ(devices):
        unwanted |= (behind > ROUNDING) & (devices > lowest_among(devices, among))
    return unwanted, far_behind


def _peak_term(ranking: Ranking, risk: Floats) -> tuple[Floats, int | None] | None:
    """Chooses only among the nodes that the scheduler likes as well, and so never drives a pod to others.

    Returns the points and the best of those nodes if it is known, or None if peaks make no difference.
    """
    stock, fill, rise = ranking.stock, ranking.fill, _rise(ranking)
    if rise is None or not stock.complete:
        return None
    points = _PEAK_RISKS[_PEAK_FILLS.searchsorted(fill + rise - ROUNDING)] * (rise > 0)
    if not _differ(points):
        return None
    # Where we do not know which zone is next, each is left as good as it was.
    zones, total = ranking.nodes.zone, risk + points
    for among in [True] if stock.current else [zones == zone for zone in np.unique(zones)]:
        liked = ~_disliked_by_scheduler(ranking, among)[0] & among
        least = lowest_among(total, liked) - lowest_among(risk, liked)
        points = np.where(among, np.where(liked, points, np.maximum(points, least)) - least, points)
    favourite = int(np.where(liked, total + fill, np.inf).argmin()) if stock.current else None
    return points - lowest(points), favourite


def _burst_term(risk: Floats, favourite: int) -> Floats:
    """Breaks ties while binds lag. We cannot see how the scheduler would, and pods could pile up unseen."""
    points = np.zeros(len(risk))
    if risk[favourite] <= lowest(risk):
        points += (_BASE + highest(risk)) // 9  # a tenth of the largest sum that results: one level
        points[favourite] = 0
    return points
