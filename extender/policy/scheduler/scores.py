"""Our model of kube-scheduler's own scoring, in its points, as its default profile has it.

It tells where a pod would go without us. Image locality is left out.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from extender.policy.arrays import Floats, highest, lowest
from extender.policy.cluster.cluster import Cluster
from extender.policy.cluster.preferences import stays_in_namespace
from extender.policy.cluster.table import Candidates
from extender.policy.model.constraints import PodTerm, Spread
from extender.policy.model.node import HOSTNAME_LABEL, ZONE_LABEL
from extender.policy.model.pod import Pod

_DEFAULT_SPREADS = (Spread(HOSTNAME_LABEL, 3, None), Spread(ZONE_LABEL, 5, None))
# The default spreading is for pods that a Service or a replicating controller selects.
_NOT_SPREAD = ("", "Job", "DaemonSet")
CLEAR_LEAD = 3  # a smaller lead can vanish as the scheduler rounds the points of each plugin
_TAINT_POINTS = 300
_AFFINITY_POINTS = 200
_SPREAD_POINTS = 200
_REQUEST_POINTS = 100
_SKIPS_BEST_EFFORT = (1, 33)  # from then on, BalancedAllocation leaves out pods that request nothing
_SCORES_THE_CHANGE = (1, 36)  # from then on, BalancedAllocation scores what the pod does to a node's balance
# A stated spread turns the default one off, but even requests still keep replicas apart. Levelling must too.
_INCIDENTAL = 0.01


class StockScores(NamedTuple):
    """Only the differences between nodes mean anything."""

    wishes: Floats  # for soft taints, affinities and spreading
    balance: Floats  # for even requests
    cpu_share: Floats  # requested, with the pod
    memory_share: Floats
    complete: bool  # nothing that we know of is missing from `wishes`
    current: bool  # we know where the pod's siblings are

    @property
    def reliable(self) -> bool:
        return self.complete and self.current


def stock_scores(
    cluster: Cluster, pod: Pod, nodes: Candidates, packs: bool, left_out: Sequence[Pod] = ()
) -> StockScores:
    """If the scheduler `packs`, it has the profile of scheduler-config/packing instead of the default.

    `left_out` are replicas that its spreading does not count.
    """
    cpu = (nodes.cpu_weighed + pod.cpu_weight) / nodes.cpus
    memory = (nodes.memory_weighed + pod.memory_weight) / nodes.memory
    balance = (cpu + memory) * (_REQUEST_POINTS / 2) if packs else _balance(cluster, pod, nodes, cpu, memory)
    wishes, constraints = np.zeros(len(cpu)), pod.spec.constraints
    if np.count_nonzero(nodes.soft_taints):
        wishes -= _TAINT_POINTS * _soft_taints(cluster, pod, nodes)
    if constraints.preferred_nodes:
        wishes += _AFFINITY_POINTS * cluster.affinity.liking(constraints.preferred_nodes, nodes.names)
    complete, current = _selects_only_siblings(cluster, pod, nodes), True
    replicated = not (packs or pod.owner_kind in _NOT_SPREAD)
    if cluster.replicas.by_node(pod.workload) and (replicated or constraints.has_pod_preferences):
        siblings = _Siblings(cluster, pod, nodes, left_out)
        # Once every node has a replica, there are none left to keep apart, only numbers to balance.
        wished = constraints.has_pod_preferences or not siblings.everywhere
        # The scheduler spreads each revision by itself, and we count them together.
        current = not (wished and (cluster.decisions.has_guessed(pod.workload) or cluster.is_rolling(pod)))
        points = wishes if wished else balance
        if complete and constraints.soft_spreads:
            points += siblings.spread_points(constraints.soft_spreads)
        elif replicated and not constraints.spreads:
            points += siblings.spread_points(_DEFAULT_SPREADS)
        if replicated and (constraints.spreads or constraints.soft_spreads):
            points -= _INCIDENTAL * siblings.on_node
        if complete and constraints.preferred_pods:
            wishes += siblings.affinity_points(pod)
    complete = complete and not cluster.labels.is_selected_by_others(pod)
    return StockScores(wishes, balance, cpu, memory, complete, current)


def _balance(cluster: Cluster, pod: Pod, nodes: Candidates, cpu: Floats, memory: Floats) -> Floats:
    """Returns the points of LeastAllocated and BalancedAllocation, from the shares that are requested."""
    is_best_effort = not (pod.cpu_request or pod.spec.requests.get("memory"))
    if is_best_effort and cluster.scheduler_version >= _SKIPS_BEST_EFFORT:
        return (cpu + memory) * (-_REQUEST_POINTS / 2)
    if cluster.scheduler_version < _SCORES_THE_CHANGE:
        # The two add up to the free share of the scarcer resource.
        return np.maximum(cpu, memory) * -_REQUEST_POINTS
    tilt_before = np.abs(nodes.cpu_weighed / nodes.cpus - nodes.memory_weighed / nodes.memory)
    balance: Floats = (cpu + memory + (np.abs(cpu - memory) - tilt_before) / 2) * (-_REQUEST_POINTS / 2)
    return balance


class _Siblings:
    def __init__(self, cluster: Cluster, pod: Pod, nodes: Candidates, left_out: Sequence[Pod]) -> None:
        by_zone, zones = cluster.replicas.by_zone(pod.workload), nodes.zone.astype(np.intp)
        offered = np.bincount(zones, minlength=1)
        # Zone 0 is that of nodes with no zone.
        in_zone = np.array([0, *(by_zone.get(zone, 0) for zone in range(1, len(offered)))], np.float64)
        self.on_node = on_node = cluster.rows.counts(nodes, cluster.replicas.by_node(pod.workload))
        self.everywhere = np.count_nonzero(on_node) == len(on_node)
        self._counts = {HOSTNAME_LABEL: on_node, ZONE_LABEL: in_zone.take(zones)}
        self._spread_counts = self._counts
        for replica in left_out:
            zone = cluster.nodes[replica.node].zone
            on_its_node = cluster.rows.counts(nodes, {replica.node: 1})
            self._spread_counts = {
                HOSTNAME_LABEL: self._spread_counts[HOSTNAME_LABEL] - on_its_node,
                ZONE_LABEL: self._spread_counts[ZONE_LABEL] - ((zones == zone) & (zones > 0)),
            }
        self._domains = {HOSTNAME_LABEL: len(zones), ZONE_LABEL: int(np.count_nonzero(offered[1:]))}

    def spread_points(self, spreads: tuple[Spread, ...]) -> Floats:
        crowding = np.zeros(self._domains[HOSTNAME_LABEL])
        for spread in spreads:
            if domains := self._domains[spread.topology_key]:
                counts = self._spread_counts[spread.topology_key]
                crowding += counts * math.log(domains + 2) + (spread.max_skew - 1)
        crowding = np.rint(crowding)
        points: Floats = crowding * (-_SPREAD_POINTS / max(highest(crowding), 1.0))
        return points

    def affinity_points(self, pod: Pod) -> Floats:
        liking = np.zeros(self._domains[HOSTNAME_LABEL])
        for weight, term in pod.spec.constraints.preferred_pods:
            liking += weight * self._counts[term.topology_key]
        span = highest(liking) - lowest(liking)
        return liking * (_AFFINITY_POINTS / max(span, 1.0))


def _selects_only_siblings(cluster: Cluster, pod: Pod, nodes: Candidates) -> bool:
    """We count a workload's own pods, by node and by zone, and no others."""
    constraints = pod.spec.constraints
    if not constraints.has_pod_preferences:
        return True
    terms = [preferred.term for preferred in constraints.preferred_pods]
    preferences: list[PodTerm | Spread] = [*terms, *constraints.soft_spreads]
    keys = {preference.topology_key for preference in preferences}
    selectors = {preference.selector for preference in preferences}
    return (
        bool(keys)
        and keys <= {HOSTNAME_LABEL, ZONE_LABEL}
        and (ZONE_LABEL not in keys or np.count_nonzero(nodes.zone) == len(nodes.zone))
        and all(stays_in_namespace(term, pod.namespace) for term in terms)
        and all(cluster.labels.selects_only_siblings(pod, selector) for selector in selectors)
    )


def _soft_taints(cluster: Cluster, pod: Pod, nodes: Candidates) -> Floats:
    """Counts the PreferNoSchedule taints that the pod does not tolerate, as a share of the highest count."""
    counts = nodes.soft_taints.copy()
    if any(toleration.effect in ("", "PreferNoSchedule") for toleration in pod.spec.constraints.tolerations):
        for index in np.flatnonzero(counts).tolist():
            node = cluster.nodes[nodes.names[index]].node
            taints = [taint for taint in node.taints if taint.effect == "PreferNoSchedule"] if node else []
            counts[index] -= sum(map(pod.spec.constraints.tolerates, taints))
    return counts / max(float(counts.max()), 1.0)
