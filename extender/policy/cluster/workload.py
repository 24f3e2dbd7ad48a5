"""The controllers that replace an evicted pod, and the budgets that guard their pods."""

from msgspec import Struct

from extender.policy.cluster.pod import Pod
from extender.policy.cluster.selectors import Selector, selects


class Workload(Struct, frozen=True, gc=False, kw_only=True):
    key: str  # NAMESPACE/KIND/NAME, as in Pod.workload
    replicas: int  # that it wants
    # As its controller counts them; None until it has.
    created: int | None = None
    ready: int | None = None
    rolling_out: bool = False
    node_name: str = ""  # in its template, which bypasses the scheduler


class DisruptionBudget(Struct, frozen=True, gc=False, kw_only=True):
    namespace: str
    name: str
    selector: Selector | None  # None selects nothing
    allowed: int

    def covers(self, pod: Pod) -> bool:
        return (
            pod.namespace == self.namespace
            and self.selector is not None
            and selects(self.selector, pod.labels)
        )
