"""A seeded cluster, in the policy's own types."""

import random
from datetime import UTC, datetime

from extender.policy.cluster.cluster import Cluster
from extender.policy.cluster.objects import Objects
from extender.policy.config.document import from_document
from extender.policy.model.constraints import Constraints, PodTerm, Spread
from extender.policy.model.node import ZONE_LABEL, Condition, Node
from extender.policy.model.pod import Owner, Pod, PodSpec
from extender.policy.model.report import PodLoad, PoolStatus, PressureStatus, Report
from extender.policy.model.selectors import selector_for
from extender.policy.model.workload import DisruptionBudget, Workload
from extender.policy.relief.replacement import SECOND_SCHEDULER
from extender.policy.relief.snapshot import Snapshot

NOW = 1_800_000_000.0
PODS_PER_NODE = 30
SUSPECTS_PER_NODE = 10

_CPUS = 32
_LIGHT, _THREADS = 0.3, 64.0  # on a Hard node: the use of most pods, and the load of the starved ones
_REPLICAS = 30
_NAMESPACES = 4
_HOSTNAME = "kubernetes.io/hostname"


class Fleet:
    """Every workload has a PodDisruptionBudget. `spread_over` gives each an anti-affinity and a spread."""

    def __init__(self, nodes: int, hard: int, spread_over: str | None, opted_in: bool = True) -> None:
        chance = random.Random(4)
        self._cluster = Cluster(
            from_document({} if opted_in else {"eviction": {"schedulerNames": [SECOND_SCHEDULER]}})
        )
        self._names = [f"node-{index}" for index in range(nodes)]
        self._hard = set(chance.sample(self._names, hard))
        for index, name in enumerate(self._names):
            self._cluster.set_node(_node(name, f"zone-{index % 3}"), NOW)
        slots = self._names * PODS_PER_NODE
        chance.shuffle(slots)
        workloads, guards = {}, []
        for index in range(len(slots) // _REPLICAS):
            for pod in _replicas(index, slots[index * _REPLICAS : (index + 1) * _REPLICAS], spread_over):
                self._cluster.set_pod(pod, NOW)
            workloads[pod.workload] = Workload(key=pod.workload, replicas=_REPLICAS)
            selector = selector_for(pod.labels)
            guards.append(
                DisruptionBudget(namespace=pod.namespace, name=pod.name, selector=selector, allowed=1)
            )
        self._cluster.objects = Objects(workloads=workloads, disruption_budgets=guards)

    def report(self, pressure: float) -> None:
        """Of the nodes that are not Hard."""
        for name in self._names:
            uids = list(self._cluster.nodes[name].pods)
            hard = name in self._hard
            readings = [(_LIGHT if hard else pressure * _CPUS / len(uids),) * 2] * len(uids)
            if hard:
                left = _CPUS - _LIGHT * (len(uids) - SUSPECTS_PER_NODE)
                readings[:SUSPECTS_PER_NODE] = [(_THREADS, left / SUSPECTS_PER_NODE)] * SUSPECTS_PER_NODE
            self._cluster.set_report(_report(name, dict(zip(uids, readings, strict=True)), hard), NOW)

    def snapshot(self) -> Snapshot:
        """`evict` takes one for its signals, and one for its review and its plan."""
        return Snapshot(self._cluster.copy(NOW))


def _node(name: str, zone: str) -> Node:
    return Node(
        name=name,
        labels={_HOSTNAME: name, ZONE_LABEL: zone, "node.kubernetes.io/instance-type": "standard"},
        conditions={"Ready": Condition("True")},
        allocatable={"cpu": _CPUS, "memory": 2.0**37, "ephemeral-storage": 2.0**39, "pods": 110},
    )


def _replicas(index: int, nodes: list[str], spread_over: str | None) -> list[Pod]:
    app, namespace = f"app-{index}", f"team-{index % _NAMESPACES}"
    labels, owner = {"app": app}, Owner("ReplicaSet", f"{app}-1")
    constraints = Constraints(
        pod_anti_affinity=(PodTerm(_HOSTNAME, selector_for(labels)),),
        spreads=(Spread(spread_over or "", 2, selector_for(labels)),),
    )
    requests = {"cpu": 0.5, "memory": 2.0**30} | ({"ephemeral-storage": 2.0**30} if spread_over else {})
    spec = PodSpec(requests=requests, constraints=constraints if spread_over else Constraints())
    return [
        Pod(
            uid=f"{app}-{replica}",
            name=f"{app}-{replica}",
            namespace=namespace,
            node=node,
            owner=owner,
            workload=f"{namespace}/Deployment/{app}",
            labels=labels,
            spec=spec,
            running_since=NOW - 3600,
            ready_since=NOW - 3600,
        )
        for replica, node in enumerate(nodes)
    ]


def _report(name: str, readings: dict[str, tuple[float, float]], hard: bool) -> Report:
    """Each pod's load and usage, by UID."""
    pool = PoolStatus(
        name="share",
        size=_CPUS,
        load=sum(load for load, _ in readings.values()),
        usage=sum(usage for _, usage in readings.values()),
        soft_over_ratio=float(hard),
        hard_over_ratio=float(hard),
        level="Hard" if hard else "Normal",
        pods=tuple(
            PodLoad(uid=uid, load=load, load_sum=10 * load, usage=usage)
            for uid, (load, usage) in readings.items()
        ),
    )
    status = PressureStatus(
        sampled_at=datetime.fromtimestamp(NOW, UTC),
        source="benchmark",
        level=pool.level,
        pressure=pool.pressure,
        pools=(pool,),
    )
    return Report(node=name, status=status, written_at=NOW)
