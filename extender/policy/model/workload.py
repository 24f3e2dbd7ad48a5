"""The controllers that replace an evicted pod, and the budgets that guard their pods."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from extender.policy.model.constraints import Constraints
from extender.policy.model.pod import Container, Pod
from extender.policy.model.selectors import Selector

# Those of kube-controller-manager, for an HPA that sets none. We cannot read its flags.
DEFAULT_TOLERANCE, DEFAULT_WINDOW = 0.1, 300


class Workload(Struct, frozen=True, gc=False, kw_only=True):
    key: str  # NAMESPACE/KIND/NAME, as in Pod.workload
    replicas: int  # how many it wants
    # As its controller counts them; None until it has.
    created: int | None = None
    ready: int | None = None
    rolling_out: bool = False
    node_name: str = ""  # in its template, which bypasses the scheduler
    group: str = ""  # only of a kind that is not built in
    # Its template, before admission changes it.
    containers: tuple[Container, ...] = ()
    requests: Mapping[str, float] = {}
    disk_volumes: frozenset[str] = frozenset()
    scheduler_name: str = ""
    # Of a Deployment.
    allows_overlap: bool = False  # its strategy may start a new pod before the old one goes
    min_ready_seconds: int = 0
    controller: str = ""  # the kind that owns it
    ordered: bool = False  # a StatefulSet that makes its pods one after the other
    adopts: Selector | None = None  # the pods that a ReplicaSet which belongs to no Deployment would take


class DaemonSet(Struct, frozen=True, gc=False):
    key: str  # as in Pod.workload
    selector: Selector
    constraints: Constraints


class Selecting(NamedTuple):
    """An object that selects pods, and may mind that one loses its label `pod-template-hash`."""

    kind: str
    name: str
    selector: Selector
    namespace: str = ""  # of the pods; empty is any
    adopts: bool = False  # it takes over a matching pod that has no controller


class DisruptionBudget(Struct, frozen=True, gc=False, kw_only=True):
    namespace: str
    name: str
    selector: Selector | None  # None selects nothing
    allowed: int
    expected: int = 0  # pods; none until its controller has counted them
    healthy: int = 0
    min_available: int | str | None = None  # a count, or a percentage
    max_unavailable: int | str | None = None

    def allows_replacing(self, is_ready: bool) -> bool:
        """Whether a pod could be evicted if there were one more that is Ready."""
        if self.max_unavailable is None:
            wanted = math.ceil(pods_of(self.min_available or 0, self.expected + 1))
        elif unavailable := math.ceil(pods_of(self.max_unavailable, self.expected)):
            wanted = self.expected - unavailable
        else:
            return False  # its owner allows no disruption at all
        return self.expected > 0 and self.healthy + 1 - is_ready >= wanted


class CpuAutoscaler(Struct, frozen=True, gc=False):
    """An autoscaler that sets a workload's CPU requests, or divides its use by them."""

    workload: str
    kind: str
    name: str
    # Whether a VPA sets the CPU of the container of each name. The name `*` stands for all others.
    sets_cpu_of: Mapping[str, bool] = {}
    # An HPA's targets for CPU utilization, in percent, by container. The empty name stands for the whole pod.
    # There are none if we cannot work out what the autoscaler would do.
    targets: Mapping[str, int] = {}
    min_replicas: int = 1
    scale_down_tolerance: float = DEFAULT_TOLERANCE
    scale_down_window: float = DEFAULT_WINDOW  # the seconds for which it must have wanted fewer replicas

    def concerns(self, pod: Pod) -> bool:
        of_others = self.sets_cpu_of.get("*", True)
        names = [container.name for container in pod.spec.containers] or ["*"]
        return any(self.sets_cpu_of.get(name, of_others) for name in names)


def pods_of(amount: int | str, total: int) -> float:
    """Turns a count or a percentage of the total into a number of pods, not yet rounded."""
    return int(amount.removesuffix("%")) * total / 100 if isinstance(amount, str) else amount
