"""A burst of pods that use far more than they request, with no new report until all are placed."""

import random
import time
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.scheduler.templates import node_name, replica_object
from extender.adapters.kube.client import STRATEGIC_PATCH, Client
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.publisher import publish
from extender.policy.config.load import LoadConfig
from extender.policy.measure.plugin import LoadPlugin
from extender.policy.measure.sample import ContainerSample, NodeSample, PoolSample
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import ControlPlane
from extender.sandbox.objects import deployment_object, node_object, running_status

_NODES, CPUS, _WORKLOADS, _REPLICAS, REQUEST = 20, 32, 95, 200, 0.1
_PODS = PODS.path(namespace="default")


class Burst(NamedTuple):
    costs: dict[str, float]  # by workload
    loads: dict[str, float]  # by node
    siblings: dict[str, str]  # the node of each workload's one measured pod, which is part of its load
    apps: list[str]  # the workload of each pending pod

    @property
    def ideal(self) -> float:
        total = sum(self.loads.values()) + sum(self.costs[app] for app in self.apps)
        return max(*self.loads.values(), total / len(self.loads))


def measure(rounds: int) -> dict[str, float]:
    figures = {}
    for name, extended in {"ours": True, "no_extender": False}.items():
        ratios = [hottest_over_ideal(burst_of(seed), extended) for seed in range(rounds)]
        figures |= {f"hottest_vs_ideal_{name}": median(ratios), f"hottest_vs_ideal_{name}_worst": max(ratios)}
    return figures


def burst_of(seed: int) -> Burst:
    choose = random.Random(seed)
    costs = {f"app-{index}": REQUEST * choose.uniform(5, 20) for index in range(_WORKLOADS)}
    loads = {node_name(index): float(load) for index, load in enumerate(np.linspace(2, 20, _NODES))}
    apps = [list(costs)[index % _WORKLOADS] for index in range(_REPLICAS)]
    choose.shuffle(apps)
    room, siblings = dict(loads), {}
    for app, cost in costs.items():
        siblings[app] = max(room, key=room.__getitem__)
        room[siblings[app]] -= cost
    return Burst(costs, loads, siblings, apps)


def hottest_over_ideal(scene: Burst, extended: bool) -> float:
    costs, loads, apps = scene.costs, dict(scene.loads), scene.apps
    with ControlPlane() as plane:
        client = plane.client
        _settle_siblings(client, scene)
        burst = {
            client.create(_PODS, replica_object(app, str(index)))["metadata"]["uid"]: costs[app]
            for index, app in enumerate(apps)
        }
        plane.start_scheduler(plane.start_serve().url if extended else None)
        wait_for("every pod to be bound", lambda: all(pod.node for pod in PODS.list(client)), 120, 1)
        for pod in PODS.list(client):
            loads[pod.node] += burst.get(pod.uid, 0.0)
    return max(loads.values()) / scene.ideal


def _settle_siblings(client: Client, scene: Burst) -> None:
    loads, measured = scene.loads, {name: [] for name in scene.loads}
    uids = {name: client.create(NODES.path(), node_object(name, CPUS))["metadata"]["uid"] for name in loads}
    for app, cost in scene.costs.items():
        pod, node = replica_object(app, "sibling"), scene.siblings[app]
        pod["spec"]["nodeName"] = node
        metadata = client.create(_PODS, pod)["metadata"]
        status = {"status": running_status(time.time() - 3600)}
        client.patch(f"{_PODS}/{metadata['name']}/status", status, STRATEGIC_PATCH)
        measured[node].append(ContainerSample(metadata["uid"], cost))
        # The scheduler spreads by default only the pods of a ReplicaSet that exists.
        owner = {"metadata": {"name": metadata["ownerReferences"][0]["name"]}, "kind": "ReplicaSet"}
        client.create("/apis/apps/v1/namespaces/default/replicasets", deployment_object(app, 1) | owner)
    for name, load in loads.items():
        pool = PoolSample(name="share", size=CPUS, load=load, containers=tuple(measured[name]))
        status = LoadPlugin().observe(
            NodeSample(time=time.time(), source="model", pools=(pool,)), LoadConfig()
        )
        publish(client, name, status, uids[name])
