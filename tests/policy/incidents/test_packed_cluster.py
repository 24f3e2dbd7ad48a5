from msgspec.structs import replace

from extender.policy.incidents.record import Result
from extender.present.answers import ANYONE, Audience, our_part, steps_in_words
from extender.present.steps import step_for_event, step_for_log
from tests.support.packed import PackedFleet, packed
from tests.support.recording import RecordedFleet


class RecordedPackedFleet(RecordedFleet, PackedFleet):
    pass


def overloaded(**options):
    fleet = packed(kind=RecordedPackedFleet, **options)
    fleet.set_need("api", 6.5)
    return fleet


def test_the_shield_is_for_the_cause_and_the_surges_of_its_neighbours_end_the_starving():
    (incident,) = overloaded().run(600).incidents()
    assert (incident.result, incident.relieved_by, incident.settled) == (Result.RELIEVED, "surge", True)
    assert [(step.action, step.pod, step.cause) for step in incident.actions] == [
        ("shield", "default/api", True),
        ("surge", "default/large", False),
        ("surge", "default/medium", False),
    ]
    (cause,) = incident.causes
    assert (cause.workload, incident.sufferers) == ("default/Deployment/api", ())
    assert cause.starved_seconds == incident.starved_seconds > 0
    assert "and shielded the node for default/api. That ended it." in our_part(incident)
    boost = replace(incident.actions[0], action="boost")
    assert steps_in_words([*incident.actions, boost]) == (
        "surged default/large, default/medium; boosted default/api; and shielded the node for default/api"
    )


def test_an_overload_that_ends_while_surges_wait_for_a_node_is_over_but_not_by_our_doing():
    fleet = overloaded()
    fleet.world.autoscaler = False
    assert fleet.run(120).released()
    fleet.set_need("api", 0.5)
    (incident,) = fleet.run(30).incidents()
    assert (incident.result, incident.relieved_by) == (Result.ENDED, None)
    (incident,) = fleet.run(600).incidents()
    assert {step.outcome for step in incident.actions if step.action == "surge"} == {"undone"}


def test_a_dry_run_records_the_shield_and_the_moves_once():
    (incident,) = overloaded(dry_run=True).run(300).incidents()
    assert sorted(step.action for step in incident.actions) == ["shield", "surge", "surge"]
    assert {step.outcome for step in incident.actions} == {"rehearsed"}


def test_a_neighbour_is_told_why_it_moves_with_no_blame_and_no_name_from_another_namespace():
    (plan,) = overloaded().run(60, evicting=False).plan().due
    told = step_for_event(plan, plan.moves[0], Audience("tenant"))
    assert "neither a cause nor starving" in told
    assert "because of a workload of another namespace. To do: nothing" in told
    assert "api" not in told
    assert "because of default/Deployment/api" in step_for_event(plan, plan.moves[0], ANYONE)


def test_the_log_tells_of_a_shield_whose_cause_has_also_been_denied_a_boost():
    (plan,) = overloaded().run(60, evicting=False).plan().due
    cause, shield = plan.preparation
    line = step_for_log(plan, cause._replace(in_place_blockers=cause.blockers), shield)
    assert line.startswith("hot for the sake of default/api")
