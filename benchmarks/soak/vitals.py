"""Memory, threads and file descriptors of processes that must keep running."""

import threading
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median, median_low
from typing import NamedTuple, Self

_PERIOD = 2.0
_PARTS = 9
# The growth that still counts as flat. Pools of threads and connections fill on demand.
_SLACK = {"MiB": 8.0, "threads": 2.0, "descriptors": 6.0}


class Trend(NamedTuple):
    process: str
    measure: str
    early: float
    late: float
    steady: float = 0.0  # the growth over the whole run, at its median slope

    @property
    def flat(self) -> bool:
        """Memory steps up when a process takes on work, as `evict` does with the Lease. A leak goes on."""
        growth = self.steady if self.measure == "MiB" else self.late - self.early
        return growth <= _SLACK[self.measure]


def trend_of(process: str, measure: str, values: Sequence[float]) -> Trend:
    """From the median of the second quarter to that of the last. The first is for warming up."""
    quarter, part = len(values) // 4, len(values) // _PARTS
    levels = [median(values[index * part : (index + 1) * part]) for index in range(_PARTS)]
    steady = _PARTS * median_low(later - earlier for earlier, later in pairwise(levels))
    return Trend(process, measure, median(values[quarter : 2 * quarter]), median(values[-quarter:]), steady)


def read_vitals(pid: int) -> dict[str, float]:
    folder = Path(f"/proc/{pid}")
    fields = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    return {
        "MiB": int(fields["VmRSS"].split()[0]) / 1024,
        "threads": int(fields["Threads"]),
        "descriptors": len(list((folder / "fd").iterdir())),
    }


class Vitals:
    def __init__(self, pids: dict[str, int]) -> None:
        self.lost: set[str] = set()
        self._pids = pids
        self._readings: dict[str, list[dict[str, float]]] = {name: [] for name in pids}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def trends(self) -> Iterator[Trend]:
        for name, readings in self._readings.items():
            for measure in _SLACK if len(readings) >= _PARTS else ():
                yield trend_of(name, measure, [each[measure] for each in readings])

    def _run(self) -> None:
        while not self._stop.wait(_PERIOD):
            for name, pid in self._pids.items():
                try:
                    self._readings[name].append(read_vitals(pid))
                except (OSError, KeyError):  # a zombie has no VmRSS
                    self.lost.add(name)
