"""Starts a case's workloads on the first node, with nothing that ties them to it."""

from benchmarks.relief.cases import Case, Workload
from benchmarks.relief.observer import is_ready
from benchmarks.relief.traffic import start_traffic
from extender.sandbox.children import wait_for
from tests.support.busybox import BUSYBOX
from tests.support.service import HttpService, Service
from tests.support.two_nodes import FIRST, PODS_PATH, SECOND, WORKLOAD_PATHS, TwoNodes


def deploy(cluster: TwoNodes, case: Case) -> dict[str, Service]:
    """Returns once all are ready, with their calm traffic."""
    cluster.cordon(SECOND)
    services = {each.name: _create(cluster, each) for each in case.workloads}
    _wait_until_ready(cluster, len(services))
    cluster.cordon(SECOND, case.second_node_cordoned)
    for each in case.workloads:
        if each.replicas > 1:
            _add_replicas_on_the_second_node(cluster, each)
        if each.probe_port:
            start_traffic(cluster, each.name, services[each.name])
    return services


def _create(cluster: TwoNodes, workload: Workload) -> Service:
    basics = (cluster.shared, workload.name, workload.threads, workload.calm)
    service = HttpService(*basics) if workload.probe_port else Service(*basics, workload.spins)
    in_the_pod = service.server if workload.probe_port else service
    cluster.client.create(WORKLOAD_PATHS[workload.kind], _manifest(workload, in_the_pod))
    return service


def _add_replicas_on_the_second_node(cluster: TwoNodes, workload: Workload) -> None:
    pods = len(cluster.client.get(PODS_PATH)["items"])
    cluster.cordon(FIRST)
    path = f"{WORKLOAD_PATHS[workload.kind]}/{workload.name}"
    cluster.client.patch(path, {"spec": {"replicas": workload.replicas}})
    _wait_until_ready(cluster, pods + workload.replicas - 1)
    cluster.cordon(FIRST, False)


def _wait_until_ready(cluster: TwoNodes, pods: int) -> None:
    def all_ready() -> bool:
        return sum(map(is_ready, cluster.client.get(PODS_PATH)["items"])) == pods

    wait_for("the pods to be ready", all_ready, 120, interval=0.5)


def _manifest(workload: Workload, service: Service) -> dict:
    resources = {"requests": {"cpu": str(workload.request)}}
    if workload.limit:
        resources["limits"] = {"cpu": str(workload.limit)}
    command = service.command("service", "/dev/shm")
    container = {"name": "main", "image": BUSYBOX, "command": command, "resources": resources}
    if workload.probe_port:
        container["readinessProbe"] = {"httpGet": {"port": workload.probe_port}}
        container["lifecycle"] = {"preStop": {"sleep": {"seconds": 5}}}  # while its callers learn of it
    # hostIPC brings the service's files. A hostPath volume would protect the pod from eviction.
    pod = {"hostIPC": True, "containers": [container]}
    labels = {"app": workload.name}
    spec = {"template": {"metadata": {"labels": labels}, "spec": pod}}
    if workload.kind == "Job":
        pod["restartPolicy"] = "Never"
    else:
        spec["selector"] = {"matchLabels": labels}
    return {"metadata": {"name": workload.name}, "spec": spec}
