"""How bad it would be to add a pod to a node that we would rather refuse."""

import numpy as np

from extender.policy.arrays import Flags, Floats
from extender.policy.placement.admission import Admission, Verdict

# In units of pressure.
_RING = 0.25  # for a ring that is wholly over a bound
_EVICTED_FROM = 1.25
# Short of CPU a pod is slow, but short of memory it is killed.
_OVER_MEMORY = 2.0
# It counts again for each step beyond the bound. Without steps, all replicas would go to one node.
_MEMORY_STEP = 0.04


def ring_penalty(admission: Admission) -> Floats:
    nodes = admission.nodes
    return (nodes.soft_ratio + nodes.hard_ratio) * (nodes.known * _RING)


def badness(admission: Admission) -> Floats:
    evicted_from: Flags = admission.verdicts == Verdict.EVICTED_FROM.value
    steps: Floats = np.ceil((admission.fills["memory"] - 1) / _MEMORY_STEP) * admission.over_bound["memory"]
    return admission.pressure + ring_penalty(admission) + steps * _OVER_MEMORY + evicted_from * _EVICTED_FROM
