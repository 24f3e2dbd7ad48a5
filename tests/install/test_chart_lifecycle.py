"""Real Helm against the real API server. Each process and hook has only its service account's rights."""

import json
import re
import shutil
import time
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from charts.generate import CHART
from extender.adapters.kube.client import Client
from extender.adapters.kube.heartbeats import list_heartbeats
from extender.adapters.kube.leadership import leases_path, micro_time
from extender.adapters.kube.ledger import CONFIG_MAPS, read_ledger
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.peaks import PEAKS_NAME
from extender.adapters.kube.reports import REPORTS
from extender.adapters.kube.watched import WATCHED_NAME
from extender.errors import ApiError
from extender.policy.model.node import KEEP_NODE_ANNOTATIONS, SHIELD_ANNOTATION
from extender.policy.relief.signals import TAINT_KEY
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import CRDS, shipped
from tests.support.evicting import DEFAULT_ACTIONS, HotCluster
from tests.support.fake_cgroups import FakeKernel
from tests.support.inspecting import inspect, inspect_json
from tests.support.installing import documented_commands, patient_extenders
from tests.support.monitoring import FakeMetricsServer, http_server, prometheus_program, real_prometheus
from tests.support.recording import KEPT_CONFIG_MAPS, history_left, leave_history
from tests.support.releases import Release

# Probes accept the scheduler's self-signed certificate, as the kubelet does.
pytestmark = pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")

EVICT, SCHEDULER, SERVE = "pressure-extender", "pressure-extender-scheduler", "pressure-extender-serve"
CLUSTER_ROLES = "/apis/rbac.authorization.k8s.io/v1/clusterroles"


def provide(source, cluster, folder):
    """Readings for the node `measured`. Returns the config and the host's paths that lead to them."""
    if source == "agent":
        kernel = FakeKernel(folder)
        kernel.cgroup("kubepods")
        return {}, {"/sys/fs/cgroup": kernel.root}
    if source == "metrics-server":
        FakeMetricsServer(cluster).nodes["measured"] = "2"
        return {}, {}

    def series(_):
        return (
            200,
            f'container_cpu_usage_seconds_total{{id="/",instance="measured"}} {time.time()}\n'.encode(),
        )

    port = cluster.exits.enter_context(http_server(series))
    job = {
        "job_name": "kubelet",
        "honor_labels": True,
        "static_configs": [{"targets": [f"127.0.0.1:{port}"]}],
    }
    url = cluster.exits.enter_context(real_prometheus(prometheus_program(), folder, job))
    return {"collect": {"prometheus": {"url": url}}}, {}


def marks(cluster):
    nodes = list(NODES.list(cluster.client))
    taints = [taint.key for node in nodes for taint in node.taints]
    return taints + [each for node in nodes for each in node.conditions if each != "Ready"]


def lapse(release, *leases):
    """Saves waiting for those of processes that were killed."""
    for name in leases:
        release.client.delete(f"{leases_path(release.namespace)}/{name}")


def left_in(release):
    kinds = "all,configmaps,leases,serviceaccounts,roles,rolebindings,poddisruptionbudgets,secrets"
    return release.cluster.kubectl("get", kinds, "-o=name", f"--namespace={release.namespace}").stdout.split()


@pytest.mark.parametrize(
    ("source", "steering"),
    [("agent", "default-scheduler"), ("metrics-server", "second-scheduler"), ("prometheus", "taints")],
)
def test_it_observes_then_evicts_then_is_rolled_back_and_leaves_only_its_history(
    installation, tmp_path, source, steering
):
    release, hot = Release(installation), HotCluster(installation)
    scheduler = "pressure-extender" if steering == "second-scheduler" else "default-scheduler"
    producer = "pressure-extender-agent" if source == "agent" else "pressure-extender-collect"
    config, host_paths = provide(source, installation, tmp_path)
    installation.add_node("measured", unschedulable=True)
    hot.add_hog("hog", 5, schedulerName=scheduler)
    hot.background["hot"] = 12

    release.install(source=source, steering=steering, config=config)
    if source == "agent":  # the others, and all hooks, pass as restricted
        installation.kubectl(
            "label", "ns", release.namespace, "pod-security.kubernetes.io/enforce=privileged"
        )
    assert release.workloads().keys() == {EVICT, producer}
    leave_history(release.client)
    release.start(EVICT, producer, node="measured", host_paths=host_paths)
    report = wait_for("a report", lambda: REPORTS.get(installation.client, "measured"))
    assert report.status.source.startswith("cgroup" if source == "agent" else source)
    hot.wait_for_event("CPUPressureDryRun")
    assert hot.running("hog")
    assert marks(installation) == []
    release.helm("test", release.name)
    assert release.stop(EVICT) == []

    release.upgrade("--set=mode=evict")
    steerers = release.workloads().keys() - {EVICT, producer}
    assert (
        steerers == {"second-scheduler": {SCHEDULER}, "default-scheduler": {SERVE}, "taints": set()}[steering]
    )
    release.start(EVICT, *steerers, node="measured")
    hot.wait_for_eviction("hog")
    wait_for("the condition", lambda: hot.condition("hot"))
    if steering == "taints":
        assert hot.taints("hot") == {TAINT_KEY: "NoSchedule"}
    else:
        if steering == "default-scheduler":
            url = release.running[SERVE][1].extender_url
            extenders = patient_extenders(shipped("scheduler-config/kube-scheduler.yaml"), url)
            installation.plane.start_scheduler(url, extenders=extenders)
        installation.add_pod("web", schedulerName=scheduler)
        assert wait_for("a placement", lambda: installation.pod("web").node) != "hot"
        wait_for(
            "a call to serve", lambda: any(each.last_call_at for each in list_heartbeats(release.client))
        )
    release.helm("test", release.name)
    assert release.said["pressure-extender-doctor"].count("has all that it needs") == 2 + len(steerers)
    assert release.stop(EVICT, *steerers) == []

    lapse(release, "pressure-extender-evict", SCHEDULER)
    installation.add_pod("waiting", owner="ReplicaSet/opted-in", schedulerName="pressure-extender")
    release.helm("rollback", release.name, "1")
    assert release.workloads().keys() == {EVICT, producer}
    assert (marks(installation), list_heartbeats(release.client), installation.pod("waiting")) == (
        [],
        [],
        None,
    )
    assert [each.name for each in read_ledger(release.client).ledger.moves] == ["hog"]
    assert release.stop(producer) == []

    release.helm("uninstall", release.name)
    assert history_left(release.client) == (True, True)
    assert installation.remaining() == [f"{CRDS}/pressureincidents.cpu.pressure-extender"]
    assert left_in(release) == KEPT_CONFIG_MAPS
    assert installation.events("CPUPressureEviction") == []


@pytest.mark.parametrize("helm", ["3", "4"])
def test_the_second_scheduler_stays_while_a_workload_names_it_and_eviction_can_still_be_stopped(
    installation, helm
):
    release = Release(installation, helm=helm)
    protected = {"eviction": {"scope": {"excludeNamespaces": ["db-*"]}}}
    assert 'eviction.scope: {"excludeNamespaces":["db-*"]}' in release.install(
        source="metrics-server", config=protected
    )
    release.upgrade("--set=mode=evict")
    spec = {"holderIdentity": "a", "leaseDurationSeconds": 600, "renewTime": micro_time(time.time())}
    release.client.create(leases_path(release.namespace), {"metadata": {"name": SCHEDULER}, "spec": spec})
    installation.add_deployment("web", 2, schedulerName="pressure-extender")

    for refused in (("rollback", release.name, "1"), ("uninstall", release.name)):
        release.helm(*refused, succeeds=False)
        assert "default  deployment/web" in release.said.pop("pressure-extender-guard")
        assert "STATUS: deployed" in release.helm("status", release.name)
    release.upgrade("--set=mode=observe", succeeds=False)
    assert "default  deployment/web" in release.said.pop("pressure-extender-guard")
    release.helm("uninstall", release.name, succeeds=False)
    history = json.loads(release.helm("history", release.name, "-o=json"))
    assert [each["status"] for each in history] == ["superseded", "deployed", "failed"]
    release.upgrade("--set=mode=steer")
    assert SCHEDULER in release.workloads()
    assert "pods/eviction" not in str(installation.client.get(f"{CLUSTER_ROLES}/pressure-extender-evict"))

    # Its Lease is still live, so the hook after this rollback cannot clean up after it.
    installation.client.delete("/apis/apps/v1/namespaces/default/deployments/web")
    with patch("extender.commands.cleanup.objections.time", SimpleNamespace(monotonic=count(0, 61).__next__)):
        release.helm("rollback", release.name, "1")
    assert "No workload needs" in release.said["pressure-extender-guard"]
    assert "Warning: nothing was removed" in release.said["pressure-extender-rollback"]
    assert SCHEDULER not in release.workloads()


def test_with_no_hook_a_dry_run_lifts_the_taints_and_may_change_nothing_else(installation):
    release, foreign = Release(installation), {"key": "gpu", "effect": "NoSchedule"}
    installation.add_node("a", taints=[foreign, {"key": TAINT_KEY, "effect": "NoSchedule"}])
    release.install("--no-hooks", source="metrics-server", steering="taints")
    own = Client(str(installation.kubeconfig_of("pressure-extender-evict", namespace=release.namespace)))

    def is_refused(change):
        try:
            own.patch(f"{NODES.path('a')}?dryRun=All", change)
        except ApiError as error:
            return "pressure-extender may" in str(error)
        return False

    wait_for("the policy", lambda: is_refused({"spec": {"taints": []}}))
    for change in ({"spec": {"unschedulable": True}}, {"metadata": {"labels": {"a": "b"}}}):
        assert is_refused(change | {"spec": change.get("spec", {}) | {"taints": [foreign]}})
    softer = {"key": TAINT_KEY, "effect": "PreferNoSchedule"}
    wait_for("the policy of a dry run", lambda: is_refused({"spec": {"taints": [foreign, softer]}}))
    assert is_refused({"metadata": {"annotations": {SHIELD_ANNOTATION: "{}"}}})
    shield = {SHIELD_ANNOTATION: json.dumps({"added": KEEP_NODE_ANNOTATIONS})}
    shield |= dict.fromkeys(KEEP_NODE_ANNOTATIONS, "true")
    installation.client.patch(NODES.path("a"), {"metadata": {"annotations": shield}})
    release.start(EVICT)
    wait_for("the taint to go", lambda: marks(installation) == ["gpu"])
    assert "annotations" not in installation.client.get(NODES.path("a"))["metadata"]
    assert release.stop(EVICT) == []


def test_a_pilot_leaves_the_dry_run_its_whole_cluster(installation):
    release, hot = Release(installation), HotCluster(installation)
    hot.add_hog("hog", 5)
    hot.background["hot"] = 12
    groups = [{"name": "pilot", "selector": {"kubernetes.io/hostname": "cool-1"}, "mode": "shadow"}]
    release.install("--no-hooks", source="metrics-server", config={"nodeGroups": groups})
    release.start(EVICT, eviction=DEFAULT_ACTIONS)
    hot.wait_for_event("CPUPressureDryRun", "hog")
    assert "other-scheduler" not in inspect_json(installation, "doctor")["pods"]["blockers"]


def test_a_viewer_finds_it_in_any_namespace_and_a_second_release_is_refused(installation):
    release = Release(installation)
    nulls = {"placement": {"maxMemoryShare": None}}
    release.install(source="metrics-server", config=nulls)
    release.upgrade("--no-hooks", "--set=mode=steer")
    installation.add_node("a")
    role = ["--clusterrole=pressure-extender-viewer", "--serviceaccount=default:default"]
    installation.kubectl("create", "clusterrolebinding", "pressure-extender-viewers", *role)
    viewer = installation.kubeconfig_of("default", namespace="default")
    wait_for("the binding", lambda: Client(str(viewer)).get(REPORTS.path()))

    origin = inspect_json(installation, "top", kubeconfig=viewer)["config"]
    assert origin == f"the ConfigMap {release.namespace}/pressure-extender"
    assert inspect(installation, "pause").exit_code == 0
    assert read_ledger(release.client).paused
    stored = release.client.get(f"/api/v1/namespaces/{release.namespace}/configmaps/pressure-extender")
    assert "maxMemoryShare: null" in stored["data"]["config.yaml"]

    # In mode steer evict may not evict, and doctor does not ask that it may.
    for workload in release.workloads():
        installation.pod_of(workload, namespace=release.namespace)
    findings = inspect_json(installation, "doctor")["findings"]
    assert [each["status"] for each in findings if each["check"] == "permissions"] == ["ok"] * 5

    assert "exists and cannot be imported" in Release(installation, "other").install(succeeds=False)


def test_the_crds_are_upgraded_and_history_outlives_a_rollback_and_a_move_until_it_is_purged(
    installation, tmp_path
):
    def first_column():
        (version,) = installation.client.get(f"{CRDS}/nodepressures.cpu.pressure-extender")["spec"][
            "versions"
        ]
        return version["additionalPrinterColumns"][0]["name"]

    older = shutil.copytree(CHART, tmp_path / "chart")
    crd = older / "files/nodepressure.crd.yaml"
    crd.write_text(crd.read_text().replace("name: Level", "name: Older"))
    template = older / "templates/crd.yaml"
    template.write_text(template.read_text().replace(' "pressureincident" ', " "))
    release = Release(installation)
    release.install(chart=older)
    assert not installation.client.get_or_none(f"{CRDS}/pressureincidents.cpu.pressure-extender")
    assert first_column() == "Older"

    release.upgrade("--no-hooks")

    assert first_column() == "Level"

    leave_history(release.client)
    release.helm("rollback", release.name, "1", "--no-hooks")
    assert (first_column(), history_left(release.client)) == ("Older", (True, True))
    release.upgrade("--no-hooks")
    release.helm("uninstall", release.name, "--no-hooks")
    release.install()
    assert history_left(release.client) == (True, True)
    release.helm("uninstall", release.name, "--no-hooks")

    moved = Release(installation, "moved")
    names = {"OLD": release.namespace, "NEW": moved.namespace, "charts/pressure-extender": str(CHART)}
    names |= {"peaks.yaml": str(tmp_path / "peaks.yaml"), "values.yaml": str(CHART / "values.yaml")}
    for program, *words in documented_commands("install.md", "Install it again"):
        words = [re.sub("|".join(names), lambda found: names[found[0]], word) for word in words]
        if program == "helm":
            moved.helm(*words)
        elif words[-2] == ">":
            Path(words[-1]).write_text(installation.kubectl(*words[:-2]).stdout)
        else:
            installation.kubectl(*words)
    assert history_left(moved.client) == (True, True)

    moved.helm("uninstall", "pressure-extender", "--no-hooks")
    for name in (PEAKS_NAME, WATCHED_NAME):
        release.client.delete(CONFIG_MAPS.path(name, release.namespace))
    assert inspect(installation, "cleanup", "--purge").exit_code == 0
    assert history_left(moved.client) == (False, False)
