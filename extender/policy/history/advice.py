"""What to change: requests for causes and sufferers, and limits for those held at theirs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from extender.policy.cluster.pod import MESH_PROXIES
from extender.policy.history.held import Spell
from extender.policy.history.patches import Field, patch_command, quantity
from extender.policy.history.roles import Part
from extender.policy.history.series import Finding, Resources

_WORTH_CHANGING = 1.1
_LEAST_CHANGE = 0.05  # in CPUs, and the unit that advice is rounded up to
_HEADROOM = 1.1
# A held container's demand is hidden by its limit, so the limit is raised in steps.
_LIMIT_STEP = 1.5
# A larger request might fit no node beside its DaemonSets.
_MOST_OF_A_NODE = 0.8
_COSTLY = 4.0  # in CPUs


class Template(NamedTuple):
    """A workload's containers as they are now, which may not be as they were."""

    containers: Mapping[str, Resources]
    from_cluster: bool = False


class Change(Finding, frozen=True):
    workload: str
    container: str
    field: Field
    current: float
    suggested: float
    reason: str
    command: str | None
    warnings: list[str]


class Need(NamedTuple):
    workload: str
    container: str
    field: Field
    cpus: float
    then: Resources
    reason: str
    caveat: str = ""


def request_to_set(
    cause: bool, usage: float, demand: float, request: float, node_cpus: float
) -> float | None:
    """For a whole pod. None where that is no change worth making."""
    cpus = min(_wanted(cause, usage, demand), _MOST_OF_A_NODE * node_cpus)
    return _rounded_up(cpus) if _is_worth_changing(request, cpus) else None


def _wanted(cause: bool, usage: float, demand: float) -> float:
    """What a cause would take with no bounds says little, so it is to ask for what it took."""
    return usage if cause else _HEADROOM * demand


def _rounded_up(cpus: float) -> float:
    return round(math.ceil(round(cpus / _LEAST_CHANGE, 1)) * _LEAST_CHANGE, 3)


def _is_worth_changing(current: float, cpus: float) -> bool:
    return cpus >= max(_WORTH_CHANGING * current, _LEAST_CHANGE)


def request_needs(parts: Sequence[Part], node_cpus: float) -> Iterator[Need]:
    for part in parts:
        if not (part.pod.described and part.usage and (part.cause or part.evidence)):
            continue
        # A filler takes only what is left, and a request would let it take from the others.
        if not part.pod.request and part.cause and not any(each.victim for each in parts):
            continue
        wanted = _wanted(part.cause, part.usage, part.demand)
        granted = min(wanted, _MOST_OF_A_NODE * node_cpus)
        caveat = ""
        if granted < wanted:
            caveat = "It took nearly a whole node, so the request is capped. Consider a limit as well."
        for each in part.pod.containers:
            used = part.by_container[each.name]
            reason = (
                f"It used {used:.2f} CPUs on a contended node, and the scheduler counts only its request."
                if part.cause
                else "It went short on a contended node, where CPUs are shared by request."
            )
            cpus = granted * used / part.usage
            yield Need(part.pod.workload, each.name, "requests", cpus, each.resources, reason, caveat)


def limit_needs(spells: Sequence[Spell]) -> Iterator[Need]:
    for each in spells:
        if limit := each.resources.limit:
            reason = "It was held at its own limit, which no move would change. Raise it, and look again."
            yield Need(each.workload, each.container, "limits", _LIMIT_STEP * limit, each.resources, reason)


def advise(
    needs: Sequence[Need],
    templates: Mapping[str, Template],
    autoscalers: Mapping[str, str],
    replicas: Mapping[str, int],
) -> list[Change]:
    """In the order of `needs`. `autoscalers` has the HPA of each workload that scales on CPU use."""
    largest: dict[tuple[str, str, str], Need] = {}
    for need in needs:
        if need.container and need.cpus >= largest.get(need[:3], need).cpus:
            largest[need[:3]] = need
    changes = (
        _change(
            each, templates.get(each.workload), autoscalers.get(each.workload), replicas.get(each.workload, 0)
        )
        for each in largest.values()
    )
    return [each for each in changes if each]


def _change(need: Need, template: Template | None, autoscaler: str | None, replicas: int) -> Change | None:
    now = template.containers.get(need.container, need.then) if template else need.then
    wanted = _rounded_up(need.cpus)
    if need.field == "requests":
        current, suggested = now.request, min(wanted, now.limit or math.inf)
    else:
        current, suggested = now.limit or math.inf, wanted
    if not _is_worth_changing(current, min(need.cpus, suggested)):
        return None
    command, obstacle = _command(need, now, suggested, template)
    warnings = [obstacle, need.caveat]
    if suggested < wanted:
        warnings.append(f"It needs about {quantity(wanted)}, but a request cannot exceed the limit.")
    if need.field == "requests" and replicas > 1 and (more := replicas * (suggested - current)) >= _COSTLY:
        warnings.append(
            f"This is sized for its busiest pod. For all {replicas}, it sets aside {more:.1f} more CPUs, "
            "so check that they still fit."
        )
    if autoscaler and need.field == "requests":
        warnings.append(_hpa_warning(autoscaler, current, suggested))
    if need.field == "limits" and now.request == now.limit:
        warnings.append(
            "Its request equals its limit. Raise both if the pod must stay in the Guaranteed class."
        )
    return Change(
        workload=need.workload,
        container=need.container,
        field=need.field,
        current=current,
        suggested=suggested,
        reason=need.reason,
        command=command,
        warnings=[each for each in warnings if each],
    )


def _command(need: Need, now: Resources, cpus: float, template: Template | None) -> tuple[str | None, str]:
    """Or why there is none."""
    exact = template and template.from_cluster
    if need.container not in template.containers if template and exact else need.container in MESH_PROXIES:
        return None, "This container is not in the workload's template. Change it where it is injected."
    kind = need.workload.split("/")[1]
    if kind == "DaemonSet" and need.field == "requests":
        return None, "A DaemonSet's request must fit on every node, so there is no patch. Consider a limit."
    if command := patch_command(need.workload, need.container, now, need.field, cpus):
        return command, ""
    return None, f"There is no patch for a {kind}. Make the change in whatever creates its pods."


def _hpa_warning(name: str, current: float, suggested: float) -> str:
    warning = (
        f"The HorizontalPodAutoscaler (HPA) {name} divides CPU use by the request, "
        "so it would run fewer replicas."
    )
    scale = f" To scale as now, multiply its target by about {current / suggested:.2f}." if current else ""
    return warning + scale
