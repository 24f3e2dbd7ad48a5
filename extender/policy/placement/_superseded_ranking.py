"""Members of Ranking that programs may call and the product does not."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from extender.policy.placement._badness import badness, ring_penalty
from extender.policy.placement.admission import Admission
from extender.policy.placement.table import Floats


class SupersededRanking(ABC):
    admission: Admission

    @property
    @abstractmethod
    def scores(self) -> NDArray[np.int64]: ...

    @property
    def badness(self) -> Floats:
        return badness(self.admission)

    @property
    def ratio_penalty(self) -> Floats:
        return ring_penalty(self.admission)

    @property
    def decisive(self) -> bool:
        """Whether one node alone has the highest score."""
        return bool(np.count_nonzero(self.scores == self.scores.max(initial=0)) == 1)
