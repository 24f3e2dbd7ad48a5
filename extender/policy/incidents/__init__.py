"""The lasting record of each stretch in which pods on a node starved, and what to tell people of it."""
