"""Node groups, and the mode: how far the product may go on a node."""

from typing import Annotated, Literal

from msgspec import field

from extender.policy.config.eviction import EvictionConfig
from extender.policy.config.load import LoadConfig
from extender.policy.config.placement import PlacementConfig
from extender.policy.config.schema import Section, about

ModeName = Literal["observe", "shadow", "steer", "evict"]

# The rest concern a pod before it has a node, a process, or the cluster as a whole.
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
    """Its sections are whole: the file's own, with the group's keys on top."""

    name: Annotated[str, about("Its name in `top`, `explain` and Events.")] = ""
    selector: Annotated[dict[str, str], about("Labels that a node must all have; `{}` is every node.")] = (
        field(default_factory=dict)
    )
    managed: (
        Annotated[bool, about("`false` leaves its nodes alone. Null does so for Windows and virtual nodes.")]
        | None
    ) = None
    mode: Annotated[ModeName, about("The mode of its nodes. Null takes the top-level one.")] | None = None
    load: LoadConfig = LoadConfig()
    placement: PlacementConfig = PlacementConfig()
    eviction: EvictionConfig = EvictionConfig()
