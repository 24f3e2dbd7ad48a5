"""The built-in queries on a real Prometheus. The series are made up, for layouts that one kubelet lacks."""

import time

import pytest

from extender.adapters.sources.prometheus import Prometheus
from extender.adapters.sources.source import Poll
from extender.errors import ExtenderError
from extender.policy.measure.sources.readings import KnownNode, KnownPod
from extender.sandbox.children import wait_for
from tests.support.monitoring import http_server, prometheus_program, real_prometheus
from tests.support.values import a_config

USE, WAIT = "container_cpu_usage_seconds_total", "container_pressure_cpu_waiting_seconds_total"
ODD = 'a"b\\c} or vector(1) $node'
START = time.time() - 20
NODES = {
    name: KnownNode(name, 4, (f"10.0.0.{index}",))
    for index, name in enumerate(["psi", "zeros", "trimmed", "nan", "lagging", "absent"])
}
PODS = {
    f"default/{name}": KnownPod(name, node, "share", running_since=since)
    for name, node, since in [
        ("web", "psi", START),
        ("bare", "psi", START),
        ("moved", "psi", START),
        ("recreated", "psi", START + 3600),
        ("plain", "zeros", START),
        ("restarted", "trimmed", START),
    ]
}


def exposition(request):
    now = round(time.time(), 3)

    def series(metric, instance, rate, pod="", at=now, **labels):
        labels |= {"instance": instance, "node": "other", "namespace": pod and "default", "pod": pod}
        text = ",".join(f'{name}="{value}"' for name, value in labels.items())
        return f"{metric}{{{text}}} {rate * (at - START)} {at * 1000:.0f}\n"

    lines = [
        series(USE, "10.0.0.0:10250", 3.9, id="/"),
        series(USE, "psi", 3.9, id="/"),
        series(USE, "psi", 3.5, id="/kubepods"),
        series(USE, "psi", 3.0, "web", id="/kubepods/web"),
        series(USE, "psi", 0.0, "web", image="pause", name="0"),
        series(USE, "psi", 2.0, "web", container="app", image="app"),
        series(USE, "psi", 1.0, "web", container="proxy", image="proxy"),
        series(USE, "10.0.0.0:10250", 0.25, "bare", container="app"),
        series(WAIT, "10.0.0.0:10250", 0.5, "bare", container="app"),
        series(USE, "psi", 0.5, "recreated"),
        series(USE, "psi", 0.5, "deleted"),
        series(WAIT, "psi", 0.9, id="/"),
        series(WAIT, "psi", 0.7, "web"),
        series(USE, "10.0.0.1", 1.0, id="/"),
        series(USE, "10.0.0.1", 0.5, "plain"),
        series(USE, "10.0.0.1", 2.0, "moved"),
        series(WAIT, "10.0.0.1", 0.0, id="/"),
        series(WAIT, "10.0.0.1", 0.0, "plain"),
        series(USE, "trimmed", 3.0, "restarted", container="app", name="old", at=now - 10),
        series(USE, "trimmed", 1.0, "restarted", container="app", name="new"),
        series(USE, "trimmed", 0.25, "restarted", container="proxy"),
        series(USE, "trimmed", 0.1, "restarted", container="POD"),
        series(USE, "nan", float("nan"), id="/"),
        series(USE, "lagging", 1.0, id="/", at=now - 15),
        series(USE, "10.9.9.9:10250", 1.0, id="/"),
    ]
    return 200, "".join(lines).encode()


def read(url, wanted=lambda *_: True, nodes=NODES, **keys):
    config, complaints = a_config(collect={"prometheus": keys}).collect, []
    return Prometheus(config, url).read(Poll(config, nodes, PODS, wanted, complaints.append)), complaints


def usages(reading):
    return {uid: round(each.usage, 2) for uid, each in reading.pods.items()}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Several jobs scrape the same series, as two charts in one cluster do. One does not honor labels."""
    with http_server(exposition) as port:
        jobs = [
            {
                "job_name": name,
                "honor_labels": True,
                "static_configs": [{"targets": [f"127.0.0.1:{port}"], "labels": {"cluster": cluster}}],
            }
            for name, cluster in (("first", ODD), ("second", "plain"))
        ]
        own = {"cluster": "clashing", "namespace": "monitoring", "pod": "cadvisor-0", "container": "cadvisor"}
        jobs.append(
            {
                "job_name": "third",
                "static_configs": [{"targets": [f"127.0.0.1:{port}"], "labels": own}],
                # One target stands in for all nodes.
                "metric_relabel_configs": [
                    {"source_labels": ["exported_instance"], "target_label": "instance"}
                ],
            }
        )
        with real_prometheus(prometheus_program(), tmp_path_factory.mktemp("prometheus"), *jobs) as url:
            for cluster in (ODD, "plain", "clashing"):
                wait_for("two scrapes", lambda c=cluster: "psi" in read(url, matchLabels={"cluster": c})[0])
            yield url


def test_a_node_is_counted_once_with_the_pods_that_are_on_it_now(url):
    reading = read(url)[0]["psi"]
    assert (reading.usage, reading.waiting) == pytest.approx((3.9, 0.9), abs=0.01)
    assert usages(reading) == {"web": 3, "bare": 0.25}
    assert reading.pods["bare"].waiting == pytest.approx(0.5, abs=0.01)
    assert reading.pods["web"].waiting == pytest.approx(0.7, abs=0.01)


def test_pods_are_found_where_the_targets_labels_have_displaced_their_own(url):
    readings = read(url, matchLabels={"cluster": "clashing", "namespace": "monitoring"})[0]
    assert usages(readings["psi"]) == {"web": 3, "bare": 0.25}
    assert usages(readings["trimmed"]) == {"restarted": 1.25}
    assert readings["psi"].pods["web"].waiting == pytest.approx(0.7, abs=0.01)


def test_psi_that_stays_at_zero_is_no_psi(url):
    reading = read(url)[0]["zeros"]
    assert (usages(reading), reading.waiting, reading.pods["plain"].waiting) == ({"plain": 0.5}, None, None)


@pytest.mark.parametrize("silent_nodes", [0, 50, 600])
def test_where_only_container_series_are_kept_the_newest_of_each_is_summed(url, silent_nodes):
    silent = {f"silent-{index}": KnownNode("", 4, ("fd00::1", 'a"(\\[')) for index in range(silent_nodes)}
    reading = read(url, nodes=NODES | silent)[0]["trimmed"]
    assert (reading.usage, usages(reading)) == (None, {"restarted": 1.25})


def test_nodes_with_nan_or_no_series_get_no_reading_and_strangers_are_named(url):
    readings, complaints = read(url)
    assert set(readings) == {"psi", "zeros", "trimmed", "lagging"}
    assert any("instance='10.9.9.9:10250'" in each for each in complaints)
    assert any("window must span two scrapes" in each for each in complaints)


def test_a_readings_time_is_that_of_its_series_not_of_the_query(url):
    times = {}
    assert read(url, wanted=times.__setitem__)[0] == {}
    assert START < times["lagging"] < time.time() - 14.9


@pytest.mark.parametrize("keys", [{"nodeLabel": "node"}, {"matchLabels": {"cluster": "another"}}])
def test_labels_that_match_no_node_give_nothing_and_say_so(url, keys):
    readings, complaints = read(url, **keys)
    assert readings == {}
    assert any("no CPU series whose label" in each for each in complaints)


def test_queries_and_the_node_label_can_be_replaced(url):
    queries = {
        "nodeUsage": 'label_replace(vector(2.5), "$node", "absent", "", "")',
        "podUsage": "",
        "nodeWaiting": "",
    }
    reading = read(url, nodeLabel="host", queries=queries)[0]["absent"]
    assert (reading.usage, reading.waiting, reading.pods) == (2.5, None, {})


@pytest.mark.parametrize(
    ("queries", "cause"),
    [
        ({"nodeUsage": "sum("}, r"nodeUsage is HTTP 400: .*parse error"),
        ({"nodeUsage": "1"}, "nodeUsage is a scalar, not an instant vector"),
        ({"nodeWaiting": "up[1m]"}, "nodeWaiting is a matrix"),
    ],
)
def test_a_bad_query_fails_the_poll_by_name(url, queries, cause):
    with pytest.raises(ExtenderError, match=cause):
        read(url, queries=queries)


def test_nodes_are_still_read_when_the_query_for_pods_fails(url):
    readings, complaints = read(url, queries={"podUsage": "sum("})
    assert {name: each.pods for name, each in readings.items()} == {"psi": {}, "zeros": {}, "lagging": {}}
    assert any("reports will list no pods" in each for each in complaints)
