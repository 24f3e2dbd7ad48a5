"""When a shield makes way, when it ends, and how many there may be."""

import pytest
from msgspec.structs import replace

from extender.policy.model.constraints import Constraints, Toleration
from extender.policy.model.pod import EVICT_ANNOTATION
from extender.policy.model.selectors import selector_for
from extender.policy.model.workload import DaemonSet
from extender.policy.relief.actions.shield import Shield
from extender.policy.relief.signals import most_tainted
from tests.support.packed import PackedFleet, overloaded, until, with_a_second_overload
from tests.support.values import a_pod, changed


def only_on_hot(fleet):
    fleet.change_node("hot", labels={"disk": "ssd"})
    return {"cpu": 1, "constraints": Constraints(node_selector=selector_for({"disk": "ssd"}))}


@pytest.mark.parametrize(("priority", "least", "most"), [(0, 165, 180), (1, 0, 15)])
def test_the_taint_makes_way_for_a_pod_that_can_run_nowhere_else(priority, least, most):
    fleet = overloaded().run(240)
    fleet.world.autoscaler = False
    fleet.submit("late", priority=priority, **only_on_hot(fleet))
    until(fleet, lambda fleet: "late" in fleet.pods)
    assert least <= fleet.now - fleet.pods["late"].created <= most
    assert fleet.run(10).tainted() == ["hot"]


def test_a_pod_that_waits_for_something_else_lifts_the_taint_only_for_moments():
    fleet = overloaded().run(240)
    waiting = a_pod("stuck", claims=("unbound",), unschedulable=True)
    fleet.cluster.set_pod(replace(waiting, created=fleet.now), fleet.now)
    assert 3 <= sum(not fleet.run(5).tainted() for _ in range(60)) <= 6


def test_the_taint_stays_for_a_pod_that_would_not_fit_anyway():
    fleet = overloaded().run(240)
    fleet.world.autoscaler = False
    fleet.submit("huge", cpu=7.5)
    assert all(fleet.run(5).tainted() for _ in range(60))


@pytest.mark.parametrize(
    ("constraints", "makes_way"),
    [
        (Constraints(), True),
        (Constraints(tolerations=(Toleration(operator="Exists"),)), False),
        (Constraints(node_selector=selector_for({"gpu": "yes"})), False),
    ],
)
def test_the_taint_makes_way_for_a_daemon_set_that_has_no_pod_there(constraints, makes_way):
    fleet, logs = overloaded().run(240), "default/DaemonSet/logs"
    fleet.known["daemon_sets"] = [DaemonSet(logs, selector_for({"app": "logs"}), constraints)]
    assert fleet.run(5).tainted() == ["hot"], "its pods are refused everywhere"
    for node in fleet.cpus.keys() - {"hot"}:
        fleet.add(f"logs-{node}", node, 0.01, app="logs", kind="DaemonSet", workload=logs)
    assert (fleet.run(5).tainted() == []) == makes_way
    fleet.add("logs", "hot", 0.01, kind="DaemonSet", workload=logs)
    assert fleet.run(5).tainted() == ["hot"]


def test_a_daemon_set_is_not_taken_for_refused_while_its_pod_elsewhere_is_slow_to_terminate():
    fleet, logs = overloaded().run(240), "default/DaemonSet/logs"
    fleet.known["daemon_sets"] = [DaemonSet(logs, selector_for({"app": "logs"}), Constraints())]
    for node in fleet.cpus.keys() - {"hot"}:
        fleet.add(f"logs-{node}", node, 0.01, app="logs", kind="DaemonSet", workload=logs)
    fleet.change("logs-other-0", terminating=True, deleted_at=fleet.now)
    assert fleet.run(5).tainted() == []


def test_the_taint_does_not_make_way_for_a_replacement_that_was_deleted_and_made_again():
    fleet = with_a_second_overload()
    fleet.world.autoscaler = False
    until(fleet, lambda fleet: {"large", "large-2"} <= set(fleet.released()))
    first, _ = (pod for pod in fleet.pending.values() if pod.labels["app"] == "large")
    fleet.cluster.drop_pod(fleet.pending.pop(first.name))
    again = changed(first, uid="again", name="again", created=fleet.now + 5, requests={"cpu": 0.6})
    fleet.run(5).cluster.set_pod(again, fleet.now)
    assert all(fleet.run(5).tainted() == ["hot", "hot-2"] for _ in range(40))


def test_a_shield_ends_after_a_day_and_stays_off_for_a_while():
    fleet = overloaded().run(240)
    (shield,) = fleet.ledger.of(Shield)
    fleet.ledger = fleet.ledger.record([replace(shield, at=shield.at - 86400)])
    fleet.set_need("api", 8)
    assert not any(fleet.run(5).shielded() for _ in range(300))


@pytest.mark.parametrize("fields", [{"annotations": {EVICT_ANNOTATION: "false"}}, {"requests": {}}])
def test_no_shield_is_for_a_cause_that_has_opted_out_or_is_a_filler(fields):
    fleet = PackedFleet({"hot": 8, "other": 8, "third": 8})
    fleet.service("api", "hot", 100, cpu=1)
    fleet.service("large", "hot", 1.5, cpu=1.5)
    fleet.change("api", **fields)
    assert (fleet.run(600).shielded(), fleet.moves) == ([], [])


def test_a_loop_in_many_replicas_gets_two_shields():
    fleet = PackedFleet({f"node-{index}": 4 for index in range(24)})
    for index in range(10):
        fleet.service(f"loop-{index}", f"node-{index}", 100, cpu=0.01, app="loop")
        fleet.service(f"web-{index}", f"node-{index}", 1, cpu=2)
    for index in range(10, 24):
        fleet.service(f"filling-{index}", f"node-{index}", 1.5, cpu=4)
    assert (len(fleet.run(400).shielded()), len(fleet.moves)) == (2, 2)
    assert all(
        "cannot-shield" in node.reasons for node in fleet.plan().hard if node.node not in fleet.shielded()
    )


@pytest.mark.parametrize(
    ("nodes", "share", "most"),
    [(1, None, 0), (3, None, 1), (30, None, 15), (3000, None, 164), (3000, 0.25, 750), (3, 0.25, 1)],
)
def test_the_share_of_shields_suits_any_size_unless_it_is_set(nodes, share, most):
    assert most_tainted(nodes, share) == most
