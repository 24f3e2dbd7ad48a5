"""Demand: the CPUs that a pod would use on a node with room.

A starved pod's load is the size of its thread pool and its usage is what was left for it, so neither says.
"""

import math
from enum import StrEnum
from typing import NamedTuple

from extender.policy.cluster.pod import Pod

# For a pod that is starved and of which nothing is known. Too high a guess finds no node at all,
# whereas too low a one is corrected by what the replacement uses.
_GUESS = 1.3
# CPUs are shared by request, so a pod that takes less than this share of its own is denied nothing.
_WELL_WITHIN_REQUEST = 0.85
# A pod with no runnable thread for a tenth of the time has got through all of its work.
_ALWAYS_RUNNABLE = 0.9
_STARVED_WAITING = 0.2
# Earlier use that is below today's by more than noise is out of date.
_NOISE = 0.95


class Evidence(StrEnum):
    USE = "use"  # it gets what it needs
    EARLIER_USE = "earlier-use"
    SIBLINGS = "siblings"
    FILLED_A_NODE = "filled-a-node"
    GUESS = "guess"
    LOAD = "load"  # the report has no usage


class Demand(NamedTuple):
    cpus: float
    evidence: Evidence


class Consumption(NamedTuple):
    """What a pod took of a contended pool, and on what terms."""

    load: float
    usage: float
    request: float = 0.0
    limit: float = math.inf

    @classmethod
    def of(cls, load: float, usage: float, pod: Pod | None) -> "Consumption":
        if pod is None:
            return cls(load, usage)
        return cls(load, usage, pod.cpu_request, math.inf if pod.cpu_limit is None else pod.cpu_limit)

    @property
    def ceiling(self) -> float:
        """The most that it could use anywhere."""
        return max(self.usage, min(self.load, self.limit))

    @property
    def starved(self) -> bool:
        waiting = self.ceiling - self.usage
        return (
            self.usage >= _WELL_WITHIN_REQUEST * self.request
            and waiting >= _STARVED_WAITING * max(self.usage, min(1.0, self.limit))
            and waiting > 0
        )


def estimate(taken: Consumption, earlier: float | None, siblings: float | None, least: float) -> Demand:
    """`earlier`: its use before the contention. `siblings`: the mean use of those that are served."""
    usage, ceiling = taken.usage, taken.ceiling
    if ceiling <= usage or usage < _WELL_WITHIN_REQUEST * taken.request:
        return Demand(usage, Evidence.USE)
    if taken.load < _ALWAYS_RUNNABLE * min(1.0, taken.limit):
        return Demand(usage, Evidence.USE)
    for known, evidence in ((earlier, Evidence.EARLIER_USE), (siblings, Evidence.SIBLINGS)):
        if known is not None and known >= _NOISE * usage:
            return Demand(min(max(known, usage), ceiling), evidence)
    return Demand(min(max(_GUESS * usage, taken.request or least), ceiling), Evidence.GUESS)
