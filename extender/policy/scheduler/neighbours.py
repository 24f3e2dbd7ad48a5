"""Where other pods let a pod go: host ports, pod affinity and topology spread."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from extender.policy.arrays import Flags
from extender.policy.config.scheduler import SchedulerConfig
from extender.policy.model.constraints import PodTerm, Spread
from extender.policy.model.pod import Owner, Pod
from extender.policy.model.selectors import Selector, first_in, selector_for, selects
from extender.policy.scheduler.node_index import NodeIndex
from extender.policy.scheduler.selector_index import SelectorIndex

_ANY_NAMESPACE = "*"


def minds_neighbours(pod: Pod) -> bool:
    constraints = pod.spec.constraints
    return bool(
        pod.spec.host_ports
        or constraints.pod_affinity
        or constraints.pod_anti_affinity
        or constraints.spreads
    )


def default_spreads(pod: Pod, config: SchedulerConfig) -> tuple[Spread, ...]:
    """Returns the scheduler's default spreads, which hold for a controller's pods that state none."""
    if pod.owner is None or pod.spec.constraints.spreads or pod.spec.constraints.soft_spreads:
        return ()
    return tuple(Spread(key, skew, None) for key, skew in config.default_spread.items())


class Neighbours:
    """The pod itself never counts: if it is bound, it stands for its replacement."""

    def __init__(self, index: NodeIndex) -> None:
        self._index = index
        self._by_label: dict[str, dict[str, list[Pod]]] = {}

    def ports_free(self, pod: Pod) -> Flags:
        return ~self._index.only(node for port in pod.spec.host_ports for node in self._ports.get(port, ()))

    def affinity_met(self, pod: Pod) -> Flags:
        terms, flags = pod.spec.constraints.pod_affinity, self._index.everywhere()
        if not terms:
            return flags

        def wanted(other: Pod) -> bool:
            return all(_matches(term, pod.namespace, other) for term in terms)

        company = list(filter(wanted, self._selected(terms[0].selector, pod)))
        for term in terms:
            # The first of a group of pods that want each other may start anywhere.
            first = not company and wanted(pod)
            flags &= (
                self._index.labelled(term.topology_key) if first else self._near(company, term.topology_key)
            )
        return flags

    def anti_affinity_met(self, pod: Pod, except_by: str | None = None) -> Flags:
        """Checks the pod's own anti-affinity, and that of the pods that are there already.

        It leaves out the terms whose topology key is `except_by`.
        """
        flags = self._index.everywhere()
        for term in pod.spec.constraints.pod_anti_affinity:
            if term.topology_key == except_by:
                continue
            namespaces = _namespaces(term, pod.namespace)
            shunned = self._selected(term.selector, pod)
            if _ANY_NAMESPACE not in namespaces:
                shunned = (other for other in shunned if other.namespace in namespaces)
            flags &= ~self._near(shunned, term.topology_key)
        for namespace in (pod.namespace, _ANY_NAMESPACE):
            for key, holders in self._anti_affinities.selecting(namespace, pod.labels):
                if key != except_by:
                    flags &= ~self._near((other for other in holders if other.uid != pod.uid), key)
        return flags

    def spread_met(self, pod: Pod, defaults: tuple[Spread, ...] = ()) -> Flags:
        """Checks `defaults` if they are given, and otherwise the pod's own constraints."""
        flags = keyed = self._index.everywhere()
        spreads = defaults or pod.spec.constraints.spreads
        for spread in spreads:
            keyed = keyed & self._index.labelled(spread.topology_key)
        for spread in spreads:
            peers, itself = (self._siblings(pod), True) if defaults else self._peers(pod, spread)
            flags = flags & keyed & (self._skews(pod, spread, peers, keyed) + itself <= spread.max_skew)
        return flags

    def _peers(self, pod: Pod, spread: Spread) -> tuple[Iterator[Pod], bool]:
        """Returns the pods that the spread counts, and whether the pod is among them."""
        selector = spread.selector
        if selector is not None:
            selector += selector_for(
                {key: pod.labels[key] for key in spread.match_label_keys if key in pod.labels}
            )
        # To the scheduler, an empty selector counts no pod here.
        return self._selected(selector or None, pod), selector is not None and selects(selector, pod.labels)

    def _siblings(self, pod: Pod) -> Iterator[Pod]:
        return (other for other in self._by_owner.get(pod.owner, ()) if other.uid != pod.uid)

    def _skews(self, pod: Pod, spread: Spread, peers: Iterable[Pod], eligible: Flags) -> NDArray[np.intp]:
        """Returns how many more peers each node's domain has than the emptiest."""
        index = self._index
        if spread.honours_affinity:
            eligible = eligible & index.selected_by(pod.spec.constraints)
        if spread.honours_taints:
            eligible = eligible & index.tolerated_by(pod.spec.constraints)
        at = self._positions(
            peer for peer in peers if peer.namespace == pod.namespace and not peer.terminating
        )
        column = index.label(spread.topology_key)
        counts = np.bincount(column.codes[at[eligible[at]]], minlength=len(column.code_of))
        domains = np.flatnonzero(np.bincount(column.codes[eligible]))
        least = counts[domains].min() if len(domains) >= max(spread.min_domains, 1) else 0
        skews: NDArray[np.intp] = counts[column.codes] - least
        return skews

    def _near(self, pods: Iterable[Pod], key: str) -> Flags:
        column = self._index.label(key)
        return column.coded(column.codes[self._positions(pods)]) & self._index.labelled(key)

    def _positions(self, pods: Iterable[Pod]) -> NDArray[np.intp]:
        return np.array([self._index.position[pod.node] for pod in pods], np.intp)

    def _selected(self, selector: Selector | None, itself: Pod) -> Iterator[Pod]:
        if selector is None:
            return iter(())
        pods: Iterable[Pod] = self._pods
        if narrow := first_in(selector):
            groups = self._grouped(narrow.key)
            pods = chain.from_iterable(groups.get(value, ()) for value in set(narrow.values))
            selector = tuple(requirement for requirement in selector if requirement is not narrow)
        return (pod for pod in pods if pod.uid != itself.uid and selects(selector, pod.labels))

    def _grouped(self, key: str) -> dict[str, list[Pod]]:
        if key not in self._by_label:
            groups = self._by_label[key] = defaultdict(list)
            for pod in self._pods:
                if key in pod.labels:
                    groups[pod.labels[key]].append(pod)
        return self._by_label[key]

    @cached_property
    def _pods(self) -> list[Pod]:
        return [pod for state in self._index.states for pod in state.pods.values()]

    @cached_property
    def _by_owner(self) -> dict[Owner | None, list[Pod]]:
        pods = defaultdict(list)
        for pod in self._pods:
            pods[pod.owner].append(pod)
        return pods

    @cached_property
    def _ports(self) -> dict[tuple[str, int], list[str]]:
        nodes = defaultdict(list)
        for pod in self._pods:
            for port in pod.spec.host_ports:
                nodes[port].append(pod.node)
        return nodes

    @cached_property
    def _anti_affinities(self) -> SelectorIndex[tuple[str, list[Pod]]]:
        """Each anti-affinity's topology key and pods. A namespace selector is taken to select all."""
        holders: defaultdict[tuple[str, PodTerm], list[Pod]] = defaultdict(list)
        for pod in self._pods:
            for term in pod.spec.constraints.pod_anti_affinity:
                holders[pod.namespace, term].append(pod)
        found: SelectorIndex[tuple[str, list[Pod]]] = SelectorIndex()
        for (own, term), pods in holders.items():
            for namespace in _namespaces(term, own):
                found.add(namespace, term.selector, (term.topology_key, pods))
        return found


def _namespaces(term: PodTerm, own: str) -> tuple[str, ...]:
    return (_ANY_NAMESPACE,) if term.namespace_selector is not None else term.namespaces or (own,)


def _matches(term: PodTerm, namespace: str, other: Pod) -> bool:
    namespaces = _namespaces(term, namespace)
    return (
        (other.namespace in namespaces or _ANY_NAMESPACE in namespaces)
        and term.selector is not None
        and selects(term.selector, other.labels)
    )
