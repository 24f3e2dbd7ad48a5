from datetime import UTC, datetime

import pytest

from extender.policy.cluster.cluster import Cluster
from extender.policy.cluster.overview import view_nodes
from extender.policy.config import Config
from extender.policy.model.node import Node
from extender.policy.model.pod import Pod
from extender.policy.model.report import PodLoad, PoolStatus, PressureStatus, Report


@pytest.mark.parametrize(
    ("load", "usage", "limit", "state"),
    [
        (2, 2, None, "calm"),
        (2, 2, 4, "calm"),
        (2, 2, 2, "throttled"),
        (2, None, 2, "throttled"),
        (7, 7, 7, "busy"),
        (8.2, 8, None, "busy"),
        (8, None, None, "busy"),
        (9, None, None, "contended"),
        (8, 7, None, "busy"),
        (9, 7.5, None, "contended"),
        (16, 8, 8, "contended"),
    ],
)
def test_the_state_tells_waiting_from_use_and_from_a_pods_own_limit(load, usage, limit, state):
    pods = (PodLoad(uid="p", load=load, load_sum=load, usage=usage),)
    pool = PoolStatus(
        name="share",
        size=8,
        load=load,
        usage=usage,
        soft_over_ratio=0,
        hard_over_ratio=0,
        level="Normal",
        pods=pods,
    )
    status = PressureStatus(
        sampled_at=datetime.fromtimestamp(0, UTC), source="test", level="Normal", pressure=0, pools=(pool,)
    )
    cluster = Cluster(Config())
    cluster.set_node(Node(name="a"), 0)
    cluster.set_report(Report(node="a", status=status, written_at=0), 0)
    cluster.set_pod(
        Pod(
            uid="p",
            name="p",
            node="a",
        ).with_spec(cpu_limit=limit),
        0,
    )
    assert [each.state for each in view_nodes(cluster, 0, most_pods=0)] == [state]
