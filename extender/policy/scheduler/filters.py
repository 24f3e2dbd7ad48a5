"""The scheduler's filters. Each yields what is wrong with a node that fails it, and which nodes pass."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from extender.policy.arrays import Flags, Floats
from extender.policy.cluster.cluster import Cluster
from extender.policy.model.pod import Pod
from extender.policy.model.volume import Volume
from extender.policy.scheduler.neighbours import Neighbours, default_spreads
from extender.policy.scheduler.node_index import NodeIndex
from extender.policy.units import ROUNDING

Check = tuple[str, Flags]


class SchedulerFilters:
    """A pod that is bound is judged as its replacement would be: without itself."""

    def __init__(self, cluster: Cluster, names: Iterable[str] | None = None) -> None:
        self.index = NodeIndex(cluster, names)
        self._config = cluster.config.scheduler
        self._neighbours = Neighbours(self.index)

    def by_node(self, pod: Pod, volumes: Iterable[Volume]) -> Iterator[Check]:
        index = self.index
        yield "cordoned", index.uncordoned
        yield "outside its node selector or affinity", index.selected_by(pod.spec.constraints)
        yield "with an untolerated taint", index.tolerated_by(pod.spec.constraints)
        for volume in volumes:
            yield f"outside the topology of volume {volume.name}", index.matching(volume.required_nodes)

    def by_requests(self, pod: Pod, promised: Mapping[str, Floats]) -> Iterator[Check]:
        """`promised` has, by resource, the requests of the pods that are yet to come to each node."""
        own = self.index.only([pod.node])
        for resource, amount in {**pod.spec.requests, "pods": 1}.items():
            if amount and not self._config.ignores(resource):
                fits = promised.get(resource, 0.0) + amount <= self.index.free(resource) + ROUNDING
                yield f"short of {resource}", fits | own

    def by_other_pods(self, pod: Pod, promised: Mapping[str, Floats]) -> Iterator[Check]:
        """These filters cost the most, and need every node."""
        yield from self.by_requests(pod, promised)
        own = self.index.only([pod.node])
        yield "with its host port in use", self._neighbours.ports_free(pod) | own
        yield "outside its pod affinity", self._neighbours.affinity_met(pod)
        yield "barred by a pod anti-affinity", self._neighbours.anti_affinity_met(pod)
        yield "beyond its topology spread", self._neighbours.spread_met(pod)
        if spreads := default_spreads(pod, self._config):
            yield "beyond the scheduler's default spread", self._neighbours.spread_met(pod, spreads)

    def spread_met(self, pod: Pod) -> Flags:
        return self._neighbours.spread_met(pod)

    def passing(self, checks: Iterable[Check]) -> Flags:
        """Returns the nodes that pass all of them."""
        left = self.index.everywhere()
        for _, passing in checks:
            left &= passing
        return left


def could_offer(cluster: Cluster, pod: Pod, names: Iterable[str]) -> list[str]:
    """Returns those of `names` that pass the cheap filters. The scheduler may refuse more of them."""
    filters = SchedulerFilters(cluster, names)
    checks = chain(filters.by_node(pod, ()), filters.by_requests(pod, {}))
    return filters.index.named(filters.passing(checks))
