"""PersistentVolumes and their claims."""

from typing import NamedTuple

import msgspec

from extender.adapters.kube.pod_constraints import NodeSelector
from extender.adapters.kube.resource import Metadata, Resource, Wire
from extender.policy.cluster.node import ZONE_LABEL
from extender.policy.cluster.selectors import NodeTerm, Requirement
from extender.policy.cluster.volume import Volume

# Older volumes state their topology in labels, with `__` between several values.
_TOPOLOGY_LABELS = {
    ZONE_LABEL: ZONE_LABEL,
    "failure-domain.beta.kubernetes.io/zone": ZONE_LABEL,
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}


class Claim(NamedTuple):
    key: str  # NAMESPACE/NAME
    volume: str


class _Metadata(Metadata):
    labels: dict[str, str] | None = None


class _Affinity(Wire):
    required: NodeSelector | None = None


class _Spec(Wire):
    local: Wire | None = None
    host_path: Wire | None = None
    node_affinity: _Affinity | None = None
    volume_name: str = ""  # of a claim


class _Object(Wire):
    metadata: _Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)


def _reduce_volume(wire: _Object, now: float) -> Volume:
    required = wire.spec.node_affinity.required if wire.spec.node_affinity else None
    terms = required.node_selector_terms if required else None
    labelled = tuple(
        Requirement(_TOPOLOGY_LABELS[key], "In", tuple(value.split("__")))
        for key, value in (wire.metadata.labels or {}).items()
        if key in _TOPOLOGY_LABELS
    )
    if labelled:
        terms = tuple(
            NodeTerm(each.match_expressions + labelled, each.match_fields) for each in terms or [NodeTerm()]
        )
    return Volume(
        name=wire.metadata.name,
        local=wire.spec.local is not None,
        host_path=wire.spec.host_path is not None,
        required_nodes=terms,
    )


def _reduce_claim(wire: _Object, now: float) -> Claim:
    return Claim(f"{wire.metadata.namespace}/{wire.metadata.name}", wire.spec.volume_name)


VOLUMES = Resource("/api/v1", "persistentvolumes", _Object, _reduce_volume)
CLAIMS = Resource("/api/v1", "persistentvolumeclaims", _Object, _reduce_claim)
