import pytest
from msgspec.structs import replace

from extender.policy.model.workload import Workload
from extender.policy.relief.ledger import MOST_BACK_OFFS, BackOff, Ledger, State
from tests.support.planning import World
from tests.support.values import NOW

KEY = "default/Deployment/hog"


@pytest.fixture
def world():
    world = World(topN=1, outcome={"backOff": "1000s", "maxBackOff": "3000s"})
    world.add_hog()
    return world


@pytest.fixture
def served():
    """The hog gets the 7 CPUs that it wants, so that only its node can gain by its move."""
    world = World()
    world.background["hot"] = 5
    world.add_hog(load=7, cpu=2)
    world.report("hot", level="Hard", upperBound=10.5)  # the overload has lasted
    return world


@pytest.mark.parametrize(
    ("cools", "replacement", "state"),
    [
        (True, {}, State.HELPED),
        (False, {}, State.NOT_COOLED),
        (True, {"ready_since": None}, State.NOT_REPLACED),
        (True, None, State.NOT_REPLACED),
    ],
)
def test_an_eviction_helped_only_if_the_node_cooled_and_the_replacement_is_ready(
    served, cools, replacement, state
):
    world = served
    world.evict()
    world.background["hot"] = 5 if cools else 24
    if replacement is not None:
        world.add_replacement("hog", "cool", **replacement)
    assert bool(world.wait(299).concluded) == (state == State.HELPED)
    world.wait(1)
    assert world.states() == {"hog": state}
    assert (KEY in world.snapshot.ledger.back_offs) == (state != State.HELPED)


@pytest.mark.parametrize(
    ("source", "destination", "seconds", "effect", "state"),
    [
        (8, 0, 120, "cooled", "helped"),
        (24, 0, 300, "no-help", "not-cooled"),
        (8, 15, 120, "partly-helped", "not-cooled"),
        (8, 5, 300, "moved-the-problem", "not-cooled"),
    ],
)
def test_the_effect_is_judged_at_both_ends_and_stored_beside_a_state_that_every_release_knows(
    served, source, destination, seconds, effect, state
):
    world = served
    world.evict()
    world.background |= {"hot": source, "cool": destination}
    world.add_replacement("hog", "cool", load=7)
    assert world.wait(seconds - 10).concluded == []
    (concluded,) = world.wait(10).concluded
    assert (concluded.effect, concluded.state) == (effect, state)
    assert (KEY in world.snapshot.ledger.back_offs) == (effect in ("no-help", "moved-the-problem"))


def test_the_first_of_two_moves_that_a_node_needs_has_partly_helped():
    world = World(cool=("cool", "cool-too"), topN=1)
    world.background["hot"] = 6
    for name in ("hog", "next"):
        world.add_hog(name, 7, cpu=1)
    assert world.evict() == ["hog"]
    world.add_replacement("hog", "cool", load=7)
    assert world.wait(110).concluded == []
    assert [(each.effect, each.state) for each in world.wait(10).concluded] == [
        ("partly-helped", "not-cooled")
    ]
    assert world.snapshot.ledger.back_offs == {}


def test_a_replacement_that_has_yet_to_take_up_its_work_proves_nothing(served):
    world = served
    world.evict()
    world.background |= {"hot": 8, "cool": 9}
    world.add_replacement("hog", "cool", load=0.1)
    assert world.wait(30).concluded == []
    world.loads["hog-new"] = 12
    assert [each.effect for each in world.wait(100).concluded] == ["moved-the-problem"]


def test_a_destination_that_stops_reporting_leaves_the_outcome_unverified(world):
    world.evict()
    world.background["hot"] = 8
    world.add_replacement("hog", "cool")
    del world.background["cool"]
    world.wait(300)
    assert (world.states(), world.snapshot.ledger.back_offs) == ({"hog": State.UNVERIFIED}, {})


def test_a_node_that_stops_reporting_is_not_held_against_the_workload(served):
    world = served
    world.evict()
    world.add_replacement("hog", "cool")
    del world.background["hot"]
    world.wait(300)
    assert (world.states(), world.snapshot.ledger.back_offs) == ({"hog": State.UNVERIFIED}, {})


def test_a_workload_that_was_scaled_down_meanwhile_owes_no_replacement(world):
    world.evict()
    world.set(workloads={KEY: Workload(key=KEY, replicas=1)})
    world.background["hot"] = 0
    world.wait(5)
    assert world.states() == {"hog": State.HELPED}


def test_each_futile_eviction_doubles_the_back_off_up_to_its_limit_and_a_success_clears_it(world):
    for attempt, seconds in enumerate([1000, 2000, 3000]):
        assert world.evict()
        world.add_pod(f"again-{attempt}", load=5, app="hog", running_for=NOW - world.now)
        world.wait(300)
        assert world.snapshot.ledger.back_offs[KEY] == BackOff(attempt + 1, world.now + seconds)
        world.wait(seconds - 1)
        assert world.blockers(f"again-{attempt}").keys() == {"backed-off"}
        world.wait(1)
    world.evict()
    world.add_replacement("hog", "cool", load=5)
    world.background["hot"] = 0
    world.wait(120)
    assert KEY in world.snapshot.ledger.back_offs, "the success has yet to last"
    world.wait(900)
    assert world.snapshot.ledger.back_offs == {}


def test_an_intent_counts_as_an_eviction_and_steers_until_it_proves_to_have_had_no_effect(world):
    world.add_hog("next", 4)
    world.set(ledger=Ledger().record(world.plan().moves))
    world.wait(30)
    assert (world.pods_to_move(), world.snapshot.ledger.left_nodes()) == ([], {KEY: {"hot": NOW + 300}})
    world.wait(1)
    assert (world.pods_to_move(), world.snapshot.ledger.left_nodes()) == (["hog"], {})


def test_an_intent_whose_pod_is_leaving_becomes_an_eviction(world):
    world.set(ledger=Ledger().record(world.plan().moves))
    world.add_hog(terminating=True)
    assert [each.name for each in world.wait(100).recovered] == ["hog"]
    assert "cool-down" in world.blockers()


def test_a_dry_run_goes_on_as_if_its_victim_had_moved(world):
    world.background["hot"] = 10
    world.add_hog("next", 4)
    world.set(ledger=Ledger().confirm(*world.plan().moves, NOW, State.REHEARSED))
    world.wait(599)
    assert world.blockers() == {"mode": "this is a dry run, which would evict default/hog"}
    world.wait(1)
    assert (world.pods_to_move(), world.snapshot.ledger) == (["hog"], Ledger())


def test_the_ledger_empties_in_time_and_keeps_a_bounded_number_of_back_offs(world):
    world.set(ledger=Ledger(back_offs={str(n): BackOff(1, NOW + n) for n in range(2 * MOST_BACK_OFFS)}))
    world.evict()
    assert set(world.snapshot.ledger.back_offs) == set(map(str, range(MOST_BACK_OFFS, 2 * MOST_BACK_OFFS)))
    world.wait(300)
    world.wait(86400)
    assert world.snapshot.ledger == Ledger()


def test_a_rescued_victim_is_not_blamed_when_a_daemon_overloads_its_new_node(world):
    world.evict()
    world.add_replacement("hog", "cool", load=5)
    world.wait(60)
    world.background["cool"] = 20
    assert [each.effect for each in world.wait(70).concluded] == ["partly-helped"]
    assert world.snapshot.ledger.back_offs == {}


def test_a_missing_replacement_holds_its_workload_past_the_back_off_until_it_comes(world):
    world.add_pod("second", load=5, app="hog")
    assert world.evict() == ["hog"]
    world.wait(300)
    world.wait(2000)
    assert world.blockers("second").keys() == {"replacement-missing"}
    world.add_replacement("hog", "home", restarted_at=world.now)
    world.wait(60)
    assert world.pods_to_move() == []
    world.wait(60)
    assert world.pods_to_move() == ["second"]


@pytest.mark.parametrize("evicted_by_us", [False, True])
def test_a_pod_that_lingers_is_a_cause_that_cannot_move(evicted_by_us):
    world = World()
    world.background["hot"] = 0
    world.remove("daemon-of-hot")
    world.add_hog("worker", 9.5, cpu=2)
    world.add_hog("web", 9, priority=1)
    if evicted_by_us:
        intent = replace(world.plan().moves[0], uid="worker", name="worker", workload="w", destination="")
        world.set(ledger=Ledger().confirm(intent, NOW))
    world.add_hog("worker", 9.5, cpu=2, terminating=True, deleted_at=NOW)
    world.wait(45)
    assert "recovering" in world.blockers()
    world.wait(1)
    assert (world.pods_to_move(), "terminating" in world.blockers("worker")) == (["web"], True)
