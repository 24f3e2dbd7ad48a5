"""What a ranking needs of the board besides the projection, copied so that later changes do not reach it."""

from typing import NamedTuple

import numpy as np

from extender.policy.cluster.pod import Pod
from extender.policy.placement._view import BoardView
from extender.policy.placement.table import Candidates, Flags, Floats


class Surroundings(NamedTuple):
    """An array is None where it would be the same for every node."""

    binds_lag: bool
    with_sibling: Flags | None
    siblings_by_zone: dict[int, int]
    liking: Floats | None  # by the pod's preferred node affinity
    discouraged: Flags | None  # by a PreferNoSchedule taint that the pod does not tolerate


def surroundings_of(board: BoardView, pod: Pod, nodes: Candidates) -> Surroundings:
    siblings, preferences = board.replicas.by_node(pod.workload), pod.constraints.preferred_nodes
    return Surroundings(
        binds_lag=bool(board.decisions),
        with_sibling=board.rows.among(nodes, siblings) if siblings else None,
        siblings_by_zone=dict(board.replicas.by_zone(pod.workload)),
        liking=board.affinity.liking(preferences, nodes.names) if preferences else None,
        discouraged=_discouraged(board, pod, nodes) if np.count_nonzero(nodes.discouraged) else None,
    )


def _discouraged(board: BoardView, pod: Pod, nodes: Candidates) -> Flags:
    discouraged: Flags = nodes.discouraged > 0
    if any(each.effect in ("", "PreferNoSchedule") for each in pod.constraints.tolerations):
        for index in np.flatnonzero(discouraged).tolist():
            node = board.nodes[nodes.names[index]].node
            taints = [each for each in node.taints if each.effect == "PreferNoSchedule"] if node else []
            discouraged[index] = not all(map(pod.constraints.tolerates, taints))
    return discouraged
