"""The built-in queries on a real Prometheus that is set up as the common charts do it."""

import random
import time

import pytest

from extender.adapters.sources.prometheus import Prometheus
from extender.adapters.sources.source import Poll
from extender.policy.measure.sources.estimate import sample_of, with_memory
from extender.policy.measure.sources.readings import KnownNode, KnownPod
from extender.sandbox.children import wait_for
from tests.support.monitoring import gateway, http_server, prometheus_program, real_prometheus
from tests.support.values import a_config

USE, WAIT = "container_cpu_usage_seconds_total", "container_pressure_cpu_waiting_seconds_total"
NAMES = ["stack", "named", "stopped", "google", "stale", "exact", "stepped", "rebooted"]
NODES = {name: KnownNode(name, 8, (f"10.0.0.{index}",)) for index, name in enumerate(NAMES)}
PODS = {f"default/{name}": KnownPod(name, name, "share") for name in NAMES}
PODS["default/young"] = KnownPod("young", "stale", "share")
# For each of two CPUs. Guest time is a part of user time.
MODES = {"user": 0.4, "guest": 0.3, "system": 0.1, "softirq": 0.05, "steal": 0.05, "iowait": 0.2, "idle": 0.2}


def history(now):
    """Five minutes of scrapes, 10 s apart, for Prometheus to take in at once."""
    lines, rng = [], random.Random(0)

    def series(metric, instance, value, ages=range(300, -1, -10), job="kubelet", **labels):
        """`value` is given the seconds since the first scrape."""
        labels |= {"instance": instance, "job": job}
        text = ",".join(f'{name}="{each}"' for name, each in labels.items())
        lines.extend(f"{metric}{{{text}}} {value(300 - age)} {(now - age) * 1000}\n" for age in ages)

    def pod(name):
        return {"namespace": "default", "pod": name}

    def exporter(instance, scale=1, last=0, **labels):
        for cpu in (0, 1):
            for mode, rate in MODES.items():
                ages, rate = range(270 + last, last - 1, -30), rate * scale
                series("node_cpu_seconds_total", instance, rate.__mul__, ages, cpu=cpu, mode=mode, **labels)

    def late(rate):
        """cAdvisor's value is up to 15 s old, and at the last scrape it has not moved."""
        return lambda at: rate * (20 + (280 if at >= 290 else at - rng.uniform(0, 15)))

    for name, instance in (("stack", "10.0.0.0:10250"), ("named", "named"), ("stopped", "stopped")):
        series(USE, instance, lambda at: 0.5 * at, node=name, **pod(name))
    exporter("10.0.0.0:9100", job="first")
    exporter("10.0.0.0:9100", job="second")
    exporter("10.0.0.0:9100", scale=3, last=60, job="replaced")
    exporter("named")
    exporter("stopped", last=120)
    exporter("10.9.9.9:9100")
    series(USE, "google:metrics/cadvisor", lambda at: 2 * at, id="/")
    series(USE, "google:cadvisor", lambda at: at, container="app", **pod("google"))
    for name in ("stale", "exact", "rebooted"):
        series("up", name, lambda _: 1)
    for name in ("stale", "exact"):
        series(USE, name, late(4), id="/")
        series(USE, name, late(2), **pod(name))
        series(WAIT, name, late(0.5), **pod(name))
    series(USE, "stale", lambda at: at - 270, (20, 10, 0), **pod("young"))
    series(USE, "rebooted", lambda at: 4 * (at % 280), id="/")
    exporter("exact")
    series("up", "stepped", lambda _: 1, range(297, 0, -10))
    series(USE, "stepped", lambda at: at + 5 * max(0, at - 290), id="/")
    memory_history(series, pod)
    return "".join(lines).encode()


def memory_history(series, pod):
    memory = "container_memory_working_set_bytes"
    series(memory, "google:cadvisor", lambda _: 900, id="/")
    for container, amount in (("", 300), ("app", 280)):
        series(
            memory, "google:cadvisor", lambda _, amount=amount: amount, container=container, **pod("google")
        )
    for name, instance in (("stack", "10.0.0.0:10250"), ("stopped", "stopped")):
        for container, job in (("app", "first"), ("app", "second"), ("proxy", "first")):
            series(memory, instance, lambda _: 100, job=job, container=container, **pod(name))
    for pages in ("Active_anon", "Inactive_anon", "Active_file", "Unevictable", "Inactive_file", "Active"):
        for job in ("first", "second"):
            series(f"node_memory_{pages}_bytes", "10.0.0.0:9100", lambda _: 150, job=job)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    start = time.time()
    body = history(int(start))

    def answer(request):
        if request.path == "/live":
            return 200, f'{USE}{{id="/"}} 7 {start * 1000:.0f}\n'.encode()
        return 200, body

    with http_server(answer) as port:
        target = {"targets": [f"127.0.0.1:{port}"]}
        jobs = [
            {"job_name": "history", "honor_labels": True, "static_configs": [target]},
            {
                "job_name": "live",
                "metrics_path": "/live",
                "honor_timestamps": False,
                "static_configs": [target | {"labels": {"instance": "live"}}],
            },
        ]
        with real_prometheus(prometheus_program(), tmp_path_factory.mktemp("prometheus"), *jobs) as url:
            wait_for("the history", lambda: read(url, "stepped"))
            yield url


def read(url, name, complain=lambda _: None, others=(), **keys):
    config = a_config(collect={"prometheus": keys}).collect
    nodes = {each: NODES.get(each, KnownNode("", 8)) for each in (name, *others)}
    return Prometheus(config, url).read(Poll(config, nodes, PODS, lambda *_: True, complain)).get(name)


@pytest.mark.parametrize("label", ["instance", "node"])
@pytest.mark.parametrize("name", ["stack", "named"])
@pytest.mark.parametrize("others", [0, 600])
def test_without_the_root_cgroup_the_newest_node_exporter_gives_the_total(url, name, label, others):
    reading = read(url, name, others=map(str, range(others)), nodeLabel=label)
    assert (reading.usage, reading.pods[name].usage) == pytest.approx((1.2, 0.5))


def test_an_exporter_that_has_stopped_leaves_the_pods_sum(url):
    reading = read(url, "stopped")
    assert (reading.usage, reading.pods["stopped"].usage) == (None, 0.5)


def test_a_users_query_for_the_node_is_not_second_guessed(url):
    assert read(url, "stack", queries={"nodeUsage": ""}).usage is None
    assert read(url, "exact", queries={"nodeUsage": f'irate({USE}{{id="/"}}[$window])'}).usage == 0


def test_googles_instances_are_nodes(url):
    reading = read(url, "google")
    assert (reading.usage, reading.pods["google"].usage) == (2, 1)


def test_values_that_have_lost_their_timestamps_give_a_steady_rate(url):
    reading = read(url, "stale")
    pod, young = reading.pods["stale"], reading.pods["young"]
    assert (reading.usage, pod.usage, pod.waiting, young.usage) == pytest.approx((4, 2, 0.5, 1), rel=0.15)


def test_node_exporter_beats_a_smoothed_rate(url):
    assert read(url, "exact").usage == pytest.approx(1.2)


def test_no_line_is_fitted_across_a_reset(url):
    assert read(url, "rebooted") is None


def test_with_true_timestamps_a_step_shows_in_full_at_the_next_scrape(url):
    assert read(url, "stepped").usage == 6


def test_a_real_scrape_that_discards_timestamps_is_recognized(url, caplog):
    caplog.set_level("DEBUG")
    wait_for("two scrapes", lambda: read(url, "live"))
    assert "deriv(" in caplog.text


@pytest.mark.parametrize(
    ("name", "node", "pod"), [("google", 900, 300), ("stack", 600, 200), ("stopped", 200, 200)]
)
def test_a_nodes_memory_is_its_root_cgroups_or_its_exporters_or_its_pods(url, name, node, pod):
    reading = read(url, name)
    sample = with_memory(sample_of(reading, 8, "prometheus", ()), reading, 1000)
    assert (sample.memory.working_set, sample.working_sets) == (node, {name: pod})


def test_a_store_that_takes_only_exact_names_gives_the_same_readings(url):
    with gateway(url, lambda request, query, forward: forward()) as port:
        complaints = []
        assert read(f"http://127.0.0.1:{port}", "stack", complaints.append).working_set == 600
    assert not [each for each in complaints if "HTTP" in each]


def test_a_part_of_a_sum_is_no_reading(url):
    def partial(request, query, forward):
        status, reply = forward()
        return status, reply | {"isPartial": True}

    with gateway(url, partial) as port:
        assert read(f"http://127.0.0.1:{port}", "stack").usage is None
        whole_node = read(f"http://127.0.0.1:{port}", "google")
    assert (whole_node.usage, whole_node.pods) == (2, {})


def test_a_failed_query_for_memory_costs_no_cpu_reading(url):
    complaints = []
    assert read(url, "google", complaints.append, queries={"nodeMemory": "("}).usage == 2
    assert any("reports will lack memory" in each for each in complaints)
