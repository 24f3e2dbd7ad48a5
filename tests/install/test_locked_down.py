"""The chart in a cluster whose admission policy wants other users than ours."""

import pytest

from extender.errors import ApiError
from extender.sandbox.children import wait_for
from tests.support.helm import pod_templates, render

POLICIES = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
IN_RANGE = """object.spec.containers
    .map(each, each.?securityContext.?runAsUser.orValue(object.spec.securityContext.runAsUser))
    .all(user, user >= 2000 && user <= 2999)"""


@pytest.fixture
def admit(installation):
    """Creates a pod, in a dry run."""
    client, metadata = installation.client, {"name": "users"}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
    specs = {
        "ies": {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": IN_RANGE}]},
        "ybindings": {
            "policyName": "users",
            "validationActions": ["Deny"],
            "matchResources": {"namespaceSelector": {"matchLabels": {"locked": "down"}}},
        },
    }
    for ending, spec in specs.items():
        client.create(POLICIES + ending, {"metadata": metadata, "spec": spec})
        installation.exits.callback(client.delete, f"{POLICIES}{ending}/users")
    labels = {"locked": "down", "pod-security.kubernetes.io/enforce": "privileged"}
    client.create("/api/v1/namespaces", {"metadata": {"name": "locked", "labels": labels}})
    client.create("/api/v1/namespaces/locked/serviceaccounts", {"metadata": {"name": "default"}})

    def admit(template):
        spec = template["spec"] | {"serviceAccountName": "default", "priorityClassName": ""}
        try:
            return client.create(
                "/api/v1/namespaces/locked/pods?dryRun=All", {"metadata": {"name": "a"}, "spec": spec}
            )
        except ApiError as error:
            assert "ValidatingAdmissionPolicy" in str(error)  # noqa: PT017

    return admit


def test_every_pod_is_admitted_with_the_clusters_own_user(admit):
    wait_for("the policy", lambda: not admit(pod_templates(render())["pressure-extender"]))
    for values in (
        {"steering": "default-scheduler", "podSecurityContext": {"runAsUser": 2000, "runAsGroup": None}},
        {"source": "metrics-server", "securityContext": {"runAsUser": 2999}},
    ):
        pods = [admit(each) for each in pod_templates(render(mode="steer", **values)).values()]
        assert all(pods)
        assert all(each["spec"]["securityContext"]["runAsNonRoot"] for each in pods)
        assert all(
            one["securityContext"]["readOnlyRootFilesystem"]
            for each in pods
            for one in each["spec"]["containers"]
        )
