"""What we would have done: the product's own load plugin and planner, on a cluster rebuilt from history."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from extender.policy.cluster.constraints import Constraints, Toleration
from extender.policy.cluster.node import Condition, Node
from extender.policy.cluster.pod import SYSTEM_CRITICAL_PRIORITY, Pod
from extender.policy.cluster.report import Report
from extender.policy.config import Config
from extender.policy.config.load import ReclaimConfig
from extender.policy.eviction.planner import plan_node
from extender.policy.eviction.plans import Candidate, NodePlan
from extender.policy.eviction.remedies import Obstacle
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.history.episodes import Episode
from extender.policy.history.series import PODS_SHARE, Finding, Fleet, Grid, NodeFacts, PodHistory, moment
from extender.policy.measure.plugin import LoadPlugin
from extender.policy.measure.sources.estimate import sample_of
from extender.policy.measure.sources.readings import KnownPod, NodeReading, PodReading
from extender.policy.state.board import LoadBoard

CANNOT_TELL = (
    "History does not show affinities, node selectors, topology spread, volumes, disruption budgets, "
    "priorities, labels or opt-out annotations, and any of them could block a move. A pod is taken to "
    "tolerate only the taints of its own node. Each episode is judged alone, as if nothing had been moved "
    "before, and without node groups, fillers or the use of memory."
)

# Long enough for a node to turn Hard, and for a new pod to outgrow its protection.
_DECIDED_AFTER = 480.0
_CALM_LEAD = 300.0
_SHORTEST_PERIOD = 15.0
_LONG_AGO = 86400.0
_MOST_PODS = 110.0
_MOST_BLOCKED = 3


class Move(Finding, frozen=True):
    pod: str
    workload: str
    to: str | None
    demand: float


class Replay(Finding, frozen=True):
    at: datetime
    level: str
    aim: str | None
    moves: list[Move]
    blockers: list[Obstacle]


class Scene(NamedTuple):
    """An episode, and the cluster around it at `now`."""

    episode: Episode
    now: float
    scan: Fleet
    fine: Fleet
    grid: Grid  # of `pods`
    pods: Sequence[PodHistory]
    siblings: Sequence[PodHistory]  # on other nodes, with one reading each
    facts: Mapping[str, NodeFacts]


def decision_time(episode: Episode, fine: Fleet, grid: Grid) -> float:
    """A point of `grid` at which the node was seen."""
    seen = fine.nodes[episode.node].seen
    later = grid.times[grid.position(episode.start + max(_DECIDED_AFTER, grid.window)) :].tolist()
    return float(next((time for time in later if seen[fine.grid.position(time)]), grid.end))


def replay(scene: Scene, config: Config) -> Replay | None:
    """None if the config has the node's load go unjudged."""
    board = _Builder(scene, _without_unanswerable_keys(config)).board()
    # The question is what eviction would do if it were on.
    plan = plan_node(Snapshot(board, dry_run=True), scene.episode.node, scene.now)
    if plan is None:
        return None
    return Replay(
        at=moment(scene.now),
        level=plan.pool.level,
        aim=plan.aim,
        moves=[_move(each) for each in plan.victims],
        blockers=list(_obstacles(plan)),
    )


def _without_unanswerable_keys(config: Config) -> Config:
    """History records no labels, priorities, QoS classes or schedulers to choose nodes and pods by."""
    scope = replace(config.eviction.scope, labels={}, max_priority=None)
    return replace(
        config,
        node_groups=(),
        load=replace(config.load, reclaim=ReclaimConfig()),
        placement=replace(config.placement, labels={}, scheduler_names=()),
        eviction=replace(config.eviction, scope=scope, scheduler_names=()),
    )


def _move(victim: Candidate) -> Move:
    return Move(
        pod=victim.pod.full_name,
        workload=victim.pod.workload,
        to=victim.destination.node if victim.destination else None,
        demand=victim.share.demand.cpus if victim.share else victim.load,
    )


def _obstacles(plan: NodePlan) -> Iterator[Obstacle]:
    """Of the node, and of the pods that matter. Beside a move, only why a cause stays."""
    yield from map(Obstacle.of, plan.blockers)
    blocked = [each for each in plan.candidates if each.blockers]
    causes = [each for each in blocked if each.share and each.share.cause]
    others = [each for each in blocked if not each.innocent and each not in causes]
    for each in (causes if plan.victims else causes + others or blocked)[:_MOST_BLOCKED]:
        yield from (Obstacle.of(blocker, each.pod.full_name) for blocker in each.blockers)


class _Builder:
    def __init__(self, scene: Scene, config: Config) -> None:
        self._scene, self._config, self._now = scene, config, scene.now
        self._board = LoadBoard(config)
        self._period = max(config.load.sample_period, _SHORTEST_PERIOD)

    def board(self) -> LoadBoard:
        scene, siblings = self._scene, defaultdict(list)
        for pod in scene.siblings:
            siblings[pod.node].append(pod)
        for pod in siblings[""]:
            self._board.set_pod(self._pod(pod), self._now)
        # First, so that the source's demand is estimated with its siblings' use in hand.
        for name, node in scene.scan.nodes.items():
            if name != scene.episode.node and (
                name in scene.facts or node.seen[scene.scan.grid.position(self._now)]
            ):
                self._add_other(name, siblings[name])
        self._add_source()
        return self._board

    def _add_other(self, name: str, pods: Sequence[PodHistory]) -> None:
        known = self._add_node(name, pods)
        readings = {each.uid: _pod_reading(each, pod.usage[-1], pod.waiting[-1]) for each, pod in known}
        node, load = self._scene.scan.nodes[name], self._config.load
        # A full ring only tells more than one sample if the node is over some bound.
        calm = node.fullness[self._scene.scan.grid.position(self._now)] < min(
            load.use_only.lower_bound_share, load.lower_bound_ratio
        )
        times = self._times(0.0 if calm else load.ring_size * self._period + load.hard_after)
        self._publish(name, self._scene.scan, [(time, self._now, readings) for time in times])

    def _add_source(self) -> None:
        scene, load = self._scene, self._config.load
        running = [pod for pod in scene.pods if not math.isnan(pod.usage[scene.grid.position(self._now)])]
        known = [(each, pod.usage, pod.waiting) for each, pod in self._add_node(scene.episode.node, running)]
        span = min(self._now - scene.episode.start, 2 * _DECIDED_AFTER + load.hard_after) + _CALM_LEAD
        samples = []
        for time in self._times(span):
            # A rate that spans the start is neither calm use nor contended use, so it is passed over.
            settled = scene.episode.start + scene.grid.window
            read_at = max(time, settled) if time > scene.episode.start else time - scene.grid.step
            at = scene.grid.position(read_at)
            pods = {each.uid: _pod_reading(each, usage[at], waiting[at]) for each, usage, waiting in known}
            samples.append((time, read_at, pods))
        self._publish(scene.episode.node, scene.fine, samples)

    def _times(self, span: float) -> list[float]:
        return [self._now - back for back in np.arange(0, span + 1, self._period)[::-1].tolist()]

    def _publish(
        self, name: str, fleet: Fleet, samples: Sequence[tuple[float, float, Mapping[str, PodReading | None]]]
    ) -> None:
        """Each sample has its own time, and that of the reading which it repeats."""
        node, plugin, load, status = fleet.nodes[name], LoadPlugin(), self._config.load, None
        for time, read_at, pods in samples:
            at = fleet.grid.position(read_at)
            if not math.isnan(node.busy[at]):
                size = node.cpus * (PODS_SHARE if node.pods_only[at] else 1.0)
                measured = {uid: each for uid, each in pods.items() if each}
                usage = min(size, float(node.busy[at]) * node.cpus)
                reading = NodeReading(time, usage, _known(node.waiting[at]), measured)
                status = plugin.observe(sample_of(reading, size, "history", load.skip_pools), load)
        if status:
            self._board.set_report(Report(node=name, status=status, written_at=self._now), self._now)

    def _add_node(self, name: str, pods: Sequence[PodHistory]) -> list[tuple[KnownPod, PodHistory]]:
        facts, cpus = self._scene.facts.get(name, NodeFacts()), self._scene.scan.nodes[name].cpus
        node = Node(
            name=name,
            uid=name,
            cordoned=facts.cordoned,
            taints=tuple(facts.taints),
            conditions={"Ready": Condition(str(facts.ready))},
            cpu_capacity=cpus,
            allocatable={"cpu": cpus, "memory": math.inf, "pods": _MOST_PODS} | facts.allocatable,
        )
        self._board.set_node(node, self._now)
        rebuilt = [self._pod(each) for each in pods]
        for pod in (*rebuilt, self._the_rest(name, facts, rebuilt)):
            self._board.set_pod(pod, self._now)
        return list(zip(map(KnownPod.of, rebuilt), pods, strict=True))

    def _the_rest(self, node: str, facts: NodeFacts, pods: Sequence[Pod]) -> Pod:
        """One pod holds the requests of all those that were not read one by one."""
        requests = {
            resource: max(0.0, total - sum(pod.requests.get(resource, 0.0) for pod in pods))
            for resource, total in facts.requested.items()
        }
        since = self._now - _LONG_AGO
        return Pod(uid=node, name=node, node=node, requests=requests, bound_at=since, running_since=since)

    def _pod(self, pod: PodHistory) -> Pod:
        since = self._now - _LONG_AGO if pod.created is None else pod.created
        taints = self._scene.facts.get(pod.node, NodeFacts()).taints
        return Pod(
            uid=pod.full_name,
            name=pod.name,
            namespace=pod.namespace,
            node=pod.node,
            owner=pod.owner,
            workload=pod.workload if pod.owner else "",
            priority=SYSTEM_CRITICAL_PRIORITY if pod.critical else 0,
            requests={"cpu": pod.request, "memory": pod.memory_request},
            cpu_limit=None if math.isinf(pod.limit) else pod.limit,
            constraints=Constraints(tolerations=tuple(Toleration(each.key, "Exists") for each in taints)),
            created=since,
            bound_at=since,
            start_time=since,
            running_since=since,
            ready_since=since if pod.ready else None,
        )


def _pod_reading(pod: KnownPod, usage: float, waiting: float) -> PodReading | None:
    return None if math.isnan(usage) else PodReading(pod, float(usage), _known(waiting))


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
