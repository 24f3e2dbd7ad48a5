"""A pod, reduced to what decisions need."""

import re
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import astuple, replace

from extender.policy.config.load import LoadConfig, ReclaimConfig
from extender.policy.config.schema import AnyOf
from extender.policy.model.constraints import Constraints
from extender.policy.model.pools import RECLAIM, SHARE
from extender.policy.patterns import is_labelled

OWN_PREFIX = "cpu.pressure-extender/"
EVICT_ANNOTATION = f"{OWN_PREFIX}evict"
SAFE_TO_EVICT_ANNOTATION = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES_ANNOTATION = f"{SAFE_TO_EVICT_ANNOTATION}-local-volumes"
MIRROR_ANNOTATION = "kubernetes.io/config.mirror"
# On a pod that a surge has released from its ReplicaSet. It holds a `Release`.
RELEASED_ANNOTATION = f"{OWN_PREFIX}released"
HASH_LABEL = "pod-template-hash"
# On a boosted pod. It holds the original requests, so that they can be put back without the ledger.
BOOST_ANNOTATION = f"{OWN_PREFIX}boost"
VPA_PREFIX = "vpa"  # of the annotations that the VerticalPodAutoscaler leaves on its pods
MESH_PROXIES = ("istio-proxy", "linkerd-proxy")  # injected, and sometimes before the pod's own containers
SYSTEM_CRITICAL_PRIORITY = 2_000_000_000

# What the scheduler's scoring counts for a pod that requests none.
_LEAST_CPU = 0.1
_LEAST_MEMORY = 200.0 * 2**20
# The CronJob controller names a Job after the minute, since 1970, for which it was scheduled.
_CRON_RUN = re.compile(r"(.+)-[0-9]{8,10}")


class Owner(Struct, frozen=True, gc=False):
    kind: str
    name: str
    uid: str = ""
    group: str = ""  # only of a kind that is not built in


class Release(Struct, frozen=True, gc=False):
    """What it takes to finish or undo a surge without the ledger."""

    uid: str  # the pod's, so that a copy of the annotation on another pod means nothing
    deployment: str
    hash: str  # the label that was taken off
    at: int
    replicas: int  # the Deployment's bound pods just before, this one among them, but no more than it wanted

    @property
    def replica_set(self) -> str:
        return f"{self.deployment}-{self.hash}"

    def replacement_among(self, pods: Iterable["Pod"]) -> "Pod | None":
        """Returns the first of its Deployment's pods that was made after the release."""
        newer = (pod for pod in pods if pod.created >= self.at and pod.release is None)
        return min(newer, key=lambda pod: (pod.created, pod.name), default=None)


class Container(Struct, frozen=True, gc=False):
    """A container that runs for as long as its pod does."""

    name: str
    cpu_request: float = 0.0
    cpu_limit: float | None = None
    sidecar: bool = False  # listed under initContainers
    memory_request: float = 0.0
    restarts_on_resize: bool = False  # of its CPU


def main_container(containers: Sequence[Container]) -> Container:
    """Returns the container that most likely does the pod's work."""

    def likelihood(container: Container) -> tuple[bool, float]:
        is_sidecar = container.sidecar or container.name in MESH_PROXIES
        return not is_sidecar, container.cpu_request

    return max(containers, key=likelihood)


class PodSpec(Struct, frozen=True, gc=False, kw_only=True):
    """What a pod has in common with the other replicas of its template. They share one object."""

    priority: int = 0
    priority_class: str = ""
    preempts: bool = True  # pods of lower priority, if no node has room for it
    scheduler_name: str = "default-scheduler"
    requests: Mapping[str, float] = {}  # as the scheduler counts them
    limits: Mapping[str, float] = {}  # of the resources that every container limits
    cpu_limit: float | None = None
    init_cpu_request: float = 0.0  # it counts in place of the containers' sum if it is larger
    containers: tuple[Container, ...] = ()
    constraints: Constraints = Constraints()
    volume_kinds: frozenset[str] = frozenset()
    disk_volumes: frozenset[str] = frozenset()  # the names of those whose files are deleted with the pod
    inline_drivers: tuple[str, ...] = ()  # of its CSI volumes that have no claim
    host_ports: tuple[tuple[str, int], ...] = ()  # protocol and port
    has_probe: bool = False  # its main container is Ready only once it answers one
    has_resource_claims: bool = False
    has_scheduling_group: bool = False
    has_eviction_responders: bool = False
    has_pod_level_resources: bool = False
    runs_to_completion: bool = False


class Pod(Struct, frozen=True, gc=False, kw_only=True, eq=False):
    uid: str
    name: str
    namespace: str = "default"
    spec: PodSpec = PodSpec()
    node: str = ""
    nominated_node: str = ""
    owner: Owner | None = None  # its controller
    workload: str = ""  # empty for a bare pod
    release: Release | None = None  # while it is released; `owner` and `workload` are then its earlier ones
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}  # only those that some decision reads
    pool: str = SHARE  # the one that it asks for; see `pool_under`
    qos_class: str = "Burstable"
    container_ids: tuple[tuple[str, str], ...] = ()  # name and the runtime's ID; only the agent reads them
    claims: tuple[str, ...] = ()
    unschedulable: bool = False  # an attempt to schedule it has failed
    awaits_verdict: bool = False  # it has no node, and its scheduler has said nothing about it
    terminating: bool = False
    finished: bool = False
    changed: bool = False  # its spec has changed since it was created, as by a resize
    resizing: bool = False

    # By the API server's clock.
    created: float = 0.0
    bound_at: float = 0.0
    deleted_at: float | None = None  # when its grace period began
    seen_at: float = float("inf")  # when this state of the pod reached us
    # By the node's clock; see Report.server_time.
    start_time: float | None = None  # when the kubelet first saw it
    running_since: float | None = None
    ready_since: float | None = None
    unready_since: float | None = None  # only if it has been Ready before
    restarted_at: float | None = None  # when a container last ended, unless for lack of memory

    def __eq__(self, other: object) -> bool:
        """Compares every field but `seen_at`."""
        if self is other:
            return True
        return isinstance(other, Pod) and astuple(self) == astuple(replace(other, seen_at=self.seen_at))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.uid)

    def with_spec(self, **changes: object) -> "Pod":
        return replace(self, spec=replace(self.spec, **changes))

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def workload_name(self) -> str:
        """A bare pod stands for itself."""
        return self.workload or f"{self.namespace}/Pod/{self.name}"

    @property
    def cpu_request(self) -> float:
        return self.spec.requests.get("cpu", 0.0)

    def cpu_request_with(self, more: float) -> float:
        """Returns what the pod would request if its containers together requested this much more, or less."""
        running = sum(container.cpu_request for container in self.spec.containers)
        change = max(running + more, self.spec.init_cpu_request) - max(running, self.spec.init_cpu_request)
        return round(self.cpu_request + change, 6)

    @property
    def cpu_weight(self) -> float:
        return self.spec.requests.get("cpu") or _LEAST_CPU

    @property
    def memory_weight(self) -> float:
        return self.spec.requests.get("memory") or _LEAST_MEMORY

    @property
    def critical(self) -> bool:
        return self.spec.priority >= SYSTEM_CRITICAL_PRIORITY

    @property
    def owner_kind(self) -> str:
        return self.owner.kind if self.owner else ""

    @property
    def is_a_run(self) -> bool:
        return self.spec.runs_to_completion or self.owner_kind == "Job"

    @property
    def mirror(self) -> bool:
        return MIRROR_ANNOTATION in self.annotations

    @property
    def sized_by_vpa(self) -> bool:
        return any(key.startswith(VPA_PREFIX) for key in self.annotations)

    def is_labelled(self, every: Mapping[str, str], but_not: Mapping[str, AnyOf]) -> bool:
        return not (every or but_not) or is_labelled(self.labels, every, but_not)

    def pool_under(self, config: LoadConfig) -> str:
        return pool_for(self.pool, self.qos_class, self.spec.priority, config.reclaim)


def paired_replacements(pods: Sequence[Pod]) -> dict[str, Pod]:
    """Returns the replacement of each released pod, by that pod's UID. `pods` are one Deployment's live ones.

    The latest release chooses first, so a pod whose replacement was deleted gets the one that was made next.
    """
    releases = sorted((pod.release for pod in pods if pod.release), key=lambda release: -release.at)
    unpaired, paired = list(pods), {}
    for release in releases:
        if new := release.replacement_among(unpaired):
            unpaired.remove(new)
            paired[release.uid] = new
    return paired


def pool_for(asked: str, qos_class: str, priority: int, fillers: ReclaimConfig) -> str:
    """A pod that asks for no pool of its own is in the reclaim pool if the config calls it a filler."""
    if asked != SHARE or priority >= SYSTEM_CRITICAL_PRIORITY:
        return asked
    low = fillers.max_priority is not None and priority <= fillers.max_priority
    return RECLAIM if low or qos_class in fillers.qos_classes else SHARE


def workload_of(namespace: str, owner: Owner | None, labels: Mapping[str, str]) -> str:
    """`NAMESPACE/KIND/NAME`, the same across a Deployment's revisions and a CronJob's runs."""
    if owner is None or owner.kind == "Node":
        return ""
    kind, name = owner.kind, owner.name
    if kind == "ReplicaSet":
        for label, parent in ((HASH_LABEL, "Deployment"), ("rollouts-pod-template-hash", "Rollout")):
            if label in labels and name.endswith(suffix := f"-{labels[label]}"):
                kind, name = parent, name.removesuffix(suffix)
    elif kind == "Job" and (run := _CRON_RUN.fullmatch(name)):
        kind, name = "CronJob", run[1]
    return f"{namespace}/{kind}/{name}"
