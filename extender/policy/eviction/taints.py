"""Our taints."""

from extender.policy.cluster.node import Node, Taint

# Cluster Autoscaler leaves taints with this prefix out of its template for new nodes.
TAINT_KEY = "status-taint.cluster-autoscaler.kubernetes.io/cpu-pressure"
# The scheduler counts a node's PreferNoSchedule taints, so with this second one it avoids a Hard node more.
HARD_TAINT = Taint(f"{TAINT_KEY}-hard", "PreferNoSchedule")
OUR_KEYS = (TAINT_KEY, HARD_TAINT.key)


def our_taints(node: Node) -> tuple[Taint, ...]:
    return tuple(taint for taint in node.taints if taint.key in OUR_KEYS)
