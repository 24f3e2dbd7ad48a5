"""Relief at the default config, where the cluster is full by requests and no pod has opted in."""

import random

import pytest
from msgspec.structs import replace

from extender.policy.model.constraints import Constraints, PodTerm, Spread, Toleration
from extender.policy.model.node import HOSTNAME_LABEL, ZONE_LABEL, Taint
from extender.policy.model.pod import HASH_LABEL, Release
from extender.policy.model.selectors import NodeTerm, Requirement, selector_for
from extender.policy.model.workload import DaemonSet, DisruptionBudget, Selecting
from extender.policy.relief.actions.shield import Shield
from extender.policy.relief.actions.surge import SURGE, is_covered
from extender.policy.relief.ledger import Ledger, State
from tests.support.packed import PackedFleet, details, overloaded, packed, until, with_a_second_overload
from tests.support.values import a_pod


def test_a_starving_service_gets_its_node_and_nobody_loses_a_replica():
    fleet = overloaded().run(180)
    assert (fleet.starved(), fleet.shielded(), fleet.released()) == (set(), ["hot"], [])
    assert {move.action for move in fleet.moves} == {"surge"}
    assert fleet.moved() == ["large", "medium"]
    assert min(fleet.lowest_ready.values()) == 1
    assert (fleet.run(900).starved(), fleet.tainted(), len(fleet.moves)) == (set(), ["hot"], 2)


def test_the_shield_ends_some_minutes_after_the_overload_and_does_not_flap():
    fleet = overloaded().run(300)
    for _ in range(3):
        fleet.set_need("api", 0.5)
        assert fleet.run(200).tainted() == ["hot"]
        fleet.set_need("api", 6.5)
        fleet.run(60)
    fleet.set_need("api", 0.5)
    assert (fleet.run(330).shielded(), fleet.tainted(), fleet.ledger.of(Shield)) == ([], [], [])


def test_a_pod_that_would_fill_any_node_gets_its_own_and_no_more():
    fleet = overloaded(need=100).run(900)
    assert (fleet.pods["api"].node, fleet.shielded()) == ("hot", ["hot"])
    assert set(fleet.moved()) <= {"large", "medium", "small", "tiny"}


def test_neighbours_make_what_room_they_can_though_it_seems_too_little():
    fleet = overloaded(need=7.4)
    for name in ("large", "medium"):
        fleet.add_deployment(name, 1, allows_overlap=False)
    assert fleet.run(180).moved() == ["small"]


@pytest.mark.parametrize(("spare", "level"), [(0.5, "Normal"), (3.5, "Hard")])
def test_only_surges_that_need_a_new_node_begin_before_the_node_is_hard(spare, level):
    fleet = until(overloaded(spare=spare), PackedFleet.shielded)
    assert fleet.cluster.worst_pools(fleet.now)["hot"].status.level == level


def test_a_short_burst_buys_no_node():
    fleet = overloaded().run(15)
    fleet.set_need("api", 0.5)
    assert (fleet.run(120).moves, fleet.shielded()) == ([], [])


def test_pods_of_one_deployment_are_surged_side_by_side_and_none_is_lost():
    fleet = until(with_a_second_overload(), lambda fleet: {"large", "large-2"} <= set(fleet.released()))
    assert (fleet.run(150).starved(), fleet.released(), fleet.lowest_ready["large"]) == (set(), [], 2)


def test_pods_with_a_hard_spread_are_surged_one_after_the_other():
    spread = Spread(HOSTNAME_LABEL, 1, selector_for({"app": "large"}), (HASH_LABEL,))
    fleet = with_a_second_overload(constraints=Constraints(spreads=(spread,)))
    for name in fleet.cpus:
        fleet.change_node(name, labels={HOSTNAME_LABEL: name})
    assert max(sum(name.startswith("large") for name in fleet.run(5).released()) for _ in range(40)) == 1


@pytest.mark.parametrize(("top_n", "delay"), [(10, 5), (1, 30)])
def test_a_neighbour_that_was_held_up_joins_the_others_within_top_n(top_n, delay):
    fleet = overloaded(topN=top_n)
    for name in ("medium", "small", "tiny"):
        fleet.add_deployment(name, 1, rolling_out=True)
    until(fleet, PackedFleet.released).add_deployment("medium", 1)
    large, medium = fleet.run(35).moves
    assert medium.at - large.at == delay


@pytest.mark.parametrize(("healthy", "allowed"), [(3, True), (2, True), (1, False)])
def test_a_surge_may_keep_as_many_pods_unavailable_as_the_budget_allows(healthy, allowed):
    counts = {"allowed": 0, "expected": 3, "healthy": healthy, "max_unavailable": 1}
    budget = DisruptionBudget(namespace="default", name="web", selector=(), **counts)
    assert budget.allows_replacing(is_ready=True) == allowed


def test_a_neighbour_is_surged_though_one_of_its_siblings_is_not_ready():
    fleet = overloaded()
    fleet.service("large-2", "other-0", 0.1, cpu=0.1, app="large")
    fleet.change("large-2", ready_since=None, unready_since=fleet.now)
    assert "large" not in fleet.run(150).pods


@pytest.mark.parametrize(
    ("wanted", "others", "covered"),
    [
        (2, [(0, "serves"), (100, "serves")], True),
        (2, [(0, "serves"), (100, "starts")], False),
        (2, [(0, "starts"), (100, "serves")], True),  # a sibling with troubles of its own
        (3, [(0, "serves"), (100, "starts"), (120, "serves")], False),  # an HPA's pod is no replacement
        (1, [(0, "serves")], True),  # scaled down
        (2, [(110, "released"), (100, "serves"), (110, "starts")], True),
        (2, [(110, "released"), (100, "starts"), (110, "serves")], False),
        (2, [(90, "released"), (90, "starts"), (100, "serves")], True),
        (2, [(90, "released"), (90, "serves"), (100, "starts")], False),
        # Its replacement was deleted, and the sibling's has already let that sibling go.
        (2, [(110, "serves"), (130, "starts")], False),
    ],
)
def test_a_pod_released_at_100_goes_only_if_its_own_replacement_serves(wanted, others, covered):
    """Each of the others has the time when it was made, or released."""
    release, pods = Release("old", "web", "1", at=100, replicas=2), []
    for index, (at, state) in enumerate(others):
        pod = replace(a_pod(f"{state}-{index}", "a"), created=at)
        pods.append(replace(pod, created=0, release=replace(release, at=at)) if state == "released" else pod)
    serving = [pod for pod in pods if not pod.name.startswith("starts")]
    assert is_covered(release, wanted, pods, serving) == covered


def test_a_cause_that_surely_fits_elsewhere_is_moved_itself():
    fleet = overloaded(others=(32, 32, 32), spare=8).run(180)
    assert (fleet.moved(), fleet.starved()) == (["api"], set())


def with_an_overloaded_destination():
    fleet = until(overloaded(others=(32, 32, 32), spare=8), PackedFleet.released)
    (new,) = (pod for pod in fleet.pods_of("api") if pod.name != "api")
    fleet.outside[new.node] = 20
    return fleet


def test_a_cause_goes_back_if_its_replacement_has_landed_on_a_node_that_is_then_overloaded():
    fleet = with_an_overloaded_destination()
    assert (fleet.run(90).given_back[:1], fleet.pods["api"].node) == (["api"], "hot")
    assert not fleet.ledger.back_offs
    assert "was given up" in details(fleet, "api")


@pytest.mark.parametrize(
    "change", [lambda fleet: fleet.change_node("hot", cordoned=True), lambda fleet: fleet.fail_probe("api")]
)
def test_a_cause_that_cannot_serve_on_is_not_given_back_in_place_of_a_replacement_that_serves(change):
    fleet = with_an_overloaded_destination().run(25)
    assert "api" in fleet.released()
    change(fleet)
    assert (fleet.run(15).given_back, "api" in fleet.pods) == ([], False)


def test_a_cause_whose_replacement_has_filled_a_large_node_is_not_surged_again_and_again():
    fleet = overloaded(need=100, others=(32, 32, 32), spare=8).run(1500)
    assert (fleet.moved().count("api"), fleet.given_back) == (1, ["api"])


@pytest.mark.parametrize(("cpus", "moved"), [(2.1, []), (2.4, ["large"])])
def test_a_pod_beyond_its_request_is_not_left_to_the_scheduler_where_it_would_fill_a_node(cpus, moved):
    fleet = PackedFleet({"hot": 8, "other": cpus}, taint={"maxShare": 1})
    fleet.service("api", "hot", 0.5, cpu=5)
    fleet.service("large", "hot", 2, cpu=1.9)
    fleet.run(60).set_need("api", 7)
    assert fleet.run(120).moved() == moved


def test_a_healthy_cluster_is_left_alone():
    fleet = packed().run(600)
    assert (fleet.moves, fleet.resizes, fleet.shielded()) == ([], [], [])


def test_no_neighbour_makes_room_for_a_pod_of_lower_priority():
    fleet = overloaded(spare=2)
    fleet.change("api", priority=-1, preempts=False)
    assert (fleet.run(600).moves, fleet.shielded()) == ([], [])


def test_a_neighbour_that_cannot_overlap_is_not_evicted_to_make_room():
    fleet = overloaded(protect={"onlyReplica": False}, spare=2)
    fleet.add_deployment("large", 1, allows_overlap=False)
    assert "large" not in fleet.run(600).moved()
    assert min(fleet.lowest_ready.values()) == 1


def test_without_an_autoscaler_the_pods_go_back_and_no_node_is_asked_for_again_for_a_while():
    fleet = overloaded()
    fleet.world.autoscaler = False
    fleet.run(420)
    assert (fleet.released(), fleet.pending, sorted(fleet.given_back)) == ([], {}, sorted(fleet.moved()))
    tried = len(fleet.moves)
    assert (len(fleet.run(900).moves), min(fleet.lowest_ready.values())) == (tried, 1)
    assert "scale-up-halted" in details(fleet, "large")


def test_a_replacement_that_never_serves_is_given_up_and_its_pod_is_not_evicted_instead():
    fleet = overloaded(protect={"onlyReplica": False})
    fleet.world.broken.add("large")
    fleet.run(900)
    assert (fleet.given_back, fleet.moved().count("large"), fleet.lowest_ready["large"]) == (["large"], 1, 1)


@pytest.mark.parametrize(("probe", "min_ready", "seconds"), [(True, 0, 5), (False, 0, 30), (True, 90, 90)])
def test_the_old_pod_stays_until_the_new_one_has_been_ready_for_long_enough(probe, min_ready, seconds):
    fleet = overloaded()
    fleet.change("large", has_probe=probe)
    fleet.add_deployment("large", 1, min_ready_seconds=min_ready)
    until(fleet, lambda fleet: "large" not in fleet.pods, 400)
    (new,) = fleet.pods_of("large")
    assert seconds <= fleet.now - new.ready_since <= seconds + 5


@pytest.mark.parametrize(
    "change", [{"cordoned": True}, {"taints": (Taint("karpenter.sh/disrupted", "NoSchedule"),)}]
)
def test_a_drain_ends_surges_and_the_shield_at_once_and_none_starts(change):
    fleet = until(overloaded(), PackedFleet.released)
    fleet.change_node("hot", **change)
    moves = len(fleet.moves)
    assert (fleet.run(5).released(), fleet.shielded()) == ([], [])
    assert (len(fleet.run(900).moves), fleet.shielded()) == (moves, [])


def test_a_pause_ends_everything():
    fleet = until(overloaded(), PackedFleet.released)
    fleet.known["paused"] = True
    assert (fleet.run(5).released(), fleet.shielded(), fleet.pending) == ([], [], {})


def test_a_released_pod_goes_at_once_if_its_deployment_is_scaled_to_zero():
    fleet = until(overloaded(), PackedFleet.released)
    fleet.add_deployment("large", 0)
    assert "large" not in fleet.run(5).pods


@pytest.mark.parametrize("lost_after", range(5, 110, 20))
def test_losing_the_ledger_at_any_time_doubles_and_forgets_nothing(lost_after):
    fleet = until(overloaded(), PackedFleet.shielded).run(lost_after)
    fleet.ledger = Ledger()
    assert (fleet.run(240).moved(), fleet.released(), fleet.starved()) == (["large", "medium"], [], set())
    fleet.set_need("api", 0.5)
    assert fleet.run(330).shielded() == []


def test_a_released_pod_is_not_evicted_even_if_the_ledger_has_lost_it():
    fleet = until(overloaded(), PackedFleet.released)
    fleet.ledger = Ledger()
    assert "already-evicted" in details(fleet, "large")


def test_no_replacement_is_left_to_preempt():
    fleet = overloaded()
    fleet.change("filling-0", priority=-5)
    assert fleet.run(600).moves == []
    assert "would preempt" in details(fleet, "large")
    fleet.change("large", preempts=False)
    assert fleet.run(30).moved() == ["large"]


@pytest.mark.parametrize(
    ("wanted", "surged"),
    [
        ({"node_selector": selector_for({ZONE_LABEL: "a"})}, True),
        ({"required_nodes": (NodeTerm((Requirement(HOSTNAME_LABEL, "In", ("hot", "other-0")),)),)}, False),
        ({"pod_affinity": (PodTerm(HOSTNAME_LABEL, selector_for({"app": "api"})),)}, False),
        ({"tolerations": (Toleration(operator="Exists"),)}, False),
    ],
)
def test_a_pod_waits_for_a_new_node_only_if_it_could_use_one_and_would_not_come_back(wanted, surged):
    fleet = overloaded()
    fleet.change_node("hot", labels={HOSTNAME_LABEL: "hot", ZONE_LABEL: "a"})
    fleet.change("large", constraints=Constraints(**wanted))
    assert ("large" in fleet.run(90).moved()) == surged


def test_only_so_many_replacements_wait_for_nodes():
    fleet = until(overloaded(budgets={"cluster": 2}), PackedFleet.released).run(35)
    assert fleet.moved() == ["large"]
    assert "scale-up-pending" in details(fleet, "medium")


def test_no_pod_that_needs_far_more_than_its_request_is_sent_to_a_new_node():
    fleet = overloaded(spare=0).run(600)
    assert "api" not in fleet.moved()


@pytest.mark.parametrize(
    ("known", "words"),
    [
        (
            {"hash_selectors": [Selecting("Service", "s", selector_for({HASH_LABEL: "1"}), "default")]},
            "selects",
        ),
        (
            {
                "daemon_sets": [
                    DaemonSet("default/DaemonSet/d", selector_for({"app": "large"}), Constraints())
                ]
            },
            "adopt",
        ),
    ],
)
def test_no_pod_is_released_that_something_selects_by_its_label_or_would_adopt(known, words):
    fleet = overloaded()
    fleet.known |= known
    assert "large" not in fleet.run(300).moved()
    assert words in SURGE.why_not(fleet.pods["large"], fleet.plan().planning).detail


@pytest.mark.parametrize(("budget", "moves"), [({"max_unavailable": 0}, False), ({"min_available": 1}, True)])
def test_a_disruption_budget_counts_the_new_pod(budget, moves):
    fleet = overloaded()
    place = {"namespace": "default", "name": "large", "selector": selector_for({"app": "large"})}
    fleet.known["disruption_budgets"] = [
        DisruptionBudget(**place, allowed=0, expected=1, healthy=1, **budget)
    ]
    assert ("large" in fleet.run(180).moved()) == moves


@pytest.mark.parametrize(("by_hash", "moves"), [((), False), ((HASH_LABEL,), True)])
def test_no_surge_could_leave_two_replicas_in_one_zone(by_hash, moves):
    fleet = overloaded(spare=3.5)
    for name in fleet.cpus:
        fleet.change_node(name, labels={ZONE_LABEL: "a" if name in ("hot", "other-1") else "b"})
    fleet.service("large-2", "other-0", 1.5, cpu=1.5, app="large")
    for name in ("large", "large-2"):
        spread = Spread(ZONE_LABEL, 1, selector_for({"app": "large"}), by_hash)
        fleet.change(name, constraints=Constraints(spreads=(spread,)))
    fleet.known["cannot_take"] = ["evict"]
    assert ("large" in fleet.run(180).moved()) == moves


@pytest.mark.parametrize("action", ["surge", "shield"])
def test_an_action_without_its_rights_is_passed_over(action):
    fleet = overloaded()
    fleet.known["cannot_take"] = [action]
    assert (fleet.run(300).moves, fleet.shielded()) == ([], [])


def test_a_dry_run_rehearses_the_shield_with_its_moves_once():
    fleet = overloaded().run(90, evicting=False)
    fleet.known["dry_run"] = True
    (node,) = fleet.plan().due
    assert [step.action for _, step in node.steps] == ["shield", "surge", "surge"]
    assert [step.action for _, step in node.first_steps] == ["shield"]
    fleet.ledger = Ledger().record(replace(step, state=State.REHEARSED) for _, step in node.steps)
    assert fleet.plan().due == []


@pytest.mark.parametrize("seed", range(6))
def test_whatever_happens_no_service_loses_its_pod_and_nothing_is_left(seed):
    chance = random.Random(seed)
    fleet = overloaded(need=chance.uniform(5.5, 9), spare=chance.choice([0, 0.5, 2]))
    fleet.world.autoscaler = chance.random() < 0.7
    fleet.world.broken = {name for name in ("large", "medium", "small") if chance.random() < 0.3}
    for _ in range(12):
        fleet.run(chance.randrange(5, 90))
        fleet.known["paused"] = chance.random() < 0.1
        if chance.random() < 0.2:
            fleet.ledger = Ledger()
    fleet.known["paused"] = False
    fleet.set_need("api", 0.5)
    fleet.run(900)
    assert (min(fleet.lowest_ready.values()), fleet.released(), fleet.shielded()) == (1, [], [])
    assert ([len(fleet.pods_of(app)) for app in fleet.lowest_ready], fleet.pending) == (
        [1] * len(fleet.lowest_ready),
        {},
    )


@pytest.mark.parametrize(
    ("nodes", "budgets", "cluster", "workload"),
    [(3, {}, 20, 10), (30, {}, 90, 10), (100, {}, 150, 10), (100, {"cluster": 7, "workload": 1}, 7, 1)],
)
def test_budgets_suit_the_size_unless_they_are_set(nodes, budgets, cluster, workload):
    fleet = PackedFleet({f"node-{index}": 4 for index in range(nodes)}, budgets=budgets)
    fleet.service("web", "node-0", 1, cpu=1)
    fleet.add_deployment("web", 10)
    found, web = fleet.plan().planning.budgets, fleet.pods["web"].workload
    assert (found.left_for_cluster, found.left_for(web, overlaps=True)) == (cluster, workload)
    assert (found.left_for(web, overlaps=False), found.part_for("default", cluster)) == (
        min(2, workload),
        cluster,
    )
