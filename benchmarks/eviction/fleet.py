"""A seeded cluster, in the policy's own types."""

import random
from datetime import UTC, datetime

from extender.policy.cluster.constraints import Constraints, PodTerm, Spread
from extender.policy.cluster.node import ZONE_LABEL, Condition, Node
from extender.policy.cluster.pod import Owner, Pod
from extender.policy.cluster.report import PodLoad, PoolStatus, PressureStatus, Report
from extender.policy.cluster.selectors import selector_for
from extender.policy.cluster.workload import DisruptionBudget, Workload
from extender.policy.config import Config
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.placement.board import LoadBoard

NOW = 1_800_000_000.0
PODS_PER_NODE = 30
SUSPECTS_PER_NODE = 10

_CPUS = 32
_REPLICAS = 30
_NAMESPACES = 4
_HOSTNAME = "kubernetes.io/hostname"


class Fleet:
    """Every workload has a PodDisruptionBudget. `spread_over` gives each an anti-affinity and a spread."""

    def __init__(self, nodes: int, hard: int, spread_over: str | None) -> None:
        chance = random.Random(4)
        self._board = LoadBoard(Config())
        self._names = [f"node-{index}" for index in range(nodes)]
        self._hard = set(chance.sample(self._names, hard))
        for index, name in enumerate(self._names):
            self._board.set_node(_node(name, f"zone-{index % 3}"), NOW)
        slots = self._names * PODS_PER_NODE
        chance.shuffle(slots)
        workloads, guards = {}, []
        for index in range(len(slots) // _REPLICAS):
            for pod in _replicas(index, slots[index * _REPLICAS : (index + 1) * _REPLICAS], spread_over):
                self._board.set_pod(pod, NOW)
            workloads[pod.workload] = Workload(key=pod.workload, replicas=_REPLICAS)
            selector = selector_for(pod.labels)
            guards.append(
                DisruptionBudget(namespace=pod.namespace, name=pod.name, selector=selector, allowed=1)
            )
        self.snapshot = Snapshot(self._board, workloads=workloads, disruption_budgets=guards)

    def report(self, pressure: float) -> None:
        """Of the nodes that are not Hard."""
        for name in self._names:
            uids = list(self._board.nodes[name].pods)
            loads = [pressure * _CPUS / len(uids)] * len(uids)
            if name in self._hard:
                loads[:SUSPECTS_PER_NODE] = [6.0] * SUSPECTS_PER_NODE
            self._board.set_report(
                _report(name, dict(zip(uids, loads, strict=True)), name in self._hard), NOW
            )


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
    return [
        Pod(
            uid=f"{app}-{replica}",
            name=f"{app}-{replica}",
            namespace=namespace,
            node=node,
            owner=owner,
            workload=f"{namespace}/Deployment/{app}",
            labels=labels,
            requests=requests,
            constraints=constraints if spread_over else Constraints(),
            running_since=NOW - 3600,
            ready_since=NOW - 3600,
        )
        for replica, node in enumerate(nodes)
    ]


def _report(name: str, loads: dict[str, float], hard: bool) -> Report:
    pool = PoolStatus(
        name="share",
        size=_CPUS,
        load=sum(loads.values()),
        soft_over_ratio=float(hard),
        hard_over_ratio=float(hard),
        level="Hard" if hard else "Normal",
        pods=tuple(PodLoad(uid=uid, load=load, load_sum=10 * load) for uid, load in loads.items()),
    )
    status = PressureStatus(
        sampled_at=datetime.fromtimestamp(NOW, UTC),
        source="benchmark",
        level=pool.level,
        pressure=pool.pressure,
        pools=(pool,),
    )
    return Report(node=name, status=status, written_at=NOW)
