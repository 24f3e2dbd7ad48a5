"""Where a pod should go: who is refused, and the ranking of the rest."""
