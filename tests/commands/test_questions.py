"""Who causes it, what would you have done, and why did my pod move? Asked of a running install."""

import json

from extender.adapters.kube.heartbeats import list_heartbeats
from extender.adapters.kube.incidents import INCIDENTS
from extender.adapters.kube.ledger import CONFIG_MAPS, LEDGER_NAME
from extender.sandbox.children import wait_for
from tests.support.evicting import HotCluster
from tests.support.extender import start_scheduler
from tests.support.inspecting import add_contended_node, inspect, inspect_json, words


def test_top_workloads_ranks_causes_and_sufferers_and_evict_exports_the_worst(cluster):
    batch, web, db = (
        ("ReplicaSet/batch", 1, 6, 16),
        ("ReplicaSet/web", 0.5, 1, 64),
        ("StatefulSet/db", 2, 1, 1),
    )
    add_contended_node(cluster, "a", batch0=batch, web0=web, db0=db)
    add_contended_node(cluster, "b", batch1=batch, web1=web, db1=db)
    top = inspect_json(cluster, "top", "workloads")
    assert [(each["workload"], each["cpus"], each["nodes"]) for each in top["causes"]] == [
        ("default/ReplicaSet/batch", 10, ["a", "b"])
    ]
    assert [each["workload"] for each in top["sufferers"]] == ["default/ReplicaSet/web"]
    add_contended_node(cluster, "c", **{f"bare{index}": (None, 0.1, 0.5, 4) for index in range(16)})
    page = words(inspect(cluster, "top", "--limit=1", "workloads").stdout)
    assert "default/ReplicaSet/batch 10.00 2 2.00 12.00" in page
    assert "And 16 more" in page

    hot = HotCluster(cluster, nodes=())
    hot.start_evict("--dry-run")
    wait_for("the ten worst", lambda: round(hot.metric("cause_cpus"), 3) == 10 + 9 * 0.4)
    for node in "abc":
        cluster.report(node, 1)
    wait_for("the series to end", lambda: hot.metric("cause_cpus") == hot.metric("sufferer_cpus") == 0)
    assert (
        "No pod is starved or causes an overload on the 3 measured nodes"
        in inspect(cluster, "top", "workloads").stdout
    )


def test_shadow_mode_ends_in_a_summary_and_steering_tells_each_pod_what_it_avoided(cluster):
    for name, load, level in (("calm", 1, "Normal"), ("hot", 30, "Hard")):
        cluster.add_node(name, labels={"name": name})
        cluster.report(name, load, level=level)
    cluster.add_pod("reservation", node="calm", cpu="6", running_for=600)
    serve = start_scheduler(cluster, file := cluster.plane.write("config", {"mode": "shadow"}))
    for index in range(3):
        cluster.add_pod(f"drawn-{index}")
    cluster.add_pod("bound", nodeSelector={"name": "calm"})
    serve.wait_for_metric("shadow_pods_total", 4)
    assert serve.metric("shadow_pods_total", result="refused") == 3
    wait_for("the heartbeat", lambda: any(each.shadow for each in list_heartbeats(cluster.client)))
    assert cluster.events("CPUPressureAvoided") == []

    file.write_text(json.dumps({"mode": "steer"}))
    summary = (
        "shadow mode has ended: of 4 pods, we would have placed 3 (75%) on another node, and 3 (75%) landed"
    )
    serve.child.wait_until("the summary", lambda: summary in serve.child.log())
    uid = cluster.add_pod("steered")
    (event,) = wait_for("its Event", lambda: cluster.events("CPUPressureAvoided"))
    assert (event["involvedObject"]["uid"], event["message"]) == (
        uid,
        "Kept this pod off hot, which had hard CPU pressure",
    )


def test_explain_answers_for_an_evicted_pod_from_the_ledger_and_then_from_its_events(cluster):
    cluster.plane.start_controllers()
    cluster.start_kubelets()
    hot = HotCluster(cluster)
    hog, sibling = hot.deploy("hog", ["hot", "cool-1"])
    hot.background["hot"], hot.loads[hog.uid] = 10, 6
    evict = hot.start_evict()
    hot.wait_for_eviction(hog.name)
    hot.background["hot"] = 0
    hot.wait_for_event("CPUPressureEviction")
    page = words(inspect(cluster, "explain", "pod", hog.full_name).stdout)
    for phrase in (
        "was evicted",
        "for a shortage of CPU on hot. It was a cause",
        "none has been seen",
        "not known yet",
    ):
        assert phrase in page

    (new,) = wait_for(
        "the replacement", lambda: [pod for pod in cluster.pods("hog") if pod.uid != sibling.uid]
    )
    hot.bind(new, "cool-2")
    wait_for("the outcome", lambda: len(cluster.events("CPUPressureResolved")) == 2)
    evicted = inspect_json(cluster, "explain", "pod", hog.full_name)["evicted"]
    assert (evicted["helped"], evicted["replacement"], evicted["replacementNode"]) == (
        True,
        new.name,
        "cool-2",
    )

    evict.kill()
    cluster.client.delete(CONFIG_MAPS.path(LEDGER_NAME, cluster.client.namespace))
    cluster.client.delete(INCIDENTS.path())
    later = inspect_json(cluster, "explain", "pod", hog.full_name)["evicted"]
    assert (later["why"], later["outcome"], later["helped"]) == (evicted["why"], evicted["outcome"], True)
    assert "The replacement went to cool-2" in later["outcome"]
