"""The stored incidents: what is still to be written or deleted, and at what pace."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from extender.adapters.kube.client import Client
from extender.adapters.kube.incidents import INCIDENTS, write_incident
from extender.errors import ApiError
from extender.policy.incidents.record import KEPT_FOR, MOST_INCIDENTS, Incident

# Figures change with every report, and are written this seldom. News is written at once.
_REFRESH_SECONDS = 30.0
_WRITES_A_SECOND = 10


class Pace:
    """Allows at most so many in a second."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._second = self._spent = 0

    def allows(self) -> bool:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._spent = second, 0
        self._spent += 1
        return self._spent <= self._rate


class _Stored(NamedTuple):
    node: str
    end: float  # infinity while it is open

    @classmethod
    def of(cls, incident: Incident) -> "_Stored":
        return cls(incident.node, incident.end.timestamp() if incident.end else math.inf)


class _Waiting(NamedTuple):
    incident: Incident
    due: float  # by the monotonic clock


class Archive:
    """One thread notes incidents, and another flushes them. The lock is never held during a call."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._pace = Pace(_WRITES_A_SECOND)
        self._lock = threading.Lock()
        self._has_failed = False  # the last write
        # Both are by the incident's name.
        self._stored: dict[str, _Stored] = {}
        self._waiting: dict[str, _Waiting] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def is_stuck(self) -> bool:
        """Whether incidents wait that the API server has not taken."""
        return self._has_failed and bool(self._waiting)

    def nodes(self) -> set[str]:
        """Returns the nodes that have a stored incident."""
        with self._lock:
            return {stored.node for stored in self._stored.values()}

    def adopt(self, stored: Iterable[Incident]) -> None:
        """What we had of their nodes was made without knowing them, and could take their names."""
        with self._lock:
            self._stored |= {incident.name: _Stored.of(incident) for incident in stored}
            nodes = {known.node for known in self._stored.values()}
            self._waiting = {
                name: waiting for name, waiting in self._waiting.items() if waiting.incident.node not in nodes
            }

    def note(self, old: Incident | None, new: Incident) -> None:
        due = time.monotonic() + (_REFRESH_SECONDS if old and _gist(old) == _gist(new) else 0.0)
        with self._lock:
            earlier = self._waiting.get(new.name)
            self._waiting[new.name] = _Waiting(new, min(due, earlier.due) if earlier else due)
            if len(self._waiting) > MOST_INCIDENTS:
                del self._waiting[next(iter(self._waiting))]

    def flush(self, may_write: Callable[[], bool]) -> None:
        """Writes what is due and then deletes what has expired, for as long as the pace allows."""
        while may_write():
            incident = self._next_due()
            expired = None if incident else self._next_expired()
            if not ((incident or expired) and self._pace.allows()):
                return
            if incident:
                self._write(incident)
            elif expired:
                self._delete(expired)

    def _next_due(self) -> Incident | None:
        """New incidents go first, unless the record is full of open ones."""
        now = time.monotonic()
        with self._lock:
            has_room = len(self._stored) < MOST_INCIDENTS or self._oldest() is not None
            due = [
                (name in self._stored, waiting.due, name)
                for name, waiting in self._waiting.items()
                if waiting.due <= now and (has_room or name in self._stored)
            ]
            return self._waiting[min(due)[-1]].incident if due else None

    def _next_expired(self) -> str | None:
        clock, oldest = self._client.clock, self._oldest()
        if oldest and self._stored[oldest].end < clock.now() - KEPT_FOR and clock.is_steady():
            return oldest
        return None

    def _oldest(self) -> str | None:
        """Returns the name of the stored incident that ended first, or None if none has ended."""
        ended = [(stored.end, name) for name, stored in self._stored.items() if stored.end < math.inf]
        return min(ended)[1] if ended else None

    def _write(self, incident: Incident) -> None:
        """Room is made first, so that the cap holds throughout."""
        name = incident.name
        if name not in self._stored and len(self._stored) >= MOST_INCIDENTS and (oldest := self._oldest()):
            self._delete(oldest)
        with self._lock:
            # It may be there even if no reply comes. If it is refused, it must not hold up the others.
            if waiting := self._waiting.get(name):
                incident = waiting.incident
                self._waiting[name] = _Waiting(incident, time.monotonic() + _REFRESH_SECONDS)
            self._stored[name] = _Stored.of(incident)
            backlog = len(self._waiting.keys() - self._stored.keys())
        try:
            write_incident(self._client, incident, backlog)
        except ApiError:
            self._has_failed = True
            raise
        self._has_failed = False
        with self._lock:
            if (waiting := self._waiting.get(name)) and waiting.incident is incident:
                del self._waiting[name]

    def _delete(self, name: str) -> None:
        self._client.delete(INCIDENTS.path(name))
        with self._lock:
            del self._stored[name]


def _gist(incident: Incident) -> object:
    obstacle = incident.obstacle and incident.obstacle.reason
    return incident.result, incident.actions, incident.relieved_by, incident.settled, obstacle
