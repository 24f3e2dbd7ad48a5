"""The benchmark's modelled cluster. It passes work on to replacements, and records what happens."""

import random
from collections import Counter, defaultdict
from typing import Self

from benchmarks.incidents.autoscalers import REMOVAL_TAINTS
from benchmarks.incidents.history import Moment, State, Version
from benchmarks.incidents.pods import Pod, Seat
from benchmarks.incidents.population import Workload
from extender.adapters.kube.client import Client, ignoring
from extender.adapters.kube.resource import ApiStruct, LabelledMetadata, Resource
from extender.adapters.kube.watch import Watch
from extender.sandbox.children import wait_for
from extender.sandbox.cluster import Claims, ModelledCluster
from extender.sandbox.kernel import starves
from extender.sandbox.objects import Json
from extender.sandbox.pods import PodObject

_SYSTEM = 0.05  # CPUs that every node burns outside pods
_AGE = 86400.0


class _NodeMetadata(LabelledMetadata):
    annotations: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)


class NodeObject(ApiStruct):
    """A node as the API server shows it."""

    metadata: _NodeMetadata
    spec: Json
    status: Json

    @property
    def cpus(self) -> int:
        return int(self.status["allocatable"]["cpu"])

    @property
    def taints(self) -> dict[str, str]:
        return {taint["key"]: taint["effect"] for taint in self.spec.get("taints", [])}


class World(ModelledCluster):
    pods: dict[str, Pod]

    def __init__(self, client: Client, workloads: list[Workload], seed: int) -> None:
        super().__init__(client)
        self.burned = defaultdict(float)  # by node, the CPUs that an overload takes outside pods
        self.building = True  # meanwhile pods need nothing, and start as if they had run for a day
        self.cpus_used: dict[str, float] = {}  # by node, in the last step
        self.moments: list[Moment] = []
        self.versions: list[Version] = []
        self._seed = seed
        self._workloads = {workload.name: workload for workload in workloads}
        self._made = Counter[str]()
        self._vacant: dict[Seat, str] = {}  # with the name of the pod that left
        self._newest: dict[str, Version] = {}
        # For each released pod, the seat of its replacement, which does calm work until the old pod goes.
        self._stand_ins: dict[Pod, Seat] = {}
        self.node_objects: dict[str, NodeObject] = {}
        self._node_objects = Watch(client, Resource("/api/v1", "nodes", NodeObject, lambda node, _: node))
        self._removed_nodes: set[str] = set()

    def __enter__(self) -> Self:
        wait_for("the list of nodes", self._node_objects.start().synced.is_set)
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        self._node_objects.stop()
        super().__exit__()

    def pending(self) -> list[Pod]:
        return [pod for pod in self.pods.values() if not pod.node and pod.exits_at is None]

    def cpus_outside_pods(self, node: str) -> float:
        return _SYSTEM + self.burned[node]

    def run_pods(self, seconds: float) -> None:
        self._follow_nodes()
        for node, pods in self.pods_by_node().items():
            self._resize(node, pods)
        super().run_pods(seconds)
        self.cpus_used = {
            node: self.cpus_outside_pods(node) + sum(sum(pod.usage) for pod in pods)
            for node, pods in self.pods_by_node().items()
            if self.nodes[node].cpus
        }
        self.moments.append(self._moment({pod for pod in self.pods.values() if pod.starving}))

    def look_ahead(self) -> Moment:
        """Returns who will starve once every pod has warmed up, so that no lull passes for relief."""
        shares = self.shares(self.claims(warm=True))
        return self._moment({pod for pod, claim, usage in shares if starves(claim.wants, usage)})

    def claims(self, *, warm: bool = False) -> Claims:
        replicas = Counter(pod.workload.name for pod in self.pods.values() if pod.exits_at is None)
        return {
            node: {
                pod: pod.claim(self.now, replicas[pod.workload.name], warm=warm)
                for pod in pods
                if not warm or pod.exits_at is None
            }
            for node, pods in self.pods_by_node().items()
        }

    def see(self, seen: PodObject, gone: bool) -> Pod:
        before = self._newest.get(seen.metadata.uid)
        pod = super().see(seen, gone)
        if self.building and pod.node and not (before and before.node):
            pod.backdate(_AGE)
        conditions = {condition["type"]: condition for condition in seen.status.get("conditions", [])}
        evicted = conditions.get("DisruptionTarget", {}).get("reason") == "EvictionByEvictionAPI"
        deleted = pod.exits_at is not None
        displaced = evicted and not pod.released and self._being_removed(pod.node)
        if before and before.deleted:
            displaced = before.displaced
        if pod.released and not (before and before.released):
            self._stand_ins.pop(pod, None)
        if deleted and not (before and before.deleted):
            if evicted:
                pod.seat.moved_by = "autoscaler" if displaced else "product"
            self._vacate(pod, evicted)
        self._note(
            Version(
                self.now,
                pod.uid,
                pod.name,
                pod.workload.name,
                pod.owner,
                pod.node,
                ready=conditions.get("Ready", {}).get("status") == "True",
                deleted=deleted,
                evicted=evicted,
                request=round(pod.asked_cpus, 3),
                resize_restarts=before.resize_restarts if before else 0,
                released=pod.released,
                displaced=displaced,
            )
        )
        return pod

    def new_pod(self, seen: PodObject) -> Pod:
        workload = self._workloads[seen.metadata.labels["app"]]
        vacant = (
            seat
            for seat, left in self._vacant.items()
            if seat.workload is workload and (workload.kind != "StatefulSet" or left == seen.metadata.name)
        )
        seat = next(vacant, None) or Seat(workload, scale=0.0 if self.building else 1.0)
        if self._vacant.pop(seat, None) is None and (released := self._awaiting_replacement(workload)):
            self._stand_ins[released] = seat
        self._made[workload.name] += 1
        chance = random.Random(f"{self._seed} {workload.name} {self._made[workload.name]}")
        return Pod(seen, seat, self.now, chance)

    def _awaiting_replacement(self, workload: Workload) -> Pod | None:
        pods = [pod for pod in self.pods.values() if pod.workload is workload and pod.exits_at is None]
        seats = {pod.seat for pod in pods} | self._vacant.keys()
        return next((pod for pod in pods if pod.released and self._stand_ins.get(pod) not in seats), None)

    def _being_removed(self, name: str) -> bool:
        node = self._node_objects.items.get(name)
        return node is None or bool(REMOVAL_TAINTS & node.taints.keys())

    def _follow_nodes(self) -> None:
        """Deletes the pods of nodes that have gone, as the controller manager would a minute later."""
        before, self.node_objects = self.node_objects, dict(self._node_objects.items)
        self._removed_nodes |= before.keys() - self.node_objects.keys()
        for pod in self.pods.values():
            if pod.node in self._removed_nodes:
                with ignoring(404, 409):
                    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}}
                    self._client.delete(f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}", options)

    def _note(self, version: Version) -> None:
        self.versions.append(version)
        self._newest[version.uid] = version

    def _vacate(self, pod: Pod, evicted: bool) -> None:
        """In a surge or a rollout the replacement is there already. A scale-down passes an overload on."""
        siblings = [
            other for other in self.pods.values() if other.workload is pod.workload and not other.exits_at
        ]
        stand_in = self._stand_ins.pop(pod, None) if pod.released or not evicted else None
        heirs = [other for other in siblings if other.seat is stand_in] or [
            other for other in siblings if other.owner != pod.owner and other.born > pod.born
        ]
        if heirs:
            heirs[-1].seat = pod.seat
        elif evicted or len(siblings) < pod.workload.replicas:
            self._vacant.pop(stand_in, None)
            self._vacant[pod.seat] = pod.name
        elif pod.seat.extra and pod.workload.kind != "DaemonSet":
            siblings[-1].seat = pod.seat

    def _resize(self, node: str, pods: list[Pod]) -> None:
        for pod in pods:
            pod.deferred = pod.asked != pod.applied
            if pod.deferred:
                others = sum(sum(other.requests) for other in pods if other is not pod)
                if others + pod.asked_cpus <= self.nodes[node].cpus + 1e-6:
                    pod.resize(self.now)
                    newest = self._newest[pod.uid]
                    self._note(newest._replace(time=self.now, resize_restarts=pod.resize_restarts))

    def _moment(self, starving: set[Pod]) -> Moment:
        seats = {seat.number: _state(seat, "", "", ready=False, starving=False) for seat in self._vacant}
        before = self.moments[-1].seats if self.moments else {}
        for pod in self.pods.values():
            if pod.exits_at is None:
                state = _state(pod.seat, pod.uid, pod.node, pod.ready, pod in starving)
                # The same object where it can be, to save memory.
                seats[pod.seat.number] = old if (old := before.get(pod.seat.number)) == state else state
        return Moment(self.now, before if seats == before else seats)


def _state(seat: Seat, uid: str, node: str, ready: bool, starving: bool) -> State:
    workload = seat.workload
    return State(workload.name, workload.kind, uid, node, ready, starving, seat.moved_by == "autoscaler")
