"""What became of each boost: did it happen, was it enough, and is it time to put the request back?"""

from msgspec.structs import replace

from extender.policy.config.grouping import Mode
from extender.policy.diagnose.report import ResolvedPool
from extender.policy.diagnose.shares import shares_of
from extender.policy.eviction.ledger import INTENT_TIMEOUT, Action, Boost, State, refused
from extender.policy.eviction.protections import Protections
from extender.policy.eviction.snapshot import Snapshot

# A contention that comes and goes must not resize the pod each time.
_KEPT_FOR = 300.0


def advance_boost(boost: Boost, snapshot: Snapshot, now: float) -> Boost | None:
    """None once nothing is left to remember."""
    if (pod := snapshot.boosted_pod(boost)) is None:
        return None
    if boost.state == State.REHEARSED:
        return replace(boost, until=boost.at + _KEPT_FOR) if now < boost.at + _KEPT_FOR else None
    if boost.state == State.INTENDED:
        requests = {each.name: each.cpu_request for each in pod.containers}
        if all(requests.get(name) == each.wanted for name, each in boost.containers.items()):
            return replace(boost, state=State.EVICTED, at=now)
        return (
            boost
            if now - boost.at <= INTENT_TIMEOUT
            else refused(boost, "no reply came", now, INTENT_TIMEOUT)
        )
    if now >= boost.until and not snapshot.is_in_force(boost):
        return None
    return _watched(boost, snapshot, now)


def is_over(boost: Boost, snapshot: Snapshot, now: float) -> bool:
    if (pod := snapshot.boosted_pod(boost)) is None or not snapshot.is_in_force(boost):
        return False
    if (
        snapshot.autoscaler_of(pod)
        or Protections(snapshot, now).from_boosts(pod)
        or _harms(boost, snapshot, now)
    ):
        return True
    config = snapshot.board.nodes[boost.node].rules.config
    on = config.eviction.enabled and config.load.enabled and not snapshot.paused
    allowed = on and snapshot.allows(boost.node, Mode.EVICT) and snapshot.may(Action.BOOST, boost.node)
    return not allowed or (boost.calm_since is not None and now >= boost.calm_since + _KEPT_FOR)


def _pool_of(boost: Boost, snapshot: Snapshot, now: float) -> ResolvedPool | None:
    pools = snapshot.board.nodes[boost.node].judged_pools(now)
    return next((each for each in pools if each.status.name == boost.pool), None)


def _harms(boost: Boost, snapshot: Snapshot, now: float) -> bool:
    """The pod has itself become the cause, and its own contention would keep the boost for ever."""
    if (pool := _pool_of(boost, snapshot, now)) is None:
        return False
    shares = shares_of(pool, snapshot.board.nodes[boost.node].pods)
    causes = [each for each in shares if each.cause]
    ours = any(each.pod.uid == boost.uid for each in causes) and all(each.boost for each in causes)
    # The hog that it was boosted against goes short too, but still has more than it used to.
    return ours and any(each.victim and pool.findings[each.pod.uid].taken.fell for each in shares)


def _watched(boost: Boost, snapshot: Snapshot, now: float) -> Boost:
    state, pool = snapshot.board.nodes[boost.node], _pool_of(boost, snapshot, now)
    calm = pool is None or not pool.contended
    boost = replace(boost, calm_since=(boost.calm_since or now) if calm else None)
    if boost.state != State.EVICTED:
        return boost
    if pool is None or state.report is None:
        return replace(boost, state=State.UNVERIFIED)
    # The kubelet takes a moment, a sample covers the period before it, and a backlog has to drain.
    watched = state.report.written_at - boost.at
    found = pool.findings.get(boost.uid)
    if calm or (found and not found.starved and watched >= 2 * state.rules.config.load.sample_period):
        return replace(boost, state=State.HELPED)
    return replace(boost, state=State.NOT_COOLED) if watched >= INTENT_TIMEOUT else boost
