import json
import math
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.placement import report
from benchmarks.placement.contenders import (
    ABLATIONS,
    DEFAULT,
    KOORDINATOR,
    OURS,
    PACKING,
    SPREADING,
    TRIMARAN,
)
from benchmarks.placement.estimates import mean_of, ratio_of
from benchmarks.placement.scenario import USES
from benchmarks.placement.searches import KOORDINATOR_TUNED
from benchmarks.placement.simulation import Result
from benchmarks.placement.study import Study
from benchmarks.placement.worlds import LARGE, use_of


def bench(traces):
    command = [
        sys.executable,
        "-m",
        "benchmarks.placement",
        "--nodes=3",
        "--minutes=2",
        "--seeds=1",
        "--no-check",
        "--details",
        f"--row={LARGE}",
    ]
    environment = os.environ | {"TRACES": str(traces)}
    return subprocess.run(
        command, env=environment, cwd=Path(__file__).parents[3], capture_output=True, text=True
    )


def test_a_tiny_run_names_its_traces_lists_every_policy_and_ends_with_json():
    run = bench("")
    assert run.returncode == 0, run.stderr
    figures = json.loads(run.stdout.splitlines()[-1])
    assert figures.keys() >= report.TARGETS.keys()
    assert figures["traces"] == "synthetic"
    assert all(f"| {name} " in run.stdout for name in SPREADING | ABLATIONS | PACKING)
    assert figures[LARGE].keys() >= report.TARGETS.keys()


def test_missing_traces_are_an_error_and_not_replaced_by_synthetic_ones(tmp_path):
    run = bench(tmp_path / "my traces.csv")
    assert (run.returncode, run.stdout) == (1, "")
    assert run.stderr.startswith(f"Error: {tmp_path}/my traces.csv: ")


def test_the_headline_is_against_the_best_peer_even_a_tuned_one_and_a_miss_is_named():
    outcomes = {
        OURS: (4, 1),
        DEFAULT: (80, 0),
        KOORDINATOR_TUNED: (2, 10),
        TRIMARAN: (16, 0),
        KOORDINATOR: (20, 50),
    }

    def runs(unserved, evictions):
        return [Result(lost_to_overload=unserved, evicted=Counter({0: evictions}))]

    main = {name: runs(*outcomes.get(name, (99, 1))) for name in SPREADING}
    figures = report.headline(Study(main, {"no_runaways": main | {DEFAULT: runs(4, 0)}}))
    assert [figures[name] for name in report.TARGETS] == [0.05, 2.0, 0.1]
    assert (figures["unserved_vs_best_stock_peer"], figures["evictions_vs_best_stock_peer"]) == (0.25, 0.02)
    assert ["MISSED" in line for line in report.verdicts(figures)] == [False, True, False, True]


def test_each_level_of_use_gets_its_own_seeds_and_its_own_column():
    assert Counter(map(use_of, range(21))) == dict.fromkeys(USES, 7)
    runs = [Result(wanted=100, lost_to_overload=100 * use_of(seed)) for seed in range(6)]
    *_, by_use = report.tables(Study(dict.fromkeys(SPREADING, runs), {}))
    header, _, first = (line.replace("|", "").split() for line in by_use.splitlines()[:3])
    assert (header[1:4], first[-4:]) == (["45%", "60%", "75%"], ["45", "60", "75", "60.00%"])


def test_an_interval_is_as_wide_as_the_seeds_differ_and_ratios_are_paired():
    values = list(range(1, 22))  # the standard error of their mean is 1.32
    assert mean_of(values) == pytest.approx((11, 11 - 2.6, 11 + 2.6), abs=0.15)
    assert ratio_of(values, [2 * each for each in values]) == (0.5, 0.5, 0.5)
    assert ratio_of([1, 1], [0, 0]).value == math.inf
