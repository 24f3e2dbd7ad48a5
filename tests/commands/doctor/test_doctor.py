import json
import time

import pytest

from extender.adapters.kube.events import Event, Subject, record_event
from extender.adapters.kube.leadership import leases_path, micro_time
from extender.adapters.kube.leases import DRY_RUN_LEASE_NAME, LEASE_NAME
from extender.adapters.kube.ledger import CONFIG_MAPS, LEDGER_NAME, set_paused
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.reports import REPORTS
from extender.policy.model.node import SHIELD_ANNOTATION
from extender.policy.model.pod import RELEASED_ANNOTATION
from extender.policy.placement.shadow import ShadowSummary
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import CRDS
from tests.support.inspecting import (
    ANY_AGE,
    add_heartbeat,
    add_varied_nodes,
    backdate_report,
    inspect,
    inspect_json,
    words,
)
from tests.support.monitoring import FakeMetricsServer, http_server


def findings(cluster, check, *flags, **options):
    """One line for each, starting with its status."""
    found = inspect_json(cluster, "doctor", *flags, **options)["findings"]
    assert all(result["fix"] for result in found if result["status"] in ("warn", "fail"))
    return "\n".join(
        f"{result['status']}: {result['message']}" for result in found if result["check"] == check
    )


def add_lease(cluster, name, age):
    spec = {
        "holderIdentity": "someone",
        "leaseDurationSeconds": 120,
        "renewTime": micro_time(time.time() - age),
    }
    cluster.client.create_own(
        leases_path(cluster.client.namespace), {"metadata": {"name": name}, "spec": spec}
    )


def test_with_nothing_deployed_it_fails_on_coverage_and_says_what_to_apply(cluster):
    cluster.add_node("a")
    result = inspect(cluster, "doctor")
    assert result.exit_code == 1
    assert "FAIL coverage 0 of 1 node with a fresh report; unknown: a fix: run the agent" in words(
        result.stdout
    )
    assert "1 failure, 1 warning." in result.stdout


def test_it_names_the_kinds_of_workload_that_no_enabled_action_could_help(cluster):
    add_varied_nodes(cluster)
    cluster.add_pod("idle", node="calm", owner="Job/idle", cpu=None, running_for=900)

    def helpless(*actions):
        found = inspect_json(cluster, "doctor", config={"eviction": {"actions": actions}})["findings"]
        return {
            result["message"].split(" of kind ")[1]: result["fix"]
            for result in found
            if result["check"] == "helpless"
        }

    job = "Job (default/Job/idle): a job would lose its work (job)"
    stateful = "StatefulSet (default/StatefulSet/db): no other replica could stand in for it (only-replica)"
    assert helpless("evict")[stateful] == "add boost to eviction.actions"
    assert "ReplicaSet" not in " ".join(helpless("evict"))
    assert helpless("evict", "boost")[job] == "give each a CPU request that covers what it needs"
    assert stateful not in helpless("evict", "boost")


def test_warnings_do_not_fail_it_and_pods_are_counted_by_blocker(cluster):
    add_varied_nodes(cluster)
    result = inspect(cluster, "doctor", config=ANY_AGE)
    assert result.exit_code == 0
    assert "WARN coverage 4 of 5 nodes" in words(result.stdout)
    assert "2 of 5 pods (40%) could be evicted" in result.stdout
    blockers = {"bare-pod": 2, "daemonset": 1, "only-replica": 1}
    assert inspect_json(cluster, "doctor", config=ANY_AGE)["pods"] == {
        "pods": 6,
        "evictable": 2,
        "blockers": blockers,
        "leftOut": {"daemonset": 1},
        "toFix": {"bare-pod": 2, "only-replica": 1},
    }
    other = {"eviction": {"schedulerNames": ["other"], "minPodAge": "0s"}}
    assert "ok: 2 of 5 pods" in findings(cluster, "evictable", config=other)
    other["eviction"]["actions"] = ["evict"]
    assert "warn: 0 of 5 pods" in findings(cluster, "evictable", config=other)
    other["eviction"]["taint"] = {"effect": "NoSchedule"}
    assert "ok: 2 of 5 pods" in findings(cluster, "evictable", config=other)


def test_an_only_replica_counts_as_movable_where_surge_can_move_it(cluster):
    def to_fix(*actions):
        config = {"eviction": {"actions": list(actions), "minPodAge": "0s"}}
        return inspect_json(cluster, "doctor", config=config)["pods"]["toFix"]

    cluster.add_node("a")
    for name, strategy in (("web", {}), ("held", {"type": "Recreate", "rollingUpdate": None})):
        path = f"/apis/apps/v1/namespaces/default/deployments/{name}"
        cluster.add_deployment(name, 1)
        generation = cluster.client.patch(path, {"spec": {"strategy": strategy}})["metadata"]["generation"]
        status = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 1)
        cluster.client.patch(f"{path}/status", {"status": status | {"observedGeneration": generation}})
        labels = {"app": name, "pod-template-hash": "abc"}
        cluster.add_pod(name, node="a", running_for=900, owner=f"ReplicaSet/{name}-abc", labels=labels)

    assert to_fix("evict") == {"only-replica": 2}
    assert to_fix("evict", "surge") == {"only-replica": 1, "cannot-surge": 1}
    assert to_fix("surge") == {"only-replica": 1, "cannot-surge": 1, "disabled": 1}


def test_boost_is_warned_of_where_pods_cannot_be_resized(cluster, monkeypatch):
    boost = {"nodeGroups": [{"name": "a", "selector": {}, "eviction": {"actions": ["boost"]}}]}
    monkeypatch.setattr("extender.adapters.kube.snapshots.serves_resize", lambda _: True)
    assert findings(cluster, "actions", config=boost) == ""
    monkeypatch.setattr("extender.adapters.kube.snapshots.serves_resize", lambda _: False)
    assert findings(cluster, "actions").startswith("info: boost is passed over, as")
    assert findings(cluster, "actions", config=boost).startswith("warn: boost is on, but")


def test_it_names_a_released_pod_that_lingers_and_a_shield_that_lasts(cluster):
    for name, since in (("old", int(time.time()) - 3 * 3600), ("new", int(time.time()))):
        shield = json.dumps({"workload": f"default/Deployment/{name}", "since": since})
        cluster.add_node(name)
        cluster.client.patch(NODES.path(name), {"metadata": {"annotations": {SHIELD_ANNOTATION: shield}}})
        uid = cluster.add_pod(name, node=name, running_for=4 * 3600)
        release = json.dumps({"uid": uid, "deployment": name, "hash": "abc", "at": since, "replicas": 1})
        marked = {"metadata": {"annotations": {RELEASED_ANNOTATION: release}}}
        cluster.client.patch(PODS.path(name, "default"), marked)

    said = findings(cluster, "actions")

    assert "default/old was released from its ReplicaSet 3h ago" in said
    assert "old has been shielded for 3h, as default/Deployment/old uses CPU" in said
    assert said.count("was released") == said.count("has been shielded") == 1


def test_pods_that_need_no_fix_get_no_advice_and_do_not_lower_the_share(cluster):
    def add(name, running_for=900, **options):
        cluster.add_pod(name, node="a", running_for=running_for, **options)

    cluster.add_node("a")
    cluster.add_namespace("pressure-extender")
    host = {"volumes": [{"name": "host", "hostPath": {"path": "/sys"}}]}
    agent = {"name": "agent", "image": "pressure-extender", "args": ["agent"]}
    add("agent", namespace="pressure-extender", owner="DaemonSet/agent", containers=[agent], **host)
    for number in range(20):
        add(f"logs-{number}", owner=f"DaemonSet/logs-{number}", **host)
    add("chosen", owner="ReplicaSet/chosen", annotations={"cpu.pressure-extender/evict": "false"})
    left_out = "info: not counted (meant to stay, or only blocked for now): "
    assert findings(cluster, "evictable") == (
        f"{left_out}22 pods (daemonset: 20, opted-out: 1, pressure-extender: 1)"
    )

    add("web-0", owner="ReplicaSet/web")
    add("web-1", owner="ReplicaSet/web", running_for=0)
    add("db", owner="StatefulSet/db", running_for=0)
    assert findings(cluster, "evictable").splitlines() == [
        "warn: 0 of 1 pod (0%) could be evicted from a Hard node",
        "info: only-replica: 1 pod (100%)",
        f"{left_out}24 pods (daemonset: 20, min-pod-age: 2, opted-out: 1, pressure-extender: 1)",
    ]


@pytest.mark.parametrize(
    ("tag", "ahead", "status"),
    [
        (":v1.{}.99", 0, "ok"),
        (":v1.{}.0-eks-1-2@sha256:" + "0" * 64, -1, "ok"),
        (":v1.{}.0", 1, "fail"),
        (":1.{}.0", -2, "fail"),
        ("@sha256:" + "0" * 64, 0, "info"),
    ],
)
def test_the_second_scheduler_has_the_api_servers_minor_version_or_the_one_before(
    cluster, tag, ahead, status
):
    minor = int(cluster.client.get("/version")["minor"].rstrip("+"))
    image = "registry.example:5000/kube-scheduler" + tag.format(minor + ahead)
    containers = [
        {"name": "kube-scheduler", "image": image},
        {"name": "serve", "image": "pressure-extender", "args": ["serve"]},
    ]
    cluster.add_namespace("pressure-extender")
    for name in "ab":
        cluster.add_pod(name, namespace="pressure-extender", containers=containers)
    (found,) = findings(cluster, "scheduler version").splitlines()
    assert found.startswith(f"{status}: {image} ")


def test_old_and_thin_reports_are_named(cluster):
    add_varied_nodes(cluster)
    cluster.report("busy", 7)
    cluster.client.patch(REPORTS.path("throttled"), {"status": {"missingSignals": ["waiting"]}})
    backdate_report(cluster, "calm", 600)
    backdate_report(cluster, "contended", 40)
    assert findings(cluster, "report age").splitlines() == [
        "warn: reports are up to 10m old, so these nodes are Unknown: calm",
        "warn: Hard, but nothing is evicted on a report over 30s old: contended",
    ]
    assert findings(cluster, "signals").splitlines() == [
        "warn: load may be understated on throttled; not measured: waiting",
        "warn: reports list no pods, so nothing can be evicted from busy",
    ]


def test_a_crd_that_drops_fields_is_noticed(cluster):
    path = f"{CRDS}/nodepressures.cpu.pressure-extender"
    versions = cluster.client.get(path)["spec"]["versions"]
    cluster.exits.callback(cluster.client.patch, path, {"spec": {"versions": versions}})
    field = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/missingSignals"
    cluster.client.patch(path, [{"op": "remove", "path": field}], "application/json-patch+json")
    assert findings(cluster, "crd") == "warn: the CRD is older than this release, and drops missingSignals"


def test_reports_named_after_an_address_or_after_nothing_are_told_apart(cluster):
    cluster.add_node("a")
    cluster.client.patch(
        f"{NODES.path('a')}/status",
        {"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.7"}]}},
    )
    cluster.report("gone")
    assert findings(cluster, "node names") == "warn: these reports match no node's name: gone"
    cluster.report("192.0.2.7")
    assert findings(cluster, "node names") == "fail: reports are not named after their nodes: 192.0.2.7 for a"


def test_metrics_server_is_polled_as_collect_would(cluster):
    for name in "ab":
        cluster.add_node(name)
    assert findings(cluster, "source", "--source=metrics-server").startswith(
        "fail: metrics-server cannot be read"
    )
    FakeMetricsServer(cluster).nodes = {"a": "1"}
    expected = "warn: metrics-server has readings for 1 of 2 nodes; none for b"
    assert findings(cluster, "source", "--source=metrics-server") == expected


def test_prometheus_labels_that_name_no_node_fail_and_a_deployed_config_names_no_local_file(
    cluster, tmp_path
):
    cluster.add_node("a")
    tokens = []

    def answer(request):
        tokens.append(request.headers.get("Authorization"))
        result = [{"metric": {"instance": "192.0.2.9:10250", "node": "a"}, "value": [time.time(), "1"]}]
        return 200, {"status": "success", "data": {"resultType": "vector", "result": result}}

    url = f"http://127.0.0.1:{cluster.exits.enter_context(http_server(answer))}"
    (tmp_path / "token").write_text("ours")
    prometheus = {"url": url, "bearerTokenFile": str(tmp_path / "token")}
    add_heartbeat(cluster, config={"collect": {"prometheus": prometheus}})
    assert (findings(cluster, "source"), tokens) == ("", [])

    found = findings(cluster, "source", f"--prometheus-url={url}")
    assert found.startswith("fail: prometheus has readings for 0 of 1 node")
    assert "instance='192.0.2.9:10250'" in found
    assert set(tokens) == {None}

    config = {"collect": {"prometheus": prometheus | {"nodeLabel": "node"}}}
    assert findings(cluster, "source", config=config) == "ok: prometheus has readings for 1 of 1 node"
    assert tokens[-1] == "Bearer ours"


def test_a_lost_leader_fails_unless_another_step_has_taken_over(cluster):
    add_lease(cluster, DRY_RUN_LEASE_NAME, age=600)
    assert findings(cluster, "leader").startswith("fail: evict --dry-run lost its leader someone 10m ago")
    add_lease(cluster, LEASE_NAME, age=0)
    assert findings(cluster, "leader").startswith("ok: evict is led by someone")
    assert findings(cluster, "scheduler").startswith("warn: evict is enforcing with no serve and no taint")
    unsteered = {"eviction": {"schedulerNames": ["pressure-extender"]}}
    assert findings(cluster, "scheduler", config=unsteered).startswith("info: steering is off")

    set_paused(cluster.client, True)
    cluster.client.patch(CONFIG_MAPS.path(LEDGER_NAME, cluster.client.namespace), {"data": {"version": "99"}})
    assert [line[:24] for line in findings(cluster, "leader").splitlines()[1:]] == [
        "fail: nothing is evicted",
        "warn: evictions are paus",
    ]


@pytest.mark.parametrize(
    ("heartbeat", "check", "expected"),
    [
        ({"age": 300}, "scheduler", "fail: serve-a has been silent for 5m"),
        ({"ready": False}, "scheduler", "fail: serve has not read the cluster yet"),
        ({"config": {"placement": {"shadow": True}}}, "scheduler", "warn: placement.shadow is on"),
        ({"config": {"novel": 1}, "version": "9"}, "config", "fail: serve-a (version 9): unknown key novel"),
    ],
)
def test_what_a_heartbeat_gives_away_is_reported(cluster, heartbeat, check, expected):
    add_heartbeat(cluster, **heartbeat)
    assert findings(cluster, check).startswith(expected)


def test_the_summary_of_shadow_mode_is_shown(cluster):
    add_heartbeat(
        cluster, shadow=ShadowSummary(cluster.client.clock.now() - 7200, pods=8, otherwise=2, refused=1)
    )
    assert "over 2h: of 8 pods, we would have placed 2 (25%) on another node" in findings(
        cluster, "scheduler"
    )


def test_a_real_scheduler_that_does_not_call_serve_is_caught_and_one_that_does_passes(cluster):
    def wait_for_finding(start):
        wait_for(start, lambda: findings(cluster, "scheduler").startswith(start), 120, interval=0.5)

    cluster.add_node("a")
    serving = cluster.plane.start_serve()
    started, unwired = cluster.client.clock.now(), cluster.plane.start_scheduler(None)
    wait_for("pods to count as newer than serve", lambda: cluster.client.clock.now() > started + 4)
    cluster.add_pod("placed-by-hand", node="a")
    wait_for_finding("warn: serve is running, but no scheduler has called it yet")
    cluster.add_pod("missed")
    wait_for_finding("fail: default-scheduler placed default/missed without calling serve")

    unwired.kill()
    cluster.plane.start_scheduler(serving.url)
    cluster.add_pod("steered")
    wait_for_finding("ok: the scheduler last called serve")


def test_pods_that_a_replaced_replica_may_have_answered_for_are_not_held_against_the_scheduler(cluster):
    cluster.add_node("a")
    uid = cluster.add_pod("web", node="a")
    record_event(cluster.client, Event(Subject("Pod", "web", uid, "default"), "Normal", "Scheduled", "", ""))
    created = cluster.pod("web").created
    for started, expected in (
        (30, "ok: the scheduler last called"),
        (300, "fail: default-scheduler placed default/web"),
    ):
        for name in ("serve-a", "serve-b"):
            times = {
                "started_at": created - started,
                "last_call_at": created - 20,
                "written_at": created + 10,
            }
            add_heartbeat(cluster, name, **times)
        assert findings(cluster, "scheduler").startswith(expected)
