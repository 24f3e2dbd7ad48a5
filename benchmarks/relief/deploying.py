"""Starts a case's workloads on the first node, with nothing that ties them to it."""

from collections.abc import Iterable

from benchmarks.relief.cases import Workload
from extender.sandbox.children import wait_for
from tests.support.busybox import BUSYBOX
from tests.support.service import Service
from tests.support.two_nodes import PODS_PATH, SECOND, WORKLOAD_PATHS, TwoNodes


def deploy(cluster: TwoNodes, workloads: Iterable[Workload]) -> dict[str, Service]:
    """Returns once all are ready, with their calm traffic."""
    cluster.cordon(SECOND)
    services = {}
    for each in workloads:
        services[each.name] = Service(cluster.shared, each.name, each.threads, each.calm, each.spins)
        cluster.client.create(WORKLOAD_PATHS[each.kind], _manifest(each, services[each.name]))

    def all_ready() -> bool:
        return sum(map(_is_ready, cluster.client.get(PODS_PATH)["items"])) == len(services)

    wait_for("the pods to be ready", all_ready, 120, interval=0.5)
    cluster.cordon(SECOND, False)
    return services


def _is_ready(pod: dict) -> bool:
    conditions = pod["status"].get("conditions", ())
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def _manifest(workload: Workload, service: Service) -> dict:
    resources = {"requests": {"cpu": str(workload.request)}}
    if workload.limit:
        resources["limits"] = {"cpu": str(workload.limit)}
    command = service.command("service", "/dev/shm")
    # hostIPC brings the service's files. A hostPath volume would protect the pod from eviction.
    pod = {
        "hostIPC": True,
        "containers": [{"name": "main", "image": BUSYBOX, "command": command, "resources": resources}],
    }
    labels = {"app": workload.name}
    spec = {"template": {"metadata": {"labels": labels}, "spec": pod}}
    if workload.kind == "Job":
        pod["restartPolicy"] = "Never"
    else:
        spec["selector"] = {"matchLabels": labels}
    return {"metadata": {"name": workload.name}, "spec": spec}
