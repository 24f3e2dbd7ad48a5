"""The kinds of cluster that the benchmark compares."""

from typing import NamedTuple


class Row(NamedTuple):
    packed: bool
    clusters: int  # in a run of all rows; with 0 it runs only when it is named
    overloads: int  # in each cluster
    autoscaler: str = ""
    opted_in: bool = False  # the scheduler that places the pods calls the extender
    installed: bool = True
    descheduler: bool = False  # the real one runs, in place of the product

    def config(self, eviction: dict) -> dict | None:
        """Returns what the chart renders in mode evict, with the settings of `eviction` over it."""
        scheduler = "default-scheduler" if self.opted_in else "pressure-extender"
        config = {"mode": "evict", "eviction": {"schedulerNames": [scheduler]} | eviction}
        return config if self.installed else None


ROWS = {
    "roomy-opt-in": Row(False, 6, 17, opted_in=True),
    "roomy": Row(False, 0, 17),
    "roomy-stock": Row(False, 0, 17, installed=False),
    "roomy-descheduler": Row(False, 0, 17, installed=False, descheduler=True),
    "karpenter-opt-in": Row(True, 2, 12, "karpenter", opted_in=True),
    "karpenter": Row(True, 2, 12, "karpenter"),
    "karpenter-stock": Row(True, 0, 12, "karpenter", installed=False),
    "karpenter-descheduler": Row(True, 0, 12, "karpenter", installed=False, descheduler=True),
    "cluster-autoscaler-opt-in": Row(True, 2, 12, "cluster-autoscaler", opted_in=True),
    "cluster-autoscaler": Row(True, 2, 12, "cluster-autoscaler"),
    "cluster-autoscaler-stock": Row(True, 0, 12, "cluster-autoscaler", installed=False),
    "cluster-autoscaler-descheduler": Row(
        True, 0, 12, "cluster-autoscaler", installed=False, descheduler=True
    ),
    "no-autoscaler": Row(True, 1, 12),
    "healthy": Row(True, 1, 0),
}
