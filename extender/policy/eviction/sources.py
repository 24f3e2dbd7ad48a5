"""Whether this is the moment to evict from a node's pool."""

from collections.abc import Iterator

from extender.policy.cluster.pod import Pod
from extender.policy.cluster.report import PoolStatus, Report
from extender.policy.eviction.blockers import Blocker, Reason
from extender.policy.eviction.heat import hard_bound
from extender.policy.eviction.ledger import Eviction, State
from extender.policy.eviction.protections import opted_in, ready_for
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.placement.node_state import NodeState

MAX_SOURCE_AGE = 30.0
# A pod that has run this long is not starting, even if its readiness comes and goes.
_LONGEST_START = 600.0


def sampled_since_gone(eviction: Eviction, report: Report, sample_period: float) -> bool:
    """A sample covers the period before it, and a report may repeat an old sample."""
    sampled = min(report.written_at, report.status.sampled_at.timestamp() + eviction.clock_offset)
    return eviction.gone_at is not None and sampled >= eviction.gone_at + sample_period


class Source:
    def __init__(self, snapshot: Snapshot, state: NodeState, pool: PoolStatus, now: float) -> None:
        if state.node is None or state.report is None:
            raise ValueError(f"{state.name} is unknown, and cannot be a source")
        self.node, self.report, self.pool = state.node, state.report, pool
        self.pods = state.pods
        self.bound = hard_bound(pool, snapshot.board.config.load)
        self._state = state
        self._config = snapshot.board.config
        self._now = now
        # A node that was recreated under its name has no past.
        self._past = {
            each.uid: each
            for each in snapshot.ledger.evictions
            if each.counts and (each.node, each.node_uid) == (self.node.name, self.node.uid)
        }

    def blockers(self) -> Iterator[Blocker]:
        age, load = self._now - self.report.written_at, self.pool.load
        if self.pool.level != "Hard":
            yield Blocker(Reason.NOT_HARD, f"the pool is {self.pool.level}")
        elif (staying := load - self._leaving_load()) <= self.bound:
            cause = "the latest load is" if staying == load else "without pods that are leaving, the load is"
            yield Blocker(Reason.RECOVERING, f"{cause} {max(staying, 0):.1f}")
        elif (settled := staying - self._start_up_load()) <= self.bound:
            yield Blocker(Reason.START_UP_BURST, f"without starting pods, the load is {max(settled, 0):.1f}")
        if age >= MAX_SOURCE_AGE:
            yield Blocker(Reason.STALE_REPORT, f"{age:.0f}s old, and must be under {MAX_SOURCE_AGE:g}s")
        if not any(each.uid in self.pods for each in self.pool.pods):
            yield Blocker(Reason.NO_POD_LOADS, "the report lists no pod of this node")
        yield from self._waits()

    def _waits(self) -> Iterator[Blocker]:
        for each in self._past.values():
            if each.open and not self._measured_without(each):
                yield Blocker(Reason.AWAITING_SAMPLES, f"none yet without {each.namespace}/{each.name}")
        if self._past:
            left = max(each.at for each in self._past.values()) + self._config.eviction.cool_down - self._now
            if left > 0:
                yield Blocker(Reason.COOL_DOWN, f"{left:.0f}s left")

    def _measured_without(self, eviction: Eviction) -> bool:
        return sampled_since_gone(eviction, self.report, self._config.load.sample_period)

    def _leaving_load(self) -> float:
        """What the report still counts of pods that are going or gone, whoever removed them."""
        return sum(each.load for each in self.pool.pods if self._is_leaving(each.uid))

    def _is_leaving(self, uid: str) -> bool:
        if eviction := self._past.get(uid):
            return eviction.state == State.REHEARSED or not self._measured_without(eviction)
        return self.pods[uid].terminating if uid in self.pods else uid in self._state.departed

    def _start_up_load(self) -> float:
        """Evicting a settled pod for the sake of a neighbour's first minutes would be futile."""
        return sum(
            max(0.0, each.load - pod.cpu_request)
            for each in self.pool.pods
            if (pod := self.pods.get(each.uid)) and not self._is_leaving(each.uid) and self._is_starting(pod)
        )

    def _is_starting(self, pod: Pod) -> bool:
        least = self._config.eviction.min_pod_age
        running = self._now - (self._state.started(pod) or pod.bound_at)
        return (
            not opted_in(pod)
            and (ready_for(pod, self._state, self._now) or 0.0) < least
            and running < max(least, _LONGEST_START)
        )
