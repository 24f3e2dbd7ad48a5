"""The stress pods, really admitted and placed, with their script's thread counts, before the planner."""

import os
import subprocess
import time

import yaml
from msgspec.structs import replace

from extender.adapters.kube.client import STRATEGIC_PATCH
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.snapshots import list_snapshot
from extender.policy.config.document import from_document
from extender.policy.relief.actions.shield import Shield
from extender.policy.relief.actions.surge import Surge
from extender.policy.relief.blockers import Reason
from extender.policy.relief.planner import Plan
from extender.policy.relief.signals import TAINT_KEY
from extender.sandbox.children import wait_for
from extender.sandbox.objects import node_object, running_status
from tests.support.installing import ROOT, STRESS_NAMESPACE, documented_code
from tests.support.planning import with_fields
from tests.support.wire import shared_out

BACKGROUND = 0.3  # the load for each CPU that docs/start.md allows the other node


def stored(installation, pod):
    return installation.client.get(PODS.path(pod.name, pod.namespace))


def burn(installation, pod, cpus, folder):
    """Runs the shipped script with commands that only say what they would have done, and returns that."""
    for name, body in {"nproc": f"echo {cpus}", "timeout": "echo thread", "sleep": "echo asleep"}.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    (container,) = stored(installation, pod)["spec"]["containers"]
    command = [word.replace("/burn/", f"{ROOT}/manifests/stress/") for word in container["command"]]
    environment = {"PATH": f"{folder}:{os.environ['PATH']}"}
    return subprocess.check_output(command, env=environment, text=True).splitlines()


def apply_as_documented(installation):
    plane = installation.plane
    pipeline, *_ = documented_code("start.md", "Watch it work", "sh").replace("\\\n", "").splitlines()
    environment = {
        "PATH": f"{plane.programs}:{os.environ['PATH']}",
        "KUBECONFIG": str(plane.kubeconfig),
        "HOME": str(plane.folder),
    }
    done = subprocess.run(["sh", "-c", pipeline], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def schedule(installation, scheduler):
    """Returns the pods by workload, and the node that they are not on."""
    for name in "ab":
        installation.add_node(name, labels={"kubernetes.io/os": "linux"})
    installation.plane.start_controllers()
    installation.plane.start_scheduler(None, profiles=[{"schedulerName": scheduler}])

    def bound():
        pods = {pod.workload.rpartition("/")[2]: pod for pod in installation.pods() if pod.node}
        return len(pods) == 2 and pods

    pods = wait_for("both pods to be placed", bound, 120)
    (other,) = set("ab") - {pod.node for pod in pods.values()}
    return pods, other


def run_for(installation, pods, seconds):
    for pod in pods.values():
        status = {"status": running_status(time.time() - seconds)}
        installation.client.patch(f"{PODS.path(pod.name, pod.namespace)}/status", status, STRATEGIC_PATCH)
    workloads = installation.workloads
    wait_for(
        "stress to be available",
        lambda: all(each["status"].get("readyReplicas") for each in workloads(STRESS_NAMESPACE).values()),
    )


def planned(installation, step, pods, other, cpus, folder):
    config = from_document(yaml.safe_load((ROOT / "manifests" / step / "config.yaml").read_text()))
    loads = {pod.uid: burn(installation, pod, cpus, folder).count("thread") for pod in pods.values()}
    assert sum(loads.values()) > config.load.upper_bound_ratio * cpus
    for name in "ab":
        status = {"status": node_object(name, cpus)["status"]}
        installation.client.patch(f"{NODES.path(name)}/status", status)
    used = shared_out(loads, {pod.uid: pod.cpu_request for pod in pods.values()}, cpus)
    installation.report(pods["stress"].node, sum(loads.values()), cpus, level="Hard", pods=loads, **used)
    installation.report(other, BACKGROUND * cpus, cpus)
    snapshot, now = list_snapshot(installation.client, config), installation.client.clock.now()
    for pod in installation.pods():  # the API server does not let a bind be backdated
        snapshot.cluster.set_pod(replace(pod, bound_at=pod.start_time), now)
    snapshot = with_fields(snapshot, {"second_scheduler_problem": ""})  # this test runs no serve
    (node,) = Plan(snapshot, now).hard
    return node


def moves(node_plan):
    return [(type(move), move.name, move.destination) for move in node_plan.moves]


def test_stress_is_surged_to_the_other_node_at_any_size_once_its_neighbour_has_settled(
    installation, tmp_path
):
    installation.apply("crd")
    apply_as_documented(installation)
    pods, other = schedule(installation, "default-scheduler")
    expected = [(Surge, pods["stress"].name, other)]

    for pod in (stored(installation, pod) for pod in pods.values()):
        assert pod["spec"]["containers"][0]["image"].startswith("registry.example.com/pressure-extender:")
        # A mesh's proxy would also keep the Job from ending.
        assert pod["metadata"]["labels"]["sidecar.istio.io/inject"] == "false"
    # A service that stayed behind would starve on, and the incident would never be relieved.
    assert pods["neighbour"].workload == f"{STRESS_NAMESPACE}/Job/neighbour"
    assert "asleep" not in burn(installation, pods["neighbour"], 2, tmp_path)
    assert "asleep" in burn(installation, pods["stress"], 2, tmp_path)

    run_for(installation, pods, 0)
    assert Reason.START_UP_BURST in planned(installation, "observe", pods, other, 2, tmp_path).reasons

    run_for(installation, pods, 125)
    for cpus in (2, 3, 4, 16, 96):
        assert moves(planned(installation, "observe", pods, other, cpus, tmp_path)) == expected
    assert moves(planned(installation, "default-scheduler", pods, other, 4, tmp_path)) == expected

    for step in ("second-scheduler", "taints-only"):
        found = planned(installation, step, pods, other, 4, tmp_path)
        assert [type(planned_step) for _, planned_step in found.steps] == [Shield, Surge]
        assert moves(found) == expected
        assert found.relieves
    installation.kubectl("taint", "node", pods["stress"].node, f"{TAINT_KEY}:NoSchedule")
    for step in ("taints-only", "autoscaler"):
        assert moves(planned(installation, step, pods, other, 4, tmp_path)) == expected


def test_stress_that_has_opted_in_is_surged_under_the_second_scheduler(installation, tmp_path):
    installation.apply("crd")
    assert installation.apply("stress-second-scheduler", as_documented=True).stderr == ""
    pods, other = schedule(installation, "pressure-extender")
    run_for(installation, pods, 125)

    found = planned(installation, "second-scheduler", pods, other, 4, tmp_path)

    assert moves(found) == [(Surge, pods["stress"].name, other)]
