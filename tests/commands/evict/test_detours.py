"""A roomy cluster with the real scheduler and no extender, where requests are far from what pods use."""

import pytest

from extender.adapters.kube.nodes import NODES
from extender.policy.relief.signals import DETOUR_TAINT, SHIELD_TAINT
from extender.sandbox.children import wait_for
from tests.support.surging import ROOMY_NODE, SurgeStage

DECOYS = ("decoy-1", "decoy-2")

pytestmark = pytest.mark.usefixtures("controllers")


@pytest.fixture
def stage(cluster):
    """By requests, the decoys are nearly empty and the roomy node is half full."""
    stage = SurgeStage(cluster)
    cluster.add_pod("tenant", node=ROOMY_NODE, cpu="128", running_for=600)
    for name in DECOYS:
        stage.add_scene(name, 7, cpu="100m")
    return stage


def taints(stage):
    return {node.name: node.taints for node in NODES.list(stage.client) if node.taints}


def start_scheduler(stage):
    stage.places.clear()
    stage.cluster.plane.start_scheduler(None)


def test_the_stock_scheduler_takes_the_detour_to_the_node_with_room(stage, cluster):
    old = stage.overload("api")
    start_scheduler(stage)
    cluster.add_pod("unguided")
    assert wait_for("a placement", lambda: cluster.pod("unguided").node) in DECOYS

    stage.start_evict(schedulerNames=["pressure-extender"])

    assert stage.replacement_of(old).node == ROOMY_NODE
    wait_for("the detours to be lifted", lambda: taints(stage) == {"api": (SHIELD_TAINT,)})


def test_the_next_leader_takes_over_the_detours_of_one_that_died(stage):
    old = stage.overload("api")
    stage.places.clear()
    evict = stage.start_evict(schedulerNames=["pressure-extender"])
    wait_for("the surge", lambda: stage.current(old).release)
    stage.wait_for_passes()
    assert taints(stage) == {"api": (SHIELD_TAINT,)} | dict.fromkeys(DECOYS, (DETOUR_TAINT,))

    stage.kill(evict)
    stage.start_evict(schedulerNames=["pressure-extender"])
    stage.wait_for_passes()
    start_scheduler(stage)

    assert stage.replacement_of(old).node == ROOMY_NODE
    wait_for("the detours to be lifted", lambda: taints(stage) == {"api": (SHIELD_TAINT,)})
