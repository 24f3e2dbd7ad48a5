"""Every run of the benchmark, spread over the CPUs."""

import os
import time
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from typing import Any, NamedTuple

from benchmarks.placement.contenders import (
    ABLATIONS,
    DEFAULT,
    KOORDINATOR,
    KOORDINATOR_TUNED,
    OURS,
    PACKING,
    SPREADING,
    TRIMARAN,
)
from benchmarks.placement.scenario import USES, Setting, build
from benchmarks.placement.simulation import Result, simulate
from benchmarks.placement.sizing import fewest_nodes
from benchmarks.placement.traces import Job

# Our own code is twenty times slower to simulate than a formula, so these parts run at one level of use.
PACKING_USE, ABLATION_USE = 0.6, 0.75
_SIZED = (OURS, DEFAULT, KOORDINATOR, KOORDINATOR_TUNED, TRIMARAN)
_PROGRESS_SECONDS = 5

_jobs: list[Job] = []  # of a worker process


class Study(NamedTuple):
    """Every list has one entry for each seed."""

    spreading: dict[str, dict[float, list[Result]]]  # by contender and mean use
    ablations: dict[str, list[Result]]
    packing: dict[str, list[Result]]
    fewest_nodes: dict[str, list[int | None]]


def run(jobs: list[Job], seeds: int, nodes: int, minutes: int) -> Study:
    settings = {use: [Setting(use, seed, nodes, minutes) for seed in range(seeds)] for use in USES}
    packed, ablated = settings[PACKING_USE], settings[ABLATION_USE]
    # The longest first, so that the workers end together.
    tasks = [
        *((_size, name, each) for name in _SIZED for each in packed),
        *((_simulate, name, each) for name in ABLATIONS for each in ablated),
        *((_simulate, name, each) for name in PACKING for each in packed),
        *((_simulate, name, each) for name in reversed(SPREADING) for use in USES for each in settings[use]),
    ]
    done = _in_parallel({task: partial(*task) for task in tasks}, jobs)
    return Study(
        {
            name: {use: [done[_simulate, name, each] for each in settings[use]] for use in USES}
            for name in SPREADING
        },
        {name: [done[_simulate, name, each] for each in ablated] for name in ABLATIONS},
        {name: [done[_simulate, name, each] for each in packed] for name in PACKING},
        {name: [done[_size, name, each] for each in packed] for name in _SIZED},
    )


def _in_parallel(tasks: dict[Hashable, Callable[[], Any]], jobs: list[Job]) -> dict[Hashable, Any]:
    pool = ProcessPoolExecutor(os.cpu_count(), initializer=_keep, initargs=(jobs,))
    try:
        futures = {pool.submit(task): key for key, task in tasks.items()}
        done, started, shown = {}, time.monotonic(), 0.0
        for future in as_completed(futures):
            done[futures[future]] = future.result()
            if (elapsed := time.monotonic() - started) > shown + _PROGRESS_SECONDS or len(done) == len(tasks):
                print(f"  {len(done)} of {len(tasks)} runs after {elapsed:.0f} s", flush=True)
                shown = elapsed
        return done
    finally:
        pool.shutdown(cancel_futures=True)


def _keep(jobs: Iterable[Job]) -> None:
    _jobs[:] = jobs


def _simulate(name: str, setting: Setting) -> Result:
    return simulate(build(_jobs, setting), (SPREADING | ABLATIONS | PACKING)[name]())


def _size(name: str, setting: Setting) -> int | None:
    return fewest_nodes(build(_jobs, setting), SPREADING[name])
