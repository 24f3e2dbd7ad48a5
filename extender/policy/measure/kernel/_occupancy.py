"""How busy a node's CPUs were, and with what."""

from collections.abc import Sequence

from extender.policy.measure.kernel._layout import Pool, union
from extender.policy.measure.kernel.activity import CpuSet, NodeActivity


class Occupancy:
    def __init__(self, node: NodeActivity, pools: Sequence[Pool]) -> None:
        self._node = node
        self._pools = pools
        # What one CPU is worth: under a ceiling, the node may use only a part of each.
        self.worth = min(1.0, node.ceiling.quota / len(node.cpus)) if node.ceiling else 1.0

    def busy_share(self, cpus: CpuSet) -> float:
        """From 0 to 1. The pods' own use stands in where the kernel's idle time is unknown."""
        capacity = self.worth * len(cpus)
        usage = sum(pool.usage * len(pool.cpus & cpus) / len(pool.cpus) for pool in self._pools)
        idle = capacity - usage
        if self._node.idle:
            idle = min(idle, sum(self._node.idle.get(cpu, 1.0) for cpu in cpus))
        if ceiling := self._node.ceiling:
            idle = min(idle, (ceiling.quota - ceiling.usage) * len(cpus) / len(self._node.cpus))
        return 1 - max(0.0, idle) / capacity

    def taken_by_others(self, pool: Pool) -> float:
        """The pool's part of what went to no pool: processes outside pods, interrupts and steal time."""
        neighbours = self._sharing_with(pool)
        cpus = union(each.cpus for each in neighbours)
        taken = self.busy_share(cpus) * self.worth * len(cpus) - sum(each.usage for each in neighbours)
        return max(0.0, taken) * len(pool.cpus) / sum(len(each.cpus) for each in neighbours)

    def _sharing_with(self, pool: Pool) -> list[Pool]:
        """Directly or through others: the kernel does not say on which of its CPUs a cgroup ran."""
        cpus = pool.cpus
        while True:
            neighbours = [each for each in self._pools if each.cpus & cpus]
            reached = union(each.cpus for each in neighbours)
            if reached == cpus:
                return neighbours
            cpus = reached
