"""From counters and readings to a report: Katalyst's load plugin, and when its result is worth publishing.

Nothing here imports numpy: it runs in the agent on every node.
"""
