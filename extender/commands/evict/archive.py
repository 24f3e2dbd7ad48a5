"""The stored incidents: what is still to be written or deleted, and at what pace."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from extender.adapters.kube.client import Client
from extender.adapters.kube.incidents import INCIDENTS, write_incident
from extender.errors import ApiError
from extender.policy.incidents.record import KEPT_FOR, MOST_INCIDENTS, Incident

# Figures change with every report, and are written this seldom. News is written at once.
_REFRESH_SECONDS = 30.0
_WRITES_A_SECOND = 10


class Pace:
    """At most so many in a second."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._second = self._spent = 0

    def allows(self) -> bool:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._spent = second, 0
        self._spent += 1
        return self._spent <= self._rate


class Archive:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._pace = Pace(_WRITES_A_SECOND)
        self._stored: dict[str, float] = {}  # by name: when it ended, or infinity
        self._waiting: dict[str, Incident] = {}
        self._due: dict[str, float] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def adopt(self, stored: Iterable[Incident]) -> None:
        """What we had of their nodes was made without knowing them, and could take their names."""
        nodes = set()
        for each in stored:
            self._stored[each.name] = _end_of(each)
            nodes.add(each.node)
        for name in [name for name, each in self._waiting.items() if each.node in nodes]:
            self._drop(name)

    def note(self, old: Incident | None, new: Incident, now: float) -> None:
        due = now + (_REFRESH_SECONDS if old and _gist(old) == _gist(new) else 0.0)
        self._waiting[new.name], self._due[new.name] = new, min(due, self._due.get(new.name, due))
        if len(self._waiting) > MOST_INCIDENTS:
            self._drop(next(iter(self._waiting)))

    def flush(self, now: float, may_write: Callable[[], bool]) -> None:
        for write in self._writes(now):
            if not (may_write() and self._pace.allows()):
                return
            write()

    def _writes(self, now: float) -> Iterator[Callable[[], None]]:
        """New incidents go first, and room is made before each, so that the cap holds throughout."""
        due = [name for name, at in self._due.items() if at <= now]
        for name in sorted(due, key=lambda name: (name in self._stored, self._due[name])):
            if name not in self._stored and len(self._stored) >= MOST_INCIDENTS:
                oldest = min(self._stored, key=self._stored.__getitem__)
                if self._stored[oldest] == math.inf:
                    continue
                yield partial(self._delete, oldest)
            yield partial(self._write, name, now)
        for name in [name for name, end in self._stored.items() if end < now - KEPT_FOR]:
            yield partial(self._delete, name)

    def _write(self, name: str, now: float) -> None:
        incident = self._waiting[name]
        # It may be there even if no reply comes.
        self._stored[name] = _end_of(incident)
        try:
            write_incident(self._client, incident)
        except ApiError:
            self._due[name] = now + _REFRESH_SECONDS  # one that is refused must not hold up the others
            raise
        self._drop(name)

    def _delete(self, name: str) -> None:
        self._client.delete(INCIDENTS.path(name))
        del self._stored[name]

    def _drop(self, name: str) -> None:
        del self._waiting[name], self._due[name]


def _end_of(incident: Incident) -> float:
    return incident.end.timestamp() if incident.end else math.inf


def _gist(incident: Incident) -> object:
    obstacle = incident.obstacle and incident.obstacle.reason
    return incident.result, incident.actions, incident.relieved_by, incident.settled, obstacle
