"""Crane's Dynamic plugin. It never evicts."""

from dataclasses import dataclass

import numpy as np

from benchmarks.placement.cluster import Cluster
from benchmarks.placement.peers.metrics import Timer, UseFeed
from benchmarks.placement.scenario import Ints
from benchmarks.placement.scheduler import Policy, whole
from extender.policy.arrays import Floats

_HOUR = 3600


@dataclass
class Crane(Policy):
    period: float = 180
    window: float = 300
    reject_mean_above: float = 0.65
    reject_peak_above: float = 0.75
    weight: int = 3

    def start(self, cluster: Cluster) -> None:
        super().start(cluster)
        self._feed = UseFeed(cluster, self.period, self.window)
        self._hourly, self._daily = Timer(_HOUR / 4), Timer(3 * _HOUR)
        self._means: dict[float, Floats] = {}  # by time, with a row for CPU and one for memory

    def observe(self) -> None:
        cluster, now = self.cluster, self.cluster.now
        self._feed.refresh()
        shares = np.array([self._feed.nodes / cluster.scenario.cpus, cluster.memory_share])
        self._mean = self._means.setdefault(self._feed.until, shares)
        if self._hourly.due(now):
            self._hour_peak = np.max([mean for at, mean in self._means.items() if at > now - _HOUR], axis=0)
        if self._daily.due(now):
            self._means = {at: mean for at, mean in self._means.items() if at > now - 24 * _HOUR}
            self._day_peak = np.max(list(self._means.values()), axis=0)

    def filter(self, slot: int, nodes: Ints) -> Ints:
        over = (self._mean > self.reject_mean_above) | (self._hour_peak > self.reject_peak_above)
        return nodes[~over.any(axis=0)[nodes]]

    def score(self, slot: int, nodes: Ints) -> Floats:
        base = whole(100 * (1 - 0.2 * self._mean - 0.3 * self._hour_peak - 0.5 * self._day_peak).mean(axis=0))
        hot = self._binds_within(300) // 5 + self._binds_within(60) // 2
        return self.weight * np.clip(base - 10 * hot, 0, 100)[nodes]

    def _binds_within(self, seconds: float) -> Floats:
        return self.cluster.by_node(self.cluster.bound_at > self.cluster.now - seconds)
