"""Whether a pool's CPUs ran short. Producers and consumers must agree on it."""

_FULL = 0.95
# Use is understated where a hypervisor takes CPU time, but no pool with room has this much waiting.
_CERTAIN_PRESSURE = 2.0


def is_full(size: float, usage: float) -> bool:
    return usage >= _FULL * size


def is_contended(size: float, load: float, usage: float | None) -> bool:
    """Only then do load, usage and demand differ. Without usage there is no telling."""
    if usage is None or load <= size:
        return False
    return is_full(size, usage) or load >= _CERTAIN_PRESSURE * size
