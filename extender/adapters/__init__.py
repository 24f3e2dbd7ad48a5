"""What talks to the outside: the API server, cgroups and metrics sources. No decisions."""
