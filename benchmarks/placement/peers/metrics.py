"""CPU use as a peer gets to see it: averaged, now and then, and late."""

import numpy as np

from benchmarks.placement.cluster import Cluster
from extender.policy.arrays import Floats


class Timer:
    def __init__(self, period: float) -> None:
        self._period = period
        self._tick: float | None = None

    def due(self, now: float) -> bool:
        previous, self._tick = self._tick, now // self._period
        return previous != self._tick


class UseFeed:
    def __init__(self, cluster: Cluster, period: float, window: float, delay: float = 0.0) -> None:
        self._cluster = cluster
        self._timer = Timer(period)
        self._window = window
        self._delay = delay
        self.until = -np.inf  # the end of the window
        self.nodes = np.zeros(len(cluster.scenario.cpus))
        self._pods = np.zeros(len(cluster.node))

    @property
    def pods(self) -> Floats:
        """By slot; 0 for a pod that has not been reported yet."""
        return self._pods * (self._cluster.running_since < self.until)

    def refresh(self) -> None:
        cluster, times = self._cluster, self._cluster.scenario.times
        if not self._timer.due(cluster.now):
            return
        last = max(1, times.searchsorted(cluster.now - self._delay, "right") - 1)
        first = max(0, times.searchsorted(times[last] - self._window, "right") - 1)
        self.until = times[last]
        used = cluster.node_cpu_seconds[last] - cluster.node_cpu_seconds[first]
        # What is younger than the window is averaged over its own life.
        self.nodes = used / np.maximum(self.until - np.maximum(times[first], cluster.scenario.joins_at), 1)
        since = np.clip(times.searchsorted(cluster.running_since), first, last - 1)
        used = cluster.pod_cpu_seconds[last] - cluster.pod_cpu_seconds[since, np.arange(len(since))]
        self._pods = used / (self.until - times[since])
