"""A made-up cluster, as the bytes that its API server, metrics-server and Prometheus would send."""

import random
import time
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from extender.sandbox.objects import node_object, pod_spec, running_status, timestamp

PODS_PER_NODE = 30
_CPUS = 32
_STAMP = "2000-01-01T00:00:00Z"
_encode = msgspec.json.encode


class Fleet:
    """Replies are built once and only re-stamped, so that serving them takes little CPU from `collect`."""

    def __init__(self, size: int) -> None:
        rng = random.Random(0)
        self.nodes = [f"node-{index}" for index in range(size)]
        self.instances = {name: f"10.0.{i >> 8}.{i & 255}:10250" for i, name in enumerate(self.nodes)}
        self.pods = [
            (self.nodes[index % size], f"app-{index // 50}", f"app-{index // 50}-7d9f8b6c54-{index:05x}")
            for index in range(size * PODS_PER_NODE)
        ]
        self._started = time.time() - 3600
        self._node_metrics = _items(self._metrics(name, {}, usage=_usage(16)) for name in self.nodes)
        self._pod_metrics = _items(
            self._metrics(name, _labels(app), containers=[_container(each, rng) for each in ("app", "proxy")])
            for _, app, name in self.pods
        )
        self._node_vector = _vector(({"instance": each}, rng.random()) for each in self.instances.values())
        self._pod_vector = _vector(
            ({"instance": self.instances[node], "namespace": "default", "pod": name}, rng.random())
            for node, _, name in self.pods
        )

    def node_objects(self, start: int, stop: int) -> Iterator[dict[str, Any]]:
        for name in self.nodes[start:stop]:
            node = node_object(name, _CPUS)
            node["metadata"]["uid"] = f"uid-{name}"
            node["status"]["addresses"] = [{"address": self.instances[name].partition(":")[0]}]
            yield node

    def pod_objects(self, start: int, stop: int) -> Iterator[dict[str, Any]]:
        for index, (node, app, name) in enumerate(self.pods[start:stop], start):
            yield {
                "metadata": {
                    "name": name,
                    "namespace": "default",
                    "uid": f"{index:036x}",
                    "labels": _labels(app),
                },
                "spec": pod_spec(nodeName=node),
                "status": running_status(self._started),
            }

    def metrics(self, plural: str) -> bytes:
        body = self._node_metrics if plural == "nodes" else self._pod_metrics
        return body.replace(_STAMP.encode(), timestamp(time.time()).encode())

    def query(self, promql: str) -> bytes:
        if "up{" in promql:  # the series keep their own timestamps
            return _vector(())
        if "machine_cpu_cores" in promql:
            return _vector(({"instance": each}, _CPUS) for each in self.instances.values())
        if "irate" not in promql:
            return _vector(({"instance": each}, time.time()) for each in self.instances.values())
        return self._pod_vector if "namespace" in promql else self._node_vector

    def cadvisor(self, shard: int, shards: int) -> bytes:
        """The CPU counters of some nodes: the root, and each pod's cgroup and one container."""
        age, metric = time.time() - self._started, "container_cpu_usage_seconds_total"
        lines = [
            f'{metric}{{instance="{self.instances[node]}",id="/"}} {16 * age}'
            for node in self.nodes[shard::shards]
        ]
        for node, _, name in self.pods[shard::shards]:
            labels = f'instance="{self.instances[node]}",namespace="default",pod="{name}"'
            lines += [
                f"{metric}{{{labels}{more}}} {age / 2}" for more in ("", ',container="app",image="app"')
            ]
        return "\n".join([*lines, ""]).encode()

    @staticmethod
    def _metrics(name: str, labels: dict[str, str], **fields: Any) -> dict[str, Any]:
        metadata = {"name": name, "namespace": "default", "creationTimestamp": _STAMP, "labels": labels}
        return {"metadata": metadata, "timestamp": _STAMP, "window": "15.012s", **fields}


def _labels(app: str) -> dict[str, str]:
    return {
        "app.kubernetes.io/name": app,
        "app.kubernetes.io/instance": app,
        "pod-template-hash": "7d9f8b6c54",
    }


def _usage(cpus: float) -> dict[str, str]:
    return {"cpu": f"{cpus * 1e9:.0f}n", "memory": "123456Ki"}


def _container(name: str, rng: random.Random) -> dict[str, Any]:
    return {"name": name, "usage": _usage(rng.random() / 2)}


def _items(items: Iterable[object]) -> bytes:
    return b'{"items":[' + b",".join(map(_encode, items)) + b"]}"


def _vector(series: Iterable[tuple[dict[str, str], float]]) -> bytes:
    now = round(time.time(), 3)
    result = [{"metric": labels, "value": [now, str(value)]} for labels, value in series]
    return _encode({"status": "success", "data": {"resultType": "vector", "result": result}})
