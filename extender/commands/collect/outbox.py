"""Reports waiting to be written, so that a slow API server does not hold up the next poll."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from prometheus_client import Counter, Gauge

from extender.adapters.backoff import Backoff
from extender.errors import ApiError
from extender.policy.cluster.report import PressureStatus
from extender.policy.load.publishing import Reason

log = logging.getLogger(__name__)

_WRITERS = 4
# A report's age counts from its write, so one that waited longer would pass for fresher than it is.
_LONGEST_WAIT = 30.0
_FAILED = Counter("pressure_extender_collect_failed_writes", "NodePressure writes that failed.")
_WAITING = Gauge("pressure_extender_collect_waiting_reports", "Reports that are due and not yet written.")


class Letter(NamedTuple):
    node: str
    node_uid: str
    status: PressureStatus
    reason: Reason
    posted_at: float  # monotonic


class Outbox:
    """Holds each node's newest letter. Those of hot nodes and changed levels go first."""

    def __init__(self, write: Callable[[Letter], None]) -> None:
        self._write = write
        self._urgent: OrderedDict[str, Letter] = OrderedDict()
        self._routine: OrderedDict[str, Letter] = OrderedDict()
        self._in_flight: set[str] = set()
        self._changed = threading.Condition()
        self._threads = [
            threading.Thread(target=self._run, name="writer", daemon=True) for _ in range(_WRITERS)
        ]

    def start(self) -> None:
        _WAITING.set_function(self.__len__)
        for thread in self._threads:
            thread.start()

    def alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def __len__(self) -> int:
        return len(self._urgent) + len(self._routine) + len(self._in_flight)

    def post(self, letter: Letter) -> None:
        """A letter that replaces another keeps its place in the line."""
        urgent = letter.reason == "level" or letter.status.level != "Normal"
        queue, other = (self._urgent, self._routine) if urgent else (self._routine, self._urgent)
        with self._changed:
            other.pop(letter.node, None)
            queue[letter.node] = letter
            self._changed.notify()

    def withdraw(self, node: str) -> None:
        with self._changed:
            self._urgent.pop(node, None)
            self._routine.pop(node, None)

    def _run(self) -> None:
        backoff = Backoff()
        while True:
            letter = self._take()
            try:
                if time.monotonic() - letter.posted_at <= _LONGEST_WAIT:
                    self._write(letter)
            except ApiError as error:
                _FAILED.inc()
                log.warning("cannot publish the pressure of %s: %s", letter.node, error)
                # A refusal will not change by asking again; the node's next sample tries anew.
                self._finish(letter, again=error.transient)
                time.sleep(backoff.next_delay(error.retry_after))
            else:
                self._finish(letter, again=False)
                backoff.reset()

    def _take(self) -> Letter:
        """Never a node that is being written, as its two writes could land out of order."""
        with self._changed:
            while True:
                for queue in (self._urgent, self._routine):
                    if node := next((node for node in queue if node not in self._in_flight), None):
                        self._in_flight.add(node)
                        return queue.pop(node)
                self._changed.wait()

    def _finish(self, letter: Letter, again: bool) -> None:
        with self._changed:
            self._in_flight.discard(letter.node)
            if again and letter.node not in self._urgent and letter.node not in self._routine:
                self._routine[letter.node] = letter  # at the back, behind nodes that may succeed
            self._changed.notify()
