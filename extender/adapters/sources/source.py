"""What every source is given and returns."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from extender.policy.config.collect import CollectConfig
from extender.policy.measure.sources.readings import KnownNode, KnownPod, NodeReading


class Poll(NamedTuple):
    config: CollectConfig
    nodes: Mapping[str, KnownNode]
    pods: Mapping[str, KnownPod]  # by NAMESPACE/NAME; it changes meanwhile, so copy it before iterating
    wanted: Callable[[str, float], bool]  # whether a node's reading of this time would be a new sample
    complain: Callable[[str], None]  # about something that does not fail the poll


class Source(Protocol):
    name: str

    def read(self, poll: Poll) -> dict[str, NodeReading]:
        """The wanted readings, by node. Pods are fetched only if there are any."""
