"""Turns recommendations into changes that fit the workload and the cluster as they are now."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from extender.policy.assess.admission import AdmissionRules
from extender.policy.assess.patches import Field, patch_command
from extender.policy.assess.recommendations import Recommendation, is_worth_changing, rounded_up
from extender.policy.assess.series import JsonRecord, Resources
from extender.policy.model.pod import MESH_PROXIES, Pod, PodSpec
from extender.policy.words import cpus_in_words

_COSTLY = 4.0  # in CPUs
_SCALABLE = ("Deployment", "StatefulSet", "ReplicaSet", "Rollout")


class Template(NamedTuple):
    """A workload's containers as they are now, which may not be as they were."""

    containers: Mapping[str, Resources]
    from_cluster: bool = False
    has_pod_level_cpu: bool = False
    priority_class: str = ""
    has_deadline: bool = False


class Change(JsonRecord, frozen=True):
    workload: str
    container: str
    field: Field
    current: float
    suggested: float
    reason: str
    command: str | None
    warnings: list[str]
    measured: float | None  # the CPUs that it rests on: what it used, or needed


class Adviser:
    """Each patch must leave pods that are admitted, alone or with all that come before it."""

    def __init__(
        self,
        templates: Mapping[str, Template],
        autoscalers: Mapping[str, str] | None,
        replicas: Mapping[str, int],
        rules: AdmissionRules,
    ) -> None:
        """`autoscalers` has the HPA of each workload that scales on CPU use. None if they are not known."""
        self._templates = templates
        self._autoscalers = autoscalers
        self._replicas = replicas
        self._rules = rules
        self._patched: dict[tuple[str, str], Resources] = {}  # by workload and container
        self._quota_used: defaultdict[tuple[str, Field], float] = defaultdict(
            float
        )  # of each namespace's quotas
        self.remarks: list[str] = []  # on what cannot be changed

    def changes(self, needs: Sequence[Recommendation]) -> list[Change]:
        """Returns a change for the largest recommendation of each container and field, in the given order."""
        largest: dict[tuple[str, str, Field], Recommendation] = {}
        for need in needs:
            key = need.workload, need.container, need.field
            if need.container and need.cpus >= largest.get(key, need).cpus:
                largest[key] = need
        return list(filter(None, map(self._change, largest.values())))

    def _change(self, need: Recommendation) -> Change | None:
        containers, wanted = self._containers(need), rounded_up(need.cpus)
        now = containers.pop(need.container)
        current = now.request if need.field == "requests" else now.limit or math.inf
        if not is_worth_changing(current, min(need.cpus, wanted)):
            return None
        most, bound_by = self._ceiling(need, now, containers)
        suggested = min(wanted, math.floor(round(most * 1000, 3)) / 1000 if most < math.inf else most)
        capped = f"It needs about {cpus_in_words(wanted)}, but a {need.field[:-1]} cannot exceed {bound_by}."
        if not is_worth_changing(current, suggested):
            if need.field == "limits":
                self.remarks.append(f"{need.workload}, container {need.container}, has no patch. {capped}")
            return None
        command, obstacle = self._command(need, now, containers.values(), suggested)
        warnings = [
            obstacle,
            need.caveat,
            capped if suggested < wanted else "",
            *self._warnings(need, now, suggested),
        ]
        return Change(
            workload=need.workload,
            container=need.container,
            field=need.field,
            current=current,
            suggested=suggested,
            reason=need.reason,
            command=command,
            warnings=[warning for warning in warnings if warning],
            measured=need.measured,
        )

    def _containers(self, need: Recommendation) -> dict[str, Resources]:
        """Returns the containers' resources as a new pod would get them, with the namespace's defaults."""
        template, namespace = self._templates.get(need.workload, Template({})), _namespace(need)
        containers = {need.container: need.past_resources, **template.containers}
        own = containers[need.container]
        if namespace in self._rules.unread and need.field == "requests":  # its limit may have been a default
            containers[need.container] = own._replace(limit=own.limit or need.past_resources.limit)
        defaults = {limit_range.default_request for limit_range in self._rules.ranges_in(namespace)}
        # History does not tell whether a request that equals a default is stated in the template.
        if own.request in defaults and not template.from_cluster:
            containers[need.container] = own._replace(states_request=False)
        return {
            name: self._rules.with_defaults(namespace, resources) for name, resources in containers.items()
        }

    def _ceiling(
        self, need: Recommendation, now: Resources, others: Mapping[str, Resources]
    ) -> tuple[float, str]:
        patched = [self._patched.get((need.workload, name), resources) for name, resources in others.items()]
        own = now.limit if need.field == "requests" else None
        return min(
            (own or math.inf, "the limit"),
            *(
                (most, f"what {name} allows")
                for beside in (list(others.values()), patched)
                for most, name in self._rules.ceilings(_namespace(need), need.field, now, beside)
            ),
            (math.inf, ""),
        )

    def _command(
        self, need: Recommendation, now: Resources, others: Iterable[Resources], cpus: float
    ) -> tuple[str | None, str]:
        """Returns the kubectl command and "", or else None and the reason why there is no command."""
        template = self._templates.get(need.workload, Template({}))
        if reason := _why_no_patch(need, template):
            return None, reason
        key = need.workload, need.container
        patched = self._patched.get(key, now)
        command = patch_command(need.workload, need.container, patched, need.field, cpus)
        if command is None:
            kind = _kind(need)
            return None, f"There is no patch for a {kind}. Make the change in whatever creates its pods."
        namespace = _namespace(need)
        current = _amount(now, need.field)
        added = max(1, self._replicas.get(need.workload, 0)) * (cpus - current)
        # During the rollout, the last new pod starts beside an old one.
        old_pod = current + sum(_amount(other, need.field) for other in others if not other.runs_first)
        needed = self._quota_used[namespace, need.field] + added + old_pod
        pod = Pod(uid="", name="", namespace=namespace, spec=PodSpec(priority_class=template.priority_class))
        if quota := self._rules.exhausted_quota(pod, need.field, needed, template.has_deadline):
            refusal = f"The ResourceQuota {quota} would refuse its pods"
            return None, f"{refusal}, so there is no patch. Raise that first."
        self._quota_used[namespace, need.field] += added
        self._patched[key] = (
            patched._replace(request=cpus) if need.field == "requests" else patched._replace(limit=cpus)
        )
        return command, ""

    def _warnings(self, need: Recommendation, now: Resources, suggested: float) -> Iterator[str]:
        if need.field == "limits":
            if now.request == now.limit:
                yield "Its request equals its limit. Raise both if the pod must stay in the Guaranteed class."
            if _namespace(need) in self._rules.unread:
                yield "LimitRanges could not be seen. If its namespace has one, check its maximum."
            return
        replicas = self._replicas.get(need.workload, 0)
        if replicas > 1 and (more := replicas * (suggested - now.request)) >= _COSTLY:
            yield (
                f"This is sized for its busiest pod. For all {replicas}, it sets aside {more:.1f} more CPUs, "
                "so check that they still fit."
            )
        effect = "divides CPU use by the request, so it would run fewer replicas."
        if now.request:
            effect += f" To scale as now, multiply its target by about {now.request / suggested:.2f}."
        if self._autoscalers is None:
            if _kind(need) in _SCALABLE:
                yield (
                    "Whether it has a HorizontalPodAutoscaler (HPA) could not be seen. One that goes by CPU "
                    f"{effect}"
                )
        elif name := self._autoscalers.get(need.workload):
            yield f"The HorizontalPodAutoscaler (HPA) {name} {effect}"


def _why_no_patch(need: Recommendation, template: Template) -> str | None:
    if template.from_cluster:
        injected = need.container not in template.containers
    else:
        injected = need.container in MESH_PROXIES
    if injected:
        return "This container is not in the workload's template. Change it where it is injected."
    if _kind(need) == "DaemonSet" and need.field == "requests":
        return "A DaemonSet's request must fit on every node, so there is no patch. Consider a limit."
    if template.has_pod_level_cpu:
        return "Its pods have CPU resources as a whole, so there is no patch. Raise those with it."
    return None


def _amount(container: Resources, field: Field) -> float:
    return container.request if field == "requests" else container.limit or 0.0


def _namespace(need: Recommendation) -> str:
    return need.workload.partition("/")[0]


def _kind(need: Recommendation) -> str:
    return need.workload.split("/")[1]
