"""Reading a node's CPU counters from cgroupfs and /proc, with no privileges."""
