"""Nodes of 10 CPUs and 100 bytes, so that each figure is a percentage."""

import pytest
from msgspec.structs import replace

from extender.policy.model.report import MemoryStatus
from tests.support.placing import Scene
from tests.support.planning import World
from tests.support.values import NOW, a_pod, a_report


def asking(memory, name="new", node="", **fields):
    return a_pod(name, node, **{"requests": {"cpu": 0.1, "memory": memory}, **fields})


def shortage_on(used, **config):
    scene = Scene(dict.fromkeys(used, 1), **config)
    for name, each in used.items():
        scene.report(name, 1, memory=each)
    return scene


@pytest.mark.parametrize(
    ("request_", "config", "passed"),
    [
        (5, {}, ["calm", "tight", "silent"]),
        (6, {}, ["calm", "silent"]),
        (6, {"maxMemoryShare": 0.95}, ["calm", "tight", "silent"]),
        (6, {"maxMemoryShare": None}, ["calm", "tight", "full", "silent"]),
    ],
)
def test_a_node_is_refused_if_the_pod_would_take_it_past_its_bound(request_, config, passed):
    scene = shortage_on({"calm": 20, "tight": 85, "full": 97, "silent": None}, placement=config)
    assert scene.passed(asking(request_)) == passed
    assert {each.reason for each in scene.filter(asking(request_)).refused.values()} <= {"no-memory"}


def test_no_pod_is_stranded_and_slow_is_better_than_killed():
    scene = shortage_on({"a": 92, "b": 97})
    assert scene.passed(asking(1)) == ["a"]
    scene.report("a", 90, level="Hard", memory=50)
    assert scene.passed(asking(1)) == ["a"]


@pytest.mark.parametrize(
    "memory", [MemoryStatus(allocatable=0, working_set=5), MemoryStatus(allocatable=100, working_set=1e300)]
)
def test_memory_that_cannot_be_true_is_ignored(memory):
    scene, report = shortage_on({"a": 10, "odd": 10}), a_report("odd", 1)
    scene.cluster.set_report(replace(report, status=replace(report.status, memory=memory)), NOW)
    assert scene.passed(asking(1)) == ["a", "odd"]


def test_a_stale_reading_refuses_nothing():
    scene = shortage_on({"a": 10, "b": 10})
    scene.report("b", 1, at=NOW - 181, memory=99)
    assert scene.passed(asking(1)) == ["a", "b"]


def test_the_score_minds_memory_only_as_it_nears_the_bound():
    scene = shortage_on({"low": 10, "half": 55, "high": 78, "tight": 87})
    ranking = scene.rank(asking(1))
    assert ranking.terms["memory"].tolist() == [0, 0, 40, 150]
    low, half, high, tight = ranking.scores
    assert low == half > high > tight


def test_pods_that_were_just_placed_count():
    scene = shortage_on({"a": 50, "b": 50})
    placed = [scene.place(asking(15, f"pod-{index}")) for index in range(4)]
    assert sorted(placed) == ["a", "a", "b", "b"]
    assert scene.filter(asking(15)).outcome == "least-bad"


@pytest.mark.parametrize(
    ("age", "listed", "projected"),
    [(None, None, 80), (60, 5, 75), (60, None, 77), (300, 5, 65), (300, 28, 52), (600, 5, 50)],
)
def test_a_young_pod_counts_for_what_it_has_yet_to_take(age, listed, projected):
    scene = shortage_on({"a": 50})
    scene.cluster.set_pod(asking(30, "young", "a", running_for=age), NOW)
    scene.report("a", 1, memory=50, pods={"young": 0.1} if listed else {}, working_sets={"young": listed})
    assert scene.cluster.candidates("share", ["a"], NOW).working_set[0] == pytest.approx(projected)


@pytest.mark.parametrize(
    ("age", "used", "fields", "cost"),
    [
        (3600, 4, {}, (4, "siblings", 1)),
        (60, 4, {}, (10, "request", 0)),
        (3600, 4, {"requests": {"memory": 40}}, (40, "request", 0)),
        (60, 30, {}, (30, "starting siblings", 1)),
        (3600, 30, {"limits": {"memory": 20}}, (20, "limit", 1)),
    ],
)
def test_a_pod_is_costed_as_its_siblings_once_they_have_grown(age, used, fields, cost):
    scene = shortage_on({"a": 50})
    scene.cluster.set_pod(asking(10, "sibling", "a", app="web", running_for=age), NOW)
    scene.report("a", 1, memory=50, pods={"sibling": 1}, working_sets={"sibling": used})
    assert scene.cluster.memory_cost(asking(10, app="web", **fields)) == cost


def test_a_pod_that_has_left_or_would_be_preempted_frees_its_memory():
    scene = shortage_on({"a": 95, "b": 95})
    for name, used in (("a", 40), ("b", 2)):
        scene.cluster.set_pod(asking(1, f"on-{name}", name, running_for=3600), NOW)
        scene.report(name, 1, memory=95, pods={f"on-{name}": 1}, working_sets={f"on-{name}": used})
    assert scene.placer.preempt(asking(10), {"a": ["on-a"], "b": ["on-b"]}, NOW).passed == [0]
    scene.cluster.drop_pod(scene.cluster.nodes["a"].pods["on-a"])
    assert scene.filter(asking(10)).refused.keys() == {"b"}


def test_a_victim_needs_a_node_with_room_for_what_it_uses_and_that_room_is_promised_once():
    world = World()
    world.add_node("hot-too", 19)
    for name, node in (("first", "hot"), ("second", "hot-too")):
        world.add_hog(name, 3, node, requests={"cpu": 0.1, "memory": 1})
        world.report(node, memory=50, working_sets={name: 30})
    world.report("cool", memory=61)
    assert "1 is short of free memory" in world.blockers("first")["no-destination"]
    world.report("cool", memory=40)
    assert world.evict() == ["first"]
    assert "short of free memory" in world.blockers("second", "hot-too")["no-destination"]


def test_nothing_is_evicted_for_memory():
    world = World()
    world.background["hot"] = 0
    world.add_hog(load=1)
    world.report("hot", memory=99, working_sets={"hog": 90})
    assert world.plan().hard == []


def test_a_sibling_that_keeps_crashing_does_not_make_a_pod_look_small():
    scene = shortage_on({"a": 50})
    scene.cluster.set_pod(asking(10, "sibling", "a", app="web", running_for=3600, ready_since=None), NOW)
    scene.report("a", 1, memory=50, pods={"sibling": 1}, working_sets={"sibling": 1})
    assert scene.cluster.memory_cost(asking(10, app="web")).load == 10


def test_a_replacement_is_costed_as_its_victim():
    world = World()
    world.add_hog(requests={"cpu": 0.1, "memory": 1})
    world.loads["hog-0"] = 1
    world.report("home", memory=50, working_sets={"hog-0": 2})
    world.report("hot", memory=50, working_sets={"hog": 40})
    world.evict()
    world.cluster.follow(world.snapshot.ledger.for_placement())
    assert world.cluster.memory_cost(asking(1, app="hog"))[:2] == (40, "evicted pod")


def test_nodes_that_are_about_equally_short_share_the_pods():
    assert shortage_on({"a": 91, "b": 92, "c": 98}).passed(asking(0.1)) == ["a", "b"]


def test_under_reject_a_pod_waits_for_memory_unless_no_node_could_ever_have_it():
    scene = shortage_on({"empty": 6, "half": 50}, placement={"whenAllHot": "reject"})
    assert scene.passed(asking(85)) == ["empty"]
    assert scene.passed(asking(85, "next"), ["half"]) == []
