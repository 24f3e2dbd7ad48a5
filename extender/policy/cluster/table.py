"""The nodes as rows of numbers, so that a scheduling call needs no Python loop over them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from extender.policy.arrays import Flags, Floats, Positions, all_set
from extender.policy.cluster.verdicts import Verdict
from extender.policy.config.grouping import Mode
from extender.policy.model.report import UNKNOWN_AFTER


class Row(NamedTuple):
    """One node, as seen by a pod of one pool. The defaults are those of a node that we know nothing of."""

    written_at: float = -np.inf
    size: float = 1.0
    load: float = 0.0  # the demand of the pods that are measured and still there
    pending: float = 0.0  # the demand that its new pods will add
    bound: float = np.inf  # the demand that it admits
    soft_ratio: float = 0.0
    hard_ratio: float = 0.0
    severity: float = 0
    verdict: float = Verdict.ADMITTED  # for a pod that needs nothing
    zone: float = 0
    soft_taints: float = 0  # how many have the effect PreferNoSchedule
    tightness: float = 1.0  # its size divided by its bound, and at least 1
    cpus: float = np.inf  # allocatable, as is the memory
    memory: float = np.inf
    cpu_weighed: float = 0.0  # its pods' requests, as the scheduler's scoring counts them
    memory_weighed: float = 0.0
    devices: float = 0  # how many kinds of extended resource it offers
    mode: float = Mode.STEER  # as far as placement goes
    working_set: float = 0.0  # with what its new pods have yet to take
    memory_bound: float = np.inf
    rise: float = 0.0  # by how much its demand would rise at its pods' peaks


class Average(NamedTuple):
    """The mean of the known nodes, which stands in for an unknown one."""

    pressure: float
    memory_fill: float  # of the nodes that report memory


# So that one absurd report cannot move a mean far.
MOST_IN_MEAN = 4.0
_SMALL = 256  # in a table of fewer rows, one node moves the mean
_SLOTS = 1 << 16


class Candidates:
    """The columns of `Row` for some nodes, in the order of `names`."""

    def __init__(
        self, names: Callable[[], Sequence[str]], indices: Positions, columns: Floats, now: float
    ) -> None:
        self._names = names  # a function, as most parts of a table never need theirs
        self.indices = indices  # of their rows
        self._columns, self._now = columns, now
        (
            self.written_at,
            self.size,
            self.load,
            self.pending,
            self.bound,
            self.soft_ratio,
            self.hard_ratio,
            self.severity,
            self.verdict,
            self.zone,
            self.soft_taints,
            self.tightness,
            self.cpus,
            self.memory,
            self.cpu_weighed,
            self.memory_weighed,
            self.devices,
            self.mode,
            self.working_set,
            self.memory_bound,
            self.rise,
        ) = list[Floats](columns)
        self.known: Flags = self.written_at >= now - UNKNOWN_AFTER
        self.all_known = all_set(self.known)

    def __len__(self) -> int:
        return len(self.known)

    @cached_property
    def names(self) -> Sequence[str]:
        return self._names()

    def only(self, positions: Positions) -> "Candidates":
        def names() -> list[str]:
            return list(map(self.names.__getitem__, positions.tolist()))

        return Candidates(
            names, self.indices.take(positions), self._columns.take(positions, axis=1), self._now
        )

    def supposing(self, cpu_requests: Floats, memory_requests: Floats, soft_taints: Flags) -> "Candidates":
        """Returns a copy in which the nodes have this much more."""
        supposed = Candidates(self._names, self.indices, self._columns.copy(), self._now)
        supposed.cpu_weighed += cpu_requests
        supposed.memory_weighed += memory_requests
        supposed.soft_taints += soft_taints
        return supposed

    def projected(self, incoming: float | Floats) -> Floats:
        """Returns the measured demand, plus pods placed but not yet measured, plus the incoming pod."""
        return self.load + self.pending + incoming


class Table:
    def __init__(self) -> None:
        self._rows: Floats = np.array([Row()], dtype=np.float64)
        # For each row: when it was written, its pressure, its memory's fill and whether it has that.
        self._fills: Floats = np.array([[-np.inf], [0.0], [0.0], [0.0]])
        self._average: Average | None = None
        self._average_at, self._new_reports = -np.inf, 0

    def copy(self) -> "Table":
        copied = Table()
        copied._rows, copied._fills = self._rows.copy(), self._fills.copy()
        return copied

    def put(self, index: int, row: Row) -> None:
        while index >= len(self._rows):
            self._rows = np.vstack([self._rows, np.tile(Row(), (len(self._rows), 1))])
            self._fills = np.hstack([self._fills, np.tile(self._fills[:, :1], self._fills.shape[1])])
        self._rows[index] = row
        pressure = min(row.load / row.size, MOST_IN_MEAN)
        memory_fill = min(row.working_set / row.memory_bound, MOST_IN_MEAN)
        self._new_reports += row.written_at != self._fills[0, index] or len(self._rows) < _SMALL
        self._fills[:, index] = row.written_at, pressure, memory_fill, row.memory_bound < np.inf

    def average(self, now: float) -> Average | None:
        """Returns None if no node is known. In a large cluster it may lag by a second, or a few reports."""
        if self._new_reports > len(self._rows) // _SMALL or not 0 <= now - self._average_at < 1:
            known = self._fills[0] >= now - UNKNOWN_AFTER
            pressure, memory, with_memory = self._fills[1:].sum(axis=1, where=known).tolist()
            count = np.count_nonzero(known)
            self._average = Average(pressure / count, memory / max(with_memory, 1.0)) if count else None
            self._average_at, self._new_reports = now, 0
        return self._average

    def take(self, names: Sequence[str], indices: Positions, now: float) -> Candidates:
        columns = self._rows.take(indices, axis=0).T.copy()  # each in one piece, for speed
        return Candidates(lambda: names, indices, columns, now)

    def all_rows(self, now: float) -> Candidates:
        """The result has no names, and its unused rows look like unknown nodes."""
        return Candidates(tuple, np.empty(0, np.intp), self._rows.T.copy(), now)


class NodeRows:
    """Which row of the tables each node has. Row 0 stands for every node that is not here.

    A name is first looked up by its hash in one compact array. A dict's keys lie all over a large heap,
    and reaching 500 of them makes a call a fifth slower.
    """

    def __init__(self) -> None:
        self._by_name: dict[str, int] = {}
        self._free: list[int] = []
        self._by_hash = np.zeros((_SLOTS, 2), np.intp)  # the hash and the row of the slot's latest name

    def copy(self) -> "NodeRows":
        copied = NodeRows()
        copied._by_name, copied._free = self._by_name.copy(), self._free.copy()
        copied._by_hash[:] = self._by_hash
        return copied

    def add(self, name: str) -> int:
        row = self._by_name[name] = self._free.pop() if self._free else len(self._by_name) + 1
        self._by_hash[hash(name) % _SLOTS] = hash(name), row
        return row

    def remove(self, name: str) -> None:
        self._free.append(self._by_name.pop(name))
        self._by_hash[hash(name) % _SLOTS] = 0

    def of(self, names: Sequence[str]) -> Positions:
        hashes = np.fromiter(map(hash, names), np.intp, len(names))
        found, rows = self._by_hash.take(hashes & (_SLOTS - 1), axis=0).T
        missed = (found != hashes).nonzero()[0]
        rows[missed] = [self._by_name.get(names[index], 0) for index in missed.tolist()]
        return np.asarray(rows)

    def counts(self, candidates: Candidates, by_name: Mapping[str, int]) -> Floats:
        """Returns each candidate's count, looking up whichever side is the shorter."""
        if len(by_name) > len(candidates):
            return np.fromiter(map(by_name.get, candidates.names, repeat(0)), np.float64)
        counts = np.zeros(len(self._by_name) + len(self._free) + 1)
        counts[list(map(self._by_name.get, by_name, repeat(0)))] = list(by_name.values())
        counts[0] = 0
        return counts.take(candidates.indices)
