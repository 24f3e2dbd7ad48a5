"""What the agent costs, how true its load is and how often it writes. Needs root and idle CPUs."""
