"""The load plugin: from samples of a node to its pressure, and when that is worth publishing.

Nothing here imports numpy: it runs in the agent on every node.
"""
