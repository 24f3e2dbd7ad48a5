import pytest

from extender.adapters.kube.ledger import set_paused
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.pods import PODS
from extender.policy.relief.signals import TAINT_KEY
from extender.sandbox.children import wait_for
from tests.support.evicting import HotCluster, quick_config
from tests.support.extender import Extender
from tests.support.inspecting import ANY_AGE, add_varied_nodes, backdate_report, inspect, inspect_json, words


def blockers(part):
    return [blocker["reason"] for blocker in part["blockers"]]


def test_a_hard_node_shows_its_victim_and_every_blocker_of_the_others(cluster):
    add_varied_nodes(cluster)
    eviction = inspect_json(cluster, "explain", "node", "contended", config=ANY_AGE)["eviction"]
    assert [
        (candidate["pod"], candidate["evict"], blockers(candidate)) for candidate in eviction["candidates"]
    ] == [
        ("default/bare", False, ["bare-pod", "no-destination"]),
        ("default/web-0", True, []),
        ("default/logs", False, ["daemonset"]),
    ]
    page = words(inspect(cluster, "explain", "node", "contended", config=ANY_AGE).stdout)
    for phrase in (
        "Node contended is Hard",
        "refused: the node had hard CPU pressure",
        "would evict default/web-0",
        "evict; throttled has room",
        "not running, so nothing is really evicted",
        "no serve is running",
        "bare-pod run it from a Deployment",
    ):
        assert phrase in page

    set_paused(cluster.client, True)
    assert "no eviction: paused" in inspect(cluster, "explain", "node", "contended").stdout


def test_nobody_is_advised_to_lift_the_protections_of_a_daemonsets_pod(cluster):
    cluster.add_node("node")
    volumes = [{"name": "host", "hostPath": {"path": "/var/log"}}]

    def page_with(name, owner):
        cluster.add_pod(name, running_for=600, nodeName="node", owner=owner, volumes=volumes)
        cluster.report("node", 1)
        return words(inspect(cluster, "explain", "pod", f"default/{name}").stdout)

    assert "turn eviction.protect.hostPath off" in page_with("web", "ReplicaSet/web")
    page = page_with("logs", "DaemonSet/logs")
    assert "host-path" in page
    assert "turn eviction.protect.hostPath off" not in page


def test_nodes_that_are_calm_unknown_or_cordoned_are_explained_too(cluster):
    add_varied_nodes(cluster)
    cluster.client.patch(NODES.path("busy"), {"spec": {"unschedulable": True}})
    pages = {
        name: words(inspect(cluster, "explain", "node", name).stdout) for name in ("calm", "silent", "busy")
    }
    assert "passes and ranks 2 of 3" in pages["calm"]
    assert "no eviction: not-hard" in pages["calm"]
    assert "counts as an average node" in pages["silent"]
    assert "no eviction: the node is Unknown" in pages["silent"]
    assert "not offered by the scheduler (cordoned)" in pages["busy"]


def test_a_calm_report_is_not_stale_at_an_age_at_which_a_hot_one_is(cluster):
    add_varied_nodes(cluster)
    for name, expected in (("calm", ["not-hard"]), ("contended", ["stale-report"])):
        backdate_report(cluster, name, 65)
        assert (
            blockers(inspect_json(cluster, "explain", "node", name, config=ANY_AGE)["eviction"]) == expected
        )


def add_node_with_bounds(cluster, load, level, soft=8, hard=14.4, usage=8, **spec):
    """With its bounds in the report, as our producers write it."""
    cluster.add_node("a", **spec)
    bounds = {"admitBound": soft, "lowerBound": soft, "upperBound": hard}
    cluster.report("a", load, usage=min(load, usage), level=level, **bounds)


@pytest.mark.parametrize(
    ("report", "load", "expected"),
    [
        ((17, "Hard"), {}, ("Hard", 8, 14.4, 1, 1)),
        ((17, "Hard"), {"upperBoundRatio": 3}, ("Soft", 8, 24, 1, 0)),
        ((17, "Hard"), {"lowerBoundRatio": 2.5, "upperBoundRatio": 3}, ("Normal", 20, 24, 0, 0)),
        ((7, "Normal"), {"lowerBoundRatio": 0.5, "upperBoundRatio": 0.75}, ("Hard", 4, 6, 1, 1)),
        ((17, "Normal"), {}, ("Normal", 8, 14.4, 0, 0)),  # a spike
        ((10, "Hard", 8, 8.4), {}, ("Hard", 8, 8.4, 1, 1)),  # an overload that has lasted
        ((10, "Hard", 8, 8.4), {"hardAfter": "0s"}, ("Soft", 8, 14.4, 1, 0)),
        ((7.4, "Hard", 6.4, 7.2), {}, ("Hard", 6.4, 7.2, 1, 1)),  # use only
        ((7.4, "Hard", 6.4, 7.2), {"useOnly": {"upperBoundShare": 0.95}}, ("Soft", 6.4, 7.6, 1, 0)),
    ],
)
def test_a_given_config_sets_the_bounds_and_the_level_everywhere(cluster, report, load, expected):
    add_node_with_bounds(cluster, *report)
    explained = inspect_json(cluster, "explain", "node", "a", config={"load": load})
    (pool,), (ranked,) = explained["node"]["pools"], explained["placement"]["ranking"]
    keys = ("level", "softBound", "hardBound", "softOverRatio", "hardOverRatio")
    assert tuple(pool[key] for key in keys) == pytest.approx(expected)
    assert ranked["admitBound"] == pytest.approx(expected[1])
    assert ("not-hard" in blockers(explained["eviction"])) == (expected[0] != "Hard")


def test_a_given_config_undoes_the_taint_and_the_refusal_that_the_old_bounds_caused(cluster):
    add_node_with_bounds(
        cluster, 6, "Hard", 4, 5, usage=5.9, taints=[{"key": TAINT_KEY, "effect": "NoSchedule"}]
    )
    cluster.add_pod("web")
    assert inspect_json(cluster, "explain", "pod", "default/web")["placement"]["notOffered"]
    # Under the new bound, but by less than the hysteresis.
    config = {"load": {"lowerBoundRatio": 0.8}}
    placement = inspect_json(cluster, "explain", "pod", "default/web", config=config)["placement"]
    assert (placement["outcome"], placement["pick"]) == ("passed", "a")


@pytest.mark.parametrize(("age", "stale"), [(60, False), (120, True)])
def test_a_calm_node_that_a_given_config_makes_hard_is_stale_only_if_it_is_late(cluster, age, stale):
    add_node_with_bounds(cluster, 7, "Normal")
    backdate_report(cluster, "a", age)
    config = {"load": {"lowerBoundRatio": 0.5, "upperBoundRatio": 0.75}}
    explained = inspect_json(cluster, "explain", "node", "a", config=config)
    assert explained["node"]["ageSeconds"] >= age - 1
    assert ("stale-report" in blockers(explained["eviction"])) == stale


def test_the_terms_of_each_score_add_up(cluster):
    for name, load in {"idle": 1, "busy": 6.8}.items():
        cluster.add_node(name)
        cluster.report(name, load)
    cluster.add_pod("reservation", node="idle", cpu="4", running_for=600)
    cluster.add_pod("web")
    ranking = inspect_json(cluster, "explain", "pod", "default/web")["placement"]["ranking"]
    assert [(sum(row["terms"].values()), row["raw"], row["score"]) for row in ranking] == [
        (120, 120, 4),
        (180, 180, 0),
    ]
    page = words(inspect(cluster, "explain", "pod", "default/web").stdout)
    assert "120 = 100 base + 20 scheduler" in page
    assert "180 = 100 base + 80 load" in page


def test_a_pods_cost_names_where_it_came_from(cluster):
    add_varied_nodes(cluster)
    cluster.add_pod("sibling", owner="ReplicaSet/web")
    cluster.add_pod("stranger", cpu="2")
    cluster.add_pod("modest", cpu=None)
    for name, phrase in {
        "sibling": "Expected demand 3.00 CPUs: the mean of 2 measured pods",
        "stranger": "Expected demand 2.00 CPUs: its CPU request",
        "modest": "Expected demand 0.25 CPUs: placement.defaultCost",
        "logs": "so none is refused",
        "bare": "no-destination add a larger node",
    }.items():
        assert phrase in words(inspect(cluster, "explain", "pod", f"default/{name}").stdout)


def test_a_pod_that_fits_nowhere_or_is_not_measured_gets_an_answer(cluster):
    add_varied_nodes(cluster)
    cluster.add_pod("huge", cpu="100")
    cluster.add_pod("unseen", node="silent", running_for=900)
    assert "Not offered 5 short of cpu" in words(inspect(cluster, "explain", "pod", "default/huge").stdout)
    (unseen,) = inspect_json(cluster, "explain", "pod", "default/unseen")["eviction"]["candidates"]
    assert (unseen["load"], blockers(unseen)) == (None, ["bare-pod", "min-pod-age"])


def test_the_ranking_is_the_one_that_serve_answers_with_the_config_in_force_there(cluster):
    add_varied_nodes(cluster)
    cluster.add_pod("new", owner="ReplicaSet/web")
    serve = Extender(cluster, config={"scoring": {"reverse": False, "maxPriority": 50}})
    wait_for("the heartbeat", lambda: inspect_json(cluster, "top")["config"].startswith("in force in serve-"))
    placement = inspect_json(cluster, "explain", "pod", "default/new")["placement"]
    explained = {row["node"]: row["score"] for row in placement["ranking"] if row["verdict"] == "passed"}

    pod = cluster.client.get(PODS.path("new", "default"))
    passed = serve.passed(pod, [node.name for node in NODES.list(cluster.client)])
    assert explained == serve.scores(pod, passed)
    assert explained[placement["pick"]] == 50


def test_the_victim_is_the_one_that_evict_picks_and_hotter_nodes_spend_the_budget_first(cluster):
    hot = HotCluster(cluster, nodes=("hotter", "hot", "cool-1", "cool-2", "cool-3"))
    for node, background in (("hotter", 20), ("hot", 12)):
        hot.background[node] = background
        hot.add_hog(f"on-{node}", 5, node=node)
        hot.wait_for_report(node, background + 5)
    config = quick_config(budgets={"cluster": 1})
    assert blockers(inspect_json(cluster, "explain", "node", "hot", config=config)["eviction"]) == [
        "cluster-budget"
    ]

    hot.start_evict("--dry-run", budgets={"cluster": 1})
    hot.wait_for_event("CPUPressureDryRun", "default/on-hotter")
    eviction = inspect_json(cluster, "explain", "node", "hotter", config=config)["eviction"]
    assert [candidate["pod"] for candidate in eviction["candidates"] if candidate["evict"]] == [
        "default/on-hotter"
    ]
    assert [(move["pod"], move["state"]) for move in eviction["history"]] == [
        ("default/on-hotter", "rehearsed")
    ]
    assert eviction["evictor"] == "dry-run"
    assert "ago: only a dry run, so the pod stayed" in inspect(cluster, "explain", "node", "hotter").stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("node", "workr-1"), "there is no node 'workr-1'; did you mean worker-1?"),
        (("pod", "default/gone"), "there is no pod 'default/gone'"),
        (("-o", "json", "node", "x"), "there is no node 'x'"),
        (("pod", "web"), "'web' is not NAMESPACE/NAME"),
        (("pod", "default/"), "'default/' is not NAMESPACE/NAME"),
    ],
)
def test_a_wrong_name_is_said_to_be_wrong(cluster, arguments, complaint):
    cluster.add_node("worker-1")
    result = inspect(cluster, "explain", *arguments)
    assert result.exit_code != 0
    assert complaint in result.stderr
