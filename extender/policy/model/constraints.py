"""What a pod demands, or prefers, of its node."""

from typing import NamedTuple

from msgspec import Struct

from extender.policy.model.node import HOSTNAME_LABEL, Taint
from extender.policy.model.selectors import NodeTerm, Selector, compares


class Toleration(Struct, frozen=True, gc=False):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            return compares(taint.value, self.operator, self.value)
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)


class PreferredNodes(Struct, frozen=True, gc=False):
    weight: int
    preference: NodeTerm


class PodTerm(Struct, frozen=True, cache_hash=True, gc=False):
    """A pod affinity or anti-affinity. A selector of None selects nothing."""

    topology_key: str
    selector: Selector | None
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None


class PreferredPods(NamedTuple):
    weight: int  # negative for an anti-affinity
    term: PodTerm


class Spread(Struct, frozen=True, gc=False):
    """A topology spread constraint."""

    topology_key: str
    max_skew: int
    selector: Selector | None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False


class Constraints(Struct, frozen=True, kw_only=True, weakref=True):
    node_selector: Selector = ()
    required_nodes: tuple[NodeTerm, ...] | None = None  # any one of them must match
    tolerations: tuple[Toleration, ...] = ()
    pod_affinity: tuple[PodTerm, ...] = ()
    pod_anti_affinity: tuple[PodTerm, ...] = ()
    spreads: tuple[Spread, ...] = ()  # with `whenUnsatisfiable: DoNotSchedule`
    preferred_nodes: tuple[PreferredNodes, ...] = ()
    has_pod_preferences: bool = False  # a preferred pod affinity or anti-affinity, or a soft spread
    preferred_pods: tuple[PreferredPods, ...] = ()
    soft_spreads: tuple[Spread, ...] = ()

    @property
    def pinned(self) -> bool:
        """Whether the pod names the one node that it can run on."""
        if any(requirement.key == HOSTNAME_LABEL for requirement in self.node_selector):
            return True
        if self.required_nodes is None or len(self.required_nodes) != 1:
            return False
        (term,) = self.required_nodes
        return any(
            requirement.operator == "In" and len(requirement.values) == 1
            for requirement in term.match_fields + term.match_expressions
            if requirement.key in ("metadata.name", HOSTNAME_LABEL)
        )

    def tolerates(self, taint: Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.tolerations)
