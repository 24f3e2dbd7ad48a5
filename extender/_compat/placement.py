"""Of placement."""

from typing import TypeVar

import numpy as np

from extender.policy.arrays import Floats
from extender.policy.placement.admission import Verdict
from extender.policy.placement.scoring import Ranking, ring_penalty

V = TypeVar("V")

# In units of pressure.
_EVICTED_FROM = 1.25
_OVER_MEMORY, _MEMORY_STEP = 2.0, 0.04  # for each step beyond the bound


def _badness(self: Ranking) -> Floats:
    admission = self.admission
    evicted_from = admission.verdicts == Verdict.EVICTED_FROM.value
    steps = np.ceil((admission.fills["memory"] - 1) / _MEMORY_STEP) * admission.over_bound["memory"]
    penalties: Floats = ring_penalty(admission) + steps * _OVER_MEMORY + evicted_from * _EVICTED_FROM
    return admission.pressure + penalties


def _is_decisive(self: Ranking) -> bool:
    """Whether one node alone has the highest score."""
    return bool(np.count_nonzero(self.scores == self.scores.max(initial=0)) == 1)


badness = property(_badness)
ratio_penalty = property(lambda self: ring_penalty(self.admission))
decisive = property(_is_decisive)
