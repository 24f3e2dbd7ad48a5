"""Incidents as a table, for `incidents` and `explain`."""

from collections.abc import Callable, Mapping, Sequence

from extender.policy.incidents.record import Incident, Participant, Result
from extender.policy.words import duration, when
from extender.present.answers import ANYONE, our_part
from extender.present.document import NOTHING, Column, Span, Table, Text, joined

_MOST_NAMED = 3
_RESULTS = {Result.OPEN: "Still open.", Result.RELIEVED: "Relieved.", Result.ENDED: "Ended, but not by us."}
_COLUMNS = [
    Column("Start (UTC)"),
    Column("Node", wraps=True),
    Column("Starved for"),
    Column("Who starved", wraps=True),
    Column("Main cause", wraps=True),
    Column("Result", wraps=True, own_line=True),
]


def incident_table(
    incidents: Sequence[Incident],
    seconds_of: Callable[[Incident], int] = lambda incident: incident.starved_seconds,
    anchors: Mapping[str, str] | None = None,
) -> Table:
    """`anchors` says where a page describes each workload."""
    return Table(_COLUMNS, [_row(incident, seconds_of(incident), anchors or {}) for incident in incidents])


def linked(workload: str, anchors: Mapping[str, str]) -> Span:
    return Span(ANYONE.name(workload), link=anchors.get(workload))


def _row(incident: Incident, seconds: int, anchors: Mapping[str, str]) -> list[Text]:
    return [
        when(incident.start),
        incident.node,
        duration(seconds),
        _who_starved(incident, anchors),
        _named(incident.causes, 1, anchors) or NOTHING,
        f"{_RESULTS[incident.result]} {our_part(incident)}",
    ]


def _who_starved(incident: Incident, anchors: Mapping[str, str]) -> Text:
    causes = [cause for cause in incident.causes if cause.starved_seconds is not None]
    victims = sorted(incident.sufferers, key=lambda sufferer: -sufferer.seconds)
    named: list[Text] = [(_named(causes, 1, anchors), " (by its own load)")] if causes else []
    if victims:
        named.append(_named(victims, _MOST_NAMED, anchors))
    return joined(", ", named) or NOTHING


def _named(parts: Sequence[Participant], most: int, anchors: Mapping[str, str]) -> Text:
    names = joined(", ", (linked(part.workload, anchors) for part in parts[:most]))
    return (names, f" and {len(parts) - most} more") if len(parts) > most else names
