"""Memory, threads and file descriptors of processes that must keep running."""

import threading
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple, Self

_PERIOD = 2.0
# The growth that still counts as flat. Pools of threads and connections fill on demand.
_SLACK = {"MiB": 8.0, "threads": 2.0, "descriptors": 6.0}


class Trend(NamedTuple):
    process: str
    measure: str
    early: float
    late: float

    @property
    def flat(self) -> bool:
        return self.late - self.early <= _SLACK[self.measure]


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
        """The medians of the second and the last quarter. The first is for warming up."""
        for name, readings in self._readings.items():
            quarter = len(readings) // 4
            for measure in _SLACK if quarter else ():
                values = [each[measure] for each in readings]
                yield Trend(name, measure, median(values[quarter : 2 * quarter]), median(values[-quarter:]))

    def _run(self) -> None:
        while not self._stop.wait(_PERIOD):
            for name, pid in self._pids.items():
                try:
                    self._readings[name].append(read_vitals(pid))
                except (OSError, KeyError):  # a zombie has no VmRSS
                    self.lost.add(name)
