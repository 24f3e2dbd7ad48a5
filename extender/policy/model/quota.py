"""A ResourceQuota, and whether it leaves room for a pod."""

import math
from collections.abc import Mapping

from msgspec import Struct

from extender.policy.model.pod import Pod
from extender.policy.model.selectors import Selector, selects
from extender.policy.units import ROUNDING

# A quota on one of these refuses every pod that does not state it.
_MUST_BE_STATED = frozenset(
    f"{prefix}{resource}" for prefix in ("", "requests.", "limits.") for resource in ("cpu", "memory")
)


class Quota(Struct, frozen=True, gc=False, kw_only=True):
    namespace: str
    name: str
    hard: Mapping[str, float]
    used: Mapping[str, float] = {}
    scopes: Selector = ()  # with each scope's name for a key

    def refuses(self, pod: Pod, beside_it: bool) -> str | None:
        """Returns the resource for which a copy of the pod would be refused, beside it or in its place."""
        if not selects(self.scopes, _scopes_of(pod)):
            return None
        charges = _charges(pod)
        for resource, hard in self.hard.items():
            if resource not in charges and resource in _MUST_BE_STATED:
                return resource
            charge, used = charges.get(resource, 0.0), self.used.get(resource, 0.0)
            if charge and (used + charge if beside_it else used) > hard + ROUNDING:
                return resource
        return None

    def room_for(self, pod: Pod, *resources: str) -> float:
        """Returns what is left of the scarcest of these resources, if the quota applies to the pod."""
        left = (self.hard[name] - self.used.get(name, 0.0) for name in resources if name in self.hard)
        return min(left, default=math.inf) if selects(self.scopes, _scopes_of(pod)) else math.inf


def _scopes_of(pod: Pod) -> dict[str, str]:
    scopes = {"BestEffort" if pod.qos_class == "BestEffort" else "NotBestEffort": "", "NotTerminating": ""}
    return scopes | ({"PriorityClass": pod.spec.priority_class} if pod.spec.priority_class else {})


def _charges(pod: Pod) -> dict[str, float]:
    return {
        "pods": 1,
        "count/pods": 1,
        **pod.spec.requests,
        **{f"requests.{resource}": amount for resource, amount in pod.spec.requests.items()},
        **{f"limits.{resource}": amount for resource, amount in pod.spec.limits.items()},
    }
