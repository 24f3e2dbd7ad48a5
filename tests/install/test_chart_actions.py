"""The rights of the actions on the real API server: how far they reach, and who has them at the end."""

import time

from extender.adapters.kube.actions import ADAPTERS, Answer
from extender.adapters.kube.client import STRATEGIC_PATCH, Client
from extender.adapters.kube.ledger import CONFIG_MAPS, LEDGER_NAME, read_ledger, write_ledger
from extender.adapters.kube.node_signals import remove_conditions, set_condition, set_taint
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.version import serves_resize
from extender.errors import ApiError
from extender.policy.cluster.moves import Raise
from extender.policy.config.eviction import EvictionConfig
from extender.policy.model.node import KEEP_NODE_ANNOTATIONS, SHIELD_ANNOTATION, Taint
from extender.policy.model.pod import BOOST_ANNOTATION, HASH_LABEL, RELEASED_ANNOTATION
from extender.policy.relief.actions.boost import Boost
from extender.policy.relief.actions.shield import Shield
from extender.policy.relief.actions.surge import Surge
from extender.policy.relief.ledger import Ledger, State
from extender.policy.relief.signals import CONDITION_TYPE, HARD_TAINT, TAINT_KEY, NodeCondition
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import CRDS
from tests.support.inspecting import invoke
from tests.support.installing import NAMESPACE
from tests.support.releases import Release

DEPLOYMENT = "/apis/apps/v1/namespaces/default/deployments/web"
POD = PODS.path("web", "default")
RESIZE = f"{POD}/resize"
NODE = NODES.path("a")
NODE_STATUS = f"{NODE}/status"
FOREIGN_TAINT = {"key": "gpu", "effect": "NoSchedule"}
OURS_TO_ADD, SET_BY_OTHERS = KEEP_NODE_ANNOTATIONS
OWNER = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "another"}


def metadata(**fields):
    return {"metadata": fields}


def marks(label, noted, *owners):
    note = noted and f'{{"hash":"{noted}"}}'
    patch = {"labels": {HASH_LABEL: label}, "annotations": {RELEASED_ANNOTATION: note}}
    return metadata(**patch, **({"ownerReferences": owners} if owners else {}))


def resources(kind="containers", name="main", **fields):
    return {"spec": {kind: [{"name": name, "resources": fields}]}}


BEYOND_A_RESIZE = [
    resources(limits={"cpu": "3"}),
    resources(requests={"cpu": "200m", "memory": "2Gi"}),
    resources("initContainers", "sidecar", limits={"cpu": "3"}),
]
BEYOND_A_RELEASE = [
    {"spec": {"containers": [{"name": "main", "image": "other"}]}},
    {"spec": {"activeDeadlineSeconds": 1}, **metadata(annotations={BOOST_ANNOTATION: "{}"})},
    metadata(labels={"app": None}),
    metadata(annotations={"other": "a"}),
    metadata(finalizers=["example.com/a"]),
    metadata(ownerReferences=[OWNER]),
    marks(None, None),
    marks("other", None),
    marks("abc", "other"),
    marks(None, "other"),
    marks(None, "abc", OWNER | {"name": "other"}),
    marks(None, "abc", OWNER | {"kind": "StatefulSet"}),
    marks(None, "abc", {"uid": "uid-web-abc", "$patch": "delete"}),
]
BEYOND_GIVING_BACK = [
    marks("other", None),
    marks(None, "other"),
    marks("abc", None, OWNER),
    marks("abc", None, {"uid": "uid-web-abc", "$patch": "delete"}),
]
BEYOND_A_SHIELD = [
    {"spec": {"unschedulable": True}},
    {"spec": {"taints": []}},
    {"spec": {"taints": [FOREIGN_TAINT, {"key": f"{TAINT_KEY}-other", "effect": "NoSchedule"}]}},
    {"spec": {"taints": [FOREIGN_TAINT, {"key": TAINT_KEY, "effect": "NoExecute"}]}},
    metadata(labels={"other": "a"}),
    metadata(annotations={"other": "a"}),
    metadata(annotations={OURS_TO_ADD: "true"}),
    metadata(annotations={SET_BY_OTHERS: None}),
    metadata(annotations={SET_BY_OTHERS: "false"}),
]
BEYOND_A_CONDITION = [
    metadata(labels={"other": "a"}),
    metadata(annotations={"other": "a"}),
    metadata(annotations={SHIELD_ANNOTATION: "{}"}),
    {"status": {"allocatable": {"cpu": "1"}}},
    {"status": {"conditions": [{"type": "Ready", "status": "False"}]}},
    {"status": {"conditions": [{"type": "Ready", "$patch": "delete"}]}},
]


def refusal(client, path, body, method="PATCH"):
    options = {"content_type": STRATEGIC_PATCH} if method == "PATCH" else {}
    try:
        client.request(method, path, body, params={"dryRun": "All"}, **options)
    except ApiError as error:
        return str(error)
    return ""


def take(client, step):
    reply = ADAPTERS[step.action].take(client, step, EvictionConfig())
    assert reply.answer == Answer.DONE, reply.detail


def end(client, step):
    reply = ADAPTERS[step.action].end(client, step)
    assert reply.answer == Answer.DONE, reply.detail


class Scene:
    """A release in mode evict, and an only replica with a sidecar. No controller runs."""

    def __init__(self, cluster):
        self.cluster, self.release = cluster, Release(cluster)
        self.release.install(source="metrics-server", steering="taints", mode="evict")
        kubeconfig = cluster.kubeconfig_of("pressure-extender-evict", namespace=self.release.namespace)
        self.evict = Client(str(kubeconfig))
        cluster.add_node("a", taints=[FOREIGN_TAINT])
        cluster.client.patch(NODE, metadata(annotations={SET_BY_OTHERS: "true"}))
        cluster.add_deployment("web", 1)
        spec = cluster.client.get(DEPLOYMENT)["spec"]
        replica_set = {"replicas": 1, "selector": spec["selector"], "template": spec["template"]}
        cluster.client.create(
            "/apis/apps/v1/namespaces/default/replicasets",
            {"metadata": {"name": "web-abc"}, "spec": replica_set},
        )
        pod = {"uid": self.add_replica("web"), "namespace": "default", "name": "web", "node": "a"}
        pod |= {"workload": "default/Deployment/web", "pool": "share", "at": time.time(), "until": 0}
        pod["state"] = State.TAKEN
        self.surge, self.shield = Surge(**pod, replicas=1), Shield(**pod)
        self.undone_surge = Surge(**pod, why_undone="it was asked for")
        self.boost = Boost(**pod, containers=dict.fromkeys(("main", "sidecar"), Raise(0.1, 0.1, 0.5)))
        self.steps = [self.surge, self.shield, *([self.boost] if serves_resize(cluster.client) else [])]

    def add_replica(self, name):
        sized = {"image": "none", "resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "2"}}}
        return self.cluster.add_pod(
            name,
            node="a",
            running_for=600,
            owner="ReplicaSet/web-abc",
            labels={"app": "web", HASH_LABEL: "abc"},
            containers=[{"name": "main", **sized}],
            initContainers=[{"name": "sidecar", "restartPolicy": "Always", **sized}],
        )

    def assert_confined(self, path, patches):
        def is_confined(patch):
            return "pressure-extender may change only" in refusal(self.evict, path, patch)

        wait_for("the policy", lambda: is_confined(patches[0]))
        assert [patch for patch in patches if not is_confined(patch)] == []
        assert {refusal(self.cluster.client, path, patch) for patch in patches} == {""}

    def take_all(self):
        for step in self.steps:
            take(self.cluster.client, step)
        assert self.in_force() == [step.action for step in self.steps]

    def in_force(self):
        pod, node = self.cluster.pod("web"), NODES.get(self.cluster.client, "a")
        found = {
            "surge": HASH_LABEL not in pod.labels or RELEASED_ANNOTATION in pod.annotations,
            "shield": node.shield or len(node.taints) != 1,
            "boost": any(container.cpu_request != 0.1 for container in pod.spec.containers),
        }
        return [action for action, is_there in found.items() if is_there]


def test_evict_may_take_each_action_and_take_it_back_and_do_nothing_else(installation):
    scene = Scene(installation)
    evict, admin = scene.evict, installation.client

    assert "cannot patch" in refusal(evict, DEPLOYMENT, {})
    wait_for("the policy", lambda: "only through the Eviction API" in refusal(evict, POD, None, "DELETE"))
    scene.assert_confined(POD, BEYOND_A_RELEASE)
    scene.assert_confined(NODE, BEYOND_A_SHIELD)
    scene.assert_confined(NODE_STATUS, BEYOND_A_CONDITION)
    if scene.boost in scene.steps:
        scene.assert_confined(RESIZE, BEYOND_A_RESIZE)

    set_condition(evict, NODES.get(admin, "a"), NodeCondition("True", "HardCPUPressure", ""))
    assert CONDITION_TYPE in NODES.get(admin, "a").conditions
    remove_conditions(evict, "a", [CONDITION_TYPE])
    assert set_taint(evict, "a", Taint(TAINT_KEY, "PreferNoSchedule"), HARD_TAINT)

    # In both orders, so that a boost begins and ends on a pod that is released, and on one that is not.
    for steps in (scene.steps, scene.steps[::-1]):
        for step in steps:
            take(evict, step)
        assert scene.in_force() == [step.action for step in scene.steps]
        scene.assert_confined(POD, BEYOND_GIVING_BACK)
        for step in steps:
            end(evict, scene.undone_surge if step is scene.surge else step)
        assert scene.in_force() == []
    assert [owner["kind"] for owner in admin.get(POD)["metadata"]["ownerReferences"]] == ["ReplicaSet"]
    assert admin.get(NODE)["metadata"]["annotations"] == {SET_BY_OTHERS: "true"}

    # As its ReplicaSet would, let go of the pod and make another.
    take(evict, scene.surge)
    admin.patch(POD, metadata(ownerReferences=[{"uid": "uid-web-abc", "$patch": "delete"}]), STRATEGIC_PATCH)
    scene.add_replica("new")
    end(evict, scene.surge)
    assert installation.pod("web").terminating


def test_a_hook_may_delete_only_a_pod_that_waits_for_our_scheduler(installation):
    installation.apply("taints-only")
    installation.kubectl("create", "serviceaccount", "pressure-extender-cleanup", f"--namespace={NAMESPACE}")
    role = [
        "--clusterrole=pressure-extender-evict",
        f"--serviceaccount={NAMESPACE}:pressure-extender-cleanup",
    ]
    installation.kubectl("create", "clusterrolebinding", "pressure-extender-cleanup", *role)
    hook = Client(str(installation.kubeconfig_of("pressure-extender-cleanup")))
    installation.add_pod("waiting", schedulerName="pressure-extender")
    installation.add_pod("bound", schedulerName="pressure-extender", node="a")
    installation.add_pod("of-another-scheduler")
    installation.add_pod("pressure-extender-doctor")  # but not in our namespace

    def may_delete(pod):
        return refusal(hook, PODS.path(pod.name, pod.namespace), None, "DELETE") == ""

    wait_for(
        "the policy", lambda: [pod.name for pod in installation.pods() if may_delete(pod)] == ["waiting"]
    )


def test_what_is_in_force_is_taken_back_however_it_is_switched_off(installation):
    scene = Scene(installation)
    release, evict = scene.release, scene.evict
    ledger = CONFIG_MAPS.path(LEDGER_NAME, release.namespace)

    scene.take_all()
    assert invoke("pause", f"--kubeconfig={installation.plane.kubeconfig}").exit_code == 0
    assert scene.in_force() == []

    # With no hook, evict keeps the rights of what its ledger lists. The right to boost releases no pod.
    write_ledger(release.client, LEDGER_NAME, read_ledger(release.client), Ledger().record([scene.boost]))
    release.upgrade("--no-hooks", "--set=config.eviction.actions={evict}")
    wait_for("the right to go", lambda: "cannot delete" in refusal(evict, POD, None, "DELETE"))
    assert refusal(evict, POD, metadata(annotations={BOOST_ANNOTATION: "{}"})) == ""
    scene.assert_confined(POD, [marks(None, "abc")])

    # The hooks need neither the config nor the ledger to name an action.
    release.client.delete(ledger)
    for mode in ("steer", "observe"):
        scene.take_all()
        release.upgrade(f"--set=mode={mode}")
        assert scene.in_force() == []
        assert "Removed unfinished surges: 1" in release.said.pop("pressure-extender-cleanup")
    scene.take_all()
    release.helm("uninstall", release.name)
    assert scene.in_force() == []
    assert installation.remaining() == [f"{CRDS}/pressureincidents.cpu.pressure-extender"]
