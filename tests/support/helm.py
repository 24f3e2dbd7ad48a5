"""The real Helm on the chart. $HELM_VERSION picks another release of it, such as 3.19."""

import json
import os
import subprocess
from functools import cache
from tempfile import gettempdir

import yaml

from charts.generate import CHART
from extender.sandbox.programs import fetch

SOURCES = ["agent", "metrics-server", "prometheus"]
STEERINGS = ["second-scheduler", "default-scheduler", "taints", "none"]
MODES = ["observe", "shadow", "steer", "evict"]
HELM_VERSION = os.environ.get("HELM_VERSION", "4")
# With no kubeconfig, so that only a cluster that a test names can be reached.
HELM_ENVIRONMENT = {"HOME": gettempdir(), "KUBECONFIG": os.devnull}

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@cache
def helm_program(version=HELM_VERSION):
    return fetch(f"kubernetes-helm {version}.*") / "helm"


def template(*flags, chart=CHART, helm=HELM_VERSION, **values):
    command = [helm_program(helm), "template", "any", chart, "--namespace=pressure-extender", "--values=-"]
    return subprocess.run(
        [*command, "--kube-version=1.34.3", *flags],
        input=json.dumps(values),
        env=HELM_ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=120,
    )


def render(*flags, **values):
    """The objects, by kind and name."""
    done = template(*flags, **values)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    objects = list(filter(None, yaml.load_all(done.stdout, _Loader)))
    indexed = by_name(objects)
    assert len(indexed) == len(objects)
    return indexed


def by_name(objects):
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def config_text(objects):
    return objects["ConfigMap", "pressure-extender"]["data"]["config.yaml"]


def pod_templates(objects):
    """By the name of the Deployment, DaemonSet, Job or Pod."""
    return {
        name: each if kind == "Pod" else each["spec"]["template"]
        for (kind, name), each in objects.items()
        if kind in ("Deployment", "DaemonSet", "Job", "Pod")
    }


def rights(objects, account):
    """As (kind of binding, verb, resource, name). A role that is not among the objects is only named."""
    found = set()
    for (kind, _), binding in objects.items():
        if kind.endswith("RoleBinding") and binding["subjects"][0]["name"] == account:
            role = binding["roleRef"]["kind"], binding["roleRef"]["name"]
            found |= {
                (kind, verb, f"{resource}.{group}".rstrip("."), name)
                for rule in objects.get(role, {}).get("rules", ())
                for group in rule["apiGroups"]
                for resource in rule["resources"]
                for verb in rule["verbs"]
                for name in rule.get("resourceNames", [""])
            } or {(kind, "bind", *role)}
    return found


def verb_by_verb(table_rights):
    """Rights of the table, as (verb, resource, name)."""
    return {(verb, right.resource, right.name) for right in table_rights for verb in right.verbs}
