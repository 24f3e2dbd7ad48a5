"""Each kind of patch is applied by the real kubectl, and its pod is then created on a real API server."""

import numpy as np
import pytest

from extender.errors import ApiError
from extender.policy.assess.admission import AdmissionRules, LimitRange
from extender.policy.assess.advice import Adviser
from extender.policy.assess.patches import POD_SPECS
from extender.policy.assess.recommendations import Recommendation
from extender.policy.assess.series import Resources
from extender.policy.units import parse_quantity
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import CRDS
from tests.support.assessing import MINUTES, assessed, kubectl, model_of, pod
from tests.support.history import Series, backfill, prometheus_on, series_of

GROUPS = {"CronJob": "batch/v1", "Rollout": "argoproj.io/v1alpha1"}
SMALL, AT_ITS_LIMIT = {"requests": {"cpu": "100m"}}, {"requests": {"cpu": "200m"}, "limits": {"cpu": "1"}}


def limits(kind="Container", **amounts):
    return {
        "limitranges": {"limits": [{"type": kind} | {key: {"cpu": each} for key, each in amounts.items()}]}
    }


# By namespace: the kind, its container's resources, the namespace's rules, and what is to be suggested.
# One that requests 100m fills its node three times, and any other was held at a limit of 1.
CASES = {
    **{f"request-{kind.lower()}": (kind, SMALL, {}, 3.2) for kind in POD_SPECS if kind != "DaemonSet"},
    **{f"limit-{kind.lower()}": (kind, AT_ITS_LIMIT, {}, 1.5) for kind in POD_SPECS},
    "request-default": ("Deployment", SMALL, limits(default="1500m"), 1.5),
    "request-max": ("Deployment", SMALL, limits(max="2"), 2.0),
    "request-none-stated": ("Rollout", None, limits(default="2", defaultRequest="100m"), 2.0),
    "request-quota": (
        "Deployment",
        SMALL,
        {"resourcequotas": {"hard": {"requests.cpu": "2"}}},
        "ResourceQuota",
    ),
    "request-quota-for-two": (
        "Deployment",
        SMALL,
        {"resourcequotas": {"hard": {"cpu": "3050m"}}},
        "ResourceQuota",
    ),
    "request-quota-for-runs": (
        "CronJob",
        SMALL,
        {"resourcequotas": {"hard": {"cpu": "2"}, "scopes": ["Terminating"]}},
        "ResourceQuota",
    ),
    "limit-max": ("Deployment", AT_ITS_LIMIT, limits(max="1"), None),
    "limit-higher-max": ("Deployment", AT_ITS_LIMIT, limits(max="1250m"), 1.25),
    "limit-ratio": ("Deployment", AT_ITS_LIMIT, limits(maxLimitRequestRatio="6"), 1.2),
    "limit-pod-max": ("Deployment", AT_ITS_LIMIT, limits("Pod", max="1400m"), 1.3),
    "limit-default": ("Deployment", None, limits(default="1", defaultRequest="200m"), 1.5),
    "limit-default-rollout": ("Rollout", {}, limits(default="1", defaultRequest="200m"), 1.5),
    "limit-quota": (
        "Deployment",
        AT_ITS_LIMIT,
        {"resourcequotas": {"hard": {"limits.cpu": "1400m"}}},
        "ResourceQuota",
    ),
}


def history():
    for namespace, (kind, *_) in CASES.items():
        name = f"{namespace}/{kind}/web"
        if namespace.startswith("request"):
            yield pod(name, namespace, 0.1, np.where((np.arange(MINUTES) - 8) % 76 < 12, 8.0, 0.1))
            yield pod(f"{namespace}/Deployment/calm", namespace, 2.0, 0.92)
        else:
            yield pod(name, namespace, 0.2, 3.0, limit=1.0)


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    model, labels = (
        model_of(list(history())),
        {"job": "kube-state-metrics", "resource": "cpu", "type": "Container"},
    )
    recorded = Series(
        "kube_limitrange",
        labels | {"namespace": "limit-higher-max", "limitrange": "rule", "constraint": "max"},
        1.25,
    )
    backfill(folder := tmp_path_factory.mktemp("prometheus"), model, [*series_of(model), recorded])
    with prometheus_on(folder) as url:
        yield url


def add_rollouts(cluster):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "argoproj.io",
        "scope": "Namespaced",
        "names": {"kind": "Rollout", "plural": "rollouts"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    client, path = cluster.client, f"{CRDS}/rollouts.argoproj.io"
    client.create(CRDS, {"metadata": {"name": "rollouts.argoproj.io"}, "spec": spec})
    cluster.exits.callback(wait_for, "the CRD to go", lambda: not client.get_or_none(path))
    cluster.exits.callback(client.delete, path)
    wait_for("kubectl to learn of it", lambda: not kubectl(cluster.plane, "kubectl get rollouts").returncode)


def add_workload(cluster, namespace, kind, resources, rules):
    """Returns its path."""
    client, group = cluster.client, GROUPS.get(kind, "apps/v1")
    client.create("/api/v1/namespaces", {"metadata": {"name": namespace}})
    for plural, spec in rules.items():
        client.create(
            path := f"/api/v1/namespaces/{namespace}/{plural}", {"metadata": {"name": "rule"}, "spec": spec}
        )
        cluster.exits.callback(client.delete, f"{path}/rule")
    log = {
        "name": "log",
        "image": "none",
        "resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "100m"}},
    }
    app = {"name": "app", "image": "none"} | ({} if resources is None else {"resources": resources})
    first = log | {"name": "first", "resources": {"requests": {"cpu": "200m"}, "limits": {"cpu": "1"}}}
    pods = {
        "initContainers": [first],
        "containers": [log, app],
        "restartPolicy": "Never" if kind == "CronJob" else "Always",
    }
    spec = {"template": {"metadata": {"labels": {"app": "web"}}, "spec": pods}}
    if kind == "CronJob":
        pods["activeDeadlineSeconds"] = 600
        spec = {"schedule": "0 2 * * *", "jobTemplate": {"spec": spec}}
    else:
        spec["selector"] = {"matchLabels": {"app": "web"}}
    path = f"/apis/{group}/namespaces/{namespace}/{kind.lower()}s"
    client.create(path, {"apiVersion": group, "kind": kind, "metadata": {"name": "web"}, "spec": spec})
    cluster.exits.callback(client.delete, f"{path}/web")
    return f"{path}/web"


def admitted(client, path, kind, namespace):
    """The CPUs of the container, in a pod as its controller would make it."""
    spec = client.get(path)
    for key in POD_SPECS[kind]:
        spec = spec[key]
    made = client.create(
        f"/api/v1/namespaces/{namespace}/pods?dryRun=All", {"metadata": {"name": "new"}, "spec": spec}
    )
    return {
        field: parse_quantity(each["cpu"])
        for field, each in made["spec"]["containers"][1]["resources"].items()
    }


def test_every_patch_leaves_pods_that_are_admitted(cluster, prometheus, tmp_path):
    add_rollouts(cluster)
    paths = {name: add_workload(cluster, name, *case[:3]) for name, case in CASES.items()}
    found = assessed(tmp_path, f"--kubeconfig={cluster.plane.kubeconfig}", f"--prometheus-url={prometheus}")
    changes = {each["workload"].partition("/")[0]: each for each in found["changes"]}
    assert changes.keys() == CASES.keys() - {"limit-max"}
    assert ["limit-max/" in each and "the LimitRange rule" in each for each in found["remarks"]] == [True]
    for namespace, change in changes.items():
        kind, _, _, expected = CASES[namespace]
        assert f"{change['measured']:g}" in change["reason"]
        if isinstance(expected, str):
            assert (change["command"], expected in change["warnings"][0]) == (None, True)
            continue
        before = admitted(cluster.client, paths[namespace], kind, namespace)
        assert (done := kubectl(cluster.plane, change["command"])).returncode == 0, done.stderr
        assert admitted(cluster.client, paths[namespace], kind, namespace) == before | {
            change["field"]: expected
        }, namespace

    too_much = changes["request-default"]["command"].replace("1500m", "1550m")
    assert kubectl(cluster.plane, too_much).returncode == 0
    with pytest.raises(ApiError, match="less than or equal to cpu limit"):
        admitted(cluster.client, paths["request-default"], "Deployment", "request-default")
    elsewhere = changes["request-rollout"]["command"].replace('"app"', '"other"')
    assert kubectl(cluster.plane, elsewhere).returncode != 0


def test_with_no_cluster_the_recorded_limit_ranges_hold(prometheus, tmp_path):
    found = assessed(tmp_path, "--no-cluster", f"--prometheus-url={prometheus}", "-n", "limit-higher-*")
    assert [(each["workload"], each["suggested"]) for each in found["changes"]] == [
        ("limit-higher-max/Deployment/web", 1.25)
    ]


def test_a_limit_patch_from_history_keeps_a_request_that_may_be_a_default():
    need = Recommendation("a/Deployment/web", "app", "limits", 1.5, Resources(0.2, 1.0), "")
    rules = AdmissionRules([LimitRange("a", "rule", False, default_limit=1.0, default_request=0.2)])
    (change,) = Adviser({}, {}, {}, rules).advise([need]).changes
    assert '{"requests":{"cpu":"200m"},"limits":{"cpu":"1500m"}}' in change.command
