"""The target that a HorizontalPodAutoscaler (HPA) needs to scale as before, once a request has risen."""

import json
import math
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from extender.policy.assess.series import JsonRecord


class Target(NamedTuple):
    """A target for CPU use, in percent of the request."""

    percent: int
    container: str = ""  # empty for the whole pod
    position: int | None = None  # among the HPA's metrics, if it was read from the cluster


class Hpa(NamedTuple):
    name: str
    targets: tuple[Target, ...] = ()  # none if they were not recorded
    managed_by: str = ""  # as in Template


class NewTarget(JsonRecord, frozen=True):
    name: str  # the HPA's
    current: int
    suggested: int
    command: str | None


def new_targets(
    hpa: Hpa, namespace: str, container: str, before: Mapping[str, float], after: Mapping[str, float]
) -> Iterator[NewTarget]:
    """`before` and `after` have the request of each container, of which `container` is the one changed."""
    for target in hpa.targets:
        names = [target.container] if target.container else list(before)
        old, new = (sum(requests.get(name, 0.0) for name in names) for requests in (before, after))
        if container in names and old:
            percent = max(1, math.floor(round(target.percent * old / new, 3)))
            command = None if hpa.managed_by else _command(hpa.name, namespace, target, percent)
            yield NewTarget(name=hpa.name, current=target.percent, suggested=percent, command=command)


def _command(name: str, namespace: str, target: Target, percent: int) -> str | None:
    if target.position is None:
        return None
    metric = f"/spec/metrics/{target.position}/{'containerResource' if target.container else 'resource'}"
    steps = [
        {"op": "test", "path": f"{metric}/name", "value": "cpu"},
        {"op": "replace", "path": f"{metric}/target/averageUtilization", "value": percent},
    ]
    patch = json.dumps(steps, separators=(",", ":"))
    return shlex.join(["kubectl", "patch", f"hpa/{name}", "-n", namespace, "--type", "json", "-p", patch])
