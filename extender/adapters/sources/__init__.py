"""Monitoring systems that `collect` reads instead of an agent."""
