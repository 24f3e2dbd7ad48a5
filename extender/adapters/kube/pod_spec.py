"""A pod's spec, which is converted only once for all the replicas of a template."""

from collections.abc import Mapping
from functools import partial

import msgspec
from msgspec.structs import replace

from extender.adapters.kube.pod_constraints import constraints_from
from extender.adapters.kube.pod_resources import (
    ContainerResources,
    Role,
    limits_of,
    running_containers,
    totals,
)
from extender.adapters.kube.resource import NULL, ApiStruct
from extender.adapters.kube.sharing import shared, sharing
from extender.adapters.kube.volumes import CsiSource
from extender.policy.model.pod import SYSTEM_CRITICAL_PRIORITY, Container, PodSpec, main_container

# The number is missing where the Priority admission plugin has not seen the pod.
_BUILT_IN_PRIORITIES = {
    "system-cluster-critical": SYSTEM_CRITICAL_PRIORITY,
    "system-node-critical": SYSTEM_CRITICAL_PRIORITY + 1000,
}
# Of any other volume, such as the token, only the kind matters, and its name may differ between replicas.
_VOLUMES_READ_IN_FULL = frozenset({"emptyDir", "ephemeral", "csi"})
# Few, as some pods have a spec each, with a long key. The parts of a spec are shared for longer.
_CACHED_SPECS = 2048


class _Port(ApiStruct, omit_defaults=True):
    host_port: int = 0
    protocol: str = "TCP"


class _ResizePolicy(ApiStruct):
    resource_name: str = ""
    restart_policy: str = ""


class _Container(ApiStruct, omit_defaults=True):
    name: str = ""
    resources: msgspec.Raw = NULL
    restart_policy: str | None = None
    ports: list[_Port] | None = None
    readiness_probe: ApiStruct | None = None
    startup_probe: ApiStruct | None = None
    resize_policy: list[_ResizePolicy] | None = None


class _Claim(ApiStruct):
    claim_name: str = ""


class _EmptyDir(ApiStruct):
    medium: str = ""


class ApiPodSpec(ApiStruct, omit_defaults=True):
    node_name: str = ""
    scheduler_name: str = "default-scheduler"
    priority: int | None = None
    priority_class_name: str = ""
    preemption_policy: str = ""
    containers: list[_Container] | None = None
    init_containers: list[_Container] | None = None
    resources: msgspec.Raw = NULL
    overhead: msgspec.Raw = NULL
    node_selector: msgspec.Raw = NULL
    affinity: msgspec.Raw = NULL
    tolerations: msgspec.Raw = NULL
    topology_spread_constraints: msgspec.Raw = NULL
    volumes: list[dict[str, msgspec.Raw]] | None = None
    resource_claims: list[msgspec.Raw] | None = None
    restart_policy: str = "Always"
    active_deadline_seconds: int | None = None
    workload_ref: ApiStruct | None = None  # in 1.35; scheduling_group has replaced it
    scheduling_group: ApiStruct | None = None
    eviction_responders: list[msgspec.Raw] | None = None  # from 1.37


class Granted(ApiStruct, array_like=True):
    """The resources that a pod's status shows. They differ from its spec during a resize."""

    by_container: Mapping[str, msgspec.Raw] = {}
    pod_level: msgspec.Raw = NULL
    resize_infeasible: bool = False


_NOTHING_GRANTED = Granted()


def to_spec(spec: ApiPodSpec, granted: Granted = _NOTHING_GRANTED) -> PodSpec:
    """Converts in two steps, as each pod of a DaemonSet has an affinity of its own."""
    return _with_constraints(
        _as_key(spec, granted),
        bytes(spec.node_selector),
        bytes(spec.affinity),
        bytes(spec.tolerations),
        bytes(spec.topology_spread_constraints),
    )


def to_spec_without_constraints(spec: ApiPodSpec) -> PodSpec:
    return _convert(_as_key(spec, _NOTHING_GRANTED))


def claims_of(pod_name: str, spec: ApiPodSpec) -> tuple[str, ...]:
    claims = []
    for volume in spec.volumes or ():
        if "persistentVolumeClaim" in volume:
            claims.append(msgspec.json.decode(volume["persistentVolumeClaim"], type=_Claim).claim_name)
        elif "ephemeral" in volume and "name" in volume:
            claims.append(f"{pod_name}-{msgspec.json.decode(volume['name'], type=str)}")
    return tuple(claims)


def _as_key(spec: ApiPodSpec, granted: Granted) -> bytes:
    """Returns what `_convert` reads as JSON, which can be the key of a cache."""
    volumes = [
        dict.fromkeys(volume, NULL) if _VOLUMES_READ_IN_FULL.isdisjoint(volume) else volume
        for volume in spec.volumes or ()
    ]
    return msgspec.json.encode((replace(spec, node_name="", volumes=volumes, affinity=NULL), granted))


@partial(sharing, size=_CACHED_SPECS)
def _with_constraints(key: bytes, *constraints: bytes) -> PodSpec:
    return replace(_convert(key), constraints=constraints_from(*constraints))


@partial(sharing, size=_CACHED_SPECS)
def _convert(key: bytes) -> PodSpec:
    spec, granted = msgspec.json.decode(key, type=tuple[ApiPodSpec, Granted])
    listed, resources = (*(spec.init_containers or ()), *(spec.containers or ())), _resources(spec, granted)
    requests, init_cpu_request = totals(
        resources,
        bytes(spec.resources),
        bytes(spec.overhead),
        granted.resize_infeasible,
        bytes(granted.pod_level),
    )
    limits, restarts = limits_of(resources, bytes(spec.resources)), _ResizePolicy("cpu", "RestartContainer")
    restarting = frozenset(one.name for one in listed if restarts in (one.resize_policy or ()))
    containers = running_containers(tuple(container.name for container in listed), resources, restarting)
    return PodSpec(
        priority=spec.priority or _BUILT_IN_PRIORITIES.get(spec.priority_class_name, 0),
        priority_class=spec.priority_class_name,
        preempts=spec.preemption_policy != "Never",
        scheduler_name=spec.scheduler_name,
        requests=requests,
        limits=limits,
        cpu_limit=limits.get("cpu"),
        init_cpu_request=init_cpu_request,
        containers=containers,
        volume_kinds=shared(
            frozenset(key for volume in spec.volumes or () for key in volume if key != "name")
        ),
        disk_volumes=_disk_volumes(spec),
        inline_drivers=_inline_drivers(spec),
        host_ports=_host_ports(spec),
        has_probe=_has_probe(spec, containers),
        has_resource_claims=bool(spec.resource_claims),
        has_scheduling_group=spec.workload_ref is not None or spec.scheduling_group is not None,
        has_eviction_responders=bool(spec.eviction_responders),
        has_pod_level_resources=bytes(spec.resources) not in (b"null", b"{}"),
        runs_to_completion=spec.restart_policy != "Always" or spec.active_deadline_seconds is not None,
    )


def _resources(spec: ApiPodSpec, granted: Granted) -> tuple[ContainerResources, ...]:
    """Lists the init containers first."""

    def entry(container: _Container, role: Role) -> ContainerResources:
        status = granted.by_container.get(container.name, NULL)
        return ContainerResources(role, bytes(container.resources), bytes(status))

    first = [
        entry(container, "sidecar" if container.restart_policy == "Always" else "init")
        for container in spec.init_containers or ()
    ]
    return (*first, *(entry(container, "app") for container in spec.containers or ()))


def _has_probe(spec: ApiPodSpec, containers: tuple[Container, ...]) -> bool:
    probed = [
        container.name
        for container in spec.containers or ()
        if container.readiness_probe is not None or container.startup_probe is not None
    ]
    return bool(probed) and main_container(containers).name in probed


def _disk_volumes(spec: ApiPodSpec) -> frozenset[str]:
    """Returns the names of the volumes that are kept on a disk, and are deleted with the pod."""

    def is_on_disk(volume: dict[str, msgspec.Raw]) -> bool:
        if "emptyDir" in volume:
            found = msgspec.json.decode(volume["emptyDir"], type=_EmptyDir | None)
            return not (found and found.medium)
        return "ephemeral" in volume

    names = (volume["name"] for volume in spec.volumes or () if "name" in volume and is_on_disk(volume))
    return shared(frozenset(msgspec.json.decode(name, type=str) for name in names))


def _inline_drivers(spec: ApiPodSpec) -> tuple[str, ...]:
    sources = (volume["csi"] for volume in spec.volumes or () if "csi" in volume)
    return tuple(msgspec.json.decode(source, type=CsiSource).driver for source in sources)


def _host_ports(spec: ApiPodSpec) -> tuple[tuple[str, int], ...]:
    containers = (*(spec.containers or ()), *(spec.init_containers or ()))
    ports = (port for container in containers for port in container.ports or () if port.host_port)
    return tuple((port.protocol, port.host_port) for port in ports)
