"""PromQL on the raw series of the kubelet's cAdvisor, and the user's replacements for it."""

import json
import re
from collections.abc import Iterator, Mapping

from extender.policy.collect.readings import KnownNode
from extender.policy.config.collect import PrometheusConfig
from extender.policy.config.document import to_document

_USE = "container_cpu_usage_seconds_total"
_WAIT = "container_pressure_cpu_waiting_seconds_total"
_POD = "$node, namespace, pod"
_NODES_PER_QUERY = 20  # keeps the URL within what proxies accept
_MOST_NAMED_NODES = 500


def _rate(metric: str, matchers: str, by: str) -> str:
    """From the newest series of each group: a restart or a second scrape job leaves more than one.

    irate gives each scrape a sample of its own, whatever the interval; smoothing is the ring's job.
    """
    series = f"{metric}{{{matchers},$match}}"
    # A kernel with no PSI shows as a counter that stays at zero.
    counting = f" and {series} > 0" if metric == _WAIT else ""
    return f"max by ({by}) (irate({series}[$window]) and topk by ({by}) (1, timestamp({series})){counting})"


def _rates(metric: str) -> tuple[str, str, str]:
    """Of nodes, of pods' own cgroups, and of pods as the sum of their containers."""
    containers = _rate(metric, 'pod!="",container!="",container!="POD"', f"{_POD}, container")
    return (
        _rate(metric, 'id="/"', "$node"),
        _rate(metric, 'pod!="",container="",image="",name=""', _POD),
        f"sum by ({_POD}) ({containers})",
    )


_NODE_USE, _POD_USE, _CONTAINER_USE = _rates(_USE)
_NODE_WAIT, _POD_WAIT, _CONTAINER_WAIT = _rates(_WAIT)
_BUILT_IN = {
    "nodeUsage": _NODE_USE,
    "podUsage": _POD_USE,
    "nodeWaiting": _NODE_WAIT,
    "podWaiting": _POD_WAIT,
    "sampleTime": f'max by ($node) (timestamp({_USE}{{id="/",$match}}))',
}
# For charts that drop the series above. With PromQL's `or`, every cluster would pay for both.
_FALLBACK = {
    "podUsage": _CONTAINER_USE,
    "podWaiting": _CONTAINER_WAIT,
    "sampleTime": f'max by ($node) (timestamp({_USE}{{pod!="",$match}}))',
}


class Queries:
    """They go by their config keys."""

    def __init__(self, config: PrometheusConfig) -> None:
        self._config = config
        self._given: dict[str, str | None] = to_document(config.queries)

    def main(self, name: str) -> str:
        given = self._given[name]
        return self._filled(_BUILT_IN[name] if given is None else given)

    def fallbacks(self, name: str, nodes: Mapping[str, KnownNode]) -> Iterator[str]:
        """For `nodes`, which the main query left short. A user's query has none."""
        if self._given[name] is not None:
            return
        if len(nodes) > _MOST_NAMED_NODES:
            yield self._filled(_FALLBACK[name])
            return
        names = list(nodes)
        for start in range(0, len(names), _NODES_PER_QUERY):
            batch = names[start : start + _NODES_PER_QUERY]
            hosts = "|".join(_literal(host) for node in batch for host in {node, *nodes[node].addresses})
            pattern = _quoted(rf"\[?({hosts})\]?(:[0-9]+)?")
            yield self._filled(_FALLBACK[name], f"{self._config.node_label}=~{pattern}")

    def _filled(self, template: str, *matchers: str) -> str:
        config = self._config
        required = (f"{name}={_quoted(text)}" for name, text in config.match_labels.items())
        values = {
            "node": config.node_label,
            "window": f"{config.window:.0f}s",
            "match": ",".join((*required, *matchers)),
        }
        return re.sub(r"\$(node|window|match)\b", lambda found: values[found[1]], template)


def _quoted(text: str) -> str:
    """A JSON string is a PromQL string too."""
    return json.dumps(text, ensure_ascii=False)


def _literal(text: str) -> str:
    """Unlike `re.escape`, this leaves hyphens alone, which keeps the URL short."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
