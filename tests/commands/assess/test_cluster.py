"""With a real API server: discovery, its service proxy, and patches applied by the real kubectl."""

import os
import shlex

import pytest

from extender.policy.assess.patches import patch_command
from extender.policy.assess.series import Resources
from extender.sandbox.control_plane import ControlPlane
from extender.sandbox.objects import deployment_object, pod_spec
from tests.support.assessing import HOG, WEB, assessed, kubectl, run_assess, story, workloads
from tests.support.history import backfill, prometheus_on, series_of
from tests.support.monitoring import http_server
from tests.support.network import NODE_IP, private_network


def add_service(client, name, port, backend=None):
    metadata = {"name": name, "labels": {"kubernetes.io/service-name": name}}
    spec = {"ports": [{"name": "reloader", "port": 8080}, {"name": "http-web", "port": port}]}
    client.create("/api/v1/namespaces/default/services", {"metadata": metadata, "spec": spec})
    if backend is None:
        return
    # The proxy goes only to endpoints that are pods.
    client.create("/api/v1/namespaces/default/pods", {"metadata": metadata, "spec": pod_spec()})
    client.patch(
        f"/api/v1/namespaces/default/pods/{name}/status",
        {"status": {"podIP": NODE_IP, "podIPs": [{"ip": NODE_IP}]}},
    )
    pod, ports = (
        {"kind": "Pod", "namespace": "default", "name": name},
        [{"name": "http-web", "port": backend}],
    )
    subset = {"addresses": [{"ip": NODE_IP, "targetRef": pod}], "ports": ports}
    client.create("/api/v1/namespaces/default/endpoints", {"metadata": metadata, "subsets": [subset]})
    endpoints = {
        "addressType": "IPv4",
        "endpoints": [{"addresses": [NODE_IP], "targetRef": pod}],
        "ports": ports,
    }
    client.create(
        "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", {"metadata": metadata, **endpoints}
    )


def add_workloads(client):
    """Since the episode, web has got a limit. Returns the paths of the Deployment and the CronJob."""
    for name in ("shop", "batch"):
        client.create("/api/v1/namespaces", {"metadata": {"name": name}})
    resources = {"requests": {"cpu": "100m", "memory": "1Gi"}, "limits": {"cpu": "800m"}}
    containers = [{"name": "log", "image": "none"}, {"name": "app", "image": "none", "resources": resources}]
    client.create(
        deployments := "/apis/apps/v1/namespaces/shop/deployments",
        deployment_object("web", 2, containers=containers),
    )
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "app", "image": "none"}]}}
    spec = {"schedule": "0 2 * * *", "jobTemplate": {"spec": {"template": template}}}
    client.create(
        jobs := "/apis/batch/v1/namespaces/batch/cronjobs", {"metadata": {"name": "report"}, "spec": spec}
    )
    scaling = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 5,
    }
    client.create(
        "/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers",
        {"metadata": {"name": "live-hpa"}, "spec": scaling},
    )
    return f"{deployments}/web", f"{jobs}/report"


@pytest.mark.skipif(
    os.geteuid() != 0, reason="an endpoint may not be on loopback, and a network namespace needs root"
)
def test_prometheus_is_found_and_the_patches_apply(tmp_path):
    backfill(tmp_path, story(), series_of(story()))
    (empty := tmp_path / "empty").mkdir()
    with (
        private_network(),
        ControlPlane() as plane,
        prometheus_on(tmp_path, host=NODE_IP) as url,
        prometheus_on(empty, host=NODE_IP) as other,
    ):
        client, flag = plane.client, f"--kubeconfig={plane.kubeconfig}"
        add_service(client, "kube-prometheus-stack-grafana", 80)
        assert "no Service looks like Prometheus" in run_assess(tmp_path, flag).stderr
        add_service(client, "thanos-query", 9090)
        assert "default/thanos-query:9090: no reply" in run_assess(tmp_path, flag).stderr
        add_service(client, "app-prometheus", 9090, int(other.rpartition(":")[2]))
        add_service(client, "kube-prometheus-stack-prometheus", 9090, int(url.rpartition(":")[2]))
        web, report = add_workloads(client)

        found = assessed(tmp_path, flag)
        assert found["source"] == "the Service default/kube-prometheus-stack-prometheus:9090"
        assert workloads(found["causes"]) == [HOG]
        assert assessed(tmp_path, flag, f"--prometheus-url={url}")["source"] == url

        changes = {each["workload"]: each for each in found["changes"]}
        assert [(found["name"], found["suggested"]) for found in changes[WEB]["hpaTargets"]] == [
            ("live-hpa", 10)
        ]
        for each in (WEB, HOG):
            assert (done := kubectl(plane, changes[each]["command"])).returncode == 0, done.stderr
        resources = client.get(web)["spec"]["template"]["spec"]["containers"][1]["resources"]
        assert resources == {"requests": {"cpu": "800m", "memory": "1Gi"}, "limits": {"cpu": "800m"}}
        (container,) = client.get(report)["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
        assert container["resources"] == {"requests": {"cpu": "3200m"}}
        assert not {WEB, HOG} & set(workloads(assessed(tmp_path, flag)["changes"]))


def test_a_name_stays_one_word_for_the_shell():
    words = shlex.split(patch_command("a b/Deployment/it's $(x)", "c'd", Resources(), "requests", 1))
    assert words[2:5] == ["deployment/it's $(x)", "-n", "a b"]
    assert '"name":"c\'d"' in words[-1]


def test_a_url_with_no_usable_kubeconfig_suggests_no_cluster(tmp_path):
    with http_server(lambda _: (500, b"")) as port:
        result = run_assess(
            tmp_path, f"--prometheus-url=http://127.0.0.1:{port}", f"--kubeconfig={tmp_path}/none"
        )
    assert result.exit_code == 1
    assert "no cluster" in result.stderr
    assert "add --no-cluster" in result.stderr


def test_the_configs_url_token_and_tenant_are_used(tmp_path):
    (token := tmp_path / "token").write_text("secret")
    requests = []
    with http_server(lambda request: requests.append(request.headers) or (401, b"who?")) as port:
        settings = {"url": f"http://127.0.0.1:{port}", "bearerTokenFile": str(token), "tenant": "team-a"}
        result = run_assess(tmp_path, "--no-cluster", **settings)
    assert [(each["Authorization"], each["X-Scope-OrgID"]) for each in requests] == [
        ("Bearer secret", "team-a")
    ]
    assert (result.exit_code, "check the credentials" in result.stderr) == (1, True)
