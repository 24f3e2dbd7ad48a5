"""Each pod's part in a pool: who causes its overload, and who suffers from it."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from extender.policy.cluster.pod import Pod
from extender.policy.cluster.report import PodLoad
from extender.policy.diagnose.demand import Consumption, Demand, Evidence, estimate
from extender.policy.diagnose.report import ResolvedPool

# Starved pods all get a little more than they request. A cause takes at least this much of the most.
MAIN_CAUSE = 0.5
_NEAR_CEILING = 0.9
AT_FAIR_SHARE = 0.85
_LEAST_WEIGHT = 0.002  # in CPUs: what the kubelet gives a pod that requests none


class Share(NamedTuple):
    pod: Pod
    load: float
    load_sum: float
    usage: float | None
    demand: Demand
    ceiling: float  # the most that its demand could be
    cause: bool = False
    starved: bool = False

    @property
    def taken(self) -> float:
        return self.load if self.usage is None else self.usage

    @property
    def overuse(self) -> float:
        return self.taken - self.pod.cpu_request

    @property
    def doubtful(self) -> bool:
        """Its demand is a guess or is plainly out of date, and it has the threads to take much more."""
        outgrown = self.starved and self.demand.cpus <= self.taken
        unproven = outgrown or self.demand.evidence in (Evidence.GUESS, Evidence.FILLED_A_NODE)
        return unproven and self.demand.cpus < _NEAR_CEILING * self.ceiling


def shares_of(pool: ResolvedPool, pods: Mapping[str, Pod]) -> list[Share]:
    """Of those of `pods` that the pool lists."""
    listed = {each.uid: each for each in pool.status.pods if each.uid in pods}
    shares = [_share(pool, each, pods[uid]) for uid, each in listed.items()]
    if pool.hides_waiting:
        shares = _infer_starvation(shares)
    pressed = pool.status.level != "Normal" and pool.status.load > min(pool.bounds.soft, pool.bounds.hard)
    if not (pressed or pool.overloaded):
        return shares
    most = max((each.overuse for each in shares), default=0.0)
    return [each._replace(cause=_is_cause(each, most)) for each in shares]


def causes(shares: Iterable[Share]) -> list[Share]:
    """The worst first."""
    return sorted((each for each in shares if each.cause), key=lambda each: -each.overuse)


def sufferers(shares: Iterable[Share]) -> list[Share]:
    """By their waiting. Those that are causes too come last."""
    return sorted(
        (each for each in shares if each.starved), key=lambda each: (each.cause, each.taken - each.load)
    )


def _share(pool: ResolvedPool, reading: PodLoad, pod: Pod) -> Share:
    load, usage = reading.load, pool.usage_of(reading)
    taken = Consumption.of(load, load if usage is None else usage, pod)
    share = Share(pod, load, reading.load_sum, usage, pool.demand_of(reading), taken.ceiling)
    return share._replace(starved=pool.contended and taken.starved)


def _infer_starvation(shares: list[Share]) -> list[Share]:
    """Full CPUs are shared by request, so only the pods that get the most for theirs can be going short."""
    rates = [each.taken / max(each.pod.cpu_request, _LEAST_WEIGHT) for each in shares]
    fair = AT_FAIR_SHARE * max(rates, default=0.0)
    return [_held_back(each) if rate >= fair else each for each, rate in zip(shares, rates, strict=True)]


def _held_back(share: Share) -> Share:
    taken = Consumption.of(math.inf, share.taken, share.pod)
    if not (share.usage and taken.starved):
        return share
    return share._replace(demand=estimate(taken, None, None, 0.0), ceiling=taken.ceiling, starved=True)


def _is_cause(share: Share, most_overuse: float) -> bool:
    """Load alone cannot tell a cause from a sufferer, so without usage any pod beyond its request is one."""
    return share.overuse > 0 and (share.usage is None or share.overuse >= MAIN_CAUSE * most_overuse)
