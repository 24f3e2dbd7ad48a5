"""How many of a container's threads waited for a CPU. None of these signals counts waiting for a disk."""

from msgspec import Struct

# Above this share of a container's use, threads that came and went unseen are worth estimating.
_MATERIAL_LOSS = 0.05


class ThreadScan(Struct, frozen=True, gc=False, kw_only=True):
    """The threads that were alive at the end of the interval."""

    count: int
    running: float  # over the interval, all of them
    waiting: float
    young_demand: float  # the part of running plus waiting that is due to threads not seen before
    young_runnable: int  # how many of those were running or waiting when they were looked at


def proven_waiting(usage: float, stalled: float) -> float:
    """PSI is a mean over the CPUs in use, and proves one waiting thread on each, and no more than that."""
    return stalled * max(1.0, usage)


def estimate_waiting(usage: float, threads: ThreadScan | None, stalled: float | None) -> float | None:
    """`stalled` is PSI's `some`, from 0 to 1."""
    if threads is None:
        return None if stalled is None else proven_waiting(usage, stalled)
    waiting = threads.waiting
    unseen_usage = usage - threads.running
    if unseen_usage > _MATERIAL_LOSS * usage:
        # A thread's counters die with it. Those alive now are a fair sample of those that were.
        waiting += max(0.0, threads.young_runnable - threads.young_demand - unseen_usage)
    # The kernel books a wait only when it ends: late, in one lump, or for a starved thread not yet.
    return max(min(waiting, threads.count), stalled or 0.0)
