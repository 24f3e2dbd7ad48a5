"""A study as Markdown tables, and as the ratios that the targets are set on."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from benchmarks.placement.contenders import ALL_ACTIONS, DEFAULT, NO_PEAKS, OURS, PEERS
from benchmarks.placement.estimates import Estimate, mean_of, ratio_of
from benchmarks.placement.scenario import USES, World
from benchmarks.placement.searches import SEARCHES
from benchmarks.placement.simulation import Result
from benchmarks.placement.sizing import MOST_UNSERVED
from benchmarks.placement.study import ABLATION_USE, PACKING_USE, Details, Runs, Study
from benchmarks.placement.worlds import TWO_DAYS, WORLDS, use_of

TARGETS = {"unserved_vs_default": 0.1, "unserved_vs_best_peer": 0.5, "evictions_vs_best_peer": 0.1}
_ROW_TARGETS = (
    (TWO_DAYS, "unserved_vs_best_peer", 0.5),
    (TWO_DAYS, "incidents_vs_no_peaks", 0.5),
    ("requests_1_5x", "all_actions_unserved_vs_best_peer", 1),
)
_COSTS = {
    "Unserved": "unserved",
    "The cause's": "lost_by_causes",
    "Its neighbours'": "lost_by_neighbours",
    "Pending or restarting": "lost_off_nodes",
    "Incidents": "incidents",
    "Moves": "evictions",
    "Boosts": "boosts",
    "Node-minutes over memory": "over_memory_node_minutes",
}
_RATIOS = {
    "Unserved, to the default scheduler's": "unserved_vs_default",
    "Unserved, to the best peer's": "unserved_vs_best_peer",
    "The same with no shield": "all_actions_unserved_vs_best_peer",
    "Incidents, to that peer's": "incidents_vs_best_peer",
    "Evictions, to the best evicting peer's": "evictions_vs_best_peer",
}


def headline(study: Study) -> dict[str, Any]:
    """The best peer may be a tuned one. The other worlds have the same keys, each under its own."""
    stock = _against(study.spreading, PEERS, "best_stock_peer")
    others = {key: _plain(_compare(runs)) for key, runs in study.other_worlds.items()}
    return _plain(_compare(study.spreading) | stock) | others


def verdicts(figures: Mapping[str, Any]) -> Iterable[str]:
    for name, target in TARGETS.items():
        met = figures[name] is not None and figures[name] <= target
        yield f"{name}: {figures[name]}; the target of at most {target} is {'met' if met else 'MISSED'}"
    others = [(key, "unserved_vs_default", 1) for key in WORLDS]
    for key, name, target in (each for each in (*others, *_ROW_TARGETS) if each[0] in figures):
        met = figures[key][name] is not None and figures[key][name] < target
        verdict = "met" if met else "MISSED"
        yield f"{key}, {name}: {figures[key][name]}; the target of under {target} is {verdict}"


def tables(study: Study) -> Iterable[str]:
    worlds = {World(): study.spreading} | {WORLDS[key]: runs for key, runs in study.other_worlds.items()}
    yield "Each cell is the mean over the seeds, with its 95% interval. Demand is in CPU-minutes."
    yield f"The seeds take turns at a mean use of {', '.join(f'{use:.0%}' for use in USES)}."
    compared = {world: _compare(runs) for world, runs in worlds.items()}
    yield _table(
        ["World", *_RATIOS, "Best peer"],
        (
            [_title(world), *(found[key].text(2) for key in _RATIOS.values()), found["best_peer"]]
            for world, found in compared.items()
        ),
    )
    for world, runs in worlds.items():
        yield f"{_title(world)}; {len(runs[OURS])} seeds."
        yield _costs(runs)
    yield f"{_title(World())}: unserved demand by mean use."
    yield _table(
        ["Policy", *(f"{use:.0%}" for use in USES), "Share of demand"],
        ([name, *_by_use(seeds), _share(seeds)] for name, seeds in study.spreading.items()),
    )


def detail_tables(details: Details) -> Iterable[str]:
    yield f"One part changed at a time, at {ABLATION_USE:.0%} use."
    yield _costs(details.ablations)
    yield f"The fewest nodes that leave at most {MOST_UNSERVED:.1%} of the {PACKING_USE:.0%} load unserved."
    yield _table(
        ["Policy", "Nodes, by seed"],
        (
            [name, ", ".join(str(count or "none found") for count in counts)]
            for name, counts in details.fewest_nodes.items()
        ),
    )
    yield "The same load under the packing profile, with every node on offer."
    yield _table(
        ["Policy", "Nodes in use", "Unserved", "Evictions"],
        (
            [name, _cell(seeds, "nodes_in_use"), _share(seeds), _cell(seeds, "evictions")]
            for name, seeds in details.packing.items()
        ),
    )


def _compare(runs: Runs) -> dict[str, Any]:
    found = {"unserved_vs_default": _ratio(runs, DEFAULT, "unserved")}
    found |= _against(runs, [name for name in (*PEERS, *SEARCHES) if name in runs], "best_peer")
    best = found["best_peer"]
    found["incidents_vs_best_peer"] = _ratio(runs, best, "incidents")
    found["all_actions_unserved_vs_best_peer"] = _ratio(runs, best, "unserved", ALL_ACTIONS)
    if NO_PEAKS in runs:
        found |= {f"{each}_vs_no_peaks": _ratio(runs, NO_PEAKS, each) for each in ("unserved", "incidents")}
    return found


def _against(runs: Runs, peers: Iterable[str], label: str) -> dict[str, Any]:
    ranked = sorted(peers, key=lambda name: sum(_by_seed(runs[name], "unserved")))
    evicting = next((name for name in ranked if any(_by_seed(runs[name], "evictions"))), ranked[0])
    return {
        f"unserved_vs_{label}": _ratio(runs, ranked[0], "unserved"),
        f"evictions_vs_{label}": _ratio(runs, evicting, "evictions"),
        label: ranked[0],
        f"{label}_that_evicts": evicting,
    }


def _ratio(runs: Runs, other: str, measure: str, ours: str = OURS) -> Estimate:
    return ratio_of(_by_seed(runs[ours], measure), _by_seed(runs[other], measure))


def _plain(figures: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON, which has no infinity: that is null."""
    plain: dict[str, Any] = {}
    for key, found in figures.items():
        if isinstance(found, Estimate):
            value, *interval = (round(each, 3) if math.isfinite(each) else None for each in found)
            plain |= {key: value, f"{key}_interval": interval}
        else:
            plain[key] = found
    return plain


def _title(world: World) -> str:
    size = (
        ", two days" if world.two_days else f", {world.scale:g} times the nodes" if world.scale != 1 else ""
    )
    return f"Requests off by up to {world.missizing:g}x{'' if world.runaways else ', no runaways'}{size}"


def _costs(runs: Runs) -> str:
    return _table(
        ["Policy", *_COSTS],
        ([name, *(_cell(seeds, each) for each in _COSTS.values())] for name, seeds in runs.items()),
    )


def _cell(seeds: list[Result], measure: str) -> str:
    return mean_of(_by_seed(seeds, measure)).text()


def _by_seed(seeds: list[Result], measure: str) -> list[float]:
    return [getattr(run, measure) for run in seeds]


def _by_use(seeds: list[Result]) -> list[str]:
    levels = ([run for seed, run in enumerate(seeds) if use_of(seed) == use] for use in USES)
    return [_cell(runs, "unserved") if runs else "" for runs in levels]


def _share(seeds: list[Result]) -> str:
    return f"{sum(_by_seed(seeds, 'unserved')) / sum(_by_seed(seeds, 'wanted')):.2%}"


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
