"""Two clusters that begin with their pods on the same nodes. The scheduler alone breaks ties at random."""

import json
from collections import defaultdict
from pathlib import Path

from benchmarks.incidents.world import World
from extender.adapters.kube.client import Client, ignoring
from extender.sandbox.objects import Json


def save_placement(world: World, file: Path) -> None:
    """Writes the nodes of each workload's pods. A StatefulSet's go by name, as each has a volume."""
    nodes = defaultdict(list)
    for pod in world.pods.values():
        if pod.node:
            nodes[pod.name if pod.workload.kind == "StatefulSet" else pod.workload.name].append(pod.node)
    draft = file.with_suffix(".new")
    draft.write_text(json.dumps(nodes))
    draft.replace(file)


def bind_as_placed(client: Client, placement: dict[str, list[str]]) -> None:
    """Binds the pods that wait for a node, and takes each node that it uses out of `placement`."""
    for pod in client.get("/api/v1/pods?fieldSelector=spec.nodeName%3D")["items"]:
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        if node := _take_node(pod, placement):
            with ignoring(404):
                binding = {"metadata": {"name": name}, "target": {"name": node}}
                client.create(f"/api/v1/namespaces/{namespace}/pods/{name}/binding", binding)


def _take_node(pod: Json, placement: dict[str, list[str]]) -> str | None:
    metadata = pod["metadata"]
    if metadata["ownerReferences"][0]["kind"] == "DaemonSet":
        required = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        return required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0]
    nodes = placement.get(metadata["name"]) or placement.get(metadata["labels"]["app"])
    return nodes.pop(0) if nodes else None
