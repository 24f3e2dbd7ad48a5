"""The summary that `incidents` prints, and the sections that it shares with the page."""

from collections.abc import Iterator, Mapping, Sequence

from extender.commands.incidents.records import IncidentReport, Unwatched
from extender.policy.incidents.record import Incident, Result
from extender.policy.incidents.summary import NOT_ENOUGH, ObstacleCount, Selection, Summary, WorkloadTotals
from extender.policy.words import duration, plural, some, when
from extender.present.changes import change_in_words, details_of
from extender.present.document import (
    NOTHING,
    Block,
    Document,
    Entry,
    Headline,
    Section,
    Span,
    Text,
    and_more,
    cpus,
    table_section,
)
from extender.present.incident_table import incident_table, linked
from extender.present.obstacles import obstacle_in_words, remedy_in_words
from extender.present.terminal import MOST_ROWS


def summary(report: IncidentReport, selection: Selection) -> Document:
    sections = Sections(report, selection, anchors={})
    yield from sections.header()
    yield from sections.incidents(MOST_ROWS)
    yield from sections.workloads(MOST_ROWS)
    yield from sections.obstacles()
    yield from _changes(report)


class Sections:
    def __init__(self, report: IncidentReport, selection: Selection, anchors: Mapping[str, str]) -> None:
        """`anchors` says where a page describes each workload."""
        self._report = report
        self._selection = selection
        self._anchors = anchors
        self._worst_first = selection.worst_first(report.incidents)

    def header(self) -> Document:
        report, totals = self._report, self._report.summary
        sentences = [*_missing(report), _totals_in_words(report, self._selection), *self._the_worst()]
        colour = "green" if report.unwatched == [] and not (totals.ended or report.notes) else "yellow"
        yield Headline(" ".join(sentences), "" if totals.open or report.unstored else colour)
        yield from _what_would_help(totals)
        yield Span(
            f"The cluster {report.cluster}, from {when(report.since)} to {when(report.until)} UTC.", "dim"
        )
        yield from (Span(note, "yellow") for note in (*_gaps_in_words(report), *report.notes))

    def incidents(self, most_rows: int) -> Document:
        if ongoing := [incident for incident in self._worst_first if incident.result == Result.OPEN]:
            yield Section("Open now", self._table(ongoing, most_rows), anchor="open")
        if over := [incident for incident in self._worst_first if incident.result != Result.OPEN]:
            about = "Those that are over, by how long services starved."
            yield Section("The worst incidents", self._table(over, most_rows), about, "worst")

    def workloads(self, most_rows: int | None) -> Document:
        totals = self._report.summary
        if totals.sufferers:
            about = "They had to wait for a CPU, which their users feel as slowness. The longest first."
            yield self._workload_table(
                "Who starved because of others", about, ["Starved for"], totals.sufferers, most_rows
            )
        if totals.causes:
            about = "They used more than they request while services starved, which may include themselves."
            yield self._workload_table(
                "Who caused it", about, ["Starving caused", "Starved itself"], totals.causes, most_rows
            )

    def obstacles(self) -> Document:
        totals = self._report.summary
        if totals.obstacles:
            yield table_section(
                "What stood in the way",
                "Each incident that is still open, or that ended without our help, is under one obstacle. "
                "The example is from the worst of them.",
                ["Obstacle", "Incidents", "Example, and what would lift it"],
                [[found.reason, f"{found.incidents:,}", _obstacle(found)] for found in totals.obstacles],
                most_rows=None,
            )

    def _the_worst(self) -> Iterator[str]:
        for worst in self._worst_first[:1]:
            own = [part for part in worst.starved if self._selection.has_workload(part.workload)]
            seconds, who = self._selection.starved_seconds(worst), "services"
            if longest := max(own or worst.starved, key=lambda part: part.seconds, default=None):
                seconds, who = min(seconds, longest.seconds), longest.workload
            where = f"from {when(worst.start)} on {worst.node}"
            if seconds:
                yield f"In the worst, {who} starved for {duration(seconds)}, {where}."

    def _table(self, incidents: Sequence[Incident], most_rows: int) -> list[Block]:
        table = incident_table(incidents[:most_rows], self._selection.starved_seconds, self._anchors)
        return [table, *and_more(len(incidents) - most_rows, "-o json")]

    def _workload_table(
        self,
        title: str,
        about: str,
        times: list[str],
        workloads: Sequence[WorkloadTotals],
        most_rows: int | None,
    ) -> Section:
        rows: list[list[Text]] = [
            [
                linked(totals.workload, self._anchors),
                duration(totals.starved_seconds),
                *(
                    [duration(own) if own else NOTHING]
                    if (own := totals.own_starved_seconds) is not None
                    else []
                ),
                f"{totals.incidents:,}",
                cpus(totals.demand),
                cpus(totals.request) if totals.request else NOTHING,
                cpus(totals.suggested_request),
            ]
            for totals in workloads
        ]
        headers = ["Workload", *times, "Incidents", "CPUs needed", "CPUs requested", "CPUs to request"]
        return table_section(
            title, f"{about} The CPUs are those of its worst pod, as a median.", headers, rows, most_rows
        )


def _missing(report: IncidentReport) -> Iterator[str]:
    if report.unstored:
        missing = plural(report.unstored, "more incident")
        yield f"The record is incomplete, as evict had {missing} to store at its last write."


def _totals_in_words(report: IncidentReport, selection: Selection) -> str:
    totals = report.summary
    if not totals.incidents:
        return _no_incident(report, selection)
    share = f"{totals.relieved:,} of {plural(totals.incidents, 'incident')}"
    text = f"{share} ({100 * totals.relieved // totals.incidents}%) relieved"
    if totals.median_seconds_to_relief is not None:
        text += f", in a median of {duration(totals.median_seconds_to_relief)}"
    rest = {"ended otherwise": totals.ended, "still open": totals.open}
    text += "".join(f"; {count:,} {what}" for what, count in rest.items() if count)
    starved = duration(totals.starved_seconds)
    if chosen := ", ".join([*selection.namespaces, *selection.workloads]):
        return f"{text}. Workloads of {chosen} starved, or made others starve, for {starved} in all."
    return f"{text}. Services starved for {starved} in all."


def _no_incident(report: IncidentReport, selection: Selection) -> str:
    period = (report.until - report.since).total_seconds()
    if report.unwatched is None:
        return "No incident is on record, but there is no telling whether anything was recording."
    if not report.unwatched and selection.nodes:
        return (
            "No incident is on record for such a node. We know only that the cluster as a whole was watched."
        )
    if not report.unwatched:
        return f"There was no incident in these {duration(period)}, all of which were watched."
    if period <= sum(gap.seconds for gap in report.unwatched if not gap.partial):
        return "Nothing was watched in this period, so there is no telling whether services starved."
    watched = duration(max(0.0, period - sum(gap.seconds for gap in report.unwatched)))
    return f"No incident is on record, but only {watched} of these {duration(period)} were watched in full."


def _what_would_help(totals: Summary) -> Iterator[str]:
    if totals.only_rehearsed:
        yield f"Mode evict would have relieved {totals.only_rehearsed:,} more."
    for found in totals.would_help:
        actions = " or ".join(found.actions)
        yield f"Adding {actions} to eviction.actions would have relieved {found.incidents:,} more."


def _gaps_in_words(report: IncidentReport) -> Iterator[str]:
    gaps = report.unwatched or []
    dark = [gap for gap in gaps if not gap.partial]
    if len(dark) == 1 and dark[0].start == report.since and dark[0].end < report.until:
        yield f"In this period, watching began at {when(dark[0].end)}. Earlier incidents may be missing."
    elif dark:
        yield f"Not known to have been watched: {_times(dark)}. Incidents may be missing from that time."
        if dark[-1].end == report.until:
            yield "Nothing is being recorded now, so open incidents may be over. See what `doctor` says."
    if partial := [gap for gap in gaps if gap.partial]:
        yield f"Some nodes had no report for {_times(partial)}."


def _times(gaps: Sequence[Unwatched]) -> str:
    longest = sorted(gaps, key=lambda gap: -gap.seconds)
    times = some([f"from {when(gap.start)} to {when(gap.end)}" for gap in longest], 2)
    return f"{duration(sum(gap.seconds for gap in gaps))}, {times}"


def _obstacle(found: ObstacleCount) -> str:
    if found.example:
        return f"{obstacle_in_words(found.example)} {remedy_in_words(found.example)}"
    if found.reason == NOT_ENOUGH:
        return "Nothing blocked us. We acted, but did not see our action end the starving."
    return "Nothing blocked us, but we had not acted when we last saw it."


def _changes(report: IncidentReport) -> Document:
    changes, kept = report.changes[:MOST_ROWS], report.no_changes[:MOST_ROWS]
    entries = [
        Entry(f"{found.workload}: {change_in_words(found)}.", list(details_of(found))) for found in changes
    ]
    entries += [Entry(f"{left.workload}: no patch.", [left.reason]) for left in kept]
    if entries:
        more = and_more(len(report.changes) + len(report.no_changes) - len(entries), "--html or -o json")
        yield Section("What to change", [*entries, *more])
