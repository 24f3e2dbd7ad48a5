"""metrics.k8s.io: CPU use and working sets, and no waiting."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import TypeVar

import msgspec

from extender.adapters.kube.client import Client
from extender.adapters.kube.resource import ApiStruct
from extender.adapters.sources.source import Poll, read_reply
from extender.errors import ApiError, ExtenderError
from extender.policy.measure.sources.readings import NodeReading, PodReading
from extender.policy.units import parse_quantity

# Kubernetes 1.37 adds v1, with the same fields.
_APIS = ("/apis/metrics.k8s.io/v1", "/apis/metrics.k8s.io/v1beta1")
# The version is not registered, or it is but nothing serves it.
_NOT_SERVED = (404, 503)


class _Name(ApiStruct):
    name: str
    namespace: str = ""


class _Usage(ApiStruct):
    cpu: str
    memory: object = None


class _Container(ApiStruct):
    usage: _Usage
    name: str = ""


class _NodeMetrics(ApiStruct):
    metadata: _Name
    timestamp: datetime
    usage: _Usage

    def cpus(self) -> float:
        return _cpus(self.usage)


class _PodMetrics(ApiStruct):
    metadata: _Name
    timestamp: datetime
    containers: list[_Container]

    def cpus(self) -> float:
        return sum(_cpus(container.usage) for container in self.containers)


class _List(ApiStruct):
    items: list[msgspec.Raw] | None


M = TypeVar("M", _NodeMetrics, _PodMetrics)


class MetricsServer:
    name = "metrics-server"

    def __init__(self, client: Client) -> None:
        self._client = client
        self._last_served = _APIS[0]

    def read(self, poll: Poll) -> dict[str, NodeReading]:
        readings = {
            item.metadata.name: NodeReading(
                item.timestamp.timestamp(), usage, working_set=_bytes([item.usage])
            )
            for item, usage in self._list("nodes", _NodeMetrics, poll)
            if item.metadata.name in poll.nodes
        }
        if not readings:
            poll.complain("metrics-server has no reading for any node")
        readings = {name: reading for name, reading in readings.items() if poll.wanted(name, reading.time)}
        if readings:
            try:
                self._add_pods(readings, poll)
            except ExtenderError as error:
                poll.complain(f"reports will list no pods: {error}")
        return readings

    def _add_pods(self, readings: dict[str, NodeReading], poll: Poll) -> None:
        for item, usage in self._list("pods", _PodMetrics, poll):
            pod = poll.pods.get(f"{item.metadata.namespace}/{item.metadata.name}")
            if pod is None or pod.node not in readings or not item.containers:
                continue
            if not pod.started_after(item.timestamp.timestamp()):
                reading = PodReading(
                    pod, usage, working_set=_bytes(container.usage for container in item.containers)
                )
                if pod.needs_breakdown(usage):
                    reading.by_container = {
                        container.name: _cpus(container.usage) for container in item.containers
                    }
                readings[pod.node].pods[pod.uid] = reading

    def _list(self, plural: str, kind: type[M], poll: Poll) -> Iterator[tuple[M, float]]:
        """Each item with its CPUs in use. One odd item must not take the others down with it."""
        decode, first_problem = msgspec.json.Decoder(kind).decode, ""
        for raw in self._fetch(plural, poll):
            try:
                item = decode(raw)
                yield item, item.cpus()
            except (msgspec.DecodeError, ValueError) as error:
                first_problem = first_problem or str(error)[:200]
        if first_problem:
            poll.complain(f"ignoring {plural} with unusable metrics; the first: {first_problem}")

    def _fetch(self, plural: str, poll: Poll) -> list[msgspec.Raw]:
        """Asks the version that last answered, and then the other, as an upgrade may have removed it."""
        refusals = []
        for api in dict.fromkeys((self._last_served, *_APIS)):
            try:
                items = self._items(f"{api}/{plural}", poll)
            except ApiError as error:
                if error.status not in _NOT_SERVED:
                    raise
                refusals.append(error)
            else:
                self._last_served = api
                return items
        cause = max(refusals, key=lambda refusal: refusal.status)  # a 503 says more than the other's 404
        raise ExtenderError(f"metrics-server is not installed, or is down: {cause}") from cause

    def _items(self, path: str, poll: Poll) -> list[msgspec.Raw]:
        # In one piece: metrics-server does not page.
        with self._client.open("GET", path, timeout=poll.config.timeout) as response:
            body = read_reply(response, path, poll.config)
        try:
            return msgspec.json.decode(body, type=_List).items or []
        except (msgspec.DecodeError, RecursionError) as error:
            raise ExtenderError(f"the reply of {path} is not a list of metrics: {error}") from error


def _cpus(usage: _Usage) -> float:
    cpus = parse_quantity(usage.cpu)
    if cpus < 0:
        raise ValueError("the CPU use is negative")
    return cpus


def _bytes(usages: Iterable[_Usage]) -> float | None:
    """Returns None for an unusable value, so that the CPU reading beside it is still used."""
    try:
        amounts = [parse_quantity(str(usage.memory)) for usage in usages]
    except ValueError:
        return None
    return sum(amounts) if min(amounts) >= 0 else None
