"""The answer in one sentence."""

from collections.abc import Sequence
from itertools import compress
from typing import Literal

from extender.policy.assess.bursts import about_bursts
from extender.policy.assess.episodes import SURELY_SEEN, Episode, Room
from extender.policy.assess.gaps import LONG_GAPS, Coverage
from extender.policy.assess.series import JsonRecord
from extender.policy.diagnose.causes import OUTSIDE_PODS
from extender.policy.words import duration, plural, some

# Traffic has a daily peak, so a shorter calm proves nothing.
ENOUGH_TIME = 23 * 3600.0
ENOUGH_COVERAGE = 0.9
_FEW_NODES = 0.05


class Verdict(JsonRecord, frozen=True):
    kind: Literal["contended", "short-of-capacity", "short-bursts", "not-needed", "too-little-data"]
    summary: str


def verdict_on(
    episodes: Sequence[Episode],
    rooms: Sequence[Room],
    coverage: Coverage,
    cause: str | None,
    bursting: Sequence[str] = (),
    harmless: bool = False,
) -> Verdict:
    """`rooms` has one for each episode. `harmless` says that only the causes themselves suffered."""
    if bursting and not episodes:
        summary = f"No shortage lasted, but {about_bursts(list(bursting))}, so look at what runs there."
        return Verdict(kind="short-bursts", summary=summary)
    if not episodes:
        return _without_episodes(coverage)
    total = sum(episode.seconds for episode in episodes)
    nodes = {episode.node for episode in episodes}
    found = (
        f"{len(nodes)} of {plural(coverage.nodes, 'node')} ran short of CPU for "
        f"{duration(total)} in {plural(len(episodes), 'episode')}{because_of(cause)}"
    )
    roomy = sum(episode.seconds for episode, room in zip(episodes, rooms, strict=True) if room.nodes)
    if roomy >= total / 2:
        others, outlook = "other nodes had room", "so better requests or placement should help"
        too_little = (room.nodes and room.most < (room.needed or 0.0) for room in rooms)
        if sum(episode.seconds for episode in compress(episodes, too_little)) > roomy / 2:
            others = "other nodes had CPUs to spare, though mostly too few for the cause"
            outlook = "so better requests or moving its neighbours should help"
        if harmless:
            outlook = "but no other workload was seen to suffer"
        elif cause == OUTSIDE_PODS:
            outlook = "so look at what else runs on them"
        return Verdict(kind="contended", summary=f"{found}, while {others}, {outlook}.")
    if coverage.nodes > 1 and not any(room.seen for room in rooms):
        return Verdict(kind="contended", summary=f"{found}, and no other node could be seen at the time.")
    return Verdict(
        kind="short-of-capacity",
        summary=f"{found}, mostly with no room elsewhere, so more nodes would help more than moving pods.",
    )


def because_of(cause: str | None) -> str:
    if cause == OUTSIDE_PODS:
        cause = f"processes {cause}"
    return f", most of all because of {cause}" if cause else ""


def _without_episodes(coverage: Coverage) -> Verdict:
    seen, poor = duration(coverage.seconds), coverage.poorly_seen
    unseen = sum((gap.end - gap.start).total_seconds() for gap in coverage.gaps if gap.whole_cluster)
    if coverage.incomplete:
        why = "some replies of Prometheus failed or were partial, so nodes may be missing"
    elif coverage.seconds < ENOUGH_TIME:
        why = f"only {seen} could be seen, and it takes a day to meet the daily peak"
    elif coverage.share < ENOUGH_COVERAGE:
        why = f"only {coverage.share:.0%} of the nodes' time could be seen"
    elif len(poor) > _FEW_NODES * coverage.nodes:
        why = f"too little could be seen of {some(poor)}"
    else:
        nodes = plural(coverage.nodes - len(poor), "node")
        but = f", though too little could be seen of {some(poor)}" if poor else ""
        if unseen >= LONG_GAPS:
            but += f", {'and' if poor else 'though'} {duration(unseen)} could not be seen at all"
        if coverage.gaps and not but:
            but = f", though the readings have {plural(len(coverage.gaps), 'short gap')}"
        summary = (
            f"{seen} of history on {nodes} show no lasting shortage of CPU{but}. One of under "
            f"{duration(SURELY_SEEN)} may not show here: only an install records those, for `incidents`."
        )
        return Verdict(kind="not-needed", summary=summary)
    return Verdict(
        kind="too-little-data", summary=f"It is too early to say: no contention was found, but {why}."
    )
