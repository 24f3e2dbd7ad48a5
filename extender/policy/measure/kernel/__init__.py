"""From what the kernel counted on a node to the size and load of each of its pools."""
