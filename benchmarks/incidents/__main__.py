import json
import multiprocessing
import os
import signal
import socket
import sys
import traceback
from pathlib import Path

import click

from benchmarks.incidents.descheduler import Tuning
from benchmarks.incidents.report import print_table, summary
from benchmarks.incidents.rows import ROWS
from benchmarks.incidents.run import Run, run_cluster

_FIRST_SEED = 31
_PROGRAM = click.Path(exists=True, dir_okay=False, executable=True, resolve_path=True, path_type=Path)
_processes = multiprocessing.get_context("fork")
_building = _processes.Semaphore(2 * len(os.sched_getaffinity(0)))


def _json_object(text: str) -> dict:
    if not isinstance(value := json.loads(text), dict):
        raise ValueError("it is no JSON object")
    return value


@click.command(context_settings={"show_default": True})
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--seed", "seeds", type=int, multiple=True, help="A cluster in every row for each.")
@click.option("--clusters", type=click.IntRange(min=1), help="For each row, with the seeds from 31 on.")
@click.option("--overloads", type=click.IntRange(min=1), help="In each cluster that has any.")
@click.option("--spread", type=click.IntRange(min=0), default=180, help="Seconds over which they begin.")
@click.option("--watch", type=click.IntRange(min=10), default=600, help="Seconds that each lasts.")
@click.option(
    "--after",
    type=click.IntRange(min=0),
    default=30,
    help="Seconds from the end of the last overload until what is left of ours is counted.",
)
@click.option(
    "--eviction", type=_json_object, default="{}", metavar="JSON", help="Settings in place of the defaults."
)
@click.option(
    "--product",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=Path(__file__).parents[2],
    help="The checkout that serve, evict and the CRDs come from. The agents' code is always this one's.",
)
@click.option(
    "--logs",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Keep logs and incidents here.",
)
@click.option("--karpenter", type=_PROGRAM, help="Its kwok build, to run in place of the model.")
@click.option(
    "--karpenter-crds",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder kwok/charts/crds of its source.",
)
@click.option("--cluster-autoscaler", type=_PROGRAM, help="The program, to run in place of the model.")
@click.option("--descheduler", type=_PROGRAM, help="The program, for the rows that are named after it.")
@click.option(
    "--descheduler-policy",
    type=_json_object,
    default="{}",
    metavar="JSON",
    help="Arguments in place of ours, under LowNodeUtilization or DefaultEvictor, and top-level settings.",
)
@click.option(
    "--descheduler-interval", type=click.IntRange(1, 60), default=15, help="Seconds between its passes."
)
@click.option(
    "--picture",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw one overload in the first two rows, which then begin with the same placement. Needs --logs.",
)
def main(
    rows: tuple[str, ...],
    seeds: tuple[int, ...],
    clusters: int | None,
    overloads: int | None,
    eviction: dict,
    descheduler: Path | None,
    descheduler_policy: dict,
    descheduler_interval: int,
    picture: Path | None,
    **options,
) -> None:
    """Run a cluster for each row and seed, side by side, and end with one JSON line."""
    rows = tuple(dict.fromkeys(rows))
    options["descheduler"] = descheduler and Tuning(descheduler, descheduler_interval, descheduler_policy)
    _check_usage(rows, picture, options)
    configs = {name: ROWS[name].config(eviction) for name in rows or ROWS if rows or ROWS[name].clusters}
    runs = []
    for name, config in configs.items():
        print(f"{name}: {json.dumps(config) if config else 'without the product'}", flush=True)
        row = ROWS[name]
        if row.descheduler:
            print(
                f"{name}: a pass every {descheduler_interval} s, overrides {json.dumps(descheduler_policy)}"
            )
        twin_of = rows[0] if picture and name == rows[1] else None
        count = overloads if overloads and row.overloads else row.overloads
        own_seeds = dict.fromkeys(seeds) or range(_FIRST_SEED, _FIRST_SEED + (clusters or row.clusters or 1))
        runs += [Run(name, seed, count, config=config, twin_of=twin_of, **options) for seed in own_seeds]
    if picture:
        _prepare_twins(runs)
    # Inherited by the workers, so that each stops its own cluster.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with _processes.Pool(len(runs), signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        results = pool.map(_attempt, runs, chunksize=1)
        # Otherwise the idle workers would get SIGTERM, on which one may hang.
        pool.close()
        pool.join()
    finished = {name: [result for result in results if result and result["row"] == name] for name in configs}
    if found := {name: summary(own) for name, own in finished.items() if own}:
        print_table(found)
        print(json.dumps({name: {"config": configs[name], **figures} for name, figures in found.items()}))
    if failed := [f"{run.row}-{run.seed}" for run, result in zip(runs, results, strict=True) if not result]:
        raise click.ClickException(f"these clusters failed, and are not in the figures: {', '.join(failed)}")
    if picture:
        from benchmarks.incidents.picture import draw  # only now, so that no worker holds matplotlib

        print(
            draw(
                *(
                    [incident for result in finished[row] for incident in result["incidents"]]
                    for row in rows[:2]
                ),
                picture,
            )
        )


def _check_usage(rows: tuple[str, ...], picture: Path | None, options: dict) -> None:
    if not (options["product"] / "extender").is_dir():
        raise click.BadParameter("it is no checkout", param_hint="--product")
    if options["karpenter"] and not options["karpenter_crds"]:
        raise click.UsageError("--karpenter needs --karpenter-crds")
    if options["karpenter"] and [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise click.UsageError(
            "Karpenter listens on every interface, so run this in a network namespace: "
            "unshare -rn sh -c 'ip link set lo up && COMMAND'"
        )
    if any(ROWS[name].descheduler for name in rows) and not options["descheduler"]:
        raise click.UsageError("the descheduler's rows need --descheduler")
    if picture and (len(rows) < 2 or any(ROWS[name].packed for name in rows[:2]) or not options["logs"]):
        raise click.UsageError("--picture needs --logs, and two roomy rows first, such as roomy roomy-stock")


def _prepare_twins(runs: list[Run]) -> None:
    """Makes sure that each twin has a cluster to copy, and finds no placement from an earlier run."""
    clusters = {(run.row, run.seed) for run in runs}
    for run in runs:
        if run.twin_of:
            if (run.twin_of, run.seed) not in clusters:
                raise click.UsageError("--picture needs the same seeds in both rows: give --clusters")
            run.placement_file(run.twin_of).unlink(missing_ok=True)


def _attempt(run: Run) -> dict | None:
    """A failure shows at once, and not when the other clusters end."""
    try:
        return run_cluster(run, _building)
    except Exception:
        traceback.print_exc()
        return None


main()
