"""Why a node or a pod is treated as it is, from the functions that decide it."""
