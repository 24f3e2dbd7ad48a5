"""Pods that behave as thread pools, under the real producer, placer and planner, with no API server."""

import random
from itertools import count
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.placement.physics import Pods, readings
from benchmarks.relief_loop import ReliefLoop
from extender.policy.cluster.cluster import Cluster
from extender.policy.measure.producer import Producer
from extender.policy.measure.sample import ContainerSample, NodeSample, PoolSample
from extender.policy.measure.sources.estimate import sample_of
from extender.policy.measure.sources.readings import KnownPod, NodeReading, PodReading
from extender.policy.model.pod import Container, Owner
from extender.policy.model.report import Report
from extender.policy.model.workload import Workload
from extender.policy.placement.placer import Placer
from extender.policy.relief.ledger import Move
from extender.policy.relief.planner import Plan
from extender.policy.relief.snapshot import Snapshot
from tests.support.planning import with_fields
from tests.support.values import NOW, a_config, a_node, a_pod, changed

STEP = 5


class Work(NamedTuple):
    needs: float
    threads: int = 64
    warm_up: float = 0  # for this long after a start it is all but idle


class Moved(NamedTuple):
    name: str
    source: str
    destination: str
    at: float
    action: str


class Fleet(ReliefLoop):
    """`nodes` maps names to CPUs. A pod keeps its name when it is replaced, and a lone replica may move."""

    def __init__(self, nodes, remembers=True, **config):
        config["eviction"] = {
            "actions": ["evict"],
            "protect": {"onlyReplica": False},
            **config.get("eviction", {}),
        }
        super().__init__(Cluster(a_config(**config)))
        self.now = NOW
        self.placer, self.cpus = Placer(self.cluster), nodes
        self.pods, self.work, self.moves = {}, {}, []
        self.known = {}  # more fields of the snapshot
        self.outside = {}  # by node, the CPUs that processes outside pods take
        self.resizes = []
        self._remembers, self._serials = remembers, count()
        self._producers = {}
        for name, cpus in dict(nodes).items():
            self.add_node(name, cpus)

    def add_node(self, name, cpus):
        self.cpus[name], self.outside[name] = cpus, 0.0
        self._producers[name] = Producer(random.Random(0))
        self.cluster.set_node(a_node(name, cpus), self.now)

    def add(self, name, node, needs, threads=64, *, kind="ReplicaSet", app=None, warm_up=0, **fields):
        self.work[name] = Work(needs, threads, warm_up)
        fields = {"app": app or name, "owner": Owner(kind, app or name), "running_for": 3600, **fields}
        pod = a_pod(name, node, **fields)
        self._bind(
            pod.with_spec(
                containers=pod.spec.containers or (Container("app", pod.cpu_request, pod.spec.cpu_limit),)
            )
        )

    def add_deployment(self, app, replicas, **fields):
        key = f"default/Deployment/{app}"
        self.known.setdefault("workloads", {})[key] = Workload(
            key=key, replicas=replicas, **{"allows_overlap": True, **fields}
        )

    def change(self, name, **fields):
        self._bind(changed(self.pods[name], **fields))

    def fail_probe(self, name):
        self.change(name, ready_since=None, unready_since=self.now)

    def resize(self, name, **requests):
        containers = tuple(
            replace(each, cpu_request=requests.get(each.name, each.cpu_request))
            for each in self.pods[name].spec.containers
        )
        self.change(
            name,
            containers=containers,
            requests={"cpu": sum(each.cpu_request for each in containers)},
            changed=True,
        )

    def set_need(self, name, needs):
        self.work[name] = self.work[name]._replace(needs=needs)

    def run(self, seconds, evicting=True):
        for _ in range(seconds // STEP):
            self.now += STEP
            for node in self.cpus:
                self._sample(node)
            for node in self.cluster.unsettled():
                self.cluster.settle(node, self.now)
            if evicting:
                self._evict()
        return self

    def plan(self):
        return Plan(self.snapshot(), self.now)

    def snapshot(self):
        return self.snapshot_at(self.now)

    def snapshot_at(self, now):
        return with_fields(Snapshot(self.cluster.copy(now), self.ledger, detours=self.detours), self.known)

    @property
    def effects(self):
        return [step.effect or step.state for step in self.concluded if isinstance(step, Move)]

    def blockers(self, name):
        (found,) = (each for node in self.plan().hard for each in node.candidates if each.pod.name == name)
        return {each.reason for each in (*found.blockers, *found.in_place_blockers)}

    def moved(self):
        return [each.name for each in self.moves]

    def starved(self):
        """By the physics, not by what the policy believes."""
        return {
            pod.name
            for node in self.cpus
            for pod, usage, _ in self._readings(node)
            if usage < min(self._work_of(pod)[0], pod.spec.cpu_limit or np.inf) - 1e-6
        }

    def _bind(self, pod):
        self.pods[pod.name] = pod
        self.cluster.set_pod(pod, self.now)

    def _work_of(self, pod):
        needs, threads, warm_up = self.work[pod.name]
        return 0.02 if self.now - pod.running_since < warm_up else needs, threads

    def _readings(self, node):
        pods = [each for each in self.pods.values() if each.node == node]
        columns = [(*self._work_of(each), each.cpu_request, each.spec.cpu_limit or np.inf) for each in pods]
        needs, threads, request, limit = np.array(columns, float).reshape(-1, 4).T
        modelled = Pods(np.zeros(len(pods), np.intp), needs, request, limit, threads)
        usages, loads = readings(modelled, np.array([self.cpus[node] - self.outside[node]], float))
        return list(zip(pods, usages.tolist(), loads.tolist(), strict=True))

    def _sample(self, node):
        found = tuple(ContainerSample(pod.uid, load, usage) for pod, usage, load in self._readings(node))
        load, usage = (
            self.outside[node] + sum(getattr(each, of) for each in found) for of in ("load", "usage")
        )
        pool = PoolSample(name="share", size=self.cpus[node], load=load, usage=usage, containers=found)
        sample = NodeSample(time=self.now, source="model", pools=(pool,))
        self._producers[node].produce(node, "", sample, self.cluster.config.load, self._write, self.now)

    def _write(self, letter):
        status = letter.status
        if not self._remembers:  # as the first release's producers
            (pool,) = status.pools
            pods = tuple(replace(each, calm_usage=None) for each in pool.pods)
            status = replace(status, pools=(replace(pool, pods=pods),))
        self.cluster.set_report(Report(node=letter.node, status=status, written_at=self.now), self.now)

    def _evict(self):
        for move in self.run_pass(self.now, self._resize):
            self._replace(self.pods[move.name], move.action)

    def _resize(self, boost, requests):
        self.resize(boost.name, **requests)
        self.resizes.append((boost.name, round(self.pods[boost.name].cpu_request, 3), self.now - NOW))

    def _replace(self, old, action):
        self.cluster.drop_pod(old)
        times = dict.fromkeys(("created", "bound_at", "start_time", "running_since", "ready_since"), self.now)
        times |= {"unready_since": None, "restarted_at": None}
        pod, names = replace(old, uid=f"uid-{next(self._serials)}", node="", **times), list(self.cpus)
        passed = [names[at] for at in self.placer.filter(pod, names, self.now).passed]
        node = passed[self.placer.prioritize(pod, passed, self.now).pick]
        self._bind(replace(pod, node=node))
        self.moves.append(Moved(pod.name, old.node, node, self.now - NOW, action))


class UseOnlyFleet(Fleet):
    """As metrics-server sees it."""

    def _sample(self, node):
        found = self._readings(node)
        pods = {pod.uid: PodReading(pod=KnownPod.of(pod), usage=usage) for pod, usage, _ in found}
        reading = NodeReading(time=self.now, usage=sum(usage for _, usage, _ in found), pods=pods)
        config = self.cluster.config.load
        sample = sample_of(reading, self.cpus[node], "model", config.skip_pools)
        self._producers[node].produce(node, "", sample, config, self._write, self.now)
