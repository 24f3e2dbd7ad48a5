"""Whether a change helped: contention before and after a time, for each hour that nodes were seen."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import numpy as np

from extender.policy.history.episodes import Episode
from extender.policy.history.gaps import seen_and_expected
from extender.policy.history.series import Finding, Fleet, mean, moment
from extender.policy.history.verdict import ENOUGH_COVERAGE, ENOUGH_TIME
from extender.policy.words import duration

Outcome = Literal["better", "worse", "same", "unknown"]

_SHORTEST_SIDE = 1800.0
_NOTABLE = 1.25
_FEW_EPISODES = 5


class Side(Finding, frozen=True):
    seconds: float  # in which some node was seen
    coverage: float
    node_hours: float
    busy: float | None  # the nodes' mean, as less traffic helps too
    episodes: int
    contended_seconds: float
    contended_share: float | None


class Comparison(Finding, frozen=True):
    split: datetime
    before: Side
    after: Side
    outcome: Outcome
    summary: str


def compare(fleet: Fleet, episodes: Sequence[Episode], split: float, bursts: bool = False) -> Comparison:
    before, after = _side(fleet, episodes, -np.inf, split), _side(fleet, episodes, split, np.inf)
    outcome, summary = _judged(before, after)
    if outcome != "unknown" and min(before.seconds, after.seconds) < ENOUGH_TIME:
        summary += " One side is shorter than a day, so the time of day may be the reason."
    elif outcome in ("better", "worse") and before.episodes + after.episodes < _FEW_EPISODES:
        summary += " With so few episodes, that may be chance."
    if bursts:
        summary += " There were also frequent short bursts, which this does not count."
    return Comparison(split=moment(split), before=before, after=after, outcome=outcome, summary=summary)


def _side(fleet: Fleet, episodes: Sequence[Episode], start: float, end: float) -> Side:
    within = (fleet.grid.times > start) & (fleet.grid.times <= end)
    seen, expected = (each[:, within] for each in seen_and_expected(fleet))
    overlaps = [min(each.end, end) - max(each.start, start) for each in episodes]
    contended, observed = sum(max(0.0, each) for each in overlaps), float(seen.sum() * fleet.grid.step)
    return Side(
        seconds=float(seen.any(axis=0).sum() * fleet.grid.step),
        coverage=float(seen.sum() / max(1, expected.sum())),
        node_hours=observed / 3600,
        busy=mean(np.array([node.busy[within] for node in fleet.nodes.values()])),
        episodes=sum(each > 0 for each in overlaps),
        contended_seconds=contended,
        contended_share=contended / observed if observed else None,
    )


def _judged(before: Side, after: Side) -> tuple[Outcome, str]:
    for name, side in (("before", before), ("after", after)):
        if side.seconds < _SHORTEST_SIDE or side.coverage < ENOUGH_COVERAGE:
            seen = f"{duration(side.seconds)}, and {side.coverage:.0%} of the nodes' time"
            return "unknown", f"Too little was seen {name} the split to compare: {seen}."
    was, now = before.contended_share or 0.0, after.contended_share or 0.0
    if not (was or now):
        return "same", "There was no contention before the split or after it."
    change = f"from {was * 1440:.1f} to {now * 1440:.1f} minutes a day for the average node"
    if now * _NOTABLE < was:
        return "better", f"Contention fell {change}."
    if now > was * _NOTABLE:
        return "worse", f"Contention rose {change}."
    return "same", f"Contention hardly changed, {change}."
