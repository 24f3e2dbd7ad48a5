"""How soon each process works again after a fault, and what large requests cost `serve`."""
