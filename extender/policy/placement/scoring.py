"""From projected demand to scores, and which node the scheduler will then pick.

DefaultNormalizeScore is exact, so all shaping happens on the raw score before it.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from extender.policy import normalizer
from extender.policy.normalize_score import default_normalize_score
from extender.policy.placement._surroundings import surroundings_of
from extender.policy.placement.admission import Admission, Verdict, pressure_of
from extender.policy.placement.table import Flags, Floats

# All in units of pressure (load / size).
_BASE = 0.5  # scores are scaled by the largest, which would stretch an idle cluster's noise over the range
_CEILING = 1.25  # and would let one extreme node flatten all the others
_RATIO_WEIGHT = 0.25  # for a ring that is wholly over a bound
_UNKNOWN = 1e-6  # loses a tie to a node that is known to be average
# What the scheduler's own plugins make of a node, so that our pick is one it agrees with.
_AFFINITY_WEIGHT = 0.5
_TAINT_WEIGHT = 0.75
_REQUESTS_WEIGHT = 0.1
# In sibling penalties, by how many replicas a zone is ahead. The first matters most for availability,
# and the list ends so that a tiny zone does not choke.
_ZONE_PENALTIES = np.array([0, 2, 2.25, 2.5, 2.75, 3])

_RAW_PER_PRESSURE = 1000
# At the shipped weight this is 150 points: more than the scoring by requests, less than an affinity.
_LEAD = 0.3


class Ranking:
    def __init__(self, admission: Admission) -> None:
        self.admission = admission
        self._config = admission.config.scoring
        nodes = admission.nodes
        self._around = surroundings_of(admission.board, admission.pod, nodes)
        self.pressure = pressure_of(admission.projected, nodes.size)
        self.ratio_penalty: Floats = (nodes.soft_ratio + nodes.hard_ratio) * (nodes.known * _RATIO_WEIGHT)
        self.blind = False  # no node of the cluster is known
        if not nodes.all_known:
            self.blind = admission.mean_pressure is None
            worse = (nodes.pending / nodes.size + _UNKNOWN) * (1 if self._config.reverse else -1)
            self.pressure = np.where(nodes.known, self.pressure, (admission.mean_pressure or 0.0) + worse)

    @cached_property
    def badness(self) -> Floats:
        """How bad it would be to add load, whether we spread or pack."""
        evicted_from: Flags = self.admission.verdicts == Verdict.EVICTED_FROM.value
        return self.pressure + self.ratio_penalty + evicted_from * _CEILING

    @cached_property
    def order(self) -> Floats:
        """Lowest first: by load, and then by what else the scheduler cares about."""
        admission = self.admission
        if self._config.reverse:
            order = self.badness + self._burst_margin() + self._crowding()
        else:
            order = np.where(admission.admitted, self.ratio_penalty - self.pressure, self.badness)
        if self._around.discouraged is not None:
            order += _TAINT_WEIGHT * self._around.discouraged
        if self._around.liking is not None:
            order -= _AFFINITY_WEIGHT * self._around.liking
        if 0 < admission.admitted_count < len(order):
            order[~admission.admitted] += order.max() - order.min() + 1
        return order

    @cached_property
    def pick(self) -> int:
        return int(self.order.argmin())

    @cached_property
    def decisive(self) -> bool:
        """Whether the pick gets a lead that the scheduler will follow.

        The scheduler never tells us its choice, so a placement is charged to our pick. That must be right
        when binds lag, or when one pod matters. Otherwise near-ties are better left to the scheduler.
        """
        admission = self.admission
        if admission.pod.constraints.has_preferences:
            return False
        return bool(
            self._around.binds_lag
            or not self._config.reverse
            or admission.cost.load >= self._config.tolerance * admission.nodes.size[self.pick]
            or not admission.admitted_count
            or self._zone_penalties[self.pick] < self._zone_penalties[self.badness.argmin()]
        )

    @cached_property
    def raw(self) -> NDArray[np.int64]:
        if self.blind or not len(self.pressure):
            return np.zeros(len(self.pressure), np.int64)
        shaped = self._spreading() if self._config.reverse else self._packing()
        if not self.decisive:
            self._level_near_ties(shaped)
        raw = normalizer.round_values({"cpu": shaped * _RAW_PER_PRESSURE})["cpu"].astype(np.int64)
        if self.decisive and len(raw) > 1:
            raw[self.pick] = self._leading(raw)
        return raw

    @cached_property
    def scores(self) -> NDArray[np.int64]:
        return default_normalize_score(self._config.max_priority, self._config.reverse, self.raw)

    def _spreading(self) -> Floats:
        return _BASE + _clamped(self.badness - self.ratio_penalty) + self.ratio_penalty

    def _packing(self) -> Floats:
        """A node with no room stays below the base, and the worse it is the lower."""
        with_room = _BASE + _clamped(self.pressure - self.ratio_penalty)
        return np.where(self.admission.admitted, with_room, _BASE / (2 + np.abs(self.badness)))

    def _level_near_ties(self, shaped: Floats) -> None:
        """A trivial difference could otherwise straddle two levels, and outvote the pod's preferences."""
        best = shaped.min() if self._config.reverse else shaped.max()
        shaped[(np.abs(shaped - best) <= self._config.tolerance) & self.admission.nodes.known] = best

    def _leading(self, raw: NDArray[np.int64]) -> int:
        top = self._config.max_priority
        lead, own, others = math.ceil(_LEAD * top), int(raw[self.pick]), raw.copy()
        others[self.pick] = raw[self.pick - 1]  # any other node's, which leaves their extremes as they are
        highest = int(others.max())
        if not self._config.reverse:
            return max(own, highest * top // max(top - lead, 1) + 1)
        runner_up_level = top * int(others.min()) // highest
        return min(own, math.ceil(max(runner_up_level - lead, 0) * highest / top))

    def _burst_margin(self) -> Floats:
        """Load swings by about its square root, so at equal pressure a small node overflows sooner."""
        nodes = self.admission.nodes
        # An unknown node must not get ahead of an average one by being large.
        size = np.where(nodes.known, nodes.size, nodes.size.min(initial=np.inf))
        return self._config.burst_margin * np.sqrt(_clamped(self.pressure) / size)

    def _crowding(self) -> Floats:
        """Our lead would override the scheduler's default spreading, so the pick does it too."""
        nodes, penalty = self.admission.nodes, self._config.sibling_penalty
        crowding = _REQUESTS_WEIGHT * np.minimum(nodes.requested_share, 1.0)
        if self._around.with_sibling is not None:
            crowding += penalty * (self._around.with_sibling + self._zone_penalties)
        if not nodes.all_known:  # being empty must not lift an unknown node above the average
            crowding[~nodes.known] += crowding[nodes.known].max(initial=0.0)
        return crowding

    @cached_property
    def _zone_penalties(self) -> Floats:
        zones = self.admission.nodes.zone.astype(np.intp)
        by_zone = self._around.siblings_by_zone
        in_zone = np.array([by_zone.get(zone, 0) for zone in range(zones.max() + 1)])[zones]
        # A zone with no room must not make all the others look equally crowded.
        fewest = (in_zone[self.admission.admitted] if self.admission.admitted_count else in_zone).min()
        penalties: Floats = _ZONE_PENALTIES.take(in_zone - fewest, mode="clip")
        return penalties


def _clamped(pressure: Floats) -> Floats:
    return normalizer.clamp({"cpu": pressure}, 0, _CEILING)["cpu"]
