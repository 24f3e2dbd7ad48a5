import pytest

from extender.policy.model.constraints import Constraints, Toleration
from extender.policy.model.node import Taint
from extender.policy.model.pod import EVICT_ANNOTATION, MIRROR_ANNOTATION, Owner
from extender.policy.model.selectors import NodeTerm, Requirement
from extender.policy.model.volume import Volume
from extender.policy.model.workload import Workload
from extender.policy.relief.signals import TAINT_KEY
from tests.support.planning import World
from tests.support.values import NOW

KEY = "default/Deployment/hog"
BARE = {"app": None}
JOB = {"owner": Owner("Job", "hog")}
EMPTY_DIR = {"volume_kinds": frozenset({"emptyDir"})}


def annotated(key, value):
    return {"annotations": {key: value}}


def labelled(key, value):
    return {"labels": {"app": "hog", key: value}}


def owned_by(kind, group=""):
    return {"owner": Owner(kind, "hog", group=group)}


def vouch(kind):
    return {"replacingKinds": [kind]}


def blockers(pod, config=None, opt_in=False, **snapshot):
    world = World(**config or {})
    volumes = {"l": Volume(name="l", local=True), "h": Volume(name="h", host_path=True)}
    volumes["c"] = Volume(name="c", required_nodes=CSI_ON_HOT)
    world.set(
        claims={"default/local": "l", "default/host": "h", "default/csi": "c"}, volumes=volumes, **snapshot
    )
    if opt_in:
        pod = {**pod, "annotations": {EVICT_ANNOTATION: "true", **pod.get("annotations", {})}}
    world.add_hog(**pod)
    found = set(world.blockers("hog"))
    assert not (found and world.pods_to_move())
    return found


@pytest.mark.parametrize(
    ("pod", "config", "reason"),
    [
        ({"owner": Owner("DaemonSet", "hog")}, {}, "daemonset"),
        (BARE, {}, "bare-pod"),
        ({**BARE, **annotated(MIRROR_ANNOTATION, "hash")}, {}, "mirror-pod"),
        ({"priority": 2_000_000_000}, {}, "system-critical"),
        (annotated(EVICT_ANNOTATION, "false"), {}, "opted-out"),
        (annotated(EVICT_ANNOTATION, "no"), {}, "opted-out"),
        ({"pool": "dedicated"}, {}, "skipped-pool"),
        ({}, {"scope": {"namespaces": ["other"]}}, "namespace-scope"),
        ({}, {"scope": {"excludeNamespaces": ["default"]}}, "namespace-scope"),
        ({}, {"schedulerNames": ["second"]}, "other-scheduler"),
        ({}, {"config": {"placement": {"shadow": True}}}, "not-steered"),
        ({}, {"config": {"placement": {"namespaces": ["other"]}}}, "not-steered"),
        (annotated("cpu.pressure-extender/ignore-pressure", "true"), {}, "not-steered"),
    ],
)
def test_some_protections_hold_even_for_a_pod_that_opts_in(pod, config, reason):
    assert blockers(pod, config) == blockers(pod, config, opt_in=True) == {reason}


def test_a_terminating_pod_is_not_evicted_again():
    assert blockers({"terminating": True}, opt_in=True) == {"terminating"}


def protect(key, value=False):
    return {"protect": {key: value}}


CSI_ON_HOT = (NodeTerm((Requirement("topology.topolvm.io/node", "In", ("hot",)),)),)
GROUPS = {}, protect("groups")
ECOSYSTEM = {}, protect("ecosystemAnnotations"), "ecosystem-opt-out"


@pytest.mark.parametrize(
    ("pod", "on", "off", "reason"),
    [
        ({"volume_kinds": frozenset({"hostPath"})}, {}, protect("hostPath"), "host-path"),
        ({"claims": ("host",)}, {}, protect("hostPath"), "host-path"),
        ({"claims": ("local",)}, {}, protect("localVolumes"), "local-volume"),
        (EMPTY_DIR, protect("emptyDir", True), {}, "empty-dir"),
        ({"volume_kinds": frozenset({"ephemeral"})}, protect("emptyDir", True), {}, "empty-dir"),
        (JOB, {}, protect("jobs"), "job"),
        ({"runs_to_completion": True}, {}, protect("jobs"), "job"),
        (owned_by("StrimziPodSet", "core.strimzi.io"), {}, vouch("strimzipodset"), "unknown-controller"),
        (
            owned_by("ReplicaSet", "example.com"),
            vouch("ReplicaSet.other.com"),
            vouch("ReplicaSet.example.com"),
            "unknown-controller",
        ),
        (labelled("leaderworkerset.sigs.k8s.io/name", "llm"), *GROUPS, "gang"),
        (annotated("scheduling.k8s.io/group-name", "training"), *GROUPS, "gang"),
        ({"has_scheduling_group": True}, *GROUPS, "gang"),
        (labelled("spark-role", "driver"), *GROUPS, "depended-on"),
        (labelled("ray.io/node-type", "head"), *GROUPS, "depended-on"),
        (labelled("component", "jobmanager"), *GROUPS, "depended-on"),
        (labelled("spilo-role", "master"), *GROUPS, "depended-on"),
        (labelled("cnpg.io/instanceRole", "primary"), *GROUPS, "depended-on"),
        (labelled("vault-active", "true"), *GROUPS, "depended-on"),
        ({"siblings": 0}, {}, protect("onlyReplica"), "only-replica"),
        ({"running_for": 119}, {}, {"minPodAge": "119s"}, "min-pod-age"),
        (
            {},
            {"scope": {"labels": {"app": "hog", "a": "b"}}},
            {"scope": {"labels": {"app": "hog"}}},
            "label-scope",
        ),
        (
            {},
            {"scope": {"excludeLabels": {"app": "hog", "a": "b"}}},
            {"scope": {"excludeLabels": {"app": "x"}}},
            "label-scope",
        ),
        ({"priority": 1}, {"scope": {"maxPriority": 0}}, {"scope": {"maxPriority": 1}}, "priority-scope"),
        (annotated("descheduler.alpha.kubernetes.io/prefer-no-eviction", ""), *ECOSYSTEM),
        (annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), *ECOSYSTEM),
        (annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "on-completion"), *ECOSYSTEM),
        (annotated("descheduler.alpha.kubernetes.io/eviction-in-progress", ""), *ECOSYSTEM),
        (annotated("karpenter.sh/do-not-evict", "true"), *ECOSYSTEM),
        *(
            (annotated("karpenter.sh/do-not-disrupt", each), *ECOSYSTEM)
            for each in ("true", "1h1s", "1d", "5M")
        ),
    ],
)
def test_an_optional_protection_yields_to_the_config_and_to_a_pod_that_opts_in(pod, on, off, reason):
    assert blockers(pod, on) == {reason}
    assert blockers(pod, off) == blockers(pod, on, opt_in=True) == set()


@pytest.mark.parametrize(
    "pod",
    [
        annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "true"),
        annotated("karpenter.sh/do-not-disrupt", "false"),
        annotated("karpenter.sh/do-not-disrupt", "59m30s"),
        labelled("spilo-role", "replica"),
        labelled("branch", "master"),
        owned_by("ReplicationController"),
        owned_by("CloneSet", "apps.kruise.io"),
        owned_by("StatefulSet", "apps.kruise.io"),
    ],
)
def test_a_pod_that_only_resembles_a_protected_one_is_not_protected(pod):
    assert blockers(pod) == set()


def test_a_disk_that_a_csi_driver_keeps_on_the_node_is_a_local_volume():
    assert blockers({"claims": ("csi",)}, {"requireDestination": False}) == {"local-volume"}


def test_a_pod_whose_deletion_would_take_other_pods_with_it_is_protected():
    world = World()
    world.add_hog()
    world.add_pod("executor", "home", owner=Owner("Pod", "hog", "hog"))
    assert world.blockers("hog") == {"depended-on": "it owns other pods, which would go with it"}


def test_a_replica_that_waits_for_a_node_shows_that_an_unread_workload_is_short():
    world = World()
    world.add_hog()
    waiting = world.add_pod("waiting", "", app="hog")
    assert world.blockers("hog") == {"short-of-replicas": "its workload has 2 of its 3 replicas Ready"}
    world.cluster.drop_pod(waiting)
    assert world.pods_to_move() == ["hog"]


@pytest.mark.parametrize(
    ("workload", "reasons"),
    [
        ({"replicas": 3, "created": 3, "ready": 3}, set()),
        ({"replicas": 3, "rolling_out": True}, {"rolling-out"}),
        ({"replicas": 4, "created": 3}, {"scaling-up", "short-of-replicas"}),
        ({"replicas": 4, "created": 4, "ready": 4}, {"short-of-replicas"}),
        ({"replicas": 3, "ready": 2}, {"short-of-replicas"}),
    ],
)
def test_a_workload_that_is_not_settled_is_protected(workload, reasons):
    workloads = {KEY: Workload(key=KEY, **workload)}
    assert blockers({"siblings": 2}, workloads=workloads) == reasons
    assert blockers({"siblings": 2}, protect("unsettledWorkloads"), workloads=workloads) == set()


@pytest.mark.parametrize(
    ("sibling", "reasons"),
    [
        ({"ready_since": None}, {"only-replica", "short-of-replicas"}),
        ({"terminating": True}, {"only-replica"}),
        ({"owner": Owner("ReplicaSet", "hog-2")}, {"rolling-out"}),
    ],
)
def test_a_workload_of_an_unread_kind_is_judged_by_its_pods(sibling, reasons):
    world = World()
    world.add_hog(siblings=0)
    world.add_pod("sibling", "home", app="hog", **sibling)
    assert world.blockers("hog").keys() == reasons


def test_one_pod_of_a_workload_is_away_at_a_time():
    world = World(topN=3, requireDestination=False, budgets={"workload": 9}, coolDown="0s")
    for name in "abc":
        world.add_pod(name, load=5, app="hog", annotations={EVICT_ANNOTATION: "true"})
    assert world.evict() == ["a"]
    world.add_replacement("hog", "cool", ready_since=None)
    world.wait(60)
    assert world.blockers("b").keys() == {"awaiting-outcome"}
    world.add_replacement("hog", "cool")
    world.wait(29)
    assert world.pods_to_move() == []
    world.wait(1)
    assert world.pods_to_move() == ["b"]


SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"


@pytest.mark.parametrize(
    ("kind", "siblings", "in_template", "annotations", "protected"),
    [
        ("StatefulSet", 1, {"data"}, {}, True),
        ("ReplicaSet", 0, {"data"}, {}, True),
        ("ReplicaSet", 1, {"data"}, {}, False),
        ("StatefulSet", 1, None, {}, True),
        ("StatefulSet", 1, set(), {}, False),
        ("StatefulSet", 1, {"istio-data"}, {}, False),
        ("StatefulSet", 1, {"data"}, {SAFE: "true"}, False),
        ("StatefulSet", 1, {"data"}, {f"{SAFE}-local-volumes": "cache, data"}, False),
        ("StatefulSet", 1, {"data"}, {f"{SAFE}-local-volumes": "cache"}, True),
    ],
)
def test_data_that_may_be_the_only_copy_is_protected(kind, siblings, in_template, annotations, protected):
    world = World(protect={"onlyReplica": False})
    volumes = frozenset({"data", "istio-data"})
    world.add_hog(siblings=siblings, disk_volumes=volumes, annotations=annotations, **owned_by(kind))
    if in_template is not None:
        world.set(
            workloads={KEY: Workload(key=KEY, replicas=siblings + 1, disk_volumes=frozenset(in_template))}
        )
    assert ("empty-dir" in world.blockers("hog")) == protected


@pytest.mark.parametrize(
    ("waiting", "down"),
    [
        ({}, True),
        ({"running_for": 10}, False),
        ({"scheduler_name": "other"}, False),
        ({"awaits_verdict": False}, False),
        ({"has_resource_claims": True}, False),
        ({"has_scheduling_group": True}, False),
    ],
)
def test_a_scheduler_that_ignores_a_pod_is_taken_for_dead(waiting, down):
    world = World()
    world.add_hog()
    world.add_pod("waiting", "", **{"awaits_verdict": True, **waiting})
    assert ("scheduler-down" in world.blockers("hog")) == down


def test_the_default_scheduler_needs_no_heartbeat():
    world = World()
    world.add_hog()
    world.set(second_scheduler_problem="no serve has a fresh heartbeat")
    assert world.pods_to_move() == ["hog"]


@pytest.mark.parametrize(("skew", "report_skew"), [(-300, -300), (300, 300), (-300, 0), (-86400, 0)])
@pytest.mark.parametrize(("age", "protected"), [(100, True), (140, False)])
@pytest.mark.parametrize("start_up", [0, 200])
def test_a_pods_age_does_not_depend_on_its_nodes_clock(skew, report_skew, age, protected, start_up):
    """A report from `collect` is not stamped by the node."""
    world, bound_at = World(), NOW - age - start_up
    world.add_hog(bound_at=bound_at, start_time=bound_at + skew, ready_since=NOW - age + skew)
    world.report("hot", clock_skew=report_skew)
    assert bool(world.blockers("hog")) == protected


def test_a_slow_clock_does_not_hide_a_start_up_burst():
    world = World()
    world.background["hot"] = 10
    world.add_hog()
    world.add_pod("starting", load=9, cpu=1, running_for=3600, bound_at=NOW - 20)
    assert world.blockers().keys() == {"start-up-burst"}


@pytest.mark.parametrize(("tolerations", "victims"), [((), ["hog"]), ((Toleration(operator="Exists"),), [])])
def test_our_taint_stands_in_for_the_extender_unless_the_pod_tolerates_it(tolerations, victims):
    world = World(schedulerNames=["second"])
    world.add_hog(constraints=Constraints(tolerations=tolerations))
    world.add_node("hot", 20, taints=(Taint(TAINT_KEY, "NoSchedule"),))
    assert world.pods_to_move() == victims


def test_a_dry_run_counts_the_taint_that_it_would_have_set():
    config = {"schedulerNames": ["second"], "taint": {"effect": "NoSchedule"}}
    assert blockers({}, config, imagined_taints=frozenset({"hot"})) == set()


def test_a_dry_run_beside_shadow_placement_shows_what_enforcing_both_would_evict():
    world = World(config={"placement": {"shadow": True}})
    world.add_hog()
    world.set(dry_run=True)
    assert world.pods_to_move() == ["hog"]
