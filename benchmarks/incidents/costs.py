"""What relief cost a cluster, and what is left of it afterwards."""

from collections.abc import Mapping, Sequence

from benchmarks.incidents import judge
from benchmarks.incidents.autoscalers import CLUSTER_AUTOSCALER_KEEP, KARPENTER_KEEP
from benchmarks.incidents.packing import Cloud
from benchmarks.incidents.population import Workload
from benchmarks.incidents.world import World

_SHIELD_ANNOTATIONS = {"cpu.pressure-extender/shield", KARPENTER_KEEP, CLUSTER_AUTOSCALER_KEEP}
_PENDING_SECONDS = 30.0  # a younger pod has not been left waiting


class Costs:
    """Our actions count from the start. The autoscaler's count from `begin`, once it has settled."""

    def __init__(self, world: World, cloud: Cloud, workloads: Sequence[Workload]) -> None:
        self._world, self._cloud = world, cloud
        self._workloads = {workload.name: workload for workload in workloads}
        self._ever_shielded: set[str] = set()
        self._left_at_end: dict[str, list[str]] = {}
        self._began = 0.0
        self._first_cpus = self._most_cpus = self._cpus_at_end = 0

    def begin(self) -> None:
        self._began = self._world.now
        self._first_cpus = self._most_cpus = self._cpus()

    def step(self) -> None:
        self._most_cpus = max(self._most_cpus, self._cpus())
        self._ever_shielded.update(self._shielded())

    def end_overloads(self) -> None:
        self._cpus_at_end, self._left_at_end = self._cpus(), self._left()

    def figures(self) -> dict:
        world, workloads = self._world, self._workloads
        actions = list(judge.actions(world.versions))
        lost = [
            (workloads[action.pod.workload], judge.ready_seconds_lost(action, world.moments))
            for action in actions
        ]
        # A pod with no node never ran: undoing a surge evicts such replacements.
        placed = (version for version in world.versions if version.node and version.time >= self._began)
        displaced = {version.uid for version in placed if version.displaced}
        emptied = [action.pod.workload for action in actions if action.to_zero]
        return {
            "restarted": sum(action.how != "resized" for action in actions),
            "resizes": sum(action.how == "resized" for action in actions),
            "nodes shielded": len(self._ever_shielded),
            "Ready-seconds lost": sum(seconds for _, seconds in lost),
            "Ready-seconds lost despite overlap": sum(
                seconds for workload, seconds in lost if workload.overlaps
            ),
            "to 0 Ready": [name for name in emptied if workloads[name].kind != "Job"],
            "restarted by the autoscaler": len(displaced),
            "CPUs at first": self._first_cpus,
            "CPUs added at most": self._most_cpus - self._first_cpus,
            "CPUs added at the end": self._cpus_at_end - self._first_cpus,
            "CPUs added afterwards": self._cpus() - self._first_cpus,
            "when the overloads ended": self._left_at_end,
            "afterwards": self._left(),
        }

    def _cpus(self) -> int:
        return sum(node.cpus for node in self._world.node_objects.values())

    def _shielded(self) -> list[str]:
        return [
            name
            for name, node in self._world.node_objects.items()
            if _has_our_taint(node.taints) or _SHIELD_ANNOTATIONS & node.metadata.annotations.keys()
        ]

    def _left(self) -> dict[str, list[str]]:
        world = self._world
        pods = [pod for pod in world.pods.values() if pod.exits_at is None]
        pending = [pod for pod in world.pending() if world.now - pod.born >= _PENDING_SECONDS]
        tainted = [node for node in self._cloud.nodes() if _has_our_taint(node.taints)]
        kept_off = {
            pod.name for pod in self._cloud.unschedulable() if any(node.fits(pod) for node in tainted)
        }
        return {
            "pods Pending": [pod.name for pod in pending],
            "... after our eviction": [pod.name for pod in pending if pod.seat.moved_by == "product"],
            "... that fit a node with our taint": [pod.name for pod in pending if pod.name in kept_off],
            "shields": self._shielded(),
            "boosts": [pod.name for pod in pods if pod.asked_cpus > pod.workload.request + 0.002],
            "released pods": [pod.name for pod in pods if pod.released],
        }


def _has_our_taint(taints: Mapping[str, str]) -> bool:
    return any("cpu-pressure" in key or "pressure-extender" in key for key in taints)
