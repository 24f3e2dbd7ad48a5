"""Writing our condition and our taints to a node, without disturbing anyone else's."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from extender.adapters.kube.client import STRATEGIC_PATCH, Client, ignoring
from extender.adapters.kube.leadership import micro_time
from extender.adapters.kube.nodes import NODES
from extender.errors import ApiError
from extender.policy.model.node import Node, Taint
from extender.policy.relief.signals import CONDITION_TYPE, OUR_KEYS, NodeCondition, our_taints

_ATTEMPTS = 10
_WRITERS = 8


def set_condition(client: Client, node: Node, wanted: NodeCondition) -> None:
    now, current = micro_time(client.clock.now()), node.conditions.get(CONDITION_TYPE)
    condition = {"type": CONDITION_TYPE, **wanted._asdict(), "lastHeartbeatTime": now}
    if current is None or current.status != wanted.status:
        condition["lastTransitionTime"] = now
    _patch_conditions(client, node.name, [condition])


def remove_conditions(client: Client, name: str, types: Iterable[str]) -> None:
    _patch_conditions(client, name, [{"type": kind, "$patch": "delete"} for kind in types])


def taints_patch(node: Any, taints: Iterable[Taint]) -> dict[str, Any]:
    """Returns a patch that makes these our only taints on the node.

    It replaces the whole list, so it applies only to the version of the node that was read.
    """
    others = [taint for taint in node["spec"].get("taints", ()) if taint["key"] not in OUR_KEYS]
    ours = [{"key": taint.key, "value": taint.value, "effect": taint.effect} for taint in taints]
    return {
        "metadata": {"resourceVersion": node["metadata"]["resourceVersion"]},
        "spec": {"taints": others + ours},
    }


def set_taint(client: Client, name: str, wanted: Taint | None, *more: Taint) -> bool:
    """Makes these our only taints on the node, and returns whether that changed anything."""
    ours = [taint for taint in (wanted, *more) if taint]
    for _ in range(_ATTEMPTS):
        if (node := client.get_or_none(NODES.path(name))) is None:
            return False
        present = (taint for taint in node["spec"].get("taints", ()) if taint["key"] in OUR_KEYS)
        if [Taint(taint["key"], taint["effect"], taint.get("value", "")) for taint in present] == ours:
            return False
        with ignoring(404, 409):
            client.patch(NODES.path(name), taints_patch(node, ours))
            return True
    raise ApiError(f"cannot update the taints of {name}: it changed under each of {_ATTEMPTS} attempts", 409)


def lift_taints(client: Client) -> int:
    """Removes our taints from every node, and returns how many nodes had one."""
    tainted = (node.name for node in NODES.list(client) if our_taints(node))
    with ThreadPoolExecutor(_WRITERS) as writers:
        return sum(writers.map(lambda name: set_taint(client, name, None), tainted))


def _patch_conditions(client: Client, name: str, conditions: list[dict[str, str]]) -> None:
    with ignoring(404):
        client.patch(f"{NODES.path(name)}/status", {"status": {"conditions": conditions}}, STRATEGIC_PATCH)
