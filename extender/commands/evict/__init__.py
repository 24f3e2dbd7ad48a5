"""`evict`, which carries out the planner's decisions, and the commands that stop it and clean up after it."""
