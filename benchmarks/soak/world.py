"""The soak's cluster: its nodes and workloads, and what keeps changing in it."""

import logging
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from extender.adapters.kube.client import ignoring
from extender.adapters.kube.ledger import set_paused
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.pods import PODS
from extender.errors import ApiError
from extender.policy.cluster.node import Node
from extender.policy.cluster.pod import Pod
from extender.policy.config.load import LoadConfig
from extender.sandbox.agents import ModelledAgents
from extender.sandbox.objects import deployment_object
from tests.support.stack import AGENT_NODE, Stack

_APPS = "/apis/apps/v1/namespaces/default"
_OPT_OUT = "cpu.pressure-extender/evict"
_NODES_PER_APP = 5
_STEP_SECONDS = 0.5
_ORDINARY_LOAD = 0.3
# Alone on a node of 8 CPUs the first is Hard, and fits nowhere. The second fits elsewhere.
_BAIT_LOAD, _HOG_LOAD = 16.0, 5.0


class _Agents(ModelledAgents):
    silent: Callable[[str], bool]

    def _report(self, node: Node, pods: list[Pod]) -> None:
        if not self.silent(node.name):
            super()._report(node, pods)


class World:
    """A tenth of the nodes are left to `collect`, one to the real agent, and the rest have modelled ones."""

    def __init__(self, stack: Stack, nodes: int, config: LoadConfig, chance: random.Random) -> None:
        self._stack, self._cluster, self._client = stack, stack.cluster, stack.client
        self._chance = chance
        self._nodes = [AGENT_NODE, *(f"node-{index}" for index in range(1, nodes))]
        self._collected = self._nodes[1::10]
        self._apps = [f"app-{index}" for index in range(nodes // _NODES_PER_APP)]
        self._loads: dict[str, tuple[float, float]] = {}  # by UID: how much, and until when
        self._silent_until: dict[str, float] = {}
        self._resume_at = 0.0
        self._stop = threading.Event()
        for name in self._nodes:
            self._cluster.add_node(name)
        self._kubelets = self._cluster.start_kubelets()
        agents = _Agents(self._client, self._kubelets, self._load_of, config)
        agents.silent = self._is_silent
        self._cluster.exits.enter_context(agents)
        self._deploy()

    def settled(self) -> bool:
        pods = self._kubelets.pods()
        return len(pods) >= 10 * len(self._apps) and all(pod.running_since for pod in pods)

    def start_churn(self) -> None:
        logging.getLogger("extender").setLevel(logging.ERROR)  # the models' own watches see the faults too
        self._thread = threading.Thread(target=self._churn, daemon=True)
        self._thread.start()
        self._cluster.exits.callback(self.stop_churn)

    def stop_churn(self) -> bool:
        """Whether it was still going."""
        going = self._thread.is_alive()
        self._stop.set()
        self._thread.join()
        return going

    def _deploy(self) -> None:
        for app in self._apps:
            self._cluster.add_deployment(app, 10)
        # None of these may ever be evicted.
        self._cluster.add_deployment("bait-opted-out", 5, annotations={_OPT_OUT: "false"})
        self._cluster.add_deployment("bait-host-path", 5, volumes=[{"name": "v", "hostPath": {"path": "/v"}}])
        self._cluster.add_deployment("bait-critical", 5, priorityClassName="system-cluster-critical")
        for index in range(5):
            self._cluster.add_deployment(f"bait-only-replica-{index}", 1)
            self._cluster.add_pod(f"bait-bare-{index}")
        daemons = deployment_object("bait-daemon", 0, nodeSelector={"kubernetes.io/hostname": "node-2"})
        del daemons["spec"]["replicas"]
        self._client.create(f"{_APPS}/daemonsets", daemons | {"kind": "DaemonSet"})

    def _load_of(self, pod: Pod) -> float:
        load, until = self._loads.get(pod.uid, (0.0, 0.0))
        return load if time.monotonic() < until else _ORDINARY_LOAD

    def _is_silent(self, node: str) -> bool:
        elsewhere = node == AGENT_NODE or node in self._collected
        return elsewhere or time.monotonic() < self._silent_until.get(node, 0.0)

    def _churn(self) -> None:
        weights = {
            self._delete_pod: 40,
            self._drift: 40,
            self._scale: 4,
            self._heat: 8,
            self._heat_bait: 4,
            self._recreate_node: 3,
            self._write_odd_report: 2,
            self._pause: 0.15,
        }
        while not self._stop.wait(_STEP_SECONDS):
            [step] = self._chance.choices(list(weights), list(weights.values()))
            with suppress(ApiError):
                step()
                if self._resume_at and time.monotonic() > self._resume_at:
                    set_paused(self._client, False)
                    self._resume_at = 0.0

    def _pick(self, prefix: str) -> Pod:
        return self._chance.choice([pod for pod in self._kubelets.pods() if pod.name.startswith(prefix)])

    def _neighbours(self, pod: Pod) -> list[Pod]:
        return [each for each in self._kubelets.pods() if pod.node and each.node == pod.node]

    def _delete_pod(self) -> None:
        self._client.delete(PODS.path(self._pick("app-").name, "default"))

    def _drift(self) -> None:
        self._loads.setdefault(self._pick("app-").uid, (self._chance.uniform(0, 2), time.monotonic() + 60))
        self._stack.source.nodes = {name: f"{self._chance.randint(900, 2000)}m" for name in self._collected}

    def _scale(self) -> None:
        body = {"spec": {"replicas": self._chance.randint(7, 13)}}
        self._client.patch(f"{_APPS}/deployments/{self._chance.choice(self._apps)}", body)

    def _heat(self) -> None:
        """Some of these nodes then lose their agent, and on some the pods opt out at the last moment."""
        pod, now = self._pick("app-"), time.monotonic()
        pods, twist = self._neighbours(pod), self._chance.random()
        for each in pods:
            self._loads[each.uid] = (_BAIT_LOAD if each.uid == pod.uid else _HOG_LOAD, now + 90)
        if twist < 0.15:
            self._later(30, lambda: self._silent_until.update({pod.node: now + 240}))
        elif twist < 0.3:
            self._later(self._chance.uniform(10, 25), lambda: self._opt_out(pods))

    def _heat_bait(self) -> None:
        """It would fit elsewhere and is the first choice, so only its protection spares it."""
        bait, until = self._pick("bait-"), time.monotonic() + 90
        for each in self._neighbours(bait):
            self._loads[each.uid] = (_HOG_LOAD if each.uid == bait.uid else _BAIT_LOAD, until)

    def _opt_out(self, pods: list[Pod]) -> None:
        for pod in pods:
            with suppress(ApiError):
                body = {"metadata": {"annotations": {_OPT_OUT: "false"}}}
                self._client.patch(PODS.path(pod.name, "default"), body)

    def _later(self, seconds: float, action: Callable[[], None]) -> None:
        timer = threading.Timer(seconds, action)
        timer.daemon = True
        timer.start()

    def _recreate_node(self) -> None:
        name = self._chance.choice(self._nodes)
        self._client.delete(NODES.path(name))
        with ignoring(409):
            self._cluster.add_node(name)
        for pod in self._kubelets.pods():
            if pod.node == name and pod.owner:
                self._client.delete(PODS.path(pod.name, "default"))

    def _write_odd_report(self) -> None:
        foreign = {"level": "Hard", "load": 50, "pods": {self._pick("bait-").uid: 5}}
        odd = [{"size": 0, "load": 9}, {"load": 1e300, "level": "Hard"}, {"pools": []}, foreign]
        skew = self._chance.choice((-300, 300))
        self._cluster.report(self._chance.choice(self._nodes), clock_skew=skew, **self._chance.choice(odd))

    def _pause(self) -> None:
        self._resume_at = time.monotonic() + 30
        set_paused(self._client, True)
