"""A boost harms nobody, and gives way to whoever needs what it has borrowed."""

import pytest

from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import CRDS
from extender.sandbox.objects import deployment_object, pod_spec
from tests.support.boosting import BOOST, BoostStage
from tests.support.inspecting import inspect_json

PRIORITY_CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
VPA_GROUP = "autoscaling.k8s.io"


@pytest.fixture(scope="module", autouse=True)
def _controllers(module_cluster):
    module_cluster.plane.start_controllers("--controllers=resourcequota,replicationcontroller")


@pytest.fixture
def stage(cluster):
    return BoostStage(cluster)


def create_for_now(stage, path, body):
    """Of a kind that the cluster's reset leaves."""
    stage.client.create(path, body)
    stage.cluster.exits.callback(stage.client.delete, f"{path}/{body['metadata']['name']}")


def add_job(stage, app, node, load):
    stage.add_namespace(app)
    stage.places[app] = iter([node])
    body = {"metadata": {"name": app}, "spec": {"template": {"spec": pod_spec(restartPolicy="Never")}}}
    stage.client.create(f"/apis/batch/v1/namespaces/{app}/jobs", body)
    pod = stage.new_pod(app, [])
    stage.loads[pod.uid] = load
    return pod


def test_no_boost_starves_a_service_or_takes_from_a_pod_of_higher_priority(stage):
    def add_service(app, wants, **template):
        stage.add_node(app)
        (service,) = stage.add_workload(app, [app], cpu="2", **template)
        stage.loads[service.uid], stage.threads[service.uid] = wants, 11
        return app

    def starve_on(node):
        (pod,) = stage.add_workload(f"beside-{node}", [node])
        stage.loads[pod.uid] = 4
        return pod

    create_for_now(stage, PRIORITY_CLASSES, {"metadata": {"name": "urgent"}, "value": 1000})
    harmful = [
        add_job(stage, "batch", add_service("served-above", 6.5, priorityClassName="urgent"), 4),
        starve_on(add_service("served-equal", 6.5)),
        starve_on(add_service("short-above", 11, priorityClassName="urgent")),
    ]
    harmless = starve_on(add_service("short-equal", 11))
    stage.start_evict(**BOOST)

    stage.wait_for_boosts(harmless)
    stage.wait_for_passes()
    stage.assert_never_boosted(*harmful)


def test_a_boost_after_which_a_service_starves_is_put_back_and_not_tried_again(stage):
    stage.add_scene("shared", 11, cpu="1")
    for node in ("second", "third"):
        stage.add_scene(node, 11, cpu="2")
    greedy, sibling = stage.add_workload("greedy", ["shared", "second"])
    (stranger,) = stage.add_workload("stranger", ["third"])
    (service,) = stage.add_workload("service", ["shared"], cpu="1")
    stage.loads |= {greedy.uid: 4, service.uid: 1}
    stage.threads[service.uid] = 8
    stage.start_evict(**BOOST)
    stage.wait_for_boosts(greedy)
    stage.wait_for_passes()
    assert stage.is_boosted(greedy)

    stage.loads[service.uid] = 3.7  # it would get up to 3.8 CPUs without the boost
    stage.wait_for_put_back(greedy)

    stage.loads |= {service.uid: 1, sibling.uid: 0.65, stranger.uid: 0.65}
    stage.wait_for_boosts(stranger)
    stage.wait_for_passes()
    assert not stage.is_boosted(greedy)
    stage.assert_never_boosted(sibling)


def test_a_boost_gives_way_to_a_pod_that_would_fit_on_the_node_without_it(stage, cluster):
    def add_daemon(node, cpu):
        stage.add_namespace(app := f"{node}-daemon")
        body = deployment_object(app, 1, cpu, nodeSelector={"kubernetes.io/hostname": node})
        del body["spec"]["replicas"]
        stage.client.create(f"/apis/apps/v1/namespaces/{app}/daemonsets", body | {"kind": "DaemonSet"})

    in_the_way, beside_the_point = stage.starve("tight"), stage.starve("hopeless")
    stage.places.clear()
    cluster.plane.start_scheduler(None)
    stage.start_evict(**BOOST)
    stage.wait_for_boosts(in_the_way, beside_the_point)

    # Without the boosts, 5.9 CPUs of each node are unrequested.
    add_daemon("hopeless", "6")
    (too_big,) = wait_for("its pod", lambda: stage.pods("hopeless-daemon"))
    stage.wait_for_event_on(too_big, "FailedScheduling")
    add_daemon("tight", "5890m")

    stage.wait_for_put_back(in_the_way)
    stage.wait_until_ready("tight-daemon", 1, "DaemonSet")
    assert stage.is_boosted(beside_the_point)


def report_resize(stage, pod):
    """As its kubelet would. Only that has the quota's controller count a lower request."""
    resources = stage.stored(pod)["spec"]["containers"][0]["resources"]
    container = {"name": "main", "image": "none", "imageID": "", "ready": True, "restartCount": 0}
    stage.set_status(pod, {"containerStatuses": [container | {"resources": resources}]})


def test_a_boost_leaves_room_in_the_quota_and_gives_way_when_the_team_needs_more(stage):
    def starve_under_quota(app, cpu):
        """The namespace requests 600m, of which 500m are its largest pod's."""
        pod = stage.starve(app)
        stage.cluster.add_deployment("api", 1, namespace=app, cpu="500m")
        wait_for("its pod, which a new quota could miss", lambda: len(stage.pods(app)) == 2)
        quotas = f"/api/v1/namespaces/{app}/resourcequotas"
        stage.client.create(quotas, {"metadata": {"name": "cpu"}, "spec": {"hard": {"requests.cpu": cpu}}})
        used = {"requests.cpu": "600m"}
        wait_for("the quota's count", lambda: stage.client.get(f"{quotas}/cpu")["status"].get("used") == used)
        return pod

    rolling, growing, idle = (starve_under_quota(app, "1500m") for app in ("rolling", "growing", "idle"))
    cramped = starve_under_quota("cramped", "1130m")
    stage.start_evict(**BOOST)
    stage.wait_for_boosts(rolling, growing, idle)
    report_resize(stage, rolling)
    stage.wait_for_passes()

    api = "/apis/apps/v1/namespaces/rolling/deployments/api"
    stage.client.patch(api, {"spec": {"template": {"spec": pod_spec("890m")}}})
    stage.add_pod("growing", "cool-1", 0.05, name="newcomer", cpu="390m")

    stage.wait_for_put_back(growing, rolling)
    report_resize(stage, rolling)
    wait_for("the rollout", lambda: 0.89 in [each.cpu_request for each in stage.pods("rolling")])
    assert stage.is_boosted(idle)
    assert stage.request(cramped) <= 0.13


def test_a_pod_that_has_opted_out_is_not_boosted(stage):
    opted_out = stage.starve("opted-out", annotations={"cpu.pressure-extender/evict": "false"})
    silent = stage.starve("silent")
    stage.start_evict(**BOOST)

    stage.wait_for_boosts(silent)
    stage.wait_for_passes()
    stage.assert_never_boosted(opted_out)


def test_a_boost_goes_by_the_weight_that_an_init_container_gives_the_pod(stage, cluster):
    setup = {"name": "setup", "image": "none", "resources": {"requests": {"cpu": "1"}}}
    stage.add_scene("migrating", 11, cpu="4")
    (pod,) = stage.add_workload("migrating", ["migrating"], initContainers=[setup])
    stage.loads[pod.uid] = 2  # it takes a weight of 1.33 CPUs to get that
    stage.start_evict(**BOOST)

    assert "no longer starves" in stage.wait_for_event_on(pod, "CPUPressureBoostOutcome")["message"]
    assert stage.request(pod) > 1.5
    (node,) = (each for each in inspect_json(cluster, "top")["nodes"] if each["name"] == "migrating")
    (shown,) = (each for each in node["pods"] if each["name"] == pod.full_name)
    assert (shown["request"], shown["boost"]) == pytest.approx((1, stage.request(pod) - 1))


def starve_deployment_config(stage, app):
    """OpenShift's `web`, by its first ReplicationController."""
    stage.add_scene(app, 11, cpu="2")
    stage.add_namespace(app)
    stage.places[app] = iter([app])
    metadata = {
        "labels": {"deploymentconfig": "web", "deployment": "web-1"},
        "annotations": {
            "openshift.io/deployment-config.name": "web",
            "openshift.io/deployment.name": "web-1",
        },
    }
    spec = {"replicas": 1, "template": {"metadata": metadata, "spec": pod_spec()}}
    path = f"/api/v1/namespaces/{app}/replicationcontrollers"
    create_for_now(stage, path, {"metadata": {"name": "web-1"}, "spec": spec})
    pod = stage.new_pod(app, [])
    stage.loads[pod.uid] = 0.65
    return pod


def test_every_horizontal_autoscaler_that_goes_by_the_request_is_seen(stage):
    mistyped, absolute = stage.starve("mistyped"), stage.starve("absolute")
    at_once = {"scaleDown": {"stabilizationWindowSeconds": 0}}  # so that no boost is small enough
    stage.add_autoscaler("mistyped", {"type": "AverageValue", "averageUtilization": 70}, behavior=at_once)
    stage.add_autoscaler("absolute", {"type": "AverageValue", "averageValue": "500m"})
    scaled, unscaled = starve_deployment_config(stage, "scaled"), starve_deployment_config(stage, "unscaled")
    target, kind = {"type": "Utilization", "averageUtilization": 70}, "apps.openshift.io/v1/DeploymentConfig"
    stage.add_autoscaler("scaled", target, kind, "web")
    stage.add_autoscaler("unscaled", target, kind, "another")
    stage.start_evict(**BOOST)

    stage.wait_for_boosts(absolute, unscaled)
    stage.wait_for_passes()
    stage.assert_never_boosted(mistyped, scaled)


def install_vertical_autoscalers(stage):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    metadata = {
        "name": f"verticalpodautoscalers.{VPA_GROUP}",
        "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
    }
    spec = {
        "group": VPA_GROUP,
        "scope": "Namespaced",
        "names": {"plural": "verticalpodautoscalers", "kind": "VerticalPodAutoscaler"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    path = f"{CRDS}/{metadata['name']}"
    stage.cluster.exits.callback(wait_for, "the CRD to go", lambda: not stage.client.get_or_none(path))
    create_for_now(stage, CRDS, {"metadata": metadata, "spec": spec})
    wait_for("the CRD to be served", lambda: stage.client.get(f"/apis/{VPA_GROUP}/v1/verticalpodautoscalers"))


def test_a_vertical_autoscaler_is_an_obstacle_only_if_it_updates_the_cpu_of_running_pods(stage):
    def starve_with_autoscaler(app, mode, *resources):
        updates = f"Pod resources updated by {app}: container 0: " + ", ".join(
            f"{r} request" for r in resources
        )
        pod = stage.starve(app, annotations={"vpaUpdates": updates, "vpaObservedContainers": "main"})
        spec = {
            "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": app},
            "updatePolicy": {"updateMode": mode},
            "resourcePolicy": {
                "containerPolicies": [{"containerName": "*", "controlledResources": resources}]
            },
        }
        body = {"apiVersion": f"{VPA_GROUP}/v1", "kind": "VerticalPodAutoscaler", "metadata": {"name": app}}
        stage.client.create(
            f"/apis/{VPA_GROUP}/v1/namespaces/{app}/verticalpodautoscalers", body | {"spec": spec}
        )
        return pod

    install_vertical_autoscalers(stage)
    updated = starve_with_autoscaler("updated", "Recreate", "cpu", "memory")
    by_memory = starve_with_autoscaler("memory-only", "Recreate", "memory")
    when_new = starve_with_autoscaler("when-new", "Initial", "cpu", "memory")
    stage.start_evict(**BOOST)

    stage.wait_for_boosts(by_memory, when_new)
    stage.wait_for_passes()
    stage.assert_never_boosted(updated)
