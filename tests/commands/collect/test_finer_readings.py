"""What a source knows better than a Node's spec or a pod's total does, from `collect` to `top`."""

import json
import time

import pytest

from extender.adapters.kube.reports import REPORTS
from extender.sandbox.children import wait_for
from tests.support.inspecting import inspect
from tests.support.monitoring import FakeMetricsServer, http_server, prometheus_program, real_prometheus

QUICK = {"load": {"samplePeriod": "100ms", "ringSize": 2}}
START = time.time() - 20


def exposition(request):
    now = round(time.time(), 3)

    def used(node, cpus, labels):
        series = f'container_cpu_usage_seconds_total{{instance="{node}",{labels}}}'
        return f"{series} {cpus * (now - START)} {now * 1000:.0f}"

    web = 'namespace="default",pod="web"'
    lines = [
        'machine_cpu_cores{instance="oversold"} 16',
        used("oversold", 15.9, 'id="/"'),
        *(f'node_cpu_seconds_total{{instance="exported",cpu="{cpu}",mode="idle"}} 0' for cpu in range(16)),
        used("exported", 15.9, 'id="/"'),
        used("meshed", 2.6, 'id="/"'),
        used("meshed", 2.5, web),
        used("meshed", 0.5, f'{web},container="c0"'),
        used("meshed", 2, f'{web},container="c1"'),
    ]
    return 200, "\n".join([*lines, ""]).encode()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with http_server(exposition) as port:
        job = {"job_name": "a", "honor_labels": True, "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
        with real_prometheus(prometheus_program(), tmp_path_factory.mktemp("prometheus"), job) as url:
            yield url


def test_a_measured_size_outranks_an_advertised_one(cluster, url):
    names = ("oversold", "exported")
    for name in names:
        cluster.add_node(name, 32)
    cluster.plane.start_product("collect", "--source=prometheus", f"--prometheus-url={url}", config=QUICK)
    for name in names:
        wait_for(
            "Hard", lambda n=name: (found := REPORTS.get(cluster.client, n)) and found.status.level == "Hard"
        )
    nodes = json.loads(inspect(cluster, "top", "-ojson").stdout)["nodes"]
    assert [(each["state"], each["pools"][0]["size"]) for each in nodes] == [("contended", 16)] * 2
    assert inspect(cluster, "top").stdout.count(" 99% ") == 2


@pytest.mark.parametrize("source", ["prometheus", "metrics-server"])
def test_the_container_that_is_held_at_its_limit_is_named(cluster, url, source):
    cluster.add_node("meshed")
    resources = {"requests": {"cpu": "100m"}, "limits": {"cpu": "2"}}
    containers = [{"name": name, "image": "none", "resources": resources} for name in ("c0", "c1")]
    cluster.add_pod("web", node="meshed", running_for=600, containers=containers)
    flags = [f"--prometheus-url={url}"]
    if source == "metrics-server":
        server, flags = FakeMetricsServer(cluster), []
        server.nodes, server.pods = {"meshed": "2600m"}, {"web": ["500m", "2"]}
    cluster.plane.start_product("collect", f"--source={source}", *flags, config=QUICK)
    held = "container c1 is held at its limit of 2"
    wait_for("the container's name", lambda: held in inspect(cluster, "top").stdout)
    for subject in (("node", "meshed"), ("pod", "default/web")):
        assert held in inspect(cluster, "explain", *subject).stdout
