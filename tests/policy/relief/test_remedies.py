"""Each blocker's advice, followed to the letter, lifts it."""

import re

import pytest

from extender.policy.config import Config
from extender.policy.config.document import keys
from extender.policy.model.pod import EVICT_ANNOTATION, Owner
from extender.policy.model.workload import Workload
from extender.policy.relief.blockers import Reason
from extender.policy.relief.ledger import State
from tests.support.advice import (
    ACCOMPANYING,
    ALONE,
    HOSTS,
    SCENES,
    SURGE,
    background,
    beside_a_job,
    deployment,
    explained,
    hog,
    known,
    obstacle_in,
    only_on,
    recorded,
    volume,
    wait,
    world_after,
)
from tests.support.thread_pools import Fleet

ONLY_EXPLAINED = {
    *("within-request", "minor-load", "would-not-help"),
    *("daemonset", "mirror-pod", "system-critical", "terminating", "already-evicted"),
}
# Only a Fleet models limits, containers and a demand that must be guessed. Each has a test of its own.
IN_A_FLEET = {"harmless", "insatiable", "cannot-boost"}
IN_A_PACKED_FLEET = {"cannot-shield", "scale-up-pending", "scale-up-halted"}
# After their advice, no pod is left that needs an action.
SETTLED = {"recovering", "unknown-constraint"}
SET = "default/StatefulSet/hog"


def plans(world):
    """That of `explain`, which looks for every blocker, and that of `evict`, which does not."""
    return [explained(world), *(each for each in world.plan().hard if each.node == "hot")]


def obstacle(scene):
    return explained(scene).main_obstacle


def test_the_keys_that_remedies_name_exist():
    remedies = " ".join(found.remedy for found in (*Reason, *map(obstacle_in, SCENES)))
    named = set(re.findall(r"\b(?:eviction|load|placement)(?:\.\w+)+", remedies))
    assert named
    assert named <= {key.path for key in keys(Config())}


def test_every_blocker_has_a_scene_unless_its_text_only_explains():
    assert sorted(
        [*{each.reason for each in SCENES}, *IN_A_FLEET, *IN_A_PACKED_FLEET, *ONLY_EXPLAINED]
    ) == sorted(Reason)


@pytest.mark.parametrize("scene", SCENES, ids=lambda scene: scene.reason)
def test_a_remedy_offers_only_what_is_shown_to_work_in_its_own_case(scene):
    for alternative in re.split(", or,? ", obstacle_in(scene).remedy):
        assert any(words in alternative for words in scene.ways), alternative


@pytest.mark.parametrize(
    ("scene", "words"),
    [pytest.param(each, words, id=f"{each.reason}: {words[:40]}") for each in SCENES for words in each.ways],
)
def test_following_the_advice_lifts_the_obstacle(scene, words):
    world = world_after(*scene.steps)
    for plan in plans(world):
        assert not plan.steps
        if scene.reason in ACCOMPANYING:
            assert scene.reason in plan.reasons
            assert words in obstacle_in(scene).remedy
        else:
            assert plan.main_obstacle.reason == scene.reason
            assert words in plan.main_obstacle.remedy
    scene.ways[words](world)
    for plan in plans(world):
        # The DaemonSet's pod stays in any case, and some of the blockers hold for it too.
        others = tuple(each for each in plan.candidates if each.pod.owner_kind != "DaemonSet")
        assert scene.reason not in plan._replace(candidates=others).reasons
        assert plan.steps or scene.reason in SETTLED


def test_a_disk_that_no_other_node_reaches_is_got_past_only_by_moving_the_data():
    world = world_after(HOSTS, volume(local=True, required_nodes=only_on("hot")))
    found = world.plan().hard[0].main_obstacle
    assert (found.reason, found.remedy) == ("local-volume", "move its data to a volume that is not local")
    volume()(world)
    assert world.pods_to_move() == ["hog"]


def test_a_filler_that_is_given_a_request_is_moved():
    fleet = Fleet({"hot": 2, "idle": 16})
    fleet.add("service", "hot", 0.3, cpu=0.5)
    fleet.add("filler", "hot", 8, 8, cpu=0)
    assert obstacle(fleet.run(60)).reason == "harmless"
    assert "give it a CPU request" in obstacle(fleet).remedy
    fleet.resize("filler", app=0.5)
    assert fleet.run(30).moved() == ["filler"]


def test_a_limit_ends_the_overload_of_an_insatiable_pod():
    fleet = Fleet({"first": 1, "hot": 1})
    fleet.add("service", "first", 0.4)
    fleet.add("hog", "first", 2, cpu=0.25)
    assert obstacle(fleet.run(900)).reason == "insatiable"
    assert "give it a CPU limit that a node has room for" in obstacle(fleet).remedy
    fleet.change("hog", cpu_limit=0.5)
    assert "insatiable" not in explained(fleet.run(120)).reasons
    assert (fleet.plan().hard, fleet.starved()) == ([], set())


def test_a_pod_that_cannot_be_boosted_is_served_by_a_request_of_its_own():
    fleet = beside_a_job(eviction={"actions": ["boost"]})
    assert "cannot-boost" in fleet.blockers("web-0")
    assert "raise its CPU request" in Reason.CANNOT_BOOST.remedy
    fleet.resize("web-0", app=1.5)
    assert ("cannot-boost" in explained(fleet.run(30)).reasons, fleet.starved()) == (False, {"job"})


def test_an_only_replica_is_told_to_add_surge_and_that_moves_it():
    world = world_after(ALONE)
    assert (obstacle(world).reason, obstacle(world).remedy) == (
        "only-replica",
        "add surge to eviction.actions",
    )
    SURGE(world)
    assert ([each.action for each in world.plan().moves], obstacle(world)) == (["surge"], None)


@pytest.mark.parametrize(
    "steps",
    [
        [ALONE, deployment(1, allows_overlap=False)],
        [
            hog(siblings=0, owner=Owner("StatefulSet", "hog"), workload=SET),
            known(workloads={SET: Workload(key=SET, replicas=1)}),
        ],
    ],
    ids=["Recreate", "StatefulSet"],
)
def test_an_only_replica_that_cannot_surge_is_not_told_to(steps):
    found = obstacle(world_after(*steps))
    assert (found.reason, "surge" in found.remedy) == ("only-replica", False)


def none_of_two(rolling_out=False, **web):
    fleet = beside_a_job(2, **web)
    fleet.add_deployment("web", 2, rolling_out=rolling_out)
    for name in ("web-0", "web-1"):
        if fleet.pods[name].ready_since is not None:
            fleet.fail_probe(name)
    return fleet


@pytest.mark.parametrize(
    "scene",
    [{"running_for": 0}, {"running_for": 100, "ready_since": None}, {"rolling_out": True}],
    ids=["young", "never Ready", "rolling out"],
)
def test_starved_replicas_of_which_none_is_ready_are_not_told_to_be_ready_or_to_wait(scene):
    fleet = none_of_two(**scene)
    found = obstacle(fleet)
    assert not re.search(r"second replica|replicas ready|wait", found.remedy, re.IGNORECASE)
    assert EVICT_ANNOTATION in found.remedy
    name = found.pod.removeprefix("default/")
    fleet.change(name, annotations={EVICT_ANNOTATION: "true"})
    assert fleet.run(5).moved() == [name]


def test_the_second_of_two_replicas_that_are_down_is_told_to_wait_and_that_works():
    fleet = none_of_two()
    assert (obstacle(fleet).pod, obstacle(fleet).remedy[:4]) == ("default/web-1", "wait")
    assert fleet.run(60).moved() == ["web-0", "web-1"]


def test_ten_bystanders_do_not_hide_what_blocks_the_cause():
    fleet = Fleet({"hot": 8, "idle": 32})
    fleet.add("cause", "hot", 9, cpu=1, volume_kinds=frozenset({"hostPath"}))
    for index in range(10):
        fleet.add(f"bystander-{index}", "hot", 0.45 if index % 2 else 0.15, cpu=0.5 if index % 2 else 0.1)
    assert explained(fleet.run(60)).reasons == {"host-path", "within-request", "minor-load"}
    assert (obstacle(fleet).pod, obstacle(fleet).reason) == ("default/cause", "host-path")
    assert explained(fleet).reasons_that_matter == {"host-path"}


@pytest.mark.parametrize("load", [15, 20], ids=["would have cooled", "would still be hot"])
def test_a_node_does_not_recover_by_a_rehearsal(load):
    world = world_after(background(load), known(dry_run=True), recorded(State.REHEARSED), wait(60))
    assert {each.main_obstacle.reason for each in plans(world)} == {"mode"}
