"""Kept for programs that import from here. The product uses `policy._scheduler`."""

from extender.policy._scheduler.node_index import Column, NodeIndex, V

__all__ = ["Column", "NodeIndex", "V"]
