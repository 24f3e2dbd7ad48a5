"""A node's activity, from one reading of its counters to the next."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from extender.adapters.cgroup.container import ContainerMeter, Counters
from extender.adapters.cgroup.files import read
from extender.adapters.cgroup.kubepods import Kubepods, PodGroup
from extender.adapters.cgroup.parsers import CpuTicks, parse_cpu_list, parse_cpu_ticks
from extender.errors import ExtenderError
from extender.policy.demand.activity import Ceiling, ContainerActivity, CpuSet, NodeActivity, PodActivity

# A rate this far beyond what the CPUs can give is a counter that jumped.
_IMPOSSIBLE = 2


class _Reading(NamedTuple):
    at: int
    ticks: Mapping[int, CpuTicks]
    limited: dict[str, tuple[float, int]]  # quota and usage of the cgroups from kubepods up that have both
    pods: dict[str, dict[str, Counters]]  # by the pod's group, then the container's


class NodeMeter:
    def __init__(
        self, tree: Kubepods, proc: str = "/proc", clock: Callable[[], int] = time.monotonic_ns
    ) -> None:
        self.tree = tree
        self._files = tree.hierarchies
        self._proc = proc
        self._clock = clock
        self._containers = ContainerMeter(self._files, proc, clock)
        self._last: _Reading | None = None

    def measure(self) -> NodeActivity | None:
        """Since the last call, so None the first time."""
        last, self._last = self._last, None
        ticks = read(f"{self._proc}/stat", parse_cpu_ticks, long=True) or {}
        reading = _Reading(self._clock(), ticks, self._limited(), {})
        cpus, groups = self._cpus(ticks), self.tree.pods()
        pods = [self._pod(each, cpus, last, reading) for each in groups]
        if groups and not any(reading.pods.values()) and self._files.usage(self.tree.group) is None:
            raise ExtenderError(f"cannot read cpuacct.usage or cpu.stat of any pod in {self.tree.path}")
        self._last = reading
        if last is None:
            return None
        return NodeActivity(
            cpus=cpus,
            idle=_idle(last.ticks, ticks),
            pods=tuple(pod for pod in pods if pod.containers),
            ceiling=_ceiling(last, reading),
        )

    def _pod(self, pod: PodGroup, node_cpus: CpuSet, last: _Reading | None, reading: _Reading) -> PodActivity:
        before = last.pods.get(pod.group, {}) if last else {}
        counters = reading.pods[pod.group] = {}
        # A container that is new has counted from zero since the last reading.
        zero = Counters(last.at if last else 0)
        containers = []
        for group in self.tree.containers(pod):
            if not (measured := self._containers.measure(group, before.get(group, zero))):
                continue
            counters[group], rates = measured
            if rates.usage <= _IMPOSSIBLE * len(node_cpus):
                cpus = (self._files.cpus(group) or self._files.cpus(pod.group) or node_cpus) & node_cpus
                containers.append(
                    ContainerActivity(
                        cpus=cpus or node_cpus,
                        usage=rates.usage,
                        waiting=rates.waiting,
                        quota=self._files.quota(group),
                        hidden_threads=counters[group].hidden_threads,
                    )
                )
        return PodActivity(
            uid=pod.uid,
            containers=tuple(containers),
            quota=self._files.quota(pod.group),
            guaranteed=pod.guaranteed,
            new=not before,
        )

    def _cpus(self, ticks: Mapping[int, CpuTicks]) -> CpuSet:
        nearest = next(filter(None, map(self._files.cpus, self.tree.lineage())), None)
        return nearest or CpuSet(ticks or os.sched_getaffinity(0))

    def _limited(self) -> dict[str, tuple[float, int]]:
        return {
            group: (quota, usage)
            for group in self.tree.lineage()
            if (quota := self._files.quota(group)) and (usage := self._files.usage(group)) is not None
        }


def numa_topology(folder: Path = Path("/sys/devices/system/node")) -> list[CpuSet]:
    """The CPUs of each NUMA node; empty if the kernel does not tell."""
    nodes = sorted(folder.glob("node[0-9]*"), key=lambda each: (len(each.name), each.name))
    return [cpus for each in nodes if (cpus := read(f"{each}/cpulist", parse_cpu_list))]


def _idle(before: Mapping[int, CpuTicks], after: Mapping[int, CpuTicks]) -> dict[int, float]:
    return {
        cpu: min(1.0, max(0, new.idle - old.idle) / (new.total - old.total))
        for cpu, new in after.items()
        if (old := before.get(cpu)) and new.total > old.total
    }


def _ceiling(before: _Reading, after: _Reading) -> Ceiling | None:
    if not after.limited:
        return None
    group = min(after.limited, key=lambda each: after.limited[each][0])
    quota, usage = after.limited[group]
    _, earlier = before.limited.get(group, (quota, usage))
    return Ceiling(quota=quota, usage=max(0, usage - earlier) / max(1, after.at - before.at))
