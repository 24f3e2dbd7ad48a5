import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.policy.model.constraints import Constraints, PodTerm, Spread, Toleration
from extender.policy.model.node import Condition, Taint
from extender.policy.model.selectors import NodeTerm, Requirement, selector_for
from extender.policy.model.volume import Volume
from extender.policy.model.workload import Workload
from tests.support.planning import World
from tests.support.values import NOW

ROOM = {"cpu": 10, "memory": 100, "pods": 110}
TAINT = Taint("dedicated", "NoSchedule")
IN_A = (NodeTerm((Requirement("zone", "In", ("a",)),)),)


def app(name):
    return selector_for({"app": name})


def wanting(**constraints):
    return {"constraints": Constraints(**constraints)}


def complaint(world, pod="hog"):
    """About the one node that is left when the cordoned one has been counted."""
    counts = world.blockers(pod).get("no-destination", "").partition(": ")[2].partition(", and even")[0]
    return counts.removeprefix("1 is cordoned and ").removesuffix(" and 1 is cordoned")


@pytest.mark.parametrize(
    ("node", "pod", "expected"),
    [
        ({"load": 5}, {}, ""),
        ({"load": 5.1}, {}, "1 has too little spare CPU"),
        ({"load": 11}, {}, "1 is under CPU pressure"),
        ({"conditions": {"Ready": Condition("Unknown")}}, {}, "1 is not Ready"),
        ({"terminating": True}, {}, "1 is not Ready"),
        ({"cordoned": True}, {}, "2 are cordoned"),
        ({"taints": (TAINT,)}, {}, "1 has an untolerated taint (dedicated)"),
        ({"taints": (TAINT,)}, wanting(tolerations=(Toleration("dedicated", "Exists"),)), ""),
        ({"taints": (Taint("dedicated", "PreferNoSchedule"),)}, {}, ""),
        (
            {},
            wanting(node_selector=selector_for({"zone": "a"})),
            "1 is outside its node selector or affinity",
        ),
        (
            {"labels": {"zone": "b"}},
            wanting(required_nodes=IN_A),
            "1 is outside its node selector or affinity",
        ),
        ({"labels": {"zone": "a"}}, wanting(required_nodes=(NodeTerm(), *IN_A)), ""),
        (
            {"labels": {"cores": "9"}},
            wanting(required_nodes=(NodeTerm((Requirement("cores", "Gt", ("8",)),)),)),
            "",
        ),
        (
            {},
            wanting(
                required_nodes=(NodeTerm(match_fields=(Requirement("metadata.name", "NotIn", ("other",)),)),)
            ),
            "1 is outside its node selector or affinity",
        ),
        ({"allocatable": ROOM}, {"requests": {"cpu": 0.1, "memory": 100}}, ""),
        (
            {"allocatable": ROOM},
            {"requests": {"cpu": 0.1, "memory": 101}},
            "1 has too little unrequested memory",
        ),
        ({}, {"requests": {"cpu": 0.1, "nvidia.com/gpu": 1}}, "1 has too little unrequested nvidia.com/gpu"),
        ({"allocatable": {**ROOM, "pods": 0}}, {}, "1 is at the limit of pods"),
        ({"labels": {"zone": "b"}}, {"claims": ("data",)}, "1 is outside the topology of volume disk"),
        ({"labels": {"zone": "a"}}, {"claims": ("data",)}, ""),
    ],
)
def test_a_destination_must_be_able_to_take_the_pod(node, pod, expected):
    world = World(cool=(), breaker={"maxHotShare": 1})
    world.set(claims={"default/data": "disk"}, volumes={"disk": Volume(name="disk", required_nodes=IN_A)})
    world.add_node("other", **node)
    world.add_hog(**pod)
    assert complaint(world) == expected
    assert world.destinations() == ([] if expected else ["other"])


@pytest.mark.parametrize(
    ("report", "expected"),
    [({"at": NOW - 181}, "1 has no fresh report"), ({"admitBound": 4}, "1 has too little spare CPU")],
)
def test_a_destination_is_judged_by_its_own_fresh_report(report, expected):
    world = World()
    world.add_hog()
    world.report("cool", **report)
    assert complaint(world) == expected


def test_a_destination_is_not_filled_to_where_it_would_evict_whatever_it_admits():
    world = World()
    world.add_hog(load=19)
    world.report("cool", admitBound=50)
    assert complaint(world) == "1 would turn Hard"


def test_the_coolest_node_is_chosen_counting_pods_that_are_not_measured_yet():
    world = World(cool=("a", "b"))
    world.add_node("c", 2)
    world.add_hog()
    world.add_pod("arriving", "a", cpu=6, running_for=None)
    world.add_pod("arriving-too", "b", cpu=3, running_for=None)
    assert world.destinations() == ["c"]


def test_the_replacement_is_costed_as_its_victim_whatever_its_siblings_take():
    world = World()
    world.add_hog(load=4)
    world.add_pod("heavy", "home", 9, app="hog")  # its threads bound the hog's demand
    world.add_node("cool", 5)
    assert [(each.destination, each.demand) for each in world.plan().moves] == [("cool", 4)]


NEAR_DB = wanting(pod_affinity=(PodTerm("zone", app("db")),))
APART = "1 is barred by a pod anti-affinity"
SPREAD = wanting(spreads=(Spread("zone", 1, app("hog")),))


@pytest.mark.parametrize(
    ("pod", "resident", "expected"),
    [
        ({"cpu": 0.1}, {"cpu": 9.95}, "1 has too little unrequested cpu"),
        ({"host_ports": (("TCP", 80),)}, {"host_ports": (("TCP", 80),)}, "1 has its host port in use"),
        ({"host_ports": (("TCP", 80),)}, {"host_ports": (("UDP", 80),)}, ""),
        (NEAR_DB, {"app": "db"}, ""),
        (NEAR_DB, {"app": "db", "namespace": "elsewhere"}, "1 is outside its pod affinity"),
        (wanting(pod_affinity=(PodTerm("zone", app("hog")),)), {}, "1 is outside its pod affinity"),
        (wanting(pod_anti_affinity=(PodTerm("zone", app("db")),)), {"app": "db"}, APART),
        (wanting(pod_anti_affinity=(PodTerm("rack", app("db")),)), {"app": "db"}, ""),
        (wanting(pod_anti_affinity=(PodTerm("zone", app("hog")),)), {}, ""),
        (
            wanting(pod_anti_affinity=(PodTerm("zone", app("db"), (), ()),)),
            {"app": "db", "namespace": "x"},
            APART,
        ),
        ({}, wanting(pod_anti_affinity=(PodTerm("zone", app("hog")),)), APART),
        ({}, {"namespace": "x", **wanting(pod_anti_affinity=(PodTerm("zone", app("hog")),))}, ""),
        (SPREAD, {}, ""),
        (SPREAD, {"app": "hog"}, "1 is beyond its topology spread"),
        (wanting(spreads=(Spread("zone", 2, app("hog")),)), {"app": "hog"}, ""),
        (wanting(spreads=(Spread("rack", 1, app("hog")),)), {}, "1 is beyond its topology spread"),
    ],
)
def test_the_pods_already_there_must_allow_it(pod, resident, expected):
    world = World(cool=())
    world.add_node("hot", 20, labels={"zone": "a"})
    world.add_node("home", cordoned=True, labels={"zone": "b"})
    world.add_node("other", labels={"zone": "c"})
    world.add_pod("resident", "other", **resident)
    world.add_hog(**pod)
    assert complaint(world) == expected


@pytest.mark.parametrize(
    ("pod", "reason", "named"),
    [
        ({"has_resource_claims": True}, "unknown-constraint", "resourceClaims"),
        ({"claims": ("lost",)}, "unknown-constraint", "PersistentVolumeClaim lost"),
        (
            wanting(pod_affinity=(PodTerm("zone", (), (), app("x")),)),
            "unknown-constraint",
            "namespaceSelector",
        ),
        (wanting(node_selector=selector_for({"kubernetes.io/hostname": "hot"})), "pinned", "names one node"),
    ],
)
def test_a_constraint_that_cannot_be_met_or_evaluated_is_named_and_no_autoscaler_gets_past_it(
    pod, reason, named
):
    world = World(scaleUp=True)
    world.add_hog(**pod)
    assert named in world.blockers("hog")[reason]


def test_a_template_that_names_the_node_pins_the_pod():
    world, key = World(), "default/Deployment/hog"
    world.add_hog()
    world.set(workloads={key: Workload(key=key, replicas=2, node_name="hot")})
    assert world.blockers("hog").keys() == {"pinned"}


def two_sources(**pod):
    world = World()
    world.add_node("hot-too", 19)
    world.add_hog("first", **pod)
    world.add_hog("second", node="hot-too", **pod)
    return world


@pytest.mark.parametrize(
    "pod", [{"load": 6}, {"requests": {"cpu": 0.1, "memory": 2.0**35 + 1}}, {"host_ports": (("TCP", 80),)}]
)
def test_room_promised_to_one_victim_is_not_promised_to_the_next_in_this_pass_or_a_later_one(pod):
    world = two_sources(**pod)
    assert world.evict() == ["first"]
    world.wait(200)
    assert world.blockers("second", "hot-too").keys() == {"no-destination"}
    world.wait(100)  # no replacement came
    assert world.pods_to_move() == ["second"]


def test_a_promise_follows_the_replacement_until_it_has_warmed_up():
    world = two_sources(load=6)
    world.add_pod("idle", "home", 0.1, app="first")
    world.evict()
    world.add_replacement("first", "cool")
    world.background["hot"] = 0
    world.wait(10)
    world.add_node("hot", cordoned=True)
    assert world.pods_to_move() == []
    world.loads["first-new"] = 1
    assert (world.wait(100).concluded, world.pods_to_move()) == ([], [])
    world.wait(10)
    assert world.destinations() == ["cool"]


def test_a_workload_is_not_sent_back_to_the_node_that_just_evicted_it():
    world = World()
    world.add_hog()
    world.evict()
    world.add_replacement("hog", "cool", load=5)
    world.background["hot"] = 0
    world.wait(120)
    world.background["cool"] = 20
    world.wait(10)
    assert "1 just evicted its workload" in world.blockers("hog-new", "cool")["no-destination"]
    world.wait(170)
    assert world.destinations() == ["hot"]


@given(st.lists(st.floats(3, 12), min_size=1, max_size=8), st.lists(st.floats(0, 10), min_size=1, max_size=4))
def test_no_plan_takes_a_destination_past_its_admit_bound(hogs, cool):
    world = World(cool=(), topN=8)
    for index, load in enumerate(cool):
        world.add_node(f"cool-{index}", load)
    for index, load in enumerate(hogs):
        world.add_hog(f"hog-{index}", load)
    loads = dict(world.background)
    for intent in world.plan().moves:
        loads[intent.destination] += world.loads[intent.uid]
        assert loads[intent.destination] <= 10.005  # reports round each usage to a thousandth


def test_a_pod_that_tolerates_our_taint_causes_no_scale_up():
    world = World(scaleUp=True)
    world.add_hog(load=30, **wanting(tolerations=(Toleration(operator="Exists"),)))
    assert world.blockers("hog").keys() == {"no-destination"}
