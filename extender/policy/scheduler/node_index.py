"""The nodes as arrays, so that a pod's constraints are checked against thousands of them at once."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import compress
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from extender.policy.arrays import Flags, Floats
from extender.policy.cluster.cluster import Cluster
from extender.policy.model.constraints import Constraints
from extender.policy.model.node import Taint
from extender.policy.model.selectors import NodeTerm, Requirement, Selector

V = TypeVar("V", bound=Hashable)

_PLATFORM_LABELS = ("kubernetes.io/os", "kubernetes.io/arch")


class Column(Generic[V]):
    """A value for each node. Nodes share few distinct ones, so a test runs once for each of those."""

    def __init__(self, values: Iterable[V]) -> None:
        self.code_of: dict[V, int] = {}
        codes = [self.code_of.setdefault(value, len(self.code_of)) for value in values]
        self.codes = np.array(codes, np.intp)

    def where(self, test: Callable[[V], bool]) -> Flags:
        return np.fromiter(map(test, self.code_of), bool)[self.codes]

    def among(self, values: Iterable[V]) -> Flags:
        return self.coded([self.code_of[value] for value in values if value in self.code_of])

    def coded(self, codes: Sequence[int] | NDArray[np.intp]) -> Flags:
        chosen = np.zeros(len(self.code_of), bool)
        chosen[codes] = True
        return chosen[self.codes]


class NodeIndex:
    def __init__(self, cluster: Cluster, names: Iterable[str] | None = None) -> None:
        states = cluster.nodes.values() if names is None else map(cluster.nodes.__getitem__, names)
        self.states = [state for state in states if state.node]
        self.nodes = [state.node for state in self.states if state.node]
        self.names = [node.name for node in self.nodes]
        self.position = {name: index for index, name in enumerate(self.names)}
        self._labels: dict[str, Column[str | None]] = {}
        self._allocatable: dict[str, Floats] = {}
        self._free: dict[str, Floats] = {}

    def everywhere(self) -> Flags:
        return np.ones(len(self.names), bool)

    def only(self, names: Iterable[str]) -> Flags:
        flags = ~self.everywhere()
        flags[[self.position[name] for name in names if name in self.position]] = True
        return flags

    def named(self, flags: Flags) -> list[str]:
        return list(compress(self.names, flags))

    @cached_property
    def lowest_priority(self) -> int:
        return min((pod.spec.priority for state in self.states for pod in state.pods.values()), default=0)

    @cached_property
    def ready(self) -> Flags:
        return np.array([node.ready and not node.terminating for node in self.nodes], bool)

    @cached_property
    def uncordoned(self) -> Flags:
        return np.array([not node.cordoned for node in self.nodes], bool)

    @cached_property
    def unpressed(self) -> Flags:
        """A kubelet under pressure turns pods away, even those that tolerate its taint."""
        return np.array([not node.under_pressure for node in self.nodes], bool)

    @cached_property
    def platforms(self) -> Column[tuple[str | None, ...]]:
        return Column(tuple(map(node.labels.get, _PLATFORM_LABELS)) for node in self.nodes)

    def label(self, key: str) -> Column[str | None]:
        if key not in self._labels:
            self._labels[key] = Column(node.labels.get(key) for node in self.nodes)
        return self._labels[key]

    def labelled(self, key: str) -> Flags:
        return ~self.label(key).among([None])

    def allocatable(self, resource: str) -> Floats:
        if resource not in self._allocatable:
            amounts = [node.allocatable.get(resource, 0.0) for node in self.nodes]
            self._allocatable[resource] = np.array(amounts, float)
        return self._allocatable[resource]

    def free(self, resource: str) -> Floats:
        """Returns what is allocatable, less what bound pods request."""
        if resource not in self._free:
            self._free[resource] = self.allocatable(resource) - np.array(self._requested(resource), float)
        return self._free[resource]

    def selected_by(self, constraints: Constraints) -> Flags:
        return self._selected(constraints.node_selector) & self.matching(constraints.required_nodes)

    def matching(self, terms: Sequence[NodeTerm] | None) -> Flags:
        if terms is None:
            return self.everywhere()
        flags = ~self.everywhere()
        for term in terms:
            if term.match_fields:
                flags |= np.array([term.matches(node.name, node.labels) for node in self.nodes], bool)
            elif term.match_expressions:
                flags |= self._selected(term.match_expressions)
        return flags

    def tolerated_by(self, constraints: Constraints) -> Flags:
        return self._taints.where(lambda taints: all(map(constraints.tolerates, taints)))

    def taints_on(self, flags: Flags) -> set[Taint]:
        """Returns the taints that keep pods off any of these nodes."""
        by_code = list(self._taints.code_of)
        return {taint for code in np.unique(self._taints.codes[flags]) for taint in by_code[code]}

    @cached_property
    def _taints(self) -> Column[tuple[Taint, ...]]:
        return Column(
            tuple(taint for taint in node.taints if taint.effect != "PreferNoSchedule") for node in self.nodes
        )

    def _selected(self, selector: Selector) -> Flags:
        flags = self.everywhere()
        for requirement in selector:
            flags &= self._meeting(requirement)
        return flags

    def _meeting(self, requirement: Requirement) -> Flags:
        key, column = requirement.key, self.label(requirement.key)
        if requirement.operator in ("In", "NotIn"):
            listed = column.among(requirement.values)
            return listed if requirement.operator == "In" else ~listed
        return column.where(lambda value: requirement.matches({} if value is None else {key: value}))

    def _requested(self, resource: str) -> Sequence[float]:
        match resource:
            case "cpu":
                return [state.cpu_requested for state in self.states]
            case "memory":
                return [state.memory_requested for state in self.states]
            case "pods":
                return [len(state.pods) + len(state.decided) for state in self.states]
        return [
            sum(pod.spec.requests.get(resource, 0.0) for pod in state.pods.values()) for state in self.states
        ]
