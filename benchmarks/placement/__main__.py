import json
from pathlib import Path

import click

from benchmarks.placement import check, report, study, traces
from benchmarks.placement.worlds import WORLDS
from extender.errors import ExtenderError
from extender.runtime.logs import printable


@click.command()
@click.option(
    "--traces",
    "path",
    type=click.Path(path_type=Path),
    envvar="TRACES",
    help="A CSV of workload, replica, seconds, cpu_percent and perhaps memory_percent. Default: synthetic.",
)
@click.option("--seeds", default=21, type=click.IntRange(1), show_default=True)
@click.option("--nodes", default=100, type=click.IntRange(2), show_default=True)
@click.option("--minutes", default=45, type=click.IntRange(1), show_default=True, help="After the warm-up.")
@click.option("--check/--no-check", "checked", default=True, help="Compare with the real kube-scheduler.")
@click.option("--plots", type=click.Path(file_okay=False, path_type=Path), help="A folder to draw into.")
@click.option("--details", is_flag=True, help="Also ablations, packing and the nodes needed. Give few seeds.")
@click.option(
    "--row", "rows", multiple=True, type=click.Choice(list(WORLDS)), help="Only these, with the first."
)
def main(
    path: Path | None,
    seeds: int,
    nodes: int,
    minutes: int,
    checked: bool,
    plots: Path | None,
    details: bool,
    rows: tuple[str, ...],
) -> None:
    """Simulate every policy on the same workloads, and end with one JSON line."""
    try:
        source = traces.read(path.expanduser()) if path else traces.synthetic()
        jobs = source.half(tuning=False)
        print(f"Traces: {printable(source.name)}, {len(jobs)} of its {len(source.jobs)} workloads.")
        print("Requests, threads, arrivals, bursts, runaways and nodes are modelled.")
        print("Peers are re-implementations.")
        results = study.run(jobs, seeds, nodes, minutes, rows or WORLDS)
        more = report.detail_tables(study.run_details(jobs, seeds, nodes, minutes)) if details else ()
    except ExtenderError as error:
        raise click.ClickException(printable(str(error))) from error
    print("", *report.tables(results), *more, sep="\n\n", end="\n\n", flush=True)
    if plots:
        from benchmarks.placement.plots import draw  # only the bench extra has matplotlib

        draw(results, minutes, plots)
    figures = report.headline(results) | {"traces": source.name}
    figures["simulator_error"] = _simulator_error() if checked else None
    print(*report.verdicts(figures), json.dumps(figures), sep="\n")


def _simulator_error() -> float | None:
    """The simulation's figures stand even where the real programs cannot be had."""
    print("The hottest node's load after a burst, on the real kube-scheduler and simulated:", flush=True)
    errors = []
    for name, extended in {"no extender": False, "ours": True}.items():
        try:
            real, simulated = check.hottest_loads(extended)
        except ExtenderError as error:
            print(f"  NOT CHECKED: {printable(str(error))}")
            return None
        errors.append(abs(simulated / real - 1))
        verdict = "within" if errors[-1] <= check.TOLERANCE else "NOT within"
        print(f"  {name}: {real:.1f} and {simulated:.1f}, {verdict} {check.TOLERANCE:.0%}", flush=True)
    return round(max(errors), 3)


if __name__ == "__main__":
    main()
