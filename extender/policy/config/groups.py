"""Node groups, and the mode: how far the product may go on a node."""

from collections.abc import Mapping
from typing import Annotated, Literal

from extender.policy.config.eviction import EvictionConfig
from extender.policy.config.load import LoadConfig
from extender.policy.config.placement import PlacementConfig
from extender.policy.config.schema import Section, about

ModeName = Literal["observe", "shadow", "steer", "evict"]

# The keys that a node group may set. The others are about a process, the whole cluster, or a pod that has
# no node yet.
OVERRIDABLE = {
    "load": (
        "lowerBoundRatio",
        "upperBoundRatio",
        "thresholdMetPercentage",
        "ringSize",
        "hardAfter",
        "useOnly",
        "advised",
    ),
    "placement": ("hysteresis", "countPending", "maxMemoryShare"),
    "eviction": (
        "enabled",
        "actions",
        "coolDown",
        "minPodAge",
        "topN",
        "gracePeriodSeconds",
        "victimOrder",
        "minLoadShare",
        "requireDestination",
        "scaleUp",
        "steerAway",
        "protect",
        "scope",
        "breaker",
        "taint",
    ),
}


class NodeGroup(Section, frozen=True):
    """An entry of `nodeGroups`. Its sections hold every key: the group's own, or else the top level's."""

    name: Annotated[str, about("The group's name in `top`, `explain` and Events.")] = ""
    selector: Annotated[
        Mapping[str, str], about("The labels that a node must all have. `{}` matches every node.")
    ] = {}
    managed: (
        Annotated[
            bool,
            about(
                "If false, the group's nodes are left alone and are no destination. Null means false for "
                "Windows and virtual nodes, and true for others."
            ),
        ]
        | None
    ) = None
    mode: (
        Annotated[
            ModeName,
            about(
                "The group's mode, which may be higher or lower than the top-level one. Null means the same."
            ),
        ]
        | None
    ) = None
    load: LoadConfig = LoadConfig()
    placement: PlacementConfig = PlacementConfig()
    eviction: EvictionConfig = EvictionConfig()
