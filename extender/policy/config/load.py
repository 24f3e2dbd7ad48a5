"""How load is sampled and judged."""

from typing import Annotated, Literal

from extender.policy.config.schema import Section, about, between, duration


def _check_order(lower_key: str, lower: float, upper_key: str, upper: float) -> None:
    if lower > upper:
        raise ValueError(
            f"{lower_key} is {lower:g}; allowed: at most {upper_key} ({upper:g}), "
            "or pods would be admitted to nodes that evict them"
        )


class UseOnlyConfig(Section, frozen=True):
    """Use cannot exceed a pool's size, so a source that sees no waiting needs bounds below it."""

    lower_bound_share: Annotated[
        float,
        between(
            0.01,
            0.99,
            "The soft bound for a source that sees no waiting, as the share of CPUs in use.",
        ),
    ] = 0.8
    upper_bound_share: Annotated[
        float,
        between(0.01, 0.99, "The hard bound for a source that sees no waiting, as the share of CPUs in use."),
    ] = 0.9

    def __post_init__(self) -> None:
        _check_order("lowerBoundShare", self.lower_bound_share, "upperBoundShare", self.upper_bound_share)


class AdvisedConfig(Section, frozen=True):
    """The settings of Katalyst's CPU advisor, from which its bounds follow."""

    enable_reclaim: Annotated[
        bool,
        about(
            "Only for nodes on which Katalyst reclaims idle CPUs. If `reservedForAllocate` is also 0, a "
            "pool is not hot while Katalyst can still enlarge it."
        ),
    ] = False
    reserved_for_allocate: Annotated[
        float, between(0, 10_000, "The CPUs that Katalyst holds back. Above 0, our usual bounds apply.")
    ] = 4.0
    reserved_for_reclaim: Annotated[
        int, between(0, 10_000, "The CPUs that Katalyst keeps for its reclaim pool.")
    ] = 4

    @property
    def applies(self) -> bool:
        return self.enable_reclaim and self.reserved_for_allocate == 0


class ReclaimConfig(Section, frozen=True):
    """Which pods are fillers: they take the CPU that others leave, and put no node under pressure."""

    qos_classes: Annotated[
        tuple[Literal["BestEffort", "Burstable"], ...],
        about("Pods of these QoS classes are fillers, whose load makes no node hot."),
    ] = ()
    max_priority: (
        Annotated[int, between(-(2**31), 2**31 - 1, "Pods of at most this priority are fillers too.")] | None
    ) = None


class LoadConfig(Section, frozen=True):
    enabled: Annotated[bool, about("If false, the samples are forgotten and no report is published.")] = True
    sample_period: Annotated[float, duration(0.1, 120, "The time between samples.")] = 5.0
    ring_size: Annotated[int, between(1, 1000, "How many of the latest samples decide a pool's level.")] = 10
    lower_bound_ratio: Annotated[float, between(0.01, 100, "The soft bound, as load for each CPU.")] = 1.0
    upper_bound_ratio: Annotated[float, between(0.01, 100, "The hard bound, as load for each CPU.")] = 1.8
    threshold_met_percentage: Annotated[
        float, between(0.001, 1, "The share of those samples that must be over a bound to reach its level.")
    ] = 0.8
    skip_pools: Annotated[
        tuple[str, ...],
        about("Pools that are not judged. Fillers are in `reclaim`, and pinned CPUs in `dedicated`."),
    ] = (
        "reclaim",
        "dedicated",
        "fallback",
        "reserve",
    )
    use_only: UseOnlyConfig = UseOnlyConfig()
    advised: AdvisedConfig = AdvisedConfig()
    hard_after: Annotated[
        float,
        duration(
            0,
            86400,
            "A pool that is contended with full CPUs turns Hard after this long, even below the hard "
            "bound. `0s` switches this off.",
        ),
    ] = 60.0
    reclaim: ReclaimConfig = ReclaimConfig()

    def __post_init__(self) -> None:
        _check_order("lowerBoundRatio", self.lower_bound_ratio, "upperBoundRatio", self.upper_bound_ratio)
