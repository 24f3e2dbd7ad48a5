"""What we ship for Argo CD, Flux and Kyverno, checked by their own programs and CRDs. No controller runs."""

import json
import re
import subprocess

import pytest
import yaml

from charts.generate import CHART, ROOT
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import CRDS
from extender.sandbox.programs import fetch
from tests.support.helm import HELM_ENVIRONMENT, render

EXAMPLES = ROOT / "examples/gitops"
KYVERNO = {"ClusterPolicy": "kyverno.io/v1", "MutatingPolicy": "policies.kyverno.io/v1"}


def run(program, *arguments):
    """With no kubeconfig."""
    done = subprocess.run(
        [program, *arguments], env=HELM_ENVIRONMENT, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def stored(cluster, crd, body):
    """As the API server would keep it. An unknown field is an error."""
    client, spec = cluster.client, crd["spec"]
    client.create(CRDS, crd)
    cluster.exits.callback(client.delete, f"{CRDS}/{crd['metadata']['name']}")
    scope = "namespaces/default/" * (spec["scope"] == "Namespaced")
    path = f"/apis/{body['apiVersion']}/{scope}{spec['names']['plural']}"
    wait_for("the CRD", lambda: client.get(path))
    return client.create(f"{path}?dryRun=All&fieldValidation=Strict", body | {"metadata": {"name": "a"}})


def test_the_helm_release_fits_fluxs_crds(cluster):
    exported = run(
        fetch("flux 2.8.*") / "flux", "install", "--export", "--components=source-controller,helm-controller"
    )
    crds = {
        each["spec"]["names"]["kind"]: each
        for each in yaml.load_all(exported, yaml.CSafeLoader)
        if each["kind"] == "CustomResourceDefinition"
    }
    _, source, release = yaml.safe_load_all((EXAMPLES / "flux.yaml").read_text())
    assert stored(cluster, crds["GitRepository"], source)["metadata"]["name"]
    spec = stored(cluster, crds["HelmRelease"], release)["spec"]
    assert ROOT / spec["chart"]["spec"]["chart"] == CHART
    assert ("DaemonSet", "pressure-extender-agent") in render(**spec["values"])


def test_argo_cd_knows_every_field_of_the_application():
    """Its program drops what the type behind its CRD lacks."""
    file = EXAMPLES / "argo-cd.yaml"
    read = run(
        fetch("argocd-cli 3.4.*") / "argocd", "admin", "app", "generate-spec", f"--file={file}", "-ojson"
    )
    spec = yaml.safe_load(file.read_text())["spec"]
    assert json.loads(read)["spec"] == spec
    assert ROOT / spec["source"]["path"] == CHART
    assert ("DaemonSet", "pressure-extender-agent") in render(**spec["source"]["helm"]["valuesObject"])


def crd_within(program, kind):
    """Kyverno's program has them as text, one straight after the other."""
    text = program.read_bytes()
    name = f"\n  name: {kind.lower()[:-1]}ies.{KYVERNO[kind].split('/')[0]}\n".encode()
    start = text.rindex(b"apiVersion: apiextensions.k8s.io/v1\n", 0, text.index(name))
    end = re.compile(rb"    subresources:\n      status: {}\n(?!  - )").search(text, start).end()
    return yaml.load(text[start:end], yaml.CSafeLoader)


@pytest.mark.parametrize("kind", KYVERNO)
def test_kyverno_opts_a_labelled_namespaces_pods_in_and_its_policy_does_not_drift(cluster, tmp_path, kind):
    served = [f"--api-versions={KYVERNO[each]}/{each}" for each in {"ClusterPolicy", kind}]
    policy, program = (
        render(*served, mode="shadow")[kind, "pressure-extender-opt-in"],
        fetch("kyverno-cli 1.17.*") / "kyverno",
    )
    kept = stored(cluster, crd_within(program, kind), policy)["spec"]
    assert {key: kept[key] for key in policy["spec"]} == policy["spec"]

    pods = [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "namespace": namespace},
            "spec": {"schedulerName": scheduler, "containers": [{"name": "a", "image": "a"}]},
        }
        for name, namespace, scheduler in (
            ("in", "shop", "default-scheduler"),
            ("out", "other", "default-scheduler"),
            ("own", "shop", "volcano"),
        )
    ]
    labels = {"shop": {"cpu.pressure-extender/scheduler": "enabled"}, "other": {"a": "b"}}
    values = {
        "apiVersion": "cli.kyverno.io/v1alpha1",
        "kind": "Values",
        "namespaces": [{"metadata": {"name": name, "labels": each}} for name, each in labels.items()],
    }
    for name, documents in {"policy": [policy], "pods": pods, "values": [values]}.items():
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump_all(documents))
    files = [f"{tmp_path}/policy.yaml", f"--resource={tmp_path}/pods.yaml", f"-f={tmp_path}/values.yaml"]
    run(program, "apply", *files, f"--output={tmp_path}/made")
    made = [
        pod for each in (tmp_path / "made").iterdir() for pod in yaml.safe_load_all(each.read_text()) if pod
    ]
    assert [
        each["metadata"]["name"] for each in made if each["spec"]["schedulerName"] == "pressure-extender"
    ] == ["in"]
