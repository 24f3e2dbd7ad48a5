"""What a cluster is asked to run. Only the series of use come from traces: all that is here is modelled.

Demand belongs to a slot, one replica of a Deployment, whichever pod fills it. So every policy faces the same.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.placement import memory
from benchmarks.placement.traces import Job, Series, TraceError
from extender.policy.arrays import Floats

Ints = NDArray[np.intp]

USES = (0.45, 0.6, 0.75)
STEP = 5.0
PODS_PER_NODE = 110
# Before time 0 the policy fills the cluster itself, slowly enough for the laggiest metrics. Not measured.
_WARM_UP, _WARM_UP_STEP, _LAST_ARRIVAL = 7200.0, 60.0, -1200.0
_DAY, _FIRST_DAY_STEP, _ROLLOUTS_A_DAY, _REPLICAS = 86400.0, 300.0, 2, (1, 2, 3, 4, 6, 8)
_NODE_CPUS = (16, 8, 16, 32, 16, 8, 16, 32, 16, 8)
_NODE_GIB_PER_CPU = 4
_ZONES = 3
_NEW_NODE_EVERY = 50

_POD_CPUS = (2, 4, 8)  # that 100% of a series stands for
_COPIES = (1, 1, 2, 3)  # of a job's series
_REQUESTS_PER_USE = 1.1
_LARGEST_REQUEST = 6.0
_MEMORY_LEVELS = np.log(0.15), 0.6  # log-normal, for traces that have no memory
_NOISE, _NOISE_STEPS = 0.1, 6
# Shares of the Deployments.
_THROTTLED, _BURSTING, _ROLLING, _SCALING = 0.15, 0.25, 0.3, 0.1
_STARTING_IDLE, _IDLE_SECONDS = 0.25, (30, 90)
_ROLLOUT_WAVES, _WAVE_SECONDS = 4, 45.0
_RUNAWAYS_PER_NODE, _RUNAWAY_CPUS = 0.03, (4, 12)
# A share of the Deployments is CPU-bound, with few threads. The rest are servers with a pool of them.
_CPU_BOUND, _FEW_THREADS, _POOL_THREADS = 0.2, (1, 4), (8, 500)


class Change(Enum):
    CREATE = "create"
    ROLL = "roll"
    DELETE = "delete"


@dataclass(frozen=True)
class Scenario:
    seed: int
    times: Floats
    changes: dict[int, list[tuple[Change, int]]]  # by step, with the slot
    demand: Floats  # CPUs, by step and slot
    working_set: Floats  # GiB, once a pod has grown
    # By slot
    workload: Ints
    request: Floats
    limit: Floats
    memory: Floats  # GiB requested
    burst: Floats  # more CPUs while it starts
    threads: Floats  # all runnable while it is starved
    # By node
    cpus: Floats
    gib: Floats
    zone: Ints
    joins_at: Floats
    growth_seconds: float = 0.0  # from a pod's start to its whole working set
    idle_seconds: Floats | float = 0.0  # by slot: for this long after its start, a pod hardly works

    @property
    def is_long(self) -> bool:
        return self.times[-1] >= _DAY

    def with_nodes(self, count: int) -> "Scenario":
        """The same demand on another number of nodes, in the same mix."""
        by_node = ("cpus", "gib", "zone", "joins_at")
        return replace(self, **{name: np.resize(getattr(self, name), count) for name in by_node})


class World(NamedTuple):
    missizing: float = 4.0  # CPU requests are off by up to this factor, either way
    runaways: bool = True
    scale: float = 1.0  # of the number of nodes
    two_days: bool = False  # the first is for learning, and the second is measured


class Setting(NamedTuple):
    use: float  # the mean share of the cluster's CPUs that is wanted
    seed: int
    nodes: int = 100
    minutes: int = 45
    world: World = World()


class _Deployment(NamedTuple):
    demand: Floats  # by step and replica
    mean_use: float  # of all its replicas, over the measured time
    typical: float  # of one replica
    request_error: float  # from -1 to 1
    limit: float
    memory: Floats  # shares of its size, by step and replica
    present: Floats  # the share of the measured time in which each replica exists
    burst: float
    changes: list[tuple[float, Change, int]]  # when, what, and to which replica


def build(jobs: list[Job], setting: Setting) -> Scenario:
    rng = np.random.default_rng([setting.seed, round(100 * setting.use)])
    end = 60.0 * setting.minutes
    lead_in, make = np.arange(-_WARM_UP, 0, _WARM_UP_STEP), _deployment
    if setting.world.two_days:
        lead_in, end, make = np.arange(-_DAY, 0, _FIRST_DAY_STEP), _DAY, _two_day_deployment
    times, nodes = (
        np.concatenate([lead_in, np.arange(0, end + STEP, STEP)]),
        round(setting.nodes * setting.world.scale),
    )
    cpus, positions = np.resize(np.array(_NODE_CPUS, float), max(nodes, 2)), np.arange(max(nodes, 2))
    deployments = _fill(
        lambda: make(rng, jobs[rng.integers(len(jobs))], times), setting.use * cpus.sum(), len(cpus)
    )
    workload = np.repeat(np.arange(len(deployments)), [each.demand.shape[1] for each in deployments])
    traits = [(each.typical, each.request_error, each.limit, each.burst) for each in deployments]
    typical, request_error, limit, burst = np.array(traits)[workload].T
    request = typical * setting.world.missizing**request_error
    present, gib = np.concatenate([each.present for each in deployments]), cpus * _NODE_GIB_PER_CPU
    memories = memory.model(rng, [each.memory for each in deployments], present, gib.sum())
    demand = np.hstack([each.demand for each in deployments])
    request *= _REQUESTS_PER_USE * np.minimum(demand[times > 0], limit).mean(axis=0).sum() / request.sum()
    request = np.clip(request, 0.01, np.minimum(limit, _LARGEST_REQUEST)).round(3)
    for slot in rng.choice(len(workload), round(_RUNAWAYS_PER_NODE * nodes)):
        onset = rng.uniform(0, end / 2)  # a restart does not cure it
        extra = rng.uniform(*_RUNAWAY_CPUS) * setting.world.runaways
        demand[(onset < times) & (times < onset + end / 2), slot] += extra
    return Scenario(
        seed=setting.seed,
        times=times,
        changes=_schedule(deployments, times),
        demand=demand,
        workload=workload,
        request=request,
        limit=limit,
        working_set=memories.use,
        memory=memories.request,
        burst=burst,
        # From a stream of their own, so that another mix of threads leaves the rest of a scenario alone.
        threads=_threads(rng.spawn(1)[0], len(deployments))[workload],
        cpus=cpus,
        gib=gib,
        zone=positions % _ZONES,
        joins_at=np.where(positions % _NEW_NODE_EVERY == 4, end / 4, -np.inf),
        growth_seconds=memory.GROWTH_SECONDS,
        idle_seconds=_idle_seconds(rng.spawn(1)[0], len(deployments))[workload],
    )


def _fill(draw: Callable[[], _Deployment], wanted: float, nodes: int) -> list[_Deployment]:
    deployments, use, pods = [], 0.0, 0
    while use < wanted:
        deployments.append(draw())
        use, pods = use + deployments[-1].mean_use, pods + deployments[-1].demand.shape[1]
        if pods > nodes * PODS_PER_NODE // 2:
            raise TraceError("the series are too idle to load the cluster; cpu_percent runs from 0 to 100")
    return deployments


def _deployment(rng: np.random.Generator, job: Job, times: Floats) -> _Deployment:
    replicas, end = len(job) * rng.choice(_COPIES), times[-1]
    arrival = rng.uniform(times[0], _LAST_ARRIVAL)
    changes = [(arrival, Change.CREATE, replica) for replica in range(replicas)]
    slots, fate, at = replicas, rng.random(), rng.uniform(0, end * 2 / 3)
    if fate < _ROLLING:
        changes += _rollout(replicas, at)
    elif fate < _ROLLING + _SCALING:  # doubles for a third of the time
        slots = 2 * replicas
        changes += [(at, Change.CREATE, replica) for replica in range(replicas, slots)]
        changes += [(at + end / 3, Change.DELETE, replica) for replica in range(replicas, slots)]
    present = np.where(np.arange(slots) < replicas, 1, 1 / 3)
    return _sized(rng, *_replay(rng, job, times, slots), times, present, changes)


def _two_day_deployment(rng: np.random.Generator, job: Job, times: Floats) -> _Deployment:
    """A job's series are its days. All replicas follow one day, and then the next, which nobody has seen."""
    first, replicas = rng.integers(max(1, len(job) - 1)), rng.choice(_REPLICAS)
    days, level = [job[first], job[min(first + 1, len(job) - 1)]], rng.lognormal(*_MEMORY_LEVELS)
    seconds = np.split(times, [times.searchsorted(0)])
    on_the_day = [
        (at + _DAY * (1 - index), day) for index, (at, day) in enumerate(zip(seconds, days, strict=True))
    ]
    share = np.concatenate([np.interp(at, day.seconds, day.share) for at, day in on_the_day])
    working_set = np.concatenate([_memory_at(at, day, level) for at, day in on_the_day])
    arrival = rng.uniform(times[0], times[0] + _WARM_UP)
    changes = [(arrival, Change.CREATE, each) for each in range(replicas)]
    for at in rng.uniform(times[0] + _WARM_UP, times[-1] - _WARM_UP, 2 * _ROLLOUTS_A_DAY):
        changes += _rollout(replicas, at)
    shares = share[:, None] * _noise(rng, len(times), replicas)
    return _sized(rng, shares, np.tile(working_set[:, None], replicas), times, np.ones(replicas), changes)


def _rollout(replicas: int, at: float) -> list[tuple[float, Change, int]]:
    waves = np.arange(replicas) * _ROLLOUT_WAVES // replicas
    return [(at + wave * _WAVE_SECONDS, Change.ROLL, replica) for replica, wave in enumerate(waves)]


def _sized(
    rng: np.random.Generator,
    shares: Floats,
    memory_shares: Floats,
    times: Floats,
    present: Floats,
    changes: list[tuple[float, Change, int]],
) -> _Deployment:
    demand = shares * rng.choice(_POD_CPUS)
    typical = max(demand.mean(), 0.02)
    limit = round(0.8 * typical, 3) if rng.random() < _THROTTLED else np.inf
    return _Deployment(
        demand=demand,
        mean_use=present.sum() * np.minimum(demand[times > 0], limit).mean(),
        typical=typical,
        request_error=rng.uniform(-1, 1),
        limit=limit,
        memory=memory_shares,
        present=present,
        burst=rng.uniform(1, 3) if rng.random() < _BURSTING else 0.0,
        changes=changes,
    )


def _replay(rng: np.random.Generator, job: Job, times: Floats, slots: int) -> tuple[Floats, Floats]:
    """A stretch of the job's CPU and memory at their own speed, with noise in CPU where it has no detail."""
    first, last = min(each.seconds[0] for each in job), max(each.seconds[-1] for each in job)
    seconds = times - times[0] + rng.uniform(first, max(first, last - np.ptp(times)))
    replicas, level = [job[slot % len(job)] for slot in range(slots)], rng.lognormal(*_MEMORY_LEVELS)
    shares = np.array([np.interp(seconds, each.seconds, each.share) for each in replicas]).T
    memories = np.array([_memory_at(seconds, each, level) for each in replicas]).T
    return shares * _noise(rng, len(times), slots), memories


def _noise(rng: np.random.Generator, steps: int, slots: int) -> Floats:
    walk = rng.normal(0, _NOISE / np.sqrt(_NOISE_STEPS), (steps + _NOISE_STEPS, slots)).cumsum(axis=0)
    return np.exp(walk[_NOISE_STEPS:] - walk[:-_NOISE_STEPS])


def _idle_seconds(rng: np.random.Generator, deployments: int) -> Floats:
    return rng.uniform(*_IDLE_SECONDS, deployments) * (rng.random(deployments) < _STARTING_IDLE)


def _memory_at(seconds: Floats, series: Series, level: float) -> Floats:
    """A series that has no memory stays at `level`."""
    given = series.memory > 0
    if not given.any():
        return np.full(len(seconds), level)
    return np.interp(seconds, series.seconds[given], series.memory[given])


def _threads(rng: np.random.Generator, deployments: int) -> Floats:
    """Pool sizes are log-uniform: as many have 8 to 63 threads as 63 to 500."""
    pools = np.exp(rng.uniform(*np.log(_POOL_THREADS), deployments)).round()
    few = rng.integers(*_FEW_THREADS, deployments, endpoint=True)
    return np.where(rng.random(deployments) < _CPU_BOUND, few, pools)


def _schedule(deployments: list[_Deployment], times: Floats) -> dict[int, list[tuple[Change, int]]]:
    changes, first_slot = defaultdict(list), 0
    for deployment in deployments:
        for at, change, replica in deployment.changes:
            changes[int(times.searchsorted(at))].append((change, first_slot + replica))
        first_slot += deployment.demand.shape[1]
    return dict(changes)
