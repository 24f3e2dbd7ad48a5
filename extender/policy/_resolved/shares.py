"""Each pod's part in a pool: who causes its overload, and who suffers from it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from extender.policy._resolved.demand import Consumption, Demand, Evidence
from extender.policy._resolved.report import ResolvedPool
from extender.policy.cluster.pod import Pod

# Starved pods all get a little more than they request. A cause takes at least this much of the most.
_MAIN_CAUSE = 0.5
_NEAR_CEILING = 0.9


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
        """Its demand is a guess, and it has the threads to take much more."""
        return self.demand.evidence == Evidence.GUESS and self.demand.cpus < _NEAR_CEILING * self.ceiling


def shares_of(pool: ResolvedPool, pods: Mapping[str, Pod]) -> list[Share]:
    """Of those of `pods` that the pool lists."""
    shares = []
    for each in {each.uid: each for each in pool.status.pods if each.uid in pods}.values():
        pod = pods[each.uid]
        taken = Consumption.of(each.load, each.load if each.usage is None else each.usage, pod)
        share = Share(pod, each.load, each.load_sum, each.usage, pool.demand_of(each), taken.ceiling)
        shares.append(share._replace(starved=pool.contended and taken.starved))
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


def _is_cause(share: Share, most_overuse: float) -> bool:
    """Load alone cannot tell a cause from a sufferer, so without usage any pod beyond its request is one."""
    return share.overuse > 0 and (share.usage is None or share.overuse >= _MAIN_CAUSE * most_overuse)
