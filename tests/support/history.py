"""A modelled cluster as the series that kube-prometheus-stack keeps, in real stores."""

import json
import math
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import urllib3

from extender.commands.assess.model import MINUTE, serve
from extender.sandbox.children import Child, free_port
from tests.support.monitoring import prometheus_program
from tests.support.programs import require
from tests.support.tools import run_tool

USE = "container_cpu_usage_seconds_total"
WAIT = "container_pressure_cpu_waiting_seconds_total"


class Series(NamedTuple):
    """A counter's values are its rate in each minute. NaN is a minute with no scrape."""

    name: str
    labels: dict
    values: object  # an array, or one number for all the time
    every: int = MINUTE
    scraped: object = True  # for each sample; unlike with NaN, a counter goes on rising

    def samples(self, model, every=None):
        """Times and values."""
        every = every or self.every
        values = np.broadcast_to(self.values, model.minutes)
        values = np.repeat(values, MINUTE // every)
        times = model.start + every * np.arange(1, len(values) + 1)
        there = ~np.isnan(values) & self.scraped
        if self.name.endswith("_total"):
            values = np.round(np.cumsum(np.nan_to_num(values)) * every, 6)
        return times[there], values[there]


def address_of(model, node):
    number = list(model.cpus).index(node) + 1
    return f"10.0.{number // 256}.{number % 256}"


def series_of(model, root=False):
    """`root` adds the series of the node's own cgroup, which that chart drops."""
    for node, pods in model.by_node().items():
        cpus, served, address = model.cpus[node], serve(model.cpus[node], pods), address_of(model, node)
        kubelet = {"job": "kubelet", "node": node, "instance": f"{address}:10250"}
        yield from _of_node(node, address, cpus, served)
        yield Series("machine_cpu_cores", kubelet, cpus)
        if root:
            yield Series(USE, {**kubelet, "id": "/"}, served.busy * cpus)
            yield Series(WAIT, {**kubelet, "id": "/"}, served.waiting)
        for at, pod in enumerate(pods):
            yield from _of_cgroups(pod, kubelet, served.usages[at], served.waitings[at], served.throttled[at])
            yield from _of_pod(pod, model.created(pod))
    yield from _of_controllers(model)


def _of_node(node, address, cpus, served):
    exporter = {"job": "node-exporter", "instance": f"{address}:9100"}
    modes = {"idle": 1 - served.busy, "iowait": 0.0, "user": served.busy}
    for cpu in range(int(cpus)):
        for mode, share in modes.items():
            yield Series("node_cpu_seconds_total", {**exporter, "cpu": str(cpu), "mode": mode}, share)
    yield Series("node_pressure_cpu_waiting_seconds_total", exporter, served.waiting)
    yield _state("node_info", 1, node=node, internal_ip=address)
    yield _state("node_spec_unschedulable", 0, node=node)
    for resource, amount in {"cpu": cpus, "memory": 2**36, "pods": 110}.items():
        yield _state("node_status_capacity", amount, node=node, resource=resource)
        yield _state("node_status_allocatable", amount, node=node, resource=resource)


def _of_cgroups(pod, kubelet, usage, waiting, throttled):
    whole = {**kubelet, "namespace": pod.namespace, "pod": pod.name, "id": f"/kubepods/{pod.name}"}
    container = {**whole, "container": "app", "id": f"/kubepods/{pod.name}/app", "image": "app"}
    for labels in (whole, container):
        yield Series(USE, labels, usage)
        yield Series(WAIT, labels, waiting)
    if math.isfinite(pod.limit):
        yield Series("container_cpu_cfs_periods_total", container, 10 + 0 * usage)
        yield Series("container_cpu_cfs_throttled_periods_total", container, 10 * throttled)


def _of_pod(pod, created):
    one = 1 + 0 * pod.wants if np.isnan(pod.wants).any() else 1
    (kind, owner), named = pod.controller, {"namespace": pod.namespace, "pod": pod.name}
    container = {**named, "node": pod.node, "container": "app"}
    yield _state("pod_info", one, **named, node=pod.node)
    yield _state("pod_created", one * created, **named)
    yield _state("pod_owner", one, **named, owner_kind=kind, owner_name=owner, owner_is_controller="true")
    yield _state("pod_status_ready", one, **named, condition="true")
    for phase in ("Running", "Succeeded", "Failed"):
        yield _state("pod_status_phase", one * (phase == "Running"), **named, phase=phase)
    yield _state("pod_container_resource_requests", one * pod.request, **container, resource="cpu")
    yield _state("pod_container_resource_requests", one * 2**28, **container, resource="memory")
    if math.isfinite(pod.limit):
        yield _state("pod_container_resource_limits", one * pod.limit, **container, resource="cpu")


def _of_controllers(model):
    for workload, (kind, name) in {(pod.workload, pod.controller) for pod in model.pods}:
        namespace, top_kind, top_name = workload.split("/", 2)
        if label := {"ReplicaSet": "replicaset", "Job": "job_name"}.get(kind):
            owner = {"owner_kind": top_kind, "owner_name": top_name, label: name}
            yield _state(f"{kind.lower()}_owner", 1, namespace=namespace, **owner)
    for workload, name in model.autoscalers.items():
        namespace, kind, target = workload.split("/", 2)
        named = {"namespace": namespace, "horizontalpodautoscaler": name}
        yield _state(
            "horizontalpodautoscaler_info", 1, **named, scaletargetref_kind=kind, scaletargetref_name=target
        )


def _state(metric, value, **labels):
    return Series(
        f"kube_{metric}", {"job": "kube-state-metrics", "instance": "10.9.0.1:8080", **labels}, value
    )


def without_honor_labels(series, **target):
    """The series as Prometheus stores it if its target has these labels too."""
    own = {f"exported_{key}" if key in target else key: text for key, text in series.labels.items()}
    return series._replace(labels=own | target)


def promtool_program():
    require("promtool")
    return "promtool"


def backfill(folder, model, series):
    """Writes Prometheus's blocks, with promtool."""
    with (folder / "history.txt").open("w") as file:
        for each in series:
            labels = ",".join(
                f"{key}={json.dumps(text, ensure_ascii=False)}" for key, text in each.labels.items()
            )
            times, values = (part.tolist() for part in each.samples(model))
            file.writelines(f"{each.name}{{{labels}}} {v} {t}\n" for t, v in zip(times, values, strict=True))
        file.write("# EOF\n")
    command = [promtool_program(), "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=48h"]
    run_tool([*command, folder / "history.txt", folder / "tsdb"])


@contextmanager
def prometheus_on(folder, *flags, host="127.0.0.1"):
    """Serves the blocks in `folder`, with default limits unless `flags` say otherwise. Yields its URL."""
    address, settings = f"{host}:{free_port()}", folder / "prometheus.yaml"
    settings.write_text("{}")
    own = [
        f"--config.file={settings}",
        f"--storage.tsdb.path={folder / 'tsdb'}",
        f"--web.listen-address={address}",
    ]
    # No compaction in the background, which would compete with the queries.
    command = [prometheus_program(), *own, "--storage.tsdb.max-block-duration=2h", *flags]
    child = Child(command, folder / f"prometheus-{address}.log")
    try:
        child.wait_until("Prometheus", lambda: "Server is ready" in child.log())
        yield f"http://{address}"
    finally:
        child.kill()


@contextmanager
def victoria_metrics_with(folder, model, series):
    """Yields its URL."""
    require("victoria-metrics")
    address = f"127.0.0.1:{free_port()}"
    flags = [f"-storageDataPath={folder / 'victoria'}", f"-httpListenAddr={address}", "-search.disableCache"]
    child, url = Child(["victoria-metrics", *flags], folder / "victoria.log"), f"http://{address}"

    def ask(path, method="GET", **options):
        try:
            return urllib3.request(method, url + path, retries=False, timeout=60, **options)
        except urllib3.exceptions.HTTPError:
            return None

    def line(each):
        times, values = each.samples(model)
        metric, stamps = {"__name__": each.name, **each.labels}, (times * 1000).astype(int).tolist()
        return json.dumps({"metric": metric, "timestamps": stamps, "values": values.tolist()})

    def searchable():
        ask("/internal/force_flush")
        query = f'sum(count_over_time({{job!=""}}[{model.minutes + 5}m]) keep_metric_names)'
        found = ask("/api/v1/query", fields={"query": query, "time": str(model.end)})
        return [each["value"][1] for each in found.json()["data"]["result"]] == [str(total)]

    total = sum(len(each.samples(model)[0]) for each in series)
    try:
        child.wait_until("VictoriaMetrics", lambda: ask("/health"))
        assert ask("/api/v1/import", "POST", body="\n".join(map(line, series))).status == 204
        child.wait_until("the import", searchable)
        yield url
    finally:
        child.kill()
