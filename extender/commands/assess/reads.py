"""Where an assessment reads, and how it does without a detail that cannot be read."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from extender.adapters.history.live_cluster import LiveCluster
from extender.adapters.history.store import History
from extender.errors import ExtenderError

T = TypeVar("T")

# Each has been retried already, so after so many in a row the rest would only take time.
_MOST_FAILURES = 3


class Sources(NamedTuple):
    name: str
    history: History
    live_cluster: LiveCluster | None
    notes: list[str]  # what could not be read; `history` and `live_cluster` add to it
    cluster: str | None = None  # its name


class OptionalReads:
    def __init__(self, notes: list[str]) -> None:
        self._notes = notes
        self._failures_in_a_row: Counter[str] = Counter()

    def read(self, what: str, call: Callable[[], T]) -> T | None:
        """Returns None if the call fails. The failure is noted once for each `what`."""
        if self._failures_in_a_row[what] >= _MOST_FAILURES:
            return None
        try:
            found = call()
        except ExtenderError as error:
            if what not in self._failures_in_a_row:
                self._notes.append(f"{what} could not be read: {error}.")
            self._failures_in_a_row[what] += 1
            return None
        if what in self._failures_in_a_row:
            self._failures_in_a_row[what] = 0
        return found
