import random

import msgspec
import pytest
from msgspec.structs import replace

from extender.policy.diagnose.causes import OUTSIDE_PODS
from extender.policy.incidents import record
from extender.policy.incidents.record import Incident, Result
from extender.policy.incidents.tracker import IncidentTracker
from extender.policy.relief.actions.boost import Boost
from extender.policy.relief.blockers import Obstacle
from extender.policy.relief.ledger import Ledger
from tests.support.recording import RecordedFleet, a_party, a_step, an_incident
from tests.support.values import NOW

PROTECTED = {"protect": {"onlyReplica": True}}
HOG, WEB = "default/Deployment/hog", "default/Deployment/web"


def calm(others=None, kind="ReplicaSet", **options):
    """The hog has only to grow."""
    fleet = RecordedFleet({"hot": 4, **({"cool": 16} if others is None else others)}, **options)
    fleet.add("hog", "hot", 1, cpu=0.5, kind=kind)
    fleet.add("web", "hot", 1, cpu=0.1)
    return fleet.run(60)


def overloaded(seconds, *arguments, **options):
    fleet = calm(*arguments, **options)
    fleet.set_need("hog", 3.8)
    return fleet.run(seconds)


def only(fleet):
    (incident,) = fleet.incidents()
    return incident


def test_a_calm_fleet_and_a_single_hot_sample_make_no_incident():
    fleet = overloaded(5)
    fleet.set_need("hog", 1)
    assert fleet.run(300).incidents() == []


def test_a_move_that_ends_the_starving_is_recorded_with_its_figures_and_outcome():
    fleet = overloaded(600)
    incident, (move,) = only(fleet), fleet.moves
    assert (incident.name, incident.result, incident.relieved_by) == ("hot.0001", Result.RELIEVED, "evict")
    assert incident.start.timestamp() == NOW + 60
    assert move.at <= incident.end.timestamp() - NOW <= move.at + 10
    assert 35 <= incident.starved_seconds <= incident.seconds
    assert [(each.workload, each.request) for each in incident.causes] == [(HOG, 0.5)]
    web = next(each for each in incident.sufferers if each.workload == WEB)
    assert (web.pods, web.request, web.demand) == (("web",), 0.1, 1)
    assert (web.usage < 0.7, web.earlier_usage) == (True, 1)
    (step,) = incident.actions
    assert (step.pod, step.outcome, step.replacement_node) == (f"default/{move.name}", "helped", "cool")
    assert (incident.obstacle, incident.settled) == (None, True)


@pytest.mark.parametrize(
    ("seconds", "options", "reason", "would_relieve"),
    [
        (25, {}, "not-hard", ("boost",)),
        (200, {"others": {}}, "no-destination", ("boost",)),
        (200, {"eviction": PROTECTED}, "only-replica", ("boost",)),
        (200, {"eviction": {"enabled": False}}, "disabled", ()),
    ],
)
def test_one_that_ends_by_itself_is_not_ours_and_keeps_its_obstacle(seconds, options, reason, would_relieve):
    fleet = overloaded(seconds, kind="Job", **options)
    assert only(fleet).result == Result.OPEN
    fleet.set_need("hog", 1)
    incident = only(fleet.run(300))
    assert (incident.result, incident.relieved_by, incident.actions) == (Result.ENDED, None, ())
    assert (incident.obstacle.reason, incident.would_relieve) == (reason, would_relieve)
    assert incident.starved_seconds == pytest.approx(seconds, abs=5)


def test_a_rescue_of_others_does_not_claim_the_end_of_a_starving_cause():
    fleet = calm({"small": 2})
    fleet.set_need("hog", 5)
    fleet.run(60)
    assert fleet.moved() == ["web"]
    assert (only(fleet).result, only(fleet).obstacle.pod) == (Result.OPEN, "default/hog")
    fleet.set_need("hog", 1)
    assert only(fleet.run(400)).result == Result.ENDED


def test_an_overload_that_outlasts_a_move_is_not_claimed_when_it_ends():
    fleet = overloaded(0, eviction={"budgets": {"cluster": 1}})
    fleet.run(45)
    assert len(fleet.moves) == 1
    fleet.add("late", "hot", 6, cpu=0.5)
    fleet.run(120).set_need("late", 0.1)
    assert only(fleet.run(400)).result == Result.ENDED


def test_a_boost_relieves_while_the_job_goes_on():
    fleet = overloaded(600, {}, kind="Job", eviction={"actions": ["boost"]})
    incident = only(fleet)
    assert (incident.result, incident.relieved_by, incident.settled) == (Result.RELIEVED, "boost", True)
    assert incident.seconds <= 30
    assert "from 0.1 to" in incident.actions[0].detail


def test_a_boost_that_leaves_the_cause_starving_relieves_nothing():
    fleet = overloaded(120, {}, eviction={"actions": ["evict", "boost"]})
    assert fleet.resizes
    fleet.set_need("hog", 1)
    assert only(fleet.run(300)).result == Result.ENDED


def test_surge_is_named_only_where_it_would_have_relieved():
    for allows_overlap, expected in ((True, ("surge",)), (False, ())):
        fleet = calm(eviction=PROTECTED)
        fleet.add_deployment("hog", 1, allows_overlap=allows_overlap)
        fleet.set_need("hog", 3.8)
        incident = only(fleet.run(90))
        assert (incident.obstacle.reason, incident.would_relieve) == ("only-replica", expected)
        assert ("add surge" in incident.obstacle.remedy) == allows_overlap


@pytest.mark.parametrize("options", [{"dry_run": True}, {"mode": "observe"}, {"mode": "steer"}])
def test_where_nothing_may_be_done_it_says_once_what_would_have_been(options):
    fleet = overloaded(300, **options)
    incident = only(fleet)
    assert (fleet.moves, incident.result, incident.obstacle.reason) == ([], Result.OPEN, "mode")
    assert [(each.action, each.outcome) for each in incident.actions] == [("evict", "rehearsed")]


def test_an_unmanaged_node_has_no_incidents():
    assert overloaded(120, nodeGroups=[{"name": "all", "selector": {}, "managed": False}]).incidents() == []


def test_cpu_that_goes_to_no_pod_is_a_cause():
    fleet = calm({})
    fleet.outside["hot"] = 3
    assert only(fleet.run(60)).causes[0].workload == OUTSIDE_PODS


@pytest.mark.parametrize(("lull", "count"), [(20, 1), (150, 1), (200, 2)])
def test_a_node_that_flaps_has_one_incident_and_only_its_bouts_count_as_starved(lull, count):
    fleet = overloaded(60, {})
    fleet.set_need("hog", 1)
    fleet.run(lull).set_need("hog", 3.8)
    incidents = fleet.run(60).incidents()
    assert [each.serial for each in incidents] == list(range(1, count + 1))
    assert incidents[-1].result == Result.OPEN
    assert 100 <= sum(each.starved_seconds for each in incidents) <= 120


def test_it_is_over_only_when_those_that_starved_are_ready():
    fleet = overloaded(30, eviction={"scope": {"excludeLabels": {"app": "web"}}})
    fleet.fail_probe("web")
    fleet.run(60)
    assert (fleet.moved(), fleet.starved(), only(fleet).result) == (["hog"], set(), Result.OPEN)
    fleet.change("web", ready_since=fleet.now, unready_since=None)
    assert only(fleet.run(5)).result == Result.RELIEVED


def test_a_pod_that_never_recovers_ends_it_unrelieved():
    fleet = overloaded(30, eviction={"scope": {"excludeLabels": {"app": "web"}}})
    fleet.fail_probe("web")
    assert only(fleet.run(700)).result == Result.ENDED


def test_a_move_that_overloads_its_destination_is_not_a_relief():
    fleet = RecordedFleet({"hot": 4, "next": 6})
    fleet.add("hog", "hot", 20, cpu=0.5, warm_up=60)
    incidents = {each.node: each for each in fleet.run(400).incidents()}
    assert fleet.moved() == ["hog"]
    assert {each.result for each in incidents.values()} == {Result.OPEN}
    assert "has overloaded next" in incidents["hot"].obstacle.detail


def test_a_node_that_stops_reporting_is_not_taken_for_relieved():
    fleet = overloaded(60, {})
    del fleet.cpus["hot"]
    assert only(fleet.run(300)).result == Result.OPEN
    incident = only(fleet.run(300))
    assert (incident.result, incident.obstacle.reason) == (Result.ENDED, "no-destination")


def test_a_node_that_is_deleted_ends_its_incident_at_once_and_is_forgotten_with_the_record():
    fleet = overloaded(60, {})
    del fleet.cpus["hot"]
    fleet.cluster.drop_node("hot", fleet.now)
    assert only(fleet.run(5)).result == Result.ENDED
    fleet.run(200).now += record.KEPT_FOR + 86400
    assert fleet.run(5).tracker.latest.keys() == {"hot"}
    fleet.stored.clear()
    assert fleet.run(5).tracker.latest == {}


@pytest.mark.parametrize("days", [90, -90])
def test_a_jump_of_the_clock_and_back_overwrites_no_incident_and_leaves_none_open_or_months_long(days):
    fleet = overloaded(60, {})
    first = only(fleet)
    for jump in (days, -days):
        fleet.now += jump * 86400
        fleet.run(60)
    *earlier, after = fleet.incidents()
    assert (earlier[0].start, earlier[0].end) == (first.start, first.seen_at)
    assert all(incident.settled for incident in earlier)
    assert after.starving
    assert first.start < after.start <= record.second_of(fleet.now)
    assert all(0 <= incident.seconds <= 120 for incident in fleet.incidents())


def test_what_ended_while_nobody_watched_is_not_claimed():
    fleet = overloaded(45)
    assert len(fleet.moves) == 1
    fleet.stored = {"hot.0001": replace(only(fleet), end=None, result=Result.OPEN, relieved_by=None)}
    fleet.run(900, evicting=False).restart()
    fleet.ledger = Ledger()
    incident = only(fleet.run(200))
    assert (incident.result, incident.settled) == (Result.ENDED, True)
    assert [each.outcome for each in incident.actions] == ["unverified"]


def test_an_old_move_in_the_ledger_is_recorded_but_is_no_relief():
    fleet = overloaded(300)
    fleet.stored.clear()
    fleet.restart()
    incident = only(fleet.run(5))
    assert (incident.result, len(incident.actions)) == (Result.ENDED, 1)


def test_an_action_for_a_pod_that_we_never_saw_starve_is_no_relief():
    fleet = overloaded(30, {}, kind="Job", eviction={"actions": ["boost"]})
    fleet.ledger = fleet.ledger.record(replace(each, at=fleet.now) for each in fleet.ledger.of(Boost))
    fleet.stored.clear()
    fleet.restart()
    assert only(fleet.run(5)).result == Result.ENDED


def test_a_rescue_does_not_claim_the_end_of_a_job():
    fleet = calm(kind="Job", eviction={"scope": {"excludeLabels": {"app": "db"}}})
    fleet.add("db", "hot", 1, cpu=0.1)
    fleet.run(60).set_need("hog", 8)
    assert (fleet.run(60).moved(), only(fleet).result) == (["web"], Result.OPEN)
    fleet.cluster.drop_pod(fleet.pods.pop("hog"))
    assert only(fleet.run(20)).result == Result.ENDED


@pytest.mark.parametrize("seed", range(5))
def test_restarts_at_any_moment_give_the_same_record(seed):
    chance, fleet = random.Random(seed), overloaded(15)
    for _ in range(120):
        if chance.random() < 0.3:
            fleet.restart()
        fleet.run(5)
    assert fleet.incidents() == overloaded(615).incidents()


def test_an_incident_whose_end_was_not_stored_is_closed_by_the_next_one():
    lost, later = an_incident(result=Result.OPEN), an_incident(serial=2, start=NOW + 900)
    assert IncidentTracker().adopt([later, lost]) == [
        replace(lost, end=lost.seen_at, result=Result.ENDED, settled=True)
    ]


def test_a_crowded_node_and_many_moves_fit_the_caps():
    fleet = RecordedFleet({"hot": 8, "cool": 400}, eviction={"budgets": {"cluster": 99, "namespace": 99}})
    for index in range(60):
        fleet.add(f"app-{index}", "hot", 1, cpu=0.05)
    incident = only(fleet.run(900))
    assert len(fleet.moves) > record.MOST_STEPS
    assert (len(incident.causes), len(incident.actions)) == (record.MOST_CAUSES, record.MOST_STEPS)
    assert len(incident.sufferers) <= record.MOST_SUFFERERS
    assert incident.actions[-1].at.timestamp() == NOW + fleet.moves[-1].at


def test_the_largest_incident_is_small_and_its_name_is_valid():
    name, pod = "n" * 253, f"{'s' * 63}/{'p' * 253}"
    party = a_party(f"{'s' * 63}/{'K' * 63}/{name}", pods=(name,) * record.MOST_PODS)
    step = a_step(pod, detail="d" * record.LONGEST_DETAIL, replacement=name, replacement_node=name)
    incident = an_incident(
        name,
        causes=(party,) * record.MOST_CAUSES,
        sufferers=(party,) * record.MOST_SUFFERERS,
        actions=(step,) * record.MOST_STEPS,
        obstacle=Obstacle(pod, "refused", "d" * record.LONGEST_DETAIL),
    )
    assert len(encoded := msgspec.json.encode(incident)) < 80 * 1024
    assert msgspec.json.decode(encoded, type=Incident) == incident
    assert len(incident.name) <= 253
    assert incident.name != replace(incident, node=name[:-1] + "m").name
