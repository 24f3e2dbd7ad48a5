"""One copy in memory of values that thousands of objects repeat."""

from collections.abc import Hashable
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

H = TypeVar("H", bound=Hashable)

# Bounded, unlike sys.intern on Python 3.12, so that churn cannot grow it.
CACHE_SIZE = 1 << 14


def shared(value: H) -> H:
    return value


if not TYPE_CHECKING:  # the decorator's type would hide that the argument's type is returned
    shared = lru_cache(CACHE_SIZE * 2, typed=True)(shared)
