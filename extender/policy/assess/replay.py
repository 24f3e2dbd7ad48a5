"""What we would have done: the product's own load plugin and planner, on a cluster rebuilt from history."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from msgspec import field
from msgspec.structs import replace

from extender.policy.arrays import Floats
from extender.policy.assess.episodes import Episode
from extender.policy.assess.hpa import Hpa
from extender.policy.assess.series import (
    PODS_SHARE,
    Grid,
    JsonRecord,
    NodeFacts,
    NodeHistories,
    PodHistory,
    moment,
)
from extender.policy.assess.sparse import nodes_during
from extender.policy.cluster.cluster import Cluster
from extender.policy.cluster.objects import Objects
from extender.policy.config import Config
from extender.policy.config.load import ReclaimConfig
from extender.policy.measure.plugin import LoadPlugin
from extender.policy.measure.sources.estimate import sample_of
from extender.policy.measure.sources.readings import KnownPod, NodeReading, PodReading
from extender.policy.model.constraints import Constraints, Toleration
from extender.policy.model.node import Condition, Node
from extender.policy.model.pod import SYSTEM_CRITICAL_PRIORITY, Container, Pod, PodSpec
from extender.policy.model.report import Report
from extender.policy.model.workload import CpuAutoscaler, Workload
from extender.policy.relief.actions import ACTIONS
from extender.policy.relief.blockers import Obstacle
from extender.policy.relief.ledger import Move, Step
from extender.policy.relief.node_plan import Candidate, NodePlan
from extender.policy.relief.planner import Plan
from extender.policy.relief.snapshot import Snapshot

CANNOT_TELL = (
    "History does not show affinities, node selectors, topology spread, volumes, disruption budgets, "
    "priorities, labels or opt-out annotations, and any of them could block a move. A pod is taken to "
    "tolerate only the taints of its own node. Each episode is judged alone, as if nothing had been moved "
    "before, with every action on, and without node groups, fillers or the use of memory. History shows "
    "no Deployment's strategy, so each is taken to start its new pod first. One that stops the old pod "
    "first would be evicted or stay, and would never move just to make room. The cluster is taken to resize "
    "pods in place and, unless eviction.scaleUp is off, to have an autoscaler."
)

# Long enough for a node to turn Hard, and for a new pod to outgrow its protection.
_DECIDED_AFTER = 480.0
_CALM_LEAD = 300.0
_SHORTEST_PERIOD = 15.0
_LONG_AGO = 86400.0
_MOST_PODS = 110.0
_MOST_BLOCKED = 3


class ReplayedMove(JsonRecord, frozen=True):
    pod: str
    workload: str
    to: str | None
    demand: float
    action: str
    scale_up: bool = False  # no node had room, so an autoscaler would have had to add one


class ReplayedPreparation(JsonRecord, frozen=True):
    """A step on the node, which comes before the moves."""

    pod: str  # for whose sake
    workload: str
    action: str


class ReplayedBoost(JsonRecord, frozen=True):
    pod: str
    workload: str
    request: float
    to: float
    action: str


ReplayedStep = ReplayedBoost | ReplayedPreparation | ReplayedMove


class Replay(JsonRecord, frozen=True):
    at: datetime
    level: str
    aim: str | None
    moves: list[ReplayedMove]
    blockers: list[Obstacle]
    boosts: list[ReplayedBoost]
    preparation: ReplayedPreparation | None = None
    other_actions: int = 0  # on pods outside the namespaces that were asked about
    needs: dict[str, float] = field(default_factory=dict)  # the CPUs of pods that move, cause or suffer

    @property
    def steps(self) -> list[ReplayedStep]:
        return [*self.boosts, *([self.preparation] if self.preparation else []), *self.moves]


class ReplayInput(NamedTuple):
    """An episode, and the cluster around it at `now`."""

    episode: Episode
    now: float
    scan: NodeHistories
    fine: NodeHistories
    grid: Grid  # of `pods`
    pods: Sequence[PodHistory]
    siblings: Sequence[PodHistory]  # on other nodes, with one reading each
    facts: Mapping[str, NodeFacts]
    autoscalers: Mapping[str, Hpa]


def decision_time(episode: Episode, fine: NodeHistories, grid: Grid, pods: Sequence[PodHistory]) -> float:
    """Chooses the moment to replay: a point of `grid` at which the node and its pods were seen."""
    seen = _times_seen(episode, fine, grid, pods)
    return float(next(iter(seen[seen >= episode.start + max(_DECIDED_AFTER, grid.window)]), grid.end))


def _times_seen(episode: Episode, fine: NodeHistories, grid: Grid, pods: Sequence[PodHistory]) -> Floats:
    seen = fine.nodes[episode.node].seen[list(map(fine.grid.position, grid.times.tolist()))]
    if pods:
        seen &= np.any([~np.isnan(pod.usage) for pod in pods], axis=0)
    return grid.times[seen]


def replay(past: ReplayInput, config: Config) -> Replay | None:
    """Returns None if the config leaves the node's load unjudged."""
    cluster = _ClusterBuilder(past, _without_unanswerable_keys(config)).cluster()
    scalers = {
        key: CpuAutoscaler(key, "HorizontalPodAutoscaler", hpa.name) for key, hpa in past.autoscalers.items()
    }
    # The question is what eviction would do if it were on.
    cluster.objects = Objects(workloads=_deployments(cluster), cpu_autoscalers=scalers)
    plan = Plan(Snapshot(cluster, dry_run=True), past.now, only=past.episode.node).examine(past.episode.node)
    if plan is None:
        return None
    return Replay(
        at=moment(past.now),
        level=plan.pool.status.level,
        aim=plan.aim,
        moves=[_move(candidate, step) for candidate, step in plan.steps if isinstance(step, Move)],
        blockers=list(_obstacles(plan)),
        boosts=[_boost(candidate.pod, step) for candidate, step in plan.steps if step.raised_requests],
        preparation=_preparation(plan.preparation[1]) if plan.preparation else None,
        needs={
            candidate.pod.full_name: candidate.finding.demand.cpus
            for candidate in plan.candidates
            if candidate.step or not candidate.is_bystander
        },
    )


def _deployments(cluster: Cluster) -> dict[str, Workload]:
    counts = Counter(pod.workload for state in cluster.nodes.values() for pod in state.pods.values())
    counts.update(pod.workload for pod in cluster.unbound.values())
    return {
        key: Workload(key=key, replicas=count, allows_overlap=True)
        for key, count in counts.items()
        if "/Deployment/" in key
    }


def _preparation(step: Step) -> ReplayedPreparation:
    return ReplayedPreparation(pod=step.full_name, workload=step.workload, action=step.action)


def _boost(pod: Pod, boost: Step) -> ReplayedBoost:
    more = sum(request.wanted - request.before for request in boost.raised_requests.values())
    return ReplayedBoost(
        pod=pod.full_name,
        workload=pod.workload_name,
        request=pod.cpu_request,
        to=pod.cpu_request + more,
        action=boost.action,
    )


def _without_unanswerable_keys(config: Config) -> Config:
    """History records no labels, priorities, QoS classes or schedulers to choose nodes and pods by."""
    scope = replace(
        config.eviction.scope, labels={}, max_priority=None, namespace_labels={}, exclude_namespace_labels={}
    )
    return replace(
        config,
        node_groups=(),
        load=replace(config.load, reclaim=ReclaimConfig()),
        placement=replace(config.placement, labels={}, scheduler_names=()),
        eviction=replace(config.eviction, scope=scope, scheduler_names=(), actions=tuple(ACTIONS)),
    )


def _move(candidate: Candidate, move: Move) -> ReplayedMove:
    return ReplayedMove(
        pod=candidate.pod.full_name,
        workload=candidate.pod.workload,
        to=candidate.destination.node if candidate.destination else None,
        demand=candidate.finding.demand.cpus,
        action=move.action,
        scale_up=move.scale_up,
    )


def _obstacles(plan: NodePlan) -> Iterator[Obstacle]:
    """Yields the node's blockers, and those of a few pods. If a pod moves, only the causes' are given."""
    yield from map(Obstacle.of, plan.blockers)
    blocked = [candidate for candidate in plan.candidates if candidate.blockers]
    causes = [candidate for candidate in blocked if candidate.finding.cause]
    others = [candidate for candidate in blocked if not candidate.is_bystander and candidate not in causes]
    shown = causes if plan.moves else (causes + others) or blocked
    for candidate in shown[:_MOST_BLOCKED]:
        yield from (Obstacle.of(blocker, candidate.pod.full_name) for blocker in candidate.blockers)


class _ClusterBuilder:
    def __init__(self, past: ReplayInput, config: Config) -> None:
        self._past, self._config, self._now = past, config, past.now
        self._cluster = Cluster(config)
        self._period = max(config.load.sample_period, _SHORTEST_PERIOD)

    def cluster(self) -> Cluster:
        past, siblings = self._past, defaultdict(list)
        for pod in past.siblings:
            siblings[pod.node].append(pod)
        for pod in siblings[""]:
            self._cluster.set_pod(self._pod(pod), self._now)
        # The other nodes come first, as the demand of a starved pod is estimated from its siblings' use.
        at = past.scan.grid.position(self._now)
        seen = {node.name for node in nodes_during(past.scan, slice(at, at + 1)) if node.seen[at]}
        listed = {name for name in past.facts if name in past.scan.nodes}
        for name in sorted((seen | listed) - {past.episode.node}):
            self._add_other_node(name, siblings[name])
        self._add_contended_node()
        return self._cluster

    def _add_other_node(self, name: str, pods: Sequence[PodHistory]) -> None:
        known = self._add_node(name, pods)
        readings = {
            known_pod.uid: _pod_reading(known_pod, pod.usage[-1], pod.waiting[-1]) for known_pod, pod in known
        }
        node, load = self._past.scan.nodes[name], self._config.load
        # A full ring only tells more than one sample if the node is over some bound.
        lowest_bound = min(load.use_only.lower_bound_share, load.lower_bound_ratio)
        calm = node.fullness[self._past.scan.grid.position(self._now)] < lowest_bound
        times = self._times(0.0 if calm else load.ring_size * self._period + load.hard_after)
        self._publish(name, self._past.scan, [(time, self._now, readings) for time in times])

    def _add_contended_node(self) -> None:
        past, load = self._past, self._config.load
        running = [pod for pod in past.pods if not math.isnan(pod.usage[past.grid.position(self._now)])]
        known = [
            (known_pod, pod.usage, pod.waiting)
            for known_pod, pod in self._add_node(past.episode.node, running)
        ]
        span = min(self._now - past.episode.start, 2 * _DECIDED_AFTER + load.hard_after) + _CALM_LEAD
        samples, seen = [], _times_seen(past.episode, past.fine, past.grid, past.pods)
        for time in self._times(span):
            # A rate that spans the start is neither calm use nor contended use, so it is passed over.
            settled = past.episode.start + past.grid.window
            read_at = max(time, settled) if time > past.episode.start else time - past.grid.step
            if time > past.episode.start and (earlier := seen[(settled <= seen) & (seen <= read_at)]).size:
                read_at = float(earlier[-1])  # over a lost scrape
            at = past.grid.position(read_at)
            pods = {
                known_pod.uid: _pod_reading(known_pod, usage[at], waiting[at])
                for known_pod, usage, waiting in known
            }
            samples.append((time, read_at, pods))
        self._publish(past.episode.node, past.fine, samples)

    def _times(self, span: float) -> list[float]:
        return [self._now - back for back in np.arange(0, span + 1, self._period)[::-1].tolist()]

    def _publish(
        self,
        name: str,
        histories: NodeHistories,
        samples: Sequence[tuple[float, float, Mapping[str, PodReading | None]]],
    ) -> None:
        """Sets the node's report. A sample is its time, the time of the reading to use, and its pods."""
        node, load = histories.nodes[name], self._config.load
        plugin, status = LoadPlugin(), None
        cpus = node.cpus_at(self._now)
        for time, read_at, pods in samples:
            at = histories.grid.position(read_at)
            if not math.isnan(node.busy[at]):
                size = cpus * (PODS_SHARE if node.pods_only[at] else 1.0)
                measured = {uid: pod_reading for uid, pod_reading in pods.items() if pod_reading}
                usage = min(size, float(node.busy[at]) * cpus)
                reading = NodeReading(time, usage, _known(node.waiting[at]), measured)
                status = plugin.observe(sample_of(reading, size, "history", load.skip_pools), load)
        if status:
            self._cluster.set_report(Report(node=name, status=status, written_at=self._now), self._now)

    def _add_node(self, name: str, pods: Sequence[PodHistory]) -> list[tuple[KnownPod, PodHistory]]:
        facts = self._past.facts.get(name, NodeFacts())
        cpus = self._past.scan.nodes[name].cpus_at(self._now)
        node = Node(
            name=name,
            uid=name,
            cordoned=facts.cordoned,
            taints=tuple(facts.taints),
            conditions={"Ready": Condition(str(facts.ready))},
            cpu_capacity=cpus,
            allocatable={"cpu": cpus, "memory": math.inf, "pods": _MOST_PODS} | facts.allocatable,
        )
        self._cluster.set_node(node, self._now)
        rebuilt = [self._pod(history) for history in pods]
        for pod in (*rebuilt, self._pod_for_other_requests(name, facts, rebuilt)):
            self._cluster.set_pod(pod, self._now)
        return list(zip(map(KnownPod.of, rebuilt), pods, strict=True))

    def _pod_for_other_requests(self, node: str, facts: NodeFacts, pods: Sequence[Pod]) -> Pod:
        """One pod holds the requests of all those that were not read one by one."""
        requests = {
            resource: max(0.0, total - sum(pod.spec.requests.get(resource, 0.0) for pod in pods))
            for resource, total in facts.requested.items()
        }
        since = self._now - _LONG_AGO
        spec = PodSpec(requests=requests)
        return Pod(uid=node, name=node, node=node, spec=spec, bound_at=since, running_since=since)

    def _pod(self, pod: PodHistory) -> Pod:
        since = self._now - _LONG_AGO if pod.created is None else pod.created
        taints = self._past.facts.get(pod.node, NodeFacts()).taints
        spec = PodSpec(
            priority=SYSTEM_CRITICAL_PRIORITY if pod.critical else 0,
            requests={"cpu": pod.request, "memory": pod.memory_request},
            cpu_limit=None if math.isinf(pod.limit) else pod.limit,
            containers=tuple(
                Container(
                    container.name,
                    container.resources.request,
                    container.resources.limit,
                    container.resources.sidecar,
                )
                for container in pod.containers
            ),
            constraints=Constraints(tolerations=tuple(Toleration(taint.key, "Exists") for taint in taints)),
        )
        return Pod(
            uid=pod.full_name,
            name=pod.name,
            namespace=pod.namespace,
            node=pod.node,
            owner=pod.owner,
            workload=pod.workload if pod.owner else "",
            spec=spec,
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
