"""Which shields must lift their taint for now, so that no pod is stranded by it."""

import math
from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import chain

from msgspec.structs import replace

from extender.policy.model.constraints import Toleration
from extender.policy.model.node import Node, ShieldMark, Taint
from extender.policy.model.pod import Pod, paired_replacements
from extender.policy.model.workload import DaemonSet
from extender.policy.relief.snapshot import Snapshot
from extender.policy.scheduler.filters import SchedulerFilters
from extender.policy.scheduler.preemption import freed_by_preemption

# For this many seconds, a pod that no other node takes waits for an autoscaler to add one.
_PATIENCE = 170.0
# If we cannot tell what a pod waits for, it gets this many of those seconds to show that it was the taint.
_TRIAL = 20.0
# The controller of a DaemonSet makes its pods tolerate the taints that Kubernetes itself sets.
_KUBERNETES_TAINTS = "node.kubernetes.io/"


def making_way(snapshot: Snapshot, shields: Mapping[str, ShieldMark], taint: Taint, now: float) -> set[str]:
    """Returns those of the shielded nodes that a pod needs. `shields` goes by the node's name."""
    if not shields:
        return set()
    filters = SchedulerFilters(snapshot.cluster)
    needed = set[str]()
    for daemon_set in snapshot.objects.daemon_sets:
        needed |= _kept_from(daemon_set, shields.keys(), snapshot, filters, taint)
    for pod in _waiting_pods(snapshot, taint):
        waited = now - pod.created
        owed = [
            name
            for name, shield in shields.items()
            if waited >= _PATIENCE or pod.spec.priority > shield.priority
        ]
        usable = _usable_without(taint, pod, snapshot, filters) if owed else set()
        may_wait_for_more = usable - shields.keys() or snapshot.objects.has_unknown_needs(pod)
        if may_wait_for_more and waited % _PATIENCE > _TRIAL:
            continue
        # One node is enough.
        if not usable & needed and (choices := usable.intersection(owed)):
            needed.add(max(choices, key=lambda name: (_idle_cpus(name, snapshot, now), name)))
    return needed


def _idle_cpus(name: str, snapshot: Snapshot, now: float) -> int:
    """It counts whole CPUs, so that noise does not move the gap from one node to another."""
    pools = snapshot.cluster.nodes[name].judged_pools(now)
    return math.floor(pools[0].status.size - pools[0].demand) if pools else 0


def _waiting_pods(snapshot: Snapshot, taint: Taint) -> list[Pod]:
    """Returns the oldest of each controller. A released pod's replacement is not stranded, as that serves."""
    cluster = snapshot.cluster
    unbound, replacements = cluster.unbound.values(), set[str]()
    for workload in {old.workload for old in cluster.marked.values()}:
        pods = chain(cluster.pods_of_workload(workload), unbound)
        family = [pod for pod in pods if pod.workload == workload and not pod.terminating]
        replacements.update(new.uid for new in paired_replacements(family).values())
    oldest: dict[object, Pod] = {}
    for pod in sorted(unbound, key=lambda pod: pod.created):
        is_kept_off = pod.unschedulable and not (pod.terminating or pod.spec.constraints.tolerates(taint))
        if is_kept_off and pod.uid not in replacements:
            oldest.setdefault((pod.owner or pod.uid, pod.spec.constraints), pod)
    return list(oldest.values())


def _usable_without(taint: Taint, pod: Pod, snapshot: Snapshot, filters: SchedulerFilters) -> set[str]:
    """Returns the nodes that the pod could go to if it tolerated the taint, by preemption if need be."""
    tolerations = (*pod.spec.constraints.tolerations, Toleration(taint.key, "Exists"))
    tolerant = pod.with_spec(constraints=replace(pod.spec.constraints, tolerations=tolerations))
    freed = {resource: -amounts for resource, amounts in freed_by_preemption(pod, filters.index).items()}
    checks = chain(
        filters.by_node(tolerant, snapshot.objects.volumes_of(pod)), filters.by_other_pods(tolerant, freed)
    )
    return set(filters.index.named(filters.passing(checks)))


def _kept_from(
    daemon_set: DaemonSet, shielded: Set[str], snapshot: Snapshot, filters: SchedulerFilters, taint: Taint
) -> set[str]:
    """Returns the shielded nodes that lack the DaemonSet's pod because of the taint.

    A DaemonSet makes no pod for a node whose taint it does not tolerate, so none shows as Pending.
    """
    cluster, index = snapshot.cluster, filters.index

    def lacking(names: Iterable[str]) -> Iterator[str]:
        for name in names:
            state = cluster.nodes[name]
            if (
                # Its controller makes no new pod until the old one has gone.
                not any(pod.workload == daemon_set.key for pod in state.pods.values())
                and state.node is not None
                and _only_minds(taint, daemon_set, state.node)
                and index.selected_by(daemon_set.constraints)[index.position[name]]
                # Once its pod has been made and has not fitted, that is a waiting pod like any other.
                and not any(index.selected_by(pod.spec.constraints)[index.position[name]] for pod in unplaced)
            ):
                yield name

    unplaced = [
        pod for pod in cluster.unbound.values() if pod.workload == daemon_set.key and pod.unschedulable
    ]
    if not (kept_from := set(lacking(shielded))):
        return kept_from
    # If its pods are refused, they are missing on other nodes too, and lifting the taint would not help.
    open_nodes = index.named(index.ready & index.tolerated_by(daemon_set.constraints))
    others = (name for name in open_nodes if name not in shielded)
    return set() if any(lacking(others)) else kept_from


def _only_minds(ours: Taint, daemon_set: DaemonSet, node: Node) -> bool:
    others = (
        taint
        for taint in node.taints
        if taint.effect != "PreferNoSchedule" and not taint.key.startswith((ours.key, _KUBERNETES_TAINTS))
    )
    return not daemon_set.constraints.tolerates(ours) and all(map(daemon_set.constraints.tolerates, others))
