"""PromQL on the raw series of cAdvisor and node-exporter, and the user's replacements for it.

A metric is always named exactly, as Google's and Azure's stores refuse a pattern.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from extender.adapters.sources.exported import Naming, renaming_query
from extender.policy.config.collect import PrometheusConfig
from extender.policy.config.document import to_document
from extender.policy.measure.sources.readings import KnownNode

USE = "container_cpu_usage_seconds_total"
WAIT = "container_pressure_cpu_waiting_seconds_total"
MACHINE_CPUS = "max by ($node) (machine_cpu_cores{$match})"
EXPORTED_CPUS = 'count by ($node) (max by ($node, cpu) (node_cpu_seconds_total{mode="idle",$match}))'
_MEMORY = "container_memory_working_set_bytes"
# All that is on the kernel's lists of pages but the inactive files, which is how the kubelet counts.
_PAGES = " + ".join(
    f"node_memory_{kind}_bytes{{$match}}"
    for kind in ("Active_anon", "Inactive_anon", "Active_file", "Unevictable")
)
_POD = "$node, namespace, pod"
# As the agent counts: steal time is taken, iowait is idle, and guest time is a part of user and nice.
_BUSY = 'node_cpu_seconds_total{mode=~"user|nice|system|irq|softirq|steal",$match}'
_RATES = ("nodeUsage", "podUsage", "nodeWaiting", "podWaiting")
_NODES_PER_QUERY = 20  # keeps the URL within what proxies accept
_MOST_NAMED_NODES = 500

# A series that bears the very time of its target's `up` has lost the time at which cAdvisor read it.
_RESTAMPED_SCRAPES = (
    "min(count_over_time(up{$match}[$window]) and (timestamp(up{$match}) == on (job, instance) "
    f"group_left () max by (job, instance) (timestamp({USE}{{$match}}))))"
)
# Values up to 15 s old give a slope within about a tenth over this many seconds and two scrapes more.
_SHORTEST_FIT = 75.0


def _rate(metric: str, matchers: str, by: str, span: float | None) -> str:
    """From the newest series of each group: a restart or a second scrape job leaves more than one.

    irate gives each scrape a sample of its own, whatever the interval; smoothing is the ring's job. But it
    needs true times, so without them a line is fitted over `span`. `rate` would understate a young series.
    """
    series = f"{metric}{{{matchers},$match}}"
    rate = f"irate({series}[$window])"
    if span:
        rate = f"(deriv({series}[{span:.0f}s]) unless resets({series}[{span:.0f}s]) > 0)"
    # A kernel with no PSI shows as a counter that stays at zero.
    counting = f" and {series} > 0" if metric == WAIT else ""
    return f"max by ({by}) ({rate} and topk by ({by}) (1, timestamp({series})){counting})"


def _built_in(span: float | None) -> dict[str, str]:
    node, pod = 'id="/"', 'pod!="",container="",image="",name=""'
    return {
        "nodeUsage": _rate(USE, node, "$node", span),
        "machineCpus": MACHINE_CPUS,
        "podUsage": _rate(USE, pod, _POD, span),
        "nodeWaiting": _rate(WAIT, node, "$node", span),
        "podWaiting": _rate(WAIT, pod, _POD, span),
        "sampleTime": f"max by ($node) (timestamp({USE}{{{node},$match}}))",
        "nodeMemory": f"max by ($node) ({_MEMORY}{{{node},$match}})",
        "podMemory": f"max by ({_POD}) ({_MEMORY}{{{pod},$match}})",
    }


def _fallback(span: float | None, window: float) -> dict[str, str]:
    """Queries for charts that drop the usual series. Joined by `or`, every cluster would pay for both."""
    containers, by = 'pod!="",container!="",container!="POD"', f"{_POD}, container"
    # Samples go by cAdvisor's time, so an exporter that has stopped must not lend its last rate to them.
    scraped = 'max without (cpu, mode) (timestamp(node_cpu_seconds_total{mode="user",$match}))'
    newest = f"topk by ($node) (1, {scraped} > time() - {window / 2:g})"
    return {
        "nodeUsage": f"max by ($node) (sum without (cpu, mode) (irate({_BUSY}[$window])) and {newest})",
        "podUsage": f"sum by ({_POD}) ({_rate(USE, containers, by, span)})",
        "machineCpus": EXPORTED_CPUS,
        "containerUsage": _rate(USE, containers, by, span),
        "podWaiting": f"sum by ({_POD}) ({_rate(WAIT, containers, by, span)})",
        "sampleTime": f'max by ($node) (timestamp({USE}{{pod!="",$match}}))',
        "nodeMemory": f"max by ($node) ({_PAGES})",
        "podMemory": f"sum by ({_POD}) (max by ({by}) ({_MEMORY}{{{containers},$match}}))",
    }


class Query(NamedTuple):
    promql: str
    naming: Naming = Naming()  # of the labels in it, and in its result


class Queries:
    """The queries of a poll, named by their keys in `collect.prometheus.queries`."""

    def __init__(
        self, config: PrometheusConfig, namings: Callable[[str], list[Naming]], restamped_scrapes: float = 0
    ) -> None:
        """`namings` runs a `renaming_query`. `restamped_scrapes` is the answer to the query of that name."""
        self._config, self._namings = config, namings
        self._given: dict[str, str | None] = to_document(config.queries)
        # These have no key. Beside a user's query, whose series and scale may be any, they are off.
        for name, beside in (("machineCpus", "nodeUsage"), ("containerUsage", "podUsage")):
            self._given[name] = None if self._given[beside] is None else ""
        span = None
        if restamped_scrapes:
            span = min(config.window, _SHORTEST_FIT + 2 * config.window / restamped_scrapes)
        self._built_in, self._fallback = _built_in(span), _fallback(span, config.window)

    def main(self, name: str) -> Iterator[Query]:
        """Yields a user's own query as written, or else the built-in one."""
        if (given := self._given[name]) is None:
            yield from self._in_each_naming(self._built_in[name], self._config.node_label)
        else:
            yield Query(self._filled(given, self._config.node_label))

    def fallbacks(self, name: str, nodes: Mapping[str, KnownNode], label: str = "") -> Iterator[Query]:
        """Yields queries for the `nodes` that the main query missed. A user's own query has no fallback."""
        if self._given[name] is None:
            yield from self._for_nodes(self._fallback[name], nodes, label or self._config.node_label)

    def restamped_scrapes(self, nodes: Mapping[str, KnownNode]) -> str:
        """Returns a query that counts a window's scrapes, but only if they discard cAdvisor's timestamps."""
        if all(self._given[name] is not None for name in _RATES):
            return ""
        few = dict(islice(nodes.items(), _NODES_PER_QUERY))
        return next(self._for_nodes(_RESTAMPED_SCRAPES, few, self._config.node_label), Query("")).promql

    def _for_nodes(self, template: str, nodes: Mapping[str, KnownNode], label: str) -> Iterator[Query]:
        if len(nodes) > _MOST_NAMED_NODES:
            yield from self._in_each_naming(template, label)
            return
        names = list(nodes)
        # Each `$match` repeats the names.
        step = _NODES_PER_QUERY * 2 // max(2, template.count("$match"))
        for start in range(0, len(names), step):
            batch = names[start : start + step]
            hosts = (host for node in batch for host in {node, *nodes[node].addresses})
            yield from self._in_each_naming(template, label, on_hosts(label, hosts))

    def _in_each_naming(self, template: str, label: str, *matchers: str) -> Iterator[Query]:
        for naming in self._namings(self._filled(renaming_query(template), label)):
            translated, wanted = naming.translate(template, matchers)
            yield Query(self._filled(translated, label, *wanted), naming)

    def _filled(self, template: str, label: str, *matchers: str) -> str:
        return filled(template, label, self._config.window, self._config.match_labels, *matchers)


def filled(template: str, node: str, window: float, labels: Mapping[str, str], *matchers: str) -> str:
    """`$match` stands for `labels` and `matchers`. Nothing in them is taken for a placeholder."""
    required = (f"{name}={_quoted(text)}" for name, text in labels.items())
    values = {"node": node, "window": f"{window:.0f}s", "match": ",".join((*required, *matchers))}
    return re.sub(r"\$(node|window|match)\b", lambda found: values[found[1]], template)


def slope(series: str) -> str:
    """A counter's rate over `$window`. `rate` understates it where scrapes were lost, as they are under load.

    Across a reset it is negative, and VictoriaMetrics would give 0 for a single sample.
    """
    return f"(deriv({series}[$window]) and count_over_time({series}[$window]) > 1)"


def on_hosts(label: str, hosts: Iterable[str]) -> str:
    """A matcher for these names or addresses, with or without a port."""
    return one_of(label, hosts, r"\[?", r"\]?(:[^:]+)?")


def one_of(label: str, texts: Iterable[str], before: str = "", after: str = "") -> str:
    """`before` and `after` are regular expressions, and `texts` are not."""
    pattern = f"{before}({'|'.join(map(_literal, texts))}){after}"
    return f"{label}=~{_quoted(pattern)}"


def _quoted(text: str) -> str:
    """A JSON string is a PromQL string too."""
    return json.dumps(text, ensure_ascii=False)


def _literal(text: str) -> str:
    """Unlike `re.escape`, this leaves hyphens alone, which keeps the URL short."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
