"""The page's charts, as SVG in which names are still text."""

import math
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import StringIO
from typing import cast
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
from extender.commands.assess.view import length
from extender.policy.arrays import Floats
from extender.policy.assess.roles import PodRole
from extender.policy.assess.series import NodeHistories
from extender.policy.words import duration, plural, some, when
from extender.runtime.logs import printable

_SVG = "http://www.w3.org/2000/svg"
_DAY = 86400.0  # matplotlib counts days since 1970
# The page has two themes, so what would be white or black is transparent, or takes the page's colour.
_RED, _GREY, _INK, _RULE, _CARD = "#e5392b", "#b0a68a80", "#344054", "#d0d5dd", "#fffffe"
_THEMED = {_INK: "var(--ink)", _RULE: "var(--rule)", _CARD: "var(--card)"}
_CAUSES, _SUFFERERS = (_RED, "#e68400", "#dd2590"), ("#2e82f5", "#0e9f8f", "#8a63f5")
_HEAT = LinearSegmentedColormap.from_list("use", ["#2f74d010", "#2f74d050", "#2f74d0ff"]).with_extremes(
    bad=_GREY, under="none"
)
_MOST_NAMED, _MOST_THIN_ROWS = 24, 300
_MOST_COLUMNS = 504
_LONGEST_LABEL = 44
_MARGIN = 900.0
# From years down to seconds.
_TICKS = ["%Y", "%b", "%a %d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_SHORT_TICKS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_ROUND_TICKS = ["%Y", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]

ElementTree.register_namespace("", _SVG)
ElementTree.register_namespace("xlink", "http://www.w3.org/1999/xlink")


@contextmanager
def chart_style() -> Iterator[None]:
    """Overrides the user's own matplotlib settings."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        matplotlib.rcdefaults()
        matplotlib.rc("svg", fonttype="none")
        matplotlib.rc("text", parse_math=False, color=_INK)
        matplotlib.rc("font", size=9)
        matplotlib.rc("axes", edgecolor=_RULE, labelcolor=_INK, titlesize=9, titlelocation="left")
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("xtick", color=_INK)
        matplotlib.rc("ytick", color=_INK)
        matplotlib.rc("legend", frameon=False)
        yield


def heat_map(
    fleet: NodeHistories, episodes: Sequence[EpisodeRecord], split: float | None, narrow: bool
) -> str:
    """Draws the worst nodes by name, and the rest below them in thin rows. `narrow` is for a phone."""
    contended = Counter[str]()
    for episode in episodes:
        contended[episode.node] += round(episode.seconds)
    names = sorted(fleet.nodes, key=lambda name: (-contended[name], -np.nansum(fleet.nodes[name].busy)))
    named, rest = names[:_MOST_NAMED], names[_MOST_NAMED:]
    row_height = 0.36 if narrow else 0.19
    heights = [0.3 + row_height * len(named), *([min(2.6, 0.4 + 0.02 * len(rest))] if rest else [])]
    figure = Figure((3.9 if narrow else 9.5, sum(heights) + (1.6 if narrow else 0.9)), layout="constrained")
    panels = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    tips: dict[str, str] = {}
    for axes, rows in zip(panels, (named, rest), strict=False):
        tips |= _heat_panel(axes, fleet, rows, episodes)
        if split:
            axes.axvline(split / _DAY, color=_INK, linestyle="--")
    if split:
        panels[0].text(split / _DAY, -0.6, "The split", ha="center", va="bottom")
    if narrow:
        _name_above_rows(panels[0], named)
    else:
        panels[0].set_yticks(range(len(named)), list(map(_label, named)))
    if rest:
        panels[1].set_yticks([])
        panels[1].set_title(f"{len(rest):,} more")
    _time_axis(panels[-1], 4 if narrow else 8, _SHORT_TICKS if narrow else _TICKS)
    place = {"location": "bottom", "fraction": 0.04} if narrow else {"fraction": 0.015, "pad": 0.015}
    figure.colorbar(panels[0].images[0], ax=panels, format=PercentFormatter(1), label="CPUs in use", **place)
    keys = [Patch(color=_RED), Patch(color=_GREY)]
    figure.legend(keys, ["Contended", "No readings"], loc="outside upper right", ncols=2)
    worst = [f"{name} for {duration(seconds)}" for name, seconds in contended.most_common()]
    return _svg(
        figure,
        tips,
        f"The CPU use of {plural(len(names), 'node')} over time. Contended: {some(worst) or 'none'}.",
    )


def _name_above_rows(axes: Axes, names: Sequence[str]) -> None:
    """On a phone, names beside the rows would have to be cut so short that they all read the same."""
    left, right = axes.get_xlim()
    axes.barh(np.arange(len(names)) - 0.25, right - left, 0.52, left, color=_CARD, zorder=3)
    for row, name in enumerate(names):
        axes.text(left, row - 0.22, _label(name), fontsize=8, va="center", zorder=4)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def _heat_panel(
    axes: Axes, fleet: NodeHistories, names: Sequence[str], episodes: Sequence[EpisodeRecord]
) -> dict[str, str]:
    """Returns the tooltips of its episodes. Where nodes share a row, it shows the busiest."""
    grid, tips, count = fleet.grid, {}, min(len(names), _MOST_THIN_ROWS)
    left, right = (grid.start - grid.step) / _DAY, grid.end / _DAY
    rows = {name: at * count // len(names) for at, name in enumerate(names)}
    busy, listed = np.full((count, grid.points), np.nan), np.zeros((count, grid.points), bool)
    for name, row in rows.items():
        node = fleet.nodes[name]
        busy[row], listed[row] = np.fmax(busy[row], node.busy), listed[row] | node.listed
    busy[np.isnan(busy) & ~listed & listed.any(axis=0)] = -1  # it did not exist
    cells = np.fmax.reduceat(busy, np.arange(0, grid.points, math.ceil(grid.points / _MOST_COLUMNS)), axis=1)
    extent = (left, right, count - 0.5, -0.5)
    axes.imshow(cells, _HEAT, vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=extent)
    if count <= _MOST_NAMED:
        axes.hlines(np.arange(count) + 0.5, left, right, color=_CARD, linewidth=1)
    for number, episode in enumerate(episodes, 1):
        if episode.node in rows:
            name, start = f"mark-{number}", episode.start.timestamp() / _DAY
            # The edge keeps a quarter of an hour visible in a week.
            axes.barh(
                rows[episode.node], episode.seconds / _DAY, 0.9, start, fc=_RED, ec=_RED, lw=1.5, gid=name
            )
            tips[name] = f"{episode.node}: {length(episode)} from {when(episode.start)}"
    axes.set(xlim=extent[:2], ylim=extent[2:])
    axes.tick_params(axis="y", length=0)
    return tips


def episode_chart(number: int, episode: EpisodeRecord, fine: NodeHistories, examined: Examined) -> str:
    """Draws the node and the pods that matter as two pictures, so that a narrow page can stack them."""
    start, end, node = episode.start.timestamp(), episode.end.timestamp(), fine.nodes[episode.node]
    span = slice(fine.grid.position(start - _MARGIN), fine.grid.position(end + _MARGIN) + 1)
    days, axes = (fine.grid.times[span] - fine.grid.window / 2) / _DAY, Figure().subplots()
    lines = {"CPUs in use": axes.plot(days, node.busy[span], color=_INK)[0]}
    summary = f"{episode.node}: {episode.busy:.0%} of its CPUs were in use for {length(episode)}"
    if episode.waiting is not None:
        lines["Time in which work waited"] = axes.plot(days, node.waiting[span], color=_RED)[0]
        summary += f", and work waited {episode.waiting:.0%} of the time"
    axes.set(title="The node", ylim=(0, 1.05))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    of_node = _line_chart(axes, episode, lines, f"{summary}.", {})
    axes = Figure().subplots()
    if not (lines := _pod_lines(axes, examined)):
        return of_node
    tips = {f"line-{number}-{at}": name for at, name in enumerate(lines)}
    for gid, name in tips.items():
        lines[name].set_gid(gid)
    axes.set(title="CPUs used by pods (dotted: the request)", ylim=(0, None))
    used = (
        f"{role.pod.full_name} {role.usage:.2f}" for role in examined.roles if role.pod.full_name in lines
    )
    return of_node + _line_chart(axes, episode, lines, f"CPUs used in the episode: {', '.join(used)}.", tips)


def _line_chart(
    axes: Axes, episode: EpisodeRecord, lines: Mapping[str, Line2D], summary: str, tips: Mapping[str, str]
) -> str:
    figure, below = cast(Figure, axes.figure), 0.35 + 0.17 * len(lines)  # in inches
    figure.set_size_inches(4.4, height := 1.65 + below)
    figure.subplots_adjust(left=0.12, right=0.95, top=1 - 0.28 / height, bottom=below / height)
    axes.axvspan(
        episode.start.timestamp() / _DAY, episode.end.timestamp() / _DAY, color=_RED, alpha=0.09, linewidth=0
    )
    _time_axis(axes, 6)
    figure.legend(
        lines.values(), list(map(_label, lines)), loc="lower left", fontsize=8, labelspacing=0.3, borderpad=0
    )
    return _svg(figure, tips, summary)


def _pod_lines(axes: Axes, examined: Examined) -> dict[str, Line2D]:
    roles = sorted(examined.roles, key=lambda role: -role.usage * role.seconds)
    causes = [role for role in roles if role.cause]
    sufferers = sorted((role for role in roles if role.victim), key=lambda role: -role.shortfall)
    chosen = [*zip(causes, _CAUSES, strict=False), *zip(sufferers, _SUFFERERS, strict=False)]
    days = (examined.grid.times - examined.grid.window / 2) / _DAY
    return {
        role.pod.full_name: _pod_line(axes, days, role, colour)
        for role, colour in chosen or zip(roles, _SUFFERERS, strict=False)
    }


def _pod_line(axes: Axes, days: Floats, role: PodRole, colour: str) -> Line2D:
    if role.pod.described:
        axes.axhline(role.pod.request, color=colour, linestyle=":", linewidth=1)
    return axes.plot(days, role.pod.usage, color=colour)[0]


def _time_axis(axes: Axes, most_ticks: int, formats: list[str] = _TICKS) -> None:
    first_day, last_day = axes.get_xlim()
    # Round dates would put the 31st beside the 1st, and the two would overprint.
    at_round_times = last_day - first_day < 2
    locator = AutoDateLocator("UTC", 2, most_ticks, at_round_times)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(
        ConciseDateFormatter(locator, "UTC", formats, zero_formats=_ROUND_TICKS, show_offset=False)  # type: ignore[no-untyped-call]
    )


def _label(name: str) -> str:
    """Shortens a name in the middle, as generated names differ at one end or the other."""
    name, kept = printable(name), (_LONGEST_LABEL - 1) // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[:kept]}…{name[-kept:]}"


def _svg(figure: Figure, tips: Mapping[str, str], summary: str) -> str:
    """`tips` has the tooltips by element ID. `summary` is for those who cannot see the picture."""
    drawn = StringIO()
    figure.savefig(
        drawn, format="svg", transparent=True, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    root = ElementTree.fromstring(drawn.getvalue())
    root.attrib |= {"role": "img", "aria-label": printable(summary)}
    for element in root.iterfind(".//*[@style]"):
        for colour, themed in _THEMED.items():
            element.set("style", element.attrib["style"].replace(colour, themed))
    for group in root.findall(f".//{{{_SVG}}}g"):
        if tip := tips.get(group.attrib.pop("id", "")):
            ElementTree.SubElement(group, f"{{{_SVG}}}title").text = printable(tip)
    return ElementTree.tostring(root, "unicode")
