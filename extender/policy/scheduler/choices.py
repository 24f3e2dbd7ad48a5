"""Where kube-scheduler is likely to put a pod when we have no say."""

import math
from collections.abc import Sequence

import numpy as np

from extender.policy.arrays import Flags, Positions
from extender.policy.cluster.cluster import Cluster
from extender.policy.cluster.table import Candidates
from extender.policy.model.constraints import Spread
from extender.policy.model.pod import HASH_LABEL, Pod
from extender.policy.scheduler.scores import CLEAR_LEAD, stock_scores

SMALLEST_SAMPLE = 100  # in a larger cluster it scores only a sample of the nodes that fit


def likely_choices(
    cluster: Cluster, pod: Pod, nodes: Candidates, fitting: Flags, wanted: Flags, left_out: Sequence[Pod]
) -> Positions:
    """Returns the best of the `wanted` nodes, with every other that the scheduler may prefer to them.

    They are positions among `nodes`, the likeliest first. Some node must be `fitting`.
    """
    positions = np.flatnonzero(fitting)
    stock = stock_scores(cluster, pod, nodes.only(positions), packs=False, left_out=left_out)
    totals = stock.wishes + stock.balance
    order = np.argsort(-totals, kind="stable")
    # The contenders are so many of the best that only one sample in twenty would miss them all.
    sampled = _sample_size(len(fitting)) / len(positions)
    contenders = 1 if sampled >= 1 else min(len(order), math.ceil(math.log(0.05, 1 - sampled)))
    of_wanted = totals[order][wanted[positions[order]]]
    is_known = stock.complete and len(of_wanted) >= contenders
    least = of_wanted[contenders - 1] - CLEAR_LEAD if is_known else -np.inf
    return positions.take(order[totals[order] > least])


def left_out_of_spread(cluster: Cluster, old: Pod, overlaps: bool) -> list[Pod]:
    """Returns the replicas that the scheduler will not count when it spreads the replacement of `old`.

    It never counts a terminating pod. The default spread goes by the hash, and so skips released pods too.
    """
    skips_released = all(map(counts_by_hash, old.spec.constraints.soft_spreads))
    surged = [
        pod
        for pod in cluster.marked.values()
        if pod.release and pod.workload == old.workload and pod.uid != old.uid
    ]
    left_out = [pod for pod in surged if skips_released or pod.terminating]
    return [*left_out, old] if skips_released or not overlaps else left_out


def counts_by_hash(spread: Spread) -> bool:
    """A released pod lacks that label, so such a spread does not count it."""
    return HASH_LABEL in (
        *spread.match_label_keys,
        *(requirement.key for requirement in spread.selector or ()),
    )


def _sample_size(nodes: int) -> int:
    """Follows the default of `percentageOfNodesToScore`."""
    return max(SMALLEST_SAMPLE, nodes * max(5, 50 - nodes // 125) // 100)
