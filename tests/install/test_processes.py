"""Each shipped pod doing its job under its own service account."""

import pytest

from extender.adapters.kube.heartbeats import list_heartbeats
from extender.adapters.kube.leadership import leases_path
from extender.adapters.kube.ledger import DRY_RUN_LEDGER_NAME
from extender.adapters.kube.reports import REPORTS
from extender.policy.relief.signals import TAINT_KEY
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import shipped
from tests.support.evicting import DEFAULT_ACTIONS, HotCluster, quick_config
from tests.support.fake_cgroups import FakeKernel
from tests.support.installing import NAMESPACE, RunningPod, patient_extenders
from tests.support.monitoring import FakeMetricsServer

# Probes accept the scheduler's self-signed certificate, as the kubelet does.
pytestmark = pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")


def run(installation, workload, node=None, **options):
    pod = installation.pod_of(workload, node)
    return RunningPod(installation, pod, **quick_config() | options).wait_until_ready()


def source_of(installation, node):
    return wait_for("a report", lambda: REPORTS.get(installation.client, node)).status.source


def test_observe_publishes_and_says_what_it_would_evict(installation, tmp_path):
    installation.apply("observe")
    hot = HotCluster(installation)
    hot.add_hog("hog", 5)
    hot.background["hot"] = 12
    installation.add_node("measured")
    kernel = FakeKernel(tmp_path)
    kernel.cgroup("kubepods")

    agent = run(
        installation, "pressure-extender-agent", "measured", host_paths={"/sys/fs/cgroup": kernel.root}
    )
    evict = run(installation, "pressure-extender", eviction=DEFAULT_ACTIONS)

    assert source_of(installation, "measured").startswith("cgroup")
    hot.wait_for_event("CPUPressureDryRun")
    assert [each.name for each in hot.ledger(DRY_RUN_LEDGER_NAME).moves] == ["hog"]
    assert hot.running("hog")
    assert hot.condition("hot") is None
    assert agent.refusals() + evict.refusals() == []


def test_collect_publishes_from_metrics_server(installation):
    installation.apply("collect")
    installation.add_node("a")
    FakeMetricsServer(installation).nodes["a"] = "2"

    collect = run(installation, "pressure-extender-collect")

    assert source_of(installation, "a") == "metrics-server"
    assert collect.refusals() == []


def test_taints_only_taints_the_hot_node_and_evicts_from_it(installation):
    installation.apply("taints-only")
    hot = HotCluster(installation)
    hot.add_hog("hog", 5)
    hot.background["hot"] = 12

    evict = run(installation, "pressure-extender")

    hot.wait_for_eviction("hog")
    hot.wait_for_event("CPUPressureEviction")
    assert hot.taints("hot") == {TAINT_KEY: "NoSchedule"}
    wait_for("the condition", lambda: hot.condition("hot"))
    assert evict.refusals() == []


def test_serve_on_the_control_plane_steers_the_default_scheduler(installation):
    installation.apply("default-scheduler")
    # By requests, the scheduler would prefer the larger node.
    installation.add_node("hot", cpus=64)
    installation.add_node("cool")
    installation.report("hot", 200, 64, level="Hard")
    installation.report("cool", 1)
    serve = run(installation, "pressure-extender-serve", "hot")
    extenders = patient_extenders(shipped("scheduler-config/kube-scheduler.yaml"), serve.extender_url)
    installation.plane.start_scheduler(serve.extender_url, extenders=extenders)

    installation.add_pod("web")

    assert wait_for("a placement", lambda: installation.pod("web").node) == "cool"
    wait_for("a heartbeat", lambda: any(each.last_call_at for each in list_heartbeats(installation.client)))
    assert serve.refusals() == []


def test_the_second_scheduler_evicts_places_the_replacement_and_outlives_its_leader(installation):
    installation.apply("second-scheduler")
    assert installation.workloads()["pressure-extender"]["spec"]["replicas"] == 2
    hot = HotCluster(installation)
    installation.plane.start_controllers()
    installation.start_kubelets()
    victim, _ = hot.deploy("web", ["hot", "cool-1"], schedulerName="pressure-extender")
    lease = f"{leases_path(NAMESPACE)}/pressure-extender-scheduler"

    def holder():
        return installation.client.get(lease)["spec"]["holderIdentity"]

    first = run(installation, "pressure-extender")
    leader = wait_for("a leader", holder)
    second = run(installation, "pressure-extender")
    hot.loads[victim.uid], hot.background["hot"] = 4, 12

    def placed(count):
        pods = [pod for pod in installation.pods("web") if pod.node and pod.uid != victim.uid]
        return len(pods) == count and {pod.node for pod in pods}

    assert "hot" not in wait_for("the replacement", lambda: placed(2))
    assert not hot.running(victim.name)
    assert holder() == leader

    first.children["kube-scheduler"].terminate()
    installation.kubectl("scale", "deployment/web", "--replicas=6")
    assert "hot" not in wait_for("the other replica to schedule", lambda: placed(6))
    assert holder() != leader
    assert first.refusals() + second.refusals() == []
