"""`evict` beside webhooks, other controllers, quotas and other people's reports."""

import pytest

from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import CRDS
from tests.support.evicting import MeasuredCluster
from tests.support.webhook import deny_evictions


@pytest.mark.parametrize("code", [403, 429, 500])
def test_a_webhooks_denial_spends_the_budget_and_starts_the_cool_down(cluster, tmp_path, code):
    hot = MeasuredCluster(cluster)
    for index in range(6):
        hot.add_hog(f"vm-{index}", 3)
    hot.wait_for_report("hot", 18)
    denied = deny_evictions(cluster, tmp_path, code)
    evict = hot.start_evict(topN=3, requireDestination=False)
    hot.wait_for_blocker("cool-down")
    hot.wait_for_passes()
    assert denied == ["vm-0"]

    evict.kill()
    hot.expire_lease()
    hot.start_evict(topN=3, requireDestination=False, coolDown="0s", budgets={"cluster": 2})
    hot.wait_for_blocker("cluster-budget", "default/vm-0 (load 3.0): refused")
    assert denied == ["vm-0", "vm-1"]


def install_kind(cluster, group, version, kind):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    cluster.client.create(CRDS, {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})
    crd = f"{CRDS}/{plural}.{group}"
    cluster.exits.callback(wait_for, "the CRD to go", lambda: not cluster.client.get_or_none(crd))
    cluster.exits.callback(cluster.client.delete, crd)
    path = f"/apis/{group}/{version}/namespaces/default/{plural}"
    wait_for(kind, lambda: cluster.client.get(path))
    return path


@pytest.mark.parametrize(
    ("group", "version", "kind", "owner"),
    [
        ("apps.kruise.io", "v1alpha1", "CloneSet", "apps.kruise.io/v1alpha1/CloneSet/web"),
        ("apps.kruise.io", "v1beta1", "StatefulSet", "apps.kruise.io/v1beta1/StatefulSet/web"),
        ("argoproj.io", "v1alpha1", "Rollout", "ReplicaSet/web-abc"),
    ],
)
def test_a_known_custom_controller_loses_a_pod_only_when_it_has_its_replicas(
    cluster, group, version, kind, owner
):
    path = install_kind(cluster, group, version, kind)

    def observed(generation):
        seen = str(generation) if kind == "Rollout" else generation
        return {"observedGeneration": seen, "replicas": 2, "readyReplicas": 2, "updatedReplicas": 2}

    named = {"apiVersion": f"{group}/{version}", "kind": kind, "metadata": {"name": "web"}}
    cluster.client.create(path, named | {"spec": {"replicas": 3}, "status": observed(1)})
    hot = MeasuredCluster(cluster)
    hot.background["hot"] = 20
    hot.add_hog("web", 5, owner=owner, labels={"rollouts-pod-template-hash": "abc"})
    hot.start_evict()
    hot.wait_for_blocker("short-of-replicas (its workload has 2 of its 3 replicas Ready)")
    cluster.client.patch(f"{path}/web", {"spec": {"replicas": 2}, "status": observed(2)})
    hot.wait_for_eviction("web")


def test_what_cannot_come_back_is_recognised_in_real_objects(cluster):
    hot, client = MeasuredCluster(cluster), cluster.client
    hot.background["hot"] = 20
    size = {"accessModes": ["ReadWriteOnce"]}
    disk = {"capacity": {"storage": "1Gi"}, "csi": {"driver": "disk.example.com", "volumeHandle": "1"}}
    client.create("/api/v1/persistentvolumes", {"metadata": {"name": "disk"}, "spec": size | disk})
    claim = size | {"volumeName": "disk", "resources": {"requests": {"storage": "1Gi"}}}
    client.create(
        "/api/v1/namespaces/default/persistentvolumeclaims", {"metadata": {"name": "data"}, "spec": claim}
    )
    mount = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    hot.add_hog("step", 4, owner="argoproj.io/v1alpha1/Workflow/build", restartPolicy="Never")
    hot.add_hog("gang", 4, annotations={"scheduling.k8s.io/group-name": "training"})
    hot.add_hog("shares", 4, **mount)
    cluster.add_pod("backup", node="hot", **mount)
    hot.add_hog("capped", 4)
    quota = {"metadata": {"name": "few"}, "spec": {"hard": {"pods": "4"}, "scopes": ["NotBestEffort"]}}
    client.create("/api/v1/namespaces/default/resourcequotas", quota)
    client.patch("/api/v1/namespaces/default/resourcequotas/few/status", {"status": {"used": {"pods": "9"}}})
    hot.wait_for_report("hot", 36)
    hot.start_evict()
    hot.wait_for_blocker(
        "job (it runs to completion, and would lose its work)",
        "unknown-controller (its controller, the Workflow.argoproj.io ",
        "gang (it is in a group of pods that would fail together (scheduling.k8s.io/group-name)",
        "pinned (it shares the ReadWriteOnce claim data with backup on this node)",
        "not-replaceable (the ResourceQuota few has no room for a new pod, with ",
    )
    assert hot.ledger().moves == []


def test_outsize_and_unprintable_names_cost_only_their_own_nodes(cluster):
    hot = MeasuredCluster(cluster, nodes=["hot", *(f"cool-{index}" for index in range(6))])
    hot.background["hot"] = 10
    hot.add_hog("hog", 5)
    for node, pool, owner in (("pool", "x" * 240_000, "web"), ("owner", "a\x1b[2Jb", "x" * 240_000)):
        cluster.add_node(node)
        for index in range(3):
            hot.add_hog(f"{node}-{index}", 0, node=node, owner=f"ReplicaSet/{owner}")
        pods = {cluster.pod(f"{node}-{index}").uid: 5 for index in range(3)}
        cluster.report(node, 30, level="Hard", name=pool, pods=pods)
    hot.start_evict()
    hot.wait_for_eviction("hog")
    assert 'pool "a\\x1b[2Jb" is Hard' in hot.wait_for_blocker("from owner", "bare-pod")["message"]
    assert [each.name for each in hot.ledger().moves] == ["hog"]
    assert hot.metric("failed_passes_total", loop="evict") == 0
    for command in (
        ["top"],
        ["top", "pods"],
        ["explain", "node", "owner"],
        ["explain", "node", "pool"],
        ["doctor"],
    ):
        result = cluster.run(*command)
        output = result.stdout + result.stderr
        assert "\x1b" not in output, command
        assert "Traceback" not in output, command
        assert len(output) < 20_000, command
