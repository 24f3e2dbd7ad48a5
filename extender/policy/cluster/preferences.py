"""What our model of the scheduler's scoring looks up: where replicas are, node affinities, and labels."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from extender.policy.arrays import Floats
from extender.policy.cluster.node_state import NodeState
from extender.policy.model.constraints import PodTerm, PreferredNodes
from extender.policy.model.pod import Pod
from extender.policy.model.selectors import Selector, first_in, selects

K = TypeVar("K", bound=Hashable)

_MOST_PREFERENCES = 32
_ANY_NAMESPACE = "*"

# Where a selector looks: a namespace, and the key and value of a label that it needs, if it needs any.
_Place = tuple[str, str, str]


class Replicas:
    """How many pods each workload has, by node and by zone."""

    def __init__(self) -> None:
        self._nodes: dict[str, dict[str, int]] = {}
        self._zones: dict[str, dict[int, int]] = {}

    def copy(self) -> "Replicas":
        copied = Replicas()
        copied._nodes = {workload: tally.copy() for workload, tally in self._nodes.items()}
        copied._zones = {workload: tally.copy() for workload, tally in self._zones.items()}
        return copied

    def count(self, workload: str, node: str, zone: int, change: int) -> None:
        if workload:
            _count(self._nodes, workload, node, change)
            _count(self._zones, workload, zone, change)

    def by_node(self, workload: str) -> Mapping[str, int]:
        return self._nodes.get(workload, {})

    def by_zone(self, workload: str) -> Mapping[int, int]:
        return self._zones.get(workload, {})


def _count(tallies: dict[str, dict[K, int]], workload: str, place: K, change: int) -> None:
    tally = tallies.setdefault(workload, {})
    tally[place] = tally.get(place, 0) + change
    if not tally[place]:
        del tally[place]
        if not tally:
            del tallies[workload]


class AffinityCache:
    """How well each node suits a preferred node affinity, worked out once for all the replicas."""

    def __init__(self, nodes: Mapping[str, NodeState]) -> None:
        self._nodes = nodes
        self._weights: dict[tuple[PreferredNodes, ...], dict[str, int]] = {}

    def forget(self, name: str) -> None:
        for weights in self._weights.values():
            weights.pop(name, None)

    def liking(self, preferences: tuple[PreferredNodes, ...], names: Sequence[str]) -> Floats:
        """Returns a figure for each node, from 0 to 1 for the best, as the scheduler scales it."""
        if preferences not in self._weights and len(self._weights) == _MOST_PREFERENCES:
            del self._weights[next(iter(self._weights))]
        weights = self._weights.setdefault(preferences, {})
        for name in set(names).difference(weights):
            if (state := self._nodes.get(name)) and (node := state.node):
                weights[name] = sum(
                    term.weight for term in preferences if term.preference.matches(name, node.labels)
                )
        found = np.array([weights.get(name, 0) for name in names], dtype=np.float64)
        return found / max(found.max(initial=0.0), 1.0)


class WorkloadLabels:
    """Tells whether a pod's preferences reach beyond its own replicas, and whether those of others reach it.

    A workload stands for all its pods, with the labels of the latest. A bare pod stands for itself.
    """

    def __init__(self) -> None:
        self._labels: dict[str, dict[str, Mapping[str, str]]] = {}  # by namespace and workload
        # Workloads by the values of a label, for each namespace and label that some selector has asked about.
        self._by_value: dict[str, dict[str, dict[str, set[str]]]] = {}
        # The selectors with which a workload seeks or shuns pods, by where such a pod would be.
        self._affinities: dict[_Place, dict[str, list[Selector]]] = {}
        self._looked_in: dict[str, set[_Place]] = {}  # by workload

    def copy(self) -> "WorkloadLabels":
        copied = WorkloadLabels()
        copied._labels = {namespace: labels.copy() for namespace, labels in self._labels.items()}
        copied._affinities = {place: selectors.copy() for place, selectors in self._affinities.items()}
        copied._looked_in = self._looked_in.copy()
        return copied

    def add(self, pod: Pod) -> None:
        key = _key(pod)
        if self._labels.get(pod.namespace, {}).get(key) is pod.labels:
            return
        self.remove(pod)
        self._labels.setdefault(pod.namespace, {})[key] = pod.labels
        for label, by_value in self._by_value.get(pod.namespace, {}).items():
            if label in pod.labels:
                by_value.setdefault(pod.labels[label], set()).add(key)
        for place, selector in _affinity_selectors(pod):
            self._affinities.setdefault(place, {}).setdefault(key, []).append(selector)
            self._looked_in.setdefault(key, set()).add(place)

    def remove(self, pod: Pod) -> None:
        """Call it when the last pod of a workload has gone."""
        key = _key(pod)
        labels = self._labels.get(pod.namespace, {}).pop(key, {})
        for label, by_value in self._by_value.get(pod.namespace, {}).items():
            if label in labels:
                by_value[labels[label]].remove(key)
                if not by_value[labels[label]]:
                    del by_value[labels[label]]
        if not self._labels.get(pod.namespace, True):
            del self._labels[pod.namespace]
            self._by_value.pop(pod.namespace, None)
        for place in self._looked_in.pop(key, ()):
            del self._affinities[place][key]
            if not self._affinities[place]:
                del self._affinities[place]

    def selects_only_siblings(self, pod: Pod, selector: Selector | None) -> bool:
        if not (pod.workload and selector and selects(selector, pod.labels)):
            return False
        known = self._labels.get(pod.namespace, {})
        # The most selective requirement, as many workloads may share a label such as their tier.
        workloads: Iterable[str] = known
        if narrowed := [
            [self._having(pod.namespace, requirement.key).get(value, ()) for value in requirement.values]
            for requirement in selector
            if requirement.operator == "In" and known
        ]:
            workloads = chain.from_iterable(min(narrowed, key=lambda groups: sum(map(len, groups))))
        return not any(key != pod.workload and selects(selector, known[key]) for key in workloads)

    def is_selected_by_others(self, pod: Pod) -> bool:
        """The scheduler scores a pod by the affinities of those that run already, too."""
        return bool(self._affinities) and any(
            selects(selector, pod.labels)
            for namespace in (pod.namespace, _ANY_NAMESPACE)
            for label in (("", ""), *pod.labels.items())
            for key, selectors in self._affinities.get((namespace, *label), {}).items()
            if key != pod.workload
            for selector in selectors
        )

    def _having(self, namespace: str, label: str) -> Mapping[str, set[str]]:
        indexed = self._by_value.setdefault(namespace, {})
        if label not in indexed:
            indexed[label] = {}
            for key, labels in self._labels[namespace].items():
                if label in labels:
                    indexed[label].setdefault(labels[label], set()).add(key)
        return indexed[label]


def stays_in_namespace(term: PodTerm, namespace: str) -> bool:
    return term.namespace_selector is None and term.namespaces in ((), (namespace,))


def _key(pod: Pod) -> str:
    return pod.workload or pod.uid


def _affinity_selectors(pod: Pod) -> Iterator[tuple[_Place, Selector]]:
    constraints = pod.spec.constraints
    for term in (*constraints.pod_affinity, *(preferred.term for preferred in constraints.preferred_pods)):
        if term.selector is None:
            continue
        namespace = pod.namespace if stays_in_namespace(term, pod.namespace) else _ANY_NAMESPACE
        needed = first_in(term.selector)
        for label in [(needed.key, value) for value in needed.values] if needed else [("", "")]:
            yield (namespace, *label), term.selector
