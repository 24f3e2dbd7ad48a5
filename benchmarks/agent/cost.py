"""The real agent, publishing to a real API server, on a full node."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.memory import peak_mebibytes
from extender.adapters.kube.reports import REPORTS
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import ControlPlane
from tests.support.cgroups import RealPods
from tests.support.cluster import Cluster

_PODS = 110
_THREADS = 2000
_BUSY = 4
_SECONDS = 30


def measure() -> Iterator[tuple[str, float]]:
    return _measure(_THREADS)


def measure_growth() -> Iterator[tuple[str, float]]:
    return _measure(10 * _THREADS)


def _measure(threads: int) -> Iterator[tuple[str, float]]:
    """The dearest case: the node is choked and threads wait in every pod, so that all must be read."""
    with ControlPlane() as plane, RealPods() as pods:
        cluster = Cluster(plane)
        cluster.add_node("bench")
        each, extra = divmod(threads - _PODS - _BUSY, _PODS - 1)  # every pod has a sandbox too
        for index in range(_PODS - 1):
            pods.add("sleepers", each + (index < extra), uid=cluster.add_pod(f"pod-{index}", node="bench"))
        pods.add("busy", _BUSY, uid=cluster.add_pod("hog", node="bench"))
        agent = plane.start_product("agent", "--node=bench", f"--cgroup-root={pods.root}")
        report = wait_for("a report", lambda: REPORTS.get(plane.client, "bench"), 120)
        process = Path(f"/proc/{agent.process.pid}")
        time.sleep(1)  # so that the window opens and closes between samples
        before = _cpu_seconds(process)
        time.sleep(_SECONDS)
        yield f"{threads} threads: % of a core", 100 * (_cpu_seconds(process) - before) / _SECONDS
        yield f"{threads} threads: peak MiB", peak_mebibytes(agent.process.pid)
        yield f"{threads} threads: pods in the report", len(report.status.pools[0].pods)


def _cpu_seconds(process: Path) -> float:
    return sum(int(each.read_text().split()[0]) for each in process.glob("task/*/schedstat")) / 1e9
