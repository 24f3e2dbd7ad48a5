"""Conditions, taints, pause, resume and cleanup on a real API server."""

import re

import pytest

from extender.adapters.kube.client import STRATEGIC_PATCH
from extender.adapters.kube.heartbeats import Heartbeat, write_heartbeat
from extender.adapters.kube.incidents import write_incident
from extender.adapters.kube.leadership import leases_path
from extender.adapters.kube.ledger import CONFIG_MAPS
from extender.adapters.kube.node_signals import set_taint
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.peaks import write_peaks
from extender.adapters.kube.reports import REPORTS
from extender.policy.model.node import Taint
from extender.policy.relief.signals import TAINT_KEY
from extender.sandbox.children import wait_for
from tests.support.evicting import MeasuredCluster
from tests.support.placing import peaks_of
from tests.support.recording import an_incident

FOREIGN = {"key": "example.com/other", "effect": "NoSchedule", "timeAdded": "2026-01-01T00:00:00Z"}


@pytest.fixture
def hot(cluster):
    return MeasuredCluster(cluster)


def test_the_condition_is_written_on_change_only_and_an_unknown_node_loses_the_taint(hot):
    hot.client.patch(NODES.path("hot"), {"spec": {"taints": [FOREIGN]}})
    hot.background["hot"] = 10
    hot.start_evict(taint={"effect": "PreferNoSchedule"})
    wait_for("the condition", lambda: hot.condition("hot") == ("True", "SoftCPUPressure"))
    wait_for("the other condition", lambda: hot.condition("cool-1") == ("False", "NoCPUPressure"))
    assert hot.taints("hot") == {FOREIGN["key"]: "NoSchedule", TAINT_KEY: "PreferNoSchedule"}
    assert NODES.get(hot.client, "hot").ready

    hot.wait_for_passes()
    before = hot.client.get(NODES.path("hot"))
    hot.background["hot"] = 12
    hot.wait_for_report("hot", 12)
    hot.wait_for_passes(6)
    assert hot.client.get(NODES.path("hot")) == before

    hot.background["hot"] = 1
    wait_for("it to cool", lambda: hot.condition("hot") == ("False", "NoCPUPressure"))
    hot.wait_for_passes()
    assert TAINT_KEY in hot.taints("hot")

    def turned_unknown():
        hot.client.delete(REPORTS.path("hot"))
        return hot.condition("hot") == ("Unknown", "NoFreshReport")

    hot.nodes.remove("hot")
    wait_for("it to turn unknown", turned_unknown)
    assert hot.client.get(NODES.path("hot"))["spec"]["taints"] == [FOREIGN]


def test_a_taint_that_another_controller_adds_between_our_read_and_write_is_kept(cluster, monkeypatch):
    cluster.add_node("node")
    client, read = cluster.client, cluster.client.get_or_none

    def read_and_lose_the_race(path):
        node = read(path)
        if not node["spec"].get("taints"):
            client.patch(path, {"spec": {"taints": [FOREIGN]}})
        return node

    monkeypatch.setattr(client, "get_or_none", read_and_lose_the_race)
    assert set_taint(client, "node", Taint(TAINT_KEY, "NoSchedule"))
    assert [each.key for each in NODES.get(client, "node").taints] == [FOREIGN["key"], TAINT_KEY]


def test_pause_lifts_taints_and_stops_evictions_until_resume(hot, cluster):
    hot.add_hog("hog", 5)
    hot.background["hot"] = 5
    hot.start_evict(taint={"effect": "NoSchedule"})
    wait_for("the taint", lambda: hot.taints("hot"))

    paused = cluster.run("pause")
    assert (paused.returncode, paused.stderr) == (0, "")
    hot.background["hot"] = 20
    hot.wait_for_blocker("paused")
    wait_for("measuring to go on", lambda: hot.condition("hot") == ("True", "HardCPUPressure"))
    assert hot.taints("hot") == {}
    assert hot.running("hog")

    assert cluster.run("resume").returncode == 0
    hot.wait_for_eviction("hog")


def test_pause_says_so_when_no_evict_has_run_in_the_namespace(cluster):
    assert "give --namespace" in cluster.run("pause").stderr


def test_cleanup_removes_all_that_we_wrote_and_nothing_else(hot, cluster):
    client, leases = hot.client, leases_path(hot.client.namespace)
    hot.add_hog("hog", 5)
    hot.background["hot"] = 20
    client.patch(NODES.path("hot"), {"spec": {"taints": [FOREIGN]}})
    evict = hot.start_evict(taint={"effect": "NoSchedule"})
    hot.wait_for_event("CPUPressureEviction")
    wait_for("the signals", lambda: TAINT_KEY in hot.taints("hot") and hot.condition("hot"))
    evict.terminate()
    cluster.exits.close()
    relieved = {"status": {"conditions": [{"type": "CPUPressureRelieved", "status": "True"}]}}
    client.patch(f"{NODES.path('cool-1')}/status", relieved, STRATEGIC_PATCH)
    write_heartbeat(client, Heartbeat(name="serve-1", written_at=1, started_at=1))
    client.create(leases, {"metadata": {"name": "someone-elses"}})
    client.create(CONFIG_MAPS.path(namespace=client.namespace), {"metadata": {"name": "pressure-extender"}})
    cluster.add_deployment("web", 1, schedulerName="pressure-extender")
    cluster.add_deployment("plain", 1)
    cluster.add_pod("lone", schedulerName="second")

    write_incident(cluster.client, an_incident("earlier"))
    write_peaks(client, peaks_of({"default/ReplicaSet/web": 2}))
    listed = cluster.run("cleanup", "--purge", "--dry-run").stdout
    config = {"eviction": {"schedulerNames": ["second", "default-scheduler"]}}
    result = cluster.run("cleanup", "--purge", config=config)

    assert result.returncode == 0, result.stderr
    counts = re.findall(r"Removed (.+: [1-9]\d*)", result.stdout)
    assert len(counts) == 9
    assert re.findall(r"Would remove (.+: [1-9]\d*)", listed) == counts
    assert {"  hot", "  cool-1: CPUPressureRelieved", "  pressure-extender/serve-1"} < {*listed.splitlines()}
    assert [line.split()[1] for line in result.stdout.splitlines() if "schedulerName:" in line] == [
        "deployment/web",
        "pod/lone",
    ]
    assert hot.taints("hot") == {FOREIGN["key"]: "NoSchedule"}
    assert {kind for node in NODES.list(client) for kind in node.conditions} == {"Ready"}
    assert list(REPORTS.list(client)) == []
    assert [each for each in cluster.events() if each["reason"].startswith("CPUPressure")] == []
    for path, left in (
        (leases, "someone-elses"),
        (CONFIG_MAPS.path(namespace=client.namespace), "pressure-extender"),
    ):
        assert [each["metadata"]["name"] for each in client.get(path)["items"]] == [left]
    assert "Removed taints: 0" in cluster.run("cleanup").stdout
