"""How Linux shares a node's CPUs among the kubelet's cgroups."""

from collections.abc import Sequence
from typing import NamedTuple

# On cgroup v2 no request, or a smaller one, weighs as this.
_LEAST_WEIGHT = 0.026


class Claim(NamedTuple):
    qos: str
    wants: Sequence[float]  # by container, within its limit
    requests: Sequence[float]


def share(cpus: float, pods: Sequence[Claim]) -> list[list[float]]:
    """What each container gets. Guaranteed pods compete with one group for each of the other classes."""
    wants, requests = [sum(pod.wants) for pod in pods], [sum(pod.requests) for pod in pods]
    if sum(wants) <= cpus:
        return [list(pod.wants) for pod in pods]
    groups = [[at] for at, pod in enumerate(pods) if pod.qos == "Guaranteed"]
    groups += [[at for at, pod in enumerate(pods) if pod.qos == qos] for qos in ("Burstable", "BestEffort")]
    totals = ([sum(each[at] for at in group) for group in groups] for each in (wants, requests))
    got = {}
    for group, part in zip(groups, _divide(cpus, *totals), strict=True):
        parts = _divide(part, [wants[at] for at in group], [requests[at] for at in group])
        got.update(zip(group, parts, strict=True))
    return [_divide(got[at], pod.wants, pod.requests) for at, pod in enumerate(pods)]


def _divide(cpus: float, wants: Sequence[float], requests: Sequence[float]) -> list[float]:
    """Weighted max-min: what the modest leave goes to the rest."""
    weights = [max(_LEAST_WEIGHT, each) for each in requests]
    got, weight = [0.0] * len(wants), sum(weights)
    for at in sorted(range(len(wants)), key=lambda at: wants[at] / weights[at]):
        got[at] = min(wants[at], max(0.0, cpus) * weights[at] / weight)
        cpus, weight = cpus - got[at], weight - weights[at]
    return got
