"""When pods are evicted, which, and how many."""

from typing import Annotated

from extender.policy.config.schema import Section, between, duration


class EvictionConfig(Section, frozen=True):
    cool_down: Annotated[float, duration(0, 86400, "The least time between evictions from one node.")] = 120.0
    min_pod_age: Annotated[float, duration(0, 86400, "Pods Ready for less than this are protected.")] = 120.0
    top_n: Annotated[int, between(1, 100, "The most pods evicted from a node at a time.")] = 1
    grace_period_seconds: Annotated[
        int, between(-1, 86400, "The victim's grace period; -1 is the pod's own.")
    ] = -1
