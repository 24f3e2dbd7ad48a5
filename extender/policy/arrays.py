"""The types of arrays with one entry for each node, pod or moment."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]
Flags = NDArray[np.bool_]


# These are several times quicker than the methods any, all, max and min, on arrays of our size.


def any_set(values: Flags | Floats) -> bool:
    return bool(np.count_nonzero(values))


def all_set(values: Flags) -> bool:
    return bool(np.count_nonzero(values) == len(values))


def highest(values: Floats) -> float:
    return float(values[values.argmax()])


def lowest(values: Floats) -> float:
    return float(values[values.argmin()])


def lowest_among(values: Floats, among: Flags | bool) -> float:
    """Returns infinity if there is none."""
    return lowest(np.where(among, values, np.inf))
