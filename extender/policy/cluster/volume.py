"""A PersistentVolume, reduced to where it can be used."""

from msgspec import Struct

from extender.policy.cluster.selectors import NodeTerm


class Volume(Struct, frozen=True, gc=False, kw_only=True):
    name: str
    local: bool = False
    host_path: bool = False
    required_nodes: tuple[NodeTerm, ...] | None = None  # any one of them must match
