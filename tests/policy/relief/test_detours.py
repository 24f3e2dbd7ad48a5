"""Relief at the default config, where the nodes that look the emptiest by requests have the least room."""

import pytest
from msgspec.structs import replace

from extender.policy.model.constraints import Constraints, Toleration
from extender.policy.relief.planner import Plan
from extender.policy.relief.signals import DETOUR_TAINT, SHIELD_TAINT, plan_signals
from extender.policy.relief.snapshot import AskedDetours
from tests.support.packed import PackedFleet, details, until
from tests.support.thread_pools import STEP


def among_decoys(decoys=2, kind=PackedFleet, api=None, **eviction):
    """`api` starves beside a Job. By requests the decoys are the best, but only `roomy` has room for it."""
    small = {f"decoy-{index}": 4 for index in range(decoys)}
    padding = {f"padded-{index}": 4 for index in range(3)}
    fleet = kind({"hot": 8, "roomy": 16} | small | padding, **eviction)
    fleet.world.autoscaler = False
    fleet.service("api", "hot", 0.5, cpu=0.1, **api or {})
    fleet.service("fixed", "hot", 5, cpu=7.9, annotations={"cpu.pressure-extender/evict": "false"})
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
        {"taint": {"maxShare": 0.15}},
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


def test_no_pod_is_moved_in_the_hope_of_a_taint_that_is_refused():
    assert not among_decoys(kind=RefusingNode).run(300).moves


def test_a_refused_taint_holds_up_other_moves_for_only_ten_seconds():
    fleet = among_decoys(decoys=0)
    until(fleet, PackedFleet.shielded)

    def first_steps(asked_ago):
        asked = AskedDetours(frozenset({"padded-0"}), fleet.now - asked_ago)
        return [step.action for node in plan_of(fleet, detours=asked).due for _, step in node.first_steps]

    assert (first_steps(9), first_steps(10)) == ([], ["surge"])


def test_moves_wait_while_a_detour_is_being_lifted():
    fleet = among_decoys()
    until(fleet, PackedFleet.detoured)
    assert any(node.first_steps for node in plan_of(fleet).due)
    lifting = plan_of(fleet, detours=AskedDetours(frozenset(), fleet.now))
    assert lifting.moves
    assert not any(node.first_steps for node in lifting.due)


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
