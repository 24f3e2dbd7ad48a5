"""A starved pod gets its share back through its request, and loses that again afterwards."""

import pytest
from msgspec.structs import replace

from extender.policy.cluster.overview import describe_node
from extender.policy.cluster.workloads import rank_workloads
from extender.policy.model.constraints import Constraints
from extender.policy.model.pod import EVICT_ANNOTATION, Container, Owner
from extender.policy.model.quota import Quota
from extender.policy.model.selectors import selector_for
from extender.policy.model.workload import CpuAutoscaler
from extender.policy.relief.actions.boost import BOOST, Boost
from extender.policy.relief.planner import Plan
from extender.policy.relief.replacement import expected_replacement
from extender.present.steps import why_left_alone
from tests.support.thread_pools import Fleet
from tests.support.values import a_config, a_pod

WEB = "default/Deployment/web"


def starving(actions=("evict", "boost"), nodes=None, eviction=None, **web):
    """After a calm minute, a Job wants the whole node. A service that needs 1.5 is left with 0.44."""
    fleet = Fleet(nodes or {"hot": 4}, eviction={"actions": list(actions), **(eviction or {})})
    fleet.add("web", "hot", 1.5, **{"cpu": 0.125, **web})
    fleet.add("job", "hot", 0.1, 8, cpu=1, kind="Job")
    fleet.run(60).set_need("job", 8)
    return fleet


def why_not(fleet):
    (web,) = (each for each in fleet.run(45).plan().hard[0].candidates if each.pod.name == "web")
    assert fleet.resizes == []
    return "; ".join(map(str, web.in_place_blockers))


def test_a_victim_is_served_before_a_probe_could_fail_and_is_not_moved():
    fleet = starving(nodes={"hot": 4, "idle": 4}).run(20)
    assert (fleet.resizes, fleet.starved()) == ([("web", 0.9, 75)], {"job"})
    assert (fleet.run(900).moved(), len(fleet.resizes), fleet.ledger.of(Boost)[0].state) == ([], 1, "helped")


def test_one_contended_sample_is_not_enough():
    fleet = starving().run(5)
    fleet.set_need("job", 0.1)
    assert fleet.run(120).resizes == []


def test_the_request_is_put_back_five_minutes_after_the_last_contention():
    fleet = starving().run(60)
    for needs, seconds in ((0.1, 200), (8, 60), (0.1, 295)):
        fleet.set_need("job", needs)
        assert len(fleet.run(seconds).resizes) == 1
    assert (fleet.run(15).resizes[1][:2], fleet.ledger.of(Boost)) == (("web", 0.125), [])


def test_it_is_put_back_at_once_on_pause_and_when_boost_is_turned_off():
    paused, off = starving().run(60), starving().run(60)
    paused.known["paused"] = True
    config = off.cluster.config
    off.cluster.configure(replace(config, eviction=replace(config.eviction, actions=("evict",))), off.now)
    assert [[cpus for _, cpus, _ in each.run(120).resizes] for each in (paused, off)] == [[0.9, 0.125]] * 2


def test_a_request_that_someone_else_has_changed_is_theirs():
    fleet = starving().run(60)
    fleet.resize("web", app=2)
    fleet.set_need("job", 0.1)
    assert (fleet.run(600).pods["web"].cpu_request, fleet.ledger.of(Boost)) == (2, [])


def test_causes_and_destinations_go_by_the_original_request():
    fleet = starving().run(60)
    pods = {each.name: each for each in describe_node(fleet.cluster.nodes["hot"], fleet.now, 9).pods}
    assert (pods["default/web"].request, pods["default/web"].boost) == (0.125, pytest.approx(0.775))
    assert {each.workload: each.request for each in rank_workloads(fleet.cluster, fleet.now).causes}[
        WEB
    ] == 0.125
    assert expected_replacement(fleet.pods["web"], fleet.snapshot()).spec.requests == {"cpu": 0.125}


def test_a_guess_that_was_too_low_is_raised_again_and_the_first_request_is_kept():
    fleet = Fleet({"hot": 4}, eviction={"actions": ["boost"]})
    fleet.add("web", "hot", 2.2, cpu=0.125)
    fleet.add("job", "hot", 8, 8, cpu=1, kind="Job")
    assert (fleet.run(180).starved(), len(fleet.resizes) > 1) == ({"job"}, True)
    assert fleet.ledger.of(Boost)[0].containers["app"].original == 0.125


def test_the_hog_is_not_boosted_back_against_the_pod_that_was_boosted():
    fleet = Fleet({"hot": 1}, eviction={"actions": ["boost"]})
    fleet.add("web", "hot", 0.35, cpu=0.05)
    fleet.add("hog", "hot", 0.1, 4, cpu=0.55)
    fleet.run(60).set_need("hog", 4)
    assert ({name for name, _, _ in fleet.run(600).resizes}, fleet.starved()) == ({"web"}, {"hog"})


@pytest.mark.parametrize(
    ("web", "known", "why"),
    [
        ({"qos_class": "BestEffort", "cpu": 0}, {}, "no longer be BestEffort"),
        ({"has_pod_level_resources": True}, {}, "resources of the whole pod"),
        ({"containers": (Container("app", 0.125, restarts_on_resize=True),)}, {}, "would restart"),
        ({"annotations": {EVICT_ANNOTATION: "false"}}, {}, "opted-out"),
        ({"resizing": True}, {}, "being resized"),
        ({}, {"cpu_autoscalers": {WEB: CpuAutoscaler(WEB, "HorizontalPodAutoscaler", "h")}}, "Autoscaler h"),
        ({}, {"cpu_autoscalers": None}, "cannot be read"),
        ({}, {"can_resize": False}, "from 1.33"),
        (
            {},
            {"quotas": [Quota(namespace="default", name="q", hard={"cpu": 1.2}, used={"cpu": 1.125})]},
            "Quota q",
        ),
    ],
)
def test_where_a_boost_is_impossible_a_blocker_says_why(web, known, why):
    fleet = starving(**web)
    fleet.known = known
    assert why in why_not(fleet)


def test_a_namespace_that_is_out_of_scope_is_not_boosted_either():
    assert (
        why_not(starving(eviction={"scope": {"excludeNamespaces": ["default"]}}))
        == "namespace-scope (its namespace default is in eviction.scope.excludeNamespaces)"
    )


@pytest.mark.parametrize(("reserved", "raised_to"), [(2.2, 0.8), (2.7, None)])
def test_it_takes_only_unrequested_cpu_and_only_if_that_serves_it(reserved, raised_to):
    fleet = starving()
    fleet.add("idle", "hot", 0, cpu=reserved)
    if raised_to:
        assert (fleet.run(45).resizes[0][1], fleet.starved()) == (raised_to, {"job"})
    else:
        assert "the node's unrequested CPU" in why_not(fleet)


def test_it_stays_below_the_limit_so_that_the_pod_keeps_its_class():
    fleet = Fleet({"hot": 4}, eviction={"actions": ["boost"]})
    fleet.add("web", "hot", 0.9, cpu=0.1, cpu_limit=1)
    fleet.add("job", "hot", 0.1, 8, cpu=2.7, kind="Job")
    fleet.run(60).set_need("job", 8)
    assert fleet.run(30).resizes[0][1] == 0.999


def test_only_the_container_that_does_the_work_is_raised():
    containers = (Container("istio-proxy", 0.1), Container("app", 0.025))
    assert starving(containers=containers).run(20).ledger.of(Boost)[0].containers.keys() == {"app"}


def test_no_boost_starves_a_neighbour():
    fleet = starving()
    fleet.add("api", "hot", 0.7, cpu=0.3)
    assert "default/api would go short in its place" in why_not(fleet)


def test_against_cpu_that_goes_outside_pods_a_boost_is_no_use_and_the_victims_move():
    fleet = Fleet({"hot": 8, "idle": 8}, eviction={"actions": ["evict", "boost"]})
    for name in "abcdef":
        fleet.add(name, "hot", 1, cpu=1)
    fleet.run(60).outside["hot"] = 3.9
    assert (fleet.run(120).starved(), len(fleet.moves), fleet.resizes) == (set(), 2, [])


def test_a_victim_that_cannot_be_boosted_is_rescued():
    fleet = starving(nodes={"hot": 4, "idle": 4}, has_pod_level_resources=True)
    assert (fleet.run(60).moved(), fleet.starved()) == (["web"], {"job"})


def test_a_cause_that_can_move_still_does():
    fleet = Fleet({"hot": 4, "idle": 16}, eviction={"actions": ["evict", "boost"]})
    fleet.add("web", "hot", 1.5, cpu=0.125)
    fleet.add("hog", "hot", 0.1, 8, cpu=1)
    fleet.run(60).set_need("hog", 4)
    assert (fleet.run(60).moved(), len(fleet.resizes), fleet.starved()) == (["hog"], 1, set())


def test_a_dry_run_and_explain_say_that_a_boost_would_have_helped():
    fleet = starving(actions=["evict"]).run(45)
    assert Plan(fleet.snapshot(), fleet.now).examine("hot").would_help == ("boost",)
    fleet.known["dry_run"] = True
    assert "boost would have helped, but is not in eviction.actions" in why_left_alone(
        fleet.plan().examine("hot")
    )


def test_an_autoscaler_of_the_resource_that_owns_the_deployment_counts():
    fleet, key = starving(), "default/Collector/traces"
    fleet.add_deployment("web", 3, controller="Collector")
    fleet.known["cpu_autoscalers"] = {key: CpuAutoscaler(key, "HorizontalPodAutoscaler", "traces")}
    assert fleet.run(45).resizes == []


@pytest.mark.parametrize("change", ["autoscaler", "scope"])
def test_a_boost_ends_when_it_would_no_longer_be_given(change):
    fleet = starving().run(60)
    assert fleet.pods["web"].cpu_request > 0.125
    if change == "autoscaler":
        fleet.known["cpu_autoscalers"] = {WEB: CpuAutoscaler(WEB, "HorizontalPodAutoscaler", "web")}
    else:
        eviction = {"actions": ["boost"], "scope": {"excludeNamespaces": ["default"]}}
        fleet.cluster.configure(a_config(eviction=eviction), fleet.now)
    assert fleet.run(60).pods["web"].cpu_request == 0.125


def test_a_boosted_pod_that_runs_away_loses_its_boost():
    fleet = Fleet({"hot": 4}, eviction={"actions": ["boost"]})
    fleet.add("web", "hot", 1.5, cpu=0.125)
    fleet.add("api", "hot", 0.2, cpu=0.2)
    fleet.add("job", "hot", 0.1, 8, cpu=1, kind="Job")
    fleet.run(60).set_need("job", 8)
    fleet.run(60).set_need("job", 0.0)
    fleet.set_need("api", 1.2)
    assert fleet.run(120).pods["web"].cpu_request > 0.125
    fleet.set_need("web", 32)
    assert (fleet.run(120).pods["web"].cpu_request, fleet.starved()) == (0.125, {"web"})


def test_a_cause_that_a_boost_has_squeezed_is_not_taken_to_need_less():
    fleet = Fleet({"hot": 8}, eviction={"actions": ["boost"]})
    fleet.add("hog", "hot", 1, cpu=1)
    fleet.add("web", "hot", 3, cpu=0.1)
    fleet.run(60).set_need("hog", 9)

    def hog():
        (pool,) = fleet.cluster.nodes["hot"].judged_pools(fleet.now)
        return pool.findings["hog"]

    fleet.run(10)
    before = hog()
    fleet.run(40)
    assert hog().usage < 0.8 * before.usage
    assert hog().demand.cpus == before.demand.cpus


def beside_a_service(job_priority):
    """A service that requests 2 CPUs gets the 6.5 that it needs, and a Job wants 4 of the 8."""
    fleet = Fleet({"hot": 8}, eviction={"actions": ["boost"]})
    fleet.add("service", "hot", 6.5, cpu=2)
    fleet.add("job", "hot", 0.1, 4, cpu=0.4, kind="Job", priority=job_priority)
    fleet.run(60).set_need("job", 4)
    return fleet.run(150)


@pytest.mark.parametrize("job_priority", [-10, 0, 10])
def test_no_boost_makes_a_served_cause_starve(job_priority):
    fleet = beside_a_service(job_priority)
    assert (fleet.resizes, fleet.starved()) == ([], {"job"})


def test_no_boost_takes_from_a_pod_of_higher_priority():
    assert "default/job would go short in its place" in why_not(starving(priority=-1))


def test_a_boost_that_made_a_neighbour_starve_is_put_back_and_not_tried_again_for_an_hour():
    fleet = Fleet({"hot": 4}, eviction={"actions": ["boost"]})
    fleet.add("web", "hot", 0.5, cpu=0.125)
    fleet.add("api", "hot", 0.68, cpu=0.25)
    fleet.add("job", "hot", 0.1, 8, cpu=1, kind="Job")
    fleet.run(60).set_need("job", 8)
    assert (len(fleet.run(60).resizes), fleet.starved()) == (1, {"job"})
    fleet.set_need("web", 3)  # far more than was predicted
    assert fleet.run(10).pods["web"].cpu_request == 0.125
    assert fleet.ledger.of(Boost)[0].recalled == "it made a neighbour starve"
    fleet.set_need("web", 0.5)
    assert (fleet.run(3500).pods["web"].cpu_request, fleet.starved()) == (0.125, {"job", "web"})
    assert fleet.run(200).starved() == {"job"}


@pytest.mark.parametrize(
    ("waiting", "gives_way"),
    [
        ({"cpu": 2.5}, True),
        ({"cpu": 3}, False),
        ({"cpu": 2.5, "constraints": Constraints(node_selector=selector_for({"pool": "gpu"}))}, False),
    ],
)
def test_a_boost_gives_way_to_a_pod_that_would_fit_without_it(waiting, gives_way):
    fleet = starving().run(60)
    fleet.cluster.set_pod(a_pod("waiting", unschedulable=True, **waiting), fleet.now)
    assert (fleet.run(10).pods["web"].cpu_request == 0.125) == gives_way
    assert len(fleet.run(100).resizes) == 1 + gives_way


def quota_with(room):
    return [Quota(namespace="default", name="q", hard={"cpu": 10}, used={"cpu": 10 - room})]


def test_a_boost_leaves_room_in_the_quota_for_a_pod_like_the_largest():
    fleet = starving()
    fleet.known["quotas"] = quota_with(1.7)
    assert fleet.run(20).resizes[0][1] == 0.825


@pytest.mark.parametrize(
    ("room", "refused_ago", "gives_way"), [(1, None, False), (0.9, None, True), (1, 0, True), (1, 600, False)]
)
def test_a_boost_gives_way_when_its_quota_is_needed(room, refused_ago, gives_way):
    fleet = starving().run(60)
    fleet.known["quotas"] = quota_with(room)
    if refused_ago is not None:
        fleet.known["quota_refusals"] = {"default": fleet.now - refused_ago}
    assert (fleet.run(10).pods["web"].cpu_request == 0.125) == gives_way


def test_the_containers_are_raised_past_an_init_container_and_only_the_real_rise_counts():
    fleet = Fleet({"hot": 8}, eviction={"actions": ["boost"]})
    fleet.add("web", "hot", 3, cpu=1, init_cpu_request=1, containers=(Container("app", 0.1),))
    fleet.add("job", "hot", 0.1, 16, cpu=3, kind="Job")
    fleet.run(60).set_need("job", 16)
    assert fleet.run(30).starved() == {"job"}
    web, (boost,) = fleet.pods["web"], fleet.ledger.of(Boost)
    assert (
        (boost.request, boost.boosted_request) == (1, web.cpu_request) == (1, boost.containers["app"].wanted)
    )
    assert fleet.cluster.moves.boost_of(web) == pytest.approx(web.cpu_request - 1)
    assert f"the pod's goes from 1 to {web.cpu_request:g}" in BOOST.detail(boost)
    assert expected_replacement(web, fleet.snapshot()).spec.requests == {"cpu": 1}


@pytest.mark.parametrize(
    ("owner", "target", "sets_cpu_of", "seen"),
    [
        (Owner("ReplicationController", "web-12"), "DeploymentConfig/web", {}, True),
        (Owner("ReplicationController", "web-12"), "DeploymentConfig/other", {}, False),
        (Owner("ReplicaSet", "web-1"), "ReplicaSet/web-1", {}, True),
        (Owner("PodSet", "web", group="example.com"), "NodePool/brokers", {}, True),
        (Owner("PodSet", "web", group="example.com"), "Deployment/other", {}, False),
        (Owner("ReplicaSet", "web-1"), "NodePool/brokers", {}, False),
        (Owner("ReplicaSet", "web-1"), "Deployment/web", {"*": True, "app": False}, False),
        (Owner("ReplicaSet", "web-1"), "Deployment/web", {"*": False, "app": True}, True),
    ],
)
def test_an_autoscaler_is_traced_to_its_pods(owner, target, sets_cpu_of, seen):
    fleet, key = starving(owner=owner), f"default/{target}"
    fleet.known["cpu_autoscalers"] = {key: CpuAutoscaler(key, "Autoscaler", "a", sets_cpu_of)}
    assert bool(fleet.snapshot().objects.autoscaler_of(fleet.pods["web"])) == seen


def test_a_pod_that_waits_for_its_volume_takes_no_boost_away():
    fleet = starving().run(60)
    fleet.cluster.set_pod(a_pod("waiting", unschedulable=True, cpu=2.5, claims=("missing",)), fleet.now)
    assert len(fleet.run(300).resizes) == 1


def test_no_boost_is_given_that_would_have_to_give_way_at_once():
    fleet = starving()
    fleet.cluster.set_pod(a_pod("waiting", unschedulable=True, cpu=2.8), fleet.now)
    assert "the node's unrequested CPU" in why_not(fleet)


@pytest.mark.parametrize(("priority", "other_cpus", "boosted"), [(1, 4, False), (0, 4, True), (1, 8, True)])
def test_room_is_kept_for_a_pod_that_would_otherwise_preempt(priority, other_cpus, boosted):
    fleet = starving(["boost"], {"hot": 4, "other": other_cpus})
    fleet.add("important", "other", 0.1, cpu=2.8, priority=priority)
    assert bool(fleet.run(45).resizes) == boosted


def test_a_boost_is_put_back_for_a_neighbour_that_grows_and_would_be_served_without_it():
    fleet = starving(["boost"])
    fleet.add("api", "hot", 0.1, cpu=0.25, has_pod_level_resources=True)
    assert fleet.run(60).pods["web"].cpu_request > 0.125
    fleet.set_need("api", 0.68)
    assert fleet.run(60).starved() == {"job", "web"}
