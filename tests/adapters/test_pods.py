import json
import weakref

import pytest

from extender.adapters.kube.pods import PODS
from extender.sandbox.objects import timestamp
from tests.support.wire import pod_object


def decoded(status=None, **options):
    return PODS.decode(json.dumps(pod_object("p", **options) | {"status": status or {}}).encode(), 0).value


def container(cpu, limit=None, **fields):
    resources = {"requests": {"cpu": cpu}, "limits": {"cpu": limit} if limit else {}}
    return {"name": "main", "resources": resources, **fields}


SIDECAR = container("1", name="sidecar", restartPolicy="Always")
RESIZED = {"containerStatuses": [container("2")]}
WHOLE_POD = {"resources": {"requests": {"cpu": "5"}}}
INFEASIBLE = {"conditions": [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]}


@pytest.mark.parametrize(
    ("options", "cpus"),
    [
        ({"cpu": None}, 0),
        ({"cpu": "2", "initContainers": [SIDECAR]}, 3),
        ({"cpu": "2", "initContainers": [SIDECAR, container("4", name="init")]}, 5),
        ({"cpu": "2", "initContainers": [container("4", name="init"), SIDECAR]}, 4),
        ({"cpu": "2", "resources": {"requests": {"cpu": "6"}}, "overhead": {"cpu": "500m"}}, 6.5),
        ({"cpu": "1", "status": RESIZED}, 2),
        ({"cpu": "9", "status": RESIZED}, 9),
        ({"cpu": "9", "status": RESIZED | INFEASIBLE}, 2),
        ({"resources": {"requests": {"cpu": "3"}}, "status": WHOLE_POD}, 5),
        ({"resources": {"requests": {"cpu": "8"}}, "status": WHOLE_POD}, 8),
        ({"resources": {"requests": {"cpu": "8"}}, "status": WHOLE_POD | INFEASIBLE}, 5),
        ({"cpu": "1", "status": WHOLE_POD}, 1),
    ],
)
def test_the_cpu_request_is_counted_as_the_scheduler_counts_it(options, cpus):
    assert decoded(**options).cpu_request == cpus


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({"containers": [container("1", "2"), container("1", "3")]}, 5),
        ({"containers": [container("1", "2"), container("1")]}, None),
        ({"containers": [container("1", "2")], "initContainers": [SIDECAR]}, None),
        ({"resources": {"limits": {"cpu": "4"}}}, 4),
    ],
)
def test_a_pod_has_a_limit_only_if_nothing_in_it_is_unlimited(options, limit):
    assert decoded(**options).spec.cpu_limit == limit


@pytest.mark.parametrize(
    ("options", "workload"),
    [
        ({}, ""),
        ({"owner": "ReplicaSet/web-5d4f", "labels": {"pod-template-hash": "5d4f"}}, "default/Deployment/web"),
        ({"owner": "ReplicaSet/web-5d4f"}, "default/ReplicaSet/web-5d4f"),
        ({"owner": "Job/nightly-29970000"}, "default/CronJob/nightly"),
        ({"owner": "Job/once-1"}, "default/Job/once-1"),
    ],
)
def test_a_workload_spans_revisions_and_runs(options, workload):
    assert decoded(**options).workload == workload


START = 1_700_000_000


def readiness(status, after):
    ready = {"type": "Ready", "status": status, "lastTransitionTime": timestamp(START + after)}
    return {"phase": "Running", "startTime": timestamp(START), "conditions": [ready]}


@pytest.mark.parametrize(
    ("status", "since"),
    [
        ({"phase": "Pending"}, None),
        (readiness("False", 0), None),
        (readiness("False", 1), None),
        (readiness("True", 20), None),
        (readiness("False", 300), START + 300),
    ],
)
def test_a_pod_has_become_unready_only_if_that_was_not_its_first_status(status, since):
    assert decoded(status).unready_since == since


def restarted(reason, finished=START + 60, name="main"):
    ended = {"exitCode": 137, "reason": reason, "finishedAt": finished and timestamp(finished)}
    state = {"waiting": {"reason": "CrashLoopBackOff"}}
    return {"name": name, "restartCount": 1, "state": state, "lastState": {"terminated": ended}}


@pytest.mark.parametrize(
    ("status", "at"),
    [
        ({"containerStatuses": [{"name": "main", "lastState": {}}]}, None),
        ({"containerStatuses": [restarted("Error")]}, START + 60),
        ({"containerStatuses": [restarted("Completed", START + 90), restarted("Error")]}, START + 90),
        ({"containerStatuses": [restarted("OOMKilled")]}, None),
        ({"containerStatuses": [restarted("ContainerStatusUnknown", None)]}, None),
        ({"initContainerStatuses": [restarted("Error", name="sidecar")]}, START + 60),
        ({"initContainerStatuses": [restarted("Error", name="init")]}, None),
    ],
)
def test_a_restart_counts_if_a_liveness_probe_may_have_caused_it(status, at):
    assert decoded(status, initContainers=[container("1", name="init"), SIDECAR]).restarted_at == at


@pytest.mark.parametrize(
    ("status", "resizing"),
    [
        (RESIZED, False),
        (INFEASIBLE, True),
        ({"conditions": [{"type": "PodResizeInProgress", "status": "True"}]}, True),
        ({"resize": "InProgress"}, True),
    ],
)
def test_a_resize_is_under_way_until_the_kubelet_has_applied_it(status, resizing):
    assert decoded(status).resizing == resizing


def test_only_a_resize_policy_for_the_cpu_restarts_a_container():
    def restarting(name):
        return container(
            "1", name=name, resizePolicy=[{"resourceName": name, "restartPolicy": "RestartContainer"}]
        )

    pod = decoded(containers=[restarting("cpu"), restarting("memory")])
    assert [each.restarts_on_resize for each in pod.spec.containers] == [True, False]


def test_eviction_responders_are_noticed_whatever_their_shape():
    assert decoded(
        evictionResponders=[{"name": "example.com/drainer", "priority": 1}]
    ).spec.has_eviction_responders
    assert not decoded(evictionResponders=[]).spec.has_eviction_responders
    assert not decoded().spec.has_eviction_responders


def test_replicas_share_one_spec_whatever_their_node_token_and_claim():
    def replica(index, cpu="1"):
        volumes = [
            {"name": f"kube-api-access-{index}", "projected": {}},
            {"name": "data", "persistentVolumeClaim": {"claimName": f"data-{index}"}},
        ]
        return decoded(cpu=cpu, nodeName=f"node-{index}", volumes=volumes)

    first, second = replica(1), replica(2)
    assert first.spec is second.spec
    assert first.spec.volume_kinds == {"projected", "persistentVolumeClaim"}
    assert [(pod.node, pod.claims) for pod in (first, second)] == [
        ("node-1", ("data-1",)),
        ("node-2", ("data-2",)),
    ]
    assert replica(3, cpu="2").cpu_request == 2


def test_the_pods_of_a_daemon_set_share_all_but_their_affinity():
    def on(node):
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        return decoded(affinity={"nodeAffinity": required}).spec

    assert on("a").constraints != on("b").constraints
    assert on("a").containers is on("b").containers


def test_constraints_are_shared_while_a_pod_has_them_and_no_longer():
    def constraints_of(app):
        return decoded(nodeSelector={"pool": app}).spec.constraints

    running, gone = constraints_of("running"), weakref.ref(constraints_of("gone"))
    for number in range(3000):
        constraints_of(f"other-{number}")
    assert constraints_of("running") is running
    assert gone() is None
