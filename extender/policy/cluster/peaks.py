"""What each workload's pods usually reach in a day, going by the last week."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from statistics import median_low

import numpy as np

from extender.policy.cluster.node_state import NodeState
from extender.policy.model.pod import Pod

MOST_WORKLOADS = 20_000
SAMPLED_EVERY = 6  # sample periods
_DAY, _DAYS = 86400, 8  # today, and a whole week before it
# A day's peak is the highest mean over about this long, as a shorter spike starves nobody for long.
_SMOOTHED_OVER = 120.0
_ENOUGH_DAYS = 4
# A name can have 380 characters. With its hash instead, the most workloads take 480 kB.
_ENTRY = np.dtype([("key", "<u8"), ("days", "<f2", _DAYS)])
_MOST_CPUS = float(np.finfo(np.float16).max)


class Peaks:
    """Each workload's peak on each day up to `day`, by the hash of its `peak_key`. 0 means no reading."""

    def __init__(self, day: int = 0, days: Mapping[int, tuple[float, ...]] | None = None) -> None:
        self.day = day
        self.days = known = days or {}
        self._usual_of = lru_cache(MOST_WORKLOADS)(lambda key: _usual(known.get(hashed(key), ())))

    def __bool__(self) -> bool:
        return bool(self.days)

    def of(self, pod: Pod) -> float:
        """Returns the pod's usual peak, or 0 if that is not known."""
        peak = self._usual_of(peak_key(pod))
        return peak if pod.spec.cpu_limit is None else min(peak, pod.spec.cpu_limit)

    def as_of(self, now: float) -> "Peaks":
        """Drops the days that are over a week ago by then. Days that a wrong clock dated ahead move back."""
        day = int(now // _DAY)
        if day < self.day - 1:
            return Peaks(day, self.days)
        if day <= self.day:
            return self
        passed = (0.0,) * min(day - self.day, _DAYS)
        shifted = ((key, (*days[len(passed) :], *passed)) for key, days in self.days.items())
        return Peaks(day, {key: days for key, days in shifted if any(days)})

    def to_bytes(self) -> bytes:
        return np.array(list(self.days.items()), _ENTRY).tobytes()

    @classmethod
    def from_bytes(cls, day: int, data: bytes) -> "Peaks":
        """Raises ValueError if the data is damaged."""
        entries = np.frombuffer(data, _ENTRY)
        if not (np.isfinite(entries["days"]) & (entries["days"] >= 0)).all():
            raise ValueError("it has impossible figures")
        return cls(day, dict(zip(entries["key"].tolist(), map(tuple, entries["days"].tolist()), strict=True)))


NO_PEAKS = Peaks()


class PeakLearner:
    def __init__(self, known: Peaks = NO_PEAKS) -> None:
        self.peaks = known
        self._smoothed: dict[str, float] = {}
        self._runs: dict[str, float] = {}  # the most that each pod of a CronJob has taken, by UID
        self._sampled_at = 0.0

    def sample(self, states: Iterable[NodeState], now: float, may_age: bool = True) -> None:
        """Call it about as often as SAMPLED_EVERY says. Unless it `may_age`, no new day begins."""
        known = self.peaks.as_of(now) if may_age or not self.peaks else self.peaks
        passed = max(0.0, now - self._sampled_at) if self._sampled_at else 0.0
        weight = min(1.0, passed / _SMOOTHED_OVER)
        days, smoothed = dict(known.days), {}
        runs: dict[str, float] = {}
        for key, (demands, is_a_run) in _demands(states, known, now).items():
            if is_a_run:  # its pods need not work at the same time
                demands = {uid: max(cpus, self._runs.get(uid, 0.0)) for uid, cpus in demands.items()}
                runs |= demands
            *before, today = past = days.get(entry := hashed(key), (0.0,) * _DAYS)
            # Most of its pods must reach it, or one runaway would be the peak of all.
            demand = min(median_low(demands.values()), _MOST_CPUS)
            earlier = demand if is_a_run else self._smoothed.get(key, min(demand, _usual(past) or demand))
            smoothed[key] = level = earlier + weight * (demand - earlier)
            if level > today:
                days[entry] = (*before, level)
        if len(days) > MOST_WORKLOADS:
            days = dict(sorted(days.items(), key=lambda item: _usual(item[1]))[-MOST_WORKLOADS:])
        self.peaks, self._smoothed, self._runs, self._sampled_at = Peaks(known.day, days), smoothed, runs, now


def peak_key(pod: Pod) -> str:
    """Each pod of a StatefulSet has work, and so a key, of its own. A Job that runs only once has none."""
    if pod.owner_kind == "StatefulSet":
        return f"{pod.workload}/{pod.name}"
    return "" if pod.owner_kind == "Job" and "/Job/" in pod.workload else pod.workload


def _demands(
    states: Iterable[NodeState], known: Peaks, now: float
) -> dict[str, tuple[dict[str, float], bool]]:
    """Returns each key's demands by UID, and whether its pods are runs. A start-up burst is left out."""
    demands, runs = defaultdict[str, dict[str, float]](dict), set()
    for state in states:
        pools = state.judged_pools(now) if state.managed else ()
        contended = any(pool.contended for pool in pools)
        for uid, pod in state.pods.items() if pools else ():
            demand, key = state.loads.get(uid), peak_key(pod)
            unsettled = uid in state.unmeasured or (uid in state.starting and not pod.is_a_run)
            if demand is None or not key or unsettled or pod.terminating:
                continue
            # What a starved pod needs is guessed from what it gets.
            guessed = contended and state.is_estimated(pod)
            demands[key][uid] = max(demand, known.of(pod)) if guessed else demand
            if pod.is_a_run:
                runs.add(key)
    return {key: (by_uid, key in runs) for key, by_uid in demands.items()}


def _usual(days: Iterable[float]) -> float:
    """Once there are enough days to tell, the highest may have been an accident."""
    seen = sorted(filter(None, days))
    return seen[-2] if len(seen) >= _ENOUGH_DAYS else max(seen, default=0.0)


def hashed(key: str) -> int:
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest())
