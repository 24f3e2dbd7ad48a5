"""One policy through one scenario, and what that cost."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from benchmarks.placement.cluster import NOWHERE, Cluster
from benchmarks.placement.scenario import STEP, Change, Scenario
from benchmarks.placement.scheduler import Policy, choose_node
from extender.policy.arrays import Floats

_STEP_MINUTES = STEP / 60


@dataclass
class Result:
    """Of the time after the warm-up. CPU is in CPU-minutes, and leaves out what a pod's own limit denies."""

    wanted: float = 0.0
    lost_to_overload: float = 0.0
    lost_by_causes: float = 0.0  # the part of that which falls on each node's pod furthest over its request
    lost_pending: float = 0.0
    lost_restarting: float = 0.0
    overloaded_node_minutes: float = 0.0
    over_memory_node_minutes: float = 0.0  # nothing is killed for it, so it goes on counting
    pending_pod_minutes: float = 0.0
    evicted: Counter[int] = field(default_factory=Counter)  # by workload
    nodes_in_use: float = 0.0  # the mean over time, in nodes of average size
    pressures: list[Floats] = field(default_factory=list)  # demand per CPU of every node, each half minute

    @property
    def unserved(self) -> float:
        return self.lost_to_overload + self.lost_pending + self.lost_restarting

    @property
    def lost_by_neighbours(self) -> float:
        return self.lost_to_overload - self.lost_by_causes

    @property
    def lost_off_nodes(self) -> float:
        return self.lost_pending + self.lost_restarting

    @property
    def evictions(self) -> int:
        return self.evicted.total()

    @property
    def repeated_evictions(self) -> int:
        return self.evictions - len(self.evicted)


def simulate(scenario: Scenario, policy: Policy) -> Result:
    cluster, result, rng = Cluster(scenario), Result(), np.random.default_rng(scenario.seed)
    policy.start(cluster)
    for _ in scenario.times[1:]:
        cluster.advance()
        if cluster.now > 0:
            _measure(cluster, result)
        policy.observe()
        for change, slot in scenario.changes.get(cluster.step, ()):
            _remove(policy, slot, evicted=False)
            cluster.exists[slot] = change != Change.DELETE
            cluster.revision[slot] += change == Change.ROLL
        for slot in policy.victims():
            _remove(policy, slot, evicted=True)
            if cluster.now >= 0:
                result.evicted[int(scenario.workload[slot])] += 1
        schedule_pending(policy, rng)
    return result


def schedule_pending(policy: Policy, rng: np.random.Generator) -> None:
    """A pod with no node is retried at every step, which is sooner than the real scheduler would."""
    cluster, placed, stuck = policy.cluster, [], set()
    for slot in np.flatnonzero(cluster.pending).tolist():
        workload = cluster.scenario.workload[slot]
        node = None if workload in stuck else choose_node(policy, slot, rng)
        if node is None:
            stuck.add(workload)
        else:
            cluster.bind(slot, node)
            placed.append(slot)
    for slot in placed:
        policy.bound(slot)


def _remove(policy: Policy, slot: int, evicted: bool) -> None:
    policy.cluster.unbind(slot)
    policy.cluster.evicted[slot] = evicted
    policy.removed(slot)


def _measure(cluster: Cluster, result: Result) -> None:
    """A planned start costs nothing, as a rollout surges. The start that follows an eviction does."""
    scenario, pending = cluster.scenario, cluster.pending
    demand = np.minimum(scenario.demand[cluster.step], scenario.limit)
    restarting = cluster.evicted & ~pending & (cluster.running_since >= cluster.now)
    denied = cluster.by_node(cluster.demand - cluster.use)
    result.wanted += demand[cluster.exists].sum() * _STEP_MINUTES
    result.lost_to_overload += denied.sum() * _STEP_MINUTES
    result.lost_by_causes += _denied_to_causes(cluster, denied) * _STEP_MINUTES
    result.lost_pending += demand[pending].sum() * _STEP_MINUTES
    result.lost_restarting += demand[restarting].sum() * _STEP_MINUTES
    result.overloaded_node_minutes += np.count_nonzero(denied) * _STEP_MINUTES
    result.over_memory_node_minutes += np.count_nonzero(cluster.memory_share > 1) * _STEP_MINUTES
    result.pending_pod_minutes += np.count_nonzero(pending) * _STEP_MINUTES
    in_use = scenario.cpus[cluster.pod_count > 0].sum() / scenario.cpus.mean()
    result.nodes_in_use += in_use * STEP / scenario.times[-1]
    if cluster.now % 30 == 0:
        result.pressures.append(cluster.by_node(cluster.demand) / scenario.cpus)


def _denied_to_causes(cluster: Cluster, denied: Floats) -> float:
    if not denied.any():
        return 0.0
    beyond = cluster.demand - cluster.scenario.request
    rivals = np.flatnonzero((cluster.node != NOWHERE) & (denied[cluster.node] > 0))
    rivals = rivals[np.argsort(-beyond[rivals])]
    causes = rivals[np.unique(cluster.node[rivals], return_index=True)[1]]
    return float((cluster.demand - cluster.use)[causes].sum())
