"""The record, as the real `evict` keeps it."""

import re
import subprocess
import time
from unittest.mock import Mock, patch

import pytest

from extender.adapters.kube.events import events_path
from extender.adapters.kube.incidents import INCIDENTS, read_incidents, read_record, write_incident
from extender.adapters.kube.ledger import CONFIG_MAPS, LEDGER_NAME
from extender.adapters.kube.watched import read_watched
from extender.commands.evict import archive
from extender.policy.incidents.record import KEPT_FOR, Result
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import CRDS
from extender.sandbox.programs import kubernetes_programs
from tests.support.evicting import Scenes
from tests.support.inspecting import add_contended_node, inspect, inspect_json
from tests.support.proxy import FaultProxy
from tests.support.recording import an_incident

ONLY_EVICTIONS = {"eviction": {"minPodAge": "0s", "actions": ["evict"]}}


@pytest.fixture
def hot(cluster):
    """A Job of `batch` starves `web`, which is an only replica unless a test gives it a sibling."""
    cluster.add_namespace("batch")
    hot = Scenes(cluster)
    cluster.add_node("hot")
    hot.hog = cluster.add_pod(
        "cruncher", namespace="batch", owner="Job/cruncher", node="hot", cpu="1", running_for=600
    )
    options = {"owner": "ReplicaSet/web", "running_for": 600, "terminationGracePeriodSeconds": 0}
    hot.add_web = lambda name, node: cluster.add_pod(name, node=node, **options)
    hot.loads |= {hot.hog: 16, hot.add_web("web", "hot"): 3}
    hot.nodes.append("hot")
    return hot


def incident(hot, condition):
    def found():
        incidents = read_incidents(hot.client)
        assert len(incidents) <= 1
        return next(filter(condition, incidents), None)

    return wait_for("the incident", found)


def pod_events(hot, reason):
    return [each for each in hot.cluster.events(reason) if each["involvedObject"]["kind"] == "Pod"]


def first_lines(cluster, *subject):
    return inspect(cluster, "explain", *subject, config=ONLY_EVICTIONS).stdout.splitlines()[:3]


def test_a_starving_pod_has_one_record_one_event_and_an_answer_through_a_crash(hot, cluster):
    evict = hot.start_evict(names=False)
    before = incident(hot, lambda each: each.obstacle)
    assert (before.result, before.causes[0].workload) == (Result.OPEN, "batch/Job/cruncher")
    hot.wait_for_event("CPUPressureStarved", "Short of CPU on hot", "We cannot move", "To do: raise")
    wait_for("the metric", lambda: hot.metric("workload_starved_seconds", workload="default/ReplicaSet/web"))

    blocked = hot.wait_for_blocker("We cannot move a pod, as", "To do: ", "job", "only-replica")
    assert not re.search(r"batch|cruncher|web|\d", blocked["message"])

    wait_for("the time to be noted as watched", lambda: read_watched(hot.client).stretches)
    hot.kill(evict)
    hot.start_evict(names=False)
    wait_for("the next leader to take it up", lambda: hot.metric("open_incidents") == 1)
    what, why, to_do = first_lines(cluster, "pod", "default/web")
    assert what.startswith("Pod default/web is short of CPU on hot: it gets 0.7")
    assert why.startswith("The cause is batch/Job/cruncher. We cannot move")
    assert to_do.startswith("To do: raise its CPU request from 0.1 to")
    assert first_lines(cluster, "workload", "default/replicaset/web") == [what, why, to_do]
    findings = inspect_json(cluster, "doctor")["findings"]
    (finding,) = (each for each in findings if each["check"] == "incidents")
    assert (finding["status"], "1 incident open and unrelieved, on hot" in finding["message"]) == (
        "warn",
        True,
    )

    hot.loads[hot.hog] = 1
    after = incident(hot, lambda each: each.end)
    assert (after.name, after.start, after.result) == ("hot.0001", before.start, Result.ENDED)
    hot.wait_for_event("CPUPressureStarved", "No longer short of CPU on hot")
    (event,) = (
        each for each in pod_events(hot, "CPUPressureStarved") if each["metadata"]["namespace"] == "default"
    )
    assert len(event["message"]) < 400
    assert "batch" not in event["message"]
    assert "cruncher" not in event["message"]

    kubectl = [kubernetes_programs() / "kubectl", f"--kubeconfig={cluster.plane.kubeconfig}"]
    table = subprocess.check_output([*kubectl, "get", "pressureincidents"], text=True).split()
    assert table[:8] == [
        "NAME",
        "RESULT",
        "STARTED",
        "LASTED",
        "CAUSE",
        "RELIEVED-BY",
        "OBSTACLE",
        "hot.0001",
    ]
    assert "batch/Job/cruncher" in table


def test_a_move_is_explained_when_events_ledger_and_processes_have_gone(hot, cluster):
    hot.add_web("web-sibling", "cool-1")
    evict = hot.start_evict(names=False)
    hot.wait_for_eviction("web")
    time.sleep(1)  # creation times are cut to seconds, and the replacement is the newest pod
    hot.add_web("web-new", "cool-1")
    incident(hot, lambda each: each.actions and each.actions[0].replacement)
    (event,) = pod_events(hot, "CPUPressureEviction")
    assert len(event["message"]) < 350
    assert "because of a workload of another namespace" in event["message"]
    hot.wait_for_event("CPUPressureEviction", "Evicted a pod from this node")
    assert not re.search("batch|cruncher", str(cluster.client.get(events_path("default"))))

    hot.kill(evict)
    cluster.client.delete("/api/v1/namespaces/default/events")
    cluster.client.delete(CONFIG_MAPS.path(LEDGER_NAME, cluster.client.namespace))
    what, why, to_do = first_lines(cluster, "pod", "default/web")
    assert what.startswith("Pod default/web was evicted ")
    assert why.startswith("It was starving there because of batch/Job/cruncher: it got 0.7")
    assert to_do.startswith("To do: find out why its load is uneven")
    assert inspect_json(cluster, "explain", "pod", "default/web")["evicted"]["replacement"] == "web-new"


def test_a_dry_run_records_until_another_evict_leads_and_the_config_can_allow_names(hot, cluster):
    hot.add_web("web-sibling", "cool-1")
    config = {
        "load": {"samplePeriod": "0.2s"},
        "eviction": {"minPodAge": "0s", "actions": ["evict", "shield"]},
    }
    cluster.plane.start_product(
        "evict", "--dry-run", config=config | {"incidents": {"nameOtherNamespaces": True}}
    )
    incident(hot, lambda each: [step.outcome for step in each.actions] == ["rehearsed"] * 2)
    hot.wait_for_event(
        "CPUPressureStarved",
        "The cause is batch/Job/cruncher.",
        "We would have evicted default/web and shielded the node for batch/cruncher.",
    )
    hot.wait_for_event("CPUPressureDryRun", "would evict default/web", "because of batch/Job/cruncher")
    hot.wait_for_event("CPUPressureDryRun", "would shield hot for the sake of batch/cruncher")
    assert "recovering" not in hot.wait_for_blocker("as the node is not in mode evict")["message"]

    hot.start_evict()
    incident(hot, lambda each: [step.outcome for step in each.actions if step.is_move] == ["pending"])
    hot.wait_for_passes(10)
    assert [step.outcome for step in incident(hot, lambda _: True).actions if step.is_move] == ["pending"]


def test_relief_does_not_wait_for_a_record_that_hangs(hot, cluster):
    hot.add_web("web-sibling", "cool-1")
    with FaultProxy(cluster.plane) as proxy:
        proxy.swallow(lambda link: INCIDENTS.plural in link.request)
        hot.start_evict(kubeconfig=cluster.plane.write_kubeconfig(cluster.plane.token, proxy.port))
        hot.wait_for_eviction("web")
    assert read_incidents(hot.client) == []


def test_the_record_does_not_wait_for_events_that_hang(cluster):
    """They hold up planning and looking, as a storm does. The incidents are more than one second's writes."""
    for index in range(12):
        add_contended_node(
            cluster,
            f"node-{index}",
            **{f"web-{index}": ("ReplicaSet/web", 0.1, 0.7, 64)} | {f"job-{index}": ("Job/job", 1, 7, 16)},
        )
    with FaultProxy(cluster.plane) as proxy:
        proxy.swallow(lambda link: "/events" in link.request)
        kubeconfig = cluster.plane.write_kubeconfig(cluster.plane.token, proxy.port)
        evict = cluster.plane.start_product("evict", config={"mode": "observe"}, kubeconfig=kubeconfig)
        wait_for("the incidents", lambda: len(read_incidents(cluster.client)) == 12)
        assert "no answer" not in evict.log()


def test_a_missing_crd_is_a_warning_and_the_record_begins_when_it_arrives(hot, cluster):
    cluster.exits.callback(cluster.plane.install_crd)
    cluster.client.delete(crd := f"{CRDS}/pressureincidents.cpu.pressure-extender")
    wait_for("the CRD to go", lambda: not cluster.client.get_or_none(crd))
    evict = hot.start_evict()
    hot.wait_for_event("CPUPressureStarved")
    assert evict.log().count("the PressureIncident CRD is not installed") == 1
    assert "WARN incidents none is recorded" in " ".join(inspect(cluster, "doctor").stdout.split())
    assert first_lines(cluster, "pod", "default/web")[0].startswith("Pod default/web is short of CPU")
    assert "the PressureIncident CRD is not installed" in inspect(cluster, "incidents").stderr
    cluster.plane.install_crd()
    assert incident(hot, lambda _: True).result == Result.OPEN


def test_a_storm_is_written_at_a_bounded_pace_and_pushes_out_only_what_is_over(cluster):
    now, client = time.time(), cluster.client
    old = [
        an_incident("expired", start=now - KEPT_FOR - 900),
        *(an_incident("old", n, now - 9000 + n) for n in (1, 2)),
    ]
    for each in old:
        write_incident(client, each)
    clock = [0]
    with (
        patch.object(archive, "MOST_INCIDENTS", 24),
        patch.object(archive, "time", Mock(monotonic=lambda: clock[0])),
        patch.object(client.clock, "is_steady", lambda: True),
    ):
        store = archive.Archive(client)
        store.adopt(old)
        store.flush(lambda: True)
        assert [each.node for each in read_incidents(client)] == ["old", "old"]
        for index in range(2000):
            store.note(None, an_incident(f"node-{index}", start=now, result=Result.OPEN))
        assert len(store) == 24
        counts = []
        for clock[0] in range(1, 5):
            for _ in range(3):
                store.flush(lambda: True)
            stored, backlog = read_record(client)
            counts.append((len(stored), backlog.incidents))
        store.note(None, an_incident("one-more", start=now, result=Result.OPEN))
        store.flush(lambda: True)
    assert counts == [(12, 14), (22, 4), (24, 0), (24, 0)]
    assert {each.result for each in read_incidents(client)} == {Result.OPEN}
    assert len(read_incidents(client)) == 24
