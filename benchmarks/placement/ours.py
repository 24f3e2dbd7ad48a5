"""The product's own policy code, wired up as agent, serve and evict wire it, with no API server between."""

import random
from collections.abc import Iterator
from itertools import count

import numpy as np
from msgspec.structs import replace

from benchmarks.placement.cluster import START_SECONDS
from benchmarks.placement.cluster import Cluster as SimulatedCluster
from benchmarks.placement.readings import GIB, Readings
from benchmarks.placement.scenario import PODS_PER_NODE, Ints
from benchmarks.placement.scheduler import Policy, choose_node
from benchmarks.relief_loop import ReliefLoop
from extender.policy.arrays import Floats
from extender.policy.cluster.cluster import Cluster
from extender.policy.cluster.objects import Objects
from extender.policy.cluster.peaks import SAMPLED_EVERY, PeakLearner
from extender.policy.config.document import from_document
from extender.policy.measure.producer import DueReport, Producer
from extender.policy.model.node import ZONE_LABEL, Condition, Node
from extender.policy.model.pod import Container, Owner, Pod, PodSpec, Release
from extender.policy.model.report import Report
from extender.policy.model.workload import Workload
from extender.policy.placement.placer import Placer
from extender.policy.relief.actions.boost import Boost
from extender.policy.relief.ledger import Move, Step
from extender.policy.relief.signals import our_taints
from extender.sandbox.control_plane import shipped

_POINTS_PER_LEVEL = 10 * shipped("scheduler-config/kube-scheduler.yaml")["extenders"][0]["weight"]
_EPOCH = 1.7e9
_NAMESPACES = 10
_CONTAINER = "app"
_STORE_SECONDS = 300.0


class Ours(Policy):
    def __init__(self, peaks: bool = True, **document: dict[str, object]) -> None:
        """`document` is a config file's content. Without `peaks`, it is as if they could not be stored."""
        self._learner = PeakLearner() if peaks else None
        self._learned_at = self._stored_at = 0.0
        self._leaving: dict[int, Pod] = {}  # by slot, while a surge's new pod starts
        self._workloads: dict[str, Workload] = {}  # those of one replica
        self._config = from_document(document)
        self.packs = not self._config.scoring.reverse
        self._cluster = Cluster(self._config)
        self._cluster.objects = Objects(workloads=self._workloads)
        self._placer = Placer(self._cluster)
        self._relief = ReliefLoop(self._cluster)
        self._agents: dict[int, Producer] = {}
        self._pods: dict[int, Pod] = {}  # by slot
        self._starting: set[int] = set()
        self._serials = count()

    def start(self, cluster: SimulatedCluster) -> None:
        super().start(cluster)
        self._names = [f"node-{index:03}" for index in range(len(cluster.scenario.cpus))]
        self._jitter, self._rng = random.Random(cluster.scenario.seed), np.random.default_rng(0)
        self._readings = Readings(cluster)
        self._cluster.scheduler_version = self.version

    def observe(self) -> None:
        for node in np.flatnonzero(self.cluster.joined).tolist():
            if node not in self._agents:
                self._agents[node] = Producer(self._jitter)
                self._cluster.set_node(self._node(node), self._now)
        self._note_started()
        for node, sample in self._readings.samples(self._pods | self._leaving, self._now):
            self._agents[node].produce(
                self._names[node], "", sample, self._config.load, self._write, self._now
            )
        self._learn()
        self._cluster.expire(self._now)
        for name in self._cluster.unsettled():
            self._cluster.settle(name, self._now)

    def filter(self, slot: int, nodes: Ints) -> Ints:
        states = self._relief.cluster.nodes
        tainted = (step.node for step in self._relief.ledger.steps if our_taints(states[step.node].node))
        nodes = np.setdiff1d(nodes, [self._names.index(name) for name in set(tainted)], assume_unique=True)
        return nodes[list(self._placer.filter(self._pod(slot), self._named(nodes), self._now).passed)]

    def score(self, slot: int, nodes: Ints) -> Floats:
        ranking = self._placer.prioritize(self._pod(slot), self._named(nodes), self._now)
        return ranking.scores * _POINTS_PER_LEVEL if ranking else super().score(slot, nodes)

    def bound(self, slot: int) -> None:
        bound_at = _EPOCH + float(self.cluster.bound_at[slot])
        self._update(slot, node=self._names[self.cluster.node[slot]], bound_at=bound_at)
        self._starting.add(slot)

    def removed(self, slot: int) -> None:
        self._starting.discard(slot)
        for pod in filter(None, (self._pods.pop(slot, None), self._leaving.pop(slot, None))):
            self._cluster.drop_pod(pod)

    def surged(self, slot: int) -> None:
        self._cluster.drop_pod(self._leaving.pop(slot))

    def pods_to_evict(self) -> Iterator[int]:
        if not (self._relief.ledger.steps or (self.cluster.node_load > self.cluster.scenario.cpus).any()):
            return  # there is nothing to review or to plan
        for move in self._relief.run_pass(self._now, self._resize):
            if move.overlaps:
                self._surge(self._slot_of(move), move)
            else:
                yield self._slot_of(move)

    def _slot_of(self, step: Step) -> int:
        return next(
            slot for pods in (self._pods, self._leaving) for slot, pod in pods.items() if pod.uid == step.uid
        )

    def _resize(self, boost: Boost, requests: dict[str, float]) -> None:
        slot, cpus = self._slot_of(boost), requests[_CONTAINER]
        if (pod := self._pods[slot]).uid == boost.uid:
            self.cluster.resize(slot, cpus)
            containers = (Container(_CONTAINER, cpus, pod.spec.cpu_limit),)
            spec = replace(pod.spec, requests={**pod.spec.requests, "cpu": cpus}, containers=containers)
            self._update(slot, spec=spec, changed=True)

    def _surge(self, slot: int, move: Move) -> None:
        """A new pod that finds no node is given up at once."""
        self._leaving[slot] = old = self._pods.pop(slot)
        if (node := choose_node(self, slot, self._rng)) is None:
            self._pods[slot] = self._leaving.pop(slot)
            return
        release = Release(old.uid, old.workload.rpartition("/")[2], "", int(self._now), move.replicas)
        self._leaving[slot] = replace(old, release=release)
        self._relief.cluster.set_pod(self._leaving[slot], self._now)
        self.cluster.surge(slot, node)
        self._update(slot, node=self._names[node], bound_at=self._now)
        self._starting.add(slot)

    def _learn(self) -> None:
        if self._learner and self._now - self._learned_at >= SAMPLED_EVERY * self._config.load.sample_period:
            self._learned_at = self._now
            self._learner.sample(self._cluster.nodes.values(), self._now)
            if self._now - self._stored_at >= _STORE_SECONDS:
                self._stored_at = self._now
                self._cluster.learn(self._learner.peaks)

    @property
    def _now(self) -> float:
        return _EPOCH + self.cluster.now

    def _named(self, nodes: Ints) -> list[str]:
        return [self._names[node] for node in nodes.tolist()]

    def _note_started(self) -> None:
        for slot in sorted(self._starting):
            if (since := self._pods[slot].bound_at + START_SECONDS) <= self._now:
                self._starting.remove(slot)
                self._update(slot, running_since=since, ready_since=since)

    def _update(self, slot: int, **fields: object) -> None:
        self._pods[slot] = replace(self._pod(slot), **fields)
        self._cluster.set_pod(self._pods[slot], self._now)

    def _write(self, report: DueReport) -> None:
        self._cluster.set_report(
            Report(node=report.node, status=report.status, written_at=self._now), self._now
        )

    def _node(self, node: int) -> Node:
        scenario = self.cluster.scenario
        cpus, gib = float(scenario.cpus[node]), float(scenario.gib[node])
        return Node(
            name=self._names[node],
            labels={ZONE_LABEL: f"zone-{scenario.zone[node]}", "node.kubernetes.io/instance-type": str(cpus)},
            conditions={"Ready": Condition("True")},
            allocatable={"cpu": cpus, "memory": gib * GIB, "pods": PODS_PER_NODE},
        )

    def _pod(self, slot: int) -> Pod:
        if slot not in self._pods:
            scenario = self.cluster.scenario
            app, uid, limit = scenario.workload[slot], str(next(self._serials)), float(scenario.limit[slot])
            namespace = f"team-{app % _NAMESPACES}"
            request, cpu_limit = float(scenario.request[slot]), limit if limit < np.inf else None
            self._pods[slot] = Pod(
                uid=uid,
                name=f"app-{app}-{uid}",
                namespace=namespace,
                owner=Owner("ReplicaSet", f"app-{app}-{self.cluster.revision[slot]}"),
                workload=f"{namespace}/Deployment/app-{app}",
                spec=PodSpec(
                    requests={"cpu": request, "memory": float(scenario.memory[slot]) * GIB},
                    cpu_limit=cpu_limit,
                    containers=(Container(_CONTAINER, request, cpu_limit),),
                ),
                created=self._now,
            )
            if np.count_nonzero(scenario.workload == app) == 1:
                key = self._pods[slot].workload
                self._workloads[key] = Workload(key=key, replicas=1, allows_overlap=True)
        return self._pods[slot]
