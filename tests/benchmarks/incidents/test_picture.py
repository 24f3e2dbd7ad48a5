"""The picture shows the incident that the rule chooses, and hides no restart."""

from unittest.mock import Mock

import click
import pytest

from benchmarks.incidents.history import Moment, Overload, State
from benchmarks.incidents.picture import choose
from benchmarks.incidents.timelines import Timelines


def incident(node, result="unrelieved", seconds=None, cause="dep-001-abc-de"):
    where = {"seed": 31, "node": node, "kind": "single replica", "level": 1.2}
    return where | {"cause": {"pod": f"shop/{cause}"}, "result": result, "seconds": seconds}


def test_the_median_counts_failures_as_the_slowest():
    ours = [
        incident("a", "relapsed", 5),
        incident("b", "relieved", 20),
        incident("c", "late", 200),
        incident("d", "relieved", 40),
        incident("e"),
    ]
    stock = [incident(node, cause="dep-001-xyz-zy") for node in "edcba"]
    assert choose(ours, stock) == (ours[2], stock[2], 5)


def test_an_overload_with_another_cause_is_no_twin():
    with pytest.raises(click.ClickException, match="no incident was the same"):
        choose([incident("a")], [incident("a", cause="dep-002-abc-de")])


def test_a_service_without_a_pod_still_needs_its_cpus():
    pod = Mock(usage=[1.5], seat=Mock(number=0))
    world = Mock(now=0, moments=[Moment(0, {0: State("web", "Deployment", "web-1", "hot", True, True)})])
    timelines, overload = Timelines(world), Overload("any", "hot", 0, start=0, end=2)
    timelines.begin(overload)
    for world.now, world.claims.return_value in ((1, {"hot": {pod: Mock(wants=[2.0])}}), (2, {})):
        timelines.step()
    assert timelines.end(overload) == [[1, 2.0, 1.5], [2, 2.0, 0.0]]
