"""The processes and the commands that people run. None imports another."""
