import pytest
from msgspec.structs import replace

from extender.policy.diagnose.causes import OUTSIDE_PODS
from extender.policy.incidents.needs import Need
from extender.policy.incidents.record import Result, second_of
from extender.policy.incidents.summary import Selection, summarise
from extender.policy.relief.blockers import Obstacle
from extender.present import answers
from tests.support.recording import a_party, a_step, an_incident
from tests.support.values import NOW

ONLY = Obstacle("batch/encoder-0", "only-replica", "a detail about batch/secret", "add surge")
WEEK = [
    an_incident("a", seconds=40),
    an_incident("b", start=NOW + 100, seconds=100),
    an_incident("a", 2, NOW + 900, 300, Result.ENDED, obstacle=ONLY, would_relieve=("surge",)),
    an_incident(
        "c", 1, NOW + 1000, 20, Result.OPEN, obstacle=Obstacle(None, "mode"), causes=(a_party(OUTSIDE_PODS),)
    ),
]


def test_only_what_we_relieved_counts_as_relieved():
    found = summarise(WEEK, Selection())
    assert (found.incidents, found.relieved, found.ended, found.open) == (4, 2, 1, 1)
    assert (found.median_seconds_to_relief, found.most_seconds_to_relief, found.starved_seconds) == (
        70,
        100,
        460,
    )
    assert (found.would_relieve, found.only_rehearsed) == ({"surge": 1}, 1)
    assert [(each.reason, each.incidents) for each in found.obstacles] == [("only-replica", 1), ("mode", 1)]


def test_each_unrelieved_incident_has_one_obstacle_and_at_most_one_way_to_relief():
    def ended(**fields):
        return an_incident(result=Result.ENDED, **fields)

    incidents = [
        ended(obstacle=ONLY, would_relieve=("surge", "boost")),
        ended(obstacle=replace(ONLY, remedy="add boost"), would_relieve=("boost", "surge"), seconds=900),
        ended(obstacle=Obstacle(None, "mode"), would_relieve=("boost",)),
        ended(actions=(a_step("batch/encoder-0"),)),
        ended(),
    ]
    found = summarise(incidents, Selection())
    counts = {obstacle.reason: obstacle.incidents for obstacle in found.obstacles}
    assert counts == {"only-replica": 2, "mode": 1, "not-enough": 1, "none": 1}
    assert found.obstacles[0].example.remedy == "add boost"
    helps = [(would.actions, would.incidents) for would in found.would_help]
    assert (helps, found.only_rehearsed) == ([(("boost", "surge"), 2), (("boost",), 1)], 0)


def test_one_long_incident_outranks_many_short_ones():
    gateway = a_party("edge/Deployment/gateway", seconds=10800, seen_at=second_of(NOW + 10800))
    long = an_incident("edge", seconds=10800, sufferers=(gateway,))
    incidents = [long, *(an_incident(serial=serial, start=NOW + 20000) for serial in range(50))]
    assert Selection().worst_first(incidents)[0] is long
    assert summarise(incidents, Selection()).sufferers[0].workload == gateway.workload


def test_a_team_is_not_blamed_for_the_time_in_which_only_others_starved():
    others = a_party("data/Deployment/etl", seconds=600)
    incident = an_incident(seconds=600, sufferers=(others, a_party("shop/Deployment/web", seconds=30)))
    seconds = {
        name: summarise([incident], Selection(namespaces=[name])).starved_seconds
        for name in ("shop", "batch")
    }
    assert seconds == {"shop": 30, "batch": 600}


def test_a_pod_that_was_stored_as_cause_and_as_sufferer_is_only_a_cause():
    cause = a_party("a/Deployment/b", pods=("b-0",))
    stored = an_incident(causes=(cause,), sufferers=(replace(cause, pods=("b-0", "b-1"), seconds=40),))
    incident = stored.with_roles_apart()
    assert (incident.causes[0].starved_seconds, incident.sufferers[0].pods) == (40, ("b-1",))
    assert incident.with_roles_apart() == incident


@pytest.mark.parametrize(
    ("selection", "names"),
    [
        (Selection(since=NOW + 150), ["b.0001", "a.0002", "c.0001"]),
        (Selection(since=NOW + 9000), ["c.0001"]),
        (Selection(nodes=["a"]), ["a.0001", "a.0002"]),
        (Selection(namespaces=["bat*"]), ["a.0001", "b.0001", "a.0002"]),
        (Selection(namespaces=["bat"]), []),
        (Selection(nodes=["c"], workloads=["shop/deployment/web"]), ["c.0001"]),
        (Selection(namespaces=["batch"], workloads=["shop/Deployment/web"]), []),
    ],
)
def test_selections(selection, names):
    assert [each.name for each in WEEK if selection.has(each)] == names


def test_only_the_starving_within_the_period_counts():
    assert summarise([an_incident(seconds=9000)], Selection(since=NOW + 8400)).starved_seconds == 600


@pytest.mark.parametrize(
    ("fields", "request_now", "advice"),
    [
        ({}, None, "raise its CPU request from 0.1 to 1.1 CPUs"),
        ({"limit": 1}, None, "raise its CPU request from 0.1 to 1 CPU"),
        ({}, 0.5, "raise its CPU request from 0.5 to 1.1 CPUs"),
        ({}, 1.1, "nothing, as it requests 1.1 CPUs by now"),
        ({"autoscaled": True}, None, "to 1.1 CPUs and lower its autoscaler's target in proportion"),
        ({"cause": True, "earlier": 0.95}, None, "from 0.1 to 1.1 CPUs, or give it a CPU limit"),
        ({"cause": True, "earlier": 0.5, "limit": 2}, None, "to 0.55 CPUs, or lower its CPU limit"),
        ({"cause": True, "earlier": 0.05}, None, "about 1 CPU this time, and about 0.05 CPUs before"),
        ({"cause": True, "siblings": 0.05}, None, "while the others needed about 0.05 CPUs"),
        ({"cause": True, "workload": "a/DaemonSet/b", "usage": 3}, None, "give it a CPU limit"),
    ],
)
def test_advice_fits_the_pod(fields, request_now, advice):
    need = Need("a/Deployment/b", False, 0.1, 0.6, 1.0, earlier=1.0, replicas=1)._replace(**fields)
    said = need.to_do(["c/Job/d"], 4, request_now)
    assert said.endswith(advice)
    assert said.startswith("raise") == ("to " in advice)


def test_a_hot_pod_that_we_moved_and_its_replacement_are_one_replica():
    def night(day):
        start, step = NOW + day * 86400, a_step("batch/encoder-0", replacement="encoder-new")
        old, new = (
            a_party("batch/Deployment/encoder", pods=(pod,), replicas=3)
            for pod in ("encoder-0", "encoder-new")
        )
        yield an_incident("a", day, start, 600, causes=(old,), actions=(step,))
        yield an_incident("b", day, start + 100, causes=(new,))

    record = [incident for day in range(4) for incident in night(day)]
    said = Need.of_step(record[0].actions[0]).to_do([], 8, record=record)
    assert said.endswith("1 replica needed about 4 CPUs, and what any others need was not seen")


def test_advice_to_one_pod_goes_by_the_whole_record():
    days = [an_incident(start=NOW + day * 86400) for day in range(3)]
    need = Need.of_participant(days[0].causes[0], cause=True)
    assert "on 2 occasions" in need.to_do([need.workload], 8, record=days[:2])
    assert "from 0.5 to 4.4 CPUs" in need.to_do([need.workload], 8, record=days)


@pytest.mark.parametrize("result", Result)
@pytest.mark.parametrize("outcome", ["helped", "rehearsed"])
def test_an_owner_is_told_no_name_from_another_namespace(result, outcome):
    step = a_step("batch/encoder-0", outcome=outcome)
    incident = an_incident(result=result, actions=(step,), obstacle=ONLY)
    told = {each: answers.our_part(incident, answers.Audience(each)) for each in ("shop", "batch", None)}
    assert "batch" not in told["shop"]
    assert "another namespace" in told["shop"]
    assert told["batch"] == told[None]
    assert "evicted batch/encoder-0" in told[None]
