"""Every decision, as a function of a snapshot, the config and the time. No I/O and no clock."""
