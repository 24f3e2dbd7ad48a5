"""The circuit breaker. When most nodes are hot, capacity is lacking, and moving pods only adds restarts."""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property

import numpy as np

from extender.policy.arrays import Flags
from extender.policy.cluster.cluster import Cluster
from extender.policy.diagnose.diagnosis import Diagnosis
from extender.policy.model.constraints import Constraints
from extender.policy.model.pod import Pod
from extender.policy.model.volume import Volume
from extender.policy.relief.blockers import Blocker, Reason
from extender.policy.relief.signals import TOLERATE_OUR_TAINTS, group_name
from extender.policy.scheduler.node_index import Column, NodeIndex


class Breaker:
    def __init__(self, cluster: Cluster, worst_pools: Mapping[str, Diagnosis]) -> None:
        self._cluster = cluster
        self._worst_pools = worst_pools
        self._cached_count = cache(self._count)

    def blockers_of(self, pod: Pod) -> list[Blocker]:
        """It counts only the nodes that this pod could go to."""
        # Pods differ in much else, but in these they mostly agree, so the count is seldom repeated.
        reach = Constraints(
            node_selector=pod.spec.constraints.node_selector,
            required_nodes=pod.spec.constraints.required_nodes,
            # Our taints mark the very nodes that are to be counted.
            tolerations=pod.spec.constraints.tolerations + TOLERATE_OUR_TAINTS,
        )
        return self._cached_count(pod.node, reach, tuple(self._cluster.objects.volumes_of(pod)))

    def _count(self, node: str, reach: Constraints, volumes: Iterable[Volume]) -> list[Blocker]:
        state, index = self._cluster.nodes[node], self._index
        config, group = state.rules.config.eviction.breaker, group_name(state)
        counted = index.selected_by(reach) & index.tolerated_by(reach)
        for volume in volumes:
            counted &= index.matching(volume.required_nodes)
        counted |= index.only([node])
        areas, in_group = {"the cluster": counted}, counted & self._groups.among([group])
        if group is not None and np.count_nonzero(in_group) >= config.min_group_size:
            areas[group] = in_group
        caveat = "" if counted.all() else ", counting those that the pod could go to"
        blockers = []
        for area, nodes in areas.items():
            hot, known = np.count_nonzero(nodes & self._hot), np.count_nonzero(nodes)
            # One hot node is a local problem, however small the cluster.
            if hot > 1 and hot / known > config.max_hot_share:
                too_many = f"moves stop above {config.max_hot_share:.0%}"
                detail = f"{hot} of {known} nodes are Soft or Hard in {area}{caveat}"
                detail = f"too many nodes are hot: {detail}, and {too_many}"
                blockers.append(Blocker(Reason.CIRCUIT_BREAKER, detail))
        return blockers

    @cached_property
    def _index(self) -> NodeIndex:
        return NodeIndex(self._cluster, self._worst_pools)

    @cached_property
    def _groups(self) -> Column[str | None]:
        return Column(map(group_name, self._index.states))

    @cached_property
    def _hot(self) -> Flags:
        return np.array(
            [self._worst_pools[name].status.level != "Normal" for name in self._index.names], bool
        )
