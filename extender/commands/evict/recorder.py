"""Keeping incidents and peaks.

One thread looks at the cluster, and another writes incidents. So relief waits for neither, and the writes
keep their pace however long planning and Events take.
"""

import logging
import time
from collections.abc import Callable

from extender.adapters.kube.client import Client, ignoring
from extender.adapters.kube.incidents import INCIDENTS
from extender.adapters.kube.leadership import Leadership
from extender.adapters.kube.leases import LEASE_NAME, is_held
from extender.commands.evict import incident_metrics
from extender.commands.evict.archive import Archive
from extender.commands.evict.owners import Owners
from extender.commands.evict.peak_keeper import PeakKeeper
from extender.commands.evict.watch_keeper import WatchKeeper
from extender.errors import ApiError
from extender.policy.incidents.tracker import IncidentTracker
from extender.policy.relief.planner import Plan

log = logging.getLogger(__name__)

# A call that failed. In sample periods.
_RETRY_AFTER = 6
_WATCHED = "the times that are watched"
WRITE_PERIOD = 0.2  # several in a second, so that each second's writes are used


class Recorder:
    """The leader of `evict` records. That of a dry run does so only while there is no other."""

    def __init__(
        self, client: Client, leadership: Leadership, latest_plan: Callable[[], Plan | None]
    ) -> None:
        self._client = client
        self._leadership = leadership
        self._latest_plan = latest_plan
        self._looked_at = 0.0
        self._term: _Term | None = None

    def one_pass(self) -> None:
        plan = self._latest_plan()
        if not self._leadership.held() or (plan and plan.snapshot.dry_run and self._is_outranked()):
            self._term = None
            incident_metrics.observe(IncidentTracker(), 0)
        elif plan and plan.now != self._looked_at:
            if self._term is None or self._term.number != self._leadership.term:
                self._term = _Term(self._client, self._leadership.term)
            self._looked_at = plan.now
            self._term.look(plan)

    def write_pass(self) -> None:
        leadership = self._leadership
        if term := self._term:
            term.write(lambda: self._term is term and leadership.held() and leadership.term == term.number)

    def conclude(self) -> None:
        """On a clean stop, while we still lead."""
        if (term := self._term) and self._leadership.held():
            term.attempt("peaks", term.peaks.store, 0.0)
            term.attempt(_WATCHED, term.watched.store, 0.0)

    def _is_outranked(self) -> bool:
        with ignoring(403):
            return is_held(self._client, LEASE_NAME)
        return False


class _Term:
    """What we know holds only while we lead, as the next leader writes the same objects."""

    def __init__(self, client: Client, number: int) -> None:
        self.number = number
        self._client = client
        self._tracker, self._archive, self._owners = IncidentTracker(), Archive(client), Owners(client)
        self._read = False
        self._pause = 0.0  # after a call that failed
        self.peaks = PeakKeeper(client)
        self.watched = WatchKeeper(client)
        # By what is stored: the status of the last call that failed, and until when to wait.
        self._failed: dict[str, tuple[int, float]] = {}

    def look(self, plan: Plan) -> None:
        """Metrics and Events go on while nothing can be stored."""
        snapshot, now = plan.snapshot, plan.now
        self._pause = pause = _RETRY_AFTER * snapshot.cluster.config.load.sample_period
        if not self._read:
            self.attempt("incidents", self._recall, pause)
        for old, new in self._tracker.observe(plan, self._archive.nodes()):
            incident_metrics.changed(old, new)
            self._archive.note(old, new)
        incident_metrics.observe(self._tracker, len(self._archive))
        self.attempt("peaks", lambda: self.peaks.look(snapshot.cluster, now), pause)
        if self._read and not self._archive.is_stuck:
            self.attempt(_WATCHED, lambda: self.watched.look(snapshot.cluster, now), pause)
        self._owners.tell(self._tracker, snapshot, now)

    def write(self, may_write: Callable[[], bool]) -> None:
        if self._read:
            self.attempt("incidents", lambda: self._archive.flush(may_write), self._pause)

    def _recall(self) -> None:
        stored = list(INCIDENTS.list(self._client))
        self._archive.adopt(stored)
        for incident in self._tracker.adopt(stored):
            self._archive.note(None, incident)
        self._read = True

    def attempt(self, what: str, call: Callable[[], object], pause: float) -> None:
        status, until = self._failed.get(what, (None, 0.0))
        if time.monotonic() < until:
            return
        try:
            call()
        except ApiError as error:
            self._failed[what] = error.status, time.monotonic() + max(pause, error.retry_after)
            if error.status != status:
                log.warning("%s are not recorded: %s", what, error)
