"""The controllers that we read, and PodDisruptionBudgets."""

from functools import partial

import msgspec

from extender.adapters.kube.pod_constraints import LabelSelector, to_selector
from extender.adapters.kube.pod_spec import ApiPodSpec, to_spec, to_spec_without_constraints
from extender.adapters.kube.resource import ApiStruct, Metadata, Resource, custom_group
from extender.policy.model.controllers import qualified
from extender.policy.model.workload import DaemonSet, DisruptionBudget, Workload, pods_of


class _Metadata(Metadata):
    generation: int = 0


class _Template(ApiStruct):
    spec: ApiPodSpec = msgspec.field(default_factory=ApiPodSpec)


class _RollingUpdate(ApiStruct):
    max_surge: int | str = "25%"


class _Strategy(ApiStruct):
    type: str = ""
    rolling_update: _RollingUpdate = msgspec.field(default_factory=_RollingUpdate)

    @property
    def allows_overlap(self) -> bool:
        """The controller rounds a percentage up."""
        return self.type == "RollingUpdate" and pods_of(self.rolling_update.max_surge, 1) > 0


class _Spec(ApiStruct):
    replicas: int = 1
    min_ready_seconds: int = 0
    selector: LabelSelector | None = None
    pod_management_policy: str = ""
    strategy: _Strategy = msgspec.field(default_factory=_Strategy)
    template: _Template = msgspec.field(default_factory=_Template)


class _Status(ApiStruct):
    observed_generation: int | str = 0  # a Rollout's is a string
    replicas: int = 0
    ready_replicas: int = 0
    updated_replicas: int = 0


class _Workload(ApiStruct):
    metadata: _Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def _to_workload(kind: str, group: str, workload: _Workload, now: float) -> Workload:
    metadata, status = workload.metadata, workload.status
    observed = bool(status.observed_generation)
    behind = str(status.observed_generation) != str(metadata.generation)
    outdated = kind != "ReplicaSet" and status.updated_replicas < status.replicas
    template, selector = workload.spec.template, to_selector(workload.spec.selector)
    spec = to_spec_without_constraints(template.spec)
    return Workload(
        key=f"{metadata.namespace}/{kind}/{metadata.name}",
        replicas=workload.spec.replicas,
        created=status.replicas if observed else None,
        ready=status.ready_replicas if observed else None,
        rolling_out=observed and (outdated or behind),
        node_name=template.spec.node_name,
        group=group,
        containers=spec.containers,
        requests=spec.requests,
        disk_volumes=spec.disk_volumes,
        scheduler_name=spec.scheduler_name,
        allows_overlap=workload.spec.strategy.allows_overlap,
        min_ready_seconds=workload.spec.min_ready_seconds,
        adopts=selector if kind == "ReplicaSet" and not metadata.owner_references else None,
        controller=next((owner.kind for owner in metadata.owner_references or () if owner.controller), ""),
        ordered=workload.spec.pod_management_policy == "OrderedReady",
    )


def _controller(kind: str, api_version: str) -> Resource[Workload]:
    group = custom_group(api_version)
    convert = partial(_to_workload, kind, group)
    return Resource(f"/apis/{api_version}", f"{kind.lower()}s", _Workload, convert, optional=bool(group))


WORKLOADS = {kind: _controller(kind, "apps/v1") for kind in ("Deployment", "StatefulSet", "ReplicaSet")}
CONTROLLERS = {
    **WORKLOADS,
    "Rollout.argoproj.io": _controller("Rollout", "argoproj.io/v1alpha1"),
    "CloneSet.apps.kruise.io": _controller("CloneSet", "apps.kruise.io/v1alpha1"),
    "StatefulSet.apps.kruise.io": _controller("StatefulSet", "apps.kruise.io/v1beta1"),
}


def _to_daemon_set(workload: _Workload, now: float) -> DaemonSet:
    key = f"{workload.metadata.namespace}/DaemonSet/{workload.metadata.name}"
    return DaemonSet(
        key, to_selector(workload.spec.selector) or (), to_spec(workload.spec.template.spec).constraints
    )


DAEMON_SETS = Resource("/apis/apps/v1", "daemonsets", _Workload, _to_daemon_set)


def resource_of(workload: Workload) -> Resource[Workload]:
    return CONTROLLERS[qualified(workload.key.split("/")[1], workload.group)]


class _BudgetSpec(ApiStruct):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None


class _BudgetStatus(ApiStruct):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    expected_pods: int = 0
    current_healthy: int = 0


class _Budget(ApiStruct):
    metadata: _Metadata
    spec: _BudgetSpec = msgspec.field(default_factory=_BudgetSpec)
    status: _BudgetStatus = msgspec.field(default_factory=_BudgetStatus)


def _to_budget(budget: _Budget, now: float) -> DisruptionBudget:
    processed = budget.status.observed_generation >= budget.metadata.generation
    return DisruptionBudget(
        namespace=budget.metadata.namespace,
        name=budget.metadata.name,
        selector=to_selector(budget.spec.selector),
        allowed=budget.status.disruptions_allowed if processed else 0,
        expected=budget.status.expected_pods if processed else 0,
        healthy=budget.status.current_healthy,
        min_available=budget.spec.min_available,
        max_unavailable=budget.spec.max_unavailable,
    )


DISRUPTION_BUDGETS = Resource("/apis/policy/v1", "poddisruptionbudgets", _Budget, _to_budget)
