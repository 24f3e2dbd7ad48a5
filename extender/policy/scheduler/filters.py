"""The scheduler's filters. Each yields what is wrong with a node that fails it, and which nodes pass."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from msgspec.structs import replace

from extender.policy.arrays import Flags, Floats
from extender.policy.cluster.cluster import Cluster
from extender.policy.model.constraints import Constraints, Toleration
from extender.policy.model.node import HOSTNAME_LABEL
from extender.policy.model.pod import Pod
from extender.policy.model.volume import Volume
from extender.policy.scheduler.neighbours import Neighbours, default_spreads
from extender.policy.scheduler.node_index import NodeIndex
from extender.policy.units import ROUNDING

Check = tuple[str, Flags]

# What is wrong with a node. Those that end in a space are followed by a name.
CORDONED = "cordoned"
NOT_SELECTED = "outside its node selector or affinity"
TAINTED = "with an untolerated taint"
FAR_FROM_VOLUME = "outside the topology of volume "
SHORT_OF = "short of "
PORT_IN_USE = "with its host port in use"
NO_AFFINITY = "outside its pod affinity"
ANTI_AFFINITY = "barred by a pod anti-affinity"
SKEWED = "beyond its topology spread"
SKEWED_BY_DEFAULT = "beyond the scheduler's default spread"
TOO_SMALL = "too small for it"
NO_DEVICE = "without enough "


class SchedulerFilters:
    """A pod that is bound is judged as its replacement would be: without itself."""

    def __init__(self, cluster: Cluster, names: Iterable[str] | None = None) -> None:
        self.index = NodeIndex(cluster, names)
        self._config = cluster.config.scheduler
        self._neighbours = Neighbours(self.index)

    def by_node(self, pod: Pod, volumes: Iterable[Volume]) -> Iterator[Check]:
        index = self.index
        yield CORDONED, index.uncordoned
        yield NOT_SELECTED, index.selected_by(pod.spec.constraints)
        yield TAINTED, index.tolerated_by(pod.spec.constraints)
        for volume in volumes:
            yield FAR_FROM_VOLUME + volume.name, index.matching(volume.required_nodes)

    def by_requests(self, pod: Pod, promised: Mapping[str, Floats]) -> Iterator[Check]:
        """`promised` has, by resource, the requests of the pods that are yet to come to each node."""
        own = self.index.only([pod.node])
        for resource, amount in {**pod.spec.requests, "pods": 1}.items():
            if amount and not self._config.ignores(resource):
                fits = promised.get(resource, 0.0) + amount <= self.index.free(resource) + ROUNDING
                yield SHORT_OF + resource, fits | own

    def by_other_pods(self, pod: Pod, promised: Mapping[str, Floats]) -> Iterator[Check]:
        """These filters cost the most, and need every node."""
        yield from self.by_requests(pod, promised)
        own = self.index.only([pod.node])
        yield PORT_IN_USE, self._neighbours.ports_free(pod) | own
        yield NO_AFFINITY, self._neighbours.affinity_met(pod)
        yield ANTI_AFFINITY, self._neighbours.anti_affinity_met(pod)
        yield SKEWED, self._neighbours.spread_met(pod)
        if spreads := default_spreads(pod, self._config):
            yield SKEWED_BY_DEFAULT, self._neighbours.spread_met(pod, spreads)

    def for_new_nodes(
        self, pod: Pod, volumes: Iterable[Volume], passing_taints: tuple[Toleration, ...]
    ) -> Iterator[Check]:
        """Judges, in each node's place, a new and empty one with the same labels, taints and size.

        The new node lacks the taints that `passing_taints` tolerate. The anti-affinities of other pods are
        costly to look for, so they count only if this pod has one too.
        """
        index, wanted = self.index, pod.spec.constraints
        yield NOT_SELECTED, index.selected_by(wanted) & (not _names_its_nodes(wanted))
        yield TAINTED, index.tolerated_by(replace(wanted, tolerations=wanted.tolerations + passing_taints))
        for volume in volumes:
            yield FAR_FROM_VOLUME + volume.name, index.matching(volume.required_nodes) & volume.is_zonal
        by_node = any(term.topology_key == HOSTNAME_LABEL for term in wanted.pod_affinity)
        yield NO_AFFINITY, self._neighbours.affinity_met(pod) & (not by_node)
        if any(term.topology_key != HOSTNAME_LABEL for term in wanted.pod_anti_affinity):
            yield ANTI_AFFINITY, self._neighbours.anti_affinity_met(pod, except_by=HOSTNAME_LABEL)
        if wider := tuple(spread for spread in wanted.spreads if spread.topology_key != HOSTNAME_LABEL):
            yield SKEWED, self.spread_met(pod.with_spec(constraints=replace(wanted, spreads=wider)))
        for resource, amount in pod.spec.requests.items():
            if amount and not self._config.ignores(resource):
                complaint = NO_DEVICE + resource if "/" in resource else TOO_SMALL
                yield complaint, amount <= index.allocatable(resource) + ROUNDING

    def spread_met(self, pod: Pod) -> Flags:
        return self._neighbours.spread_met(pod)

    def passing(self, checks: Iterable[Check]) -> Flags:
        """Returns the nodes that pass all of them."""
        left = self.index.everywhere()
        for _, passing in checks:
            left &= passing
        return left


def _names_its_nodes(wanted: Constraints) -> bool:
    """Whether each term of its node affinity lists nodes by name, so that no new node can match."""
    return wanted.required_nodes is not None and all(
        any(
            requirement.operator == "In" and requirement.key in ("metadata.name", HOSTNAME_LABEL)
            for requirement in term.match_fields + term.match_expressions
        )
        for term in wanted.required_nodes
    )


def could_offer(cluster: Cluster, pod: Pod, names: Iterable[str]) -> list[str]:
    """Returns those of `names` that pass the cheap filters. The scheduler may refuse more of them."""
    filters = SchedulerFilters(cluster, names)
    checks = chain(filters.by_node(pod, ()), filters.by_requests(pod, {}))
    return filters.index.named(filters.passing(checks))
