"""The demo's cluster, and the means to act on it and show it."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple, TypeVar

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.reports import REPORTS
from extender.policy.cluster.pod import Pod
from extender.policy.cluster.report import PoolStatus
from extender.policy.config.document import from_document
from extender.sandbox.agents import ModelledAgents
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import ControlPlane
from extender.sandbox.kubelets import ModelledKubelets
from extender.sandbox.objects import deployment_object, node_object

T = TypeVar("T")

_DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
_COLOURS = {"Normal": "green", "Soft": "yellow", "Hard": "red"}


class _Work(NamedTuple):
    """Of each pod of an app. The defaults also serve whatever a user deploys under `--keep`."""

    demand: float = 0.4
    threads: int = 64


class Stage:
    def __init__(
        self, plane: ControlPlane, exits: ExitStack, config: dict[str, Any], console: Console
    ) -> None:
        self.console = console
        self.loads: dict[str, float] = {}  # the CPUs that a pod needs, by UID, where not as its app's others
        self._work: dict[str, _Work] = {}  # by app
        self._client = client = plane.client
        self._started = time.monotonic()
        self._load_config = from_document(config).load
        plane.start_controllers()
        plane.start_product("evict", config=config)
        plane.start_scheduler(plane.start_serve(config=config).url)
        self._kubelets = exits.enter_context(ModelledKubelets(client))
        exits.enter_context(
            ModelledAgents(client, self._kubelets, self._load_of, self._load_config, self._threads_of)
        )

    def add_node(self, name: str, cpus: int) -> None:
        self._client.create(NODES.path(), node_object(name, cpus))

    def deploy(
        self, app: str, replicas: int, cpu: str, demand: float | None = None, threads: int | None = None
    ) -> list[Pod]:
        """Create or scale it, and wait until all its pods run. Each requests `cpu` and needs `demand`."""
        work = self._work.get(app, _Work())
        self._work[app] = _Work(work.demand if demand is None else demand, threads or work.threads)
        if self.pods(app):
            self._client.patch(f"{_DEPLOYMENTS}/{app}", {"spec": {"replicas": replicas}})
        else:
            self._client.create(_DEPLOYMENTS, deployment_object(app, replicas, cpu))
        self.wait_for(f"{replicas} pods of {app}", lambda: len(self.pods(app)) == replicas)
        return self.pods(app)

    def pods(self, app: str) -> list[Pod]:
        return [
            pod
            for pod in self._kubelets.pods()
            if pod.labels.get("app") == app and pod.running_since and not pod.terminating
        ]

    def pools(self) -> dict[str, PoolStatus]:
        return {each.node: pool for each in REPORTS.list(self._client) if (pool := each.worst_pool())}

    def events(self, pod: Pod) -> list[Any]:
        found = self._client.get("/api/v1/events", {"fieldSelector": f"involvedObject.uid={pod.uid}"})
        return list(found["items"])

    def wait_for(self, what: str, check: Callable[[], T | None]) -> T:
        ring_seconds = self._load_config.ring_size * self._load_config.sample_period
        with self.console.status(Text(f"waiting for {what}")):
            return wait_for(what, check, timeout=90 + ring_seconds, interval=0.25)

    def say(self, text: str) -> None:
        minutes, seconds = divmod(round(time.monotonic() - self._started), 60)
        self.console.print(Text.assemble((f"[{minutes}:{seconds:02}] ", "dim"), text))

    def show_nodes(self) -> None:
        table = Table("node", "CPUs", "requested", "used", "load", "level", "pods", box=box.SIMPLE_HEAD)
        for node, pool in sorted(self.pools().items()):
            pods = [pod for pod in self._kubelets.pods() if pod.node == node]
            apps = Counter(pod.labels.get("app", pod.name) for pod in pods)
            table.add_row(
                node,
                f"{pool.size:g}",
                f"{sum(pod.cpu_request for pod in pods):.1f}",
                "" if pool.usage is None else f"{pool.usage:.1f}",
                f"{pool.load:.1f}",
                Text(pool.level, _COLOURS[pool.level]),
                ", ".join(f"{count} {app}" for app, count in sorted(apps.items())),
            )
        self.console.print(table)

    def _load_of(self, pod: Pod) -> float:
        return self.loads.get(pod.uid, self._work_of(pod).demand)

    def _threads_of(self, pod: Pod) -> float:
        return self._work_of(pod).threads

    def _work_of(self, pod: Pod) -> _Work:
        return self._work.get(pod.labels.get("app", ""), _Work())
