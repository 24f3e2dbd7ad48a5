from extender.adapters.kube.nodes import NODES
from extender.sandbox.children import wait_for
from tests.support.evicting import HotCluster, quick_config
from tests.support.installing import NAMESPACE, RunningPod, documented_commands
from tests.support.recording import KEPT_CONFIG_MAPS, history_left, leave_history


def marks(installation):
    nodes = list(NODES.list(installation.client))
    taints = [taint.key for node in nodes for taint in node.taints]
    return taints + [each for node in nodes for each in node.conditions if each != "Ready"]


def test_the_documented_order_of_uninstalling_leaves_only_the_history_of_any_step(installation):
    for step in ("collect", "second-scheduler", "default-scheduler", "stress", "taints-only"):
        installation.apply(step)
    leave_history(installation.client)
    hot = HotCluster(installation)
    hot.background["hot"] = 20
    pod = installation.pod_of("pressure-extender")
    evict = RunningPod(installation, pod, **quick_config()).children["evict"]
    wait_for("the marks", lambda: hot.taints("hot") and hot.condition("hot"), 120)
    installation.plane.start_controllers("--controllers=namespace")
    stop, clean, *removals = documented_commands("install.md", "Uninstall with Kustomize")

    # Out of order, `cleanup` refuses, as the evictor would undo it.
    assert "evict is running" in installation.run(*clean[1:]).stderr
    assert installation.run(*clean[1:], "--force").returncode == 0
    wait_for("the taint to return", lambda: hot.taints("hot"))

    installation.kubectl(*stop[1:])
    assert installation.workloads() == {}
    evict.terminate()  # as its kubelet would have
    assert marks(installation)  # deleting the workloads is not enough
    assert installation.run(*clean[1:]).returncode == 0
    for _, *words in removals:
        installation.kubectl(*words)

    assert marks(installation) == []
    assert history_left(installation.client) == (True, True)
    kept = ["pressureincidents.cpu.pressure-extender", NAMESPACE]
    assert [path.rpartition("/")[2] for path in installation.remaining()] == kept
    kinds = "all,configmaps,leases,serviceaccounts,roles,rolebindings,poddisruptionbudgets"
    left = installation.kubectl("get", kinds, "-o=name", f"--namespace={NAMESPACE}").stdout.split()
    assert [name for name in left if not name.startswith("pod/")] == KEPT_CONFIG_MAPS

    purge, *removals = documented_commands("install.md", "Remove its history too")
    assert installation.run(*purge[1:]).returncode == 0
    assert history_left(installation.client) == (False, False)
    for _, *words in removals:
        installation.kubectl(*words)
    assert installation.remaining() == []
