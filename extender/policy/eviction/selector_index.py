"""Kept for programs that import from here. The product uses `policy._scheduler`."""

from extender.policy._scheduler.selector_index import SelectorIndex, T

__all__ = ["SelectorIndex", "T"]
