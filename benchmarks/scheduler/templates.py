"""A large cluster, stamped out of one node, pod and report that the real API server has stored.

Each placeholder is replaced by text of its own length, which keeps protobuf valid as well as JSON.
"""

import random
import time
from collections.abc import Iterable
from typing import Any

from extender.adapters.kube.client import STRATEGIC_PATCH, Client
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.publisher import publish
from extender.adapters.kube.reports import REPORTS
from extender.policy.config.load import LoadConfig
from extender.policy.measure.plugin import LoadPlugin
from extender.policy.measure.sample import ContainerSample, NodeSample, PoolSample
from extender.policy.model.node import ZONE_LABEL
from extender.sandbox.objects import node_object, running_status, timestamp
from tests.support.wire import soft_anti_affinity

PODS_PER_NODE = 30
REPLICAS = 15
_CPUS = 32
_NODE, _ZONE, _APP, _SERIAL, _CPU, _LOAD = "node-xxxxx", "zone-x", "app-xxxxxx", "pod-xxxxxxx", "777m", 17.777
_USAGE, _POD_LOAD, _POD_USAGE = 9.999, 0.333, 0.321
_HASH = "5fb57f5764"
_POD = f"{_APP}-{_HASH}-{_SERIAL}"
PATHS = {"nodes": NODES.path(_NODE), "pods": PODS.path(_POD, "default"), "nodepressures": REPORTS.path(_NODE)}
ETCD_KEYS = {
    "nodes": f"/registry/minions/{_NODE}",
    "pods": f"/registry/pods/default/{_POD}",
    "nodepressures": f"/registry/cpu.pressure-extender/nodepressures/{_NODE}",
}


def node_name(index: int) -> str:
    return f"node-{index:05}"


def app_name(index: int) -> str:
    return f"app-{index:06}"


def replica_object(app: str, serial: str, cpu: str = "100m", apart: bool = False) -> dict[str, Any]:
    """An unbound pod of a Deployment, with the usual fields. `apart`: and with soft anti-affinity."""
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{app}-{_HASH}", "uid": app}
    token_name = f"kube-api-access-{serial}"  # admission gives each pod its own
    container = {
        "name": "main",
        "image": f"registry.example/{app}:1.0",
        "env": [{"name": f"SETTING_{index}", "value": "a value of ordinary length"} for index in range(4)],
        "ports": [{"containerPort": 8080}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
        "resources": {"requests": {"cpu": cpu, "memory": "128Mi"}},
        "volumeMounts": [{"name": token_name, "mountPath": "/var/run/secrets/token"}],
    }
    token = {"name": token_name, "projected": {"sources": [{"configMap": {"name": "kube-root-ca.crt"}}]}}
    return {
        "metadata": {
            "name": f"{app}-{_HASH}-{serial}",
            "labels": {"app": app, "pod-template-hash": _HASH},
            "ownerReferences": [owner | {"controller": True}],
        },
        "spec": {"containers": [container], "volumes": [token]} | (soft_anti_affinity(app) if apart else {}),
    }


class Templates:
    """Building it creates the three originals. Pod number N runs on node N modulo `nodes`.

    `apart`: they have soft anti-affinity.
    """

    def __init__(self, client: Client, nodes: int, apart: bool = False) -> None:
        self.nodes = nodes
        self.loads = (2.0, 30.0)  # the least and the most of a node
        node = client.create(NODES.path(), node_object(_NODE, _CPUS, {ZONE_LABEL: _ZONE}))
        self._node_uid = node["metadata"]["uid"]
        self._pod_uid = _create_pod(client, apart)
        containers = tuple(
            ContainerSample(_listed(slot), _POD_LOAD, _POD_USAGE) for slot in range(PODS_PER_NODE)
        )
        pool = PoolSample(name="share", size=_CPUS, load=_LOAD, usage=_USAGE, containers=containers)
        sampled = int(time.time())
        status = LoadPlugin().observe(NodeSample(time=sampled, source="replay", pools=(pool,)), LoadConfig())
        assert status is not None
        publish(client, _NODE, status, self._node_uid)
        written = client.get(PATHS["nodepressures"])["metadata"]["managedFields"][0]["time"]
        self._times = (timestamp(sampled), written)

    def replacements(self, kind: str, index: int, first_pod: int = 0) -> list[tuple[str, str]]:
        node = index % self.nodes
        common = [(_NODE, node_name(node)), (self._node_uid, _uid(1, node))]
        if kind == "nodes":
            return [*common, (_ZONE, f"zone-{node % 3}")]
        if kind == "pods":
            app = index // REPLICAS
            own = [(_SERIAL, f"pod-{index:07}"), (self._pod_uid, _uid(2, index))]
            return [common[0], *own, (_APP, app_name(app)), (_CPU, f"{101 + app % 400}m")]
        first = first_pod + (node - first_pod) % self.nodes
        load = random.Random(node).uniform(*self.loads) + random.uniform(-1, 1)
        usage = min(load, _CPUS)
        return [
            *common,
            *((each, timestamp(time.time())) for each in self._times),
            *((_listed(slot), _uid(2, first + slot * self.nodes)) for slot in range(PODS_PER_NODE)),
            (f'"load":{_LOAD}', f'"load":{load:.4f}'),
            (f'"usage":{_USAGE}', f'"usage":{usage:.4f}'),
            (f'"load":{_POD_LOAD},', f'"load":{load / PODS_PER_NODE:.4f},'),
            (f'"usage":{_POD_USAGE}', f'"usage":{usage / PODS_PER_NODE:.4f}'),
        ]


def stamp(original: bytes, replacements: Iterable[tuple[str, str]]) -> bytes:
    for placeholder, text in replacements:
        original = original.replace(placeholder.encode(), text.encode())
    return original


def _create_pod(client: Client, apart: bool) -> str:
    pod = replica_object(_APP, _SERIAL, _CPU, apart)
    pod["spec"]["nodeName"] = _NODE
    uid: str = client.create(PODS.path(namespace="default"), pod)["metadata"]["uid"]
    status = running_status(time.time() - 3600)
    others = ("PodReadyToStartContainers", "Initialized", "ContainersReady", "PodScheduled")
    status["conditions"] += [status["conditions"][0] | {"type": kind} for kind in others]
    container = {"name": "main", "image": _APP, "imageID": "sha256:" + "0" * 64, "ready": True}
    state = {
        "state": {"running": {"startedAt": status["startTime"]}},
        "containerID": "containerd://" + "1" * 64,
    }
    status["containerStatuses"] = [container | state]
    client.patch(f"{PATHS['pods']}/status", {"status": status}, STRATEGIC_PATCH)
    return uid


def _listed(slot: int) -> str:
    return _uid(3, slot)


def _uid(kind: int, index: int) -> str:
    return f"{kind:08}-0000-0000-0000-{index:012}"
