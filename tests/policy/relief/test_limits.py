import pytest
from msgspec.structs import replace

from extender.policy.model.selectors import selector_for
from extender.policy.model.workload import DisruptionBudget
from extender.policy.relief.ledger import MOST_STEPS, State
from tests.support.planning import World
from tests.support.values import NOW

GROUP = "node.kubernetes.io/instance-type"


def crowded(**config):
    """The three of `a` are a cause together, so the other two are rescued first."""
    world = World(**{"requireDestination": False, "topN": 9, "coolDown": "0s", **config})
    for name in ("a-1", "a-2", "a-3"):
        world.add_hog(name, app="a")
    world.add_hog("b")
    world.add_hog("c", namespace="other")
    return world


@pytest.mark.parametrize(
    ("budgets", "victims"),
    [
        ({}, ["a-1", "b", "c"]),
        ({"workload": 0}, []),
        ({"namespace": 1}, ["b", "c"]),
        ({"cluster": 2}, ["b", "c"]),
        ({"cluster": 0}, []),
    ],
)
def test_budgets_count_what_the_same_pass_has_planned(budgets, victims):
    assert crowded(budgets=budgets).pods_to_move() == victims


def test_a_budget_returns_as_its_window_slides():
    world = crowded(budgets={"cluster": 2, "window": "100s"})
    world.evict()
    world.wait(99)
    assert world.blockers() == {
        "cluster-budget": "the cluster has used its 2 moves for these 100 seconds, "
        "and the next is possible at 08:01:40 UTC on 2027-01-15"
    }
    assert world.plan().planning.budgets.left_for_cluster == 0
    world.wait(1)
    assert world.pods_to_move() == ["a-1"]


def test_the_hottest_node_gets_the_last_of_the_budget():
    world = World(budgets={"cluster": 1})
    world.add_node("hotter", 30)
    world.add_hog("first")
    world.add_hog("second", node="hotter")
    assert world.pods_to_move() == ["second"]


def test_a_full_ledger_forgets_nothing_and_evicts_nothing():
    world = crowded()
    old = replace(world.plan().moves[0], state=State.HELPED, at=NOW - 1000)
    world.set(ledger=world.snapshot.ledger.record(replace(old, uid=str(n)) for n in range(MOST_STEPS - 1)))
    assert world.evict() == ["b"]
    assert len(world.snapshot.ledger.moves) == MOST_STEPS
    assert "ledger-full" in world.blockers()


def guard(name="guard", allowed=1, namespace="default", selector=(("app", "a"),)):
    chosen = None if selector is None else selector_for(dict(selector))
    return DisruptionBudget(namespace=namespace, name=name, selector=chosen, allowed=allowed)


@pytest.mark.parametrize(
    ("guards", "victims"),
    [
        ([guard()], ["a-1", "b", "c"]),
        ([guard(allowed=0)], ["b", "c"]),
        ([guard(), guard("again")], ["b", "c"]),
        ([guard(allowed=0, selector=())], ["c"]),
        ([guard(allowed=0, selector=None), guard(allowed=0, namespace="other")], ["a-1", "b", "c"]),
    ],
)
def test_disruption_budgets_are_honoured_before_the_api_is_asked(guards, victims):
    world = crowded()
    world.set(disruption_budgets=guards)
    assert world.pods_to_move() == victims


@pytest.mark.parametrize(
    ("others", "config", "tripped"),
    [
        ([12], {}, False),
        ([12, 12], {}, True),
        ([12, 12, 0], {}, False),
        ([12, 12, None, None], {}, True),
        ([12, 12], {"breaker": {"maxHotShare": 1}}, False),
    ],
)
def test_the_breaker_opens_when_over_half_of_the_known_nodes_are_hot(others, config, tripped):
    world = World(**config)
    world.add_hog()
    for index, load in enumerate(others):
        world.add_node(f"node-{index}", load or 0)
        if load is None:
            world.cluster.drop_report(f"node-{index}", NOW)
    assert ("circuit-breaker" in world.blockers()) == tripped


def test_a_lone_node_does_not_open_the_breaker():
    world = World(cool=(), requireDestination=False)
    world.add_hog()
    world.cluster.drop_report("home", NOW)
    assert world.pods_to_move() == ["hog"]


@pytest.mark.parametrize(("size", "tripped"), [(4, False), (5, True), (6, False)])
def test_a_sizeable_node_group_has_a_breaker_of_its_own(size, tripped):
    world = World(cool="abcdef")
    world.add_hog()
    world.add_node("hot", 20, labels={GROUP: "big"})
    for index in range(1, size):
        world.add_node(f"big-{index}", 12 if index < 3 else 0, labels={GROUP: "big"})
    count = f"3 of 5 nodes are Soft or Hard in {GROUP}=big"
    expected = {"circuit-breaker": f"too many nodes are hot: {count}, and moves stop above 50%"}
    assert world.blockers() == (expected if tripped else {})
