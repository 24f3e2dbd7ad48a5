"""When incidents were being recorded. A time that was not watched says nothing about the cluster's health."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from extender.policy.cluster.cluster import Cluster
from extender.policy.incidents.record import KEPT_FOR

# A change of leader takes less, and the next one still sees an incident that has lasted.
_LONGEST_BREAK = 120.0
# What is stored may lag by a write or two.
_MOST_LAG = 180.0
_MOST_STRETCHES = 2000
_HOUR = 3600
# A node has this long to send its first report. Beyond this share of nodes with none, we see only a part.
_FIRST_REPORT_SECONDS = 300.0
_FEW_NODES = 0.05


class Stretch(Struct, frozen=True, array_like=True):
    start: int
    end: int
    whole: bool  # nearly every node had a fresh report


class Gap(NamedTuple):
    start: float
    end: float
    partial: bool  # it was watched, but not on every node


class Watched(Struct, frozen=True, rename="camel"):
    stretches: tuple[Stretch, ...] = ()  # in order of time
    shielded_seconds: Mapping[int, float] = {}  # summed over nodes, by the start of each hour

    def after_looking_at(self, cluster: Cluster, now: float) -> "Watched":
        managed = [state for state in cluster.nodes.values() if state.node and state.managed]
        due = [state for state in managed if state.node and now - state.node.created > _FIRST_REPORT_SECONDS]
        if not any(state.judged_pools(now) for state in managed):
            return self
        whole = sum(not state.judged_pools(now) for state in due) <= _FEW_NODES * len(due)
        shields = sum(bool(state.node and state.node.shield) for state in cluster.nodes.values())
        return self._up_to(int(now), whole, shields)

    def _up_to(self, now: int, whole: bool, shields: int) -> "Watched":
        stretches = list(self.stretches)
        while stretches and stretches[-1].start > now:  # the clock has jumped back
            stretches.pop()
        passed = now - stretches[-1].end if stretches else now
        if passed > _LONGEST_BREAK:
            return replace(self, stretches=(*stretches, Stretch(now, now, whole))[-_MOST_STRETCHES:])
        stretches[-1] = replace(stretches[-1], end=now)
        if stretches[-1].whole != whole:
            stretches.append(Stretch(now, now, whole))
        shielded, hour = self.shielded_seconds, now - now % _HOUR
        if shields and passed > 0:
            shielded = {**shielded, hour: shielded.get(hour, 0.0) + shields * passed}
        return Watched(tuple(stretches[-_MOST_STRETCHES:]), shielded)

    def without_expired(self, now: float) -> "Watched":
        oldest = now - KEPT_FOR
        return Watched(
            tuple(stretch for stretch in self.stretches if stretch.end >= oldest),
            {hour: seconds for hour, seconds in self.shielded_seconds.items() if hour + _HOUR >= oldest},
        )

    def gaps(self, since: float, now: float) -> Iterator[Gap]:
        """Yields the times that were not watched on every node, in order."""
        at = since
        for stretch in self.stretches:
            start = min(stretch.start, now)
            end = now if stretch is self.stretches[-1] and now - stretch.end <= _MOST_LAG else stretch.end
            if start > at:
                yield Gap(at, start, partial=False)
            if not stretch.whole and min(end, now) > max(start, at):
                yield Gap(max(start, at), min(end, now), partial=True)
            at = max(at, start, min(end, now))
        if at < now:
            yield Gap(at, now, partial=False)

    def shielded_hours(self, since: float) -> float:
        return sum(seconds for hour, seconds in self.shielded_seconds.items() if hour + _HOUR > since) / _HOUR
