"""What `-o json` prints. The terminal and the page are drawn from the same record."""

from datetime import datetime

from extender.policy.assess.advice import Change, NoChange
from extender.policy.incidents.record import Incident
from extender.policy.incidents.summary import Summary
from extender.present.records import Record


class Unwatched(Record, frozen=True, kw_only=True):
    start: datetime
    end: datetime
    partial: bool  # it was watched, but not on every node

    @property
    def seconds(self) -> float:
        return (self.end - self.start).total_seconds()


class IncidentReport(Record, frozen=True, kw_only=True):
    cluster: str
    since: datetime
    until: datetime
    notes: list[str]  # on what it leaves out
    unstored: int  # incidents of any node and workload that were still to be written, and are not counted
    unwatched: list[Unwatched] | None  # None if that cannot be read
    shielded_node_hours: float | None  # of the whole cluster
    summary: Summary
    changes: list[Change]
    no_changes: list[NoChange]
    incidents: list[Incident]  # in order of time
