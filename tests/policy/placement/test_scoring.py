"""Which node the score prefers, and when it leaves the choice to the scheduler."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from extender.policy.cluster.moves import Moves
from extender.policy.model.constraints import Constraints, PreferredNodes, Spread, Toleration
from extender.policy.model.node import Taint
from extender.policy.model.selectors import NodeTerm, Requirement
from extender.policy.placement.scoring import terms_of
from tests.support.placing import Scene
from tests.support.values import NOW, a_node, a_pod

PACKING = {"reverse": False}
# These add no CPU to a projection. They request memory, or the scheduler would not balance them.
_MEMORY_ONLY = {"requests": {"memory": 200 * 2.0**20}, "cpu_limit": 0.0}
FREE = a_pod("new", **_MEMORY_ONLY)
WEB = a_pod("new", app="web", **_MEMORY_ONLY)
LIKES = Constraints(preferred_nodes=(PreferredNodes(1, NodeTerm((Requirement("liked", "Exists"),))),))
UNFORESEEABLE = Constraints(has_pod_preferences=True)


def terms(scene, pod=FREE):
    """Those that are not 0, for each node."""
    found = scene.rank(pod).terms
    return [
        {name: points[at] for name, points in found.items() if points[at] and name != "base"}
        for at in range(len(scene.names))
    ]


def settle(scene, node, name="old", **fields):
    scene.cluster.set_pod(a_pod(name, node, **{"cpu": 0, "running_for": 600, **fields}), NOW)


def lead(emptier, fuller):
    """Of the emptier node, where the scheduler itself has no preference."""
    scores = Scene({"emptier": emptier, "fuller": fuller}).scores(FREE)
    return scores["emptier"] - scores["fuller"]


def test_the_same_difference_in_load_counts_for_nothing_among_calm_nodes_and_most_near_the_bound():
    calm, warm, nearly_full = (lead(load, load + 2) for load in (2, 5.5, 7.8))
    assert 0 == calm < warm < nearly_full


def test_a_busier_node_never_outscores_a_calmer_one():
    scores = list(Scene({str(step): step / 10 for step in range(101)}).scores(FREE).values())
    assert scores == sorted(scores, reverse=True)
    assert scores[0] > scores[80] > scores[95] > scores[-1]


def test_one_absurd_report_does_not_blur_the_difference_between_the_others():
    scores = Scene({"calm": 2, "busy": 8.2, "absurd": 1e5}).scores(FREE)
    assert scores["calm"] > scores["busy"] > scores["absurd"]


def test_an_absurd_report_does_not_make_an_unknown_node_look_full():
    scores = Scene({f"n{index}": 1 for index in range(20)} | {"absurd": 1e5, "new": None}).scores(FREE)
    assert scores["new"] == scores["n0"]


def test_scores_of_a_mixed_cluster():
    scores = Scene({"idle": 0, "calm": 4.5, "warm": 6.5, "busy": 8.2, "full": 9.8}).scores(FREE)
    assert list(scores.values()) == [6, 6, 6, 4, 0]
    assert list(Scene({"calm": 4.5, "busy": 8.2}).scores(FREE).values()) == [4, 0]
    assert list(Scene({"idle": 0, "calm": 4.5}).scores(FREE).values()) == [0, 0]


def test_the_bound_is_the_pools_own_but_never_beyond_its_cpus():
    scene = Scene({"tight": None, "loose": None})
    scene.report("tight", 4.4, admitBound=5)
    scene.report("loose", 8.8, admitBound=20)
    assert terms(scene) == [{"load": 80}, {"load": 80}]


def test_the_pod_and_those_not_yet_measured_count_towards_the_load():
    scene = Scene({"a": 4, "b": 4})
    scene.cluster.charge(a_pod("earlier", cpu=1), "a", NOW)
    assert scene.rank(a_pod("new", cpu=2.2)).terms["load"].tolist() == [30, 20]


@pytest.mark.parametrize(("ratio", "points"), [(0.1, 0), (0.2, 10), (0.6, 30), (0.7, 30), (1, 50)])
@pytest.mark.parametrize("bound", ["soft", "hard"])
def test_each_over_ratio_is_a_term(bound, ratio, points):
    scene = Scene({"troubled": 1, "calm": 1})
    scene.report("troubled", 1, **{f"{bound}OverRatio": ratio})
    assert terms(scene) == [{bound: points} if points else {}, {}]


def test_an_over_ratio_of_a_stale_report_counts_for_nothing():
    scene = Scene({"stale": None, "calm": 1})
    scene.report("stale", 9, at=NOW - 200, softOverRatio=1, hardOverRatio=1)
    assert terms(scene) == [{}, {}]


def test_a_refused_node_is_last_for_a_pod_that_may_go_anywhere():
    scene = Scene({"source": 0, "other": 9.9})
    scene.cluster.follow(Moves({WEB.workload: {"source": NOW + 60}}))
    assert terms(scene, WEB) == [{"refused": 200}, {"load": 150}]


def test_equally_full_nodes_score_alike_whatever_their_size():
    scene = Scene({"small": 4, "large": None})
    scene.cluster.set_node(a_node("large", 100), NOW)
    scene.report("large", 40, size=100)
    assert scene.rank(FREE).raw.tolist() == [100, 100]


def with_a_sibling(scene):
    settle(scene, "idle", app="web")
    return WEB


def with_a_sibling_and_a_stated_spread(scene):
    constraints = Constraints(spreads=(Spread("rack", 1, ()),))
    settle(scene, "favourite", "as-large")
    return with_a_sibling(scene).with_spec(constraints=constraints)


def with_memory_taken(scene):
    settle(scene, "idle", requests={"memory": 0.1 * 2**36})
    return FREE


def with_a_device(scene):
    scene.cluster.set_node(a_node("idle", allocatable={"cpu": 10, "memory": 2.0**36, "a/gpu": 1}), NOW)
    settle(scene, "idle")
    return FREE


def with_a_soft_taint(scene):
    scene.cluster.set_node(a_node("idle", taints=(Taint("spot", "PreferNoSchedule"),)), NOW)
    return FREE


def with_the_other_liked(scene):
    scene.cluster.set_node(a_node("favourite", labels={"liked": ""}), NOW)
    return a_pod("new", cpu_limit=0.0, constraints=LIKES)


def with_a_wish_that_we_cannot_weigh(scene):
    return a_pod("new", cpu_limit=0.0, constraints=UNFORESEEABLE)


@pytest.mark.parametrize(
    "reason",
    [
        with_a_sibling,
        with_a_sibling_and_a_stated_spread,
        with_memory_taken,
        with_a_device,
        with_a_soft_taint,
        with_the_other_liked,
        with_a_wish_that_we_cannot_weigh,
    ],
)
@pytest.mark.parametrize(("load", "points", "overruled"), [(5.5, 10, False), (8, 40, False), (9, 40, True)])
def test_an_idle_node_that_the_scheduler_has_a_reason_against_gains_only_from_a_shortage(
    reason, load, points, overruled
):
    scene = Scene({"idle": 0, "favourite": load})
    pod = reason(scene)
    assert terms(scene, pod)[0] == {"scheduler": points}
    scores = scene.scores(pod)
    assert (scores["idle"] > scores["favourite"], scores["favourite"]) == (overruled, 0)


@pytest.mark.parametrize(
    ("requested", "load", "points"), [(0.7, 7, 0), (0.9, 7, 20), (0.9, 8, 20), (5, 6, 10)]
)
def test_load_is_levelled_among_nodes_that_the_scheduler_finds_about_as_good(requested, load, points):
    scene = Scene({"idle": 0, "favourite": load})
    settle(scene, "idle", cpu=requested)
    assert scene.rank(FREE).terms["scheduler"].tolist() == [points, 0]


def test_nothing_is_taken_from_a_node_while_a_favourite_is_as_calm():
    scene = Scene({"idle": 0, "favourite": 7, "calm": 1})
    assert terms(scene, with_a_sibling(scene)) == [{}, {"load": 20}, {}]


def test_a_favourite_that_is_at_risk_for_its_ring_does_not_set_the_others_against_each_other():
    scene = Scene({"idle": 0, "favourite": 0, "warm": 6.5})
    scene.report("favourite", 0, softOverRatio=0.6)
    settle(scene, "warm", "another", app="web")
    assert scene.rank(with_a_sibling(scene)).raw.tolist() == [130, 130, 130]


@pytest.mark.parametrize(("config", "points"), [({}, 20), ({"tolerance": 0.01}, 0)])
def test_a_trivial_difference_across_a_step_overrules_nothing(config, points):
    scene = Scene({"idle": 8.3, "favourite": 8.6}, scoring=config)
    assert scene.rank(with_a_sibling(scene)).terms["scheduler"].tolist() == [points, 0]


@pytest.mark.parametrize(("penalty", "points"), [(0, 20), (0.3, 110)])
def test_the_sibling_penalty_sets_how_much_is_borne(penalty, points):
    scene = Scene({"idle": 0, "favourite": 9.9}, scoring={"siblingPenalty": penalty})
    assert terms(scene, with_a_sibling(scene))[0] == {"scheduler": points}


def test_a_tolerated_taint_and_a_device_that_every_node_has_are_no_reasons():
    scene = Scene({"idle": 0, "favourite": 7})
    room = {"cpu": 10, "memory": 2.0**36, "a/interface": 9}
    scene.cluster.set_node(a_node("idle", allocatable=room, taints=(Taint("spot", "PreferNoSchedule"),)), NOW)
    scene.cluster.set_node(a_node("favourite", allocatable=room), NOW)
    settle(scene, "idle")
    pod = a_pod("new", cpu_limit=0.0, constraints=Constraints(tolerations=(Toleration("spot", "Exists"),)))
    assert terms(scene, pod) == [{}, {"load": 20}]


def test_an_unknown_node_counts_as_an_average_one_with_what_was_just_placed_on_it():
    scene = Scene({"low": 4, "high": 9, "silent": None, "filling": None})
    for node in ("low", "filling"):
        scene.cluster.charge(a_pod(f"for-{node}", cpu=1), node, NOW)
    assert scene.rank(FREE).pressure.tolist() == pytest.approx([0.5, 0.9, 0.65, 0.75])


def test_with_no_report_at_all_every_node_scores_alike():
    assert len(set(Scene({"a": None, "b": None}).scores().values())) == 1


def test_the_pick_is_the_schedulers_until_our_score_outweighs_it():
    def pick(load):
        scene = Scene({"idle": 0, "favourite": load})
        settle(scene, "idle", cpu=6)
        return scene.place(FREE)

    assert [pick(load) for load in (1, 7.2, 7.8)] == ["favourite", "favourite", "idle"]


def test_a_burst_levels_the_load_as_far_as_even_requests_allow():
    scene = Scene({"empty": 0, "a": 5.5, "b": 5.5})
    placed = Counter(scene.place(a_pod(f"p{index}", cpu=0.1)) for index in range(14))
    assert placed == {"empty": 10, "a": 2, "b": 2}  # 8 points of requests ahead


@pytest.mark.parametrize(
    ("loads", "lagging", "points"),
    [
        ((2, 1, 6), True, [12, 0, 12]),
        ((2, 1, 9.9), True, [27, 0, 27]),
        ((2, 1, 6), False, [0, 0, 0]),
        ((2, 1, 4), True, [0, 0, 0]),
    ],
)
def test_while_binds_lag_the_calmest_favourite_wins_a_tie_unless_every_node_is_calm(loads, lagging, points):
    scene = Scene(dict(zip("abc", loads, strict=True)))
    if lagging:
        scene.cluster.charge(a_pod("earlier"), "elsewhere", NOW)
    assert [terms_of(scene.rank(FREE), row)["burst"] for row in range(3)] == points


def test_no_tie_is_broken_for_a_favourite_that_is_short_of_cpu():
    scene = Scene({"idle": 0, "favourite": 9})
    scene.cluster.charge(a_pod("earlier"), "elsewhere", NOW)
    assert terms(scene, with_a_sibling(scene)) == [{"scheduler": 40}, {"load": 80}]


def test_load_is_not_levelled_while_the_place_of_a_sibling_is_only_guessed():
    scene = Scene({"a": 1, "b": 1, "warm": 6})
    scene.place(first := a_pod("first", app="web"))
    assert scene.rank(WEB).raw.tolist() == [110, 110, 110]
    scene.cluster.set_pod(replace(first, node="b"), NOW)
    assert scene.rank(WEB).raw.tolist() == [100, 100, 110]
    assert not scene.rank(WEB).is_a_guess


@pytest.mark.parametrize(("requested", "guess"), [(0.01, True), (2, False)])
def test_a_lead_that_the_scheduler_may_round_away_is_only_a_guess(requested, guess):
    scene = Scene({"a": 1, "b": 1})
    settle(scene, "a", cpu=1)
    settle(scene, "b", "larger", cpu=1 + requested)
    assert scene.rank(FREE).is_a_guess == guess


def test_packing_prefers_the_fullest_node_with_room_then_a_steady_one_and_last_the_most_overloaded():
    scene = Scene({"busy": 8, "idle": 1, "unsteady": 1, "over": 11, "worse": 20}, scoring=PACKING)
    scene.report("unsteady", 1, softOverRatio=0.6, hardOverRatio=0.4)
    scores = scene.scores(FREE)
    assert scores["busy"] > scores["idle"] > scores["unsteady"] > scores["over"] > scores["worse"]


def test_packing_fills_each_node_to_its_bound_and_passes_it_only_when_none_has_room():
    scene = Scene({"a": 8, "b": 7, "c": 9.5}, scoring=PACKING)
    placed = [scene.place(a_pod(f"p{index}", cpu=1)) for index in range(6)]
    assert placed == ["a", "a", "b", "b", "b", "c"]


@pytest.mark.parametrize(
    "reason", [with_a_soft_taint, with_the_other_liked, with_a_wish_that_we_cannot_weigh]
)
def test_packing_does_not_overrule_a_stated_preference(reason):
    scene = Scene({"idle": 9, "favourite": 1}, scoring=PACKING)
    scores = scene.scores(reason(scene))
    assert scores["favourite"] >= scores["idle"]


@given(
    st.lists(st.tuples(st.floats(0, 2), st.integers(1, 64)), min_size=1, max_size=8),
    st.booleans(),
    st.integers(10, 100),
)
def test_a_node_with_room_outscores_every_hard_one_and_scores_stay_in_range(hard, reverse, top):
    scene = Scene({"roomy": 3}, scoring={"reverse": reverse, "maxPriority": top})
    for index, (pressure, size) in enumerate(hard):
        scene.names.insert(0, name := f"hard-{index}")
        scene.cluster.set_node(a_node(name, size), NOW)
        scene.report(name, pressure * size, size=size, level="Hard")
    scores = scene.scores(a_pod("new", cpu=1))
    roomy = scores.pop("roomy")
    assert all(0 <= score < roomy <= top for score in scores.values())
