"""The dashboard's and the alerts' queries, on a real Prometheus that scrapes every real process."""

import json
import re
from pathlib import Path

import pytest
import urllib3
import yaml

from extender.sandbox.children import free_port, wait_for
from tests.support.evicting import HotCluster
from tests.support.extender import Extender
from tests.support.fake_cgroups import FakeKernel
from tests.support.inspecting import add_contended_node
from tests.support.monitoring import FakeMetricsServer, prometheus_program, real_prometheus
from tests.support.wire import pod_object

ROOT = Path(__file__).parents[2]
PANELS = json.loads((ROOT / "monitoring/dashboard.json").read_text())["panels"]
GROUPS = yaml.safe_load((ROOT / "monitoring/alerts.yaml").read_text())["groups"]
ALERTS = {rule["alert"]: rule["expr"] for group in GROUPS for rule in group["rules"]}
VARIABLES = {"$__rate_interval": "10m", "$__interval": "10m", "$__range_s": "600", "$__range": "10m"}

EVERY_PROCESS = "info config_valid config_reloads_total watch_current failed_passes_total"
PRODUCER = "pool_load pool_size pool_bound load_collections_total reports_published_total"
EVICTOR = "nodes evictions_total would_be_evictions_total eviction_blockers eviction_budget_left"
EXPORTS = {
    "agent": PRODUCER,
    "collect": f"{PRODUCER} thresholds_met_total",
    "serve": "nodes request_seconds_bucket decisions_total refused_nodes_total",
    "evict": EVICTOR,
    "dry-run": EVICTOR,
}


@pytest.fixture
def hot(cluster):
    return HotCluster(cluster, nodes=("real", "rehearsal", "cool-1", "cool-2", "cool-3"))


@pytest.fixture
def serve(cluster):
    return Extender(cluster, ready=False)


@pytest.fixture
def query(cluster, hot, serve, tmp_path):
    """Each evictor may touch only the pods of its own node."""
    ports = {"serve": serve.metrics_port}

    def start(job, *arguments, **config):
        ports[job] = free_port()
        config["load"] = {"samplePeriod": "0.3s", "ringSize": 2}
        cluster.plane.start_product(*arguments, f"--metrics-bind=127.0.0.1:{ports[job]}", config=config)

    kernel = FakeKernel(tmp_path)
    kernel.cgroup("kubepods", cpus="0-1")
    kernel.memory("", 2**30)
    FakeMetricsServer(cluster).nodes = {"metered": "7"}
    for name in ("measured", "metered"):
        cluster.add_node(name)
    start("agent", "agent", "--node=measured", f"--cgroup-root={kernel.root}")
    start("collect", "collect", "--source=metrics-server", placement={"namespaces": ["a,b"]})
    for job, flags, app in (("evict", (), "real"), ("dry-run", ("--dry-run",), "rehearsal")):
        start(
            job,
            "evict",
            *flags,
            eviction={"scope": {"labels": {"app": app}}, "breaker": {"maxHotShare": 1}, "minPodAge": "0s"},
        )
    jobs = [
        {"job_name": job, "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
        for job, port in ports.items()
    ]
    with real_prometheus(prometheus_program(), tmp_path, *jobs) as url:

        def query(promql):
            promql = promql.replace(":$__interval]", ":1s]")
            for name, value in VARIABLES.items():
                promql = promql.replace(name, value)
            reply = urllib3.request("GET", f"{url}/api/v1/query", fields={"query": promql}, timeout=60).json()
            assert reply["status"] == "success", (promql, reply)
            return [each for each in reply["data"]["result"] if each["value"][1] != "NaN"]

        yield query


def test_every_query_finds_its_series_and_a_dry_run_can_be_reviewed(hot, serve, query):
    wait_for("both evictors to lead", lambda: query("sum(pressure_extender_evict_leader) == 2"), 180)
    for node in ("real", "rehearsal"):
        hot.background[node] = 12
        hot.add_hog(node, 5, node=node)
    hot.wait_for_eviction("real")
    add_contended_node(hot.cluster, "contended", hog=(None, 1, 7, 16), web=(None, 0.5, 1, 64))
    charted = {target["expr"]: panel["title"] for panel in PANELS for target in panel.get("targets", ())}
    selectors = {
        each for promql in ALERTS.values() for each in re.findall(r"pressure_extender_\w+(?:{.*?})?", promql)
    }
    exports = {
        f'pressure_extender_{name}{{job="{job}"}}'
        for job, names in EXPORTS.items()
        for name in f"{EVERY_PROCESS} {names}".split()
    }
    rising = [f"{promql} > 0" for promql, title in charted.items() if title == "Would-be evictions"]
    empty = {
        *charted,
        *selectors,
        *exports,
        *rising,
        'pressure_extender_eviction_blockers{job="dry-run"} > 0',
    }

    def all_answer():
        serve.scores(pod_object("new"), serve.passed(pod_object("new"), hot.nodes))
        empty.difference_update([promql for promql in empty if query(promql)])
        return not empty

    try:
        wait_for("every query to have an answer", all_answer, 120, interval=0.5)
    finally:
        print("Still empty:", *empty, sep="\n")

    def pending():
        """A starved machine may really be slow, and really fail a pass."""
        names = {name.removeprefix("PressureExtender") for name, promql in ALERTS.items() if query(promql)}
        return names - {"ServeSlow", "ServeUndecided", "LoopFailing"}

    wait_for("two alerts, and no other", lambda: pending() == {"NodesStayHard", "ScopeMistyped"})

    everything = [each["metric"] for each in query('{__name__=~"pressure_extender_.+"}')]
    names = {*hot.nodes, "measured", "metered", "new", "default"}
    assert not names & {value for labels in everything for value in labels.values()}, "labels must be bounded"
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    families = {
        re.sub(r"^pressure_extender_|_(total|created|bucket|count|sum)$", "", each["__name__"])
        for each in everything
    }
    assert {name for name in families if not re.search(rf"`(pressure_extender_)?{name}", manual)} == set()
