import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from extender.errors import ConfigError
from extender.policy.relief.planner import Plan
from extender.present.steps import step_for_log, why_left_alone
from tests.support.planning import World
from tests.support.values import NOW, a_config

SEED = {"victimOrder": "highest-load", "requireDestination": False}


def test_the_seeds_victim_is_the_share_pod_at_50_and_not_the_reclaim_pod_at_200():
    world = World(**SEED)
    world.add_hog("twenty", None)
    world.add_hog("fifty", None)
    world.add_hog("reclaimed", None, pool="reclaim")
    share = world.pool({"twenty": 20, "fifty": 50})
    world.report("hot", pools=[world.pool({"reclaimed": 200}, name="reclaim"), share])
    assert world.pods_to_move() == ["fifty"]


def test_highest_load_ranks_by_the_sum_over_the_ring_whatever_the_priority_and_then_by_name():
    world = World(**SEED, topN=3)
    sums = {"spiking": (9, 10), "steady": (4, 40), "b": (3, 30), "a": (3, 30)}
    for name in sums:
        world.add_hog(name, None, priority=100 if name == "steady" else 0)
    pool = world.pool({uid: load for uid, (load, _) in sums.items()})
    pods = tuple(replace(each, load_sum=sums[each.uid][1]) for each in pool.pods)
    world.report("hot", pools=[replace(pool, pods=pods)])
    assert world.pods_to_move() == ["steady", "a", "b"]


def test_by_default_the_lowest_priority_goes_first_then_the_most_beyond_its_request_then_the_name():
    world = World(requireDestination=False, topN=9)
    world.add_hog("important", 9, priority=10)
    world.add_hog("heavy-but-given-little", 8, cpu=0.05)
    world.add_hog("b", 4)
    world.add_hog("a", 4)
    world.add_hog("cheap", 3, priority=-1)
    assert world.pods_to_move() == ["cheap", "a", "b", "heavy-but-given-little", "important"]


def test_with_load_alone_it_is_the_load_beyond_the_request_that_ranks():
    world = World(requireDestination=False, topN=9, load_only=True)
    world.add_hog("important", 9, priority=10)
    world.add_hog("heavy-but-paid-for", 8, cpu=7)
    world.add_hog("b", 4)
    world.add_hog("a", 4)
    world.add_hog("cheap", 3, priority=-1)
    assert world.pods_to_move() == ["cheap", "a", "b", "heavy-but-paid-for", "important"]


@pytest.mark.parametrize(
    ("pod", "config", "blockers"),
    [
        ({"load": 4, "cpu": 5}, {}, {"within-request"}),
        ({"load": 0.2}, {}, {"minor-load"}),
        ({"load": 0.2}, {"minLoadShare": 0.01}, {"would-not-help"}),
        ({"load": 5}, {"minLoadShare": 0.5}, set()),  # it uses little because it is given little
    ],
)
def test_a_pod_that_neither_causes_nor_suffers_is_no_victim(pod, config, blockers):
    world = World(**config)
    world.add_hog(**pod)
    assert world.blockers("hog").keys() == blockers


@pytest.mark.parametrize(
    ("pod", "config", "blockers"),
    [
        ({"load": 5, "cpu": 5}, {}, {"within-request"}),
        ({"load": 1}, {}, {"minor-load"}),
        ({"load": 1}, {"minLoadShare": 0.01}, set()),
        ({"load": 5}, {"minLoadShare": 0.2}, set()),
    ],
)
def test_with_load_alone_a_pod_within_its_request_or_of_minor_load_is_no_victim(pod, config, blockers):
    world = World(load_only=True, **config)
    world.add_hog(**pod)
    assert world.blockers("hog").keys() == blockers


def test_a_blocked_victim_gives_way_to_the_next_and_the_evidence_says_so():
    world = World()
    world.add_hog("mounting", 8, cpu=0.15, volume_kinds=frozenset({"hostPath"}))
    world.add_hog("next", 5)
    (node,) = world.plan().hard
    text = step_for_log(node, *node.steps[0])
    assert text.startswith(
        "default/next from hot, which was short of CPU. The pod requests 0.1 CPUs, uses 1.54"
    )
    assert "this starved pod is moved for its own sake" in text
    assert "cool has room for it (projected demand 5.00 CPUs, of 10.00 allowed)" in text
    assert "Caused by: default/daemon-of-hot. Starved: default/mounting, default/next" in text
    assert text.endswith(
        "Considered first, but blocked: default/daemon-of-hot (load 20.0): "
        "daemonset (its DaemonSet daemon-of-hot would put it back on this node); "
        "default/mounting (load 8.0): host-path (its hostPath volume may hold data that only this node has)."
    )


def test_the_blockers_of_many_pods_are_tallied():
    world = World()
    for index in range(8):
        world.add_hog(f"single-{index}", 5, siblings=0)
    assert "); 4 more pods: 4 only-replica." in why_left_alone(world.plan().hard[0])


def test_the_worst_pool_that_has_a_victim_is_relieved():
    world = World()
    world.add_hog("single", siblings=0)
    world.add_hog("mild")
    world.add_hog("worse")
    loads = {"single": 50, "mild": 20, "worse": 30}
    pools = [world.pool({uid: 5, "daemon-of-hot": load}, name=uid) for uid, load in loads.items()]
    world.report("hot", pools=pools)
    assert world.pods_to_move() == ["worse"]


def test_a_thorough_plan_of_any_known_node_names_every_blocker_at_once():
    world = World(cool=())
    world.add_hog(siblings=0, load=0.05, volume_kinds=frozenset({"hostPath"}))
    world.background["hot"] = 1
    world.report("hot")
    node = Plan(world.snapshot, NOW).examine("hot")
    expected = {"not-hard", "within-request", "minor-load", "host-path", "only-replica", "no-destination"}
    (hog,) = (each for each in node.candidates if each.pod.name == "hog")
    assert {each.reason for each in (*node.blockers, *hog.blockers)} == expected
    assert node.reasons >= expected
    assert Plan(world.snapshot, NOW + 181).examine("hot") is None


@given(st.permutations(range(5)))
def test_the_plan_does_not_depend_on_the_order_in_which_pods_arrived_and_changes_nothing(order):
    world = World(topN=2, cool=("a", "b"))
    for index in order:
        world.add_hog(f"pod-{index}", 6)
    assert world.pods_to_move() == ["pod-0", "pod-1"]
    assert world.plan().moves == world.plan().moves


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"load": {"lowerBoundRatio": 2}}, "admitted to nodes that evict them"),
        ({"eviction": {"outcome": {"backOff": "7h"}}}, "eviction.outcome.backOff is 25200s"),
        ({"eviction": {"victimOrder": "random"}}, "allowed: one of .*highest-load"),
    ],
)
def test_a_config_that_contradicts_itself_is_refused(sections, message):
    with pytest.raises(ConfigError, match=message):
        a_config(**sections)
