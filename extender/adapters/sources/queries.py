"""PromQL on the raw series of the kubelet's cAdvisor, and the user's replacements for it."""

import json
import re
from typing import NamedTuple

from extender.policy.config.collect import PrometheusConfig

_USE = "container_cpu_usage_seconds_total"
_WAIT = "container_pressure_cpu_waiting_seconds_total"
_POD = "$node, namespace, pod"


class Queries(NamedTuple):
    node_usage: str
    pod_usage: str
    node_waiting: str
    pod_waiting: str
    sample_time: str


def _rate(metric: str, matchers: str, by: str) -> str:
    """From the newest series of each group: a restart or a second scrape job leaves more than one.

    irate gives each scrape a sample of its own, whatever the interval; smoothing is the ring's job.
    """
    series = f"{metric}{{{matchers},$match}}"
    # A kernel with no PSI shows as a counter that stays at zero.
    counting = f" and {series} > 0" if metric == _WAIT else ""
    return f"max by ({by}) (irate({series}[$window]) and topk by ({by}) (1, timestamp({series})){counting})"


def _of_nodes(metric: str) -> str:
    return _rate(metric, 'id="/"', "$node")


def _of_pods(metric: str) -> str:
    """The pod's own cgroup or, where that series is dropped, its containers. Never both."""
    whole = _rate(metric, 'pod!="",container="",image="",name=""', _POD)
    parts = _rate(metric, 'pod!="",container!="",container!="POD"', f"{_POD}, container")
    return f"{whole} or sum by ({_POD}) ({parts})"


_BUILT_IN = Queries(
    node_usage=_of_nodes(_USE),
    pod_usage=_of_pods(_USE),
    node_waiting=_of_nodes(_WAIT),
    pod_waiting=_of_pods(_WAIT),
    sample_time=f'max by ($node) (timestamp({_USE}{{id="/",$match}})) '
    f'or max by ($node) (timestamp({_USE}{{pod!="",$match}}))',
)


def queries_of(config: PrometheusConfig) -> Queries:
    # A JSON string is a PromQL string too, so a label's value stays a value.
    matchers = (
        f"{name}={json.dumps(text, ensure_ascii=False)}" for name, text in config.match_labels.items()
    )
    values = {"node": config.node_label, "window": f"{config.window:.0f}s", "match": ",".join(matchers)}

    def filled(name: str) -> str:
        given: str | None = getattr(config.queries, name)
        template = getattr(_BUILT_IN, name) if given is None else given
        return re.sub(r"\$(node|window|match)\b", lambda found: values[found[1]], template)

    return Queries(*map(filled, Queries._fields))
