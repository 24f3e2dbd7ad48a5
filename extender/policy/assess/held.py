"""Containers that are held at their own CPU limit. No other node would serve them better."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from extender.policy.arrays import Flags
from extender.policy.assess.series import ContainerHistory, Grid, JsonRecord, PodHistory, Resources

_THROTTLED = 0.25
_NEAR_LIMIT = 0.8
_THROTTLED_WITH_UNKNOWN_LIMIT = 0.5
_SHORTEST = 600.0


class TimeAtLimit(NamedTuple):
    """One container's time at its limit."""

    workload: str
    pod: str
    container: str
    resources: Resources
    seconds: float
    throttled: float


class Held(JsonRecord, frozen=True):
    workload: str
    container: str
    limit: float | None
    seconds: float  # of the pod that was held longest
    throttled_share: float
    pods: list[str]


def at_limit(container: ContainerHistory) -> Flags:
    if (limit := container.resources.limit) is None:
        return container.throttled >= _THROTTLED_WITH_UNKNOWN_LIMIT
    return (container.throttled >= _THROTTLED) & (container.usage >= _NEAR_LIMIT * limit)


def times_at_limit(
    pods: Iterable[PodHistory], grid: Grid, shortest: float = _SHORTEST
) -> Iterator[TimeAtLimit]:
    for pod in pods:
        for container in pod.containers:
            held = at_limit(container)
            if (seconds := float(held.sum() * grid.step)) >= shortest:
                share = float(container.throttled[held].mean())
                yield TimeAtLimit(pod.workload, pod.name, container.name, container.resources, seconds, share)


def worst_first(found: Iterable[TimeAtLimit]) -> list[TimeAtLimit]:
    return sorted(found, key=lambda held: -held.seconds * held.throttled)


def held_workloads(found: Iterable[TimeAtLimit]) -> list[Held]:
    """Groups the containers by workload and name. The worst comes first."""
    grouped = defaultdict(list)
    for held in worst_first(found):
        grouped[held.workload, held.container].append(held)
    return [
        Held(
            workload=workload,
            container=container,
            limit=group[0].resources.limit,
            seconds=group[0].seconds,
            throttled_share=group[0].throttled,
            pods=sorted({held.pod for held in group}),
        )
        for (workload, container), group in grouped.items()
    ]
