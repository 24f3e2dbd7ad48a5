"""The nodes that existed, their sizes, and which of them a series is about."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

import numpy as np

from extender.adapters.history.ranges import Range, Ranges
from extender.adapters.sources.queries import EXPORTED_CPUS, MACHINE_CPUS, USE
from extender.errors import ExtenderError
from extender.policy.arrays import Flags, Floats
from extender.policy.cluster.node import Node
from extender.policy.history.series import Grid
from extender.policy.measure.sources.addresses import AddressBook, host_of
from extender.policy.measure.sources.readings import KnownNode
from extender.policy.words import some

_CLUSTER_LABELS = (
    "cluster",
    "cluster_id",
    "cluster_name",
    "k8s_cluster",
    "k8s_cluster_name",
    "kubernetes_cluster",
)
_INFO = f"max by (node, internal_ip, {', '.join(_CLUSTER_LABELS)}) (kube_node_info{{$match}})"
_SIZE = 'max by (node) (kube_node_status_%s{resource="cpu",$match})'
_KUBELETS = f"count by ($node) ({USE}{{$match}})"
# A series lingers for five minutes after its last sample.
_LINGERING = 600.0


class Directory:
    """An address may pass from one node to another, so it is looked up for each point in time."""

    def __init__(self, ranges: Ranges, grid: Grid, live: Iterable[Node]) -> None:
        self._grid, self._labels = grid, ranges.node_labels
        self.listed: dict[str, Flags] = {}
        self.known = np.zeros(grid.points, bool)  # when any node was
        self._sizes: dict[str, Floats] = {}
        self._claims: defaultdict[str, dict[str, Flags]] = defaultdict(dict)  # by host, then by node
        self._book = AddressBook({})
        today, advertised = {node.name: node for node in live}, self._read_listed(ranges)
        # A Node can be made to advertise more CPUs than it has, so what was measured comes first.
        self._add_sizes(self._read_kubelets(ranges, today))
        if self.listed.keys() - self._sizes.keys():
            self._add_sizes(ranges.read("node sizes", EXPORTED_CPUS, grid))
        self._add_sizes(advertised)
        for name in (self.listed.keys() & today.keys()) - self._sizes.keys():
            if cpus := KnownNode.of(today[name]).cpus:
                self._sizes[name] = np.full(grid.points, cpus)

    def owners(self, labels: Mapping[str, str], grid: Grid) -> Iterator[tuple[str, Flags]]:
        """Each node that the series stood for, and when."""
        hosts = (self._book.node_of(labels.get(label, "")) for label in self._labels)
        host = next(filter(None, hosts), None)
        if host is None:
            return
        claims = {host: self.listed[host]} if host in self.listed else self._claims[host]
        if len(claims) == 1:
            yield next(iter(claims)), np.ones(grid.points, bool)
            return
        times = self._grid.times
        spans = sorted((times[flags][0], times[flags][-1], name) for name, flags in claims.items())
        if any(later[0] < earlier[1] - _LINGERING for earlier, later in pairwise(spans)):
            return  # an address that two nodes have at once stands for neither
        turn = np.searchsorted([first for first, _, _ in spans[1:]], grid.times, side="right")
        yield from ((name, turn == at) for at, (_, _, name) in enumerate(spans))

    def hosts(self, names: Iterable[str]) -> set[str]:
        wanted = set(names)
        return wanted | {host for host, claims in self._claims.items() if not wanted.isdisjoint(claims)}

    def cpus(self, name: str, times: Floats) -> Floats:
        """NaN if nothing tells. A node may be resized under its name."""
        if (sizes := self._sizes.get(name)) is None:
            return np.full(len(times), np.nan)
        known = sizes > 0
        return np.interp(times, self._grid.times[known], sizes[known])

    def _read_listed(self, ranges: Ranges) -> list[Range]:
        """Returns the sizes that the Nodes advertise."""
        infos = ranges.read("nodes", _INFO, self._grid)
        self._refuse_several_clusters(infos)
        sizes = ranges.read("node sizes", _SIZE % "capacity", self._grid)
        sizes = sizes or ranges.read("node sizes", _SIZE % "allocatable", self._grid)
        for labels, values in (*infos, *sizes):
            if name := labels.get("node"):
                self._add(name, [labels.get("internal_ip", "")], ~np.isnan(values), listed=True)
        self._index()
        return sizes

    def _refuse_several_clusters(self, infos: Iterable[Range]) -> None:
        """One would pass for room for the other, or hide its nodes. A renamed cluster is still one."""
        for label in _CLUSTER_LABELS:
            present: dict[str, Flags] = {}
            for labels, values in infos:
                if name := labels.get(label):
                    present[name] = present.get(name, False) | ~np.isnan(values)
            if np.count_nonzero(sum(present.values()) > 1) * self._grid.step > _LINGERING:
                raise ExtenderError(
                    f"Prometheus holds several clusters: {some(sorted(present))}. Choose one in a --config "
                    f"file: collect: {{prometheus: {{matchLabels: {{{label}: NAME}}}}}}"
                )

    def _read_kubelets(self, ranges: Ranges, live: Mapping[str, Node]) -> list[Range]:
        """For the nodes and addresses that kube-state-metrics did not give. Returns the machines' sizes."""
        machines = kubelets = ranges.read("machines", MACHINE_CPUS, self._grid)
        if not (machines or self._claims):
            kubelets = ranges.read("kubelets", _KUBELETS, self._grid)
        today = AddressBook({name: KnownNode.of(node) for name, node in live.items()})
        for labels, values in kubelets:
            given = [labels[label] for label in self._labels if labels.get(label)]
            known = labels.get("node") or next(filter(None, map(today.node_of, given)), None)
            if given and (known or not any(map(self._book.node_of, given))):
                name = known or host_of(given[0])
                addresses = [*map(host_of, given), *(live[name].addresses if name in live else ())]
                self._add(name, addresses, ~np.isnan(values), listed=False)
        self._index()
        return machines

    def _add(self, name: str, addresses: Iterable[str], when: Flags, listed: bool) -> None:
        self.known |= when
        self.listed[name] = self.listed.get(name, False) | (when & listed)
        for address in filter(None, addresses):
            self._claims[address][name] = self._claims[address].get(name, False) | when

    def _index(self) -> None:
        """Each host is entered as a node of its own, so the book only strips ports and brackets."""
        self._book = AddressBook(dict.fromkeys((*self.listed, *self._claims), KnownNode("", 0.0)))

    def _add_sizes(self, found: Iterable[Range]) -> None:
        for labels, values in found:
            for name, when in self.owners(labels, self._grid):
                if (values[when] > 0).any():
                    self._sizes.setdefault(name, np.where(when, values, np.nan))
