"""Relief at the default config, where the nodes that look the emptiest by requests have the least room."""

import pytest
from msgspec.structs import replace

from extender.policy.model.constraints import Constraints, PreferredNodes, Toleration
from extender.policy.model.node import Taint
from extender.policy.model.pod import EVICT_ANNOTATION
from extender.policy.model.selectors import NodeTerm, Requirement
from extender.policy.relief.blockers import Reason
from extender.policy.relief.destinations import Destinations
from extender.policy.relief.planner import Plan
from extender.policy.relief.signals import DETOUR_TAINT, HARD_TAINT, SHIELD_TAINT, TAINT_KEY, plan_signals
from extender.policy.relief.snapshot import AskedDetours
from tests.support.packed import PackedFleet, details, until
from tests.support.thread_pools import STEP

FIXED = {EVICT_ANNOTATION: "false"}


def among_decoys(decoys=2, kind=PackedFleet, api=None, **eviction):
    """`api` starves. By requests the decoys are the best nodes, but only `roomy` has room for it."""
    small = {f"decoy-{index}": 4 for index in range(decoys)}
    padding = {f"padded-{index}": 4 for index in range(3)}
    fleet = kind({"hot": 8, "roomy": 16} | small | padding, **eviction)
    fleet.world.autoscaler = False
    fleet.service("api", "hot", 0.5, cpu=0.1, **api or {})
    fleet.service("fixed", "hot", 5, cpu=7.9, annotations=FIXED)
    fleet.service("tenant", "roomy", 2, cpu=8)
    for name in small:
        fleet.service(f"on-{name}", name, 3, cpu=0.1)
    for name in padding:
        fleet.service(f"on-{name}", name, 3, cpu=3.8)
    fleet.run(180)
    fleet.set_need("api", 4)
    return fleet


def plan_of(fleet, **fields):
    return Plan(replace(fleet.snapshot(), **fields), fleet.now)


def test_the_decoys_are_tainted_first_and_only_until_the_replacement_has_a_node():
    fleet = among_decoys()
    until(fleet, PackedFleet.detoured)
    assert (fleet.detoured(), fleet.moves) == (["decoy-0", "decoy-1"], [])

    until(fleet, lambda fleet: fleet.moves)
    assert {pod.node for pod in fleet.pods_of("api")} == {"hot", "roomy"}
    assert not fleet.run(STEP).detoured()

    assert [pod.node for pod in fleet.run(120).pods_of("api")] == ["roomy"]
    assert (len(fleet.moves), fleet.lowest_ready["api"]) == (1, 1)


def test_no_node_is_tainted_if_the_scheduler_would_choose_well_by_itself():
    fleet = among_decoys(decoys=0)
    until(fleet, lambda fleet: fleet.moves or fleet.detoured())
    assert fleet.moves
    assert not fleet.detoured()


class SlowScheduler(PackedFleet):
    is_stalled = True

    def _schedule(self):
        if not self.is_stalled:
            super()._schedule()


def test_detours_stay_while_the_replacement_waits_and_end_with_its_move():
    fleet = among_decoys(kind=SlowScheduler)
    until(fleet, lambda fleet: fleet.moves)
    assert fleet.run(240).detoured() == ["decoy-0", "decoy-1"]
    until(fleet, lambda fleet: fleet.given_back, 120)
    assert not fleet.run(STEP).detoured()


@pytest.mark.parametrize(
    "options",
    [
        {"decoys": 6},
        {"taint": {"maxShare": 0.3}},
        {"actions": ["evict", "surge"], "taint": {"effect": "NoSchedule"}},
        {
            "api": {
                "constraints": Constraints(
                    tolerations=(Toleration("", "Exists", effect=DETOUR_TAINT.effect),)
                )
            }
        },
    ],
    ids=["over half of the nodes", "over the share that is set", "shields are off", "the pod tolerates it"],
)
def test_where_no_detour_may_be_made_or_would_work_the_pod_stays(options):
    fleet = among_decoys(**options)
    for _ in range(150 // STEP):
        assert not fleet.run(STEP).detoured()
    assert not fleet.moves
    assert "goes by requests and may choose decoy-0" in details(fleet, "api")


class RefusingNode(PackedFleet):
    def _set_node(self, node, ours):
        if node.name != "decoy-1":
            super()._set_node(node, ours)


def test_no_pod_is_moved_in_the_hope_of_a_taint_that_is_refused_and_it_is_seldom_asked_for():
    fleet = among_decoys(kind=RefusingNode)
    seconds_tainted = sum(STEP for _ in range(300 // STEP) if fleet.run(STEP).detoured())
    assert 0 < seconds_tainted <= 30
    assert not fleet.moves


def test_a_refused_taint_holds_up_other_moves_for_only_ten_seconds():
    fleet = among_decoys(decoys=0)
    until(fleet, PackedFleet.shielded)

    def first_steps(asked_ago):
        asked = AskedDetours(frozenset({"padded-0"}), fleet.now - asked_ago)
        return [step.action for node in plan_of(fleet, detours=asked).due for _, step in node.first_steps]

    assert (first_steps(9), first_steps(10)) == ([], ["surge"])


@pytest.mark.parametrize("asked_ago", [0, 60])
def test_moves_wait_while_a_detour_is_being_lifted(asked_ago):
    fleet = among_decoys()
    until(fleet, PackedFleet.detoured)
    assert any(node.first_steps for node in plan_of(fleet).due)
    lifting = plan_of(fleet, detours=AskedDetours(frozenset(), fleet.now - asked_ago))
    assert lifting.moves
    assert not any(node.first_steps for node in lifting.due)


def with_hot_nodes(count, kind=PackedFleet):
    """Each of the other nodes has room for one of the services, and `n0` has the fewest requests."""
    others = [f"n{index}" for index in range(8)]
    fleet = kind(dict.fromkeys([*(f"hot-{index}" for index in range(count)), *others], 8))
    fleet.world.autoscaler = False
    for index in range(count):
        fleet.service(f"api-{index}", f"hot-{index}", 0.5, cpu=0.1)
        fleet.service(f"fixed-{index}", f"hot-{index}", 5, cpu=7.9, annotations=FIXED)
    for index, name in enumerate(others):
        fleet.service(f"on-{name}", name, 1, cpu=0.2 + 0.6 * index)
    fleet.run(130)
    for index in range(count):
        fleet.set_need(f"api-{index}", 4)
    return fleet


def test_pods_that_the_scheduler_would_send_to_one_node_go_one_after_the_other():
    fleet = with_hot_nodes(3).run(180)
    assert sorted(pod.node for index in range(3) for pod in fleet.pods_of(f"api-{index}")) == [
        "n0",
        "n1",
        "n2",
    ]
    assert (len(fleet.moves), fleet.starved()) == (3, set())


def test_no_detour_turns_away_a_replacement_that_is_on_its_way():
    fleet = until(with_hot_nodes(2, SlowScheduler), lambda fleet: fleet.moves)
    assert (len(fleet.run(60).moves), fleet.detoured()) == (1, [])
    fleet.is_stalled = False
    assert (len(fleet.run(120).moves), fleet.starved()) == (2, set())


def test_a_move_that_was_planned_without_detours_keeps_none_in_place():
    fleet = until(among_decoys(decoys=0, kind=SlowScheduler), lambda fleet: fleet.moves)
    assert not plan_of(fleet, detours=AskedDetours(frozenset({"padded-0"}), fleet.now)).detours.nodes


def test_a_share_that_is_set_holds_in_each_group():
    fleet = among_decoys(taint={"maxShare": 0.5})
    for name in ("decoy-0", "decoy-1"):
        fleet.change_node(name, labels={fleet.cluster.config.eviction.node_group_label: "small"})
    assert not fleet.run(150).moves
    assert among_decoys(taint={"maxShare": 0.5}).run(150).moves


def test_a_detour_weighs_half_beside_a_node_with_two_soft_taints():
    likes_decoys = Constraints(
        preferred_nodes=(PreferredNodes(1, NodeTerm((Requirement("liked", "Exists"),))),)
    )
    fleet = among_decoys(api={"constraints": likes_decoys})
    for name in ("decoy-0", "decoy-1"):
        fleet.change_node(name, labels={"liked": ""})

    def destination(*taints):
        fleet.change_node("hot", taints=taints)
        return Destinations(fleet.snapshot(), fleet.now).find(fleet.pods["api"], 4, overlaps=True)

    assert destination().node == "roomy"
    assert destination(Taint(TAINT_KEY, "PreferNoSchedule"), HARD_TAINT).reason == Reason.NO_DESTINATION


def test_the_advice_names_the_shield_if_its_detours_would_help():
    fleet = among_decoys(actions=["evict", "surge"]).run(120)
    assert "shield" in fleet.plan().examine("hot").would_relieve


def test_a_shield_outranks_a_detour_and_a_pause_lifts_both():
    fleet = among_decoys()
    until(fleet, PackedFleet.detoured)
    asked = AskedDetours(frozenset({"hot", "decoy-0", "gone"}), fleet.now)
    snapshot = replace(fleet.snapshot(), detours=asked)
    assert plan_signals(snapshot, fleet.now).taints == {"hot": SHIELD_TAINT, "decoy-0": DETOUR_TAINT}
    assert plan_signals(replace(snapshot, paused=True), fleet.now).taints == {}


def test_a_dry_run_shows_the_detours_and_supposes_no_opt_in():
    fleet = among_decoys()
    fleet.cluster.configure(replace(fleet.cluster.config, mode="observe"), fleet.now)
    fleet.run(90, evicting=False)
    (node,) = plan_of(fleet, dry_run=True).due
    assert [step.action for _, step in node.steps] == ["shield", "surge"]
    assert node.detours == {"decoy-0", "decoy-1"}
