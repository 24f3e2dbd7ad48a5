"""The patches of `incidents`, applied by the real kubectl."""

import time

import pytest

from extender.adapters.kube.incidents import write_incident
from extender.sandbox.objects import deployment_object
from tests.support.assessing import kubectl
from tests.support.inspecting import inspect, inspect_json, words
from tests.support.recording import a_party, an_incident

DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
HPAS = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers"
OWNER = {"apiVersion": "x.io/v1", "kind": "Kafka", "name": "events", "uid": "u", "controller": True}


def add_starved_web(cluster, **metadata):
    """Its four pods request 0.2 with their proxy, and need 1. One replica of `api` starves it every day."""
    containers = [
        {"name": name, "image": "none", "resources": {"requests": {"cpu": "100m"}}}
        for name in ("istio-proxy", "app")
    ]
    for name in ("web", "api"):
        body = deployment_object(name, 4, containers=containers[1:])  # the proxy is injected
        pod = {
            "metadata": {"name": name, **body["spec"]["template"]["metadata"]},
            "spec": {"containers": containers},
        }
        cluster.client.create("/api/v1/namespaces/default/pods", pod)
        cluster.client.create(DEPLOYMENTS, body | {"metadata": body["metadata"] | metadata})
    web = a_party("default/Deployment/web", request=0.2, usage=0.3, demand=1.0)
    api = a_party("default/Deployment/api", request=0.2, siblings_usage=0.15)
    for day in range(1, 5):
        start = time.time() - day * 86400
        write_incident(cluster.client, an_incident("a", day, start, causes=(api,), sufferers=(web,)))


def test_a_patch_has_its_cost_and_the_new_target_of_the_hpa(cluster):
    add_starved_web(cluster)
    metrics = [
        {
            "type": "Resource",
            "resource": {"name": name, "target": {"type": "Utilization", "averageUtilization": 90}},
        }
        for name in ("memory", "cpu")
    ]
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "maxReplicas": 4, "metrics": metrics}
    cluster.client.create(HPAS, {"metadata": {"name": "web"}, "spec": spec})

    found = inspect_json(cluster, "incidents")
    ((change,), (kept,)) = found["changes"], found["noChanges"]
    assert (kept["workload"], "1 replica needed about 4 CPUs" in kept["reason"]) == (
        "default/Deployment/api",
        True,
    )
    assert [totals["suggestedRequest"] for totals in found["summary"]["sufferers"]] == [1.1]
    assert "It costs 3.6 CPUs more for its 4 replicas." in words(inspect(cluster, "incidents").stdout)
    for command in (change["command"], change["hpaTargets"][0]["command"]):
        assert (done := kubectl(cluster.plane, command)).returncode == 0, done.stderr
    containers = cluster.client.get(f"{DEPLOYMENTS}/web")["spec"]["template"]["spec"]["containers"]
    assert [container["resources"]["requests"]["cpu"] for container in containers] == ["1"]
    metrics = cluster.client.get(f"{HPAS}/web")["spec"]["metrics"]
    assert [metric["resource"]["target"]["averageUtilization"] for metric in metrics] == [90, 16]
    assert inspect_json(cluster, "incidents")["changes"] == []


@pytest.mark.parametrize(
    ("metadata", "place"),
    [
        ({"ownerReferences": [OWNER]}, "the Kafka events"),
        ({"annotations": {"meta.helm.sh/release-name": "shop"}}, "the Helm release shop"),
        ({"annotations": {"argocd.argoproj.io/tracking-id": "shop:apps/x"}}, "the Argo CD application shop"),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}, "the Flux Kustomization apps"),
    ],
)
def test_a_patch_that_would_be_undone_gives_way_to_the_place_of_the_change(cluster, metadata, place):
    add_starved_web(cluster, **metadata)
    (change,) = inspect_json(cluster, "incidents")["changes"]
    assert (change["command"], change["suggested"]) == (None, 1)
    assert f"managed by {place}, which" in change["warnings"][0]
