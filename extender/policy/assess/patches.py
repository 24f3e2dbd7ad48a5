"""The kubectl command that changes one container's CPU request or limit."""

import json
import shlex
from typing import Literal

from extender.policy.assess.series import Resources

Field = Literal["requests", "limits"]
_Amounts = dict[str, dict[str, str]]  # as under a container's `resources`

_TEMPLATE = ("spec", "template", "spec")
POD_SPECS = {
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Rollout"), _TEMPLATE),
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
}


def quantity(cpus: float) -> str:
    millis = round(cpus * 1000)
    return f"{millis}m" if millis % 1000 else str(millis // 1000)


def patch_command(workload: str, container: str, now: Resources, field: Field, cpus: float) -> str:
    """The workload must be of a kind in POD_SPECS."""
    namespace, kind, name = workload.split("/", 2)
    path = (*POD_SPECS[kind], "initContainers" if now.sidecar else "containers")
    # A request that is not stated would rise with the limit.
    pinned = {"requests": now.request} if now.request and not now.states_request else {}
    amounts = {key: {"cpu": quantity(value)} for key, value in (pinned | {field: cpus}).items()}
    if kind == "Rollout":
        resource, style, body = "rollouts.argoproj.io", "json", _by_position(path, container, now, amounts)
    else:
        resource, style, body = kind.lower(), "strategic", _by_name(path, container, amounts)
    patch = json.dumps(body, separators=(",", ":"))
    return shlex.join(
        ["kubectl", "patch", f"{resource}/{name}", "-n", namespace, "--type", style, "-p", patch]
    )


def _by_name(path: tuple[str, ...], container: str, amounts: _Amounts) -> object:
    body: object = [{"name": container, "resources": amounts}]
    for key in reversed(path):
        body = {key: body}
    return body


def _by_position(path: tuple[str, ...], container: str, now: Resources, amounts: _Amounts) -> object:
    """Builds a JSON patch, as a custom resource takes no strategic one. A wrong position fails its test."""
    at = "/".join(("", *path, str(now.position or 0)))
    has = {"requests": now.has_requests, "limits": now.has_limits}
    added: dict[str, object] = {
        f"/{field}/cpu" if has[field] else f"/{field}": amount["cpu"] if has[field] else amount
        for field, amount in amounts.items()
    }
    changes = (
        {"op": "add", "path": f"{at}/resources{below}", "value": value}
        for below, value in (added if now.has_resources else {"": amounts}).items()
    )
    return [{"op": "test", "path": f"{at}/name", "value": container}, *changes]
