"""Each node's CPU use and waiting, from the best series that exists at each time."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from extender.adapters.history.directory import Directory
from extender.adapters.history.ranges import Range, Ranges, batches, pieces, possible
from extender.adapters.sources.queries import USE, WAIT, on_hosts
from extender.policy.arrays import Flags, Floats
from extender.policy.history.series import Fleet, Grid, NodeHistory

Progress = Callable[[str], None]


class _Source(NamedTuple):
    name: str
    promql: str
    in_cpus: bool = False  # rather than as a share
    pods_only: bool = False


def _summed(matchers: str, by: str) -> str:
    """A second scrape job repeats each container."""
    rate = f'rate({USE}{{pod!="",{matchers},$match}}[$window])'
    return f"sum by ($node) (max by ($node, namespace, {by}) ({rate}))"


# A quarter of the series that the busy modes have. `rate` would understate idle time next to a gap, and so
# show a full node; a fitted line does not, and across a reboot it gives an impossible value.
_IDLE = 'avg by ($node, mode) (deriv(node_cpu_seconds_total{mode=~"idle|iowait",$match}[$window]))'
_BUSY = (
    _Source("node use", f'max by ($node) (rate({USE}{{id="/",$match}}[$window]))', in_cpus=True),
    _Source("node-exporter's use", f"clamp_min(1 - sum by ($node) ({_IDLE}), 0)"),
    _Source("containers' use", _summed('container!="",container!="POD"', "pod, container"), True, True),
    _Source("pods' use", _summed('container=""', "pod"), True, True),
)
_WAITING = (
    _Source("node waiting", f'max by ($node) (rate({WAIT}{{id="/",$match}}[$window]))'),
    _Source(
        "node waiting", "max by ($node) (rate(node_pressure_cpu_waiting_seconds_total{$match}[$window]))"
    ),
)
# Too costly for the whole period, but it tells a full node from a contended one.
_PODS_WAITING = _Source("pods' waiting", f'max by ($node) (rate({WAIT}{{pod!="",$match}}[$window]))')
_MOST_NAMED = 100
# Prometheus gives a query one core. More at once would crowd out its other users.
_DAYS_AT_ONCE = 2
_CLOSE_PIECE = 3 * 3600.0


class NodeReader:
    def __init__(self, ranges: Ranges, directory: Directory, progress: Progress) -> None:
        self._ranges, self._directory, self._progress = ranges, directory, progress

    def scan(self, grid: Grid) -> Fleet:
        """All nodes, on the directory's grid."""
        nodes = {name: self._blank(name, grid) for name in sorted(self._directory.listed)}
        unlisted = np.ones(grid.points, bool)
        for name, node in nodes.items():
            node.listed = self._directory.listed[name]
            unlisted &= ~node.listed
        due = {name: node.listed | unlisted | ~node.listed.any() for name, node in nodes.items()}

        def read(span: slice, piece: Grid) -> None:
            self._fill(nodes, {name: when[span] for name, when in due.items()}, span, piece, _WAITING)

        days, pool = list(pieces(grid)), ThreadPoolExecutor(_DAYS_AT_ONCE)
        try:
            for number, day in enumerate([pool.submit(read, *each) for each in days], 1):
                self._progress(f"Reading the nodes, day {number} of {len(days)}")
                day.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return Fleet(grid, nodes)

    def closely(self, grid: Grid, spans: Mapping[str, Sequence[tuple[float, float]]]) -> Fleet:
        """Only these nodes, and at least these spans."""
        nodes = {name: self._blank(name, grid) for name in spans}
        wanted = {name: np.zeros(grid.points, bool) for name in spans}
        for name, each in spans.items():
            for start, end in each:
                wanted[name][grid.position(start) : grid.position(end) + 1] = True
        for span, _ in pieces(grid, _CLOSE_PIECE):
            if here := [name for name in spans if wanted[name][span].any()]:
                self._progress(f"Looking closely at busy nodes, {span.start / grid.points:.0%} done")
                at = span.start + np.flatnonzero(np.any([wanted[name][span] for name in here], axis=0))
                part = slice(int(at[0]), int(at[-1]) + 1)
                piece, sources = grid.part(part.start, part.stop), (*_WAITING, _PODS_WAITING)
                self._fill(nodes, {name: wanted[name][part] for name in here}, part, piece, sources)
        return Fleet(grid, nodes)

    def on_nodes(self, name: str, promql: str, grid: Grid, nodes: Collection[str]) -> Iterator[Range]:
        """Jobs label their series differently, so each label is tried for the nodes that are left."""
        if len(nodes) > min(_MOST_NAMED, max(1, len(self._directory.listed) - 1)):
            yield from self._ranges.read(name, promql, grid)
            return
        left = set(nodes)
        for label in self._ranges.node_labels:
            for hosts in batches(self._directory.hosts(left)):
                for series in self._ranges.read(name, promql, grid, on_hosts(label, hosts)):
                    left -= {owner for owner, _ in self._directory.owners(series.labels, grid)}
                    yield series

    def _blank(self, name: str, grid: Grid) -> NodeHistory:
        return NodeHistory.blank(name, float(self._directory.cpus(name, np.array([grid.end]))[0]), grid)

    def _fill(
        self,
        nodes: Mapping[str, NodeHistory],
        wanted: Mapping[str, Flags],
        span: slice,
        grid: Grid,
        waiting_sources: Sequence[_Source],
    ) -> None:
        for source in _BUSY:
            short = [name for name, when in wanted.items() if np.isnan(nodes[name].busy[span][when]).any()]
            for name, values in self._shares(source, grid, short).items():
                busy = nodes[name].busy[span]
                new = np.isnan(busy) & ~np.isnan(values)
                busy[new], nodes[name].pods_only[span][new] = values[new], source.pods_only
        for source in waiting_sources:
            short = [name for name in wanted if _lacks_waiting(nodes[name], span)]
            for name, values in self._shares(source, grid, short).items():
                # A kernel with no PSI shows as a counter that stays at zero.
                if (values > 0).any():
                    waiting = nodes[name].waiting[span]
                    np.copyto(waiting, np.minimum(values, 1.0), where=np.isnan(waiting))

    def _shares(self, source: _Source, grid: Grid, nodes: Collection[str]) -> dict[str, Floats]:
        """Series that stand for the same node are copies, so the largest counts."""
        found: dict[str, Floats] = {}
        wanted = set(nodes)
        for labels, values in self.on_nodes(source.name, source.promql, grid, nodes):
            for name, when in self._directory.owners(labels, grid):
                cpus = self._directory.cpus(name, grid.times)
                if name in wanted and not np.isnan(cpus).any():
                    share = possible(np.where(when, values / cpus if source.in_cpus else values, np.nan), 1.0)
                    found[name] = np.fmax(found.get(name, share), share)
        return found


def _lacks_waiting(node: NodeHistory, span: slice) -> bool:
    return bool((np.isnan(node.waiting[span]) & ~np.isnan(node.busy[span])).any())
