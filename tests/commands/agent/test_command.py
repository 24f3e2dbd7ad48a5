"""The agent as a process, on a real API server. The cgroups are plain files whose counters stand still."""

import json
import os
import signal
import urllib.request

import pytest

from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.reports import REPORTS
from extender.sandbox.children import free_port, wait_for
from extender.sandbox.control_plane import CRDS
from tests.support.cluster import run_product
from tests.support.fake_cgroups import FakeKernel

QUICK = {"load": {"samplePeriod": "100ms", "ringSize": 3}}
CRD = f"{CRDS}/nodepressures.cpu.pressure-extender"


@pytest.fixture
def kernel(tmp_path):
    kernel = FakeKernel(tmp_path)
    kernel.cgroup("kubepods", cpus="0-1")
    return kernel


def start_agent(cluster, kernel, *flags, config=QUICK):
    return cluster.plane.start_product(
        "agent", "--node=a", f"--cgroup-root={kernel.root}", *flags, config=config
    )


def report(cluster):
    return REPORTS.get(cluster.client, "a")


def pods_by_pool(cluster):
    found = report(cluster)
    return found and {pool.name: {pod.uid for pod in pool.pods} for pool in found.status.pools}


def collections(port):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=30) as reply:
        lines = reply.read().decode().splitlines()
    return next(
        float(line.split()[1])
        for line in lines
        if line.startswith("pressure_extender_load_collections_total")
    )


def test_with_no_cluster_it_prints_the_report_and_loads_no_heavy_library(kernel, tmp_path):
    kernel.cgroup("kubepods/podaa-1/main", usage=1)
    (config := tmp_path / "config.yaml").write_text(json.dumps(QUICK))
    flags = ["--no-publish", "--samples=2", f"--cgroup-root={kernel.root}", f"--config={config}"]
    done = run_product("agent", "--node=a", *flags, env=os.environ | {"PYTHONVERBOSE": "1"})
    printed = json.loads(done.stdout)
    assert (printed["kind"], printed["metadata"]) == ("NodePressure", {"name": "a"})
    [pool] = printed["status"]["pools"]
    assert (pool["name"], pool["size"], [pod["uid"] for pod in pool["pods"]]) == ("share", 2, ["aa-1"])
    imported = {line.split("'")[1] for line in done.stderr.splitlines() if line.startswith("import '")}
    assert imported & {"msgspec", "numpy", "flask", "kubernetes"} == {"msgspec"}


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--node=a"], "no kubepods cgroup under"),
        (["--node=a,b=c"], "is not a node's name"),
        (["--node=a", "--samples=3"], "--samples needs --no-publish"),
        (["--node=a", "--reserved-cpus=x"], "'x' is not a CPU list"),
    ],
)
def test_bad_flags_stop_start_up_with_the_cause(tmp_path, flags, complaint):
    done = run_product("agent", f"--cgroup-root={tmp_path}", *flags)
    assert done.returncode
    assert complaint in done.stderr
    assert "Traceback" not in done.stderr


def test_the_report_follows_the_nodes_pods_and_belongs_to_the_node(cluster, kernel):
    enhancement = {"katalyst.kubewharf.io/cpu_enhancement": '{"cpuset_pool": "batch"}'}
    reclaimed = {"katalyst.kubewharf.io/qos_level": "reclaimed_cores"}
    web = cluster.add_pod("web", node="a")
    batch = cluster.add_pod("batch", node="a", annotations=enhancement)
    spare = cluster.add_pod("spare", node="a", annotations=reclaimed)
    static = cluster.add_pod("static", node="a", annotations={"kubernetes.io/config.mirror": "abc123"})
    for uid in (web, batch, spare, "abc123"):
        kernel.cgroup(f"kubepods/burstable/pod{uid}/main", usage=1)
    kernel.cgroup("neighbour/kubepods/burstable/podbb-2/main", usage=1)
    agent = start_agent(cluster, kernel)
    agent.wait_until("a complaint", lambda: "the cluster has no node 'a'" in agent.log())
    assert report(cluster) is None

    first = cluster.add_node("a")["metadata"]["uid"]
    wait_for("the pods", lambda: pods_by_pool(cluster) == {"share": {web, static}, "batch": {batch}})
    assert (report(cluster).node_uid, report(cluster).status.source) == (first, "cgroup")
    assert report(cluster).status.missing_signals[:2] == ("threads", "waiting")  # these files list no threads

    cluster.client.delete(REPORTS.path("a"))
    wait_for("the report to be back before its heartbeat", lambda: report(cluster), 45)

    cluster.client.delete(NODES.path("a"))
    second = cluster.add_node("a")["metadata"]["uid"]
    wait_for("the new owner", lambda: report(cluster).node_uid == second, 45)
    assert agent.terminate() == 0


def test_switched_off_it_writes_nothing_until_it_is_switched_on(cluster, kernel, tmp_path):
    cluster.add_node("a")
    port, config = free_port(), tmp_path / "config.yaml"
    config.write_text(json.dumps({"load": QUICK["load"] | {"enabled": False}}))
    agent = start_agent(cluster, kernel, f"--metrics-bind=127.0.0.1:{port}", config=config)
    agent.wait_until(
        "readiness", lambda: urllib.request.urlopen(f"http://127.0.0.1:{port}/readyz", timeout=30)
    )
    assert (collections(port), report(cluster)) == (0, None)
    config.write_text(json.dumps(QUICK))
    wait_for("a report", lambda: report(cluster))


def test_it_outlives_a_missing_crd_and_a_frozen_or_dead_api_server(own_cluster, kernel):
    cluster, plane, port = own_cluster, own_cluster.plane, free_port()

    def remove_crd():
        cluster.client.delete(CRD)
        wait_for("the CRD to go", lambda: not cluster.client.get_or_none(CRD))

    def add_pod_and_keep_sampling(uid):
        kernel.cgroup(f"kubepods/pod{uid}/main", usage=1)
        before = collections(port)
        wait_for("more samples", lambda: collections(port) >= before + 5)

    cluster.add_node("a")
    remove_crd()
    agent = start_agent(cluster, kernel, f"--metrics-bind=127.0.0.1:{port}")
    agent.wait_until("a complaint", lambda: "CRD is not installed" in agent.log())
    plane.install_crd()
    wait_for("a report", lambda: report(cluster))

    plane.api_server.send(signal.SIGSTOP)
    add_pod_and_keep_sampling("aa-1")
    plane.api_server.kill()
    add_pod_and_keep_sampling("bb-2")
    plane.api_server.start()
    plane.wait_for_api_server()
    wait_for("both pods", lambda: pods_by_pool(cluster) == {"share": {"aa-1", "bb-2"}})
    assert "no answer from the API server" in agent.log()
    assert "Traceback" not in agent.log()
