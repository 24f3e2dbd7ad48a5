from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from extender.policy.cluster.constraints import Constraints
from extender.policy.cluster.node import ZONE_LABEL
from extender.policy.normalize_score import default_normalize_score
from tests.support.boards import Scene
from tests.support.values import NOW, a_node, a_pod

CHOOSY = a_pod("new", constraints=Constraints(has_pod_preferences=True))


def test_healthy_nodes_differ_and_packing_turns_the_order_round():
    loads = {"a": 1, "b": 4, "c": 8}
    spread, packed = Scene(loads).scores(), Scene(loads, scoring={"reverse": False}).scores()
    assert spread["a"] > spread["b"] > spread["c"]
    assert packed["a"] < packed["b"] < packed["c"]


def test_an_over_ratio_alone_changes_the_ranking():
    for ratio in ("softOverRatio", "hardOverRatio"):
        for troubled, calm in ("ab", "ba"):
            scene = Scene({"a": 5, "b": 5})
            scene.report(troubled, 5, **{ratio: 0.5})
            scores = scene.scores()
            assert scores[calm] > scores[troubled]


def test_noise_on_an_idle_cluster_is_not_stretched_over_the_range():
    assert len(set(Scene({"a": 0.01, "b": 0.1, "c": 0.3}).scores(CHOOSY).values())) == 1


def test_one_extreme_node_does_not_flatten_the_rest():
    scores = Scene({"a": 1, "b": 7, "extreme": 100_000}).scores()
    assert scores["a"] - scores["b"] >= 3


def test_an_unknown_node_ranks_no_better_than_the_average():
    for reverse in (True, False):
        scene = Scene({"low": 1, "mean": 4, "high": 7, "silent": None}, scoring={"reverse": reverse})
        scores = scene.scores()
        assert scores["silent"] <= scores["mean"] < max(scores.values())


def test_an_unknown_node_gains_nothing_by_having_no_sibling():
    scene = Scene({"low": 2.5, "high": 4.5, "silent": None})
    for name in ("low", "high"):
        scene.board.set_pod(a_pod(f"on-{name}", name, app="web", running_for=600), NOW)
    assert scene.place(a_pod("new", cpu=1, app="web")) == "low"


def test_replicas_spread_over_zones_though_one_zone_is_cooler():
    scene = Scene({"a1": 1, "a2": 1, "a3": 1, "b1": 3, "c1": 3})
    for name in scene.names:
        scene.board.set_node(a_node(name, labels={ZONE_LABEL: name[0]}), NOW)
    zones = []
    for name in "pqr":
        node = scene.place(a_pod(name, app="web"))
        scene.board.set_pod(a_pod(name, node, app="web"), NOW)
        zones.append(node[0])
    assert sorted(zones) == ["a", "b", "c"]


def test_with_no_report_at_all_every_node_scores_alike():
    assert len(set(Scene({"a": None, "b": None}).scores().values())) == 1


def test_a_burst_evens_the_load_out_and_does_not_swamp_an_empty_node():
    scene = Scene({"empty": 0, "a": 3, "b": 3})
    placed = Counter(scene.place(a_pod(f"p{index}", cpu=0.25)) for index in range(24))
    # Even would be 16, 4 and 4; requests weigh in too, by about one pod here.
    assert abs(placed["empty"] - 16) <= 1
    assert abs(placed["a"] - placed["b"]) <= 1


def test_replicas_are_kept_apart_when_loads_are_alike():
    scene = Scene({"a": 1, "b": 1.5, "c": 2})
    assert [scene.place(a_pod(f"p{index}", app="web")) for index in range(3)] == ["a", "b", "c"]


def test_a_large_node_wins_a_near_tie_unless_it_is_unknown():
    def pick(large_load, **scoring):
        scene = Scene({"small": 4}, scoring=scoring)
        scene.board.set_node(a_node("large", 100), NOW)
        if large_load:
            scene.report("large", large_load, size=100)
        return ("small", "large")[scene.placer.prioritize(a_pod("new", cpu=1), ["small", "large"], NOW).pick]

    assert pick(55) == "large"
    assert pick(55, burstMargin=0) == pick(75) == pick(None) == "small"


def test_packing_fills_each_node_to_its_bound_and_passes_it_only_when_none_has_room():
    scene = Scene({"a": 8, "b": 7, "c": 9.5}, scoring={"reverse": False})
    placed = [scene.place(a_pod(f"p{index}", cpu=1)) for index in range(6)]
    assert placed == ["a", "a", "b", "b", "b", "c"]


@given(
    st.lists(st.none() | st.floats(0, 1e6), min_size=2, max_size=8).filter(any),
    st.lists(st.integers(1, 64), min_size=8, max_size=8),
    st.booleans(),
    st.integers(1, 100),
)
def test_scores_are_default_normalize_score_of_the_raw_and_favour_the_charged_node(
    loads, sizes, reverse, top
):
    scene = Scene({}, scoring={"reverse": reverse, "maxPriority": top})
    names = [f"n{index}" for index in range(len(loads))]
    for name, load, size in zip(names, loads, sizes, strict=False):
        scene.board.set_node(a_node(name, size), NOW)
        if load is not None:
            scene.report(name, load, size=size)
    ranking = scene.placer.prioritize(a_pod("new", cpu=4), names, NOW)
    assert ranking.scores.tolist() == default_normalize_score(top, reverse, ranking.raw).tolist()
    assert 0 <= ranking.scores.min() <= ranking.scores.max() <= top
    assert ranking.scores[ranking.pick] == ranking.scores.max()
    assert scene.pending(names[ranking.pick]) == 4
