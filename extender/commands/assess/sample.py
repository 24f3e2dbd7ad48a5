"""`--sample`: a generated week of a small shop, which answers the same questions as a Prometheus."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from extender.commands.assess.model import MINUTE, Model, ModelPod, serve
from extender.policy.arrays import Floats
from extender.policy.assess.admission import LimitRange
from extender.policy.assess.hpa import Hpa, Target
from extender.policy.assess.series import (
    ContainerHistory,
    Grid,
    NodeFacts,
    NodeHistories,
    NodeHistory,
    PodHistory,
    Resources,
)
from extender.policy.model.pod import Owner

_DAY = 1440
_WEEK = 7 * _DAY
_NODES = 12


def sample_model(end: float) -> Model:
    start = end // MINUTE * MINUTE - _WEEK * MINUTE
    cpus = {f"node-{number:02}": 8.0 for number in range(1, _NODES + 1)}
    return Model(start, _WEEK, cpus, list(_Shop(start).pods()), {"shop/Deployment/checkout": "checkout"})


class _Shop:
    """A nightly report that asks for too little, a search service with peaks, and a tight limit."""

    def __init__(self, start: float) -> None:
        self._random = np.random.default_rng(1)
        self._minutes = np.arange(_WEEK)
        self._midnight = int(-start % 86400 // MINUTE)
        self._traffic = 0.8 - 0.2 * np.cos(2 * np.pi * (self._minutes - self._midnight - 120) / _DAY)

    def pods(self) -> Iterator[ModelPod]:
        yield from self._service("shop/Deployment/web", range(1, _NODES + 1), 1.0, 0.9)
        yield from self._service("shop/Deployment/checkout", (3, 5, 7, 10), 0.1, 1.7)
        yield from self._service("shop/Deployment/catalog", (2, 3, 4, 7, 8, 11), 1.5, 1.3)
        yield from self._service("shop/Deployment/cart", (4, 9), 0.25, 0.62, limit=0.5)
        yield from self._service("data/Deployment/transcoder", (6,), 6.0, 5.8)
        yield from self._service("data/Deployment/ingest", (1, 2, 5, 8), 2.0, 2.1)
        search = list(self._service("shop/Deployment/search", (7, 9, 12), 0.5, 1.2))
        for day, hour, length in ((1, 13, 48), (3, 15, 75), (4, 12, 26)):
            search[0].wants[self._during(day, hour, length)] = 5.2
        yield from search
        for day, length in enumerate((35, 42, 38, 55)):
            wants = np.where(self._during(day, 2, length), 7.0, np.nan)
            name = f"nightly-report-{29_000_000 + day * _DAY}-x7k2p"
            yield ModelPod("data/CronJob/nightly-report", name, "node-03", 1.0, wants)

    def _service(
        self, workload: str, nodes: Sequence[int], request: float, peak: float, limit: float = math.inf
    ) -> Iterator[ModelPod]:
        for node in nodes:
            suffix = "".join(self._random.choice(list("bcdfghjklmnpqrstvwxz"), 5))
            wants = peak * self._traffic * self._random.normal(1, 0.03, _WEEK)
            name = f"{workload.split('/')[2]}-6d5f7c9b8-{suffix}"
            yield ModelPod(workload, name, f"node-{node:02}", request, wants, limit)

    def _during(self, day: int, hour: int, length: int) -> np.typing.NDArray[np.bool_]:
        first = self._midnight + day * _DAY + hour * 60
        return (self._minutes >= first) & (self._minutes < first + length)


class ModelHistory:
    window, incomplete, partial_replies = 2 * MINUTE, False, 0

    def __init__(self, model: Model) -> None:
        self._model, self._pods = model, model.by_node()
        self._served = {node: serve(model.cpus[node], pods) for node, pods in self._pods.items()}

    def failed_queries(self) -> list[str]:
        return []

    def scan(self, grid: Grid) -> NodeHistories:
        return NodeHistories(grid, {name: self._node(name, grid) for name in self._pods})

    def read_closely(self, grid: Grid, spans: Mapping[str, Sequence[tuple[float, float]]]) -> NodeHistories:
        return NodeHistories(grid, {name: self._node(name, grid) for name in spans})

    def pods_on(self, node: str, grid: Grid) -> list[PodHistory]:
        return self._histories(self._pods[node], grid)

    def pods_of(self, workloads: Collection[str], time: float) -> list[PodHistory]:
        pods = [pod for pod in self._model.pods if pod.workload in workloads]
        return self._histories(pods, Grid(time, MINUTE, 1, self.window))

    def throttled_pods(self, grid: Grid) -> list[PodHistory]:
        return self._histories([pod for pod in self._model.pods if math.isfinite(pod.limit)], grid)

    def node_facts(self, time: float) -> dict[str, NodeFacts]:
        minute = min(int((time - self._model.start) // MINUTE), self._model.minutes - 1)
        return {
            node: NodeFacts(requested={"cpu": sum(pod.request for pod in pods if pod.wants[minute] >= 0)})
            for node, pods in self._pods.items()
        }

    def autoscalers(self, time: float) -> dict[str, Hpa]:
        return {workload: Hpa(name, (Target(80),)) for workload, name in self._model.autoscalers.items()}

    def has_autoscalers(self, time: float) -> bool:
        return True

    def limit_ranges(self, time: float) -> list[LimitRange]:
        return []

    def _node(self, name: str, grid: Grid) -> NodeHistory:
        node, served = NodeHistory.blank(name, self._model.cpus[name], grid), self._served[name]
        node.busy, node.waiting = self._model.rate(served.busy, grid), self._model.rate(served.waiting, grid)
        node.listed = node.seen
        return node

    def _histories(self, pods: Sequence[ModelPod], grid: Grid) -> list[PodHistory]:
        found = (self._pod(pod, grid) for pod in pods)
        return [history for history in found if not np.isnan(history.usage).all()]

    def _pod(self, pod: ModelPod, grid: Grid) -> PodHistory:
        served, at = self._served[pod.node], [other.name for other in self._pods[pod.node]].index(pod.name)

        def rate(of_pods: list[Floats]) -> Floats:
            return self._model.rate(of_pods[at], grid)

        resources = Resources(pod.request, pod.limit if math.isfinite(pod.limit) else None, has_requests=True)
        return PodHistory(
            namespace=pod.namespace,
            name=pod.name,
            node=pod.node,
            workload=pod.workload,
            owner=Owner(*pod.controller),
            containers=[ContainerHistory("app", rate(served.usages), rate(served.throttled), resources)],
            waiting=rate(served.waitings),
            created=self._model.created(pod),
        )
