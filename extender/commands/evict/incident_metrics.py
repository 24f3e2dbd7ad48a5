"""What the recorder counts. An incident counts once it is settled, as until then it may begin again."""

from collections.abc import Mapping

from prometheus_client import Counter, Gauge, Histogram

from extender.commands.evict.metrics import show_worst
from extender.policy.incidents.record import Incident, Result
from extender.policy.incidents.tracker import IncidentTracker

_INCIDENTS = Counter("pressure_extender_incidents", "Incidents that are over, by their result.", ["result"])
_OPEN = Gauge("pressure_extender_open_incidents", "Incidents that are not over.")
_RELIEF = Histogram(
    "pressure_extender_incident_relief_seconds",
    "From the start of an incident to its relief.",
    buckets=(15, 30, 45, 60, 90, 120, 180, 300, 600, 1800),
)
_STARVED = Counter("pressure_extender_starved_seconds", "Time in which a service starved, summed over nodes.")
_WORKLOADS = Gauge(
    "pressure_extender_workload_starved_seconds",
    "For how long the worst sufferers have starved, in incidents that are open.",
    ["workload"],
)
_UNWRITTEN = Gauge("pressure_extender_unwritten_incidents", "Incidents with changes that are not stored yet.")

# A workload that has been served for this long is shown no more. One whose probe flaps still is.
_SERVED_FOR = 60.0

for _result in (Result.RELIEVED, Result.ENDED):
    _INCIDENTS.labels(_result)


def changed(old: Incident | None, new: Incident) -> None:
    _STARVED.inc(new.starved_seconds - (old.starved_seconds if old else 0))
    if new.settled:
        _INCIDENTS.labels(new.result).inc()
        if new.result == Result.RELIEVED:
            _RELIEF.observe(new.seconds)


def observe(tracker: IncidentTracker, unwritten: int) -> None:
    ongoing = [incident for incident in tracker.latest.values() if incident.end is None]
    _OPEN.set(len(ongoing))
    _UNWRITTEN.set(unwritten)
    sufferers = [
        sufferer
        for incident in ongoing
        for sufferer in incident.starved
        if (incident.seen_at - sufferer.seen_at).total_seconds() < _SERVED_FOR
    ]
    longest: Mapping[str, float] = {
        sufferer.workload: sufferer.seconds for sufferer in sorted(sufferers, key=lambda found: found.seconds)
    }
    show_worst(_WORKLOADS, longest)
