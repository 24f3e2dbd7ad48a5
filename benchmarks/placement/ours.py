"""The product's own policy code, wired up as agent, serve and evict wire it, with no API server between."""

import random
from collections.abc import Iterator
from itertools import count

import numpy as np
from msgspec.structs import replace

from benchmarks.placement.cluster import START_SECONDS, Cluster
from benchmarks.placement.scenario import PODS_PER_NODE, Ints
from benchmarks.placement.scheduler import Policy
from extender.policy.arrays import Floats
from extender.policy.cluster.node import ZONE_LABEL, Condition, Node
from extender.policy.cluster.pod import Owner, Pod
from extender.policy.cluster.pools import SHARE
from extender.policy.cluster.report import MemoryStatus, Report
from extender.policy.config.document import from_document
from extender.policy.eviction.ledger import Ledger
from extender.policy.eviction.outcomes import review
from extender.policy.eviction.planner import plan
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.eviction.vacancies import moves_of
from extender.policy.measure.producer import Letter, Producer
from extender.policy.measure.sample import ContainerSample, NodeSample, PoolSample
from extender.policy.placement.placer import Placer
from extender.policy.state.board import LoadBoard
from extender.sandbox.control_plane import shipped

_POINTS_PER_LEVEL = 10 * shipped("scheduler-config/kube-scheduler.yaml")["extenders"][0]["weight"]
_EPOCH = 1.7e9
_NAMESPACES = 10
_GIB = 2.0**30


class Ours(Policy):
    def __init__(self, **document: dict[str, object]) -> None:
        """`document` is a config file's content."""
        self._config = from_document(document)
        self.packs = not self._config.scoring.reverse
        self._board = LoadBoard(self._config)
        self._placer = Placer(self._board)
        self._ledger = Ledger()
        self._agents: dict[int, Producer] = {}
        self._pods: dict[int, Pod] = {}  # by slot
        self._starting: set[int] = set()
        self._serials = count()

    def start(self, cluster: Cluster) -> None:
        super().start(cluster)
        self._names = [f"node-{index:03}" for index in range(len(cluster.scenario.cpus))]
        self._jitter = random.Random(cluster.scenario.seed)

    def observe(self) -> None:
        for node in np.flatnonzero(self.cluster.joined).tolist():
            if node not in self._agents:
                self._agents[node] = Producer(self._jitter)
                self._board.set_node(self._node(node), self._now)
        self._note_started()
        self._sample()
        self._board.expire(self._now)
        for name in self._board.unsettled():
            self._board.settle(name, self._now)

    def filter(self, slot: int, nodes: Ints) -> Ints:
        return nodes[list(self._placer.filter(self._pod(slot), self._named(nodes), self._now).passed)]

    def score(self, slot: int, nodes: Ints) -> Floats:
        ranking = self._placer.prioritize(self._pod(slot), self._named(nodes), self._now)
        return ranking.scores * _POINTS_PER_LEVEL if ranking else super().score(slot, nodes)

    def bound(self, slot: int) -> None:
        self._update(slot, node=self._names[self.cluster.node[slot]], bound_at=self._stamp(slot, 0.0))
        self._starting.add(slot)

    def removed(self, slot: int) -> None:
        self._starting.discard(slot)
        if pod := self._pods.pop(slot, None):
            self._board.drop_pod(pod)

    def victims(self) -> Iterator[int]:
        self._ledger = review(Snapshot(self._board, self._ledger), self._now).ledger
        for intent in plan(Snapshot(self._board, self._ledger), self._now).intents:
            self._ledger = self._ledger.confirm(intent, self._now)
            self._board.follow(moves_of(self._ledger))
            yield next(slot for slot, pod in self._pods.items() if pod.uid == intent.uid)
        self._board.follow(moves_of(self._ledger))

    @property
    def _now(self) -> float:
        return _EPOCH + self.cluster.now

    def _stamp(self, slot: int, after_bind: float) -> float:
        return _EPOCH + float(self.cluster.bound_at[slot]) + after_bind

    def _named(self, nodes: Ints) -> list[str]:
        return [self._names[node] for node in nodes.tolist()]

    def _note_started(self) -> None:
        for slot in sorted(self._starting):
            if (since := self._stamp(slot, START_SECONDS)) <= self._now:
                self._starting.remove(slot)
                self._update(slot, running_since=since, ready_since=since)

    def _update(self, slot: int, **fields: object) -> None:
        self._pods[slot] = replace(self._pod(slot), **fields)
        self._board.set_pod(self._pods[slot], self._now)

    def _sample(self) -> None:
        cluster, now = self.cluster, self._now
        containers: dict[int, list[ContainerSample]] = {node: [] for node in self._agents}
        running = np.flatnonzero(cluster.load)
        columns = (running, cluster.node[running], cluster.load[running], cluster.use[running])
        for slot, node, load, usage in zip(*(column.tolist() for column in columns), strict=True):
            containers[node].append(ContainerSample(self._pods[slot].uid, load, usage))
        sizes, loads = cluster.scenario.cpus.tolist(), cluster.node_load.tolist()
        usages = cluster.node_use.tolist()
        gib, used = cluster.scenario.gib.tolist(), cluster.by_node(cluster.working_set).tolist()
        uids = (self._pods[slot].uid for slot in running.tolist())
        working_sets = dict(zip(uids, (cluster.working_set[running] * _GIB).tolist(), strict=True))
        for node, producer in self._agents.items():
            pool = PoolSample(
                name=SHARE,
                size=sizes[node],
                load=loads[node],
                usage=usages[node],
                containers=tuple(containers[node]),
            )
            memory = MemoryStatus(allocatable=gib[node] * _GIB, working_set=used[node] * _GIB)
            sample = NodeSample(
                time=now, source="model", pools=(pool,), memory=memory, working_sets=working_sets
            )
            producer.produce(self._names[node], "", sample, self._config.load, self._write, now)

    def _write(self, letter: Letter) -> None:
        self._board.set_report(
            Report(node=letter.node, status=letter.status, written_at=self._now), self._now
        )

    def _node(self, node: int) -> Node:
        scenario = self.cluster.scenario
        cpus, gib = float(scenario.cpus[node]), float(scenario.gib[node])
        return Node(
            name=self._names[node],
            labels={ZONE_LABEL: f"zone-{scenario.zone[node]}", "node.kubernetes.io/instance-type": str(cpus)},
            conditions={"Ready": Condition("True")},
            allocatable={"cpu": cpus, "memory": gib * _GIB, "pods": PODS_PER_NODE},
        )

    def _pod(self, slot: int) -> Pod:
        if slot not in self._pods:
            scenario = self.cluster.scenario
            app, uid, limit = scenario.workload[slot], str(next(self._serials)), float(scenario.limit[slot])
            namespace = f"team-{app % _NAMESPACES}"
            self._pods[slot] = Pod(
                uid=uid,
                name=f"app-{app}-{uid}",
                namespace=namespace,
                owner=Owner("ReplicaSet", f"app-{app}-{self.cluster.revision[slot]}"),
                workload=f"{namespace}/Deployment/app-{app}",
                requests={
                    "cpu": float(scenario.request[slot]),
                    "memory": float(scenario.memory[slot]) * _GIB,
                },
                cpu_limit=limit if limit < np.inf else None,
                created=self._now,
            )
        return self._pods[slot]
