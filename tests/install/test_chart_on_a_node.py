"""The chart's own pods, hooks included, under a real kubelet."""

import subprocess

import pytest

from charts.generate import CHART, project_version
from extender.adapters.kube.heartbeats import list_heartbeats
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.reports import REPORTS
from extender.adapters.kube.watched import WATCHED_NAME
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import CRDS
from tests.support.helm import HELM_ENVIRONMENT, helm_program
from tests.support.host_image import write_host_image
from tests.support.installing import restricted_by_default
from tests.support.real_node import RealNode

pytestmark = pytest.mark.node

NAMESPACE = "platform"


@pytest.fixture
def node(tmp_path):
    helm_program()  # before the network goes
    with restricted_by_default() as flag, RealNode(api_server_flags=[flag]) as node:
        # Under the names that the chart gives by default.
        version = node.client.get("/version")["gitVersion"]
        names = [f"pressure-extender:{project_version()}", f"registry.k8s.io/kube-scheduler:{version}"]
        node.plane.start_scheduler(None)
        node.client.delete(CRDS)  # the chart brings its own
        write_host_image(tmp_path / "image.tar", names, [node.plane.programs / "kube-scheduler"])
        node.import_image(tmp_path / "image.tar")
        (tmp_path / "image.tar").unlink()
        wait_for("a cluster with no CRD", lambda: not node.client.get(CRDS)["items"])
        yield node


def helm(node, *arguments):
    environment = HELM_ENVIRONMENT | {
        "KUBECONFIG": str(node.plane.kubeconfig),
        "HOME": str(node.plane.folder),
    }
    command = [helm_program(), *arguments, f"--namespace={NAMESPACE}", "--timeout=2m"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr + node.kubectl("describe", "pods", "-n", NAMESPACE)
    return done.stdout


def test_its_pods_measure_steer_pass_helm_test_and_leave_only_the_record(node):
    def ours(plural, group="/api/v1"):
        found = node.client.get(f"{group}/namespaces/{NAMESPACE}/{plural}")["items"]
        return [each["metadata"]["name"] for each in found if each["metadata"]["name"] != "kube-root-ca.crt"]

    def marked():
        return "CPUPressure" in NODES.get(node.client, node.name).conditions

    node.client.namespace = NAMESPACE
    node.add_namespace(NAMESPACE)
    node.kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=privileged")

    helm(node, "install", "tuned", CHART, "--set=mode=evict,scheduler.replicas=1", "--wait")

    assert wait_for("a report", lambda: REPORTS.get(node.client, node.name)).status.source == "cgroup"
    wait_for("evict to set the condition", marked)
    node.add_shell_pod("web", "sleep 600", nodeName=None, schedulerName="pressure-extender")
    node.wait_until_running("web")
    wait_for("a call to serve", lambda: any(each.last_call_at for each in list_heartbeats(node.client)))
    helm(node, "test", "tuned")
    assert (
        node.kubectl("logs", "-n", NAMESPACE, "pressure-extender-doctor").count("has all that it needs") == 3
    )

    wait_for("a record of the time watched", lambda: WATCHED_NAME in ours("configmaps"), 120)
    helm(node, "uninstall", "tuned")

    assert not marked()
    assert ours("leases", "/apis/coordination.k8s.io/v1") + ours("configmaps") == [WATCHED_NAME]
    wait_for("its pods to go", lambda: not ours("pods"))
