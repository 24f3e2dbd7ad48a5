"""Every run of the benchmark, spread over the CPUs."""

import math
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import lru_cache
from typing import Any, NamedTuple

from benchmarks.placement.contenders import ABLATIONS, PACKING, SIZED, SPREADING, contenders
from benchmarks.placement.scenario import Scenario, Setting, build
from benchmarks.placement.simulation import Result, simulate
from benchmarks.placement.sizing import fewest_nodes
from benchmarks.placement.traces import Job
from benchmarks.placement.worlds import LARGE, MAIN, TWO_DAYS, WORLDS, setting

# Of the seeds, so that the whole run fits into 20 minutes.
_SHARES = {"requests_2x": 0.57, "no_runaways": 0.57, LARGE: 0.28, TWO_DAYS: 0.38}
PACKING_USE, ABLATION_USE = 0.6, 0.75
_PROGRESS_SECONDS = 30

_jobs: list[Job] = []  # of a worker process

Runs = dict[str, list[Result]]  # by contender, with one run for each seed
_Task = tuple[Callable[[str, Setting], Any], str, Setting]


class Study(NamedTuple):
    spreading: Runs
    other_worlds: dict[str, Runs]


class Details(NamedTuple):
    ablations: Runs
    packing: Runs
    fewest_nodes: dict[str, list[int | None]]


def run(jobs: list[Job], seeds: int, nodes: int, minutes: int, worlds: Iterable[str] = WORLDS) -> Study:
    settings = {
        key: [setting(key, seed, nodes, minutes) for seed in range(math.ceil(seeds * _SHARES.get(key, 1)))]
        for key in dict.fromkeys((MAIN, *worlds))
    }
    # The longest first, so that the workers end together.
    tasks = [task for key in reversed(settings) for task in _simulations(contenders(key), settings[key])]
    done = _in_parallel(tasks, jobs)
    runs = {key: _runs(done, contenders(key), each) for key, each in settings.items()}
    return Study(runs.pop(MAIN), runs)


def run_details(jobs: list[Job], seeds: int, nodes: int, minutes: int) -> Details:
    packed, ablated = (
        [Setting(use, seed, nodes, minutes) for seed in range(seeds)] for use in (PACKING_USE, ABLATION_USE)
    )
    # The longest first, so that the workers end together.
    sizings: list[_Task] = [(_size, name, each) for name in SIZED for each in packed]
    done = _in_parallel(sizings + _simulations(ABLATIONS, ablated) + _simulations(PACKING, packed), jobs)
    return Details(
        _runs(done, ABLATIONS, ablated),
        _runs(done, PACKING, packed),
        {name: [done[_size, name, each] for each in packed] for name in SIZED},
    )


def _simulations(names: Iterable[str], settings: list[Setting]) -> list[_Task]:
    return [(_simulate, name, each) for each in settings for name in names]


def _runs(done: dict[_Task, Any], names: Iterable[str], settings: list[Setting]) -> Runs:
    return {name: [done[_simulate, name, each] for each in settings] for name in names}


def _in_parallel(tasks: list[_Task], jobs: list[Job]) -> dict[_Task, Any]:
    pool = ProcessPoolExecutor(os.cpu_count(), initializer=_keep, initargs=(jobs,))
    try:
        futures = {pool.submit(*task): task for task in tasks}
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


@lru_cache(maxsize=1)
def _scenario(setting: Setting) -> Scenario:
    return build(_jobs, setting)


def _simulate(name: str, setting: Setting) -> Result:
    world = next(key for key, each in WORLDS.items() if each == setting.world)
    result = simulate(_scenario(setting), (contenders(world) | ABLATIONS | PACKING)[name]())
    if setting.seed:
        result.pressures.clear()  # only the first seed is drawn
    return result


def _size(name: str, setting: Setting) -> int | None:
    return fewest_nodes(_scenario(setting), SPREADING[name])
