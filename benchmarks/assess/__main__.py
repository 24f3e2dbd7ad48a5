"""`make bench-assess`. It ends with a line of JSON, and fails on a wrong answer or a missed target."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import click

from benchmarks.assess.churn import write_churn
from benchmarks.assess.week import HOG, week, write_blocks
from benchmarks.memory import peak_mebibytes
from tests.support.history import prometheus_on

TARGET_SECONDS = 120
TARGET_MEBIBYTES = 300
ROWS = ("lasting", "no-exporter", "short-lived")
_GIVE_UP_AFTER = 1800


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(ROWS))
@click.option("--nodes", default=300, type=click.IntRange(2, 1000), show_default=True)
@click.option("--pods", default=10_000, type=click.IntRange(100, 30_000), show_default=True)
@click.option("--episodes", default=20, type=click.IntRange(1, 150), show_default=True)
@click.option("--no-node-exporter", is_flag=True, help="Only the row no-exporter.")
def main(rows: tuple[str, ...], nodes: int, pods: int, episodes: int, no_node_exporter: bool) -> None:
    """Run ROWS, or all of them. The JSON has the first at its top, and the others under their names."""
    chosen = ("no-exporter",) if no_node_exporter else rows or ROWS
    results = {row: _measure(row, nodes, pods, episodes) for row in chosen}
    passed = all(each["met"] and each["right"] for each in results.values())
    print(json.dumps(results.pop(chosen[0]) | results))
    sys.exit(not passed)


def _measure(row: str, nodes: int, pods: int, episodes: int) -> dict:
    end = time.time() // 300 * 300 - 3600
    with tempfile.TemporaryDirectory(prefix="bench-assess-") as name:
        folder = Path(name)
        if row == "short-lived":
            series, truth = write_churn(folder / "tsdb", end, nodes, episodes)
        else:
            model, truth = week(end, nodes, pods, episodes)
            series, _ = write_blocks(folder / "tsdb", model, ("node-exporter",) * (row == "no-exporter"))
        with prometheus_on(folder) as url:
            seconds, peak, found = _assess(url, end, folder)
    result = {"seconds": round(seconds, 1), "peak_mebibytes": round(peak), **_accuracy(found, truth)}
    result["met"] = seconds < TARGET_SECONDS and peak < TARGET_MEBIBYTES
    print(f"{row}: {found['coverage']['nodes']:,} nodes, {series:,} series: {result}", flush=True)
    return result


def _assess(url: str, end: float, folder: Path) -> tuple[float, float, dict]:
    flags = ["--no-cluster", f"--prometheus-url={url}", f"--until={end:.0f}", f"--html={folder}/report.html"]
    began, peak = time.monotonic(), 0.0
    with (folder / "found.json").open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "extender", "assess", "-ojson", *flags], stdout=output
        )
        while process.poll() is None and time.monotonic() - began < _GIVE_UP_AFTER:
            with suppress(OSError, IndexError):  # it has just ended
                peak = peak_mebibytes(process.pid)
            time.sleep(0.05)
        process.kill()
    if process.wait():
        sys.exit("assess failed")
    return time.monotonic() - began, peak, json.loads((folder / "found.json").read_text())


def _accuracy(found: dict, truth: list[tuple[str, float, float]]) -> dict:
    episodes = found["episodes"]
    errors = [
        abs(datetime.fromisoformat(episode[edge]).timestamp() - true)
        for episode, (_, *edges) in zip(episodes, truth, strict=False)
        for edge, true in zip(("start", "end"), edges, strict=True)
    ]
    same_nodes = [each["node"] for each in episodes] == [node for node, _, _ in truth]
    return {
        "episodes": len(episodes),
        "worst_edge_seconds": max(errors, default=None),
        "held_at_limit": len(found["heldAtLimit"]),
        "right": same_nodes
        and max(errors) <= 120
        and [each["workload"] for each in found["causes"]] == [HOG],
    }


main()
