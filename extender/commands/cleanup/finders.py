"""Finding each kind of thing that we have left in a cluster, with the way to remove it."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from extender.adapters.kube.actions import ADAPTERS, end_all
from extender.adapters.kube.actions.adapter import Marked
from extender.adapters.kube.client import Client, ignoring
from extender.adapters.kube.events import COMPONENT
from extender.adapters.kube.heartbeats import HEARTBEAT_KEY
from extender.adapters.kube.leadership import leases_path
from extender.adapters.kube.ledger import CONFIG_MAPS, DRY_RUN_LEDGER_NAME, LEDGER_NAME, read_ledger
from extender.adapters.kube.node_signals import lift_taints, remove_conditions
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.peaks import PEAKS_NAME
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.resource import Resource
from extender.adapters.kube.watched import WATCHED_NAME
from extender.commands.cleanup.dependents import has_controller, objects
from extender.policy.relief.actions import ACTIONS, ON_NODES
from extender.policy.relief.signals import CONDITION_TYPE, our_taints

_CORE = "/api/v1"
_COORDINATION = "/apis/coordination.k8s.io/v1"
_TEST_POD = "pressure-extender-doctor"  # of `helm test`, which no uninstall removes


class Found(NamedTuple):
    """What a finder has found, and how to remove it. A dry run prints the names and stops there."""

    names: list[str]
    remove: Callable[[], object]


Finder = Callable[[Client], Found]


def steps_to_end(action: str, client: Client) -> Found:
    steps = ADAPTERS[action].leftovers(Marked(client, read_ledger(client).ledger))
    names = [step.node if ACTIONS[action] in ON_NODES else step.full_name for step in steps]
    return Found(names, lambda: end_all(client, steps))


def taints(client: Client) -> Found:
    return Found([node.name for node in NODES.list(client) if our_taints(node)], lambda: lift_taints(client))


def conditions(client: Client) -> Found:
    ours = {
        node.name: kinds
        for node in NODES.list(client)
        if (kinds := [kind for kind in node.conditions if kind.startswith(CONDITION_TYPE)])
    }

    def remove() -> None:
        for node, kinds in ours.items():
            remove_conditions(client, node, kinds)

    return Found([f"{node}: {kind}" for node, kinds in ours.items() for kind in kinds], remove)


def custom_objects(resource: Resource[Any], client: Client) -> Found:
    found = []
    with ignoring(404):  # the CRD has gone already
        found = _metadata(objects(client, resource.path()))
    return _deletable(client, resource.group, resource.plural, found)


def ledgers(client: Client) -> Found:
    return _config_maps(client, LEDGER_NAME, DRY_RUN_LEDGER_NAME)


def peaks(client: Client) -> Found:
    return _config_maps(client, PEAKS_NAME)


def watched(client: Client) -> Found:
    return _config_maps(client, WATCHED_NAME)


def leases(client: Client) -> Found:
    ours = [
        lease
        for lease in _metadata(objects(client, leases_path(client.namespace)))
        if lease["name"].startswith(COMPONENT) or HEARTBEAT_KEY in lease.get("labels", {})
    ]
    return _deletable(client, _COORDINATION, "leases", ours)


def heartbeats(client: Client) -> Found:
    found = objects(client, leases_path(client.namespace), {"labelSelector": HEARTBEAT_KEY})
    return _deletable(client, _COORDINATION, "leases", _metadata(found))


def waiting_pods(client: Client) -> Found:
    """Finds the second scheduler's Pending pods that a controller will replace.

    A pod's scheduler cannot be changed, so only a new pod can get another.
    """
    query = {"fieldSelector": f"spec.schedulerName={COMPONENT},spec.nodeName=,status.phase=Pending"}
    pods = _metadata(filter(has_controller, objects(client, PODS.path(), query)))

    def remove() -> None:
        for pod in pods:
            only_this_pod = {"preconditions": {"uid": pod["uid"]}}
            with ignoring(409):  # a StatefulSet's new pod has the same name
                client.delete(PODS.path(pod["name"], pod["namespace"]), only_this_pod)

    return Found([f"{pod['namespace']}/{pod['name']}" for pod in pods], remove)


def test_pods(client: Client) -> Found:
    path = PODS.path(namespace=client.namespace)
    found = objects(client, path, {"fieldSelector": f"metadata.name={_TEST_POD}"})
    return _deletable(client, _CORE, "pods", _metadata(found))


def events(client: Client) -> Found:
    found = objects(client, f"{_CORE}/events", {"fieldSelector": f"source={COMPONENT}"})
    # A scheduler of the same name writes Events too.
    ours = (event for event in found if event.get("reason", "").startswith(CONDITION_TYPE))
    return _deletable(client, _CORE, "events", _metadata(ours))


def _config_maps(client: Client, *names: str) -> Found:
    found = (client.get_or_none(CONFIG_MAPS.path(name, client.namespace)) for name in names)
    return _deletable(client, _CORE, "configmaps", _metadata(filter(None, found)))


def _metadata(found: Iterable[Any]) -> list[Any]:
    return [item["metadata"] for item in found]


def _deletable(client: Client, group: str, plural: str, found: list[Any]) -> Found:
    """`found` is the metadata of the objects to delete."""
    paths = {}
    for metadata in found:
        name, namespace = metadata["name"], metadata.get("namespace")
        if namespace:
            paths[f"{namespace}/{name}"] = f"{group}/namespaces/{namespace}/{plural}/{name}"
        else:
            paths[name] = f"{group}/{plural}/{name}"

    def remove() -> None:
        for path in paths.values():
            client.delete(path)

    return Found(list(paths), remove)
