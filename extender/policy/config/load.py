"""How load is sampled and judged."""

from typing import Annotated

from extender.policy.config.schema import Section, about, between, duration


class LoadConfig(Section, frozen=True):
    enabled: Annotated[bool, about("Off clears all history and publishes nothing.")] = True
    sample_period: Annotated[float, duration(0.1, 120, "The time between samples.")] = 5.0
    ring_size: Annotated[int, between(1, 1000, "How many samples are judged together.")] = 10
    lower_bound_ratio: Annotated[float, between(0.01, 100, "The soft bound, as load for each CPU.")] = 1.0
    upper_bound_ratio: Annotated[float, between(0.01, 100, "The hard bound, as load for each CPU.")] = 1.8
    threshold_met_percentage: Annotated[
        float, between(0.001, 1, "The share of the ring that must be over a bound.")
    ] = 0.8
    skip_pools: Annotated[tuple[str, ...], about("Pools that are never judged.")] = (
        "reclaim",
        "dedicated",
        "fallback",
        "reserve",
    )

    def __post_init__(self) -> None:
        if self.lower_bound_ratio > self.upper_bound_ratio:
            raise ValueError(
                f"lowerBoundRatio is {self.lower_bound_ratio:g}; allowed: at most upperBoundRatio "
                f"({self.upper_bound_ratio:g}), or pods would be admitted to nodes that evict them"
            )
