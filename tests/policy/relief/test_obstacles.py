"""Pods whose replacement could not be created, scheduled or started."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.policy.model.constraints import Toleration
from extender.policy.model.node import Condition, Taint
from extender.policy.model.pod import Owner
from extender.policy.model.quota import Quota
from extender.policy.model.selectors import NodeTerm, Requirement
from extender.policy.model.volume import Volume
from extender.policy.relief.actions.evict import Eviction
from extender.policy.relief.ledger import Ledger
from extender.present.steps import why_left_alone
from tests.support.planning import World

HOST = "kubernetes.io/hostname"


def only_where(key, *values):
    return (NodeTerm((Requirement(key, "In", values),)),)


def mount(world, **volumes):
    world.set(
        claims={f"default/{name}": name for name in volumes},
        volumes={name: Volume(name=name, **fields) for name, fields in volumes.items()},
    )


@pytest.mark.parametrize(
    ("single_node", "neighbour", "blockers"),
    [(True, {}, {"pinned"}), (False, {}, set()), (True, {"namespace": "other"}, set())],
)
def test_a_claim_that_a_neighbour_keeps_attached_pins_the_pod(single_node, neighbour, blockers):
    world = World()
    mount(world, data={"single_node": single_node})
    world.add_hog(claims=("data",))
    world.add_pod("backup", claims=("data",), **neighbour)
    assert world.blockers("hog").keys() == blockers


@pytest.mark.parametrize(
    ("drivers", "complaint"),
    [
        ({"hot": {"ebs": 2}, "cool": {"ebs": 2}}, ""),
        ({"hot": {"ebs": 2}, "cool": {"ebs": None}}, ""),
        ({}, ""),
        ({"cool": {"ebs": 1}}, "1 is at the volume limit of ebs"),
        ({"hot": {"ebs": 2}, "cool": {"efs": None}}, "1 lacks the storage driver ebs"),
        ({"hot": {"vault": None}}, "1 lacks the storage driver vault"),
    ],
)
def test_a_destination_must_be_able_to_attach_the_volumes(drivers, complaint):
    world = World()
    mount(world, mine={"driver": "ebs"}, theirs={"driver": "ebs"}, shared={"driver": "efs"})
    world.set(drivers=drivers)
    world.add_hog(claims=("mine",), inline_drivers=("vault",))
    for name in "ab":
        world.add_pod(name, "cool", claims=("theirs", "shared"))
    assert world.blockers("hog").get("no-destination", "").partition("cordoned and ")[2] == complaint


def test_the_last_attachment_is_promised_once_in_this_pass_and_in_later_ones():
    world = World()
    world.add_node("hot-too", 19)
    mount(world, a={"driver": "ebs"}, b={"driver": "ebs"})
    world.set(drivers={"cool": {"ebs": 1}})
    world.add_hog("first", 3, claims=("a",))
    world.add_hog("second", 3, "hot-too", claims=("b",))
    assert world.evict() == ["first"]
    assert "volume limit" in world.blockers("second", "hot-too")["no-destination"]


CRITICAL = (Requirement("PriorityClass", "In", ("critical",)),)


@pytest.mark.parametrize(
    ("quota", "pod", "refused"),
    [
        ({"hard": {"pods": 3}, "used": {"pods": 2}}, {}, False),
        ({"hard": {"pods": 2}, "used": {"pods": 2}}, {}, True),
        ({"hard": {"pods": 2}, "used": {"pods": 2}}, {"owner": Owner("StatefulSet", "hog")}, False),
        ({"hard": {"pods": 1}, "used": {"pods": 2}}, {"owner": Owner("StatefulSet", "hog")}, True),
        ({"hard": {"requests.cpu": 0.3}, "used": {"requests.cpu": 0.2}}, {}, False),
        ({"hard": {"limits.memory": 8}, "used": {"limits.memory": 6}}, {"limits": {"memory": 3}}, True),
        ({"hard": {"limits.memory": 8}}, {}, True),
        ({"hard": {"cpu": 1}, "used": {"cpu": 2}}, {"requests": {"cpu": 0}}, False),
        ({"hard": {"secrets": 0, "requests.nvidia.com/gpu": 0}, "used": {"secrets": 1}}, {}, False),
        ({"hard": {"pods": 0}, "namespace": "other"}, {}, False),
        ({"hard": {"pods": 0}, "scopes": CRITICAL}, {}, False),
        ({"hard": {"pods": 0}, "scopes": CRITICAL}, {"priority_class": "critical"}, True),
        ({"hard": {"pods": 0}, "scopes": (Requirement("BestEffort", "Exists"),)}, {}, False),
        ({"hard": {}}, {"priority_class": "deleted"}, True),
    ],
)
def test_a_pod_stays_if_the_api_server_would_refuse_its_replacement(quota, pod, refused):
    world = World(scaleUp=True)
    world.set(quotas=[Quota(**{"namespace": "default", "name": "q", **quota})], priority_classes={"critical"})
    world.add_hog(**pod)
    assert world.blockers("hog").keys() == ({"not-replaceable"} if refused else set())


def test_another_architecture_is_a_destination_once_a_sibling_is_ready_on_it():
    world = World(cool=())
    world.add_node("hot", 20, labels={"kubernetes.io/arch": "amd64"})
    for name in ("arm", "arm-too"):
        world.add_node(name, labels={"kubernetes.io/arch": "arm64"})
    world.add_hog()
    assert "2 are of an OS or architecture" in world.blockers("hog")["no-destination"]
    world.add_pod("sibling", "arm-too", 1, app="hog")
    assert world.destinations() == ["arm"]


def test_a_kubelet_under_pressure_is_no_destination():
    world = World()
    world.add_node("cool", conditions={"Ready": Condition("True"), "DiskPressure": Condition("True")})
    world.add_hog()
    assert "1 is under disk" in world.blockers("hog")["no-destination"]


@pytest.mark.parametrize(
    ("toleration", "tolerated"), [(("Gt", "899"), True), (("Gt", "900"), False), (("Lt", "1000"), True)]
)
def test_a_toleration_can_compare_numbers(toleration, tolerated):
    assert Toleration("sla", *toleration).tolerates(Taint("sla", "NoSchedule", "900")) == tolerated


ANY_NUMBER = st.sampled_from([0, 1e-300, 5, 30, 1e7, 1.7e308])


@given(
    st.lists(ANY_NUMBER, min_size=3, max_size=3),
    st.dictionaries(st.sampled_from(["usage", "admitBound", "upperBound"]), ANY_NUMBER),
    st.dictionaries(st.sampled_from("abc"), ANY_NUMBER),
)
def test_no_report_makes_a_ledger_that_cannot_be_read_back(loads, pool, usages):
    world = World(requireDestination=False, load_only=True)  # so that any usage is arbitrary too
    for name in "abc":
        world.add_hog(name)
    world.report("hot", dict(zip("abc", loads, strict=True)), load=1e7, level="Hard", usages=usages, **pool)
    planned = world.plan()
    ledger = Ledger().record(planned.moves)
    assert msgspec.json.decode(msgspec.json.encode(ledger.steps), type=tuple[Eviction, ...]) == ledger.steps
    assert all(map(why_left_alone, planned.hard))
