"""An eviction is never worse than the overload: it costs no workload its service, quorum or data."""

import time

import pytest

from extender.adapters.kube.leadership import leases_path, micro_time
from extender.adapters.kube.pods import PODS
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import ControlPlane
from tests.support.cluster import Cluster
from tests.support.extender import Extender
from tests.support.inspecting import add_heartbeat
from tests.support.stage import Stage

# With no cool-down, only a protection can keep a second pod on its node.
EAGER = {"topN": 3, "coolDown": "0s"}
SCRATCH = {"volumes": [{"name": "data", "emptyDir": {}}]}
AUTOSCALER = "cluster-autoscaler.kubernetes.io"


class PlaneWithAccounts(ControlPlane):
    """It refuses a pod whose ServiceAccount is missing."""

    disabled_admission = "TaintNodesByCondition"


@pytest.fixture(scope="module")
def plane():
    with PlaneWithAccounts() as plane:
        plane.start_controllers()
        yield plane


@pytest.fixture
def stage(plane):
    cluster = Cluster(plane)
    stage = Stage(cluster, cool=2)
    stage.add_namespace("default")
    yield stage
    cluster.print_logs()
    cluster.reset()


@pytest.fixture(scope="module", autouse=True)
def _lingering_worker(module_cluster):
    """For the last test. It terminates on the shared plane while the others run on their own."""
    add_terminating_worker(module_cluster, "lingering")


def add_terminating_worker(cluster, node):
    options = {"owner": f"ReplicaSet/{node}", "cpu": "2", "terminationGracePeriodSeconds": 3600}
    cluster.add_pod(f"{node}-worker", node=node, running_for=600, **options)
    cluster.client.delete(PODS.path(f"{node}-worker", "default"))


def starve(stage, app, starved=1, spare=1, **options):
    """Its pods, the starved ones first. They share a Hard node of its name with a cause that cannot move."""
    stage.add_scene(app, 14, cpu="2")
    pods = stage.add_workload(app, [app] * starved + ["cool-1"] * spare, **options)
    stage.loads |= {pod.uid: 1.5 for pod in pods[:starved]}
    return pods


def wait_for_one_to_go(stage, pods):
    return wait_for(f"a pod of {pods[0].namespace} to be evicted", lambda: stage.gone(pods))[0]


def enforce_pod_security(stage, app, level):
    labels = {"pod-security.kubernetes.io/enforce": level}
    stage.client.patch(f"/api/v1/namespaces/{app}", {"metadata": {"labels": labels}})


def write_scheduler_lease(stage, age, seconds):
    leases, name = leases_path(stage.client.namespace), "pressure-extender-scheduler"
    spec = {
        "holderIdentity": "a",
        "leaseDurationSeconds": seconds,
        "renewTime": micro_time(time.time() - age),
    }
    if stage.client.get_or_none(f"{leases}/{name}"):
        stage.client.patch(f"{leases}/{name}", {"spec": spec})
    else:
        stage.client.create(leases, {"metadata": {"name": name}, "spec": spec})


def test_nothing_moves_unless_the_scheduler_of_its_replacement_works(stage):
    cluster = stage.cluster
    ours, _ = starve(stage, "ours", schedulerName="pressure-extender")
    early, _ = starve(stage, "early")
    late, _ = starve(stage, "late")
    del stage.loads[late.uid]
    stage.places.clear()
    add_heartbeat(cluster, "stopped", age=120)
    add_heartbeat(cluster, "unready", ready=False)
    stage.start_evict(**EAGER)

    # The default scheduler needs no heartbeat, and nothing shows yet that it is down too.
    stage.wait_until_gone(early)
    stage.wait_for_passes()
    stage.assert_kept(ours, "scheduler-down")

    write_scheduler_lease(stage, age=120, seconds=15)
    serve = Extender(cluster)
    wait_for("its pod to have waited too long", lambda: "scheduler-down" in stage.blockers(late))
    stage.loads[late.uid] = 1.5
    stage.wait_for_reports()
    stage.wait_for_passes()
    stage.assert_kept(late, "scheduler-down")
    stage.assert_kept(ours, "scheduler-down")

    profiles = [{"schedulerName": name} for name in ("default-scheduler", "pressure-extender")]
    cluster.plane.start_scheduler(serve.url, profiles=profiles)
    write_scheduler_lease(stage, age=0, seconds=600)
    stage.wait_until_gone(ours, late)
    for app in ("ours", "early", "late"):
        stage.wait_until_ready(app, 2)


def test_the_last_pod_of_a_workload_stays_though_it_is_not_ready(stage):
    (web,) = starve(stage, "lone-web", spare=0)
    (db,) = starve(stage, "lone-db", spare=0, kind="StatefulSet")
    one_of_two, _ = starve(stage, "pair")
    for pod in (web, db, one_of_two):
        stage.fail_probe(pod)
    stage.start_evict(**EAGER)

    stage.wait_until_gone(one_of_two)
    stage.wait_for_passes()
    stage.assert_kept(web, "only-replica")
    stage.assert_kept(db, "only-replica")


def test_a_replacement_that_is_refused_or_cannot_start_is_named_and_no_second_pod_goes(stage):
    apps, causes = {}, {}
    for kind in ("Deployment", "StatefulSet"):
        insecure, orphaned = f"insecure-{kind.lower()}", f"orphaned-{kind.lower()}"
        apps |= {app: starve(stage, app, starved=2, kind=kind) for app in (insecure, orphaned)}
        enforce_pod_security(stage, insecure, "restricted")
        stage.client.delete(f"/api/v1/namespaces/{orphaned}/serviceaccounts/default")
        causes |= {insecure: "violates PodSecurity", orphaned: 'serviceaccount "default" not found'}
    apps["imageless"], causes["imageless"] = starve(stage, "imageless", starved=2), "ImagePullBackOff"
    stage.held.add("imageless")
    healthy = starve(stage, "healthy", starved=2)
    stage.start_evict(**EAGER)

    waiting = {"reason": "ImagePullBackOff", "message": 'Back-off pulling image "none"'}
    container = {"name": "main", "image": "none", "imageID": "", "ready": False, "restartCount": 0}
    status = {"phase": "Pending", "containerStatuses": [container | {"state": {"waiting": waiting}}]}
    stage.set_status(stage.new_pod("imageless", apps["imageless"]), status)
    evicted = {app: wait_for_one_to_go(stage, pods) for app, pods in apps.items()}
    stage.wait_until_gone(*healthy[:2])
    assert {app: len(stage.gone(pods)) for app, pods in apps.items()} == dict.fromkeys(apps, 1)

    for app, pod in evicted.items():
        event = stage.wait_for_event_on(pod, "CPUPressureNotReplaced")
        (sibling,) = (each for each in apps[app][:2] if each.uid != pod.uid)
        assert event["type"] == "Warning"
        assert causes[app] in event["message"]
        assert causes[app] in stage.explained(pod)
        assert causes[app] in stage.explained(sibling)
    assert {app: len(stage.gone(pods)) for app, pods in apps.items()} == dict.fromkeys(apps, 1)


def test_a_missing_replacement_holds_even_a_pod_that_is_down_beyond_the_back_off(stage):
    pods = starve(stage, "locked-out", starved=2)
    for pod in pods[:2]:
        stage.fail_probe(pod)
    enforce_pod_security(stage, "locked-out", "restricted")
    stage.start_evict(**EAGER, outcome={"timeout": "1s", "backOff": "1s"})

    first = wait_for_one_to_go(stage, pods)
    (second,) = (each for each in pods[:2] if each.uid != first.uid)
    stage.wait_for_event_on(first, "CPUPressureUnresolved")
    wait_for(
        "the back-off to end", lambda: stage.gone([second]) or "backed-off" not in stage.blockers(second)
    )
    stage.wait_for_passes()
    assert stage.gone(pods) == [first]

    enforce_pod_security(stage, "locked-out", "privileged")
    # Any change has the ReplicaSet try again, sooner than its own back-off would.
    replica_set = f"/apis/apps/v1/namespaces/locked-out/replicasets/{first.owner.name}"
    stage.client.patch(replica_set, {"metadata": {"annotations": {"try": "again"}}})
    stage.wait_until_gone(second)


def test_one_pod_of_a_workload_is_away_at_a_time(stage):
    apps = {kind.lower(): starve(stage, kind.lower(), 2, kind=kind) for kind in ("StatefulSet", "Deployment")}
    stage.held |= set(apps)
    stage.start_evict(**EAGER)

    replacements = [stage.new_pod(app, pods) for app, pods in apps.items()]
    stage.wait_for_passes()
    assert {app: len(stage.gone(pods)) for app, pods in apps.items()} == dict.fromkeys(apps, 1)

    for pod in replacements:
        stage.start_pod(pod)
    stage.wait_until_gone(*apps["statefulset"][:2], *apps["deployment"][:2])


def test_an_empty_dir_that_may_hold_the_only_copy_of_its_data_is_protected(stage):
    def member(app, **options):
        return starve(stage, app, kind="StatefulSet", **options)[0]

    def marked(app, key, value):
        return member(app, annotations={f"{AUTOSCALER}/{key}": value}, **SCRATCH)

    down = member("down", **SCRATCH)
    stage.fail_probe(down)
    protected = [
        down,
        starve(stage, "only-copy", spare=0, **SCRATCH)[0],
        marked("marked-another", "safe-to-evict-local-volumes", "cache"),
    ]
    # Its ReplicaSet adopts it, so it has a volume that the template lacks, as if a mesh had injected that.
    stage.add_namespace("meshed")
    stage.add_scene("meshed", 14, cpu="2")
    stage.cluster.add_pod("meshed", namespace="meshed", node="meshed", labels={"app": "meshed"}, **SCRATCH)
    (meshed,) = stage.add_workload("meshed", ["meshed"], kind="ReplicaSet")
    stage.loads[meshed.uid] = 1.5
    free = [
        meshed,
        starve(stage, "replicated", **SCRATCH)[0],
        member("in-memory", volumes=[{"name": "data", "emptyDir": {"medium": "Memory"}}]),
        marked("marked-volume", "safe-to-evict-local-volumes", "cache,data"),
        marked("marked-pod", "safe-to-evict", "true"),
    ]
    stage.start_evict(**EAGER, protect={"onlyReplica": False})

    stage.wait_until_gone(*free)
    stage.wait_for_passes()
    for pod in protected:
        stage.assert_kept(pod, "empty-dir")


def test_only_a_cause_is_blamed_for_an_overload_of_its_new_node(stage):
    victims = starve(stage, "victim")
    stage.add_scene("hog", 3, cpu="100m")
    hogs = stage.add_workload("hog", ["hog", "cool-1"])
    stage.loads[hogs[0].uid] = 12
    for app in ("victim", "hog"):
        stage.add_node(f"{app}-landing")
        stage.places[app] = iter([f"{app}-landing"])
        stage.held.add(app)
    on_landing = {"nodeSelector": {"kubernetes.io/hostname": "victim-landing"}}
    (daemon,) = stage.add_workload("logs", ["victim-landing"], kind="DaemonSet", cpu="2", **on_landing)
    stage.start_evict(**EAGER, outcome={"timeout": "30s"})

    # They are held until their nodes are Hard, so that neither move is judged before that.
    rescued, new_hog = stage.new_pod("victim", victims), stage.new_pod("hog", hogs)
    stage.loads |= {daemon.uid: 16, new_hog.uid: 16}
    stage.wait_for_reports()
    stage.start_pod(rescued)
    stage.start_pod(new_hog)
    for pod in (victims[0], hogs[0]):
        stage.wait_for_event_on(pod, "CPUPressureResolved", "CPUPressureUnresolved")

    def effects(pod):
        return [each["effect"] for each in stage.judgement(pod)["history"]]

    assert effects(new_hog) == ["moved-the-problem"]
    stage.assert_kept(new_hog, "backed-off")
    assert "moved-the-problem" not in effects(rescued)
    assert "backed-off" not in stage.blockers(rescued)
    stage.loads[rescued.uid] = 1.5
    stage.wait_until_gone(rescued)


def test_the_neighbour_of_a_pod_that_lingers_as_it_terminates_is_moved(cluster):
    stage = Stage(cluster, kubelets=False)
    add_terminating_worker(cluster, "leaving")
    for node in ("lingering", "leaving"):
        stage.add_node(node)
        stage.loads[cluster.pod(f"{node}-worker").uid] = 14
    # The stage's last node has the siblings.
    stage.add_node("spare")
    for node in ("lingering", "leaving"):
        stage.add_hog(f"{node}-neighbour", 1.5, node=node)
    stage.start_evict(**EAGER)

    stage.wait_for_passes()
    stage.assert_kept(cluster.pod("leaving-neighbour"), "recovering")
    wait_for("the neighbour to be evicted", lambda: not stage.running("lingering-neighbour"), 90)
    assert cluster.pod("lingering-worker").terminating
