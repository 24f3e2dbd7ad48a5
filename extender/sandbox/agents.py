"""An agent for every node that has no kubelet: modelled readings through the real load plugin."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Self

from extender.adapters.kube.client import Client
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.publisher import publish
from extender.errors import ApiError
from extender.policy.cluster.node import Node
from extender.policy.cluster.pod import Pod
from extender.policy.cluster.pools import SHARE
from extender.policy.config.load import LoadConfig
from extender.policy.load.plugin import LoadPlugin
from extender.policy.load.publishing import PublishingRule
from extender.policy.load.sample import ContainerSample, NodeSample, PoolSample
from extender.sandbox.kubelets import ModelledKubelets

log = logging.getLogger(__name__)


class ModelledAgents:
    """`load_of` says how many threads a running pod keeps runnable."""

    def __init__(
        self, client: Client, kubelets: ModelledKubelets, load_of: Callable[[Pod], float], config: LoadConfig
    ) -> None:
        self._client = client
        self._kubelets = kubelets
        self._load_of = load_of
        self._config = config
        self._plugins: dict[str, LoadPlugin] = defaultdict(LoadPlugin)
        self._rules: dict[str, PublishingRule] = defaultdict(PublishingRule)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="agents", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stop.is_set():
            running = defaultdict(list)
            for pod in self._kubelets.pods():
                if pod.running_since is not None:
                    running[pod.node].append(pod)
            try:
                for node in NODES.list(self._client):
                    self._report(node, running[node.name])
            except ApiError as error:
                log.debug("cannot report: %s", error)
            self._stop.wait(self._config.sample_period)

    def _report(self, node: Node, pods: list[Pod]) -> None:
        loads = {pod.uid: self._load_of(pod) for pod in pods}
        total = sum(loads.values())
        served = min(1.0, node.cpus / total) if total else 1.0
        containers = tuple(ContainerSample(uid, load, load * served) for uid, load in loads.items())
        pool = PoolSample(name=SHARE, size=node.cpus, load=total, usage=total * served, containers=containers)
        sample = NodeSample(time=time.time(), source="model", pools=(pool,))
        status, rule = self._plugins[node.uid].observe(sample, self._config), self._rules[node.uid]
        if status and rule.reason(status, time.monotonic()):
            publish(self._client, node.name, status, node.uid)
            rule.published(status, time.monotonic())
