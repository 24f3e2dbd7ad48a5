"""What a pod's controller and labels say about losing it: is it replaced, and does it fall alone?"""

import re
from collections.abc import Collection

from extender.policy.model.pod import Owner, Pod

# An Argo Rollout and an OpenShift DeploymentConfig act through the built-in kinds.
_REPLACING_KINDS = frozenset(
    {
        "ReplicationController",
        "ReplicaSet",
        "StatefulSet",
        "Job",
        "CloneSet.apps.kruise.io",
        "StatefulSet.apps.kruise.io",
    }
)

# Labels or annotations of pods that are scheduled, or restarted, all or none.
GANG_KEYS = (
    "scheduling.x-k8s.io/pod-group",
    "pod-group.scheduling.sigs.k8s.io",
    "pod-group.scheduling.sigs.k8s.io/name",
    "scheduling.k8s.io/group-name",
    "scheduling.volcano.sh/group-name",
    "gang.scheduling.koordinator.sh/name",
    "yunikorn.apache.org/task-group-name",
    "kueue.x-k8s.io/pod-group-name",
    "leaderworkerset.sigs.k8s.io/name",
    "jobset.sigs.k8s.io/jobset-name",
    "training.kubeflow.org/job-name",
)
# Each operator has a label of its own: spark-role, spilo-role, cnpg.io/instanceRole, ray.io/node-type.
_ROLE_KEY = re.compile(r".*(role|component|node-type)", re.IGNORECASE)
_LEADING_ROLES = frozenset({"primary", "master", "leader", "driver", "head", "jobmanager", "coordinator"})
_LEADING_LABELS = frozenset(
    {("vault-active", "true"), ("openbao-active", "true"), ("dask.org/component", "scheduler")}
)


def qualified(kind: str, group: str) -> str:
    return f"{kind}.{group}" if group else kind


def replaces_its_pods(owner: Owner, vouched_for: Collection[str]) -> bool:
    kind = qualified(owner.kind, owner.group)
    names = (kind.lower(), owner.kind.lower())
    return kind in _REPLACING_KINDS or any(vouched.lower() in names for vouched in vouched_for)


def gang_mark(pod: Pod) -> str | None:
    """Returns what shows that the pod belongs to a gang, if anything does."""
    if pod.spec.has_scheduling_group:
        return "its spec names a scheduling group"
    return next((key for key in GANG_KEYS if key in pod.labels or key in pod.annotations), None)


def leading_role(pod: Pod) -> str | None:
    """Returns the label which shows that other pods depend on this one, if it has one."""
    for key, value in pod.labels.items():
        if (value.lower() in _LEADING_ROLES and _ROLE_KEY.fullmatch(key)) or (key, value) in _LEADING_LABELS:
            return f"{key}={value}"
    return None
