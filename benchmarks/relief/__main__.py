import json
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import click
import yaml

from benchmarks.relief import report, verdict
from benchmarks.relief.cases import CASES, Case
from benchmarks.relief.trial import Trial
from extender.errors import ExtenderError
from tests.support.two_nodes import TwoNodes

_SECONDS = {"type": click.FloatRange(1, 1500), "metavar": "SECONDS"}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--stock", is_flag=True, help="Run the scheduler alone, without the product.")
@click.option("--watch", **_SECONDS, help="Watch each case for at most this long after its onset.")
@click.option("--calm", **_SECONDS, default=125, show_default=True, help="How old the pods are at the onset.")
@click.option("--config", "changes", metavar="YAML", default="{}", help="Changes to each case's config.")
@click.option(
    "--logs",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep logs, NodePressures, Events and latencies here, in a folder for each case.",
)
def main(
    names: tuple[str, ...], stock: bool, watch: float | None, calm: float, changes: str, logs: Path | None
) -> None:
    """Run the named cases, or all of them, on two real nodes of one CPU, and end with one JSON line."""
    overrides, results = _parse(changes), {}
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the cluster is stopped
    try:
        with tempfile.TemporaryDirectory() as scratch, TwoNodes() as cluster:
            for name in names or CASES:
                print(name, flush=True)
                case, folder = CASES[name], (logs or Path(scratch)) / name
                folder.mkdir(parents=True, exist_ok=True)
                config = None if stock else _merged(case.config, overrides)
                with cluster.scheduling(config, folder):
                    result = _run(cluster, case, calm, min(watch or case.watch, case.watch), folder)
                results[name] = {"config": config, **result}
            cluster.quiet = True
    except ExtenderError as error:
        raise click.ClickException(str(error)) from error
    print(json.dumps({"calm_seconds": calm, "cases": results}))


def _run(cluster: TwoNodes, case: Case, calm: float, watch: float, folder: Path) -> dict:
    trial = Trial(cluster, case)
    try:
        trial.run(calm, watch, verdict.is_decided)
    finally:
        _keep_history(trial, folder)
    events = trial.observer.events()
    _write_lines(folder / "events.jsonl", events)
    result = report.figures(trial)
    for line in report.lines(trial, result, events):
        print(f"  {line}", flush=True)
    return result


def _keep_history(trial: Trial, folder: Path) -> None:
    reports = [{"seconds": round(each["seenAt"] - trial.onset, 1), **each} for each in trial.observer.reports]
    _write_lines(folder / "nodepressures.jsonl", reports)
    for name, service in trial.services.items():
        shutil.copy(service.log_file, folder / f"workload-{name}.jsonl")


def _write_lines(path: Path, items: list[dict]) -> None:
    path.write_text("".join(f"{json.dumps(each)}\n" for each in items))


def _parse(changes: str) -> dict:
    try:
        if isinstance(document := yaml.safe_load(changes), dict):
            return document
    except yaml.YAMLError:
        pass
    raise click.BadParameter("give a mapping, such as '{eviction: {topN: 2}}'", param_hint="--config")


def _merged(base: object, changes: object) -> object:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


main()
