"""Boosts by the real `evict`, through the real pods/resize."""

import pytest

from extender.adapters.kube.client import STRATEGIC_PATCH
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.version import serves_resize
from extender.policy.relief.actions.boost import Boost
from extender.policy.relief.ledger import State
from extender.sandbox.children import wait_for
from tests.support.evicting import Scenes, quick_config
from tests.support.inspecting import inspect, inspect_json, words

BOOST = {"actions": ["boost"]}
RESIZE, LEDGER = r"PATCH \S+/resize", r"PATCH \S+/configmaps/"


@pytest.fixture
def scenes(cluster):
    if not serves_resize(cluster.client):
        pytest.skip("pods are resized in place from 1.33")
    return Scenes(cluster)


def starve(scenes, name, **options):
    """On a node of that name, which is Soft. Returns the UID of the cause."""
    options = {"owner": f"ReplicaSet/{name}", "running_for": 600, **options}
    cause = scenes.add_scene(name, 11, cpu="2")
    scenes.loads[scenes.cluster.add_pod(name, node=name, **options)] = 0.65
    return cause


def requests(scenes, name, namespace="default"):
    return {each.name: each.cpu_request for each in scenes.cluster.pod(name, namespace).spec.containers}


def request(scenes, name, namespace="default"):
    return requests(scenes, name, namespace)["main"]


def states(scenes):
    return {each.name: each.state for each in scenes.ledger().of(Boost)}


def resize(scenes, name, cpu):
    spec = {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}
    scenes.client.patch(f"{PODS.path(name, 'default')}/resize", {"spec": spec}, STRATEGIC_PATCH)


def add_autoscaler(scenes, name, resource):
    target = {"type": "Utilization", "averageUtilization": 70}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name},
        "maxReplicas": 5,
        "metrics": [{"type": "Resource", "resource": {"name": resource, "target": target}}],
    }
    path = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers"
    scenes.client.create(path, {"metadata": {"name": name}, "spec": spec})


def explained(scenes, node, **eviction):
    return words(inspect(scenes.cluster, "explain", "node", node, config=quick_config(**eviction)).stdout)


def test_starved_pods_are_boosted_where_that_is_allowed_until_a_pause(scenes, cluster):
    cluster.add_namespace("capped")
    for name in ("web", "by-cpu", "by-memory"):
        starve(scenes, name)
    add_autoscaler(scenes, "by-cpu", "cpu")
    add_autoscaler(scenes, "by-memory", "memory")
    starve(scenes, "capped", namespace="capped")
    # The pod is older, and so has no limit.
    limits = {"limits": [{"type": "Pod", "max": {"cpu": "150m"}}]}
    cluster.client.create(
        "/api/v1/namespaces/capped/limitranges", {"metadata": {"name": "max"}, "spec": limits}
    )
    scenes.wait_for_report("capped", 11.6)
    scenes.start_evict(**BOOST)

    scenes.wait_for_event("CPUPressureBoost", "Boosted default/web on web", "main from 0.1 to")
    scenes.wait_for_event("CPUPressureRefused", "Could not boost capped/capped", "maximum cpu usage per Pod")
    outcome = {"web": State.HELPED, "by-memory": State.HELPED, "capped": State.REFUSED}
    wait_for("the outcomes", lambda: states(scenes) == outcome)
    scenes.wait_for_event("CPUPressureBoostOutcome", "default/web", "no longer starves")
    scenes.wait_for_passes()
    assert min(request(scenes, "web"), request(scenes, "by-memory")) > 0.1
    assert request(scenes, "by-cpu") == request(scenes, "capped", "capped") == 0.1
    assert scenes.metric("actions_total", action="boost", outcome="done") == 2
    assert scenes.metric("actions_total", action="boost", outcome="helped") == 2
    assert scenes.metric("actions_total", action="boost", outcome="refused") >= 1
    assert scenes.metric("boosted_pods") == 2
    assert scenes.metric("evictions_total", outcome="evicted") == 0
    assert "the HorizontalPodAutoscaler by-cpu goes by its request" in explained(scenes, "by-cpu", **BOOST)
    assert "main from 0.1 to" in explained(scenes, "web", **BOOST)
    advice = " ".join(inspect_json(cluster, "explain", "pod", "default/web")["answer"])
    assert "raise its CPU request from 0.1" in advice
    (node,) = (each for each in inspect_json(cluster, "top")["nodes"] if each["name"] == "web")
    (shown,) = (each for each in node["pods"] if each["name"] == "default/web")
    assert (shown["request"], shown["boost"]) == pytest.approx((0.1, request(scenes, "web") - 0.1))

    resize(scenes, "by-memory", "700m")
    assert inspect(cluster, "pause").exit_code == 0
    assert (request(scenes, "web"), request(scenes, "by-memory")) == (0.1, 0.7)
    assert "main from 0.1 to" not in explained(scenes, "web", **BOOST)
    wait_for("the gauge", lambda: scenes.metric("boosted_pods") == 0, 20)  # sooner than the ledger forgets
    scenes.wait_for_passes()
    assert (request(scenes, "web"), request(scenes, "by-memory")) == (0.1, 0.7)


def test_a_dry_run_only_tells_and_cleanup_puts_back_what_evict_left(scenes, cluster):
    def container(name, **fields):
        return {"name": name, "image": "none", "resources": {"requests": {"cpu": "50m"}}, **fields}

    sidecars = [container("setup"), container("proxy", restartPolicy="Always")]
    starve(scenes, "mesh", containers=[container("idle"), container("main")], initContainers=sidecars)
    mesh = cluster.pod("mesh").uid
    scenes.loads[mesh] = 0.85
    scenes.by_container[mesh] = {"proxy": 0.5, "idle": 0, "main": 0.5}
    scenes.loads[starve(scenes, "theirs")] = 20
    scenes.wait_for_report("theirs", 20)
    before = cluster.client.get(PODS.path("mesh", "default"))["spec"]
    assert "boost would have helped" in explained(scenes, "theirs")
    for eviction, reason, *phrases in (
        ({}, "CPUPressureBlocked", "from theirs", "boost would have helped"),
        (BOOST, "CPUPressureDryRun", "would boost default/mesh"),
    ):
        dry_run = scenes.start_evict("--dry-run", **eviction)
        scenes.wait_for_event(reason, *phrases)
        dry_run.process.terminate()
        dry_run.process.wait(60)
    assert cluster.client.get(PODS.path("mesh", "default"))["spec"] == before

    evict = scenes.start_evict(**BOOST)
    wait_for("the boosts", lambda: states(scenes) == dict.fromkeys(("mesh", "theirs"), State.HELPED))
    scenes.kill(evict)
    raised = requests(scenes, "mesh")
    assert raised["proxy"] == raised["main"] > raised["idle"] == 0.05
    resize(scenes, "theirs", "700m")
    assert "Would remove boosts: 2\n  default/mesh\n" in inspect(cluster, "cleanup", "--dry-run").stdout
    assert requests(scenes, "mesh") == raised

    assert "Removed boosts: 2" in inspect(cluster, "cleanup").stdout
    assert cluster.client.get(PODS.path("mesh", "default"))["spec"] == before
    assert (request(scenes, "theirs"), cluster.pod("theirs").annotations) == (0.7, {})


def test_evict_is_killed_at_each_step_of_a_boost(scenes, cluster):
    starve(scenes, "web")
    scenes.wait_for_report("web", 11.6)

    scenes.kill_evict_at(RESIZE, **BOOST)
    assert (states(scenes), request(scenes, "web")) == ({"web": State.INTENDED}, 0.1)
    scenes.age_ledger()
    evict = scenes.start_evict(**BOOST)
    wait_for("the intent to lapse", lambda: states(scenes) == {"web": State.REFUSED})
    scenes.kill(evict)
    scenes.age_ledger()

    scenes.kill_evict_at(RESIZE, LEDGER, **BOOST)
    raised = request(scenes, "web")
    assert states(scenes) == {"web": State.INTENDED}
    assert raised > 0.1

    scenes.kill_evict_at(LEDGER, LEDGER, **BOOST)
    assert states(scenes) == {"web": State.TAKEN}
    scenes.wait_for_event("CPUPressureBoost", "default/web", "reply was lost")

    scenes.kill_evict_at(RESIZE)  # with boost switched off
    assert request(scenes, "web") == raised
    scenes.kill_evict_at(RESIZE, LEDGER)
    assert (list(states(scenes)), request(scenes, "web")) == (["web"], 0.1)
    scenes.wait_for_event("CPUPressureBoostEnded", "default/web")

    scenes.age_ledger()
    scenes.start_evict()
    wait_for("the boost to be forgotten", lambda: not states(scenes))
    assert request(scenes, "web") == 0.1
