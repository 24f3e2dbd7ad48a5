"""One case on the cluster: the calm, the onset and the watch."""

import math
import time
from collections.abc import Callable

from benchmarks.relief.cases import Case
from benchmarks.relief.deploying import deploy
from benchmarks.relief.observer import Observer
from tests.support.two_nodes import TwoNodes


class Trial:
    """Making one starts the pods. Its times are those of `time.time()`."""

    def __init__(self, cluster: TwoNodes, case: Case) -> None:
        self.case = case
        self.services = deploy(cluster, case)
        self.observer = Observer(cluster)
        self.moves = self.observer.moves
        self.start = self.onset = self.end = time.time()

    @property
    def watched(self) -> float:
        return self.end - self.onset

    @property
    def peak_end(self) -> float:
        """So far."""
        return min(self.end, self.onset + (self.case.peak_lasts or math.inf))

    @property
    def actions(self) -> list[float]:
        """When a pod was moved or resized, or a rollout began."""
        return [each.at for each in (*self.moves, *self.observer.resizes, *self.observer.rollouts)]

    def run(self, calm: float, watch: float, done: Callable[["Trial"], bool]) -> None:
        self._look_until(self.start + calm)
        self.onset = time.time()
        for each in self.case.workloads:
            self.services[each.name].set_traffic(each.peak)
        if self.case.peak_lasts:
            self._look_until(self.onset + min(watch, self.case.peak_lasts))
            for each in self.case.workloads:
                self.services[each.name].set_traffic(each.calm)
        self._look_until(self.onset + watch, done)

    def _look_until(self, deadline: float, done: Callable[["Trial"], bool] = lambda _: False) -> None:
        while self.end < deadline and not done(self):
            time.sleep(min(1, deadline - self.end))
            self.observer.look()
            self.end = time.time()
