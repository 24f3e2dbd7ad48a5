import pytest

from extender.policy.cluster.constraints import Constraints
from extender.policy.cluster.node import ZONE_LABEL
from extender.policy.cluster.pod import Owner
from extender.policy.cluster.selectors import NodeTerm, Requirement
from extender.policy.placement.admission import Verdict
from tests.support.boards import Scene
from tests.support.values import NOW, a_node, a_pod, a_pool

BY_NAME = (NodeTerm(match_fields=(Requirement("metadata.name", "In", ("hot",)),)),)


@pytest.mark.parametrize(
    ("load", "options", "cpu", "verdict"),
    [
        (9, {}, 1, None),
        (9, {}, 1.1, Verdict.NO_ROOM),
        (7, {"admitBound": 7.5}, 1, Verdict.NO_ROOM),
        (1, {"level": "Soft"}, 1, Verdict.SOFT),
        (1, {"level": "Hard"}, 1, Verdict.HARD),
        (50, {"level": "Hard", "at": NOW - 181}, 1, None),
        (50, {"level": "Hard", "node_uid": "an-earlier-node"}, 1, None),
        (50, {"level": "Hard", "size": 0}, 1, None),
        (0, {"pools": []}, 1, None),
    ],
)
def test_the_verdict_on_a_node(load, options, cpu, verdict):
    scene = Scene({"cool": 0, "judged": None})
    scene.report("judged", load, **options)
    assert scene.filter(a_pod("new", cpu=cpu)).refused.get("judged") == verdict


def test_the_pool_that_the_pod_would_join_is_judged():
    scene = Scene({"a": None, "b": 0})
    scene.report("a", 0, pools=[a_pool(1), a_pool(30, name="batch", level="Hard")])
    passed = {pool: scene.passed(a_pod("new", pool=pool)) for pool in ("share", "batch", "new", "reclaim")}
    assert passed == {"share": ["a", "b"], "batch": ["b"], "new": ["a", "b"], "reclaim": ["a", "b"]}


def test_a_node_that_crossed_its_bound_reopens_only_well_below_it():
    scene, open_at = Scene({"a": 0, "b": 0}), []
    for load in (9.5, 10.5, 9.5, 8.9, 9.5):
        scene.report("a", load)
        open_at.append("a" in scene.passed())
    assert open_at == [True, False, False, True, True]


def test_nodes_far_above_the_mean_can_be_refused():
    scene = Scene({"a": 1, "b": 2, "c": 6, "d": 7, "silent": None}, placement={"maxPointsAboveMean": 20})
    assert scene.filter().refused == {"d": Verdict.ABOVE_MEAN}


@pytest.mark.parametrize(
    ("fields", "scope"),
    [
        ({"owner": Owner("DaemonSet", "logs")}, {}),
        ({"constraints": Constraints(required_nodes=BY_NAME)}, {}),
        ({"priority": 2_000_000_000}, {}),
        ({"annotations": {"cpu.pressure-extender/ignore-pressure": "true"}}, {}),
        ({}, {"namespaces": ["other"]}),
        ({}, {"excludeNamespaces": ["default"]}),
        ({}, {"schedulerNames": ["other"]}),
    ],
)
def test_exempt_pods_pass_everywhere(fields, scope):
    scene = Scene({"cool": 0, "hot": 30}, placement={"whenAllHot": "reject", **scope})
    assert scene.passed(a_pod("new", **fields)) == ["cool", "hot"]


def test_when_all_are_hot_the_least_bad_pass():
    assert Scene({"a": 30, "b": 12, "c": 12.2, "d": 20}).passed() == ["b", "c"]


def test_a_nominated_node_offered_alone_gets_no_fallback():
    scene = Scene({"a": 12, "b": 30})
    pod = a_pod("new", nominated_node="a")
    assert scene.passed(pod, ["a"]) == []
    assert scene.passed(pod, ["a", "b"]) == ["a"]
    assert scene.placer.preempt(pod, {"a": [], "b": []}, NOW).passed == []


@pytest.mark.parametrize("measured", [True, False])
def test_preemption_judges_a_node_without_its_victims_and_the_filter_then_agrees(measured):
    scene = Scene({"a": 1, "b": 8})
    scene.board.set_pod(a_pod("victim", "a", cpu=8), NOW)
    if measured:
        scene.report("a", 9, pods={"victim": 8})
    urgent = a_pod("urgent", cpu=4, nominated_node="a")
    assert scene.passed(urgent, ["a"]) == []
    assert scene.placer.preempt(urgent, {"a": ["victim"], "b": ["unheard-of"]}, NOW).passed == [0]
    assert scene.passed(urgent, ["a"]) == ["a"]
    scene.report("a", 30, level="Hard")
    assert scene.passed(urgent, ["a"]) == []


def test_a_pod_too_large_for_every_bound_may_still_preempt_on_a_healthy_node():
    scene, urgent = Scene({"a": 3, "b": 6, "c": 30}), a_pod("urgent", cpu=9, nominated_node="a")
    assert scene.placer.preempt(urgent, {"a": [], "b": [], "c": []}, NOW).passed == [0]
    assert scene.passed(urgent, ["a"]) == ["a"]


def test_a_new_node_with_no_report_takes_no_more_than_its_size():
    scene = Scene({"a": 9.5, "b": 9.5, "new": None})
    assert [scene.place(a_pod(f"p{index}", cpu=1)) for index in range(16)].count("new") == 10


def test_a_pod_rejected_on_a_sample_is_woken_for_a_node_outside_it():
    scene = Scene({f"n{index}": 30 for index in range(150)}, placement={"whenAllHot": "reject"})
    assert scene.passed(names=scene.names[:100]) == []
    scene.report("n149", 1)
    assert scene.placer.room_for("new", NOW) == "n149"


def test_a_rejected_pod_waits_until_a_node_has_room():
    scene = Scene({"a": 12, "b": 30}, placement={"whenAllHot": "reject"})
    assert scene.passed() == []
    assert scene.placer.room_for("new", NOW) is None
    scene.report("b", 2)
    assert scene.placer.room_for("new", NOW) == "b"


def test_a_replacement_is_kept_off_its_source_for_a_while_but_not_stranded():
    scene, pod = Scene({"source": 0, "other": 5}), a_pod("new", app="web")
    scene.board.evicted_from = {pod.workload: {"source": NOW + 60}}
    assert scene.passed(pod) == ["other"]
    assert scene.passed(pod, ["source"]) == ["source"]
    assert scene.passed(pod, now=NOW + 61) == ["source", "other"]
    assert scene.passed(a_pod("stranger", app="db")) == ["source", "other"]


def large_scene(**shortlist):
    loads = {f"n{index}": index / 10 for index in range(30)}
    scene = Scene(loads, placement={"shortlist": {"aboveNodes": 20, "size": 4, **shortlist}})
    for index, name in enumerate(loads):
        scene.board.set_node(a_node(name, labels={ZONE_LABEL: "cool" if index < 20 else "warm"}), NOW)
    return scene


def test_in_a_burst_only_the_pick_passes_and_replicas_still_spread_over_zones():
    scene = large_scene()
    for index in range(20):
        scene.place(a_pod(f"earlier-{index}"))
    assert len(scene.passed()) == 1
    nodes = [scene.place(a_pod(f"web-{index}", app="web")) for index in range(20)]
    zones = [scene.board.nodes[name].node.zone for name in nodes]
    assert zones.count("cool") - zones.count("warm") <= 5  # the scheduler's own default skew
    assert len(scene.passed(now=NOW + 1)) == 4


def test_a_pod_that_failed_to_schedule_gets_no_shortlist():
    assert len(large_scene().passed(a_pod("new", unschedulable=True))) == 30


def test_the_shortlist_holds_the_best_of_every_zone():
    assert large_scene().passed() == ["n0", "n1", "n20", "n21"]


@pytest.mark.parametrize(
    ("shortlist", "preferences"), [({"enabled": False}, False), ({"aboveNodes": 30}, False), ({}, True)]
)
def test_there_is_no_shortlist_when_off_in_a_small_cluster_or_for_a_pod_with_preferences(
    shortlist, preferences
):
    pod = a_pod("new", constraints=Constraints(has_pod_preferences=preferences))
    assert len(large_scene(**shortlist).passed(pod)) == 30
