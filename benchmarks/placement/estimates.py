"""Means and ratios over seeds, each with a 95% interval from resampling the seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from extender.policy.arrays import Floats

_RESAMPLES = 4000


class Estimate(NamedTuple):
    """Infinite where theirs is nothing and ours is something."""

    value: float
    low: float
    high: float

    def text(self, digits: int = 0) -> str:
        value, low, high = (f"{each:,.{digits}f}" for each in self)
        return value if low == high else f"{value} ({low} to {high})"


def mean_of(values: Sequence[float]) -> Estimate:
    return _estimate(_means(values))


def ratio_of(ours: Sequence[float], theirs: Sequence[float]) -> Estimate:
    """Paired: both sides are resampled with the same seeds."""
    above, below = _means(ours), _means(theirs)
    return _estimate(np.divide(above, below, out=np.where(above > 0, np.inf, 1.0), where=below > 0))


def _means(values: Sequence[float]) -> Floats:
    """Of the values themselves, and then of each resample."""
    picks = np.random.default_rng(0).integers(len(values), size=(_RESAMPLES, len(values)))
    return np.append(np.mean(values), np.array(values, float)[picks].mean(axis=1))


def _estimate(means: Floats) -> Estimate:
    low, high = np.quantile(means[1:], (0.025, 0.975), method="nearest")
    return Estimate(float(means[0]), float(low), float(high))
