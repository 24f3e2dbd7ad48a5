"""A pod's selectors, affinities, tolerations and spread constraints."""

from weakref import WeakValueDictionary

import msgspec

from extender.adapters.kube.resource import ApiStruct
from extender.policy.model.constraints import (
    Constraints,
    PodTerm,
    PreferredNodes,
    PreferredPods,
    Spread,
    Toleration,
)
from extender.policy.model.selectors import NodeTerm, Selector, selector_for

# Constraints are large, so those of a workload that has gone are not kept.
_in_use = WeakValueDictionary[tuple[bytes, ...], Constraints]()

_RULES = {
    "required": "requiredDuringSchedulingIgnoredDuringExecution",
    "preferred": "preferredDuringSchedulingIgnoredDuringExecution",
}


class LabelSelector(ApiStruct):
    match_labels: dict[str, str] | None = None
    match_expressions: Selector | None = None


class NodeSelector(ApiStruct):
    node_selector_terms: tuple[NodeTerm, ...] | None = None


class _PodTerm(ApiStruct):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] | None = None
    namespace_selector: LabelSelector | None = None


class _WeightedTerm(ApiStruct):
    weight: int = 0
    pod_affinity_term: _PodTerm = msgspec.field(default_factory=_PodTerm)


class _NodeAffinity(msgspec.Struct, rename=_RULES):
    required: NodeSelector | None = None
    preferred: tuple[PreferredNodes, ...] | None = None


class _PodAffinity(msgspec.Struct, rename=_RULES):
    required: list[_PodTerm] | None = None
    preferred: list[_WeightedTerm] | None = None


class _Affinity(ApiStruct):
    node_affinity: _NodeAffinity | None = None
    pod_affinity: _PodAffinity | None = None
    pod_anti_affinity: _PodAffinity | None = None


class _Spread(ApiStruct):
    topology_key: str = ""
    max_skew: int = 1
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] | None = None
    min_domains: int | None = None
    node_affinity_policy: str | None = None
    node_taints_policy: str | None = None


def to_selector(selector: LabelSelector | None) -> Selector | None:
    if selector is None:
        return None
    return selector_for(selector.match_labels or {}) + (selector.match_expressions or ())


def constraints_from(*undecoded: bytes) -> Constraints:
    """Returns the same object for all replicas of a workload. The arguments are those of `_decode`."""
    return _in_use.get(undecoded) or _in_use.setdefault(undecoded, _decode(*undecoded))


def _decode(node_selector: bytes, affinity: bytes, tolerations: bytes, spreads: bytes) -> Constraints:
    affinities = msgspec.json.decode(affinity, type=_Affinity | None) or _Affinity()
    nodes = affinities.node_affinity or _NodeAffinity()
    near, apart = affinities.pod_affinity or _PodAffinity(), affinities.pod_anti_affinity or _PodAffinity()
    every_spread = msgspec.json.decode(spreads, type=list[_Spread] | None) or []
    hard_spreads = [spread for spread in every_spread if spread.when_unsatisfiable == "DoNotSchedule"]
    soft_spreads = [spread for spread in every_spread if spread.when_unsatisfiable != "DoNotSchedule"]
    preferred_pods = tuple(
        PreferredPods(sign * weighted.weight, _to_term(weighted.pod_affinity_term))
        for sign, terms in ((1, near.preferred), (-1, apart.preferred))
        for weighted in terms or ()
    )
    return Constraints(
        node_selector=selector_for(msgspec.json.decode(node_selector, type=dict[str, str] | None) or {}),
        required_nodes=(nodes.required.node_selector_terms or ()) if nodes.required else None,
        tolerations=msgspec.json.decode(tolerations, type=tuple[Toleration, ...] | None) or (),
        pod_affinity=tuple(map(_to_term, near.required or ())),
        pod_anti_affinity=tuple(map(_to_term, apart.required or ())),
        spreads=tuple(map(_to_spread, hard_spreads)),
        preferred_nodes=nodes.preferred or (),
        has_pod_preferences=bool(preferred_pods or soft_spreads),
        preferred_pods=preferred_pods,
        soft_spreads=tuple(map(_to_spread, soft_spreads)),
    )


def _to_term(term: _PodTerm) -> PodTerm:
    return PodTerm(
        term.topology_key,
        to_selector(term.label_selector),
        term.namespaces or (),
        to_selector(term.namespace_selector),
    )


def _to_spread(spread: _Spread) -> Spread:
    return Spread(
        spread.topology_key,
        spread.max_skew,
        to_selector(spread.label_selector),
        spread.match_label_keys or (),
        spread.min_domains or 1,
        honours_affinity=spread.node_affinity_policy != "Ignore",
        honours_taints=spread.node_taints_policy == "Honor",
    )
