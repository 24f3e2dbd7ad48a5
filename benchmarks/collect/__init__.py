"""The time and memory of `collect` on a large cluster."""
