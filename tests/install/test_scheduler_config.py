import os
import subprocess
from pathlib import PurePath

import pytest
import yaml

from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import shipped
from tests.support.installing import ROOT, patient_extenders

KUBEADM = shipped("scheduler-config/kubeadm/cluster-configuration.yaml")
KIND = shipped("scheduler-config/kind/cluster.yaml")


def start_scheduler(cluster, variant, serve):
    """On a shipped config, with only the addresses changed."""
    config = shipped(f"scheduler-config/{variant}/kube-scheduler.yaml")
    config["extenders"] = patient_extenders(config, serve.url)
    config.pop("clientConnection", None)
    return cluster.plane.start_scheduler(serve.url, **config)


def placement(cluster, name, **options):
    cluster.add_pod(name, **options)
    return wait_for(f"{name} to be placed", lambda: cluster.pod(name).node)


def test_every_copy_of_the_extender_entry_equals_the_original():
    original = shipped("scheduler-config/kube-scheduler.yaml")["extenders"]
    files = [
        *ROOT.glob("manifests/**/kube-scheduler.yaml"),
        *ROOT.glob("scheduler-config/*/kube-scheduler.yaml"),
    ]

    copies = {file.parent.name: yaml.safe_load(file.read_text())["extenders"] for file in files}

    assert copies == dict.fromkeys(("second-scheduler", "kubeadm", "k3s", "packing"), original)


def test_the_real_scheduler_avoids_a_hot_node_on_the_configs_for_kubeadm_and_k3s(installation):
    installation.apply("crd")
    installation.add_node("hot", cpus=64)  # which the scheduler would prefer by requests
    installation.add_node("cool")
    installation.report("hot", 200, 64, level="Hard")
    installation.report("cool", 1)
    serve = installation.plane.start_serve()

    for variant in ("kubeadm", "k3s"):
        scheduler = start_scheduler(installation, variant, serve)
        assert placement(installation, variant, cpu="1") == "cool"
        scheduler.kill()


def test_the_packing_configs_fill_the_busiest_node_that_has_room(installation):
    installation.apply("crd")
    for name, load, level in (("hot", 20, "Hard"), ("busy", 5, "Normal"), ("idle", 0, "Normal")):
        installation.add_node(name)
        installation.report(name, load, level=level)
    installation.add_pod("resident", node="busy", cpu="4", running_for=600)
    serve = installation.plane.start_serve(config=ROOT / "scheduler-config/packing/config.yaml")
    start_scheduler(installation, "packing", serve)

    assert [placement(installation, f"web-{each}", owner="ReplicaSet/web") for each in "abc"] == ["busy"] * 3


def test_k3s_and_kind_point_at_files_that_are_shipped():
    (argument,) = shipped("scheduler-config/k3s/pressure-extender.yaml")["kube-scheduler-arg+"]
    assert (ROOT / "scheduler-config/k3s" / PurePath(argument.removeprefix("config=")).name).is_file()

    (mount,) = KIND["nodes"][0]["extraMounts"]
    assert yaml.safe_load(KIND["kubeadmConfigPatches"][1]) == KUBEADM
    path = PurePath(KUBEADM["scheduler"]["extraArgs"][0]["value"])
    assert (ROOT / mount["hostPath"] / path.relative_to(mount["containerPath"])).is_file()


@pytest.mark.parametrize("patch", KIND["kubeadmConfigPatches"], ids=["v1beta3", "v1beta4"])
def test_the_static_pod_that_kubeadm_writes_can_read_our_config_and_its_kubeconfig(
    strict_plane, tmp_path, patch
):
    version, cluster = strict_plane.client.get("/version"), yaml.safe_load(patch)
    if cluster["apiVersion"].endswith("v1beta4") and version["minor"].startswith("30"):
        pytest.skip("kubeadm has v1beta4 from 1.31")
    # Whatever is left out here, kubeadm looks for on the machine or on the internet.
    cluster["kubernetesVersion"] = f"v1.{version['minor'].rstrip('+')}.0"
    node = {
        "apiVersion": cluster["apiVersion"],
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": "192.0.2.10"},
        "nodeRegistration": {"name": "control-plane", "criSocket": f"unix://{tmp_path}/none.sock"},
    }
    (tmp_path / "kubeadm.yaml").write_text(yaml.safe_dump_all([node, cluster]))
    phase = ["init", "phase", "control-plane", "scheduler", "--dry-run", f"--config={tmp_path}/kubeadm.yaml"]
    environment = os.environ | {"KUBEADM_INIT_DRYRUN_DIR": str(tmp_path)}
    subprocess.run([strict_plane.programs / "kubeadm", *phase], env=environment, check=True, timeout=120)

    spec = yaml.safe_load(next(tmp_path.rglob("kube-scheduler.yaml")).read_text())["spec"]
    (container,) = spec["containers"]
    (config,) = (each.removeprefix("--config=") for each in container["command"] if "--config=" in each)
    kubeconfig = shipped("scheduler-config/kubeadm/kube-scheduler.yaml")["clientConnection"]["kubeconfig"]
    assert {each["mountPath"] for each in container["volumeMounts"]} == {
        str(PurePath(config).parent),
        kubeconfig,
    }
    assert spec["hostNetwork"]  # where the DaemonSet's `serve` listens
