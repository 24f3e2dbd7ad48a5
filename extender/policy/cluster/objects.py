"""The objects besides nodes, pods and reports. Only relief goes by them, so `serve` reads none."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from extender.policy.model.controllers import gang_mark
from extender.policy.model.pod import Pod
from extender.policy.model.quota import Quota
from extender.policy.model.volume import Volume
from extender.policy.model.workload import CpuAutoscaler, DaemonSet, DisruptionBudget, Selecting, Workload

_KINDS_THAT_WE_FOLLOW = frozenset(
    {
        "CloneSet",
        "CronJob",
        "DaemonSet",
        "Deployment",
        "DeploymentConfig",
        "Job",
        "ReplicaSet",
        "ReplicationController",
        "Rollout",
        "StatefulSet",
    }
)


class Objects(Struct, frozen=True, kw_only=True):
    workloads: Mapping[str, Workload] = {}  # by key; one that is not here is judged by its bound pods
    disruption_budgets: Sequence[DisruptionBudget] = ()
    claims: Mapping[str, str] = {}  # from NAMESPACE/NAME to the name of its volume
    volumes: Mapping[str, Volume] = {}
    drivers: Mapping[str, Mapping[str, int | None]] = {}  # node, CSI driver, how many volumes it attaches
    quotas: Sequence[Quota] = ()
    quota_refusals: Mapping[str, float] = {}  # by namespace, when a pod was last refused for want of CPU
    priority_classes: Collection[str] = ()
    cpu_autoscalers: Mapping[str, CpuAutoscaler] | None = {}  # by workload; None if they cannot be read
    namespaces: Mapping[str, Mapping[str, str]] = {}  # the labels of those that are known
    daemon_sets: Sequence[DaemonSet] = ()
    hash_selectors: Sequence[Selecting] = ()  # of Services and NetworkPolicies
    cannot_plan: Collection[str] = ()  # the actions for which we lack a right to read
    cannot_take: Collection[str] = ()  # and those for which we lack a right to write
    can_resize: bool = True  # the API server resizes pods in place
    second_scheduler_problem: str = ""  # why our scheduler is taken to be down

    def workload_of(self, pod: Pod) -> Workload | None:
        """Where we have not read its Deployment or Rollout, the ReplicaSet stands in."""
        return self.workloads.get(pod.workload) or self.workloads.get(_owner_key(pod))

    def replicas_of(self, pod: Pod) -> int | None:
        """Returns how many pods its workload wants, or None if that is not known."""
        workload = self.workload_of(pod)
        return workload.replicas if workload else None if pod.owner else 1

    def template_of(self, pod: Pod) -> Workload | None:
        """Prefers its own controller, as a Deployment's template may be of a revision that is held back."""
        return self.workloads.get(_owner_key(pod)) or self.workloads.get(pod.workload)

    def autoscaler_of(self, pod: Pod) -> CpuAutoscaler | None:
        """Returns an autoscaler that sets the pod's CPU request, or divides its usage by that.

        We cannot follow the chain of owners through a custom resource. So if one owns the pod or its
        workload, any autoscaler of the namespace that aims at a kind that we do not read may be its own.
        The result has `targets` only if it is the pod's one autoscaler, and aims at a workload that we read.
        """
        known, workload, owner = self.cpu_autoscalers or {}, self.workload_of(pod), pod.owner
        keys = [pod.workload]
        if owner:
            keys.append(_owner_key(pod))
        if owner and owner.kind == "ReplicationController":  # OpenShift adds the revision to the name
            keys.append(f"{pod.namespace}/DeploymentConfig/{owner.name.rpartition('-')[0]}")
        has_custom_owner = workload.controller if workload else owner and owner.group
        if has_custom_owner:
            keys += [key for key in known if key.startswith(f"{pod.namespace}/") and _is_of_custom_kind(key)]
        found = {key: known[key] for key in keys if key in known and known[key].concerns(pod)}
        if found.keys() == {pod.workload} and pod.workload in self.workloads:
            return found[pod.workload]
        return next((replace(autoscaler, targets={}) for autoscaler in found.values()), None)

    def selecting_pods_of(self, namespace: str) -> Iterator[Selecting]:
        yield from (found for found in self.hash_selectors if found.namespace in ("", namespace))
        for pdb in self.disruption_budgets:
            if pdb.namespace == namespace and pdb.selector:
                yield Selecting("PodDisruptionBudget", pdb.name, pdb.selector)
        adopting = [(daemon_set.key, daemon_set.selector) for daemon_set in self.daemon_sets]
        adopting += [(key, workload.adopts) for key, workload in self.workloads.items() if workload.adopts]
        for key, selector in adopting:
            if key.startswith(f"{namespace}/"):
                _, kind, name = key.split("/")
                yield Selecting(kind, name, selector, adopts=True)

    def has_unknown_needs(self, pod: Pod) -> bool:
        """Whether a Pending pod may be waiting for a volume, a device or its gang, and not for room."""
        has_its_volumes = len(self.volumes_of(pod)) == len(pod.claims)
        return not has_its_volumes or pod.spec.has_resource_claims or bool(gang_mark(pod))

    def quotas_of(self, pod: Pod) -> list[Quota]:
        return [quota for quota in self.quotas if quota.namespace == pod.namespace]

    def volume_of(self, pod: Pod, claim: str) -> Volume | None:
        return self.volumes.get(self.claims.get(f"{pod.namespace}/{claim}", ""))

    def volumes_of(self, pod: Pod) -> list[Volume]:
        """Returns the volumes of the pod's bound claims."""
        return [volume for claim in pod.claims if (volume := self.volume_of(pod, claim))]


def _owner_key(pod: Pod) -> str:
    return f"{pod.namespace}/{pod.owner.kind}/{pod.owner.name}" if pod.owner else ""


def _is_of_custom_kind(workload: str) -> bool:
    return workload.split("/")[1] not in _KINDS_THAT_WE_FOLLOW
