"""The pictures of docs/performance.md."""

from pathlib import Path

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from benchmarks.placement.contenders import DEFAULT, KOORDINATOR, OURS, TRIMARAN
from benchmarks.placement.searches import KOORDINATOR_TUNED
from benchmarks.placement.study import Study
from benchmarks.placement.worlds import use_of

_SIDE_BY_SIDE = (DEFAULT, KOORDINATOR, TRIMARAN, KOORDINATOR_TUNED, OURS)
_BLUE, _GREY, _RED = "#2166ac", "#999999", "#d7191c"


def draw(study: Study, minutes: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _load_per_node(study, minutes).savefig(folder / "placement-load.png", dpi=90)
    _unserved(study).savefig(folder / "placement-unserved.png", dpi=90)


def _load_per_node(study: Study, minutes: int) -> Figure:
    figure, use = Figure(figsize=(12.5, 3.8), layout="constrained"), use_of(0)
    axes = figure.subplots(1, len(_SIDE_BY_SIDE), sharey=True)
    colours = LinearSegmentedColormap.from_list("load", ["white", _BLUE], 10).with_extremes(over=_RED)
    for panel, name in zip(axes, _SIDE_BY_SIDE, strict=True):
        result = study.spreading[name][0]
        loads = np.array(result.pressures).T
        extent = (0, minutes, 0, len(loads))
        hottest_first = loads[np.argsort(-loads.mean(axis=1))]
        image = panel.imshow(hottest_first, colours, aspect="auto", interpolation="none", extent=extent)
        image.set_clim(0, 1)
        outcome = f"{result.unserved / result.wanted:.2%} unserved, {result.evictions} evictions"
        panel.set_title(f"{name}\n{outcome}", fontsize=8.5, fontweight="bold" if name == OURS else "normal")
        panel.set_xlabel("minutes")
    axes[0].set_ylabel("nodes, hottest on top")
    figure.colorbar(image, ax=axes, extend="max", pad=0.01, label="demand per CPU (red: overloaded)")
    figure.suptitle(f"Simulated demand on each node at {use:.0%} mean use, first seed")
    return figure


def _unserved(study: Study) -> Figure:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    names, runs = list(study.spreading), study.spreading
    shares = {
        name: 100 * sum(run.unserved for run in each) / sum(run.wanted for run in each)
        for name, each in runs.items()
    }
    names.sort(key=shares.__getitem__, reverse=True)
    colours = [_BLUE if name.startswith(OURS) else _GREY for name in names]
    left, right = figure.subplots(1, 2, sharey=True)
    left.bar_label(left.barh(names, [shares[name] for name in names], color=colours), fmt=" %.2f")
    evictions = [np.mean([run.evictions for run in runs[name]]) for name in names]
    right.bar_label(right.barh(names, evictions, color=colours), fmt=" %.1f")
    for panel, label in ((left, "CPU demand unserved, %"), (right, "evictions in a run")):
        panel.set_xlabel(label)
        panel.margins(x=0.2)
    return figure
