"""Of placement."""

from typing import TypeVar

import numpy as np

from extender.policy.placement.badness import badness as badness_of
from extender.policy.placement.badness import ring_penalty
from extender.policy.placement.scoring import Ranking

V = TypeVar("V")


def _is_decisive(self: Ranking) -> bool:
    """Whether one node alone has the highest score."""
    return bool(np.count_nonzero(self.scores == self.scores.max(initial=0)) == 1)


badness = property(lambda self: badness_of(self.admission))
ratio_penalty = property(lambda self: ring_penalty(self.admission))
decisive = property(_is_decisive)
