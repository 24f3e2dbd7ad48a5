"""Where a pod should go: the projected load of each node, who is refused, and the ranking."""
