"""Range queries, in pieces that stay within a server's limits."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from extender.adapters.sources.exported import Naming, namings, renaming_query
from extender.adapters.sources.prometheus_api import OVERLOADED, PrometheusApi, QueryError
from extender.adapters.sources.queries import filled
from extender.errors import ExtenderError
from extender.policy.arrays import Flags, Floats
from extender.policy.assess.series import Grid
from extender.policy.config.collect import PrometheusConfig
from extender.policy.measure.sample import is_possible

_MOST_POINTS = 1440
_LONGEST_PIECE = 86400.0
_TOO_LARGE = (422, *OVERLOADED)
_LONGEST_MATCHER = 1500  # keeps the URL within what proxies accept


class Range(NamedTuple):
    labels: dict[str, str]
    values: Floats

    @property
    def last(self) -> float:
        return float(self.values[~np.isnan(self.values)][-1])


class _Series(msgspec.Struct, gc=False):
    metric: dict[str, str]
    values: list[tuple[float, str]] = []


_decode = msgspec.json.Decoder(_Series).decode


class Ranges:
    """In a query, `$match` stands for the config's labels and the caller's matchers, `$window` for the
    grid's window, and `$node` for the labels that may name a node."""

    def __init__(self, api: PrometheusApi, config: PrometheusConfig) -> None:
        self._api = api
        self.failures: dict[str, ExtenderError] = {}  # of the queries that one can do without
        self._match_labels = config.match_labels
        self._namings: dict[tuple[str, Grid], dict[Naming, Flags]] = {}
        # Where a series has both, `node` is a name and `instance` an address that may be reused.
        chosen = [] if config.node_label == "instance" else [config.node_label]
        self.node_labels = list(dict.fromkeys([*chosen, "node", "instance"]))

    @property
    def partial_replies(self) -> int:
        return self._api.partial_replies

    def read(self, name: str, template: str, grid: Grid, *matchers: str) -> list[Range]:
        """Returns the series that have a reading. NaN, infinite and negative values count as absent.

        Labels have their usual names, in the query and in the result, even where a scrape job renames them.
        """
        found: dict[frozenset[tuple[str, str]], Range] = {}
        for naming, in_force in self._namings_for(name, template, grid).items():
            for labels, values in self._read_as_written(name, *naming.translate(template, matchers), grid):
                values[~in_force] = np.nan
                if not np.isnan(values).all():
                    usual = naming.restore(labels)
                    merged = found.setdefault(frozenset(usual.items()), Range(usual, values)).values
                    np.fmax(merged, values, out=merged)  # two jobs' series are copies
        return list(found.values())

    def _namings_for(self, name: str, template: str, grid: Grid) -> dict[Naming, Flags]:
        """Returns each naming of the query's labels, with the points at which it was in force."""
        query = renaming_query(template)
        if (query, grid) not in self._namings:
            renamings = self._read_as_written(name, query, (), grid) if query else []
            self._namings[query, grid] = _namings_over_time(renamings, grid)
        return self._namings[query, grid]

    def _read_as_written(self, name: str, template: str, matchers: Iterable[str], grid: Grid) -> list[Range]:
        promql = filled(template, ", ".join(self.node_labels), grid.window, self._match_labels, *matchers)
        found: dict[frozenset[tuple[str, str]], Range] = {}
        for _, piece in pieces(grid):
            for raw in self._result(name, promql, piece):
                labels, at, values = _points(name, raw, grid)
                if at.size:
                    key = frozenset(labels.items())
                    if key not in found:
                        found[key] = Range(labels, grid.blank())
                    found[key].values[at] = values
        return list(found.values())

    def optional(self, name: str, read: Callable[[], Iterable[Range]]) -> list[Range]:
        """Returns no series if the query fails, and does not try a failed query again."""
        try:
            return [] if name in self.failures else list(read())
        except QueryError as error:
            if error.status in (401, 403, 404):  # it concerns every query
                raise
            self.failures[name] = error
            return []

    def _result(self, name: str, promql: str, grid: Grid) -> list[msgspec.Raw]:
        span = {"start": f"{grid.start:.0f}", "end": f"{grid.end:.0f}", "step": f"{grid.step:.0f}"}
        try:
            return self._api.result(name, "query_range", {"query": promql, **span}, "matrix")
        except QueryError as error:
            if error.status not in _TOO_LARGE or grid.points == 1:
                raise
        half = grid.points // 2
        halves = grid.part(0, half), grid.part(half, grid.points)
        return [raw for part in halves for raw in self._result(name, promql, part)]


def _namings_over_time(renamings: list[Range], grid: Grid) -> dict[Naming, Flags]:
    """A scrape config can change, so a job may have one naming after another."""
    if not renamings:
        return {Naming(): np.ones(grid.points, bool)}
    found: dict[Naming, Flags] = {}
    for at in range(grid.points):
        for naming in namings(labels for labels, values in renamings if values[at] > 0):
            if naming not in found:
                found[naming] = np.zeros(grid.points, bool)
            found[naming][at] = True
    return found


def pieces(grid: Grid, longest: float = _LONGEST_PIECE) -> Iterator[tuple[slice, Grid]]:
    size = max(1, min(_MOST_POINTS, int(longest // grid.step)))
    for first in range(0, grid.points, size):
        yield slice(first, first + size), grid.part(first, first + size)


def batches(names: Iterable[str]) -> Iterator[list[str]]:
    batch, length = list[str](), 0
    for name in sorted(set(names)):
        if batch and length + len(name) > _LONGEST_MATCHER:
            yield batch
            batch, length = [], 0
        batch.append(name)
        length += len(name) + 1
    if batch:
        yield batch


def possible(rates: Floats, most: Floats | float) -> Floats:
    """Replaces the rates that cannot be true with NaN. Where `most` is NaN, all are kept."""
    kept, bounds = rates.copy(), np.broadcast_to(most, rates.shape)
    for at in np.flatnonzero(rates > bounds):
        if not is_possible(rates[at], bounds[at]):
            kept[at] = np.nan
    return kept


def _points(
    name: str, raw: msgspec.Raw, grid: Grid
) -> tuple[dict[str, str], np.typing.NDArray[np.intp], Floats]:
    try:
        series = _decode(raw)
        values = np.array([float(value) for _, value in series.values])
    except (msgspec.DecodeError, ValueError) as error:
        raise ExtenderError(f"the reply of Prometheus to the query {name} is malformed: {error}") from error
    at = np.rint((np.array([time for time, _ in series.values]) - grid.start) / grid.step)
    usable = (values >= 0) & np.isfinite(values) & (at >= 0) & (at < grid.points)
    return series.metric, at[usable].astype(np.intp), values[usable]
