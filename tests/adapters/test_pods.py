import json

import pytest

from extender.adapters.kube.pods import PODS
from tests.support.wire import pod_object


def decoded(status=None, **options):
    return PODS.decode(json.dumps(pod_object("p", **options) | {"status": status or {}}).encode(), 0).value


def container(cpu, limit=None, **fields):
    resources = {"requests": {"cpu": cpu}, "limits": {"cpu": limit} if limit else {}}
    return {"name": "main", "resources": resources, **fields}


SIDECAR = container("1", name="sidecar", restartPolicy="Always")
RESIZED = {"containerStatuses": [container("2")]}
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
    assert decoded(**options).cpu_limit == limit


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
