"""Prometheus: CPU use, working sets and, where the kubelet exports it, PSI."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cache

from extender.adapters.sources.exported import namings
from extender.adapters.sources.prometheus_api import PrometheusApi, Series
from extender.adapters.sources.queries import Queries, Query
from extender.adapters.sources.source import Poll
from extender.errors import ConfigError, ExtenderError
from extender.policy.config.collect import CollectConfig
from extender.policy.measure.sources.readings import AddressBook, KnownNode, KnownPod, NodeReading, PodReading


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
        self._namings = cache(
            lambda promql: namings(series.labels for series in api.query("renamedLabels", promql))
        )
        self._queries = Queries(poll.config.prometheus, self._namings)
        self._label = poll.config.prometheus.node_label
        self._node_of = cache(AddressBook(poll.nodes).node_of)
        self._readings: dict[str, NodeReading] = {}
        self._restamped = False  # as by `honor_timestamps: false`

    def read(self) -> dict[str, NodeReading]:
        self._readings = {
            node: reading for node, reading in self._nodes().items() if self._poll.wanted(node, reading.time)
        }
        if not self._readings:
            return {}
        self._add_node_exporter()
        for node, cpus in self._of_nodes("machineCpus").items():
            self._readings[node].cpus = cpus if cpus > 0 else None
        # A failure here fails the poll, because without PSI the node would get other bounds.
        for node, series in self._by_node(self._main("nodeWaiting")).items():
            if node in self._readings:
                self._readings[node].waiting = series.value
        try:
            lacking = self._add_pods()
        except ExtenderError as error:
            self._poll.complain(f"reports will list no pods: {error}")
        else:
            self._add_waiting(lacking)
            self._add_containers()
        try:
            self._add_memory()
        except ExtenderError as error:
            self._poll.complain(f"reports will lack memory: {error}")
        return self._measured()

    def _nodes(self) -> dict[str, NodeReading]:
        times = self._by_node(self._main("sampleTime"))
        times = self._by_node(self._fallback("sampleTime", self._poll.nodes.keys() - times.keys())) | times
        self._detect_restamping(times or self._poll.nodes)
        readings = {node: NodeReading(series.value, None) for node, series in times.items()}
        for node, series in self._by_node(self._main("nodeUsage")).items():
            readings[node] = NodeReading(
                times[node].value if node in times else series.evaluated_at, series.value
            )
        if not readings:
            self._poll.complain(f"Prometheus has no CPU series whose label {self._label} is a known node")
        return readings

    def _detect_restamping(self, nodes: Iterable[str]) -> None:
        promql = self._queries.restamped_scrapes(self._known(nodes))
        for series in self._api.query("restampedScrapes", promql):
            self._queries = Queries(self._poll.config.prometheus, self._namings, series.value)
            self._restamped = True

    def _add_node_exporter(self) -> None:
        """Fills in the nodes' use. If cAdvisor's timestamps were lost, node-exporter's rate is better."""
        lacking = {
            node for node, reading in self._readings.items() if reading.usage is None or self._restamped
        }
        for node, usage in self._from_node_exporter("nodeUsage", lacking).items():
            self._readings[node].usage = usage

    def _from_node_exporter(self, name: str, nodes: set[str]) -> dict[str, float]:
        found: dict[str, float] = {}
        try:
            # Their job is seldom labelled as the kubelet's is.
            for label in dict.fromkeys((self._label, "instance")):
                lacking = nodes - found.keys()
                for labels, value, _ in self._fallback(name, lacking, label):
                    # Machines outside the cluster have exporters too, so an unknown host is no fault.
                    if (node := self._node_of(labels.get(label, ""))) and node in lacking:
                        found[node] = max(value, found.get(node, 0.0))
        except ExtenderError as error:
            self._poll.complain(f"doing without node-exporter: {error}")
        return found

    def _of_nodes(self, name: str) -> dict[str, float]:
        """Returns a value for each node, from cAdvisor or else from node-exporter."""
        found = {
            node: series.value
            for node, series in self._by_node(self._main(name)).items()
            if node in self._readings
        }
        return found | self._from_node_exporter(name, self._readings.keys() - found.keys())

    def _add_memory(self) -> None:
        nodes = self._of_nodes("nodeMemory")
        for node, reading in self._readings.items():
            reading.working_set = nodes.get(node)
        pods = self._by_pod(self._main("podMemory"))
        listed = [pod for reading in self._readings.values() for pod in reading.pods.values()]
        lacking = {pod_reading.pod.node for pod_reading in listed if pod_reading.pod not in pods}
        pods = self._by_pod(self._fallback("podMemory", lacking)) | pods
        for pod_reading in listed:
            pod_reading.working_set = pods.get(pod_reading.pod)

    def _add_pods(self) -> set[str]:
        """Returns the nodes on which some pod has series only for its containers."""
        usages = self._by_pod(self._main("podUsage"))
        unread = {pod.node for pod in list(self._poll.pods.values()) if pod not in usages}
        summed = self._by_pod(self._fallback("podUsage", unread & self._readings.keys()))
        for pod, usage in (summed | usages).items():
            self._readings[pod.node].pods[pod.uid] = PodReading(pod, usage)
        return {pod.node for pod in summed if pod not in usages}

    def _add_waiting(self, lacking: set[str]) -> None:
        summed = self._by_pod(self._fallback("podWaiting", lacking))
        for pod, waiting in (summed | self._by_pod(self._main("podWaiting"))).items():
            if reading := self._readings[pod.node].pods.get(pod.uid):
                reading.waiting = waiting

    def _add_containers(self) -> None:
        """Reads containers, which have many series, only for pods that may have one at its limit."""
        listed = (pod_reading for reading in self._readings.values() for pod_reading in reading.pods.values())
        wanted = {reading.pod: reading for reading in listed if reading.pod.needs_breakdown(reading.usage)}
        by_name = defaultdict(list)
        try:
            for series in self._fallback("containerUsage", {pod.node for pod in wanted}):
                by_name[series.labels.get("container", "")].append(series)
        except ExtenderError as error:
            self._poll.complain(f"reports will lack the usage of containers: {error}")
        for name, found in by_name.items():
            for pod, usage in self._by_pod(found).items():
                if reading := wanted.get(pod):
                    reading.by_container = {**(reading.by_container or {}), name: usage}

    def _measured(self) -> dict[str, NodeReading]:
        measured = {
            node: reading
            for node, reading in self._readings.items()
            if reading.usage is not None or reading.pods
        }
        if len(measured) < len(self._readings):
            self._poll.complain(
                "some nodes have series but no rate; collect.prometheus.window must span two scrapes"
            )
        return measured

    def _main(self, name: str) -> Iterator[Series]:
        return self._ask(name, self._queries.main(name))

    def _fallback(self, name: str, nodes: Iterable[str], label: str = "") -> Iterator[Series]:
        queries = self._queries.fallbacks(name, self._known(nodes), label)
        # Most are sums, and a part of one would pass for a node with room.
        return self._ask(name, queries, whole=name != "sampleTime")

    def _ask(self, name: str, queries: Iterable[Query], whole: bool = False) -> Iterator[Series]:
        for promql, naming in queries:
            for series in self._api.query(name, promql, whole):
                yield series._replace(labels=naming.restore(series.labels)) if naming.renamed else series

    def _known(self, nodes: Iterable[str]) -> dict[str, KnownNode]:
        return {node: self._poll.nodes[node] for node in nodes}

    def _by_node(self, result: Iterable[Series]) -> dict[str, Series]:
        largest: dict[str, Series] = {}
        unknown = []
        for series in result:
            label = series.labels.get(self._label, "")
            if (node := self._node_of(label)) is None:
                unknown.append(label)
            elif node not in largest or series.value > largest[node].value:
                largest[node] = series
        if unknown:
            self._poll.complain(
                f"ignoring series such as {self._label}={min(unknown)[:100]!r}, which is not the name or "
                "address of one node (collect.prometheus.nodeLabel)"
            )
        return largest

    def _by_pod(self, result: Iterable[Series]) -> dict[KnownPod, float]:
        largest: dict[KnownPod, float] = {}
        for labels, value, _ in result:
            pod = self._poll.pods.get(f"{labels.get('namespace')}/{labels.get('pod')}")
            reading = self._readings.get(pod.node) if pod else None
            if pod is None or reading is None or pod.started_after(reading.time):
                continue
            # A StatefulSet's pod leaves series of the same name behind on its last node.
            if self._label not in labels or self._node_of(labels[self._label]) == pod.node:
                largest[pod] = max(value, largest.get(pod, 0.0))
        return largest
