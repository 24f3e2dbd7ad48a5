"""Diagnoses each pool of a report, once, with what we know of its node's pods."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from extender.policy.config import Config
from extender.policy.config.load import LoadConfig
from extender.policy.diagnose.causes import Causes
from extender.policy.diagnose.consumption import Consumption
from extender.policy.diagnose.demand import Demand, estimate
from extender.policy.diagnose.diagnosis import Diagnosis, Finding, PoolBounds
from extender.policy.diagnose.starvation import Sharing
from extender.policy.measure.contention import WAITING_PRESSURE, is_contended
from extender.policy.measure.limits import is_mostly_held
from extender.policy.model.pod import Pod
from extender.policy.model.pools import is_judged
from extender.policy.model.report import PodLoad, PoolStatus, Report

# Work is waiting in a contended pool, so it needs more than its CPUs even if no pod can be shown to.
_LEAST_CONTENDED_DEMAND = 1.02
# For this long a pod may be missing from its node's reports, and its use looks like that of no pod.
_UNLISTED_SECONDS = 120.0
# It stands in for a pod that a report lists before the watch on pods has shown it.
_UNKNOWN_POD = Pod(uid="", name="")


class KnownPods(NamedTuple):
    """What the cluster knows of a node's pods, and the report does not."""

    by_uid: Mapping[str, Pod]
    sibling_use: Callable[[Pod], float | None] = lambda pod: None
    boost_of: Callable[[Pod], float] = lambda pod: 0.0


class ResolvedReport(Struct, frozen=True, gc=False):
    report: Report
    pools: tuple[Diagnosis, ...]  # the usable ones, the worst first
    judged: tuple[Diagnosis, ...]  # less those that the config skips

    def pool_for(self, name: str) -> Diagnosis | None:
        """Returns the pool that a pod asking for `name` would run in."""
        status = self.report.pool_for(name)
        # Nothing stops a producer from giving two pools one name.
        return next((pool for pool in self.pools if pool.status is status), None)

    def named(self, name: str) -> Diagnosis | None:
        return next((pool for pool in self.pools if pool.status.name == name), None)


def resolve(
    report: Report, known: KnownPods, config: Config, previous: ResolvedReport | None
) -> ResolvedReport:
    pools = []
    for status in report.usable_pools():
        pool, before = _as_read(status, config.load), previous.named(status.name) if previous else None
        if pool.contended:
            pool = replace(pool, contended_since=_contended_since(status, report, config.load, before))
        if pool.pressed:
            pool = _with_findings(pool, report, known, config, before)
        pools.append(pool)
    judged = tuple(pool for pool in pools if is_judged(pool.status.name, config.load.skip_pools))
    return ResolvedReport(report, tuple(pools), judged)


def bounds_of(pool: PoolStatus, config: LoadConfig) -> PoolBounds:
    """Returns the producer's own bounds, and ours for those that it leaves out."""
    admit, our_soft = pool.admits_up_to(config.lower_bound_ratio), pool.size * config.lower_bound_ratio
    # A producer that admits less than our soft bound has a scale of its own, such as use alone.
    hard = admit if admit < our_soft else pool.size * config.upper_bound_ratio
    return PoolBounds(
        admit,
        min(admit, our_soft) if pool.lower_bound is None else pool.lower_bound,
        hard if pool.upper_bound is None else pool.upper_bound,
    )


def _as_read(pool: PoolStatus, config: LoadConfig) -> Diagnosis:
    bounds, usage = bounds_of(pool, config), min(pool.load, pool.size) if pool.usage is None else pool.usage
    # A source that sees no waiting has bounds below the pool's size.
    use_only = pool.load <= usage and bounds.hard < pool.size
    return Diagnosis(
        status=pool,
        bounds=bounds,
        contended=is_contended(pool.size, None if use_only else pool.load, usage),
        demand=pool.load if pool.usage is None else min(pool.usage, pool.load),
    )


def _contended_since(
    status: PoolStatus, report: Report, config: LoadConfig, before: Diagnosis | None
) -> float:
    if before and before.contended:
        return before.contended_since
    # The ring tells how long the contention had lasted when we first saw it.
    return report.written_at - config.sample_period * max(1.0, status.soft_over_ratio * config.ring_size)


def _with_findings(
    pool: Diagnosis, report: Report, known: KnownPods, config: Config, before: Diagnosis | None
) -> Diagnosis:
    """A pool over a bound has causes, but only in a contended one do pods starve."""
    status = pool.status
    if status.usage is None or not status.has_possible_pods:
        return pool
    readings = [reading for reading in status.pods if reading.usage is not None]
    consumptions = _consumptions(readings, known, before)
    listed_usage = sum(reading.load if reading.usage is None else reading.usage for reading in status.pods)
    unlisted_usage = max(0.0, status.usage - listed_usage)
    outside = unlisted_usage if readings and not _lacks_new_pods(report, known.by_uid) else 0.0
    causes = Causes(consumptions, status.size, outside)
    sharing = Sharing(consumptions, status.size, status.usage)
    findings, least = {}, config.placement.default_cost
    for reading, taken in zip(readings, consumptions, strict=True):
        findings[reading.uid] = Finding(
            pod=known.by_uid.get(reading.uid, _UNKNOWN_POD),
            reading=reading,
            usage=reading.usage,
            demand=sharing.demand_of(taken, least) if pool.contended else Demand.of(taken.usage),
            cause=causes.include(taken),
            starved=pool.contended and sharing.starves(taken) is not None,
            consumption=taken,
        )
    pool = replace(pool, findings=findings, outside=causes.outside)
    return replace(pool, demand=_contended_demand(pool, unlisted_usage)) if pool.contended else pool


def _consumptions(readings: list[PodLoad], known: KnownPods, before: Diagnosis | None) -> list[Consumption]:
    shows_waiting = any(reading.load > (reading.usage or 0.0) for reading in readings)
    calm_usage, most_usage = _earlier_usage(before)
    consumptions = []
    for reading in readings:
        usage = reading.usage or 0.0
        taken = Consumption(
            load=reading.load if shows_waiting else math.inf,
            usage=usage,
            waiting=max(0.0, reading.load - usage) if shows_waiting else None,
            earlier=calm_usage.get(reading.uid) if reading.calm_usage is None else reading.calm_usage,
            workload=reading.uid,
            most=most_usage.get(reading.uid, 0.0),
        )
        if pod := known.by_uid.get(reading.uid):
            taken = taken._replace(
                request=pod.cpu_request,
                limit=math.inf if pod.spec.cpu_limit is None else pod.spec.cpu_limit,
                # A StatefulSet's pods are shards, each with work of its own.
                siblings=None if pod.owner_kind == "StatefulSet" else known.sibling_use(pod),
                boost=known.boost_of(pod),
                # Measured waiting has none in it that a limit caused.
                held=not shows_waiting
                and is_mostly_held(pod.spec.containers, usage, reading.container_usage),
                workload=pod.workload_name,
            )
        consumptions.append(taken)
    return consumptions


def _earlier_usage(before: Diagnosis | None) -> tuple[dict[str, float | None], dict[str, float]]:
    """Returns, by UID, each pod's usage in the last calm report, and the most that each cause used since."""
    if before is None:
        return {}, {}
    if not before.contended:
        return {reading.uid: reading.usage for reading in before.status.pods}, {}
    calm, most = {}, {}
    for uid, finding in before.findings.items():
        if taken := finding.consumption:
            calm[uid] = taken.earlier
            most[uid] = max(taken.usage, taken.most) if finding.cause else 0.0
    return calm, most


def _lacks_new_pods(report: Report, pods: Mapping[str, Pod]) -> bool:
    listed = {reading.uid for pool in report.status.pools for reading in pool.pods}
    starts = (pod.running_since or pod.start_time for uid, pod in pods.items() if uid not in listed)
    return any(
        start and report.written_at - report.server_time(start) < _UNLISTED_SECONDS for start in starts
    )


def _contended_demand(pool: Diagnosis, unlisted_usage: float) -> float:
    """`unlisted_usage` is that of the system's daemons, and of pods that are too new to be listed."""
    status = pool.status
    unlisted_load = status.load - sum(reading.load for reading in status.pods)
    unlisted = estimate(Consumption(unlisted_load, unlisted_usage), 0.0).cpus
    demand = unlisted + sum(pool.demand_of(reading).cpus for reading in status.pods)
    if status.load > WAITING_PRESSURE * status.size:
        return min(max(demand, _LEAST_CONTENDED_DEMAND * status.size), status.load)
    return demand  # this source sees no waiting, so its load is no bound on the demand
