"""A monitoring system's readings: which node they are about, and whether they are new and possible."""

from collections.abc import Callable, Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from extender.policy.measure.limits import needs_breakdown
from extender.policy.measure.sample import is_possible
from extender.policy.model.node import Node
from extender.policy.model.pod import Container, Pod
from extender.policy.model.pools import NO_POOL, SHARE
from extender.policy.model.report import UNKNOWN_AFTER

_OLDEST_FIRST_READING = 90.0


class KnownNode(Struct, frozen=True, gc=False):
    """The little of a Node that is needed to use its readings."""

    uid: str
    cpus: float  # all of them, as a node's use includes its system daemons
    addresses: tuple[str, ...] = ()
    memory: float = 0.0  # allocatable
    labels: Mapping[str, str] = {}

    @staticmethod
    def of(node: Node) -> "KnownNode":
        return KnownNode(
            node.uid,
            node.cpu_capacity or node.cpus,
            node.addresses,
            node.allocatable.get("memory", 0.0),
            node.labels,
        )


class KnownPod(Struct, frozen=True, gc=False):
    """The little of a Pod that is needed to use its readings."""

    uid: str
    node: str
    pool: str
    cpu_request: float = 0.0
    cpu_limit: float | None = None
    running_since: float | None = None  # by the node's clock, like the readings
    qos_class: str = "Burstable"
    priority: int = 0
    containers: tuple[Container, ...] = ()

    @staticmethod
    def of(pod: Pod) -> "KnownPod":
        return KnownPod(
            pod.uid,
            pod.node,
            pod.pool,
            pod.cpu_request,
            pod.spec.cpu_limit,
            pod.running_since,
            pod.qos_class,
            pod.spec.priority,
            pod.spec.containers,
        )

    def needs_breakdown(self, usage: float) -> bool:
        return needs_breakdown(usage, (container.cpu_limit for container in self.containers))

    def started_after(self, time: float) -> bool:
        """Readings go by the pod's name, so one from before its start belongs to an earlier pod."""
        return self.running_since is not None and time < self.running_since


class PodReading(Struct, gc=False):
    pod: KnownPod
    usage: float  # CPUs
    waiting: float | None = None  # PSI `some`: the share of time in which a thread waited
    working_set: float | None = None  # bytes
    by_container: dict[str, float] | None = None  # usage, if the pod needs a breakdown


class NodeReading(Struct, gc=False):
    time: float
    usage: float | None  # None when the source has only the pods
    waiting: float | None = None
    pods: dict[str, PodReading] = field(default_factory=dict)  # by UID
    working_set: float | None = None  # bytes; None when the source has only the pods'
    cpus: float | None = None  # as measured on the machine

    def size(self, node: KnownNode) -> float:
        """Prefers the measured CPUs, as a Node can be made to advertise more than it has."""
        return self.cpus or node.cpus


class AddressBook:
    """Finds the node that a label such as `instance` stands for."""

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
    """Strips the brackets and the port from an address. Google's collectors give the port as a name."""
    host, _, port = label.rpartition(":")
    has_port = host and port and (":" not in host or host.endswith("]"))
    return (host if has_port else label).strip("[]")


class Freshness:
    """Tells a node's new readings from repeated and stale ones."""

    def __init__(self) -> None:
        self._newest: float | None = None

    def is_new(self, time: float, now: float) -> bool:
        """`time` is by the node's clock, and `now` by the API server's."""
        if self._newest is None:
            if abs(now - time) <= _OLDEST_FIRST_READING:
                return True
            # The node is dead or its clock is wrong. If it is the clock, a later reading will be new.
            self._newest = time
        # A little older comes from a replica that lags; much older, from a clock that was set back.
        return not 0 <= self._newest - time <= UNKNOWN_AFTER

    def record(self, time: float) -> None:
        self._newest = time


def without_impossible(
    node: str, reading: NodeReading, cpus: float, complain: Callable[[str], None]
) -> NodeReading | None:
    """Drops the pods whose values cannot be true. Returns None if the node's load cannot be told.

    Complaints quote no values, so that the same fault gives the same text and is logged once.
    """
    impossible = f"CPU use or PSI is impossible on {cpus:g} CPUs"
    if not _has_possible_values(reading, cpus):
        complain(f"ignoring the reading of {node}: its {impossible}")
        return None
    pods = {uid: measured for uid, measured in reading.pods.items() if _has_possible_values(measured, cpus)}
    if not is_possible(sum(measured.usage for measured in pods.values()), cpus):
        pods = {}  # there is no telling which of them is wrong
    dropped = [measured.pod for uid, measured in reading.pods.items() if uid not in pods]
    if not dropped:
        return reading
    # In these cases the load is calculated from the use of the pods that were dropped.
    if reading.usage is None or any(pod.pool not in (SHARE, NO_POOL) for pod in dropped):
        complain(f"ignoring the reading of {node}: its pods' {impossible}")
        return None
    complain(f"ignoring pods on {node} whose {impossible}")
    return replace(reading, pods=pods)


def _has_possible_values(reading: NodeReading | PodReading, cpus: float) -> bool:
    return is_possible(reading.usage or 0.0, cpus) and is_possible(reading.waiting or 0.0, 1.0)
