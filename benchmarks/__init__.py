"""Measurements of speed, memory and placement quality. Each is a `make bench-NAME` target."""
