"""Each workload's labels, to tell whether a pod's preferences reach beyond its own replicas."""

from collections.abc import Iterator, Mapping

from extender.policy.cluster.constraints import PodTerm
from extender.policy.cluster.pod import Pod
from extender.policy.cluster.selectors import Selector, selects

_ANY_NAMESPACE = "*"


class WorkloadLabels:
    """A workload stands for all its pods, with the labels of the latest. A bare pod stands for itself."""

    def __init__(self) -> None:
        self._labels: dict[str, dict[str, Mapping[str, str]]] = {}  # by namespace and workload
        # The selectors with which a workload seeks or shuns pods, by the namespace that they look in.
        self._outward: dict[str, dict[str, list[Selector]]] = {}
        self._looked_in: dict[str, set[str]] = {}  # by workload

    def copy(self) -> "WorkloadLabels":
        copied = WorkloadLabels()
        copied._labels = {namespace: each.copy() for namespace, each in self._labels.items()}
        copied._outward = {namespace: each.copy() for namespace, each in self._outward.items()}
        copied._looked_in = self._looked_in.copy()
        return copied

    def add(self, pod: Pod) -> None:
        key = _key(pod)
        if self._labels.get(pod.namespace, {}).get(key) is pod.labels:
            return
        self.remove(pod)
        self._labels.setdefault(pod.namespace, {})[key] = pod.labels
        for namespace, selector in _outward_selectors(pod):
            self._outward.setdefault(namespace, {}).setdefault(key, []).append(selector)
            self._looked_in.setdefault(key, set()).add(namespace)

    def remove(self, pod: Pod) -> None:
        """With the last pod of its workload."""
        key = _key(pod)
        self._labels.get(pod.namespace, {}).pop(key, None)
        if not self._labels.get(pod.namespace, True):
            del self._labels[pod.namespace]
        for namespace in self._looked_in.pop(key, ()):
            del self._outward[namespace][key]
            if not self._outward[namespace]:
                del self._outward[namespace]

    def selects_only_siblings(self, pod: Pod, selector: Selector | None) -> bool:
        if not (pod.workload and selector and selects(selector, pod.labels)):
            return False
        others = iter(self._labels.get(pod.namespace, {}).items())
        if selector[0].operator == "In":  # most are, and this is ten times as fast
            label, values = selector[0].key, selector[0].values
            others = (each for each in others if each[1].get(label) in values)
        return not any(key != pod.workload and selects(selector, labels) for key, labels in others)

    def is_minded_by_others(self, pod: Pod) -> bool:
        """The scheduler scores a pod by the affinities of those that run already, too."""
        return any(
            selects(selector, pod.labels)
            for namespace in (pod.namespace, _ANY_NAMESPACE)
            for key, selectors in self._outward.get(namespace, {}).items()
            if key != pod.workload
            for selector in selectors
        )


def stays_in_namespace(term: PodTerm, namespace: str) -> bool:
    return term.namespace_selector is None and term.namespaces in ((), (namespace,))


def _key(pod: Pod) -> str:
    return pod.workload or pod.uid


def _outward_selectors(pod: Pod) -> Iterator[tuple[str, Selector]]:
    constraints = pod.constraints
    for term in (*constraints.pod_affinity, *(each.term for each in constraints.preferred_pods)):
        if term.selector is not None:
            yield pod.namespace if stays_in_namespace(term, pod.namespace) else _ANY_NAMESPACE, term.selector
