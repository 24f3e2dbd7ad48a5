"""Pods."""

from collections.abc import Mapping
from datetime import datetime

import msgspec

from extender.adapters.kube.pod_spec import ApiPodSpec, Granted, claims_of, to_spec
from extender.adapters.kube.resource import (
    NULL,
    ApiCondition,
    ApiStruct,
    Metadata,
    Resource,
    custom_group,
    seconds,
)
from extender.adapters.kube.sharing import shared, sharing
from extender.policy.model.controllers import GANG_KEYS
from extender.policy.model.pod import (
    HASH_LABEL,
    MIRROR_ANNOTATION,
    OWN_PREFIX,
    RELEASED_ANNOTATION,
    VPA_PREFIX,
    Container,
    Owner,
    Pod,
    Release,
    workload_of,
)
from extender.policy.model.pools import KATALYST_PREFIX, LONGEST_NAME, requested_pool

_READ_ANNOTATIONS = (
    OWN_PREFIX,
    KATALYST_PREFIX,
    MIRROR_ANNOTATION,
    "descheduler.alpha.kubernetes.io/",
    "cluster-autoscaler.kubernetes.io/",
    "karpenter.sh/",
    VPA_PREFIX,
    *GANG_KEYS,
)
_NO_ANNOTATIONS: Mapping[str, str] = {}
# The kubelet sets Ready to False as it starts a pod. Only a later change shows that it was Ready once.
_FIRST_STATUS_SECONDS = 5.0


class _Metadata(Metadata):
    generation: int = 0  # from 1.34
    deletion_grace_period_seconds: int = 0
    labels: msgspec.Raw = NULL
    annotations: dict[str, str] | None = None


class _Running(ApiStruct):
    started_at: datetime | None = None


class _Terminated(ApiStruct):
    reason: str = ""
    finished_at: datetime | None = None


class _State(ApiStruct):
    running: _Running | None = None
    terminated: _Terminated | None = None


class _ContainerStatus(ApiStruct):
    name: str = ""
    container_id: str = msgspec.field(default="", name="containerID")
    state: _State | None = None
    last_state: _State | None = None
    resources: msgspec.Raw = NULL


class _Status(ApiStruct):
    phase: str = ""
    qos_class: str = ""
    nominated_node_name: str = ""
    start_time: datetime | None = None
    resize: str = ""  # until 1.32; since then a condition
    conditions: list[ApiCondition] | None = None
    container_statuses: list[_ContainerStatus] | None = None
    init_container_statuses: list[_ContainerStatus] | None = None
    resources: msgspec.Raw = NULL  # of the whole pod, from 1.36

    @property
    def all_containers(self) -> tuple[_ContainerStatus, ...]:
        return (*(self.init_container_statuses or ()), *(self.container_statuses or ()))


class ApiPod(ApiStruct):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    spec: ApiPodSpec = msgspec.field(default_factory=ApiPodSpec)
    status: _Status = msgspec.field(default_factory=_Status)


def to_pod(pod: ApiPod, now: float) -> Pod:
    metadata, status, node = pod.metadata, pod.status, pod.spec.node_name
    namespace, labels = shared(metadata.namespace or "default"), _labels(bytes(metadata.labels))
    owner, annotations = _controller(metadata), _annotations(metadata)
    workload = workload_of(namespace, owner, labels)
    if release := _release(metadata.uid, owner, labels, annotations):
        owner = Owner("ReplicaSet", release.replica_set)
        workload = f"{namespace}/Deployment/{release.deployment}"
    conditions = status.conditions or ()
    true_conditions = {condition.type: condition for condition in conditions if condition.status == "True"}
    spec = to_spec(pod.spec, _granted(status, true_conditions))
    created = seconds(metadata.creation_timestamp)
    return Pod(
        uid=metadata.uid,
        name=metadata.name,
        namespace=namespace,
        spec=spec,
        node=shared(node),
        nominated_node=status.nominated_node_name,
        owner=owner,
        workload=shared(workload),
        release=release,
        labels=labels,
        annotations=annotations,
        pool=requested_pool(annotations),
        qos_class=shared(status.qos_class or ("Burstable" if spec.requests else "BestEffort")),
        claims=claims_of(metadata.name, pod.spec),
        unschedulable=not node and any(condition.reason == "Unschedulable" for condition in conditions),
        awaits_verdict=not node and all(condition.type != "PodScheduled" for condition in conditions),
        terminating=metadata.deletion_timestamp is not None,
        finished=status.phase in ("Succeeded", "Failed"),
        changed=metadata.generation > 1,
        resizing=bool(status.resize)
        or not true_conditions.keys().isdisjoint(("PodResizePending", "PodResizeInProgress")),
        created=created,
        # For a pod that was created with a node, the kubelet sets that condition.
        bound_at=max(_since(true_conditions.get("PodScheduled"), created) or created, created),
        deleted_at=_deleted_at(metadata),
        seen_at=now,
        start_time=seconds(status.start_time) or None,
        running_since=_running_since(status, created),
        ready_since=_since(true_conditions.get("Ready"), created),
        unready_since=None if "Ready" in true_conditions else _unready_since(status),
        restarted_at=_restarted_at(status, spec.containers),
    )


def _with_container_ids(pod: ApiPod, now: float) -> Pod:
    ids = tuple(
        (container.name, container.container_id.rpartition("/")[2])
        for container in pod.status.all_containers
        if container.container_id
    )
    return msgspec.structs.replace(to_pod(pod, now), container_ids=ids)


@sharing
def _labels(raw: bytes) -> Mapping[str, str]:
    labels = msgspec.json.decode(raw, type=dict[str, str] | None) or {}
    return {shared(key): shared(value) for key, value in labels.items()}


def _annotations(metadata: _Metadata) -> Mapping[str, str]:
    if not (given := metadata.annotations):
        return _NO_ANNOTATIONS
    read = {key: value for key, value in given.items() if key.startswith(_READ_ANNOTATIONS)}
    return read or _NO_ANNOTATIONS


def _controller(metadata: _Metadata) -> Owner | None:
    for owner in metadata.owner_references or ():
        # The API server does not check a reference, and no real controller has a name so long.
        if owner.controller and max(len(owner.kind), len(owner.name)) <= LONGEST_NAME:
            return shared(Owner(owner.kind, owner.name, owner.uid, custom_group(owner.api_version)))
    return None


def _release(
    uid: str, owner: Owner | None, labels: Mapping[str, str], annotations: Mapping[str, str]
) -> Release | None:
    """Returns None unless the pod is released. Its ReplicaSet takes a moment to let go of it."""
    if RELEASED_ANNOTATION not in annotations or HASH_LABEL in labels:
        return None
    try:
        release = msgspec.json.decode(annotations[RELEASED_ANNOTATION], type=Release)
    except (msgspec.DecodeError, RecursionError):
        return None
    is_plausible = len(release.replica_set) <= LONGEST_NAME and "/" not in release.replica_set
    is_free = owner is None or owner.name == release.replica_set
    return release if release.uid == uid and is_plausible and is_free else None


def _granted(status: _Status, true_conditions: Mapping[str, ApiCondition]) -> Granted:
    pending = true_conditions.get("PodResizePending")
    resize = pending.reason if pending else status.resize
    by_container = {container.name: container.resources for container in status.all_containers}
    return Granted(by_container, status.resources, resize == "Infeasible")


def _deleted_at(metadata: _Metadata) -> float | None:
    """Returns when the deletion began. deletionTimestamp is the end of the grace period."""
    if metadata.deletion_timestamp is None:
        return None
    return seconds(metadata.deletion_timestamp) - metadata.deletion_grace_period_seconds


def _since(condition: ApiCondition | None, fallback: float) -> float | None:
    return (seconds(condition.last_transition_time) or fallback) if condition else None


def _unready_since(status: _Status) -> float | None:
    changes = (
        seconds(condition.last_transition_time)
        for condition in status.conditions or ()
        if condition.type == "Ready"
    )
    since, started = max(changes, default=0.0), seconds(status.start_time)
    return since if started and since > started + _FIRST_STATUS_SECONDS else None


def _restarted_at(status: _Status, containers: tuple[Container, ...]) -> float | None:
    """Returns when a container last ended, unless for lack of memory. Sidecars count, as they have probes."""
    latest = 0.0
    for seen in status.all_containers:
        end = seen.last_state and seen.last_state.terminated
        if end and end.reason != "OOMKilled" and any(container.name == seen.name for container in containers):
            latest = max(latest, seconds(end.finished_at))
    return latest or None


def _running_since(status: _Status, created: float) -> float | None:
    if status.phase != "Running":
        return None
    starts = [
        seconds(container.state.running.started_at)
        for container in status.container_statuses or ()
        if container.state and container.state.running
    ]
    return min(starts, default=0.0) or seconds(status.start_time) or created


# Finished pods hold no CPU and no room, and a cluster may keep very many of them.
PODS = Resource(
    "/api/v1", "pods", ApiPod, to_pod, {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}
)
# For the pods of one node. The container IDs of a whole cluster would take much memory.
PODS_WITH_CONTAINER_IDS = Resource("/api/v1", "pods", ApiPod, _with_container_ids, PODS.params)
