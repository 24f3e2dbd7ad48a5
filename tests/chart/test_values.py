"""The values around the four main ones, and what the chart takes from the cluster."""

import pytest

from tests.support.helm import pod_templates, render

ADMISSION = "admissionregistration.k8s.io"
KYVERNO = "kyverno.io/v1/ClusterPolicy"
COMPONENTS = ("agent", "collect", "evict", "scheduler", "serve", "hooks")


@pytest.mark.parametrize(
    ("source", "steering"), [("agent", "default-scheduler"), ("metrics-server", "second-scheduler")]
)
def test_the_usual_values_reach_every_object_and_pod(source, steering):
    own = {
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"key": "system", "operator": "Exists"}],
        "resources": {"requests": {"cpu": "7m"}},
        "podLabels": {"own": "1"},
    }
    digest = f"sha256:{'a' * 64}"
    objects = render(
        source=source,
        steering=steering,
        mode="steer",
        image={"repository": "registry.example/ours", "digest": digest},
        imagePullSecrets=[{"name": "pull"}],
        commonLabels={"team": "platform", "app.kubernetes.io/name": "mine"},
        commonAnnotations={"owner": "platform"},
        podAnnotations={"scrape": "true"},
        priorityClassName="high",
        **dict.fromkeys(COMPONENTS, own),
    )

    assert "PriorityClass" not in {kind for kind, _ in objects}
    for each in objects.values():
        assert each["metadata"]["labels"].items() >= {
            ("team", "platform"),
            ("app.kubernetes.io/name", "pressure-extender"),
        }
        assert each["metadata"]["annotations"]["owner"] == "platform"
    for pod in pod_templates(objects).values():
        metadata, spec = pod["metadata"], pod["spec"]
        assert metadata["labels"].items() >= {("team", "platform"), ("own", "1")}
        assert metadata["annotations"]["scrape"] == "true"
        assert (spec["imagePullSecrets"], spec["priorityClassName"]) == ([{"name": "pull"}], "high")
        assert spec["nodeSelector"]["pool"] == "system"
        assert [each["key"].rpartition("/")[2] for each in spec["tolerations"]] == ["system", "cpu-pressure"]
        assert {each["resources"]["requests"]["cpu"] for each in spec["containers"]} == {"7m"}
        assert spec["containers"][0]["image"] == f"registry.example/ours@{digest}"


def test_each_deployment_has_its_replicas_spread_and_a_budget_of_its_own():
    objects = render(source="metrics-server", mode="evict", evict={"replicas": 3}, collect={"replicas": 2})

    deployments = {name: each["spec"] for (kind, name), each in objects.items() if kind == "Deployment"}
    assert sorted(each["replicas"] for each in deployments.values()) == [2, 2, 3]
    for name, spec in deployments.items():
        assert objects["PodDisruptionBudget", name]["spec"]["selector"] == spec["selector"]
        assert "podAntiAffinity" in spec["template"]["spec"]["affinity"]


@pytest.mark.parametrize(
    ("version", "tag"),
    [
        ("v1.31.4-eks-2d5f260", "v1.31.4"),
        ("v1.33.5+k3s1", "v1.33.5"),
        ("1.30", "v1.30.14"),
        ("v1.33.0", "v1.33.13"),
    ],
)
def test_the_second_scheduler_has_the_clusters_version(version, tag):
    pod = pod_templates(render(f"--kube-version={version}", mode="shadow"))["pressure-extender-scheduler"]
    assert pod["spec"]["containers"][1]["image"] == f"registry.k8s.io/kube-scheduler:{tag}"


@pytest.mark.parametrize(
    ("mode", "served", "expected"),
    [
        ("shadow", ["v1", "v1beta1", KYVERNO], [f"{ADMISSION}/v1"] * 2),
        ("shadow", ["v1beta1", KYVERNO], [f"{ADMISSION}/v1beta1"] * 2),
        ("shadow", [KYVERNO], ["kyverno.io/v1"]),
        ("shadow", [], []),
        ("observe", ["v1", KYVERNO], []),
    ],
)
def test_the_opt_in_uses_what_the_cluster_serves_while_there_is_a_scheduler(mode, served, expected):
    apis = (each if each == KYVERNO else f"{ADMISSION}/{each}/MutatingAdmissionPolicy" for each in served)
    objects = render(*(f"--api-versions={each}" for each in apis), mode=mode)
    assert [each["apiVersion"] for (_, name), each in objects.items() if name.endswith("opt-in")] == expected


def test_the_network_policy_admits_only_the_metrics_ports():
    peers = [{"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}]
    objects = render(mode="shadow", networkPolicy={"enabled": True, "from": peers})

    policy = objects["NetworkPolicy", "pressure-extender"]["spec"]
    (rule,) = policy["ingress"]
    containers = (each for pod in pod_templates(objects).values() for each in pod["spec"]["containers"])
    ports = {port["name"] for each in containers for port in each.get("ports", ())}
    assert {each["port"] for each in rule["ports"]} == ports - {"https"}
    assert (rule["from"], policy["policyTypes"]) == (peers, ["Ingress"])


def test_on_openshift_only_the_pods_that_need_the_host_keep_their_user():
    objects = render("--api-versions=security.openshift.io/v1", mode="steer", steering="default-scheduler")

    constraints = objects["SecurityContextConstraints", "pressure-extender"]
    specs = [pod["spec"] for pod in pod_templates(objects).values()]
    fixed = {each["serviceAccountName"] for each in specs if "runAsUser" in each["securityContext"]}
    assert fixed == {"pressure-extender-agent", "pressure-extender-serve"}
    assert {each.rpartition(":")[2] for each in constraints["users"]} == fixed
    assert all(constraints[f"allowHost{each}"] for each in ("PID", "Network", "DirVolumePlugin"))


def test_naming_our_own_priority_class_changes_nothing():
    assert render(priorityClassName="pressure-extender") == render()


def test_a_surge_of_agents_replaces_the_default_of_unavailable_ones():
    objects = render(agent={"updateStrategy": {"rollingUpdate": {"maxSurge": 1}}})
    strategy = objects["DaemonSet", "pressure-extender-agent"]["spec"]["updateStrategy"]
    assert strategy == {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
