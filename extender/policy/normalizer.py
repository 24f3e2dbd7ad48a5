"""The descheduler's normalizer: arithmetic on keyed values.

A value is a number, or a numpy array with one number for each node, so that the same operations
serve a whole scheduling call without a Python loop over its nodes.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
R = TypeVar("R")
N = TypeVar("N", bound=float | NDArray[Any])


def normalize(usages: Mapping[K, V], totals: Mapping[K, V], fn: Callable[[V, V], R]) -> dict[K, R]:
    """Keys that have no total are dropped."""
    return {key: fn(usage, totals[key]) for key, usage in usages.items() if key in totals}


def replicate(keys: Iterable[K], value: V) -> dict[K, V]:
    return dict.fromkeys(keys, value)


def clamp(values: Mapping[K, N], minimum: float, maximum: float) -> dict[K, N]:
    """The maximum is applied last, so it wins when the two cross."""
    return {
        key: _like(value, np.minimum(np.maximum(value, minimum), maximum)) for key, value in values.items()
    }


def map_each(items: Iterable[V], fn: Callable[[V], V]) -> list[V]:
    return [fn(item) for item in items]


def negate(values: Mapping[K, N]) -> dict[K, N]:
    return {key: cast(N, -value) for key, value in values.items()}


def round_values(values: Mapping[K, N]) -> dict[K, N]:
    """Halves go away from zero, as in Go; Python and numpy take them to the even neighbour."""
    rounded = {}
    for key, value in values.items():
        whole = np.trunc(value)
        # Twice the fraction is exact, where adding 0.5 would carry 0.49999999999999994 up to 1.
        rounded[key] = _like(value, whole + np.trunc(2 * (value - whole)))
    return rounded


def sum_values(first: Mapping[K, N], second: Mapping[K, N]) -> dict[K, N]:
    """The result has the keys of `first`."""
    return {key: cast(N, value + cast(Any, second.get(key, 0))) for key, value in first.items()}


def average(groups: Mapping[Any, Mapping[K, N]]) -> dict[K, float]:
    """Each key's mean over the groups, and array elements, that have it. Integers truncate toward zero."""
    totals: dict[K, Any] = {}
    counts: dict[K, int] = {}
    for group in groups.values():
        for key, value in group.items():
            totals[key] = totals.get(key, 0) + (
                value.sum().item() if isinstance(value, np.ndarray) else value
            )
            counts[key] = counts.get(key, 0) + np.size(value)
    return {key: _divide(total, counts[key]) for key, total in totals.items() if counts[key]}


def deviation_thresholds(
    percents: Mapping[Any, Mapping[K, Any]], spans: Mapping[K, float]
) -> tuple[dict[K, float], dict[K, float]]:
    """Low and high: the mean of `percents` less and plus a span, held within 0 to 100."""
    mean = average(percents)
    low, high = map_each([negate(spans), dict(spans)], lambda span: clamp(sum_values(mean, span), 0, 100))
    return low, high


def _divide(total: Any, count: int) -> Any:
    if isinstance(total, int):
        return total // count if total >= 0 else -(-total // count)
    return total / count


def _like(original: N, result: Any) -> N:
    if isinstance(original, np.ndarray):
        return cast(N, result.astype(original.dtype, copy=False))
    return cast(N, type(original)(result))
