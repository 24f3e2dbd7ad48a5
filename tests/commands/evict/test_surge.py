"""Surges by the real `evict` among real controllers. Each test has several apps side by side."""

import time

import pytest

from extender.adapters.kube.pods import PODS
from extender.sandbox.children import wait_for
from extender.sandbox.objects import pod_spec
from tests.support.surging import SurgeStage

NEW_VERSION = {"metadata": {"labels": {"version": "2"}}}

pytestmark = pytest.mark.usefixtures("controllers")


@pytest.fixture
def stage(cluster):
    return SurgeStage(cluster)


def test_a_surge_costs_no_ready_pod_and_makes_no_revision(stage):
    replicas = {"lone": 1, "three": 3, "guarded": 1, "warming": 1, "unprobed": 1}
    options = {"warming": {"spec": {"minReadySeconds": 8}}, "unprobed": pod_spec()}
    old = {app: stage.overload(app, count, **options.get(app, {})) for app, count in replicas.items()}
    stage.guard("guarded", minAvailable=1)
    kept = {
        "disruption-budget": stage.overload("frozen"),
        "cannot-surge": stage.overload("recreated", spec={"strategy": {"type": "Recreate"}}),
    }
    stage.guard("frozen", maxUnavailable=0)
    stage.start_evict()

    new = {app: stage.replacement_of(pod) for app, pod in old.items()}
    stage.wait_for_passes()
    assert not stage.gone(old.values())
    started = time.time()
    for pod in new.values():
        stage.start_pod(pod)
    stage.wait_until_gone(*(pod for app, pod in old.items() if app != "unprobed"))
    stage.wait_for_event_on(old["lone"], "CPUPressureSurgeFinished")
    stage.wait_for_event_on(old["lone"], "CPUPressureResolved")

    # Kubernetes cuts the time at which a pod became Ready to whole seconds.
    for app, seconds in (("lone", 5), ("warming", 8), ("unprobed", 30)):
        assert stage.left_at.get(old[app].uid, float("inf")) >= started + seconds - 1, app
    assert stage.fewest_ready == replicas | {"frozen": 1, "recreated": 1}
    for app in replicas:
        metadata = stage.client.get(stage.deployment(app))["metadata"]
        revision = metadata["annotations"]["deployment.kubernetes.io/revision"]
        assert (metadata["generation"], revision) == (1, "1")
    for blocker, pod in kept.items():
        stage.assert_kept(pod, blocker)
    assert stage.metric("actions_total", action="surge", outcome="done") == len(replicas)


def test_the_pod_goes_back_if_its_replacement_never_serves_and_no_sibling_is_lost(stage):
    replicas = {"refused": 1, "pending": 1, "unready": 1, "ailing": 1, "crowded": 3, "budgeted": 1}
    old = {app: stage.overload(app, count) for app, count in replicas.items()}
    stage.guard("budgeted", minAvailable=1)
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    stage.client.patch("/api/v1/namespaces/refused", {"metadata": {"labels": restricted}})
    before = {app: stage.pods(app) for app in replicas}
    evict = stage.start_evict()
    new = {app: stage.replacement_of(pod) for app, pod in old.items() if app != "refused"}
    wait_for("the last release", lambda: stage.current(old["refused"]).release)
    stage.kill(evict)

    for app in ("unready", "ailing", "crowded", "budgeted"):
        stage.run_unready(new[app])
    # A ReplicaSet would rather delete these two than a replacement that is merely not Ready.
    stage.run_unready(old["ailing"], restarts=3)
    stage.run_unready(next(pod for pod in before["crowded"] if pod.uid != old["crowded"].uid), restarts=3)
    stage.start_evict(outcome={"timeout": "1s"})

    for app, pod in old.items():
        stage.wait_until_back(pod, replicas[app])
        assert "replacement" in stage.wait_for_event_on(pod, "CPUPressureSurgeUndone")["message"]
    stage.wait_for_passes(8)
    for app, pods in before.items():
        assert {pod.uid for pod in stage.pods(app)} == {pod.uid for pod in pods}, app
    assert stage.fewest_ready == replicas | {"ailing": 0, "crowded": 2}
    assert set(stage.ledger().back_offs) == {pod.workload for pod in old.values()}


def test_a_surge_ends_with_a_rollout_a_scaling_a_deletion_or_a_cordon_even_without_its_ledger(stage):
    apps = ("rolled", "stopped", "stopped-guarded", "deleted", "orphaned", "drained")
    old = {app: stage.overload(app) for app in apps} | {"halved": stage.overload("halved", 2)}
    stage.guard("stopped-guarded", minAvailable=1)
    stage.guard("halved", minAvailable=2)
    cordoned = stage.overload("cordoned")
    stage.cordon("cordoned")
    stage.start_evict()
    for pod in old.values():
        stage.replacement_of(pod)

    stage.lose_ledger()
    stage.held.remove("rolled")
    stage.change("rolled", template=NEW_VERSION)
    stage.change("stopped", replicas=0)
    stage.change("stopped-guarded", replicas=0)
    stage.change("halved", replicas=1)
    stage.client.delete(stage.deployment("deleted"))
    stage.client.delete(stage.deployment("orphaned"), {"propagationPolicy": "Orphan"})
    stage.cordon("drained")

    stage.wait_until_back(old["drained"])
    stage.wait_until_back(old["orphaned"])
    stage.wait_until_gone(old["rolled"], old["stopped"], old["stopped-guarded"], old["deleted"])
    wait_for("one pod of halved", lambda: [pod.release for pod in stage.pods("halved")] == [None])
    stage.wait_for_passes()
    assert {stage.fewest_ready[app] for app in ("rolled", "halved", "orphaned", "drained")} == {1}
    assert [pod.uid for pod in stage.pods("drained")] == [old["drained"].uid]
    assert not stage.events_on(cordoned, "CPUPressureSurge")
    stage.assert_kept(cordoned, "cannot-surge")


def test_pause_ends_every_surge_with_no_evict_and_no_ledger(stage):
    old = {app: stage.overload(app) for app in ("waiting", "stuck", "overtaken", "scaled-away")}
    evict = stage.start_evict()
    new = {app: stage.replacement_of(pod) for app, pod in old.items()}
    stage.kill(evict)
    stage.lose_ledger()
    stage.run_unready(new["stuck"])
    stage.start_pod(new["overtaken"])
    stage.run_unready(old["overtaken"])
    stage.change("scaled-away", replicas=0)
    stage.wait_until_gone(new["scaled-away"])

    paused = stage.run("pause")

    assert (paused.exit_code, "Took back 4 surges." in paused.stdout) == (0, True), paused.output
    stage.wait_until_back(old["waiting"])
    stage.wait_until_back(old["stuck"])
    stage.wait_until_gone(old["overtaken"], old["scaled-away"])
    assert stage.fewest_ready == dict.fromkeys(old, 1) | {"scaled-away": 0}


def test_of_two_surges_of_one_deployment_each_ends_with_its_own_replacement(stage):
    apps, nodes = ("finished", "unready", "pending", "preempted"), ["first", "second"]
    causes = {}
    for node in nodes:
        stage.add_node(node)
        (causes[node],) = stage.add_service(node, [node], cpu="1", spec={"strategy": {"type": "Recreate"}})
    by_expression = {"selector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]}}
    old = {app: stage.add_service(app, nodes, cpu="1", spec=by_expression) for app in apps}
    stage.loads |= {pod.uid: 0.4 for pods in old.values() for pod in pods}
    stage.start_evict(taint={"maxShare": 1})
    new = {app: [] for app in apps}
    for index, node in enumerate(nodes):
        stage.loads[causes[node].uid], stage.threads[causes[node].uid] = 9, 16
        for app in apps:
            new[app].append(stage.new_pod(app, old[app] + new[app]))
            assert stage.current(old[app][index]).release
    # Creation times, which are cut to seconds, tell the replacements apart.
    wait_for("a later creation time", lambda: time.time() > new["preempted"][1].created + 1.1)
    stage.client.delete(PODS.path(new["preempted"][0].name, "preempted"))
    new["preempted"][0] = stage.new_pod("preempted", old["preempted"] + new["preempted"])
    for pod in (*new["finished"], *new["unready"], *new["preempted"], new["pending"][0]):
        stage.run_unready(pod)

    stage.cordon("first")
    stage.wait_until_gone(*(new[app][0] for app in apps))
    stage.start_pod(new["finished"][1])
    stage.wait_until_gone(old["finished"][1])
    paused = stage.run("pause")

    assert paused.exit_code == 0, paused.output
    for app in apps:
        kept = [old[app][0], new[app][1]] if app == "finished" else old[app]
        stage.wait_until_back(kept[1], 2)
        assert {pod.uid for pod in stage.pods(app)} == {pod.uid for pod in kept}, app
        assert stage.fewest_ready[app] == 2, app
