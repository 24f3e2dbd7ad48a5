"""The `evict` process on a real API server."""

import random
import signal
import time

import pytest

from extender.adapters.kube.ledger import CONFIG_MAPS, DRY_RUN_LEDGER_NAME, LEDGER_NAME
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.pods import PODS
from extender.policy.relief.ledger import State
from extender.sandbox.children import wait_for
from tests.support.evicting import MeasuredCluster


@pytest.fixture
def hot(cluster):
    return MeasuredCluster(cluster)


def test_soft_pressure_evicts_nothing_and_hard_pressure_evicts_with_the_configured_grace(hot):
    hot.add_hog("hog", 6, terminationGracePeriodSeconds=300)
    hot.background["hot"] = 4
    evict = hot.start_evict(gracePeriodSeconds=7)
    wait_for("the condition", lambda: hot.condition("hot") == ("True", "SoftCPUPressure"))
    hot.wait_for_passes()
    assert hot.running("hog")

    hot.background["hot"] = 10
    hot.wait_for_eviction("hog")
    assert hot.client.get(PODS.path("hog", "default"))["metadata"]["deletionGracePeriodSeconds"] == 7
    assert evict.terminate() == 0


def test_a_dry_run_keeps_budgets_of_its_own_and_touches_no_pod_and_no_node(hot, cluster):
    for app in ("first", "second"):
        hot.add_hog(app, 5)
    hot.background["hot"] = 20
    hot.wait_for_report("hot", 30)
    versions = [node["metadata"]["resourceVersion"] for node in hot.client.get(NODES.path())["items"]]
    hot.start_evict("--dry-run", coolDown="0s", budgets={"cluster": 1}, taint={"effect": "NoSchedule"})

    hot.wait_for_event("CPUPressureDryRun", "would evict default/first")
    hot.wait_for_blocker("cluster-budget")
    assert hot.metric("would_be_evictions_total") == 1
    assert hot.metric("eviction_blockers", reason="cluster-budget") == 1
    assert [each.state for each in hot.ledger(DRY_RUN_LEDGER_NAME).moves] == [State.REHEARSED]
    assert hot.ledger().moves == []
    assert hot.running("first")
    assert versions == [node["metadata"]["resourceVersion"] for node in hot.client.get(NODES.path())["items"]]

    hot.start_evict(budgets={"cluster": 1})
    hot.wait_for_eviction("first")


def test_a_node_that_is_left_alone_gets_one_event_whose_count_a_restart_raises(hot, cluster):
    hot.add_hog("agent", 20, owner="DaemonSet/agent")
    hot.add_hog("bare", 20, owner=None)
    hot.wait_for_report("hot", 40)
    evict = hot.start_evict()
    hot.wait_for_blocker("default/agent (load 20.0): daemonset", "default/bare (load 20.0): bare-pod")
    hot.wait_for_passes()
    assert [each["count"] for each in cluster.events("CPUPressureBlocked")] == [1]
    assert evict.log().count("Evicting nothing from hot") == 1

    evict.terminate()
    hot.start_evict()
    wait_for("the count", lambda: [each["count"] for each in cluster.events("CPUPressureBlocked")] == [2])


def test_killing_the_leader_at_random_moments_never_doubles_an_eviction(hot):
    apps = ("first", "second", "third")
    for app in apps:
        hot.add_hog(app, 5)
    hot.background["hot"] = 20
    chance = random.Random(4)
    for _ in range(3):
        evict = hot.start_evict()
        evict.wait_until("the lead", lambda evict=evict: "watching for hard pressure" in evict.log())
        time.sleep(chance.uniform(0, 0.1))
        evict.kill()
        hot.expire_lease()

    hot.start_evict()
    hot.wait_for_blocker("cool-down")
    hot.wait_for_passes()
    # None, if the first leader died between its intent and its call.
    assert sum(not hot.running(app) for app in apps) <= 1
    assert len(hot.ledger().moves) == 1


def test_a_standby_takes_over_from_a_frozen_leader_which_evicts_nothing_on_waking(hot):
    leader = hot.start_evict(coolDown="0s")
    leader.wait_until("the lead", lambda: "watching for hard pressure" in leader.log())
    standby = hot.start_evict()
    standby.wait_until("standing by", lambda: "standing by" in standby.log())
    leader.send(signal.SIGSTOP)
    for app in ("first", "second"):
        hot.add_hog(app, 5)
    hot.background["hot"] = 20

    hot.wait_for_eviction("first")
    standby.wait_until("its log line", lambda: "Evicted default/first" in standby.log())
    leader.send(signal.SIGCONT)
    leader.wait_until("it to stand down", lambda: "standing by" in leader.log().rpartition("watching for")[2])
    hot.wait_for_passes()
    assert hot.running("second")
    assert "Evicted" not in leader.log()


def test_a_corrupt_or_newer_ledger_stops_evictions_and_is_not_overwritten(hot, cluster):
    path = CONFIG_MAPS.path(LEDGER_NAME, hot.client.namespace)
    body = {"metadata": {"name": LEDGER_NAME}, "data": {"version": "1", "ledger": '{"evictions": [{'}}
    hot.client.create_own(CONFIG_MAPS.path(namespace=hot.client.namespace), body)
    hot.add_hog("hog", 5)
    hot.background["hot"] = 20
    evict = hot.start_evict()
    hot.wait_for_blocker("ledger-unreadable", "is corrupt")

    newer = hot.client.patch(path, {"data": {"version": "3", "ledger": "{}"}})
    evict.wait_until("the complaint", lambda: "has version '3'" in evict.log())
    hot.wait_for_passes()
    assert hot.client.get(path) == newer
    assert hot.running("hog")
    assert hot.metric("ledger_unreadable") == 1

    hot.client.delete(path)
    hot.wait_for_eviction("hog")


def test_a_volumes_zone_and_a_local_volume_are_read_from_the_cluster(hot):
    zone = "topology.kubernetes.io/zone"
    hot.client.patch(NODES.path("hot"), {"metadata": {"labels": {zone: "a"}}})
    in_zone = {
        "required": {
            "nodeSelectorTerms": [{"matchExpressions": [{"key": zone, "operator": "In", "values": ["a"]}]}]
        }
    }
    disk = {"csi": {"driver": "disks.example.com", "volumeHandle": "1"}}
    room = {"accessModes": ["ReadWriteOnce"]}
    for app, labels, spec in (
        ("zonal", {}, {**disk, "nodeAffinity": in_zone}),
        ("labelled", {zone: "b__c"}, disk),
        ("local", {}, {"local": {"path": "/data"}, "nodeAffinity": in_zone}),
    ):
        volume = {
            "metadata": {"name": app, "labels": labels},
            "spec": {**room, **spec, "capacity": {"storage": "1Gi"}},
        }
        claim = {**room, "volumeName": app, "resources": {"requests": {"storage": "1Gi"}}}
        hot.client.create("/api/v1/persistentvolumes", volume)
        hot.client.create(
            "/api/v1/namespaces/default/persistentvolumeclaims", {"metadata": {"name": app}, "spec": claim}
        )
        hot.add_hog(app, 6, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": app}}])
    hot.wait_for_report("hot", 18)
    hot.start_evict()

    hot.wait_for_blocker(
        "2 are outside the topology of volume zonal",
        "2 are outside the topology of volume labelled",
        "default/local (load 6.0): local-volume",
    )
    hot.client.patch(NODES.path("cool-1"), {"metadata": {"labels": {zone: "c"}}})
    hot.wait_for_event("CPUPressureEviction", "Evicted default/labelled", "cool-1 has room")
