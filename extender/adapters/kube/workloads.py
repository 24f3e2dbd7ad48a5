"""The controllers that we read, and PodDisruptionBudgets."""

from functools import partial

import msgspec

from extender.adapters.kube.pod_constraints import LabelSelector, reduce_selector
from extender.adapters.kube.resource import Metadata, Resource, Wire, custom_group
from extender.policy.cluster.controllers import qualified
from extender.policy.cluster.workload import DisruptionBudget, Workload


class _Metadata(Metadata):
    generation: int = 0


class _PodSpec(Wire):
    node_name: str = ""


class _Template(Wire):
    spec: _PodSpec = msgspec.field(default_factory=_PodSpec)


class _Spec(Wire):
    replicas: int = 1
    template: _Template = msgspec.field(default_factory=_Template)


class _Status(Wire):
    observed_generation: int | str = 0  # a Rollout's is a string
    replicas: int = 0
    ready_replicas: int = 0
    updated_replicas: int = 0


class _Workload(Wire):
    metadata: _Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def _reduce_workload(kind: str, group: str, wire: _Workload, now: float) -> Workload:
    metadata, status = wire.metadata, wire.status
    observed = bool(status.observed_generation)
    behind = str(status.observed_generation) != str(metadata.generation)
    outdated = kind != "ReplicaSet" and status.updated_replicas < status.replicas
    return Workload(
        key=f"{metadata.namespace}/{kind}/{metadata.name}",
        replicas=wire.spec.replicas,
        created=status.replicas if observed else None,
        ready=status.ready_replicas if observed else None,
        rolling_out=observed and (outdated or behind),
        node_name=wire.spec.template.spec.node_name,
        group=group,
    )


def _controller(kind: str, api_version: str) -> Resource[Workload]:
    group = custom_group(api_version)
    reduce = partial(_reduce_workload, kind, group)
    return Resource(f"/apis/{api_version}", f"{kind.lower()}s", _Workload, reduce, optional=bool(group))


WORKLOADS = {kind: _controller(kind, "apps/v1") for kind in ("Deployment", "StatefulSet", "ReplicaSet")}
CONTROLLERS = {
    **WORKLOADS,
    "Rollout.argoproj.io": _controller("Rollout", "argoproj.io/v1alpha1"),
    "CloneSet.apps.kruise.io": _controller("CloneSet", "apps.kruise.io/v1alpha1"),
    "StatefulSet.apps.kruise.io": _controller("StatefulSet", "apps.kruise.io/v1beta1"),
}


def resource_of(workload: Workload) -> Resource[Workload]:
    return CONTROLLERS[qualified(workload.key.split("/")[1], workload.group)]


class _BudgetSpec(Wire):
    selector: LabelSelector | None = None


class _BudgetStatus(Wire):
    observed_generation: int = 0
    disruptions_allowed: int = 0


class _Budget(Wire):
    metadata: _Metadata
    spec: _BudgetSpec = msgspec.field(default_factory=_BudgetSpec)
    status: _BudgetStatus = msgspec.field(default_factory=_BudgetStatus)


def _reduce_budget(wire: _Budget, now: float) -> DisruptionBudget:
    processed = wire.status.observed_generation >= wire.metadata.generation
    return DisruptionBudget(
        namespace=wire.metadata.namespace,
        name=wire.metadata.name,
        selector=reduce_selector(wire.spec.selector),
        allowed=wire.status.disruptions_allowed if processed else 0,
    )


DISRUPTION_BUDGETS = Resource("/apis/policy/v1", "poddisruptionbudgets", _Budget, _reduce_budget)
