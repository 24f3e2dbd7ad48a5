"""The process on each node: it samples cgroups, runs the load plugin and publishes the NodePressure."""
