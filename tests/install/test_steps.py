import shutil

import pytest
import yaml

from extender.errors import ApiError
from extender.policy.config.document import from_document
from extender.policy.model.pod import SYSTEM_CRITICAL_PRIORITY
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import ControlPlane, shipped
from tests.support.installing import NAMESPACE, ROOT, STEPS, Installation
from tests.support.releases import Release


def shipped_config(installation):
    found = installation.client.get(f"/api/v1/namespaces/{NAMESPACE}/configmaps/pressure-extender")
    return from_document(yaml.safe_load(found["data"]["config.yaml"]))


def rendered(installation, folder):
    return list(yaml.safe_load_all(installation.kubectl("kustomize", folder).stdout))


def assert_fit_for_production(pod):
    metadata, spec = pod["metadata"], pod["spec"]
    assert 0 < spec["priority"] < SYSTEM_CRITICAL_PRIORITY  # the kubelet preempts for critical pods
    assert spec["preemptionPolicy"] == "Never"
    assert spec["securityContext"]["runAsNonRoot"]
    assert metadata["labels"]["app.kubernetes.io/name"] == "pressure-extender"
    assert metadata["labels"]["app.kubernetes.io/component"]
    assert metadata["labels"]["sidecar.istio.io/inject"] == "false"
    assert metadata["annotations"]["linkerd.io/inject"] == "disabled"
    for container in spec["containers"]:
        assert container.keys() >= {"livenessProbe", "readinessProbe"}
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        # The kubelet never updates a subPath, so the config would not reload.
        assert all(mount["readOnly"] and "subPath" not in mount for mount in container["volumeMounts"])
        if container["name"] != "kube-scheduler":
            assert container["ports"][0]["name"].startswith("metrics")
            assert not any(word.startswith("--bind") for word in container["args"])


@pytest.mark.parametrize("step", STEPS)
def test_a_step_installs_at_the_first_try_where_pod_security_is_restricted(installation, step):
    assert installation.apply(step, as_documented=True).stderr == ""

    workloads = installation.workloads()
    pods = [installation.pod_of(name) for name in workloads]
    for pod in pods:
        assert_fit_for_production(pod)
    assert len({pod["spec"]["serviceAccountName"] for pod in pods}) == len(pods)
    (evict,) = (each for pod in pods for each in pod["spec"]["containers"] if each["name"] == "evict")
    enforcing = step not in ("observe", "collect")
    assert ("--dry-run" not in evict["args"]) == enforcing
    config = shipped_config(installation).eviction
    assert config.scheduler_names == (
        "default-scheduler" if step == "default-scheduler" else "pressure-extender",
    )
    assert (config.taint.effect == "NoSchedule") == (step in ("taints-only", "autoscaler"))
    assert config.scale_up


def test_the_agent_tolerates_every_taint_and_owes_its_admission_to_our_namespace(installation):
    installation.apply("observe")
    template = installation.workloads()["pressure-extender-agent"]["spec"]["template"]
    assert template["spec"]["tolerations"] == [{"operator": "Exists"}]

    installation.add_namespace("plain")
    template["metadata"]["name"] = "agent"
    path = "/api/v1/namespaces/plain"
    installation.client.create(f"{path}/serviceaccounts", {"metadata": {"name": "pressure-extender-agent"}})
    with pytest.raises(ApiError, match='violates PodSecurity "restricted'):
        installation.client.create(f"{path}/pods", template)


def test_whatever_step_came_before_there_is_one_evictor_and_it_is_the_newest(installation):
    for step, containers in [
        ("observe", {"evict"}),
        ("second-scheduler", {"evict", "serve", "kube-scheduler"}),
        ("collect", {"evict"}),
    ]:
        installation.apply(step, as_documented=True)

        specs = [each["spec"]["template"]["spec"] for each in installation.workloads().values()]
        names = [{container["name"] for container in spec["containers"]} for spec in specs]
        assert [each for each in names if "evict" in each] == [containers]
        assert shipped_config(installation) == from_document(shipped(f"manifests/{step}/config.yaml"))


def test_one_file_names_the_image_for_every_step(installation, tmp_path):
    manifests = shutil.copytree(ROOT / "manifests", tmp_path / "manifests")
    images = manifests / "components/images/kustomization.yaml"
    images.write_text(images.read_text().replace("newName: pressure-extender", "newName: example.com/mine"))

    found = {
        container["image"].rpartition(":")[0]
        for step in (*STEPS, "stress")
        for each in rendered(installation, manifests / step)
        if "template" in each.get("spec", {})
        for container in each["spec"]["template"]["spec"]["containers"]
    }

    assert found == {"example.com/mine", "registry.k8s.io/kube-scheduler"}


def test_collect_can_take_the_agents_place_in_an_enforcing_step(installation, tmp_path):
    step = shutil.copytree(ROOT / "manifests", tmp_path / "manifests") / "second-scheduler"
    file = step / "kustomization.yaml"
    file.write_text(file.read_text().replace("components/agent", "components/collect"))

    assert installation.apply(step).stderr == ""

    assert installation.workloads().keys() == {"pressure-extender", "pressure-extender-collect"}
    labels = installation.client.get(f"/api/v1/namespaces/{NAMESPACE}")["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "restricted"


def test_a_labelled_namespace_opts_its_new_pods_in_to_the_second_scheduler(strict_plane):
    if int(strict_plane.client.get("/version")["minor"].rstrip("+")) < 34:
        pytest.skip("MutatingAdmissionPolicy is beta from 1.34")
    flags = [
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ]
    with ControlPlane(api_server_flags=flags) as plane:
        cluster = Installation(plane)
        cluster.add_namespace("shop")
        cluster.kubectl("label", "namespace", "shop", "cpu.pressure-extender/scheduler=enabled")

        def scheduler_of(namespace, labels=None, **spec):
            spec["containers"] = [{"name": "a", "image": "a"}]
            pod = {"metadata": {"name": "web", "labels": labels}, "spec": spec}
            path = f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
            return plane.client.create(path, pod)["spec"]["schedulerName"]

        def assert_opted_in():
            wait_for("the policy to apply", lambda: scheduler_of("shop") == "pressure-extender")
            assert scheduler_of("shop", schedulerName="batch") == "batch"
            assert (
                scheduler_of("shop", {"app.kubernetes.io/name": "pressure-extender"}) == "default-scheduler"
            )
            assert scheduler_of("default") == "default-scheduler"

        cluster.apply("namespace-opt-in", as_documented=True)
        assert_opted_in()

        # The chart sees for itself which API is served.
        cluster.kubectl("delete", "-k", "manifests/namespace-opt-in", "--wait=false")
        cluster.kubectl("delete", "crds", "--all")
        wait_for("the policy to go", lambda: scheduler_of("shop") == "default-scheduler")
        Release(cluster).install(mode="shadow")
        assert_opted_in()
