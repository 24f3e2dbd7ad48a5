"""With the real controller manager, real Deployments and real PodDisruptionBudgets."""

import pytest

from extender.policy.relief.ledger import State
from extender.sandbox.children import wait_for
from tests.support.evicting import MeasuredCluster
from tests.support.extender import Extender
from tests.support.wire import pod_object


@pytest.fixture
def hot(cluster):
    cluster.plane.start_controllers()
    cluster.start_kubelets()
    return MeasuredCluster(cluster)


def test_the_hog_is_evicted_its_replacement_steered_away_and_the_outcome_checked(hot, cluster):
    serve = Extender(cluster)
    hog, _ = hot.deploy("hog", ["hot", "cool-1"])
    calm, _ = hot.deploy("calm", ["hot", "cool-1"], cpu="2")
    cluster.plane.start_scheduler(serve.url)
    hot.background["hot"] = 7.5
    hot.loads |= {hog.uid: 6, calm.uid: 1.5}
    hot.wait_for_report("hot", 15)
    evict = hot.start_evict()

    event = hot.wait_for_event("CPUPressureEviction", hog.name, "which was short of CPU", "To do: raise")
    assert "15.0 threads on 8 CPUs, and 100% of recent samples exceed the hard bound of 14.4" in evict.log()
    assert "cool-2 has room" in event["message"]
    hot.background["hot"] = 0
    hot.wait_for_event("CPUPressureResolved", "the node recovered and the replacement is ready")
    assert "hot" not in {pod.node for pod in cluster.pods("hog")}
    assert hot.running(calm.name)
    newcomer = pod_object("new", owner=f"ReplicaSet/{hog.owner.name}", labels=hog.labels)
    wait_for("the node to reopen", lambda: "hot" in serve.passed(pod_object("stranger"), hot.nodes))
    assert "hot" not in serve.passed(newcomer, hot.nodes)
    assert {each["involvedObject"]["kind"] for each in cluster.events("CPUPressureEviction")} == {
        "Pod",
        "Node",
    }
    assert [each.state for each in hot.ledger().moves] == [State.HELPED]
    assert hot.metric("evictions_total", outcome="evicted") == 1
    assert hot.metric("eviction_results_total", result="helped") == 1
    assert hot.metric("eviction_budget_left") == 19


def test_a_pod_under_a_disruption_budget_is_passed_over_and_a_futile_eviction_backs_off(hot, cluster):
    cluster.hold_new_pods()
    guarded, _ = hot.deploy("guarded", ["hot", "cool-1"])
    other, _ = hot.deploy("other", ["hot", "cool-1"])
    hot.add_disruption_budget("strict", "guarded", minAvailable=2)
    hot.background["hot"] = 10
    hot.loads |= {guarded.uid: 6, other.uid: 4}
    hot.wait_for_report("hot", 20)
    evict = hot.start_evict(coolDown="0s", outcome={"timeout": "2s"})

    hot.wait_for_event("CPUPressureEviction", f"Evicted default/{other.name}")
    assert "PodDisruptionBudget strict" in evict.log()
    hot.wait_for_event("CPUPressureUnresolved", "did not become ready", "No pod of default/Deployment/other")
    hot.wait_for_blocker(guarded.name, "disruption-budget")
    assert hot.running(guarded.name)
    assert hot.ledger().back_offs["default/Deployment/other"].failures == 1


def test_workloads_that_cannot_spare_a_pod_are_named_with_their_protection(hot, cluster):
    cluster.hold_new_pods()
    deployments = "/apis/apps/v1/namespaces/default/deployments"
    (single,) = hot.deploy("single", ["hot"])
    rolling, _ = hot.deploy("rolling", ["hot", "cool-1"])
    growing, _ = hot.deploy("growing", ["hot", "cool-1"])
    hot.client.patch(f"{deployments}/rolling", {"spec": {"template": {"metadata": {"labels": {"v": "2"}}}}})
    hot.client.patch(f"{deployments}/growing", {"spec": {"replicas": 3}})
    cluster.add_deployment("pinned", 2, nodeName="hot")
    pinned = wait_for("the pinned pods", lambda: len(pods := cluster.pods("pinned")) == 2 and pods)[0]
    hot.loads |= {pod.uid: 5 for pod in (single, rolling, growing, pinned)}
    hot.wait_for_report("hot", 20)
    hot.start_evict()

    hot.wait_for_blocker(
        f"{single.name} (load 5.0): only-replica",
        f"{rolling.name} (load 5.0): rolling-out",
        f"{growing.name} (load 5.0): short-of-replicas (its workload has 2 of its 3 replicas Ready)",
        f"{pinned.name} (load 5.0): pinned (its template sets nodeName",
    )
    assert hot.ledger().moves == []
