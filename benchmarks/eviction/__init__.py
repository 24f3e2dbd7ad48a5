"""The time that one pass of `evict` spends deciding, on a large cluster."""
