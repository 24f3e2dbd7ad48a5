"""The table of what each process may do in the API server.

`doctor` checks these rights, and `make generate` writes them into the chart and the Kustomize folders.
An action declares its own rights, as `reads` and `writes`.
"""

from extender.adapters.kube.leases import (
    COLLECT_LEASE_NAME,
    DRY_RUN_LEASE_NAME,
    LEASE_NAME,
    SCHEDULER_LEASE_NAME,
)
from extender.adapters.kube.ledger import DRY_RUN_LEDGER_NAME, LEDGER_NAME
from extender.adapters.kube.peaks import PEAKS_NAME
from extender.adapters.kube.watched import WATCHED_NAME
from extender.policy.model.rights import Right
from extender.policy.relief.actions import ACTIONS
from extender.runtime.inspecting import CONFIG_MAP

_REPORTS = "nodepressures.cpu.pressure-extender"
_INCIDENTS = "pressureincidents.cpu.pressure-extender"
_LEASES = "leases.coordination.k8s.io"
_WORKLOADS = ("deployments.apps", "replicasets.apps", "statefulsets.apps")
_CUSTOM_WORKLOADS = ("rollouts.argoproj.io", "clonesets.apps.kruise.io", "statefulsets.apps.kruise.io")
_NEEDED_TO_PLAN = (*_WORKLOADS, "poddisruptionbudgets.policy", "persistentvolumeclaims", "persistentvolumes")
# Plans are made without these if they may not be read, but less safely.
_USEFUL_TO_PLAN = (
    *_CUSTOM_WORKLOADS,
    "resourcequotas",
    "csinodes.storage.k8s.io",
    "priorityclasses.scheduling.k8s.io",
)
_READ_BY_ACTIONS = [right.resource for action in ACTIONS.values() for right in action.reads]


def is_in_our_namespace(right: Right) -> bool:
    """Whether a process needs it only in the namespace of the install. It needs the others everywhere."""
    return right.resource in ("configmaps", _LEASES)


def _may(verbs: str, *resources: str, name: str = "") -> list[Right]:
    return [Right(tuple(verbs.split()), resource, name) for resource in resources]


def _to_lead(lease: str) -> list[Right]:
    # RBAC cannot limit `create` to a name.
    return [*_may("create", _LEASES), *_may("get update", _LEASES, name=lease)]


def _to_plan(lease: str, ledger: str) -> list[Right]:
    return [
        *_FOLLOW_CLUSTER,
        *_may("list watch", *_NEEDED_TO_PLAN, *_USEFUL_TO_PLAN),
        # A plan is checked again before it is carried out.
        *_may("get", "nodes", "pods", _REPORTS, *_WORKLOADS, *_CUSTOM_WORKLOADS),
        *_may("create get list patch", "events"),
        *_may("list create patch delete", _INCIDENTS),
        # To see whether our scheduler works and, in a dry run, whether another `evict` leads.
        *_may("get list", _LEASES),
        *_to_lead(lease),
        *_may("create", "configmaps"),
        *_may("get patch", "configmaps", name=ledger),
        *_may("get list watch patch", "configmaps", name=PEAKS_NAME),
        *_may("get patch", "configmaps", name=WATCHED_NAME),
    ]


_FOLLOW_CLUSTER = _may("list watch", "nodes", "pods", _REPORTS)
_PUBLISH_REPORTS = [*_FOLLOW_CLUSTER, *_may("create patch", _REPORTS)]
_SET_TAINTS_AND_CONDITIONS = _may("patch", "nodes", "nodes/status")
_READ_PAUSE_SWITCH = _may("get", "configmaps", name=LEDGER_NAME)
_READ_METRICS_SERVER = _may("list", "nodes.metrics.k8s.io", "pods.metrics.k8s.io")

_FIND_SCHEDULER_USERS = _may("list", "pods", "daemonsets.apps", *_WORKLOADS, "cronjobs.batch", "jobs.batch")
_CLEANUP = [*_may("get list delete", _LEASES), *_may("get", "configmaps", name=LEDGER_NAME)]
# A hook also gets the `writes` of each action that it takes back.
_FIND_STEPS_IN_FORCE = [*_may("list", "nodes", "pods"), *_may("get", "deployments.apps", "replicasets.apps")]
_CLEANUP_AFTER_EVICT = [*_FIND_STEPS_IN_FORCE, *_may("get", "nodes"), *_SET_TAINTS_AND_CONDITIONS]
_CLEANUP_AFTER_SCHEDULER = [*_FIND_SCHEDULER_USERS, *_may("delete", "pods")]

# What a person needs for `doctor` to run at all.
TO_RUN_DOCTOR = [
    *_may("list", "nodes", "pods", _REPORTS, *_NEEDED_TO_PLAN),
    *_may("get list", _LEASES),
    *_may("get", "configmaps", name=LEDGER_NAME),
]
# Without these, `top`, `explain`, `incidents` or `doctor` fails in part or sees less.
TO_SEE_EVERYTHING = [
    *_may("get", "pods"),
    *_may("get", "configmaps", name=DRY_RUN_LEDGER_NAME),
    *_may("get", "configmaps", name=CONFIG_MAP),
    *_may("get", "configmaps", name=PEAKS_NAME),
    *_may("get", "configmaps", name=WATCHED_NAME),
    *_may("get", "customresourcedefinitions.apiextensions.k8s.io", name=_REPORTS),
    *_may("list", "events", "namespaces", _INCIDENTS, *_USEFUL_TO_PLAN, *_READ_BY_ACTIONS),
    *_may("watch", "nodes", "pods", _REPORTS),
]
# The role for people. All of it holds in every namespace.
VIEWER = [
    *TO_RUN_DOCTOR,
    *TO_SEE_EVERYTHING,
    *_may("get list watch", "nodes", "pods", "events", "namespaces", _REPORTS, _INCIDENTS),
    *_may("get list watch", *_NEEDED_TO_PLAN, *_USEFUL_TO_PLAN, *_READ_BY_ACTIONS),
    # `incidents` checks its patches against these.
    *_may("get list", "cronjobs.batch", "limitranges"),
    # `doctor` polls metrics-server where `collect` does.
    *_READ_METRICS_SERVER,
]

# A service account has the rights of its process, and those of the additions that apply to it.
RIGHTS: dict[str, list[Right]] = {
    # An admission policy narrows the agent's writes to the report of its own node.
    "agent": _PUBLISH_REPORTS,
    "collect": [*_PUBLISH_REPORTS, *_to_lead(COLLECT_LEASE_NAME)],
    "serve": [
        *_FOLLOW_CLUSTER,
        # A change of a node's conditions makes the scheduler retry the pods that were refused.
        *_may("patch", "nodes/status"),
        *_may("create get patch", "events"),
        *_may("list watch", "configmaps", name=LEDGER_NAME),
        *_may("list watch", "configmaps", name=PEAKS_NAME),
        # Heartbeats are named after their pods, so this cannot be limited to a name.
        *_may("list create patch delete", _LEASES),
    ],
    # It is also bound to the cluster's own roles for a scheduler.
    "kube-scheduler": _to_lead(SCHEDULER_LEASE_NAME),
    "evict --dry-run": [*_to_plan(DRY_RUN_LEASE_NAME, DRY_RUN_LEDGER_NAME), *_READ_PAUSE_SWITCH],
    "evict": [*_to_plan(LEASE_NAME, LEDGER_NAME), *_SET_TAINTS_AND_CONDITIONS],
    # The chart's hooks. It also lets the guard change Helm's records of the release, which only it can name.
    "guard": [*_FIND_SCHEDULER_USERS, *_may("get", _LEASES, name=SCHEDULER_LEASE_NAME)],
    "cleanup": _CLEANUP,
    "uninstall": [
        *_CLEANUP,
        *_CLEANUP_AFTER_EVICT,
        *_CLEANUP_AFTER_SCHEDULER,
        *_may("list delete", _REPORTS, "events"),
        *_may("get", "configmaps", name=CONFIG_MAP),
        *_may("get delete", "configmaps", name=LEDGER_NAME),
        *_may("get delete", "configmaps", name=DRY_RUN_LEDGER_NAME),
    ],
    # Additions.
    "read metrics-server": _READ_METRICS_SERVER,
    "read namespaces": _may("list watch", "namespaces"),
    "lift taints": _may("patch", "nodes"),
    "find steps in force": _FIND_STEPS_IN_FORCE,
    "clean up after evict": _CLEANUP_AFTER_EVICT,
    "clean up after scheduler": _CLEANUP_AFTER_SCHEDULER,
    "check service accounts": _may("create", "subjectaccessreviews.authorization.k8s.io"),
}
