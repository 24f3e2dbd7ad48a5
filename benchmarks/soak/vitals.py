"""Memory, threads and file descriptors of processes that must keep running."""

import json
import time
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median, median_low
from typing import NamedTuple, Self

_PARTS = 9
# The growth that still counts as flat. Pools of threads and connections fill on demand.
_MEMORY_SLACK = {"heap MiB": 4.0, "objects": 50_000.0}
_POOL_SLACK = {"threads": 2.0, "descriptors": 6.0}


class Trend(NamedTuple):
    process: str
    measure: str
    early: float
    late: float
    steady: float = 0.0  # the growth over the whole run, at its median slope

    @property
    def flat(self) -> bool:
        """Memory steps up when a process takes on work, as `evict` does with the Lease. A leak goes on."""
        if self.measure in _MEMORY_SLACK:
            return self.steady <= _MEMORY_SLACK[self.measure]
        return self.measure not in _POOL_SLACK or self.late - self.early <= _POOL_SLACK[self.measure]


def trend_of(process: str, measure: str, values: Sequence[float]) -> Trend:
    """From the median of the second quarter to that of the last. The first is for warming up."""
    quarter, part = len(values) // 4, len(values) // _PARTS
    levels = [median(values[index * part : (index + 1) * part]) for index in range(_PARTS)]
    steady = _PARTS * median_low(later - earlier for earlier, later in pairwise(levels))
    return Trend(process, measure, median(values[quarter : 2 * quarter]), median(values[-quarter:]), steady)


class Probe(NamedTuple):
    folder: Path
    period: float = 5.0

    @property
    def environment(self) -> dict[str, str]:
        return {
            "PYTHONPATH": str(Path(__file__).with_name("probe")),
            "VITALS_FOLDER": str(self.folder),
            "VITALS_PERIOD": str(self.period),
            # What a thread has freed and keeps for its next malloc would count as in use.
            "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
        }

    def readings(self, pid: int) -> list[dict[str, float]]:
        path = self.folder / f"{pid}.vitals"
        *whole_lines, _ = (path.read_text() if path.exists() else "").split("\n")
        return [json.loads(line) for line in whole_lines]


class Vitals:
    def __init__(self, probe: Probe, pids: dict[str, int]) -> None:
        self.lost: set[str] = set()
        self._probe, self._pids = probe, pids
        self._readings: dict[str, list[dict[str, float]]] = {}

    def __enter__(self) -> Self:
        self._before = {name: len(self._probe.readings(pid)) for name, pid in self._pids.items()}
        return self

    def __exit__(self, *_: object) -> None:
        ends = {name: len(self._probe.readings(pid)) for name, pid in self._pids.items()}
        time.sleep(3 * self._probe.period)
        for name, pid in self._pids.items():
            readings = self._probe.readings(pid)
            self._readings[name] = readings[self._before[name] : ends[name]]
            if len(readings) == ends[name]:
                self.lost.add(name)

    def trends(self) -> Iterator[Trend]:
        for name, readings in self._readings.items():
            for measure in readings[0] if len(readings) >= _PARTS else ():
                yield trend_of(name, measure, [each[measure] for each in readings])
