"""Of eviction."""

from collections.abc import Sequence

from extender.policy.diagnose.shares import Share
from extender.policy.eviction.sources import Source


def surely_overloaded_without(self: Source, victims: Sequence[Share]) -> bool:
    return self.beyond_capacity > 0 and self.excess.after(victims).low > 0
