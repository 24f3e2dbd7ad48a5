"""A report, with its node's pods and the config, resolved into level, bounds and demand."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from extender.policy.cluster.pod import Pod
from extender.policy.cluster.pools import is_judged
from extender.policy.cluster.report import PodLoad, PoolStatus, Report
from extender.policy.config import Config
from extender.policy.config.load import LoadConfig
from extender.policy.diagnose.demand import Consumption, Demand, Evidence, estimate
from extender.policy.measure.contention import is_contended, is_full

# Work is waiting in a contended pool, so it needs more than its CPUs even if no pod can be shown to.
_LEAST_CONTENDED_DEMAND = 1.02

SiblingUse = Callable[[Pod], float | None]


class PoolBounds(Struct, frozen=True, gc=False):
    admit: float
    soft: float
    hard: float


class ResolvedPool(Struct, frozen=True, gc=False, kw_only=True):
    status: PoolStatus
    bounds: PoolBounds
    contended: bool
    demand: float
    # By UID, and only for a contended pool: in any other a pod's demand is its reading.
    estimates: Mapping[str, Demand]
    earlier_use: Mapping[str, float]

    def usage_of(self, pod: PodLoad) -> float | None:
        """A pod's usage says nothing without the pool's, which shows whether it was all that it could get."""
        return None if self.status.usage is None else pod.usage

    def demand_of(self, pod: PodLoad) -> Demand:
        if (usage := self.usage_of(pod)) is None:
            return Demand(pod.load, Evidence.LOAD)
        return self.estimates.get(pod.uid) or Demand(usage, Evidence.USE)

    @property
    def hides_waiting(self) -> bool:
        """Its CPUs are full, by a source that sees only use."""
        status = self.status
        return status.usage is not None and status.load <= status.usage and is_full(status.size, status.usage)

    @property
    def capacity(self) -> float:
        """The demand that it can carry. Unlike load, demand beyond the CPUs is never tolerable."""
        admit = self.bounds.admit
        return admit if self.status.usage is None else min(admit, self.status.size)

    @property
    def overloaded(self) -> bool:
        """By the newest sample, whereas its level is that of the whole ring."""
        return self.contended or self.demand > self.capacity


class ResolvedReport(Struct, frozen=True, gc=False):
    report: Report
    pools: tuple[ResolvedPool, ...]  # the usable ones, the worst first
    judged: tuple[ResolvedPool, ...]  # less those that the config skips

    def pool_for(self, name: str) -> ResolvedPool | None:
        """The pool that a pod asking for `name` would run in."""
        return self.of(self.report.pool_for(name))

    def of(self, status: PoolStatus | None) -> ResolvedPool | None:
        """By identity, as nothing stops a producer from giving two pools one name."""
        return next((pool for pool in self.pools if pool.status is status), None)

    def named(self, name: str) -> ResolvedPool | None:
        return next((pool for pool in self.pools if pool.status.name == name), None)


def resolve(
    report: Report,
    pods: Mapping[str, Pod],
    config: Config,
    previous: ResolvedReport | None = None,
    sibling_use: SiblingUse = lambda pod: None,
) -> ResolvedReport:
    pools = tuple(
        _resolve_pool(pool, pods, config, previous.named(pool.name) if previous else None, sibling_use)
        for pool in report.usable_pools()
    )
    judged = tuple(pool for pool in pools if is_judged(pool.status.name, config.load.skip_pools))
    return ResolvedReport(report, pools, judged)


def bounds_of(pool: PoolStatus, config: LoadConfig) -> PoolBounds:
    """The producer's own, and ours for those that it leaves out."""
    admit, our_soft = pool.admits_up_to(config.lower_bound_ratio), pool.size * config.lower_bound_ratio
    # A producer that admits less than our soft bound has a scale of its own, such as use alone.
    hard = admit if admit < our_soft else pool.size * config.upper_bound_ratio
    return PoolBounds(
        admit,
        min(admit, our_soft) if pool.lower_bound is None else pool.lower_bound,
        hard if pool.upper_bound is None else pool.upper_bound,
    )


def _resolve_pool(
    pool: PoolStatus,
    pods: Mapping[str, Pod],
    config: Config,
    previous: ResolvedPool | None,
    sibling_use: SiblingUse,
) -> ResolvedPool:
    bounds = bounds_of(pool, config.load)
    if pool.usage is None or not is_contended(pool.size, pool.load, pool.usage):
        demand = pool.load if pool.usage is None else min(pool.usage, pool.load)
        return ResolvedPool(
            status=pool, bounds=bounds, contended=False, demand=demand, estimates={}, earlier_use={}
        )
    earlier, estimates = _earlier_use(pool, previous), {}
    for each in pool.pods:
        if each.usage is None:
            estimates[each.uid] = Demand(each.load, Evidence.LOAD)
            continue
        pod = pods.get(each.uid)
        estimates[each.uid] = estimate(
            Consumption.of(each.load, each.usage, pod),
            earlier.get(each.uid),
            # A StatefulSet's pods are shards, each with work of its own.
            sibling_use(pod) if pod and pod.owner_kind != "StatefulSet" else None,
            config.placement.default_cost,
        )
    demand = sum(each.cpus for each in estimates.values()) + _unlisted_demand(pool, pool.usage)
    return ResolvedPool(
        status=pool,
        bounds=bounds,
        contended=True,
        demand=min(max(demand, _LEAST_CONTENDED_DEMAND * pool.size), pool.load),
        estimates=estimates,
        earlier_use=earlier,
    )


def _earlier_use(pool: PoolStatus, previous: ResolvedPool | None) -> dict[str, float]:
    """As the producer remembers it or, for one that does not, from the last report that we saw calm."""
    seen: Mapping[str, float | None] = {}
    if previous:
        calm = {each.uid: each.usage for each in previous.status.pods}
        seen = previous.earlier_use if previous.contended else calm
    found = {
        each.uid: seen.get(each.uid) if each.calm_usage is None else each.calm_usage for each in pool.pods
    }
    return {uid: usage for uid, usage in found.items() if usage is not None}


def _unlisted_demand(pool: PoolStatus, usage: float) -> float:
    """Of the system's daemons, and of pods too new to be listed."""
    load = pool.load - sum(each.load for each in pool.pods)
    usage -= sum(each.load if each.usage is None else each.usage for each in pool.pods)
    return estimate(Consumption(max(load, 0.0), max(usage, 0.0)), None, None, 0.0).cpus
