"""When a node is evicted from."""

import random

import pytest

from extender.policy.measure.publishing import PublishingRule
from extender.policy.measure.sample import ContainerSample, PoolSample
from extender.policy.model.report import Report
from tests.support.planning import World
from tests.support.samples import Sampler
from tests.support.values import NOW, a_pool
from tests.support.wire import shared_out

DAEMON = "daemon-of-hot"


@pytest.fixture
def world():
    world = World(coolDown="60s", topN=1)
    world.add_hog("first", 5)
    world.add_hog("second", 4)
    return world


@pytest.mark.parametrize(
    ("report", "blockers"),
    [
        ({}, set()),
        ({"at": NOW - 29}, set()),
        ({"at": NOW - 30}, {"stale-report"}),
        ({"clock_skew": 300}, set()),
        ({"clock_skew": -300}, set()),
        ({"pods": {"first": 5, "second": 4, DAEMON: 9}, "level": "Hard"}, {"recovering"}),
        ({"pods": {"first": 5, "second": 4, DAEMON: 9}, "level": "Hard", "upperBound": 10.5}, set()),
        ({"pods": {}, "load": 29, "usage": 10, "level": "Hard"}, {"no-pod-loads"}),
        ({"pods": {"first": 5, DAEMON: 20, "a-cgroup-of-no-known-pod": 15}}, set()),
    ],
)
def test_a_source_needs_a_fresh_report_of_load_that_is_still_there(world, report, blockers):
    world.report("hot", **report)
    assert world.blockers().keys() == blockers
    assert len(world.pods_to_move()) == (0 if blockers else 1)


@pytest.mark.parametrize(
    ("report", "victims"),
    [
        ({"load": 9.5, "upperBound": 9}, ["hog"]),
        ({"load": 9.5, "admitBound": 8}, ["hog"]),
        ({"load": 7.5, "admitBound": 8}, []),
    ],
)
def test_a_report_of_load_alone_is_judged_on_its_producers_scale(report, victims):
    world = World(load_only=True)
    world.add_hog()
    world.report("hot", {"hog": 5}, level="Hard", **report)
    assert world.pods_to_move() == victims
    assert world.blockers().keys() == (set() if victims else {"recovering"})


def test_the_load_of_a_pod_that_someone_else_removed_is_not_acted_on(world):
    world.add_hog("deleted", 15)
    world.remove("deleted")
    world.report("hot", pods={"first": 5, DAEMON: 10, "deleted": 15})
    assert world.blockers().keys() == {"recovering"}


@pytest.mark.parametrize(
    "report",
    [
        {"level": "Soft"},
        {"at": NOW - 181},
        {"node_uid": "an-earlier-node"},
        {"size": 0},
        {"pools": []},
        {
            "pools": [
                a_pool(30, name="reclaim", level="Hard", usage=10, pods={"first": 30}, usages={"first": 10})
            ]
        },
    ],
)
def test_a_soft_or_unknown_node_is_not_even_considered(world, report):
    world.report("hot", **report)
    assert world.plan().hard == []


def test_a_listed_pod_that_runs_on_another_node_is_no_victim(world):
    world.report("hot", pods={"first-0": 6, "second": 4, DAEMON: 20})
    assert world.pods_to_move() == ["second"]


def test_a_pod_that_someone_else_is_removing_is_waited_for(world):
    world.add_hog("going", 12, terminating=True)
    world.background["hot"] = 5
    world.report("hot")
    assert world.blockers().keys() == {"recovering"}


def test_a_start_up_burst_costs_no_neighbour_its_place_until_it_has_lasted(world):
    world.background["hot"] = 0
    world.add_hog("starting", 15, running_for=60)
    assert world.blockers().keys() == {"start-up-burst"}
    world.wait(60)
    assert world.pods_to_move() == ["first"]


def test_a_young_pod_does_not_shield_a_node_that_is_hard_without_it(world):
    world.add_hog("starting", 8, running_for=10)
    assert world.pods_to_move() == ["first"]


def test_the_cool_down_starts_when_the_eviction_succeeds(world):
    (intent,) = world.plan().moves
    world.now += 10
    world.set(ledger=world.snapshot.ledger.confirm(intent, world.now))
    world.remove("first")
    world.review()
    world.wait(59)
    assert world.blockers() == {
        "cool-down": "the node cools down until 08:01:10 UTC on 2027-01-15, after the move of default/first"
    }
    world.wait(1)
    assert world.pods_to_move() == ["second"]


def test_a_refusal_starts_no_cool_down_and_is_tried_again_later(world):
    (intent,) = world.plan().moves
    world.set(ledger=world.snapshot.ledger.record([intent.refused("a webhook", NOW, 30)]))
    assert world.blockers("first") == {"refused": "the API server refused to evict it (a webhook)"}
    assert (world.pods_to_move(), world.plan().planning.budgets.left_for_cluster) == (["second"], 20)
    world.wait(30)
    assert (world.pods_to_move(), world.states()) == (["first"], {})


def test_only_a_sample_taken_after_the_victim_has_gone_allows_the_next_eviction(world):
    (intent,) = world.plan().moves
    world.set(ledger=world.snapshot.ledger.confirm(intent, NOW))
    world.wait(100)
    assert world.blockers().keys() == {"awaiting-samples"}
    world.remove("first")
    world.review()
    world.wait(4)
    assert world.blockers().keys() == {"awaiting-samples"}
    world.now += 10
    world.report("hot", clock_skew=-12)  # written now, of an older sample
    assert world.blockers().keys() == {"awaiting-samples"}
    world.wait(1)
    assert world.pods_to_move() == ["second"]


def test_a_node_recreated_under_its_name_has_no_cool_down(world):
    world.evict()
    world.add_node("hot", 20, uid="another")
    assert world.pods_to_move() == ["second"]


@pytest.mark.parametrize("options", [{"enabled": False}, {"config": {"load": {"enabled": False}}}])
def test_an_off_switch_stops_evictions(options):
    world = World(**options)
    world.add_hog()
    assert (world.blockers().keys(), world.pods_to_move()) == ({"disabled"}, [])


def measured(loads):
    shared = shared_out(loads, dict.fromkeys(loads, 0.1), 10)
    containers = tuple(ContainerSample(uid, loads[uid], usage=each) for uid, each in shared["usages"].items())
    return PoolSample(
        name="share", size=10, load=sum(loads.values()), usage=shared["usage"], containers=containers
    )


def first_eviction(overloaded, phase, running_for=3600):
    """Seconds from the onset, through the real load plugin and publishing rule on their defaults."""
    world, sampler, rule = World(), Sampler(), PublishingRule(random.Random(phase))
    world.add_hog("neighbour", None)
    onset = NOW + 60 + phase
    for second in range(1, 400):
        world.now = NOW + second
        if world.now == onset:
            world.add_hog("hog", None, running_for=running_for - (onset - NOW))
        if second % 5 == 0:
            # A sample in which the overload has any part counts in full.
            busy = onset < world.now < onset + overloaded + 5
            pods = {"neighbour": 9, **({"hog": 9.9 if busy else 0.1} if world.now > onset else {})}
            status = sampler.observe(measured(pods))
            if rule.reason(status, world.now):
                rule.published(status, world.now)
                world.cluster.set_report(Report(node="hot", status=status, written_at=world.now), world.now)
            world.report("cool")
        if world.pods_to_move():
            return world.now - onset
    return None


@pytest.mark.parametrize("phase", range(5))
def test_with_the_defaults_sustained_overload_is_relieved_within_75_seconds_and_passing_ones_never(phase):
    assert 35 < first_eviction(1000, phase) <= 75
    assert first_eviction(30, phase) is None
    assert first_eviction(100, phase, running_for=0) is None
