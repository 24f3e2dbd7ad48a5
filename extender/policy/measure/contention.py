"""Whether CPUs ran short. Producers, consumers and `assess` bring different evidence to this one rule."""

# Shares of the CPUs in use. Short of the last, threads may queue, but nobody is held to a share.
NEARLY_FULL, FULL, EXHAUSTED = 0.9, 0.95, 0.98
# A full pool always has a little waiting, for its daemons' sake.
WAITING_PRESSURE = 1.05
# Use is understated where a hypervisor takes CPU time, but no pool with room has this much waiting.
_CERTAIN_PRESSURE = 2.0
# Threads that wake together wait even on idle CPUs, so waiting only begins to count here.
BUSY = 0.8


def is_contended(size: float, load: float | None, usage: float) -> bool:
    """`load` is None where waiting is not measured. Full CPUs must then stand for contention."""
    if load is None:
        return usage >= FULL * size
    pressed = usage >= NEARLY_FULL * size or load >= _CERTAIN_PRESSURE * size
    return pressed and load > WAITING_PRESSURE * size


def credibility(busy_share: float) -> float:
    """The part of waiting that counts, on CPUs that were this busy."""
    return min(1.0, max(0.0, (busy_share - BUSY) / (FULL - BUSY))) ** 2


def load_by_psi(size: float, usage: float, stalled: float) -> float:
    """Of a whole node, whose PSI `some` proves a waiting thread on each CPU in use."""
    return usage + credibility(usage / size) * min(stalled, 1.0) * usage if size else usage
