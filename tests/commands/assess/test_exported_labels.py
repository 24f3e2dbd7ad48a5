"""One story, scraped with and without `honor_labels`, in a real Prometheus and VictoriaMetrics."""

from functools import cache

import numpy as np
import pytest

from extender.adapters.history.ranges import Ranges
from extender.adapters.history.store import PrometheusHistory
from extender.adapters.sources.prometheus_api import PrometheusApi
from extender.policy.assess.series import Grid
from tests.support.assessing import CAPPED, END, HOG, MINUTES, WEB, assessed, during, story, workloads
from tests.support.history import (
    Series,
    backfill,
    prometheus_on,
    series_of,
    victoria_metrics_with,
    without_honor_labels,
)
from tests.support.monitoring import gateway
from tests.support.values import a_config

STATE, CADVISOR = "kube-state-metrics", "kubelet"
TARGET = {"namespace": "monitoring", "pod": "exporter-0", "container": "exporter", "node": "idle"}


def honored():
    """With no node-exporter, so that the nodes are read from cAdvisor too."""

    def state(metric, value, **labels):
        return Series(f"kube_{metric}", {"job": STATE, **labels}, value)

    pending = {"namespace": "shop", "pod": "web-6d5f7c9b8-zzzzz"}
    hpa = {"namespace": "shop", "horizontalpodautoscaler": "web-hpa"}
    limits = {"namespace": "shop", "limitrange": "caps", "type": "Container", "resource": "cpu"}
    return [
        *(series for series in series_of(story(), root=True) if series.labels["job"] != "node-exporter"),
        state("pod_info", 1, **pending),
        state("pod_container_resource_requests", 3, **pending, container="app", resource="cpu"),
        state("node_spec_taint", 1, node="busy", key="dedicated", effect="NoSchedule"),
        state("node_status_condition", 0, node="busy", condition="Ready", status="true"),
        state("horizontalpodautoscaler_spec_target_metric", 70, **hpa, metric_name="cpu"),
        state("limitrange", 8, **limits, constraint="max"),
    ]


def clashing(state="", cadvisor=""):
    """The labels that each job's target has are given as words."""
    targets = {
        job: {label: TARGET[label] for label in labels.split()}
        for job, labels in ((STATE, state), (CADVISOR, cadvisor))
    }
    return [without_honor_labels(series, **targets[series.labels["job"]]) for series in honored()]


def between(first, stop, found):
    return [series._replace(values=series.values * during(first, stop, 1.0)) for series in found]


def second_job(found):
    return [series._replace(labels=series.labels | {"job": f"{series.labels['job']}-2"}) for series in found]


EVERY, OF_PODS = "namespace pod container node", "namespace pod container"
SCRAPES = {
    "honored": honored(),
    "all-clash": clashing(EVERY, OF_PODS),
    "namespace-clashes": clashing("namespace", "namespace"),
    "node-clashes": clashing("node"),
    "two-jobs": [*honored(), *second_job(clashing(EVERY, OF_PODS))],
    "changed": [
        *between(0, 30, honored()),
        *between(30, 100, clashing(EVERY, OF_PODS)),
        *between(100, 140, clashing("node", "namespace")),
        *between(140, MINUTES, honored()),
    ],
}


def recorded(*names):
    found = (
        series._replace(labels=series.labels | {"case": name}) for name in names for series in SCRAPES[name]
    )
    return [series for series in found if not np.isnan(series.values).all()]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    backfill(folder := tmp_path_factory.mktemp("prometheus"), story(), recorded(*SCRAPES))
    with prometheus_on(folder) as direct, gateway(direct, lambda _, __, forward: forward()) as port:
        yield f"http://127.0.0.1:{port}"


@cache
def facts(url, case):
    """What kube-state-metrics said in the episode and after it, read as `assess` does."""
    config = a_config(collect={"prometheus": {"matchLabels": {"case": case}}}).collect
    api = PrometheusApi(url, config, pytest.fail)
    history = PrometheusHistory(Ranges(api, config.prometheus), [], lambda _: None, pytest.fail)
    history.scan(Grid(END - 35 * 300, 300, 36, 300))
    found = [
        {
            "nodes": history.node_facts(time),
            "hpas": history.autoscalers(time),
            "limit ranges": history.limit_ranges(time),
            "pods": {
                (
                    pod.name,
                    pod.node,
                    pod.workload,
                    *((part.name, str(part.resources)) for part in pod.containers),
                )
                for pod in history.pods_of([WEB, HOG, CAPPED], time)
            },
        }
        for time in (END - 110 * 60, END - 60 * 60, END)
    ]
    api.close()
    return found


@pytest.fixture(scope="module")
def advice(tmp_path_factory):
    @cache
    def advice(url, case):
        where = "--no-cluster", f"--prometheus-url={url}"
        found = assessed(tmp_path_factory.mktemp("assess"), *where, matchLabels={"case": case})
        return {key: found[key] for key in ("episodes", "causes", "sufferers", "changes")}

    return advice


@pytest.mark.parametrize("case", list(SCRAPES)[1:])
def test_nodes_pods_hpas_and_limit_ranges_are_read_as_with_honor_labels(url, case):
    expected = facts(url, "honored")
    assert all(found for at_a_time in expected for found in at_a_time.values())
    assert facts(url, case) == expected


@pytest.mark.parametrize("case", list(SCRAPES)[1:])
def test_the_advice_is_the_same_as_with_honor_labels(url, advice, case):
    expected = advice(url, "honored")
    assert WEB in workloads(expected["changes"])
    assert advice(url, case) == expected


def test_victoria_metrics_gives_the_same_advice_too(advice, tmp_path):
    with victoria_metrics_with(tmp_path, story(), recorded("honored", "all-clash")) as url:
        assert WEB in workloads(advice(url, "honored")["changes"])
        assert advice(url, "all-clash") == advice(url, "honored")
