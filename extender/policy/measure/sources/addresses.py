"""The node that a label such as `instance` stands for."""

from collections.abc import Mapping

from extender.policy.measure.sources.readings import KnownNode


class AddressBook:
    def __init__(self, nodes: Mapping[str, KnownNode]) -> None:
        self._names: dict[str, str | None] = {}
        for name, node in nodes.items():
            for address in node.addresses:
                # An address that two nodes claim stands for neither.
                self._names[address] = name if self._names.get(address, name) == name else None
        self._names |= {name: name for name in nodes}

    def node_of(self, label: str) -> str | None:
        """`label` is a name or an address, with or without a port."""
        host = label if label in self._names else host_of(label)
        # Azure writes a machine's name with capitals, which a Node's cannot have.
        return self._names.get(host if host in self._names else host.lower())


def host_of(label: str) -> str:
    """Without brackets, and without the port, for which Google's collectors give a name."""
    host, _, port = label.rpartition(":")
    has_port = host and port and (":" not in host or host.endswith("]"))
    return (host if has_port else label).strip("[]")
