"""What many incidents add up to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from extender.policy.incidents.record import Incident, Participant, Result
from extender.policy.patterns import is_chosen
from extender.policy.relief.blockers import Obstacle, Reason

# In place of an obstacle, for an incident that had none: we took no action, or we did and it was not the end.
UNHINDERED, NOT_ENOUGH = "none", "not-enough"


class Selection(NamedTuple):
    """The flags that choose incidents. An empty list of patterns selects everything."""

    since: float = 0.0
    nodes: Sequence[str] = ()
    namespaces: Sequence[str] = ()
    workloads: Sequence[str] = ()

    def has(self, incident: Incident) -> bool:
        recent = incident.end is None or incident.end.timestamp() >= self.since
        concerned = not (self.namespaces or self.workloads) or any(map(self.has_workload, incident.workloads))
        return recent and is_chosen(incident.node, self.nodes) and concerned

    def has_workload(self, workload: str) -> bool:
        return is_chosen(workload.partition("/")[0], self.namespaces) and is_chosen(workload, self.workloads)

    def starved_seconds(self, incident: Incident) -> int:
        """Returns the time that is the selection's: all of it if it was a cause, and else its own."""
        seconds = _within(incident.starved_seconds, incident.starved_at, self.since)
        is_all = not (self.namespaces or self.workloads)
        if is_all or any(self.has_workload(cause.workload) for cause in incident.causes):
            return seconds
        own = (part for part in incident.sufferers if self.has_workload(part.workload))
        return min(seconds, max((_within(part.seconds, part.seen_at, self.since) for part in own), default=0))

    def worst_first(self, incidents: Iterable[Incident]) -> list[Incident]:
        return sorted(incidents, key=lambda found: (self.starved_seconds(found), found.start), reverse=True)


class WorkloadTotals(Struct, frozen=True, kw_only=True, rename="camel"):
    """A workload as a cause or as a sufferer. The CPUs are one pod's, as a median over incidents."""

    workload: str
    incidents: int
    seconds: int  # in this role
    starved_seconds: int  # in which services starved, as far as that is within the selection
    own_starved_seconds: int | None  # for which a cause starved itself; None for a sufferer
    request: float  # the latest
    usage: float
    demand: float
    suggested_request: float | None


class ObstacleCount(Struct, frozen=True, kw_only=True, rename="camel"):
    reason: str  # a blocker, or else UNHINDERED or NOT_ENOUGH
    incidents: int
    remedy: str
    example: Obstacle | None  # from the worst of these incidents


class WouldHelp(Struct, frozen=True, kw_only=True, rename="camel"):
    """Incidents that any one of these actions would have relieved. No incident is in two of them."""

    actions: tuple[str, ...]
    incidents: int


class Summary(Struct, frozen=True, kw_only=True, rename="camel"):
    incidents: int
    relieved: int
    ended: int
    open: int
    median_seconds_to_relief: float | None
    most_seconds_to_relief: float | None
    starved_seconds: int  # summed over nodes
    causes: list[WorkloadTotals]  # by `starved_seconds`, the longest first
    sufferers: list[WorkloadTotals]
    obstacles: list[ObstacleCount]  # each incident that was not relieved counts once
    would_relieve: dict[str, int]  # how many more, by each action that was off
    would_help: list[WouldHelp]
    only_rehearsed: int  # those that mode evict alone would have relieved


def summarise(
    incidents: Sequence[Incident], selection: Selection, suggested: Mapping[str, float] | None = None
) -> Summary:
    """`incidents` must be in order of time. All causes are listed, but only the selected sufferers.

    `suggested` has the request that is advised for a pod, by workload.
    """
    results = Counter(incident.result for incident in incidents)
    times = [incident.seconds for incident in incidents if incident.result == Result.RELIEVED]
    unrelieved = selection.worst_first(found for found in incidents if found.result != Result.RELIEVED)
    actions = Counter(tuple(sorted(found.would_relieve)) for found in unrelieved if found.would_relieve)
    sufferers = _totals_by_workload(incidents, selection, suggested or {}, cause=False)
    return Summary(
        incidents=len(incidents),
        relieved=results[Result.RELIEVED],
        ended=results[Result.ENDED],
        open=results[Result.OPEN],
        median_seconds_to_relief=median(times) if times else None,
        most_seconds_to_relief=max(times, default=None),
        starved_seconds=sum(map(selection.starved_seconds, incidents)),
        causes=_totals_by_workload(incidents, selection, suggested or {}, cause=True),
        sufferers=[totals for totals in sufferers if selection.has_workload(totals.workload)],
        obstacles=_obstacles(unrelieved),
        would_relieve=dict(
            Counter(name for found in unrelieved for name in found.would_relieve).most_common()
        ),
        would_help=[WouldHelp(actions=names, incidents=count) for names, count in actions.most_common()],
        only_rehearsed=sum(_reason(found) == Reason.MODE and not found.would_relieve for found in unrelieved),
    )


def _within(seconds: int, end: datetime, since: float) -> int:
    """Returns an upper bound, as the record does not say when within an incident services starved."""
    return min(seconds, max(0, round(end.timestamp() - since)))


def _reason(incident: Incident) -> str:
    if incident.obstacle:
        return incident.obstacle.reason
    return NOT_ENOUGH if any(step.took_place for step in incident.actions) else UNHINDERED


def _obstacles(worst_first: Sequence[Incident]) -> list[ObstacleCount]:
    examples = {_reason(incident): incident.obstacle for incident in reversed(worst_first)}
    return [
        ObstacleCount(
            reason=reason,
            incidents=count,
            remedy=found.remedy if (found := examples[reason]) else "",
            example=found,
        )
        for reason, count in Counter(map(_reason, worst_first)).most_common()
    ]


def _totals_by_workload(
    incidents: Iterable[Incident], selection: Selection, suggested: Mapping[str, float], cause: bool
) -> list[WorkloadTotals]:
    found: defaultdict[str, list[Participant]] = defaultdict(list)
    starved: Counter[str] = Counter()
    for incident in incidents:
        for part in incident.causes if cause else incident.sufferers:
            found[part.workload].append(part)
            seconds = _within(part.seconds, part.seen_at, selection.since)
            starved[part.workload] += min(seconds, selection.starved_seconds(incident))
    totals = (
        WorkloadTotals(
            workload=workload,
            incidents=len(parts),
            seconds=sum(part.seconds for part in parts),
            starved_seconds=starved[workload],
            own_starved_seconds=_own_starving(parts, selection.since) if cause else None,
            request=parts[-1].request,
            usage=median(part.usage for part in parts),
            demand=median(part.demand for part in parts),
            suggested_request=suggested.get(workload),
        )
        for workload, parts in found.items()
    )
    return sorted(totals, key=lambda total: (-total.starved_seconds, -total.incidents, total.workload))


def _own_starving(causes: Iterable[Participant], since: float) -> int:
    return sum(_within(cause.starved_seconds or 0, cause.seen_at, since) for cause in causes)
