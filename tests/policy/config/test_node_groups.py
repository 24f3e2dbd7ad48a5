import pytest

from extender.errors import ConfigError
from extender.policy.config.document import from_document, to_document
from extender.policy.config.grouping import Grouping
from extender.policy.model.constraints import Constraints, Toleration
from extender.policy.model.node import Condition, Taint
from extender.policy.relief.blockers import moment
from extender.policy.relief.planner import Plan
from extender.policy.relief.signals import TAINT_KEY, plan_signals
from tests.support.placing import Scene
from tests.support.planning import World
from tests.support.values import NOW, a_config, a_node, a_pod, changed

WINDOWS = {"kubernetes.io/os": "windows"}


def group(name, **keys):
    return {"name": name, "selector": {"group": name}, **keys}


def shortage_on(loads, **config):
    """A node's group is its name, less any digit."""
    scene = Scene(loads, **config)
    for name in loads:
        scene.cluster.set_node(a_node(name, labels={"group": name.rstrip("0123456789")}), NOW)
    return scene


def world_of(*groups, mode=None, **eviction):
    world = World(config={"nodeGroups": list(groups), "mode": mode}, **eviction)
    world.add_node("hot", 20, labels={"group": "pilot"})
    world.add_hog()
    return world


def test_a_group_inherits_what_it_does_not_set_and_can_be_written_and_read_back():
    config = a_config(
        load={"ringSize": 4},
        eviction={"protect": {"jobs": False}},
        nodeGroups=[
            group(
                "batch",
                load={"upperBoundRatio": 3, "hardAfter": "2m"},
                eviction={"protect": {"emptyDir": True}},
            )
        ],
    )
    own = Grouping(config).rules_for({"group": "batch"}).config
    assert (own.load.ring_size, own.load.upper_bound_ratio, own.load.hard_after) == (4, 3, 120)
    assert (own.eviction.protect.jobs, own.eviction.protect.empty_dir) == (False, True)
    assert from_document(to_document(config)) == config


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"name": "a"}, "nodeGroups is .*; allowed: a list"),
        ([{"name": "a"}], r"nodeGroups\[0\] is .* a name and a selector"),
        ([{"name": "a", "selector": None}], r"nodeGroups\[0\].selector is blank.* write \{\}"),
        (None, r"nodeGroups is blank.* write \[\]"),
        (
            [group("a"), group("b", eviction={"scope": {"namespaces": None}})],
            r"nodeGroups\[1\].eviction.scope.namespaces is blank",
        ),
        ([group("a", eviction=None)], r"nodeGroups\[0\].eviction is blank"),
        ([group("a"), group("a")], "2 entries named 'a'"),
        ([group("a", selector={"spot": True})], r"nodeGroups\[0\].selector is .* strings"),
        ([group("a", mode="on")], "one of evict, observe, shadow, steer"),
        ([group("a", scoring={})], r"unknown key nodeGroups\[0\].scoring"),
        ([group("a", eviction={"budgets": {}})], "eviction.budgets is not a key that a node group can set"),
        (
            [group("a"), group("b", load={"lowerBoundRatio": 2})],
            r"nodeGroups\[1\].load.lowerBoundRatio is 2; allowed: at most",
        ),
    ],
)
def test_a_mistake_in_a_group_is_named(groups, message):
    with pytest.raises(ConfigError, match=message):
        a_config(nodeGroups=groups)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({}, ("", "shadow")),
        ({"group": "pilot", "zone": "a"}, ("pilot", "evict")),
        ({"zone": "a"}, ("zone", "shadow")),
        ({"group": "off"}, ("off", "unmanaged")),
        (WINDOWS, ("", "unmanaged")),
        ({"type": "virtual-kubelet", "zone": "a"}, ("zone", "unmanaged")),
        ({**WINDOWS, "group": "windows"}, ("windows", "shadow")),
    ],
)
def test_the_first_match_gives_a_node_its_group_and_mode(labels, expected):
    groups = [
        group("pilot", mode="evict"),
        group("off", managed=False, mode="evict"),
        group("windows", managed=True),
        group("zone", selector={"zone": "a"}),
    ]
    rules = Grouping(a_config(mode="shadow", nodeGroups=groups)).rules_for(labels)
    assert (rules.group, rules.mode.text) == expected


def test_bounds_follow_a_nodes_labels_and_a_reload():
    scene = shortage_on(
        {"batch": 12, "web": 12, "calm": 1}, nodeGroups=[group("batch", load={"lowerBoundRatio": 1.5})]
    )
    assert scene.passed() == ["batch", "calm"]
    scene.cluster.set_node(a_node("web", labels={"group": "batch"}), NOW)
    assert scene.passed() == ["batch", "web", "calm"]
    scene.cluster.configure(a_config(), NOW)
    assert scene.passed() == ["calm"]


@pytest.mark.parametrize("rest", [{"managed": False}, {"mode": "observe"}, {"mode": "shadow"}])
@pytest.mark.parametrize("reverse", [True, False])
def test_nodes_outside_a_pilot_pass_and_tie_with_its_best(rest, reverse):
    loads = {"pilot1": 6, "pilot2": 8, "pilot3": 30, "rest1": 0, "rest2": 30, "rest3": None}
    shortlist = {"shortlist": {"aboveNodes": 0, "size": 1}}
    scene = shortage_on(
        loads, nodeGroups=[group("rest", **rest)], scoring={"reverse": reverse}, placement=shortlist
    )
    filtering, passed = scene.filter(), scene.passed()
    assert passed == ["pilot1", "pilot2", "rest1", "rest2", "rest3"]
    assert filtering.ranking.withheld.keys() == ({"rest2"} if rest.get("mode") == "shadow" else set())
    scores = scene.scores(names=passed)
    best, worse = ("pilot1", "pilot2") if reverse else ("pilot2", "pilot1")
    assert scores[best] == scores["rest1"] == scores["rest2"] == scores["rest3"] > scores[worse]


def test_a_pilot_whose_nodes_are_all_calm_takes_no_side():
    loads = {"pilot1": 4.5, "pilot2": 5.5, "pilot3": 6.8, "rest1": 4.5, "rest2": 6.8}
    assert len(set(shortage_on(loads, nodeGroups=[group("rest", managed=False)]).scores().values())) == 1


def test_a_lone_unmanaged_node_does_not_get_every_pod_when_ours_are_merely_full():
    scene = shortage_on(
        {"web1": 10.2, "web2": 10.2, "web3": 10.2, "db": 25}, nodeGroups=[group("db", managed=False)]
    )
    scene.report("web3", 30, level="Hard")
    assert scene.passed() == ["web1", "web2", "db"]


def test_what_the_file_says_outranks_a_default_that_a_groups_key_implies():
    own = {"load": {"upperBoundRatio": 3}, "eviction": {"victimOrder": "highest-load"}}
    (batch,) = a_config(
        load={"hardAfter": "2m"}, eviction={"coolDown": "30m"}, nodeGroups=[group("a", **own)]
    ).node_groups
    assert (batch.load.hard_after, batch.eviction.cool_down, batch.eviction.top_n) == (120, 1800, 1)


def test_placement_has_a_scope_by_label():
    scene = Scene(
        {"hot": 30, "calm": 1}, placement={"labels": {"app": "web"}, "excludeLabels": {"canary": "yes"}}
    )
    labels = ({"app": "web"}, {"app": "db"}, {"app": "web", "canary": "yes"})
    assert [scene.filter(a_pod("new", labels=each)).outcome for each in labels] == [
        "passed",
        *["out-of-scope"] * 2,
    ]


@pytest.mark.parametrize(
    ("mode", "own", "evicts", "signals"),
    [
        (None, {}, True, True),
        ("observe", {}, False, False),
        ("shadow", {}, False, False),
        ("steer", {}, False, True),
        ("observe", {"mode": "evict"}, True, True),
        ("evict", {"mode": "steer"}, False, True),
        ("evict", {"managed": False}, False, False),
    ],
)
def test_the_mode_says_how_far_we_go_on_a_node(mode, own, evicts, signals):
    world = world_of(group("pilot", **own), mode=mode, taint={"effect": "NoSchedule", "maxShare": 1})
    assert world.pods_to_move() == ["hog"] * evicts
    assert [each.reason for each in Plan(world.snapshot, NOW).examine("hot").blockers] == ["mode"] * (
        not evicts
    )
    planned = plan_signals(world.snapshot, NOW)
    assert ("hot" in planned.taints, "hot" in planned.conditions) == (signals, signals)
    world.set(dry_run=True)
    assert world.pods_to_move() == ["hog"] * own.get("managed", True)


def test_the_more_cautious_of_a_mode_and_a_released_key_wins():
    assert world_of(
        group("pilot", mode="evict", eviction={"enabled": True}), enabled=False
    ).blockers().keys() == {"disabled"}
    assert not Grouping(
        a_config(mode="evict", placement={"shadow": True}, nodeGroups=[group("a", mode="steer")])
    ).steers
    assert not Grouping(a_config(mode="shadow", placement={"shadow": False})).steers


def test_a_node_that_is_no_longer_ours_loses_our_condition():
    world = world_of(group("pilot", managed=False))
    world.add_node("hot", 20, labels={"group": "pilot"}, conditions={"CPUPressure": Condition("True")})
    assert plan_signals(world.snapshot, NOW).released == ("hot",)


def test_an_unmanaged_node_is_no_destination():
    world = world_of(group("rest", managed=False))
    world.add_node("cool", labels={"group": "rest"})
    assert "1 is unmanaged" in world.blockers("hog")["no-destination"]


def test_a_group_has_protections_and_a_cool_down_of_its_own_which_the_ledger_outlasts():
    assert world_of(group("pilot", eviction={"minPodAge": "2h"})).blockers("hog").keys() == {"min-pod-age"}
    world = world_of(group("pilot", eviction={"coolDown": "1h"}))
    world.evict()
    world.add_hog("next")
    world.wait(301)
    world.wait(3000)
    assert world.blockers().keys() == {"cool-down"}
    assert f"until {moment(world.now + 299)}" in world.blockers()["cool-down"]


@pytest.mark.parametrize("ours", [(), (Taint(TAINT_KEY, "NoSchedule"),)])
def test_the_breaker_counts_the_nodes_that_the_pod_could_go_to(ours):
    world = World()
    world.add_hog("web")
    world.add_hog("batch", constraints=Constraints(tolerations=(Toleration("batch", "Exists"),)))
    for index in range(8):
        world.add_node(f"batch-{index}", 12, taints=(Taint("batch", "NoSchedule"), *ours))
    assert world.pods_to_move() == ["web"]
    assert "9 of 11 nodes are Soft or Hard in the cluster, and" in world.blockers("batch")["circuit-breaker"]


def test_an_entry_is_a_group_for_the_breaker_and_the_label_groups_the_rest():
    world = World(cool="abcdefghijkl", config={"nodeGroups": [group("web")]}, nodeGroupLabel="type")
    world.add_hog()
    for index in range(4):
        world.add_node(f"same-{index}", 12, labels={"type": "large"})
    world.add_node("hot", 20, labels={"type": "large"})
    assert "5 of 5 nodes are Soft or Hard in type=large" in world.blockers()["circuit-breaker"]
    world.add_node("hot", 20, labels={"type": "large", "group": "web"})
    assert world.pods_to_move() == ["hog"]


@pytest.mark.parametrize(("effect", "counts"), [("PreferNoSchedule", [2, 1, 0]), ("NoSchedule", [1, 1, 0])])
def test_a_hard_node_gets_more_soft_taints_than_a_warm_one(effect, counts):
    world = World(taint={"effect": effect, "maxShare": 1})
    world.add_node("warm", 12)
    signals = plan_signals(world.snapshot, NOW)
    assert [len(signals.taints_of(name)) for name in ("hot", "warm", "cool")] == counts


def test_under_the_cap_a_warm_node_gives_its_soft_taint_up_to_a_hard_one():
    world = World(taint={"effect": "PreferNoSchedule", "maxShare": 0.25})
    world.add_node("warm", 12, taints=(Taint(TAINT_KEY, "PreferNoSchedule"),))
    assert plan_signals(world.snapshot, NOW).taints.keys() == {"hot"}


@pytest.mark.parametrize(
    ("fields", "pool"),
    [
        ({}, "share"),
        ({"qos_class": "BestEffort"}, "reclaim"),
        ({"priority": -10}, "reclaim"),
        ({"qos_class": "BestEffort", "priority": 2_000_000_000}, "share"),
        ({"qos_class": "BestEffort", "pool": "own"}, "own"),
    ],
)
def test_fillers_are_in_the_reclaim_pool(fields, pool):
    config = a_config(load={"reclaim": {"qosClasses": ["BestEffort"], "maxPriority": -10}})
    assert changed(a_pod("new"), **fields).pool_under(config.load) == pool
