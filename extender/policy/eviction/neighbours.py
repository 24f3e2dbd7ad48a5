"""Kept for programs that import from here. The product uses `policy._scheduler`."""

from extender.policy._scheduler.neighbours import Neighbours, minds_neighbours

__all__ = ["Neighbours", "minds_neighbours"]
