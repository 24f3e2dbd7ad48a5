"""Prometheus: CPU use and, where the kubelet exports it, PSI."""

from collections.abc import Iterator
from contextlib import closing
from functools import cache

from extender.adapters.sources.prometheus_api import PrometheusApi, Series
from extender.adapters.sources.queries import queries_of
from extender.adapters.sources.source import Poll
from extender.errors import ConfigError, ExtenderError
from extender.policy.collect.addresses import AddressBook
from extender.policy.collect.readings import KnownPod, NodeReading, PodReading
from extender.policy.config.collect import CollectConfig


class Prometheus:
    name = "prometheus"

    def __init__(self, config: CollectConfig, url: str | None = None) -> None:
        """`url` overrides the config's. A missing URL, secret or CA fails here rather than at every poll."""
        self._url = url
        PrometheusApi(self._url_in_force(config), config, complain=lambda _: None).close()

    def read(self, poll: Poll) -> dict[str, NodeReading]:
        with closing(PrometheusApi(self._url_in_force(poll.config), poll.config, poll.complain)) as api:
            return _Reader(api, poll).read()

    def _url_in_force(self, config: CollectConfig) -> str:
        if url := self._url or config.prometheus.url:
            return url
        raise ConfigError("no Prometheus to ask: give --prometheus-url or set collect.prometheus.url")


class _Reader:
    """One poll. Series that stand for the same node or pod are copies, so the largest counts."""

    def __init__(self, api: PrometheusApi, poll: Poll) -> None:
        self._api = api
        self._poll = poll
        self._queries = queries_of(poll.config.prometheus)
        self._label = poll.config.prometheus.node_label
        self._node_of = cache(AddressBook(poll.nodes).node_of)

    def read(self) -> dict[str, NodeReading]:
        times = {
            node: each.value for node, each in self._by_node("sampleTime", self._queries.sample_time).items()
        }
        readings = {node: NodeReading(time, None) for node, time in times.items()}
        for node, series in self._by_node("nodeUsage", self._queries.node_usage).items():
            readings[node] = NodeReading(times.get(node, series.evaluated_at), series.value)
        if not readings:
            self._poll.complain(f"Prometheus has no CPU series whose label {self._label} is a known node")
        readings = {node: each for node, each in readings.items() if self._poll.wanted(node, each.time)}
        if not readings:
            return {}
        # Unlike the pods' use, these must not fail quietly: without them other bounds would apply.
        for node, series in self._by_node("nodeWaiting", self._queries.node_waiting).items():
            if node in readings:
                readings[node].waiting = series.value
        waiting: dict[str, float] = {}
        for pod, value in self._of_pods("podWaiting", self._queries.pod_waiting, readings):
            waiting[pod.uid] = max(value, waiting.get(pod.uid, 0.0))
        try:
            self._add_pods(readings, waiting)
        except ExtenderError as error:
            self._poll.complain(f"reports will list no pods: {error}")
        return self._measured(readings)

    def _add_pods(self, readings: dict[str, NodeReading], waiting: dict[str, float]) -> None:
        for pod, usage in self._of_pods("podUsage", self._queries.pod_usage, readings):
            pods = readings[pod.node].pods
            if pod.uid not in pods or usage > pods[pod.uid].usage:
                pods[pod.uid] = PodReading(pod, usage, waiting.get(pod.uid))

    def _measured(self, readings: dict[str, NodeReading]) -> dict[str, NodeReading]:
        measured = {node: each for node, each in readings.items() if each.usage is not None or each.pods}
        if len(measured) < len(readings):
            self._poll.complain(
                "some nodes have series but no rate; collect.prometheus.window must span two scrapes"
            )
        return measured

    def _by_node(self, name: str, promql: str) -> dict[str, Series]:
        largest: dict[str, Series] = {}
        strangers = []
        for series in self._api.query(name, promql):
            label = series.labels.get(self._label, "")
            if (node := self._node_of(label)) is None:
                strangers.append(label)
            elif node not in largest or series.value > largest[node].value:
                largest[node] = series
        if strangers:
            self._poll.complain(
                f"ignoring series such as {self._label}={min(strangers)[:100]!r}, which is not the name or "
                "address of one node (collect.prometheus.nodeLabel)"
            )
        return largest

    def _of_pods(
        self, name: str, promql: str, readings: dict[str, NodeReading]
    ) -> Iterator[tuple[KnownPod, float]]:
        for labels, value, _ in self._api.query(name, promql):
            pod = self._poll.pods.get(f"{labels.get('namespace')}/{labels.get('pod')}")
            if pod is None or pod.node not in readings or pod.started_after(readings[pod.node].time):
                continue
            # A StatefulSet's pod leaves series of the same name behind on its last node.
            if self._label not in labels or self._node_of(labels[self._label]) == pod.node:
                yield pod, value
