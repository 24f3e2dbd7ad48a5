"""The API server's time, so that no age depends on the clock of a node or of this machine."""

import time
from email.utils import parsedate_to_datetime


class ServerClock:
    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()

    def now(self) -> float:
        return time.monotonic() + self._offset

    def observe(self, date_header: str | None, sent: float, received: float) -> None:
        """Move no further than a reply proves: its date is cut to seconds and was set during the call."""
        try:
            date = parsedate_to_datetime(date_header or "").timestamp()
        except ValueError:
            return
        self._offset = min(max(self._offset, date - received), date + 1 - sent)
