"""One table of the nodes that are offered for a pod, with the verdict on each.

The filter, preemption, the score and the search for a destination all start from it.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from extender.policy import normalizer
from extender.policy.arrays import Flags, Floats, Positions, all_set, any_set
from extender.policy.cluster.cluster import Cluster
from extender.policy.cluster.table import MOST_IN_MEAN, Candidates
from extender.policy.cluster.verdicts import Verdict
from extender.policy.config.grouping import Mode
from extender.policy.model.pod import Pod
from extender.policy.scheduler.scores import CLEAR_LEAD, StockScores
from extender.policy.units import ROUNDING

_BY_CODE = tuple(Verdict)


class Ranking:
    """Each array is a column, with a value for each node in the order of `nodes.names`.

    `incoming` and `memory` replace the pod's estimated cost, with one figure or with one for each node.
    A node whose mode is below `judging` is admitted whatever its state.
    """

    # These are filled in by `scoring.score`.
    scored = False
    stock: StockScores
    terms: dict[str, Floats]
    raw: NDArray[np.int64]  # the sum of the terms
    scores: NDArray[np.int64]  # what the scheduler is told
    order: Floats  # the points by which we expect the node to trail in the scheduler's total
    pick: int  # the node that we expect the scheduler to take
    blind: bool  # we judge none of these nodes, or no node of the cluster is known

    def __init__(
        self,
        cluster: Cluster,
        pod: Pod,
        offered: Sequence[str] | Candidates,
        now: float,
        incoming: float | Floats | None = None,
        memory: float | Floats | None = None,
        judging: Mode | None = None,
    ) -> None:
        self.cluster, self.config, self.pod, self.now = cluster, cluster.config, pod, now
        self.cost, self.pool = cluster.cost(pod), cluster.pool_of(pod)
        nodes = offered if isinstance(offered, Candidates) else cluster.candidates(self.pool, offered, now)
        self.nodes = nodes
        # By how much the pod's demand would rise at its usual peak.
        self.rise = max(0.0, cluster.peaks.of(pod) - self.cost.load) if cluster.peaks else 0.0
        self.memory_unknown: Flags = nodes.memory_bound == np.inf
        self.projected = nodes.projected(self.cost.load if incoming is None else incoming)
        memory = cluster.memory_cost(pod).load if memory is None else memory
        self.projected_memory: Floats = nodes.working_set + memory
        # As a share of its bound, or 0 if that is unknown.
        self.memory_fill: Floats = self.projected_memory / nodes.memory_bound
        self.short_of_cpu: Flags = self.projected > nodes.bound * (1 + ROUNDING)
        if not nodes.all_known:
            self.memory_unknown |= ~nodes.known
            self.memory_fill *= nodes.known
            self.short_of_cpu &= nodes.known
        self.short_of_memory: Flags = self.memory_fill > 1 + ROUNDING
        self.average = cluster.average(self.pool, now) if any_set(self.memory_unknown) else None

        judging = cluster.grouping.placement_mode if judging is None else judging
        self.judged: Flags = nodes.mode >= float(max(judging, Mode.OBSERVE))
        self.all_judged = all_set(self.judged)
        self.verdicts = self._judge()
        self.withheld: dict[str, Verdict] = {}  # the refusals of nodes in shadow mode, among steered ones
        if not self.all_judged:
            self.withheld = self._verdicts_on(
                (nodes.mode == Mode.SHADOW) & ~self.judged & (self.verdicts > 0)
            )
            self.verdicts *= self.judged
        self.admitted: Flags = self.verdicts == Verdict.ADMITTED.value

    def only(self, positions: Sequence[int] | Positions) -> "Ranking":
        """Returns a table of these nodes, in this order. Each keeps the values that it has here."""
        rows, part = np.asarray(positions, np.intp), Ranking.__new__(Ranking)
        part.__dict__ = {
            name: value.take(rows) if type(value) is np.ndarray else value
            for name, value in vars(self).items()
        }
        part.nodes = self.nodes.only(rows)
        part.all_judged = self.all_judged or all_set(part.judged)
        if self.scored:
            columns = (column.take(rows) for column in self.stock[:4])
            part.stock = StockScores._make((*columns, self.stock.complete, self.stock.current))
            part.terms = {name: points.take(rows) for name, points in self.terms.items()}
        return part

    @cached_property
    def pressure(self) -> Floats:
        """Includes the pod. An unknown node counts as an average one, plus what was just placed on it."""
        nodes = self.nodes
        pressure = _pressure_of(self.projected, nodes)
        if nodes.all_known or self.average is None:
            return pressure
        return np.where(nodes.known, pressure, pressure - nodes.load / nodes.size + self.average.pressure)

    @cached_property
    def fill(self) -> Floats:
        """The projected demand, as a share of what the pool admits."""
        return self.pressure * self.nodes.tightness

    @property
    def is_a_guess(self) -> bool:
        """Whether the scheduler may as well take another node than the pick."""
        return not (self.stock.reliable and np.count_nonzero(self.order < CLEAR_LEAD) == 1)

    @property
    def overruled(self) -> Flags:
        """The nodes that our score would take the pod away from, if the scheduler preferred them."""
        overruled: Flags = (self.scores < self.scores[self.pick]) & (self.order >= CLEAR_LEAD)
        return overruled

    def refusals(self, kept: Flags | None = None) -> dict[str, Verdict]:
        """Returns the verdict on each node that is neither admitted nor `kept` in spite of it."""
        return self._verdicts_on(~self.admitted if kept is None else ~(self.admitted | kept))

    def _verdicts_on(self, mask: Flags) -> dict[str, Verdict]:
        if not any_set(mask):
            return {}
        names, rows = self.nodes.names, mask.nonzero()[0]
        codes = self.verdicts[rows].tolist()
        return {names[row]: _BY_CODE[code] for row, code in zip(rows.tolist(), codes, strict=True)}

    def _judge(self) -> NDArray[np.int8]:
        nodes = self.nodes
        verdicts = nodes.verdict.astype(np.int8)
        for verdict, applies in (
            (Verdict.NO_ROOM, self.short_of_cpu),
            (Verdict.NO_MEMORY, self.short_of_memory),
        ):
            if any_set(applies):
                np.maximum(verdicts, verdict.value, out=verdicts, where=applies)
        if (points := self.config.placement.max_points_above_mean) is not None:
            np.maximum(verdicts, Verdict.ABOVE_MEAN.value, out=verdicts, where=self._above_mean(points))
        if not nodes.all_known:
            verdicts *= nodes.known
            verdicts[self._unknown_and_filled()] = Verdict.NO_ROOM.value
        if left := self.cluster.moves.evicted_from.get(self.pod.workload):
            just_left = {node: 1 for node, until in left.items() if until > self.now}
            verdicts[self.cluster.rows.counts(nodes, just_left) > 0] = Verdict.EVICTED_FROM.value
        return verdicts

    def _unknown_and_filled(self) -> Flags:
        """Returns the unknown nodes that our own placements have filled, or one could get a whole rollout."""
        nodes = self.nodes
        filled: Flags = (nodes.pending > 0) & (self.projected - nodes.load > nodes.bound + ROUNDING)
        return filled & ~nodes.known if any_set(nodes.known) else nodes.known

    def _above_mean(self, points: float) -> Flags:
        everywhere = self.cluster.all_rows(self.pool, self.now)
        known = _pressure_of(everywhere.projected(0.0), everywhere)[everywhere.known]
        percent = 100 * normalizer.clamp({"cpu": known}, 0, MOST_IN_MEAN)["cpu"]
        _, high = normalizer.deviation_thresholds({"cluster": {"cpu": percent}}, {"cpu": points})
        return 100 * _pressure_of(self.nodes.projected(0.0), self.nodes) > high.get("cpu", np.inf) + ROUNDING


def _pressure_of(demand: Floats, nodes: Candidates) -> Floats:
    pressures: dict[str, Floats] = normalizer.normalize({"cpu": demand}, {"cpu": nodes.size}, np.divide)
    return pressures["cpu"]
