"""The page of `incidents --html`: the summary, each day, and a section for every workload."""

import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta

from extender.commands.incidents.records import IncidentReport
from extender.commands.incidents.view import Sections
from extender.policy.diagnose.causes import OUTSIDE_PODS
from extender.policy.incidents.record import KEPT_FOR, Incident, Result
from extender.policy.incidents.summary import Selection
from extender.policy.relief.actions import ACTIONS
from extender.policy.words import duration, plural, sentence
from extender.present.changes import ABOUT_CHANGES, change_in_words, details_of
from extender.present.document import (
    Block,
    Document,
    Entry,
    Facts,
    Figures,
    Section,
    ShellCommand,
    Span,
    Text,
)
from extender.present.incident_table import incident_table

_WORST_INCIDENTS = 10
_INCIDENTS_OF_A_WORKLOAD = 3
_BAR_CELLS = 16
_RESULT_STYLES = {Result.RELIEVED: "green", Result.ENDED: "dim", Result.OPEN: "red"}


def document(report: IncidentReport, selection: Selection) -> Document:
    by_workload = _incidents_by_workload(report, selection)
    anchors = {workload: f"workload-{index}" for index, workload in enumerate(by_workload)}
    sections = Sections(report, selection, anchors)
    yield from sections.header()
    if report.incidents:
        yield Figures(list(_figures(report)))
    yield from sections.incidents(_WORST_INCIDENTS)
    yield _day_by_day(report)
    if not report.incidents:
        return
    yield from sections.obstacles()
    yield _our_actions(report)
    yield from sections.workloads(most_rows=None)
    advice = _advice_by_workload(report)
    entries = [
        Entry(name, [*_part_in(name, incidents, report, anchors), *advice[name]], anchors[name])
        for name, incidents in by_workload.items()
    ]
    yield Section("Each workload", entries, f"In the order of their names. {ABOUT_CHANGES}", "workloads")


def _figures(report: IncidentReport) -> Iterator[tuple[str, str]]:
    totals = report.summary
    yield plural(totals.incidents, "incident"), "in which a service was short of CPU"
    yield f"{totals.relieved:,} relieved", "by pressure-extender"
    median, longest = totals.median_seconds_to_relief, totals.most_seconds_to_relief
    if median is not None and longest is not None:
        yield duration(median), f"to relief, and {duration(longest)} at most"
    yield duration(totals.starved_seconds), "starved, summed over nodes"


def _day_by_day(report: IncidentReport) -> Section:
    """An incident that began before the period counts on its first day."""
    first = max(report.since, report.until - timedelta(seconds=KEPT_FOR)).date()
    last = report.until.date()
    days = {first + timedelta(offset): Counter[Result]() for offset in range((last - first).days + 1)}
    for incident in report.incidents:
        days[min(max(incident.start.date(), first), last)][incident.result] += 1
    most = max(results.total() for results in days.values())
    bars = [
        (f"{day:%a %m-%d}", _day(results, most, _unwatched_on(day, report))) for day, results in days.items()
    ]
    about = "Incidents: green were relieved by us, grey ended otherwise, and red are still open."
    return Section("Day by day", [Facts(bars)], about, "days")


def _unwatched_on(day: date, report: IncidentReport) -> str:
    """Returns an empty text if all of the day that is within the period was watched."""
    if report.unwatched is None:
        return "not known to have been watched"
    midnight = datetime.combine(day, time(), UTC)
    start, end = max(midnight, report.since), min(midnight + timedelta(1), report.until)
    parts = [(min(gap.end, end) - max(gap.start, start), gap.partial) for gap in report.unwatched]
    overlaps = [(length.total_seconds(), partial) for length, partial in parts if length > timedelta()]
    if sum(seconds for seconds, partial in overlaps if not partial) >= (end - start).total_seconds():
        return "not known to have been watched"
    unseen = sum(seconds for seconds, _ in overlaps)
    return f"{duration(unseen)} not watched in full" if unseen else ""


def _day(results: Counter[Result], most: int, unwatched: str) -> Text:
    if not results:
        return Span(unwatched, "yellow") if unwatched else "none"
    parts = (
        Span("█" * math.ceil(_BAR_CELLS * results[result] / most), style)
        for result, style in _RESULT_STYLES.items()
    )
    share = f" {results[Result.RELIEVED]} of {results.total()} relieved"
    return (*parts, share, Span(f"; {unwatched}" if unwatched else "", "yellow"))


def _our_actions(report: IncidentReport) -> Section:
    counts = Counter(
        name
        for incident in report.incidents
        for name in {step.action for step in incident.actions if step.took_place}
    )
    facts: list[tuple[str, Text]] = [
        (f"{action.words.past.title()}, in {counts[name]:,}", action.words.meaning)
        for name, action in ACTIONS.items()
    ]
    blocks: list[Block] = [Facts(facts)]
    if report.shielded_node_hours is not None:
        blocks.append(
            f"While we watched, shields held nodes for {report.shielded_node_hours:,.1f} node-hours in the "
            "whole cluster. That is the most that they can have cost, as those nodes still ran their pods."
        )
    return Section(
        "What our actions mean", blocks, "Each with the number of incidents in which we took it.", "actions"
    )


def _incidents_by_workload(report: IncidentReport, selection: Selection) -> dict[str, list[Incident]]:
    found = defaultdict(list)
    for incident in report.incidents:
        for workload in incident.workloads - {OUTSIDE_PODS, ""}:
            if selection.has_workload(workload):
                found[workload].append(incident)
    return dict(sorted(found.items()))


def _part_in(
    workload: str, incidents: Sequence[Incident], report: IncidentReport, anchors: Mapping[str, str]
) -> Iterator[Block]:
    own = Selection(report.since.timestamp(), workloads=[workload])
    starved = [found for found in incidents if any(part.workload == workload for part in found.sufferers)]
    caused = [found for found in incidents if any(part.workload == workload for part in found.causes)]
    steps = Counter(
        step.action
        for found in incidents
        for step in found.actions
        if step.took_place and step.workload == workload
    )
    done = [f"{ACTIONS[name].words.past} {plural(steps[name], 'time')}" for name in ACTIONS if steps[name]]
    parts = (cause for found in caused for cause in found.causes if cause.workload == workload)
    itself = [cause for cause in parts if cause.starved_seconds is not None]
    bystanding = len(incidents) - len({found.name for found in (*starved, *caused)})
    facts = {
        "Starved by others": plural(len(starved), "incident") if starved else "",
        "Caused": plural(len(caused), "incident") if caused else "",
        "Starved itself in": plural(len(itself), "incident") if itself else "",
        "Only made room in": plural(bystanding, "incident") if bystanding else "",
        "What we did to it": ", ".join(done) or "nothing",
    }
    yield Facts([(label, text) for label, text in facts.items() if text])
    yield incident_table(own.worst_first(incidents)[:_INCIDENTS_OF_A_WORKLOAD], own.starved_seconds, anchors)
    if len(incidents) > _INCIDENTS_OF_A_WORKLOAD:
        yield Span(f"Those are the worst of its {len(incidents):,} incidents. This lists them all:", "dim")
        yield ShellCommand(shlex.join(["pressure-extender", "explain", "workload", workload, "--limit", "0"]))


def _advice_by_workload(report: IncidentReport) -> defaultdict[str, list[Block]]:
    advice: dict[str, list[Block]] = {}
    for left in report.no_changes:
        advice[left.workload] = [(Span("No patch. ", "bold"), left.reason)]
    for change in report.changes:
        advice[change.workload] = [Span(sentence(change_in_words(change)), "bold"), *details_of(change)]
    return defaultdict(lambda: [(Span("No patch. ", "bold"), "A higher request is not called for.")], advice)
