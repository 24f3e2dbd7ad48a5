"""What would keep a replacement from being created, or from leaving its node, whatever room there is."""

from collections import defaultdict
from collections.abc import Iterator

from extender.policy.cluster.node import HOSTNAME_LABEL, Node
from extender.policy.cluster.pod import Pod
from extender.policy.cluster.quota import Quota
from extender.policy.cluster.selectors import selects
from extender.policy.cluster.volume import Volume
from extender.policy.eviction.blockers import Blocker, Reason
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.scheduler.node_index import NodeIndex


class Obstacles:
    def __init__(self, snapshot: Snapshot, index: NodeIndex) -> None:
        self._snapshot = snapshot
        self._index = index
        self._quotas: defaultdict[str, list[Quota]] = defaultdict(list)
        for quota in snapshot.quotas:
            self._quotas[quota.namespace].append(quota)

    def of(self, pod: Pod) -> Iterator[Blocker]:
        yield from (Blocker(Reason.PINNED, each) for each in self._ties(pod))
        yield from (Blocker(Reason.UNKNOWN_CONSTRAINT, each) for each in self._unknowns(pod))
        yield from (Blocker(Reason.NOT_REPLACEABLE, each) for each in self._refusals(pod))

    def _ties(self, pod: Pod) -> Iterator[str]:
        workload = self._snapshot.workload_of(pod)
        if workload and workload.node_name:
            yield "its template sets nodeName, so the replacement would come back"
        if pod.constraints.pinned:
            yield "its selector or affinity names one node"
        for claim in pod.claims:
            volume = self._snapshot.volume_of(pod, claim)
            if volume and self._is_of_one_node(volume, pod.node):
                yield f"no other node can reach the volume {volume.name}"
            if volume and volume.single_node and (other := self._sharer(pod, claim)):
                yield f"{other.name} keeps their ReadWriteOnce claim {claim} on this node"

    def _unknowns(self, pod: Pod) -> Iterator[str]:
        constraints = pod.constraints
        if pod.has_resource_claims:
            yield "resourceClaims"
        if any(term.namespace_selector for term in constraints.pod_affinity + constraints.pod_anti_affinity):
            yield "a pod affinity or anti-affinity with a namespaceSelector"
        for claim in pod.claims:
            if self._snapshot.volume_of(pod, claim) is None:
                yield f"the PersistentVolumeClaim {claim} has no bound volume, or is being deleted"

    def _refusals(self, pod: Pod) -> Iterator[str]:
        # Every cluster has the system's own classes, so none means that they are not known.
        classes = self._snapshot.priority_classes
        if pod.priority_class and classes and pod.priority_class not in classes:
            yield f"its PriorityClass {pod.priority_class} no longer exists"
        for quota in self._quotas.get(pod.namespace, ()):
            # Only a StatefulSet waits until the pod has gone.
            if resource := quota.refuses(pod, beside_it=pod.owner_kind != "StatefulSet"):
                yield f"the ResourceQuota {quota.name} would refuse the replacement's {resource}"

    def _is_of_one_node(self, volume: Volume, node: str) -> bool:
        """The only node of a zone may be joined by another."""
        others = self._index.matching(volume.required_nodes) & ~self._index.only([node])
        return not (volume.is_zonal or others.any())

    def _sharer(self, pod: Pod, claim: str) -> Pod | None:
        others = (each for each in self._snapshot.board.nodes[pod.node].pods.values() if each.uid != pod.uid)
        return next(
            (each for each in others if each.namespace == pod.namespace and claim in each.claims), None
        )


def fits_a_new_node(pod: Pod, source: Node) -> bool:
    """One like the source, with another name and none of its pods."""
    identity = (source.name, source.labels.get(HOSTNAME_LABEL))
    labels = {key: "" if value in identity else value for key, value in source.labels.items()}
    wanted = pod.constraints
    return (
        selects(wanted.node_selector, labels)
        and (wanted.required_nodes is None or any(term.matches("", labels) for term in wanted.required_nodes))
        and all(labels.get(term.topology_key) for term in wanted.pod_affinity)
    )
