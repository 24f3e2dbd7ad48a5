"""What could not be seen."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import compress

import numpy as np

from extender.policy.arrays import Flags
from extender.policy.history.series import Finding, Fleet, moment, runs
from extender.policy.words import duration, plural, some, when

_MOST_NAMED = 5
_LARGE_PART, _LONG_GAPS = 0.1, 3600.0


class Gap(Finding, frozen=True):
    start: datetime
    end: datetime
    nodes: list[str]
    whole_cluster: bool


class Coverage(Finding, frozen=True):
    first_reading: datetime
    seconds: float  # in which some node was seen
    share: float  # of the time that nodes existed, from the first reading on
    nodes: int
    nodes_with_waiting: int
    never_seen: list[str]
    poorly_seen: list[str]  # those, and the nodes whose gaps are a large part of their time
    gaps: list[Gap]  # the largest first


def seen_and_expected(fleet: Fleet) -> tuple[Flags, Flags]:
    """A row for each node. One that an autoscaler has removed is not missing."""
    seen = np.array([node.seen for node in fleet.nodes.values()])
    listed = np.array([node.listed for node in fleet.nodes.values()])
    known = seen | listed
    alive = (
        np.logical_or.accumulate(known, axis=1) & np.logical_or.accumulate(known[:, ::-1], axis=1)[:, ::-1]
    )
    expected = np.where(listed.any(axis=0), known, alive)
    for first, stop in runs(known.sum(axis=0) == 0):
        if first:
            expected[:, first:stop] = known[:, max(0, first - 2) : first].any(axis=1, keepdims=True)
    return seen, expected


def coverage_of(fleet: Fleet) -> Coverage:
    """Some node must have a reading."""
    (seen, expected), grid = seen_and_expected(fleet), fleet.grid
    first = int(seen.any(axis=0).argmax())
    missing, due = (expected & ~seen)[:, first:].sum(axis=1), expected[:, first:].sum(axis=1)
    poor = ((missing > _LARGE_PART * due) & (missing * grid.step >= _LONG_GAPS)) | ~seen.any(axis=1)
    return Coverage(
        first_reading=moment(grid.time(first) - grid.step),
        seconds=float(seen.any(axis=0).sum() * grid.step),
        share=float(seen.sum() / expected[:, first:].sum()),
        nodes=len(fleet.nodes),
        nodes_with_waiting=sum(not np.isnan(node.waiting).all() for node in fleet.nodes.values()),
        never_seen=[name for name, node in fleet.nodes.items() if not node.seen.any()],
        poorly_seen=list(compress(fleet.nodes, poor)),
        gaps=_gaps(fleet, seen, expected),
    )


def blind_spots(coverage: Coverage, fleet: Fleet) -> Iterator[str]:
    """In sentences."""
    if (lost := coverage.first_reading.timestamp() - fleet.grid.start) > 2 * fleet.grid.window:
        yield (
            f"The history begins at {when(coverage.first_reading)}, so the first {duration(lost)} of the "
            "period could not be seen. Prometheus may not keep data for that long."
        )
    if never := coverage.never_seen:
        yield f"There are no CPU readings at all for {plural(len(never), 'node')}: {some(never)}."
    for gap in coverage.gaps[:_MOST_NAMED]:
        where = "any node" if gap.whole_cluster else some(gap.nodes)
        yield f"There are no readings of {where} from {when(gap.start)} to {when(gap.end)}."
    if (more := len(coverage.gaps) - _MOST_NAMED) > 0:
        yield f"The JSON output lists {plural(more, 'smaller gap')} as well."
    if (blind := coverage.nodes - len(coverage.never_seen) - coverage.nodes_with_waiting) > 0:
        yield (
            f"For {plural(blind, 'node')} there is no measure of waiting (Linux's pressure stall "
            "information, PSI), so full CPUs stand for contention unless their pods have one. "
            "A node that was full without harm looks the same."
        )
    if summed := sum(bool(node.pods_only.any()) for node in fleet.nodes.values()):
        yield (
            f"For some or all of the time, the CPU use of {plural(summed, 'node')} is the sum of the pods, "
            "which misses processes outside pods."
        )


def _gaps(fleet: Fleet, seen: Flags, expected: Flags) -> list[Gap]:
    grid, dark = fleet.grid, seen.sum(axis=0) == 0
    began = int((~dark).argmax())
    spans: defaultdict[tuple[int, int], list[str]] = defaultdict(list)
    for name, there, due in zip(fleet.nodes, seen, expected, strict=True):
        for first, stop in runs(due & ~there) if there.any() else ():
            # A node is listed a little before its first reading, and a little after its last.
            at_an_edge = not (there[:first].any() and there[stop:].any())
            if stop > began and not (at_an_edge and stop - first == 1):
                spans[first, stop].append(name)
    gaps = [
        Gap(
            start=moment(grid.time(first - 1)),
            end=moment(grid.time(stop - 1)),
            nodes=names,
            whole_cluster=bool(dark[first:stop].all()),
        )
        for (first, stop), names in spans.items()
    ]
    return sorted(gaps, key=lambda gap: (gap.start - gap.end) * len(gap.nodes))
