"""One overload over time, in two rows. To draw it again: python -m benchmarks.incidents.picture --help"""

import io
import json
import math
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import click
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy
from PIL import Image

from benchmarks.incidents.rows import ROWS

_BLUE, _RED, _INK = "#a6c8e6", "#d7191c", "#222222"
_MOST_TIMES = 4  # that are listed for one kind of action
_MARKERS = "ovs^DP*X<>"
_ACTIONS = {
    "evicted": "evicts {pod}",
    "surged": "moves {pod}, starting the new pod first",
    "rolled": "moves {pod} by a rollout",
    "resized": "{changes} the CPU request of {pod}",
    "restarted by a resize": "restarts {pod} with a new CPU request",
}


def choose(first: list[dict], second: list[dict]) -> tuple[dict, dict, int]:
    """Returns the overload with the median time to relief in the first row, its twin, and of how many.

    Only overloads that were the same incident in both rows take part. One that was not relieved at the end
    counts as the slowest, and of two in the middle the slower is taken.
    """
    twins = {_identity(incident): incident for incident in second if incident["result"] != "no incident"}
    shared = [
        incident for incident in first if incident["result"] != "no incident" and _identity(incident) in twins
    ]
    if not shared:
        raise click.ClickException("no incident was the same in both rows, so there is no picture")
    median = sorted(shared, key=_seconds_to_relief)[len(shared) // 2]
    return median, twins[_identity(median)], len(shared)


def _identity(incident: dict) -> tuple:
    return incident["seed"], incident["node"], incident["kind"], incident["level"], _cause(incident)


def _cause(incident: dict) -> str | None:
    """Returns the workload that grew busy, or None if the CPU went outside pods."""
    return incident["cause"] and _workload(incident["cause"]["pod"].partition("/")[2])


def _workload(pod: str) -> str:
    """Workloads are named like dep-012, and DaemonSets by one word."""
    words = pod.split("-")
    return "-".join(words[:2]) if len(words[1]) == 3 else words[0]


def _seconds_to_relief(incident: dict) -> float:
    return incident["seconds"] if incident["result"] in ("relieved", "late") else math.inf


def draw(first: list[dict], second: list[dict], file: Path) -> str:
    """Takes the incidents of two rows. Returns a sentence that says which one it drew."""
    chosen, twin, count = choose(first, second)
    figure = Figure(figsize=(8, 6.4), layout="constrained")
    panels = figure.subplots(2, sharey=True, gridspec_kw={"hspace": 0.06})
    # The row without the product goes on top.
    incidents = sorted((chosen, twin), key=lambda incident: ROWS[incident["row"]].installed)
    for panel, incident in zip(panels, incidents, strict=True):
        _draw_cpus(panel, incident)
        _mark_actions(panel, incident)
    panels[0].set_ylim(0, 1.3 * max(need for incident in incidents for _, need, _ in incident["timeline"]))
    curves, names = panels[0].get_legend_handles_labels()
    figure.legend(curves[:3], names[:3], loc="outside upper center", ncols=3, frameon=False)
    rule = f"the median of {count} by time to relief"
    figure.supxlabel(
        f"A modelled node of {chosen['cpus']} CPUs. Services that move still count. This incident is {rule}.",
        fontsize=9,
        color="#555555",
    )
    _save_small(figure, file)
    return f"{file}: seed {chosen['seed']}, {chosen['node']}, {chosen['kind']}; {rule} in {chosen['row']}"


def _draw_cpus(panel: Axes, incident: dict) -> None:
    seconds, needs, gets = zip(*incident["timeline"], strict=True)
    panel.plot(seconds, needs, color=_INK, linewidth=1.3, label="CPU that the node's services need")
    panel.fill_between(seconds, gets, color=_BLUE, linewidth=0, label="CPU that they get")
    panel.fill_between(seconds, gets, needs, color=_RED, linewidth=0, label="shortfall")
    row, relief = ROWS[incident["row"]], _seconds_to_relief(incident)
    who = "the descheduler" if row.descheduler else "pressure-extender"
    name = f"With {who}" if row.installed or row.descheduler else "Kubernetes alone"
    outcome = f"relieved after {relief} s" if relief < math.inf else f"unrelieved after {seconds[-1]:.0f} s"
    panel.set_title(f"{name}: {outcome}", loc="left", fontweight="bold")
    panel.set(xlabel="seconds since the overload began", ylabel="CPUs")
    panel.set_xlim(seconds[0], seconds[-1])
    panel.spines[["top", "right"]].set_visible(False)


def _mark_actions(panel: Axes, incident: dict) -> None:
    """Gives each kind of action a marker above the curves, and names it in a key under the panel."""
    times = defaultdict(list)
    for action in incident["actions"]:
        times[_in_words(action, _cause(incident))].append(action["at"])
    handles = []
    for index, ((words, seconds), marker) in enumerate(zip(times.items(), cycle(_MARKERS))):
        listed = f"at {', '.join(map(str, seconds))} s"
        when = listed if len(seconds) <= _MOST_TIMES else f"{len(seconds)} times from {seconds[0]} s on"
        heights = [0.96 - 0.06 * (index % 3)] * len(seconds)
        style = {"transform": panel.get_xaxis_transform(), "color": _INK}
        panel.vlines(seconds, 0, heights, linewidth=0.7, linestyle=":", **style)
        handles += panel.plot(seconds, heights, marker, label=f"It {words}: {when}", **style)
    if handles:
        below = offset_copy(panel.transAxes, panel.figure, y=-30, units="points")
        place = {"loc": "upper left", "bbox_to_anchor": (0, 0), "bbox_transform": below}
        panel.legend(handles=handles, frameon=False, borderpad=0, labelspacing=0.2, **place)


def _in_words(action: dict, cause: str | None) -> str:
    before, after = action["request"]
    return _ACTIONS[action["how"]].format(
        pod="a pod of the busy workload" if _workload(action["pod"]) == cause else "a neighbour",
        changes="raises" if after > before else "lowers",
    )


def _save_small(figure: Figure, file: Path) -> None:
    """With a palette, the PNG is a fraction of the size."""
    full = io.BytesIO()
    figure.savefig(full, format="png", dpi=100)
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.open(full).convert("RGB").quantize(64).save(file, "PNG", optimize=True)


@click.command()
@click.argument("logs", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("rows", nargs=2, type=click.Choice(list(ROWS)), metavar="ROW ROW")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def main(logs: Path, rows: tuple[str, str], file: Path) -> None:
    """Draw the picture of --picture again, from the folder that --logs kept."""
    files = sorted(logs.glob("*/incidents.jsonl"))
    incidents = [json.loads(line) for kept in files for line in kept.read_text().splitlines()]
    first, second = ([incident for incident in incidents if incident["row"] == row] for row in rows)
    print(draw(first, second, file))


if __name__ == "__main__":
    main()
