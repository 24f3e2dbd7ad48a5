"""When pods are evicted, which, and how many."""

from collections.abc import Mapping
from typing import Annotated, Literal

from extender.policy.config.schema import AnyOf, Section, about, between, duration

_DAY = 86400
# `victimOrder: highest-load` takes topN pods however small the overload is, so its defaults are slower.
HIGHEST_LOAD_DEFAULTS = {"top_n": 1, "cool_down": 120.0}


class ProtectConfig(Section, frozen=True):
    host_path: Annotated[bool, about("Protect pods with a hostPath volume.")] = True
    local_volumes: Annotated[bool, about("Protect pods with a local PersistentVolume.")] = True
    empty_dir: Annotated[
        bool,
        about(
            "Protect every pod with an emptyDir or an ephemeral volume. With a service mesh, that is "
            "every pod."
        ),
    ] = False
    jobs: Annotated[bool, about("Protect pods that run to completion, as those of Jobs do.")] = True
    only_replica: Annotated[
        bool, about("Never evict a workload's only Ready replica. It may still be surged.")
    ] = True
    unsettled_workloads: Annotated[
        bool, about("Protect workloads that are rolling out, scaling up or short of ready replicas.")
    ] = True
    ecosystem_annotations: Annotated[
        bool, about("Honour the opt-outs of the descheduler, Cluster Autoscaler and Karpenter.")
    ] = True
    groups: Annotated[
        bool, about("Protect pods that are scheduled together as a gang, and pods that others depend on.")
    ] = True


class ScopeConfig(Section, frozen=True):
    namespaces: Annotated[
        tuple[str, ...], about("Act only in these namespaces. Empty means all, and `*` is a wildcard.")
    ] = ()
    exclude_namespaces: Annotated[
        tuple[str, ...], about("Never act in these namespaces. `*` is a wildcard.")
    ] = ()
    labels: Annotated[Mapping[str, str], about("Act only on pods that have all of these labels.")] = {}
    exclude_labels: Annotated[
        Mapping[str, AnyOf],
        about("Never act on pods that have any of these labels. Each takes a value or a list of them."),
    ] = {}
    max_priority: (
        Annotated[int, between(-(2**31), 2**31 - 1, "Act only on pods of at most this priority.")] | None
    ) = None
    namespace_labels: Annotated[
        Mapping[str, str], about("Act only in namespaces that have all of these labels.")
    ] = {}
    exclude_namespace_labels: Annotated[
        Mapping[str, AnyOf], about("Never act in namespaces that have any of these labels.")
    ] = {}


class BudgetConfig(Section, frozen=True):
    window: Annotated[float, duration(1, _DAY, "The sliding window in which moves are counted.")] = 600.0
    cluster: (
        Annotated[
            int, between(0, 300, "The most moves in a window. Null means 3 for each node, from 20 to 150.")
        ]
        | None
    ) = None
    namespace: (
        Annotated[
            int,
            between(
                0,
                300,
                "The most moves in a window from one namespace. Null means 10, or more for a namespace with "
                "many of the cluster's pods.",
            ),
        ]
        | None
    ) = None
    workload: (
        Annotated[
            int,
            between(
                0,
                300,
                "The most moves in a window from one workload, and the most shields for it. Null means 2, "
                "but allows one surge for each replica.",
            ),
        ]
        | None
    ) = None


class BreakerConfig(Section, frozen=True):
    max_hot_share: Annotated[
        float,
        between(0, 1, "Move nothing while more than this share of the measured nodes is hot."),
    ] = 0.5
    min_group_size: Annotated[
        int, between(2, 100_000, "A node group with this many measured nodes has its own circuit breaker.")
    ] = 5


class OutcomeConfig(Section, frozen=True):
    timeout: Annotated[
        float, duration(1, _DAY, "How long the node has to recover, and the replacement to become ready.")
    ] = 300.0
    back_off: Annotated[
        float,
        duration(
            1,
            _DAY,
            "How long a workload is left alone after a move that did not help. It doubles each time.",
        ),
    ] = 600.0
    max_back_off: Annotated[float, duration(1, 7 * _DAY, "The longest back-off.")] = 21600.0

    def __post_init__(self) -> None:
        if self.back_off > self.max_back_off:
            raise ValueError(
                f"backOff is {self.back_off:g}s; allowed: at most maxBackOff ({self.max_back_off:g}s)"
            )


class TaintConfig(Section, frozen=True):
    effect: Annotated[
        Literal["None", "NoSchedule", "PreferNoSchedule"],
        about(
            "The effect of the taint that hot nodes get. With `None`, only shields and detours taint a node."
        ),
    ] = "None"
    hold: Annotated[
        float, duration(0, _DAY, "How long a node keeps its taint or shield after the need for it has ended.")
    ] = 300.0
    max_share: (
        Annotated[
            float,
            between(
                0.01,
                1,
                "The largest share of the nodes that may be tainted or shielded, in the cluster and in each "
                "group. Null allows half of a small cluster, and 30 nodes of 100. "
                "A share that is set counts detours too.",
            ),
        ]
        | None
    ) = None


class EvictionConfig(Section, frozen=True):
    enabled: Annotated[
        bool, about("If false, no action is taken, but hot nodes still get their condition and taint.")
    ] = True
    cool_down: Annotated[
        float,
        duration(
            0,
            _DAY,
            "The least time between moves from one node. With `victimOrder: highest-load` the default "
            "is 120s.",
        ),
    ] = 30.0
    min_pod_age: Annotated[float, duration(0, _DAY, "Pods Ready for less than this are protected.")] = 120.0
    top_n: Annotated[
        int,
        between(
            1,
            100,
            "The most pods moved from a node at a time. With `victimOrder: highest-load` the default is 1.",
        ),
    ] = 10
    grace_period_seconds: Annotated[
        int, between(-1, _DAY, "An evicted pod's grace period. -1 keeps the pod's own.")
    ] = -1
    victim_order: Annotated[
        Literal["priority", "highest-load"],
        about(
            "Which pods are moved. `priority` takes the fewest that help, lowest priority first. "
            "`highest-load` takes those with the highest load, which are often the victims."
        ),
    ] = "priority"
    min_load_share: Annotated[
        float,
        between(0, 1, "A pod with less than this share of its pool's usage stays, unless it is starved."),
    ] = 0.05
    require_destination: Annotated[bool, about("Move a pod only if another node can take it.")] = True
    scale_up: Annotated[
        bool,
        about("Surge a pod for which no node has room, so that an autoscaler adds one."),
    ] = True
    steer_away: Annotated[
        float, duration(1, _DAY, "How long a workload is kept off a node that it was evicted from.")
    ] = 300.0
    scheduler_names: Annotated[
        tuple[str, ...],
        about(
            "The schedulers that call the extender. Other schedulers' pods are moved only off a "
            "shielded or tainted node. Empty means all, and the chart sets it for you."
        ),
    ] = ()
    node_group_label: Annotated[
        str,
        about(
            "Nodes in no entry of `nodeGroups` are grouped by this label, for the circuit breaker and "
            "`taint.maxShare`. Empty means no such groups."
        ),
    ] = "node.kubernetes.io/instance-type"
    protect: ProtectConfig = ProtectConfig()
    scope: ScopeConfig = ScopeConfig()
    budgets: BudgetConfig = BudgetConfig()
    breaker: BreakerConfig = BreakerConfig()
    outcome: OutcomeConfig = OutcomeConfig()
    taint: TaintConfig = TaintConfig()
    replacing_kinds: Annotated[
        tuple[str, ...],
        about(
            "Your own controllers that replace an evicted pod, as `Kind` or `Kind.group`. We know the "
            "built-in ones, Argo Rollouts and OpenKruise."
        ),
    ] = ()
    actions: Annotated[
        tuple[Literal["evict", "surge", "boost", "shield"], ...],
        about("What mode `evict` may do. An action is skipped if we lack a right that it needs."),
    ] = ("evict", "surge", "boost", "shield")
