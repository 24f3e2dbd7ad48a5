"""Pods a second through the real kube-scheduler."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median
from typing import NamedTuple

from benchmarks.scheduler.etcd import EtcdCluster
from benchmarks.scheduler.idle import start_idle_extender
from benchmarks.scheduler.templates import replica_object
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.watch import Watch
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import ControlPlane, Serving

_REPORTS_PER_SECOND = 100
_SAMPLE_SECONDS = 5  # no node reports more often
_WORKLOADS = 20
# At its default of 50 calls a second, the scheduler's client would be all that is measured.
_UNLIMITED = {"qps": 5000, "burst": 5000}
_CONFIGS = {"ours": {}, "ours_without_shortlist": {"placement": {"shortlist": {"enabled": False}}}}
_SMALL = 300


def _plain(index: int) -> dict:
    return replica_object(f"app-{index % _WORKLOADS}", str(index))


def _apart(index: int) -> dict:
    return replica_object(f"app-{index % _WORKLOADS}", str(index), apart=True)


def _ownerless(index: int) -> dict:
    pod = replica_object(f"lone-{index}", "0")
    del pod["metadata"]["ownerReferences"]
    return pod


class _Case(NamedTuple):
    pod: Callable[[int], dict]
    loads: tuple[float, float] = (2, 30)  # of nodes with 32 CPUs
    nodes: int | None = None


# By the prefix of their keys.
CASES = {
    "": _Case(_plain),
    "anti_affinity_": _Case(_apart),
    "ownerless_": _Case(_ownerless, (2, 35)),
    f"anti_affinity_{_SMALL}_nodes_": _Case(_apart, nodes=_SMALL),
}


def measure(nodes: int, pods: int, rounds: int, cases: Mapping[str, _Case] = CASES) -> dict[str, float]:
    figures = {}
    for size, group in itertools.groupby(cases.items(), lambda each: each[1].nodes or nodes):
        with ControlPlane() as plane:
            idle, cluster = start_idle_extender(plane), EtcdCluster(plane, size)
            cluster.write("nodes", range(size))
            for prefix, case in group:
                cluster.templates.loads = case.loads
                cluster.write("nodepressures", range(size))
                with _reports_arriving(cluster, min(_REPORTS_PER_SECOND, size // _SAMPLE_SECONDS)):
                    found = _compare(plane, idle, list(map(case.pod, range(pods))), rounds)
                figures |= {prefix + name: value for name, value in found.items()}
    return figures


def _compare(plane: ControlPlane, idle: Serving, pods: list[dict], rounds: int) -> dict[str, float]:
    rates: dict[str, list[float]] = {name: [] for name in ("no_extender", "idle_go", *_CONFIGS)}
    for _, name in itertools.product(range(rounds), rates):
        ours = plane.start_serve(config=_CONFIGS[name]) if name in _CONFIGS else None
        rates[name].append(_one_run(plane, idle if name == "idle_go" else ours, pods))
        print(f"  {name}: {rates[name][-1]:.0f} pods/s", flush=True)
        if ours:
            ours.child.kill()
    medians = {name: median(values) for name, values in rates.items()}
    return {f"pods_per_second_{name}": rate for name, rate in medians.items()} | {
        f"{name}_vs_{other}": medians[name] / medians[other]
        for name in _CONFIGS
        for other in ("idle_go", "no_extender")
    }


def _one_run(plane: ControlPlane, extender: Serving | None, bodies: list[dict]) -> float:
    """The pods wait before the scheduler starts, and the first tenth is its warm-up."""
    client, path, bound_at = plane.client, PODS.path(namespace="default"), []
    pods = len(bodies)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda body: client.request("POST", path, body), bodies))
    params = {"fieldSelector": "spec.nodeName!="}
    watch = Watch(client, PODS, lambda old, new: old or bound_at.append(time.monotonic()), params=params)
    watch.start().synced.wait()
    scheduler = plane.start_scheduler(extender and extender.url, clientConnection=_UNLIMITED)
    wait_for("every pod to be bound", lambda: len(bound_at) >= pods, timeout=600)
    watch.stop()
    scheduler.kill()
    if "Skipping extender" in scheduler.log():
        raise RuntimeError("the scheduler skipped the extender, so this run shows nothing")
    client.request("DELETE", path, {"gracePeriodSeconds": 0}, timeout=120)
    warm = pods // 10
    return (pods - 1 - warm) / (bound_at[pods - 1] - bound_at[warm])


@contextmanager
def _reports_arriving(cluster: EtcdCluster, per_second: int) -> Iterator[None]:
    """Whichever extender runs, so that all of them share the machine with the same work."""
    stop, batch = threading.Event(), max(per_second // 10, 1)

    def write() -> None:
        started = time.monotonic()
        for first in itertools.count(0, batch):
            if stop.wait(started + first / per_second - time.monotonic()):
                return
            cluster.write("nodepressures", range(first, first + batch))

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            yield
        finally:
            stop.set()
            writing.result()
