"""Evictions that are hard to judge, by the real `evict` among real controllers."""

import time

import pytest

from extender.adapters.kube.client import STRATEGIC_PATCH
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.version import serves_resize
from extender.sandbox.children import wait_for
from extender.sandbox.objects import timestamp
from tests.support.evicting import Scenes
from tests.support.extender import Extender
from tests.support.webhook import break_evictions

pytestmark = pytest.mark.usefixtures("controllers")


@pytest.fixture
def scenes(cluster):
    cluster.start_kubelets()
    cluster.hold_new_pods()
    return Scenes(cluster, cool=3)


def overload(scenes, app, replicas=1, **options):
    """Its first pod, on a Hard node of the same name. A new pod stays Pending."""
    scenes.add_scene(app, 10)
    pod, *_ = scenes.deploy(app, [app, "cool-1"][:replicas], **options)
    scenes.loads[pod.uid] = 6
    return pod


def wait_for_budget(scenes, name, **status):
    path = f"/apis/policy/v1/namespaces/default/poddisruptionbudgets/{name}"
    wait_for(f"{name} to show {status}", lambda: status.items() <= scenes.client.get(path)["status"].items())


def test_a_down_pod_a_broken_webhook_and_a_namespace_that_opts_in_stop_no_eviction(scenes, cluster):
    ours = {"schedulerName": "pressure-extender"}
    down = overload(scenes, "down", 2, **ours)
    unready = {"type": "Ready", "status": "False", "lastTransitionTime": timestamp(time.time())}
    status = {"startTime": timestamp(time.time() - 600), "conditions": [unready]}
    cluster.client.patch(f"{PODS.path(down.name, 'default')}/status", {"status": status}, STRATEGIC_PATCH)
    scenes.add_disruption_budget("down", "down", minAvailable=1)
    wait_for_budget(scenes, "down", currentHealthy=1, disruptionsAllowed=0)

    first = overload(scenes, "first", 2, **ours)
    second, _ = scenes.deploy("second", ["first", "cool-1"], **ours)
    scenes.loads[second.uid] = 5
    break_evictions(cluster, first.name)

    cluster.add_namespace("joining")
    joining = overload(scenes, "joining", 2, namespace="joining")
    scenes.wait_for_report("joining", 16)
    Extender(cluster)  # for its heartbeat
    cluster.lead_as_second_scheduler()
    scenes.start_evict(schedulerNames=["pressure-extender"])

    scenes.wait_for_event("CPUPressureEviction", f"Evicted default/{down.name}")
    scenes.wait_for_event("CPUPressureRefused", first.name, "failed calling webhook")
    scenes.wait_for_event("CPUPressureEviction", f"Evicted default/{second.name}")
    scenes.wait_for_blocker(joining.name, "other-scheduler")
    label = {"cpu.pressure-extender/scheduler": "enabled"}
    cluster.client.patch("/api/v1/namespaces/joining", {"metadata": {"labels": label}})
    cluster.exits.callback(cluster.client.patch, "/api/v1/namespaces/joining", {"metadata": {"labels": None}})
    scenes.wait_for_event("CPUPressureEviction", f"Evicted joining/{joining.name}")
    scenes.wait_for_passes()
    assert scenes.metric("evictions_total", outcome="forbidden") == 1
    (refused,) = (each for each in scenes.ledger().moves if each.uid == first.uid)
    assert refused.until - refused.at > 100


def test_a_pod_that_was_resized_down_stays_if_its_replacement_would_fit_nowhere(scenes, cluster):
    if not serves_resize(cluster.client):
        pytest.skip("pods are resized in place from 1.33")
    for node in scenes.nodes:
        cluster.add_pod(f"{node}-filler", node=node, cpu="4", running_for=600)
    scenes.add_scene("sibling", 0.05, cpu=None)
    scenes.add_scene("shrunk", 12, cpu="2")
    pod, _ = scenes.deploy("shrunk", ["shrunk", "sibling"], cpu="8")
    spec = {"containers": [{"name": "main", "resources": {"requests": {"cpu": "1"}}}]}
    cluster.client.patch(f"{PODS.path(pod.name, 'default')}/resize", {"spec": spec}, STRATEGIC_PATCH)
    scenes.loads[pod.uid] = 6
    scenes.wait_for_report("shrunk", 18)
    scenes.start_evict()

    scenes.wait_for_blocker(pod.name, "no-destination")
    assert scenes.ledger().moves == []
    cluster.client.delete(PODS.path("cool-2-filler", "default"))
    scenes.wait_for_event("CPUPressureEviction", pod.name, "cool-2 has room")
