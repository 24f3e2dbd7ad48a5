"""The CPU that nobody has requested, on nodes and in quotas. An action may borrow it until it is needed."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import chain

import numpy as np
from msgspec.structs import replace

from extender.policy.cluster.cluster import Cluster
from extender.policy.model.pod import Pod
from extender.policy.scheduler.filters import SchedulerFilters
from extender.policy.units import ROUNDING


class SpareCpu:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._objects = cluster, cluster.objects
        self._kept_free_on = cache(self._largest_claim_on)

    def on_node(self, node: str) -> float:
        """Returns the CPUs that no pod has requested there, or is about to need."""
        nominated = self._cluster.nominated.values()
        promised = sum(pod.cpu_request for pod in nominated if pod.nominated_node == node)
        return self._free[node] - max(promised, self._kept_free_on(node))

    def in_quotas(self, pod: Pod) -> Iterator[tuple[float, str]]:
        """Yields the CPUs that each quota can lend, and its name. It is below 0 if too much has been lent.

        Any pod of the namespace that could be made once more without the loans must still fit with them.
        """
        lent_to = self._cluster.moves.boost_of
        for quota in self._objects.quotas_of(pod):
            if (room := quota.room_for(pod, "cpu", "requests.cpu")) == np.inf:
                continue
            neighbours = self._pods_by_namespace[pod.namespace]
            room_without_loans = room + sum(map(lent_to, neighbours)) + ROUNDING
            requests = (other.cpu_request - lent_to(other) for other in neighbours)
            yield (
                room - max((cpus for cpus in requests if cpus <= room_without_loans), default=0.0),
                quota.name,
            )

    def why_needed_back(self, pod: Pod, lent_at: float) -> str:
        """Returns an empty text if nobody else needs the CPU that this pod has borrowed."""
        if self._kept_free_on(pod.node) > max(0.0, self._free[pod.node]) + ROUNDING:
            return "another pod needs the room on its node"
        refused_at = self._objects.quota_refusals.get(pod.namespace, 0.0)
        for room, name in self.in_quotas(pod):
            if room < -ROUNDING or refused_at >= int(lent_at):
                return f"the ResourceQuota {name} is needed for new pods"
        return ""

    def _largest_claim_on(self, node: str) -> float:
        """Returns the request of the largest pod that needs this node, and would fit without the loans.

        That is a pod that waits for a node. It is also one more of any pod that no other node has room for,
        if the scheduler would kill pods of lower priority for it, which it does without waiting.
        """
        pods = self._cluster.nodes[node].pods.values()
        lent, lowest = sum(map(self._cluster.moves.boost_of, pods)), min(pod.spec.priority for pod in pods)
        elsewhere = max((free for name, free in self._free.items() if name != node), default=0.0)
        preemptors = (
            pod for pod in self._next_replicas if pod.spec.priority > lowest and pod.cpu_request > elsewhere
        )
        for pod in sorted((*self._waiting, *preemptors), key=lambda pod: -pod.cpu_request):
            if pod.cpu_request <= self._free[node] + lent + ROUNDING and self._fits(pod, node, lent):
                return pod.cpu_request
        return 0.0

    def _fits(self, pod: Pod, node: str, freed: float) -> bool:
        filters, volumes = self._filters, self._objects.volumes_of(pod)
        promised = {"cpu": np.full(len(filters.index.names), -freed)}
        checks = chain(filters.by_node(pod, volumes), filters.by_other_pods(pod, promised))
        return all(passing[filters.index.position[node]] for _, passing in checks)

    @cached_property
    def _filters(self) -> SchedulerFilters:
        return SchedulerFilters(self._cluster)

    @cached_property
    def _free(self) -> dict[str, float]:
        """Each node's CPUs that no pod has requested."""
        states = self._cluster.nodes.items()
        return {
            name: (state.node.cpus if state.node else 0.0) - state.cpu_requested for name, state in states
        }

    @cached_property
    def _waiting(self) -> list[Pod]:
        """One pod of each controller that waits for a node, less those that may wait for something else."""
        by_kind = {}
        for pod in self._cluster.unbound.values():
            if pod.unschedulable and not self._objects.has_unknown_needs(pod):
                by_kind[pod.owner or pod.uid, pod.spec.constraints] = pod
        return list(by_kind.values())

    @cached_property
    def _next_replicas(self) -> list[Pod]:
        """A new pod of each controller that may add one to any node."""
        pods = chain.from_iterable(self._pods_by_namespace.values())
        by_owner = {pod.owner: pod for pod in pods if pod.workload and pod.owner_kind != "DaemonSet"}
        return [replace(pod, uid="", node="") for pod in by_owner.values()]

    @cached_property
    def _pods_by_namespace(self) -> dict[str, list[Pod]]:
        by_namespace = defaultdict(list)
        for state in self._cluster.nodes.values():
            for pod in state.pods.values():
                by_namespace[pod.namespace].append(pod)
        return by_namespace
