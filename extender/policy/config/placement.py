"""How nodes are filtered and scored."""

from collections.abc import Mapping
from typing import Annotated, Literal

from extender.policy.config.schema import AnyOf, Section, about, between, duration


class ScoringConfig(Section, frozen=True):
    max_priority: Annotated[
        int, between(1, 100, "The highest score. The scheduler's documented range ends at 10.")
    ] = 10
    reverse: Annotated[
        bool, about("`true` spreads; `false` packs onto the busiest node that still passes the filter.")
    ] = True
    tolerance: Annotated[
        float, between(0, 1, "If two nodes' pressures differ by no more than this, the scheduler chooses.")
    ] = 0.05
    sibling_penalty: Annotated[
        float,
        between(
            0,
            1,
            "The scheduler may keep replicas apart, or meet a pod's preferences, until a node's "
            "pressure is 0.65 plus this.",
        ),
    ] = 0.15


class ShortlistConfig(Section, frozen=True):
    enabled: Annotated[bool, about("In a large cluster, pass only the best nodes to the scheduler.")] = True
    above_nodes: Annotated[
        int, between(0, 1_000_000, "The shortlist is used in a cluster with more nodes than this.")
    ] = 100
    size: Annotated[int, between(1, 5000, "How many nodes pass, shared among the zones.")] = 24
    one_in_bursts: Annotated[
        bool, about("Above 40 pods a second, pass only the best node, so the scheduler skips its scoring.")
    ] = True


class PlacementConfig(Section, frozen=True):
    shadow: Annotated[bool, about("Pass every node, score none, and report what would have been done.")] = (
        False
    )
    when_all_hot: Annotated[
        Literal["least-bad", "reject"],
        about(
            "If we would refuse every node, `least-bad` lets the best of them pass. `reject` leaves the "
            "pod Pending, and no autoscaler adds a node for it."
        ),
    ] = "least-bad"
    hysteresis: Annotated[
        float,
        between(
            0,
            0.9,
            "A pool that was full takes new pods again once its demand is this share below the soft bound.",
        ),
    ] = 0.1
    max_points_above_mean: (
        Annotated[
            float,
            between(0, 100, "Refuse nodes this many percentage points above the cluster's mean pressure."),
        ]
        | None
    ) = None
    count_pending: Annotated[bool, about("Count pods that are placed but not yet measured.")] = True
    learn_cost: Annotated[bool, about("Estimate a pod's demand from its workload's measured pods.")] = True
    default_cost: Annotated[
        float, between(0, 1000, "The demand assumed for a pod with no measured replica and no CPU request.")
    ] = 0.25
    startup_period: Annotated[
        float,
        duration(
            0,
            3600,
            "A pod counts as starting until it has been Ready for this long. Until then, its usage is "
            "not taken as typical.",
        ),
    ] = 120.0
    bind_timeout: Annotated[
        float,
        duration(
            1, 3600, "We stop counting a placed pod if the scheduler has not bound it within this time."
        ),
    ] = 30.0
    namespaces: Annotated[
        tuple[str, ...], about("Steer only pods of these namespaces. Empty means all, and `*` is a wildcard.")
    ] = ()
    exclude_namespaces: Annotated[
        tuple[str, ...], about("Never steer pods of these namespaces. `*` is a wildcard.")
    ] = ()
    scheduler_names: Annotated[
        tuple[str, ...], about("Steer only pods of these schedulers. Empty means all.")
    ] = ()
    shortlist: ShortlistConfig = ShortlistConfig()
    labels: Annotated[Mapping[str, str], about("Steer only pods that have all of these labels.")] = {}
    exclude_labels: Annotated[
        Mapping[str, AnyOf],
        about("Never steer pods that have any of these labels. Each takes a value or a list of them."),
    ] = {}
    max_memory_share: (
        Annotated[
            float,
            between(
                0.1,
                2,
                "Refuse a node whose used memory would pass this share of allocatable. Null ignores memory.",
            ),
        ]
        | None
    ) = 0.9
