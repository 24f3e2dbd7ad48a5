"""Overload that lasts. CPU-bound pods can starve each other for ever without reaching the hard bound."""

from typing import NamedTuple

from extender.policy.config.load import LoadConfig
from extender.policy.measure.bounds import Bounds
from extender.policy.measure.contention import EXHAUSTED, WAITING_PRESSURE, is_contended
from extender.policy.measure.ring import Ring, push
from extender.policy.measure.sample import PoolSample

# Beyond `hardAfter`, so that one calm sample does not undo the minutes before it.
_MOST_KEPT = 1.5


class Overload(NamedTuple):
    """A value, as a ring is."""

    seconds: float = 0.0  # overloaded, less those that were not
    ring: Ring[bool] = ()  # which samples were overloaded, or over the hard bound anyway

    def after(
        self, pool: PoolSample, load: float, bounds: Bounds, elapsed: float, config: LoadConfig
    ) -> "Overload":
        used = load if pool.usage is None else pool.usage
        # While CPUs still idle, all work gets done, and the queues are not worth a move.
        starving = is_contended(pool.size, load, used) and used >= EXHAUSTED * pool.size
        overloaded = starving and load > bounds.lower > 0
        seconds = self.seconds + (elapsed if overloaded else -elapsed)
        return Overload(
            min(max(seconds, 0.0), _MOST_KEPT * config.hard_after),
            push(self.ring, overloaded or load > bounds.upper > 0, config.ring_size),
        )

    def has_lasted(self, config: LoadConfig) -> bool:
        return 0 < config.hard_after <= self.seconds


def overload_bound(pool: PoolSample, bounds: Bounds) -> float:
    """The hard bound of a pool whose overload has lasted."""
    return min(bounds.upper, max(bounds.lower, WAITING_PRESSURE * pool.size))
