"""The page's charts, as SVG in which names are still text."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import StringIO
from xml.etree import ElementTree

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from extender.commands.assess.records import EpisodeRecord, Examined
from extender.commands.assess.tables import length
from extender.policy.arrays import Floats
from extender.policy.history.roles import Part
from extender.policy.history.series import Fleet, NodeHistory
from extender.policy.words import when
from extender.runtime.logs import printable

_SVG = "http://www.w3.org/2000/svg"
_DAY = 86400.0  # matplotlib counts days since 1970
_RED, _GREY, _INK = "#d92d20", "#d9d4c7", "#344054"
_CAUSES, _SUFFERERS = ("#d92d20", "#f79009", "#9e165f"), ("#1570ef", "#0e9384", "#6938ef")
_HEAT = LinearSegmentedColormap.from_list("use", ["#f5f9ff", "#b2cdf0", "#1f4e8c"]).with_extremes(bad=_GREY)
_MOST_NAMED = 24
_MOST_COLUMNS = 504
_LONGEST_LABEL = 44
_MARGIN = 900.0
# From years down to seconds.
_TICKS = ["%Y", "%b", "%a %d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_ROUND_TICKS = ["%Y", "%b %Y", "%a %d %b", "%d %b", "%H:%M", "%H:%M"]

ElementTree.register_namespace("", _SVG)
ElementTree.register_namespace("xlink", "http://www.w3.org/1999/xlink")


@contextmanager
def chart_style() -> Iterator[None]:
    """Whatever the user's own matplotlib settings are."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        matplotlib.rcdefaults()
        matplotlib.rc("svg", fonttype="none")
        matplotlib.rc("text", parse_math=False, color=_INK)
        matplotlib.rc("font", size=9)
        matplotlib.rc("axes", edgecolor="#d0d5dd", labelcolor=_INK, titlesize=9, titlelocation="left")
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("xtick", color=_INK)
        matplotlib.rc("ytick", color=_INK)
        matplotlib.rc("legend", frameon=False)
        yield


def heat_map(fleet: Fleet, episodes: Sequence[EpisodeRecord], split: float | None) -> str:
    """The worst nodes by name, and the rest below them in thin rows."""
    contended = dict.fromkeys(fleet.nodes, 0.0)
    for each in episodes:
        contended[each.node] += each.seconds
    nodes = sorted(fleet.nodes.values(), key=lambda node: (-contended[node.name], -np.nansum(node.busy)))
    named, rest = nodes[:_MOST_NAMED], nodes[_MOST_NAMED:]
    heights = [0.3 + 0.19 * len(named), *([min(2.6, 0.4 + 0.02 * len(rest))] if rest else [])]
    figure = Figure((10.5, sum(heights) + 0.9), layout="constrained")
    panels = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    tips: dict[str, str] = {}
    for axes, rows in zip(panels, (named, rest), strict=False):
        tips |= _heat_panel(axes, fleet, rows, episodes)
        if split:
            axes.axvline(split / _DAY, color=_INK, linestyle="--")
    panels[0].set_yticks(range(len(named)), [_label(node.name) for node in named])
    if rest:
        panels[1].set_yticks([(len(rest) - 1) / 2], [f"{len(rest):,} more"])
    _time_axis(panels[-1])
    bar = figure.colorbar(
        panels[0].images[0], ax=panels, format=PercentFormatter(1), fraction=0.015, pad=0.015
    )
    bar.set_label("CPUs in use")
    keys = [Patch(color=_RED), Patch(color=_GREY)]
    figure.legend(keys, ["Contended", "No readings"], loc="outside upper right", ncols=2)
    return _svg(figure, tips)


def _heat_panel(
    axes: Axes, fleet: Fleet, nodes: Sequence[NodeHistory], episodes: Sequence[EpisodeRecord]
) -> dict[str, str]:
    """Returns the tooltips of its episodes."""
    grid, tips = fleet.grid, {}
    left, right = (grid.start - grid.step) / _DAY, grid.end / _DAY
    columns = np.arange(0, grid.points, math.ceil(grid.points / _MOST_COLUMNS))
    cells = np.fmax.reduceat(np.array([node.busy for node in nodes]), columns, axis=1)
    extent = (left, right, len(nodes) - 0.5, -0.5)
    axes.imshow(cells, _HEAT, vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=extent)
    if len(nodes) <= _MOST_NAMED:
        axes.hlines(np.arange(len(nodes)) + 0.5, left, right, color="white", linewidth=1)
    rows = {node.name: at for at, node in enumerate(nodes)}
    for number, each in enumerate(episodes, 1):
        if each.node in rows:
            name, start = f"mark-{number}", each.start.timestamp() / _DAY
            # The edge keeps a quarter of an hour visible in a week.
            axes.barh(rows[each.node], each.seconds / _DAY, 0.9, start, fc=_RED, ec=_RED, lw=1.5, gid=name)
            tips[name] = f"{each.node}: {length(each)} from {when(each.start)}"
    axes.set(xlim=extent[:2], ylim=extent[2:])
    axes.tick_params(axis="y", length=0)
    return tips


def episode_chart(number: int, episode: EpisodeRecord, fine: Fleet, examined: Examined) -> str:
    """The node on the left, and the pods that matter on the right."""
    figure = Figure((10.5, 2.6))
    left, right = figure.subplots(1, 2, width_ratios=(2, 3))
    start, end, node = episode.start.timestamp(), episode.end.timestamp(), fine.nodes[episode.node]
    span = slice(fine.grid.position(start - _MARGIN), fine.grid.position(end + _MARGIN) + 1)
    days = (fine.grid.times[span] - fine.grid.window / 2) / _DAY
    lines = {"CPUs in use": left.plot(days, node.busy[span], color=_INK)[0]}
    if episode.waiting is not None:
        lines["Time in which work waited"] = left.plot(days, node.waiting[span], color=_RED)[0]
    left.set(title="The node", ylim=(0, 1.05))
    left.yaxis.set_major_formatter(PercentFormatter(1))
    tips = {}
    pod_lines = _pod_lines(right, examined)
    for at, (name, line) in enumerate(pod_lines.items()):
        line.set_gid(gid := f"line-{number}-{at}")
        tips[gid] = name
    right.set(title="CPUs used by pods (dotted: the request)", ylim=(0, None))
    legend_rows = max(1, math.ceil(len(pod_lines) / 2))
    figure.subplots_adjust(left=0.05, right=0.985, top=0.9, bottom=0.15 + 0.06 * legend_rows, wspace=0.1)
    for axes, drawn in ((left, lines), (right, pod_lines)):
        axes.axvspan(start / _DAY, end / _DAY, color=_RED, alpha=0.07, linewidth=0)
        _time_axis(axes)
        labels = [_label(each, _LONGEST_LABEL - 8) for each in drawn]
        axes.legend(
            drawn.values(), labels, loc="upper left", bbox_to_anchor=(-0.02, -0.14), ncols=2, fontsize=8
        )
    return _svg(figure, tips)


def _pod_lines(axes: Axes, examined: Examined) -> dict[str, Line2D]:
    parts = sorted(examined.parts, key=lambda each: -each.usage * each.seconds)
    causes = [each for each in parts if each.cause]
    sufferers = sorted((each for each in parts if each.victim), key=lambda each: -each.shortfall)
    chosen = [*zip(causes, _CAUSES, strict=False), *zip(sufferers, _SUFFERERS, strict=False)]
    days = (examined.grid.times - examined.grid.window / 2) / _DAY
    return {
        part.pod.full_name: _pod_line(axes, days, part, colour)
        for part, colour in chosen or zip(parts, _SUFFERERS, strict=False)
    }


def _pod_line(axes: Axes, days: Floats, part: Part, colour: str) -> Line2D:
    if part.pod.described:
        axes.axhline(part.pod.request, color=colour, linestyle=":", linewidth=1)
    return axes.plot(days, part.pod.usage, color=colour)[0]


def _time_axis(axes: Axes) -> None:
    locator = AutoDateLocator("UTC", minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(
        ConciseDateFormatter(locator, "UTC", _TICKS, _ROUND_TICKS, show_offset=False)  # type: ignore[no-untyped-call]
    )


def _label(name: str, longest: int = _LONGEST_LABEL) -> str:
    """Generated names differ at the end."""
    name = printable(name)
    return name if len(name) <= longest else f"{name[: longest - 13]}…{name[-12:]}"


def _svg(figure: Figure, tips: Mapping[str, str]) -> str:
    """`tips`: a tooltip for each of these IDs."""
    drawn = StringIO()
    figure.savefig(drawn, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    root = ElementTree.fromstring(drawn.getvalue())
    for group in root.findall(f".//{{{_SVG}}}g"):
        if tip := tips.get(group.attrib.pop("id", "")):
            ElementTree.SubElement(group, f"{{{_SVG}}}title").text = printable(tip)
    return ElementTree.tostring(root, "unicode")
