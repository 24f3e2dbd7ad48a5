"""Who causes a pool's overload: the workloads that take the most beyond their requests, or no pod at all."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from extender.policy.diagnose.consumption import Consumption

OUTSIDE_PODS = "outside pods"

# Starved pods all get a little more than they request. A cause takes at least this much of the most.
_MAIN_CAUSE = 0.5
# As shares of the pool: what the causes must take together, and what the system's daemons may take.
_LEAST_CAUSE, _USUAL_OUTSIDE = 0.02, 0.2


def causing_workloads(pods: Sequence[Consumption], size: float, outside: float) -> set[str]:
    """By workload, as many small replicas can fill a node as well as one large pod.

    `outside`: the CPUs that went to no pod. They are the workload OUTSIDE_PODS.
    """
    everyone = [*pods, Consumption(outside, outside, _USUAL_OUTSIDE * size, workload=OUTSIDE_PODS)]
    taken = _overuse(everyone)
    # A pod that was pushed below its earlier use did not start this, unless it dwarfs those that did.
    pushing = _overuse(each for each in everyone if not (each.earlier and each.fell))
    if max(pushing.values()) >= _MAIN_CAUSE * max(taken.values()):
        taken = pushing
    least = _MAIN_CAUSE * max(taken.values())
    found = {workload for workload, cpus in taken.items() if cpus >= least}
    return found if sum(map(taken.__getitem__, found)) > _LEAST_CAUSE * size else set()


def _overuse(pods: Iterable[Consumption]) -> dict[str, float]:
    taken: defaultdict[str, float] = defaultdict(float)
    for each in pods:
        taken[each.workload] += each.overuse * each.presence
    return taken
