"""What every process needs around its loop: flags, the config file, logs, probes and signals."""
