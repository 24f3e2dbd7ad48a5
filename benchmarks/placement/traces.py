"""CPU and memory series, grouped by the job that they belong to."""

import csv
import gzip
import io
import math
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from extender.errors import ExtenderError
from extender.policy.arrays import Floats

_COLUMNS = ("workload", "replica", "seconds", "cpu_percent")
_MEMORY = "memory_percent"  # may be left out
_GZIP_MAGIC = b"\x1f\x8b"


class TraceError(ExtenderError):
    """The traces cannot be used."""


class Series(NamedTuple):
    seconds: Floats
    share: Floats  # of the pod's size
    memory: Floats  # the same; NaN where the file has none


Job = list[Series]
_Point = tuple[float, float | None]


class Traces(NamedTuple):
    name: str
    jobs: list[Job]

    def half(self, tuning: bool) -> list[Job]:
        """Defaults are tuned on every other job, and results are reported on the rest."""
        if tuning and len(self.jobs) < 2:
            raise TraceError(f"{self.name} has one workload, which leaves none to tune on")
        return self.jobs[tuning::2]


def synthetic() -> Traces:
    """A day of 120 jobs: a daily wave and a drift that replicas share, and noise of their own."""
    rng, seconds = np.random.default_rng(0), np.arange(0.0, 86400, 300)
    jobs = []
    for _ in range(120):
        wave = rng.uniform(0, 0.3) * np.sin(2 * np.pi * (seconds / 86400 + rng.random()))
        shared = rng.lognormal(np.log(0.19), 0.5) * np.exp(wave + rng.normal(0, 0.015, len(seconds)).cumsum())
        own = rng.lognormal(0, rng.uniform(0.02, 0.15), (rng.integers(1, 11), len(seconds)))
        jobs.append([Series(seconds, np.clip(shared * each, 0.05, 0.9), seconds * np.nan) for each in own])
    return Traces("synthetic", jobs)


def read(path: Path) -> Traces:
    points: defaultdict[str, defaultdict[str, dict[float, _Point]]] = defaultdict(lambda: defaultdict(dict))
    try:
        for line, (workload, replica, seconds, percent, memory) in _rows(_text(path)):
            at, value = _number(seconds, "seconds", line), _number(percent.rstrip("% "), "cpu_percent", line)
            point = value, _number(memory.rstrip("% "), _MEMORY, line) if memory else None
            if points[workload][replica].setdefault(at, point) != point:
                raise TraceError(f"line {line}: a second value for {workload!r}, {replica!r} at {at:g} s")
        if not points:
            raise TraceError("there are no rows under the header")
    except UnicodeError as error:
        raise TraceError(f"{path}: not UTF-8 text; save it as CSV in UTF-8") from error
    except (OSError, EOFError, zlib.error, csv.Error, TraceError) as error:
        raise TraceError(f"{path}: {error}") from error
    jobs = [[_series(job[replica]) for replica in sorted(job)] for _, job in sorted(points.items())]
    return Traces(path.name, jobs)


def _text(path: Path) -> str:
    data = path.read_bytes()
    return (gzip.decompress(data) if data.startswith(_GZIP_MAGIC) else data).decode("utf-8-sig")


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """The header is the first line that names every column, and it shows the delimiter."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        headers = (["_".join(cell.lower().split()) for cell in row] for row in reader)
        if header := next((names for names in headers if set(_COLUMNS) <= set(names)), None):
            break
    else:
        raise TraceError(f"no header with the columns {', '.join(_COLUMNS)}")
    positions = [header.index(column) for column in _COLUMNS]
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells[len(header) :]):
            raise TraceError(f"line {reader.line_num}: more values than the header has columns")
        if any(cells):
            wanted = [cells[position] if position < len(cells) else "" for position in positions]
            if "" in wanted:
                raise TraceError(f"line {reader.line_num}: no value for {_COLUMNS[wanted.index('')]}")
            yield reader.line_num, [*wanted, dict(zip(header, cells, strict=False)).get(_MEMORY, "")]


def _number(text: str, column: str, line: int) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise TraceError(f"line {line}: {column} is {text!r}; write a number from 0 up, such as 1200.5")
    return value


def _series(points: dict[float, _Point]) -> Series:
    seconds, cpu, memory = np.array([(at, *point) for at, point in sorted(points.items())], float).T
    return Series(seconds, cpu / 100, memory / 100)
