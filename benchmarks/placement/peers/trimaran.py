"""Trimaran's two scoring plugins on metrics-server. Neither filters nor evicts."""

from dataclasses import dataclass

import numpy as np

from benchmarks.placement.cluster import Cluster
from benchmarks.placement.peers.metrics import UseFeed
from benchmarks.placement.scenario import Ints
from benchmarks.placement.scheduler import Policy, nearest
from extender.policy.arrays import Floats

_REQUEST_FACTOR = 1.5
_UNSEEN_SECONDS = 60


@dataclass
class _Trimaran(Policy):
    # Together, 60 to 90 s behind.
    period: float = 30
    delay: float = 60
    window: float = 15
    weight: int = 1

    def start(self, cluster: Cluster) -> None:
        super().start(cluster)
        self.feed = UseFeed(cluster, self.period, self.window, self.delay)

    def observe(self) -> None:
        self.feed.refresh()


@dataclass
class TargetLoadPacking(_Trimaran):
    target: float = 40

    def score(self, slot: int, nodes: Ints) -> Floats:
        cluster, scenario, target = self.cluster, self.cluster.scenario, self.target
        estimates = np.where(scenario.limit < np.inf, scenario.limit, _REQUEST_FACTOR * scenario.request)
        unseen = cluster.by_node(estimates * (cluster.bound_at > self.feed.until - _UNSEEN_SECONDS))
        percent = (100 * (self.feed.nodes + unseen + estimates[slot]) / scenario.cpus)[nodes]
        rising = target + (100 - target) * percent / target
        falling = target * np.maximum(100 - percent, 0) / (100 - target)
        return self.weight * nearest(np.where(percent <= target, rising, falling))


@dataclass
class LoadVariationRiskBalancing(_Trimaran):
    def score(self, slot: int, nodes: Ints) -> Floats:
        """metrics-server gives no deviation, so that term is 0."""
        scenario = self.cluster.scenario
        cpu = (self.feed.nodes + scenario.request[slot]) / scenario.cpus
        memory = self.cluster.memory_share + scenario.memory[slot] / scenario.gib
        return self.weight * nearest(100 * (1 - np.minimum(np.maximum(cpu, memory)[nodes], 1) / 2))
