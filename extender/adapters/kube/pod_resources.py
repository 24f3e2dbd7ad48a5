"""A pod's requests and limits, counted as the scheduler counts them."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import msgspec

from extender.adapters.kube.resource import ApiStruct
from extender.adapters.kube.sharing import sharing
from extender.policy.model.pod import Container
from extender.policy.units import parse_quantity

Amounts = Mapping[str, float]
Role = Literal["app", "sidecar", "init"]


class ContainerResources(NamedTuple):
    role: Role
    spec: bytes  # undecoded JSON, so that replicas hit the cache
    status: bytes


class _Resources(ApiStruct):
    requests: dict[str, str | float] | None = None
    limits: dict[str, str | float] | None = None


@sharing
def totals(
    containers: tuple[ContainerResources, ...],
    pod_level: bytes,
    overhead: bytes,
    resize_infeasible: bool,
    pod_level_status: bytes = b"null",
) -> tuple[Amounts, float]:
    """Returns the pod's requests, and the most CPU that it requests while an init container runs.

    `containers` lists the init containers first, in their order.
    """
    running: Amounts = {}
    init_peak: Amounts = {}
    for container in containers:
        with_container = _add(running, _requests(container, resize_infeasible))
        if container.role == "init":
            init_peak = _largest((init_peak, with_container))
        else:
            running = with_container
    # The status also sums up the containers, for resources that the pod itself does not request.
    own = _requests(ContainerResources("app", pod_level, pod_level_status), resize_infeasible)
    declared = _amounts(_decode(pod_level).requests)
    requests = {
        **_largest((running, init_peak)),
        **{name: own.get(name, amount) for name, amount in declared.items()},
    }
    extra = _amounts(msgspec.json.decode(overhead, type=dict[str, str | float] | None))
    return _add(requests, extra), init_peak.get("cpu", 0.0)


def _requests(container: ContainerResources, resize_infeasible: bool) -> Amounts:
    wanted, actual = _amounts(_decode(container.spec).requests), _amounts(_decode(container.status).requests)
    return actual if resize_infeasible and actual else _largest((wanted, actual))


@sharing
def limits_of(containers: tuple[ContainerResources, ...], pod_level: bytes) -> Amounts:
    """Returns the limit of each resource that the pod, or every one of its running containers, limits."""
    own = _amounts(_decode(pod_level).limits)
    limits = [
        _amounts(_decode(container.spec).limits) for container in containers if container.role != "init"
    ]
    found = {}
    for name in {name for amounts in (own, *limits) for name in amounts}:
        parts = [amounts.get(name, 0.0) for amounts in limits]
        if bounds := list(filter(None, (sum(parts) if all(parts) else 0.0, own.get(name)))):
            found[name] = min(bounds)
    return found


@sharing
def running_containers(
    names: tuple[str, ...], containers: tuple[ContainerResources, ...], restarting: frozenset[str]
) -> tuple[Container, ...]:
    """Leaves out the init containers. `restarting` names those that a resize of their CPU would restart."""

    def to_container(name: str, container: ContainerResources) -> Container:
        spec = _decode(container.spec)
        requests, limits = _amounts(spec.requests), _amounts(spec.limits)
        request, memory = requests.get("cpu", 0.0), requests.get("memory", 0.0)
        return Container(
            name, request, limits.get("cpu") or None, container.role == "sidecar", memory, name in restarting
        )

    return tuple(
        to_container(name, container)
        for name, container in zip(names, containers, strict=True)
        if container.role != "init"
    )


def _decode(raw: bytes) -> _Resources:
    return msgspec.json.decode(raw, type=_Resources | None) or _Resources()


def _amounts(quantities: Mapping[str, str | float] | None) -> Amounts:
    return {name: max(0.0, parse_quantity(str(text))) for name, text in (quantities or {}).items()}


def _add(first: Amounts, second: Amounts) -> Amounts:
    return {name: first.get(name, 0.0) + second.get(name, 0.0) for name in {**first, **second}}


def _largest(several: tuple[Amounts, ...]) -> Amounts:
    names = (name for amounts in several for name in amounts)
    return {name: max(amounts.get(name, 0.0) for amounts in several) for name in names}
