"""Rolling a Deployment through one annotation of its template, and taking that back."""

import hashlib
from copy import deepcopy
from typing import Any

import msgspec

from extender.adapters.kube.client import MERGE_PATCH, Client
from extender.adapters.kube.evictions import ACTION_PARAMS, Answer, Reply, reply_to
from extender.adapters.kube.workloads import WORKLOADS
from extender.policy.cluster.pod import SURGE_ANNOTATION
from extender.policy.cluster.workload import Workload
from extender.policy.eviction.ledger import Eviction

_CHANGED = Reply(Answer.GONE, "someone else has changed the Deployment")


def request_surge(client: Client, intent: Eviction) -> Reply:
    def call() -> Reply | None:
        found = client.get(_path(intent))
        # Anyone's change since the plan shows in the generation, until the controller has caught up.
        workload = _reduced(found)
        if workload is None or not _is_at_rest(workload) or workload.surge_mark != intent.mark_before:
            return _CHANGED
        _annotate(client, intent, found, _mark(intent, found))
        return None

    return reply_to(call)


def undo_surge(client: Client, intent: Eviction) -> Reply:
    """With its old template, the Deployment goes back to the ReplicaSet that still has the old pod."""

    def call() -> Reply | None:
        found = client.get(_path(intent))
        if not _is_rolling_for(intent, _reduced(found)):
            return Reply(
                Answer.GONE, "no pod of the old revision is left, so going back would be another rollout"
            )
        mark = found["spec"]["template"].get("metadata", {}).get("annotations", {}).get(SURGE_ANNOTATION)
        if mark != _mark(intent, found):
            return _CHANGED
        _annotate(client, intent, found, intent.mark_before or None)
        return None

    return reply_to(call)


def is_unfinished(client: Client, surge: Eviction) -> bool:
    found = client.get_or_none(_path(surge))
    return found is not None and _is_rolling_for(surge, _reduced(found))


def _is_rolling_for(surge: Eviction, workload: Workload | None) -> bool:
    return workload is not None and workload.rolling_out and surge.made(workload.surge_mark)


def _reduced(deployment: Any) -> Workload | None:
    return WORKLOADS["Deployment"].decode(msgspec.json.encode(deployment), 0.0).value


def _is_at_rest(workload: Workload) -> bool:
    return workload.replicas == 1 and workload.starts_first and not (workload.paused or workload.rolling_out)


def _mark(intent: Eviction, deployment: Any) -> str:
    """It holds a digest of the rest of the template, so that a later change of that can be told."""
    template = deepcopy(deployment["spec"]["template"])
    template.setdefault("metadata", {}).setdefault("annotations", {}).pop(SURGE_ANNOTATION, None)
    return f"{intent.uid}/{hashlib.sha256(msgspec.json.encode(template, order='sorted')).hexdigest()[:12]}"


def _annotate(client: Client, intent: Eviction, read: Any, mark: str | None) -> None:
    body = {
        "metadata": {"resourceVersion": read["metadata"]["resourceVersion"]},
        "spec": {"template": {"metadata": {"annotations": {SURGE_ANNOTATION: mark}}}},
    }
    client.request("PATCH", _path(intent), body, params=ACTION_PARAMS, content_type=MERGE_PATCH)


def _path(intent: Eviction) -> str:
    namespace, _, name = intent.workload.split("/")
    return WORKLOADS["Deployment"].path(name, namespace)
