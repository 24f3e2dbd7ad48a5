"""When a node was contended: its CPUs were full and work waited for them, for more than a moment."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from extender.policy.arrays import Flags
from extender.policy.assess.series import Grid, NodeFacts, NodeHistories, NodeHistory, mean, runs
from extender.policy.assess.sparse import LazyMapping, nodes_during
from extender.policy.measure.contention import BUSY, NEARLY_FULL, is_contended, load_by_psi

SCAN_STEP = 300.0
SURELY_SEEN = 2 * SCAN_STEP  # an episode of this length fills a whole step of the first pass
FINE_STEP = 60.0
SHORTEST = 360.0

# The first pass only chooses where to look closely, so it asks for less.
_SUSPECT_BUSY = 0.88
_SUSPECT_WAITING = 0.05
_MARGIN = 900.0
_LONGEST_DIP = 120.0
_LONGEST_BRIDGED_GAP = 900.0
_ROOMY = 0.7
_SPARSE = 0.05  # of an episode's points


class Episode(NamedTuple):
    node: str
    cpus: float
    start: float
    end: float
    busy: float
    waiting: float | None  # None where full CPUs had to stand for contention
    start_seen: bool  # if not, it may have begun earlier
    end_seen: bool  # if not, it may have gone on
    unseen: float  # seconds within it that have no readings
    fullness: float  # `busy`, on the same scale whatever its source
    sparse: bool  # scrapes were lost, so its pods need a longer rate

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Room(NamedTuple):
    """The spare capacity of the other nodes during an episode."""

    nodes: int  # those with room
    cpus: float  # spare on those
    seen: int  # the other nodes that had readings
    most: float  # the unused CPUs of the one that has the most
    needed: float | None = None  # by the largest pod of the main cause, if that is known


def busy_spans(histories: NodeHistories) -> dict[str, list[tuple[float, float]]]:
    """For each node, the spans of time that are worth reading minute by minute."""
    grid, found = histories.grid, {}
    for name, node in histories.nodes.items():
        suspect = (node.fullness >= _SUSPECT_BUSY) & ~(node.waiting < _SUSPECT_WAITING)
        if stretches := runs(suspect):
            found[name] = [
                (grid.time(first) - grid.window - _MARGIN, grid.time(stop - 1) + _MARGIN)
                for first, stop in stretches
            ]
    return found


def contended(node: NodeHistory) -> Flags:
    fullness = node.fullness
    flags = np.zeros(len(fullness), bool)
    for at in np.flatnonzero(fullness >= NEARLY_FULL):
        busy, waiting = float(fullness[at]), float(node.waiting[at])
        flags[at] = is_contended(1.0, None if math.isnan(waiting) else load_by_psi(1.0, busy, waiting), busy)
    return flags


def completed(fine: NodeHistories, scan: NodeHistories) -> NodeHistories:
    """Fills the gaps in the close readings with the scan's, where the scan saw contention."""
    covering = np.minimum(np.searchsorted(scan.grid.times, fine.grid.times), scan.grid.points - 1)

    def complete(name: str, node: NodeHistory) -> NodeHistory:
        rough = scan.nodes[name]
        coarse = ~node.seen & contended(rough)[covering]
        filled = {
            field: np.where(coarse, getattr(rough, field)[covering], getattr(node, field))
            for field in ("busy", "waiting", "pods_only")
        }
        return replace(node, coarse=coarse, **filled)

    return NodeHistories(fine.grid, LazyMapping(fine.nodes, complete))


def find_episodes(histories: NodeHistories) -> list[Episode]:
    """Returns the episodes of all nodes, the earliest first."""
    found = (episode for node in histories.nodes.values() for episode in _of_node(node, histories.grid))
    return sorted(found, key=lambda episode: (episode.start, episode.node))


def severity(episode: Episode) -> float:
    """Ranks episodes, to choose which to examine when there are too many."""
    return episode.seconds * episode.cpus * (episode.waiting or 0.5)


def room_during(episode: Episode, histories: NodeHistories, facts: Mapping[str, NodeFacts]) -> Room:
    """Counts no room on nodes that the episode's pods could not have gone to, such as the control plane."""
    own = facts.get(episode.node, NodeFacts()).taints
    closed = {
        name
        for name, node_facts in facts.items()
        if node_facts.cordoned
        or not node_facts.ready
        or any(taint.effect != "PreferNoSchedule" and taint not in own for taint in node_facts.taints)
    }
    span = slice(histories.grid.position(episode.start + 1), histories.grid.position(episode.end) + 1)
    others = [
        (node, busy)
        for node in nodes_during(histories, span)
        if node.name != episode.node and (busy := mean(node.busy[span])) is not None
    ]
    usable = [(node.cpus_at(episode.end), busy) for node, busy in others if node.name not in closed]
    spare = [cpus * (BUSY - busy) for cpus, busy in usable if busy < _ROOMY]
    return Room(
        len(spare), sum(spare), len(others), max([0.0, *(cpus * (1 - busy) for cpus, busy in usable)])
    )


def _of_node(node: NodeHistory, grid: Grid) -> Iterator[Episode]:
    hot, seen = contended(node), node.seen
    missed = ~seen if node.coarse is None else ~seen | node.coarse
    # A rate falls as its window runs into a gap, which must not pass for recovery.
    blur = math.ceil(grid.window / grid.step) + 1
    for first, stop in _joined(runs(hot), seen, grid, blur):
        during = hot[first:stop]
        if (during.sum() - 1) * grid.step + grid.window < SHORTEST:
            continue
        # A longer rate makes up for scrapes that are far apart, but not for a gap between good ones.
        unseen = missed if missed[first:stop].mean() < 0.5 else ~seen
        yield Episode(
            node=node.name,
            cpus=node.cpus_at(grid.time((first + stop) // 2)),
            # The first contended rate needs nearly all of its window to be so.
            start=grid.time(first) - grid.window,
            end=grid.time(stop - 1),
            busy=min(1.0, float(node.busy[first:stop][during].mean())),
            waiting=mean(node.waiting[first:stop][during]),
            start_seen=first >= blur and bool(seen[first - blur : first].all()),
            end_seen=stop + blur <= grid.points and bool(seen[stop : stop + blur].all()),
            unseen=float(unseen[first:stop].sum() * grid.step),
            fullness=float(node.fullness[first:stop][during].mean()),
            sparse=bool(missed[first:stop].mean() >= _SPARSE),
        )


def _joined(stretches: list[tuple[int, int]], seen: Flags, grid: Grid, blur: int) -> list[tuple[int, int]]:
    """Neither a dip nor a short gap in the readings ends an episode."""
    joined = stretches[:1]
    for first, stop in stretches[1:]:
        between = seen[joined[-1][1] : first]
        length = len(between) * grid.step
        gap = not between.all() and length <= _LONGEST_BRIDGED_GAP and between.sum() <= 2 * blur
        if gap or length <= _LONGEST_DIP:
            joined[-1] = (joined[-1][0], stop)
        else:
            joined.append((first, stop))
    return joined
