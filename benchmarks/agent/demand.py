"""The estimate of demand, against thread-pool services whose need is known and that a hog starves."""

import secrets
import statistics
import tempfile
import uuid
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

from benchmarks.agent.sampling import statuses
from extender.policy.config import Config
from extender.policy.diagnose.report import KnownPods, resolve
from extender.policy.model.pod import Pod, PodSpec
from extender.policy.model.report import PressureStatus, Report
from tests.support.cgroups import RealPods, make_cgroup, weigh
from tests.support.service import Service, build_service

_CPUS, _NEED, _HOG_THREADS = 2, 0.6, 8
_THREADS = (8, 64, 500)
_SERVED = (0.85, 0.4)  # the share of its need that a service's request gets it
_PERIOD, _CALM_SAMPLES, _STARVED_SAMPLES = 5, 6, 4


def measure() -> Iterator[tuple[str, float]]:
    for served, threads in product(_SERVED, _THREADS):
        with tempfile.TemporaryDirectory() as folder, RealPods() as pods:
            yield from _trial(_Node(pods, Path(folder)), served, threads)


class _Node:
    def __init__(self, pods: RealPods, folder: Path) -> None:
        self.pods, self._folder, self._program = pods, folder, build_service(folder)
        self.known: dict[str, Pod] = {}

    def start(self, name: str, request: float, threads: int, needs: float, spins: bool = False) -> str:
        uid = str(uuid.uuid4())
        cgroup = f"{self.pods.name}/kubepods/burstable/pod{uid}"
        make_cgroup(cgroup)
        weigh(cgroup, request)
        service = Service(self._folder, name, threads, needs, spins)
        self.pods.run(f"{cgroup}/{secrets.token_hex(32)}", service.command(self._program))
        self.known[uid] = Pod(uid=uid, name=name, spec=PodSpec(requests={"cpu": request}))
        return uid


def _trial(node: _Node, served: float, threads: int) -> Iterator[tuple[str, float]]:
    """Requests add up to one CPU, so each pod gets twice its own. Neither service has a sibling."""
    request = served * _NEED / _CPUS
    older = node.start("older", request, threads, _NEED)
    samples = statuses(node.pods, _PERIOD, _CALM_SAMPLES + 1 + _STARVED_SAMPLES)
    list(islice(samples, _CALM_SAMPLES))
    node.start("hog", 1 - 2 * request, _HOG_THREADS, _HOG_THREADS, spins=True)
    newborn = node.start("newborn", request, threads, _NEED)
    starved = list(samples)[1:]  # a new pod is listed after its first whole sample
    for since, uid in (("later", older), ("from birth", newborn)):
        loads, usages, demands = zip(*(_readings(each, node.known, uid) for each in starved), strict=True)
        case, errors = (
            f"{threads} threads, {served:.0%} served, {since}",
            [each / _NEED - 1 for each in demands],
        )
        yield f"{case}: load", statistics.mean(loads)
        yield f"{case}: usage", statistics.mean(usages)
        yield f"{case}: mean error, %", 100 * statistics.mean(errors)
        yield f"{case}: worst error, %", 100 * max(errors, key=abs)


def _readings(status: PressureStatus, pods: dict[str, Pod], uid: str) -> tuple[float, float, float]:
    (pool,) = resolve(Report(node="", status=status, written_at=0), KnownPods(pods), Config(), None).pools
    (pod,) = (each for each in pool.status.pods if each.uid == uid)
    return pod.load, pod.usage, pool.demand_of(pod).cpus
