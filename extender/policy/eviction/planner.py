"""Which pods to evict now, and why each other Hard node is left alone."""

from collections.abc import Iterator
from functools import cached_property

from extender.policy.eviction.blockers import Blocker, Reason
from extender.policy.eviction.destinations import Destination, Destinations
from extender.policy.eviction.heat import Breaker, judged_pools, worst_pools
from extender.policy.eviction.ledger import Eviction, State
from extender.policy.eviction.limits import Limits
from extender.policy.eviction.neighbours import minds_neighbours
from extender.policy.eviction.plans import Candidate, NodePlan, Plan
from extender.policy.eviction.protections import Protections
from extender.policy.eviction.signals import SCALE_UP_TAINT
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.eviction.sources import Source


def plan(snapshot: Snapshot, now: float) -> Plan:
    """A victim's budget and room are not offered to the next. The snapshot is not changed."""
    planner = _Planner(snapshot, now, thorough=False)
    left = planner.limits.left
    hard = sorted((-pool.pressure, name) for name, pool in planner.worst.items() if pool.level == "Hard")
    return Plan(tuple(planner.decide(name) for _, name in hard), left)


def plan_node(snapshot: Snapshot, name: str, now: float) -> NodePlan | None:
    """One node at any level, as if it came first. None if it is unknown.

    It goes on past what settles the matter, to find every blocker of every candidate.
    """
    planner = _Planner(snapshot, now, thorough=True)
    return planner.decide(name) if name in planner.worst else None


class _Planner:
    def __init__(self, snapshot: Snapshot, now: float, thorough: bool) -> None:
        self.worst = worst_pools(snapshot.board, now)
        self.limits = Limits(snapshot, now)
        self._snapshot = snapshot
        self._config = snapshot.board.config.eviction
        self._now = now
        self._thorough = thorough
        self._breaker = Breaker(snapshot.board, self.worst)
        self._protections = Protections(snapshot, now)

    def decide(self, name: str) -> NodePlan:
        """The worst pool that has a victim, or else the worst pool."""
        state = self._snapshot.board.nodes[name]
        plans: list[NodePlan] = []
        for pool in judged_pools(state, self._snapshot.board.config.load, self._now):
            if plans and pool.level != "Hard":
                break
            plans.append(self._decide_pool(Source(self._snapshot, state, pool, self._now)))
            if plans[-1].victims:
                return plans[-1]
        return plans[0]

    @cached_property
    def _destinations(self) -> Destinations:
        return Destinations(self._snapshot, self._now)

    def _decide_pool(self, source: Source) -> NodePlan:
        blockers = (
            *self._switches(),
            *source.blockers(),
            *self._breaker.blockers(source.node),
            *self.limits.on_cluster(),
        )
        candidates: list[Candidate] = []
        victims: list[Candidate] = []
        for ranked in self._ranked(source):
            wanted = not blockers and len(victims) < self._config.top_n and not any(self.limits.on_cluster())
            candidate = self._judge(ranked, source, victims, wanted or self._thorough)
            if wanted and not candidate.blockers:
                candidate = self._commit(candidate, source)
                victims.append(candidate)
            candidates.append(candidate)
        age = self._now - source.report.written_at
        return NodePlan(source.node.name, source.pool, source.bound, age, blockers, tuple(candidates))

    def _switches(self) -> Iterator[Blocker]:
        if not self._config.enabled or not self._snapshot.board.config.load.enabled:
            yield Blocker(
                Reason.DISABLED, f"{'load' if self._config.enabled else 'eviction'}.enabled is false"
            )
        if self._snapshot.paused:
            yield Blocker(Reason.PAUSED, "until `pressure-extender resume`")
        if self._snapshot.ledger_problem:
            yield Blocker(Reason.LEDGER_UNREADABLE, self._snapshot.ledger_problem)

    def _ranked(self, source: Source) -> list[Candidate]:
        listed = {each.uid: each for each in source.pool.pods if each.uid in source.pods}
        candidates = [Candidate(source.pods[uid], each.load, each.load_sum) for uid, each in listed.items()]

        def rank(each: Candidate) -> tuple[float, float, str, str]:
            pod = each.pod
            if self._config.victim_order == "highest-load":
                return (0, -each.load_sum, pod.name, pod.namespace)
            return (pod.priority, pod.cpu_request - each.load, pod.name, pod.namespace)

        return sorted(candidates, key=rank)

    def _judge(
        self, candidate: Candidate, source: Source, victims: list[Candidate], search: bool
    ) -> Candidate:
        pod, blockers = candidate.pod, list(self._innocence(candidate, source))
        if self._thorough or not blockers:
            leaving = sum(each.pod.workload == pod.workload for each in victims)
            blockers += self._protections.of(pod, leaving)
            # Replacements that mind each other cannot be judged one at a time.
            blockers += self.limits.on_pod(pod, in_batch=leaving > 0 and not minds_neighbours(pod))
        if self._config.require_destination and search and (self._thorough or not blockers):
            found = self._destinations.find(pod, candidate.load)
            if isinstance(found, Destination):
                candidate = candidate._replace(destination=found)
            else:
                blockers += self._without_destination(candidate, found)
        return candidate._replace(blockers=tuple(blockers))

    def _innocence(self, candidate: Candidate, source: Source) -> Iterator[Blocker]:
        if candidate.load <= candidate.pod.cpu_request:
            yield Blocker(Reason.WITHIN_REQUEST)
        if source.pool.load and candidate.load / source.pool.load < self._config.min_load_share:
            yield Blocker(Reason.MINOR_LOAD)

    def _without_destination(self, candidate: Candidate, blocker: Blocker) -> list[Blocker]:
        may_scale_up = (
            self._config.scale_up
            and blocker.reason == Reason.NO_DESTINATION
            and not candidate.pod.constraints.tolerates(SCALE_UP_TAINT)
        )
        if not may_scale_up:
            return [blocker]
        waits = list(self.limits.on_scale_up())
        return [blocker, *waits] if waits else []

    def _commit(self, candidate: Candidate, source: Source) -> Candidate:
        pod, destination = candidate.pod, candidate.destination
        intent = Eviction(
            uid=pod.uid,
            namespace=pod.namespace,
            name=pod.name,
            workload=pod.workload,
            node=source.node.name,
            node_uid=source.node.uid,
            pool=source.pool.name,
            at=self._now,
            state=State.INTENDED,
            until=self._now + self._config.steer_away,
            load=destination.load if destination else candidate.load,
            cooled_at_load=source.pool.load - candidate.load / 2,
            replicas=self._protections.replicas(pod.workload).ready,
            clock_offset=source.report.server_time(0.0),
            destination=destination.node if destination else "",
            requests=dict(pod.requests) if destination else {},
            exclusive=minds_neighbours(pod),
            scale_up=self._config.require_destination and destination is None,
        )
        self.limits.spend(pod, intent)
        if destination:
            self._destinations.promise(intent)
        return candidate._replace(intent=intent)
