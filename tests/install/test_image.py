"""The image and the shipped manifests, under a real kubelet.

$IMAGE_ARCHIVE names an image from `docker save`, to be tested instead of building one.
"""

import gzip
import json
import os
import time
from pathlib import Path

import pytest
import urllib3

from extender.adapters.kube.heartbeats import list_heartbeats
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.reports import REPORTS
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import shipped
from tests.support.image import ImageBuilder
from tests.support.installing import NAMESPACE, ROOT, STRESS_NAMESPACE, restricted_by_default
from tests.support.real_node import RealNode

pytestmark = [pytest.mark.image, pytest.mark.timeout(1800)]

STORAGE = ROOT / "build/image"
IMAGES = {
    each["name"]: f"{each['newName']}:{each['newTag']}"
    for each in shipped("manifests/components/images/kustomization.yaml")["images"]
}
CONFIG = f"/api/v1/namespaces/{NAMESPACE}/configmaps/pressure-extender"


@pytest.fixture(scope="module")
def archive():
    if given := os.environ.get("IMAGE_ARCHIVE"):
        return Path(given).resolve()
    archive = ImageBuilder(STORAGE).build(IMAGES["pressure-extender"])
    size, compressed = archive.stat().st_size, len(gzip.compress(archive.read_bytes(), 6))
    print(f"\nThe image is {size / 1e6:.0f} MB, and {compressed / 1e6:.0f} MB compressed")
    return archive


@pytest.fixture
def node(archive):
    # By default the kubelet refreshes a ConfigMap's files only once a minute.
    with restricted_by_default() as flag, RealNode({"syncFrequency": "2s"}, [flag]) as node:
        node.import_image(archive)
        node.plane.start_scheduler(None)
        yield node


def apply(node, step):
    node.kubectl("apply", "-k", ROOT / "manifests" / step)


def pod_of(node, component):
    selector = {"labelSelector": f"app.kubernetes.io/component={component}"}
    pods = node.client.get("/api/v1/pods", selector)["items"]
    (pod,) = (each for each in pods if "deletionTimestamp" not in each["metadata"])
    return pod


def roll_out(node, *workloads):
    for each in workloads:
        node.kubectl("rollout", "status", f"--namespace={NAMESPACE}", "--timeout=4m", each)


def metrics(pod):
    return urllib3.request("GET", f"http://{pod['status']['podIP']}:9090/metrics", timeout=30).data.decode()


def test_the_image_is_under_180_megabytes_unpacked(archive):
    assert archive.stat().st_size < 180e6


def test_the_agents_pod_publishes_and_reloads_its_config_without_a_restart(node):
    node.kubectl("delete", "crd", "--all")
    node.kubectl("taint", "node", node.name, "dedicated=gpu:NoExecute")
    apply(node, "observe")
    roll_out(node, "daemonset/pressure-extender-agent")

    # Not cgroup-use-only: the unprivileged agent can read how long the host's threads wait.
    assert wait_for("a report", lambda: REPORTS.get(node.client, node.name)).status.source == "cgroup"

    agent = pod_of(node, "agent")
    for text, outcome in (("load: {lowerBoundRatio: 0.5}", "applied"), ("load: {ringSize: none}", "refused")):
        node.client.patch(CONFIG, {"data": {"config.yaml": text}})
        line = f'pressure_extender_config_reloads_total{{outcome="{outcome}"}} 1.0'
        wait_for(f"the config to be {outcome}", lambda line=line: line in metrics(agent), 120, 1)
    assert "config refused" in node.kubectl("logs", f"--namespace={NAMESPACE}", agent["metadata"]["name"])
    node.client.delete(REPORTS.path(node.name))
    (pool,) = wait_for("a new report", lambda: REPORTS.get(node.client, node.name)).status.pools
    assert pool.admit_bound == pool.size / 2
    assert pod_of(node, "agent")["status"]["containerStatuses"][0]["restartCount"] == 0


def test_serve_and_evict_become_ready_on_a_read_only_root(node):
    node.kubectl("label", "node", node.name, "node-role.kubernetes.io/control-plane=")
    apply(node, "default-scheduler")

    roll_out(node, "deployment/pressure-extender", "daemonset/pressure-extender-serve")

    # On the node's loopback, where its scheduler calls, and nowhere else.
    assert urllib3.request("GET", "http://127.0.0.1:8888/readyz", timeout=30).status == 200
    with pytest.raises(urllib3.exceptions.NewConnectionError):
        urllib3.request(
            "GET", f"http://{pod_of(node, 'serve')['status']['hostIP']}:8888/readyz", retries=False
        )


def test_the_second_schedulers_pods_place_a_pod_through_their_sidecar(node):
    with node.outside():
        scheduler = ImageBuilder(STORAGE).wrap(
            node.plane.programs / "kube-scheduler", IMAGES["kube-scheduler"]
        )
    node.import_image(scheduler)
    apply(node, "second-scheduler")
    roll_out(node, "deployment/pressure-extender")

    node.add_shell_pod("web", "sleep 600", nodeName=None, schedulerName="pressure-extender")

    node.wait_until_running("web")
    wait_for("a call to serve", lambda: any(each.last_call_at for each in list_heartbeats(node.client)))


def test_stress_makes_its_node_hard_and_is_moved_to_another(node):
    apply(node, "taints-only")
    config = shipped("manifests/taints-only/config.yaml")
    config["eviction"]["minPodAge"] = "0s"  # test_stress.py covers the two minutes that this saves
    node.client.patch(CONFIG, {"data": {"config.yaml": json.dumps(config)}})
    roll_out(node, "deployment/pressure-extender", "daemonset/pressure-extender-agent")
    cpus = wait_for("a report", lambda: REPORTS.get(node.client, node.name)).status.pools[0].size
    apply(node, "stress")
    started = time.monotonic()

    def stress_pods():
        return [pod for pod in node.pods() if pod.namespace == STRESS_NAMESPACE]

    wait_for("both pods", lambda: sum(bool(pod.running_since) for pod in stress_pods()) == 2, 120)
    # It has no kubelet. A destination must be of a platform that the pod is seen to run on.
    labels = NODES.get(node.client, node.name).labels
    node.add_node("spare", cpus, {key: labels[key] for key in ("kubernetes.io/os", "kubernetes.io/arch")})

    def surged():
        node.report("spare", 0.1, cpus)
        return node.events("CPUPressureSurge")

    for what, happened in {
        "running": stress_pods,
        "Hard": lambda: REPORTS.get(node.client, node.name).status.level == "Hard",
        "surged": surged,
        "replaced": lambda: any(pod.node == "spare" for pod in stress_pods()),
    }.items():
        wait_for(what, happened, 300, 1)
        print(f"{time.monotonic() - started:.0f}s: {what}")
    assert [pod.name.partition("-")[0] for pod in stress_pods() if pod.node == "spare"] == ["stress"]
