"""The questions that an assessment asks of history, answered by a Prometheus."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from extender.adapters.history.directory import NodeDirectory
from extender.adapters.history.nodes import NodeReader, Progress
from extender.adapters.history.pods import FINISHED, THROTTLED, PodReader, matchers_for
from extender.adapters.history.ranges import Ranges, pieces
from extender.adapters.sources.queries import USE
from extender.errors import ExtenderError
from extender.policy.assess.admission import LimitRange
from extender.policy.assess.episodes import FINE_STEP
from extender.policy.assess.hpa import Hpa, Target
from extender.policy.assess.owners import guessed_owner, kind_as_written, workload_key
from extender.policy.assess.series import Grid, NodeFacts, NodeHistories, PodHistory, moment, seen_and_listed
from extender.policy.model.node import Node, Taint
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
_ALLOCATABLE = "max by (node, resource) (kube_node_status_allocatable{$match})"
_READY = 'max by (node) (kube_node_status_condition{condition=~"Ready|ready",status="true",$match})'
_TAINTS = "max by (node, key, value, effect) (kube_node_spec_taint{$match})"
_CORDONED = "max by (node) (kube_node_spec_unschedulable{$match})"
_EFFECTS = {effect.lower(): effect for effect in ("NoSchedule", "PreferNoSchedule", "NoExecute")}
_LIMIT_RANGES = 'max by (namespace, limitrange, type, constraint) (kube_limitrange{resource="cpu",$match})'
_REQUESTED = (
    "sum by (node, resource) (max by (node, resource, namespace, pod, container) "
    '(kube_pod_container_resource_requests{resource=~"cpu|memory",$match}) '
    f"unless on (namespace, pod) (kube_pod_status_phase{{{FINISHED},$match}} > 0))"
)
_HPA = "max by (namespace, horizontalpodautoscaler, %s) (kube_horizontalpodautoscaler_%s{$match})"


class History(Protocol):
    """What an assessment asks of the past. Call `scan` first."""

    window: float  # the shortest over which a rate can be taken
    incomplete: bool  # some of what `scan` and `read_closely` asked for failed, or came only in part

    @property
    def partial_replies(self) -> int: ...

    def failed_queries(self) -> list[str]:
        """Returns a sentence for each optional query that failed."""

    def scan(self, grid: Grid) -> NodeHistories: ...

    def read_closely(
        self, grid: Grid, spans: Mapping[str, Sequence[tuple[float, float]]]
    ) -> NodeHistories: ...

    def pods_on(self, node: str, grid: Grid) -> list[PodHistory]: ...

    def pods_of(self, workloads: Collection[str], time: float) -> list[PodHistory]: ...

    def throttled_pods(self, grid: Grid) -> list[PodHistory]: ...

    def node_facts(self, time: float) -> dict[str, NodeFacts]: ...

    def autoscalers(self, time: float) -> dict[str, Hpa]: ...

    def has_autoscalers(self, time: float) -> bool:
        """Whether any HPA was recorded. If none was, the cluster may have them all the same."""

    def limit_ranges(self, time: float) -> list[LimitRange]: ...


class PrometheusHistory:
    def __init__(
        self, ranges: Ranges, live: Sequence[Node], progress: Progress, note: Callable[[str], None]
    ) -> None:
        """`live`: the cluster's nodes today, which fill in for missing series."""
        self._ranges, self._live, self._progress, self._note = ranges, live, progress, note
        self.window, self.incomplete = _SHORTEST_WINDOW, False

    @property
    def partial_replies(self) -> int:
        return self._ranges.partial_replies

    def failed_queries(self) -> list[str]:
        return [
            f"The query {name} could not be read: {error}." for name, error in self._ranges.failures.items()
        ]

    def scan(self, grid: Grid) -> NodeHistories:
        self._progress("Finding the nodes")
        self._partial_before = self._ranges.partial_replies
        directory = NodeDirectory(self._ranges, grid, self._live)
        self._nodes = NodeReader(self._ranges, directory, self._progress)
        self._pods = PodReader(self._ranges, directory)
        if not directory.sizes and self._ranges.failures:
            raise next(iter(self._ranges.failures.values()))
        try:
            self._widen_window_to_scrapes(grid, directory)
        except ExtenderError as error:
            self._note(f"How often nodes are scraped could not be read: {error}.")
        histories = self._nodes.scan(grid._replace(window=max(grid.window, self.window)))
        unsized = sorted(name for name, sizes in directory.sizes.items() if not sizes)
        if not seen_and_listed(histories)[0].any():
            failures = (*self._ranges.failures.values(), *(error for _, error in self._nodes.failures))
            raise next(iter(failures), ExtenderError(_why_nothing(histories, unsized)))
        self.incomplete = "nodes" in self._ranges.failures
        if unsized:
            self._note(f"No series gives the number of CPUs of {some(unsized)}.")
        self._note_failures("The nodes could not all be read")
        return histories

    def read_closely(self, grid: Grid, spans: Mapping[str, Sequence[tuple[float, float]]]) -> NodeHistories:
        histories = self._nodes.read_closely(grid, spans)
        self._note_failures("Busy nodes could not be read minute by minute")
        return histories

    def pods_on(self, node: str, grid: Grid) -> list[PodHistory]:
        pods = self._pods.measured_by(
            lambda name, promql: self._nodes.on_nodes(name, promql, grid, [node]),
            grid,
            fitted=grid.window > max(self.window, grid.step),
        )
        return [pod for pod in pods if pod.node == node]

    def pods_of(self, workloads: Collection[str], time: float) -> list[PodHistory]:
        parts = (workload.split("/", 2) for workload in workloads)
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
        chosen = _a_few_per_workload(sorted(totals, key=lambda key: -totals[key]))
        if len(chosen) > _MOST_THROTTLED_PODS:
            self._note(f"Of {len(totals):,} throttled pods, only the worst {_MOST_THROTTLED_PODS} were read.")
        self._progress("Reading the pods that were throttled")
        matchers = list(matchers_for(chosen[:_MOST_THROTTLED_PODS]))
        return self._pods.measured_by(self._pods.reader(grid, matchers), grid)

    def node_facts(self, time: float) -> dict[str, NodeFacts]:
        facts: defaultdict[str, NodeFacts] = defaultdict(NodeFacts)

        def read(name: str, promql: str) -> Iterator[tuple[NodeFacts, defaultdict[str, str], float]]:
            for series in self._ranges.read(name, promql, self._at(time)):
                yield facts[series.labels.get("node", "")], defaultdict(str, series.labels), series.last

        for node, label, value in read("allocatable resources", _ALLOCATABLE):
            node.allocatable[label["resource"]] = value
        for node, label, value in read("requests", _REQUESTED):
            node.requested[label["resource"]] = value
        for node, label, _ in read("taints", _TAINTS):
            node.taints.append(Taint(label["key"], _EFFECTS.get(label["effect"].lower(), ""), label["value"]))
        for node, _, value in read("readiness", _READY):
            node.ready = value > 0
        for node, _, value in read("cordons", _CORDONED):
            node.cordoned = value > 0
        return dict(facts)

    def autoscalers(self, time: float) -> dict[str, Hpa]:
        """An HPA whose metrics were not recorded is taken to scale on CPU utilization, the default."""

        def read(labels: str, metric: str) -> list[tuple[defaultdict[str, str], float]]:
            found = self._ranges.read("autoscalers", _HPA % (labels, metric), self._at(time))
            return [(defaultdict(str, series.labels), series.last) for series in found]

        targets: dict[tuple[str, str], list[Target]] = {}  # for CPU, of each HPA whose metrics are known
        for metric, value in read("metric_name, metric_target_type", "spec_target_metric"):
            own = targets.setdefault((metric["namespace"], metric["horizontalpodautoscaler"]), [])
            if metric["metric_name"] == "cpu" and metric["metric_target_type"].lower() in ("utilization", ""):
                own.append(Target(round(value)))
        hpas = {}
        for hpa, _ in read("scaletargetref_kind, scaletargetref_name", "info"):
            namespace, name = key = hpa["namespace"], hpa["horizontalpodautoscaler"]
            kind = kind_as_written(hpa["scaletargetref_kind"])
            if kind and targets.get(key) != []:
                hpas[f"{namespace}/{kind}/{hpa['scaletargetref_name']}"] = Hpa(
                    name, tuple(targets.get(key, ()))
                )
        return hpas

    def has_autoscalers(self, time: float) -> bool:
        found = self._ranges.read("autoscalers", _HPA % ("scaletargetref_name", "info"), self._at(time))
        return any(series.labels.get("scaletargetref_name") for series in found)

    def limit_ranges(self, time: float) -> list[LimitRange]:
        found: defaultdict[tuple[str, str, str], dict[str, float]] = defaultdict(dict)
        for series in self._ranges.read("LimitRanges", _LIMIT_RANGES, self._at(time)):
            label = defaultdict(str, series.labels)
            found[label["namespace"], label["limitrange"], label["type"]][label["constraint"]] = series.last
        return [LimitRange.of(*key, amounts) for key, amounts in found.items()]

    def _note_failures(self, what: str) -> None:
        failures = sorted(self._nodes.failures, key=lambda failure: failure[0].start)
        self._nodes.failures.clear()
        self.incomplete |= bool(failures) or self._ranges.partial_replies > self._partial_before
        if failures:
            times = [
                f"from {when(moment(piece.start))} to {when(moment(piece.end))}" for piece, _ in failures
            ]
            self._note(f"{what} {some(times)}: {failures[0][1]}.")

    def _at(self, time: float) -> Grid:
        return Grid(time, FINE_STEP, 1, self.window)

    def _widen_window_to_scrapes(self, grid: Grid, directory: NodeDirectory) -> None:
        """A rate needs two scrapes in its window, and a longer window blurs an episode's edges."""
        times = grid.times[directory.known] if directory.known.any() else grid.times
        counts = []
        for selector in _SCRAPED:
            promql = f"quantile(0.9, count_over_time({selector}[$window]))"
            probes = (Grid(time, FINE_STEP, 1, _COUNTED_OVER) for time in {times[len(times) // 2], times[-1]})
            if found := [series.last for at in probes for series in self._ranges.read("scrapes", promql, at)]:
                counts.append(max(found))
        interval = min(_COUNTED_OVER, times[-1] - times[0] + grid.step) / min(counts, default=math.inf)
        self.window = max(self.window, FINE_STEP * math.ceil(_SCRAPES_IN_A_WINDOW * interval / FINE_STEP))
        if self.window > grid.step:
            self._note(
                f"Readings are about {duration(interval)} apart, so episodes shorter than "
                f"{duration(self.window + grid.step)} may be missed."
            )


def _a_few_per_workload(pods: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Keeps a few pods of each workload, so that a large one does not crowd out the rest."""
    counts, chosen = Counter[str](), []
    for namespace, name in pods:
        counts[workload := workload_key(namespace, name, guessed_owner(name), {})] += 1
        if counts[workload] <= _THROTTLED_PODS_OF_A_WORKLOAD:
            chosen.append((namespace, name))
    return chosen


def _why_nothing(histories: NodeHistories, unsized: Sequence[str]) -> str:
    period = f"from {when(moment(histories.grid.start))} to {when(moment(histories.grid.end))} UTC"
    if not histories.nodes:
        return (
            f"no data: Prometheus has no series of kube-state-metrics or cAdvisor {period}. Check that it "
            "scrapes this cluster, the period, and collect.prometheus.matchLabels"
        )
    nodes = plural(len(histories.nodes), "node")
    if len(unsized) == len(histories.nodes):
        return (
            f"no data: Prometheus knows {nodes}, but not how many CPUs they have. That takes "
            "kube_node_status_capacity, machine_cpu_cores or node_cpu_seconds_total"
        )
    return (
        f"no data: Prometheus knows {nodes}, but has no CPU readings of them {period}. That takes {USE} or "
        "node_cpu_seconds_total, with a node's name or address in the label collect.prometheus.nodeLabel"
    )
