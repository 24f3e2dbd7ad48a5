"""The questions that an assessment asks of history, answered by a Prometheus."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Protocol

import numpy as np

from extender.adapters.history.directory import Directory
from extender.adapters.history.nodes import NodeReader, Progress
from extender.adapters.history.pods import THROTTLED, PodReader, matchers_for
from extender.adapters.history.ranges import Ranges, pieces
from extender.adapters.sources.queries import USE
from extender.errors import ExtenderError
from extender.policy.cluster.node import Node, Taint
from extender.policy.history.episodes import FINE_STEP
from extender.policy.history.owners import guessed_owner, workload_key
from extender.policy.history.series import Fleet, Grid, NodeFacts, PodHistory, moment
from extender.policy.words import duration, plural, some, when

_SHORTEST_WINDOW = 120.0
_SCRAPES_IN_A_WINDOW = 2.5
_COUNTED_OVER = 1800.0
_SCRAPED = (f'{USE}{{pod!="",$match}}', 'node_cpu_seconds_total{mode="idle",cpu="0",$match}')
# A busy container has ten periods a second. This only chooses which pods to read in full.
_OFTEN_THROTTLED = f'max by (namespace, pod) (rate({THROTTLED}{{pod!="",$match}}[$window]) > 1)'
_MOST_THROTTLED_PODS = 150
_THROTTLED_PODS_OF_A_WORKLOAD = 3
# A controller cuts a long name short before it adds a suffix.
_LONGEST_PREFIX = 40
_NODE_FACTS = (
    "max by (__name__, node, resource, key, value, effect) "
    '({__name__=~"kube_node_(status_allocatable|status_condition|spec_taint|spec_unschedulable)",'
    'condition=~"Ready|",status=~"true|",$match})'
)
_REQUESTED = (
    "sum by (node, resource) (max by (node, resource, namespace, pod, container) "
    '(kube_pod_container_resource_requests{resource=~"cpu|memory",$match}) '
    'unless on (namespace, pod) (kube_pod_status_phase{phase=~"Succeeded|Failed",$match} > 0))'
)
_HPA = "max by (namespace, horizontalpodautoscaler, %s) (kube_horizontalpodautoscaler_%s{$match})"


class History(Protocol):
    """`scan` is called first."""

    window: float  # the shortest over which a rate can be taken

    def scan(self, grid: Grid) -> Fleet: ...

    def closely(self, grid: Grid, spans: Mapping[str, Sequence[tuple[float, float]]]) -> Fleet: ...

    def pods_on(self, node: str, grid: Grid) -> list[PodHistory]: ...

    def pods_of(self, workloads: Collection[str], time: float) -> list[PodHistory]: ...

    def throttled_pods(self, grid: Grid) -> list[PodHistory]: ...

    def node_facts(self, time: float) -> dict[str, NodeFacts]: ...

    def autoscalers(self, time: float) -> dict[str, str]: ...


class PrometheusHistory:
    def __init__(
        self, ranges: Ranges, live: Sequence[Node], progress: Progress, note: Callable[[str], None]
    ) -> None:
        """`live`: the cluster's nodes today, which fill in for missing series."""
        self._ranges, self._live, self._progress, self._note = ranges, live, progress, note
        self.window = _SHORTEST_WINDOW

    def scan(self, grid: Grid) -> Fleet:
        self._progress("Finding the nodes")
        directory = Directory(self._ranges, grid, self._live)
        self._nodes = NodeReader(self._ranges, directory, self._progress)
        self._pods = PodReader(self._ranges, directory)
        self._suit_scrapes(grid, directory)
        fleet = self._nodes.scan(grid._replace(window=max(grid.window, self.window)))
        unsized = [name for name, node in fleet.nodes.items() if math.isnan(node.cpus)]
        if not any(node.seen.any() for node in fleet.nodes.values()):
            raise ExtenderError(_why_nothing(fleet, unsized))
        if unsized:
            self._note(f"No series gives the number of CPUs of {some(unsized)}.")
        return fleet

    def closely(self, grid: Grid, spans: Mapping[str, Sequence[tuple[float, float]]]) -> Fleet:
        return self._nodes.closely(grid, spans)

    def pods_on(self, node: str, grid: Grid) -> list[PodHistory]:
        pods = self._pods.measured_by(
            lambda name, promql: self._nodes.on_nodes(name, promql, grid, [node]), grid
        )
        return [pod for pod in pods if pod.node == node]

    def pods_of(self, workloads: Collection[str], time: float) -> list[PodHistory]:
        parts = (each.split("/", 2) for each in workloads)
        prefixes = {(namespace, name[:_LONGEST_PREFIX]) for namespace, _, name in parts}
        return [
            pod for pod in self._pods.starting_with(prefixes, self._at(time)) if pod.workload in workloads
        ]

    def throttled_pods(self, grid: Grid) -> list[PodHistory]:
        totals: defaultdict[tuple[str, str], float] = defaultdict(float)
        for span, piece in pieces(grid):
            self._progress(f"Looking for pods held at their limits, {span.start / grid.points:.0%} done")
            for labels, values in self._ranges.read("throttling", _OFTEN_THROTTLED, piece):
                totals[labels.get("namespace", ""), labels.get("pod", "")] += float(np.nansum(values))
        chosen = _a_few_of_each(sorted(totals, key=lambda key: -totals[key]))
        if len(chosen) > _MOST_THROTTLED_PODS:
            self._note(f"Of {len(totals):,} throttled pods, only the worst {_MOST_THROTTLED_PODS} were read.")
        self._progress("Reading the pods that were throttled")
        matchers = list(matchers_for(chosen[:_MOST_THROTTLED_PODS]))
        return self._pods.measured_by(self._pods.reader(grid, matchers), grid)

    def node_facts(self, time: float) -> dict[str, NodeFacts]:
        facts: defaultdict[str, NodeFacts] = defaultdict(NodeFacts)
        for series in self._ranges.read("node facts", _NODE_FACTS, self._at(time)):
            label = defaultdict(str, series.labels)
            node = facts[label["node"]]
            match label["__name__"].rpartition("_")[2]:
                case "allocatable":
                    node.allocatable[label["resource"]] = series.last
                case "condition":
                    node.ready = series.last > 0
                case "taint":
                    node.taints.append(Taint(label["key"], label["effect"], label["value"]))
                case "unschedulable":
                    node.cordoned = series.last > 0
        for series in self._ranges.read("requests", _REQUESTED, self._at(time)):
            facts[series.labels.get("node", "")].requested[series.labels.get("resource", "")] = series.last
        return dict(facts)

    def autoscalers(self, time: float) -> dict[str, str]:
        """An HPA whose metrics were not recorded is taken to scale on CPU utilization, the default."""

        def read(labels: str, metric: str) -> list[defaultdict[str, str]]:
            found = self._ranges.read("autoscalers", _HPA % (labels, metric), self._at(time))
            return [defaultdict(str, each.labels) for each in found]

        on_cpu: dict[tuple[str, str], bool] = {}
        for each in read("metric_name, metric_target_type", "spec_target_metric"):
            key = each["namespace"], each["horizontalpodautoscaler"]
            by_request = each["metric_name"] == "cpu" and each["metric_target_type"] in ("utilization", "")
            on_cpu[key] = on_cpu.get(key, False) or by_request
        return {
            f"{each['namespace']}/{each['scaletargetref_kind']}/{each['scaletargetref_name']}": name
            for each in read("scaletargetref_kind, scaletargetref_name", "info")
            if on_cpu.get((each["namespace"], name := each["horizontalpodautoscaler"]), True)
        }

    def _at(self, time: float) -> Grid:
        return Grid(time, FINE_STEP, 1, self.window)

    def _suit_scrapes(self, grid: Grid, directory: Directory) -> None:
        """A rate needs two scrapes in its window, and a longer window blurs an episode's edges."""
        times = grid.times[directory.known] if directory.known.any() else grid.times
        counts = []
        for selector in _SCRAPED:
            promql = f"quantile(0.9, count_over_time({selector}[$window]))"
            probes = (Grid(time, FINE_STEP, 1, _COUNTED_OVER) for time in {times[len(times) // 2], times[-1]})
            if found := [each.last for at in probes for each in self._ranges.read("scrapes", promql, at)]:
                counts.append(max(found))
        interval = min(_COUNTED_OVER, times[-1] - times[0] + grid.step) / min(counts, default=math.inf)
        self.window = max(self.window, FINE_STEP * math.ceil(_SCRAPES_IN_A_WINDOW * interval / FINE_STEP))
        if self.window > grid.step:
            self._note(
                f"Readings are about {duration(interval)} apart, so episodes shorter than "
                f"{duration(self.window + grid.step)} may be missed."
            )


def _a_few_of_each(pods: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """So that one large workload does not crowd out the rest."""
    counts, chosen = Counter[str](), []
    for namespace, name in pods:
        counts[workload := workload_key(namespace, name, guessed_owner(name), {})] += 1
        if counts[workload] <= _THROTTLED_PODS_OF_A_WORKLOAD:
            chosen.append((namespace, name))
    return chosen


def _why_nothing(fleet: Fleet, unsized: Sequence[str]) -> str:
    period = f"from {when(moment(fleet.grid.start))} to {when(moment(fleet.grid.end))} UTC"
    if not fleet.nodes:
        return (
            f"no data: Prometheus has no series of kube-state-metrics or cAdvisor {period}. Check that it "
            "scrapes this cluster, the period, and collect.prometheus.matchLabels"
        )
    nodes = plural(len(fleet.nodes), "node")
    if len(unsized) == len(fleet.nodes):
        return (
            f"no data: Prometheus knows {nodes}, but not how many CPUs they have. That takes "
            "kube_node_status_capacity, machine_cpu_cores or node_cpu_seconds_total"
        )
    return (
        f"no data: Prometheus knows {nodes}, but has no CPU readings of them {period}. That takes {USE} or "
        "node_cpu_seconds_total, with a node's name or address in the label collect.prometheus.nodeLabel"
    )
