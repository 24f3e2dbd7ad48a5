"""Turns recommendations into changes that fit the workload and the cluster as they are now."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from extender.policy.assess.admission import AdmissionRules
from extender.policy.assess.hpa import Hpa, NewTarget, new_targets
from extender.policy.assess.patches import POD_SPECS, Field, patch_command
from extender.policy.assess.recommendations import Recommendation, is_worth_changing, rounded_up
from extender.policy.assess.series import JsonRecord, Resources
from extender.policy.model.pod import MESH_PROXIES, Container, Pod, PodSpec, main_container
from extender.policy.words import about_cpus, cpus_in_words

_SCALABLE = ("Deployment", "StatefulSet", "ReplicaSet", "Rollout")


class Template(NamedTuple):
    """A workload's containers as they are now, which may not be as they were."""

    containers: Mapping[str, Resources]
    from_cluster: bool = False
    has_pod_level_cpu: bool = False
    priority_class: str = ""
    has_deadline: bool = False
    replicas: int | None = None
    managed_by: str = ""  # what would undo a patch, such as "the Helm release shop"
    is_gone: bool = False
    injected: Mapping[str, Resources] = {}  # the containers that its pods have beyond these, such as a proxy


class Change(JsonRecord, frozen=True):
    workload: str
    container: str
    field: Field
    current: float
    suggested: float
    reason: str
    command: str | None
    warnings: list[str]
    measured: float | None  # the CPUs that it rests on: the usual need, or the limit that held it
    replicas: int  # 1 if they are not known, or none runs now
    pod_request: float  # of all its containers, after this change and those before it
    added_cpus: float  # that its replicas together would request, beyond today's
    hpa_targets: list[NewTarget]


class NoChange(JsonRecord, frozen=True):
    """A workload that needed more than it requests, and should not request more even so."""

    workload: str
    reason: str


class Advice(NamedTuple):
    changes: list[Change]
    no_changes: list[NoChange]
    remarks: list[str]  # on what cannot be changed


class Adviser:
    """Each patch must leave pods that are admitted, alone or with all that come before it."""

    def __init__(
        self,
        templates: Mapping[str, Template],
        autoscalers: Mapping[str, Hpa] | None,
        replicas: Mapping[str, int],
        rules: AdmissionRules,
    ) -> None:
        """`autoscalers` has the HPA of each workload that scales on CPU use. None if they are not known."""
        self._templates = templates
        self._autoscalers = autoscalers
        self._replicas = replicas
        self._rules = rules
        self._patched: dict[tuple[str, str], Resources] = {}  # by workload and container
        self._raised: dict[tuple[str, str], float] = {}  # the requests that are advised, likewise
        # Of each namespace's quotas.
        self._quota_used: defaultdict[tuple[str, Field], float] = defaultdict(float)
        self._remarks: list[str] = []
        self._reasons: dict[str, str] = {}  # why a workload gets no higher request

    def advise(self, needs: Sequence[Recommendation]) -> Advice:
        """Follows the largest recommendation of each container and field, in the given order."""
        largest: dict[tuple[str, str, Field], Recommendation] = {}
        for need in map(self._for_a_container, needs):
            key = need.workload, need.container, need.field
            if key not in largest or need.cpus > largest[key].cpus:
                largest[key] = need
        changes = list(filter(None, map(self._change, largest.values())))
        raised = {workload for workload, _ in self._raised}
        reasons = {need.workload: need.instead for need in needs if need.instead} | self._reasons
        no_changes = [
            NoChange(workload=workload, reason=reason)
            for workload, reason in reasons.items()
            if workload not in raised
        ]
        return Advice(changes, no_changes, self._remarks)

    def _for_a_container(self, need: Recommendation) -> Recommendation:
        """What a whole pod lacks goes to its main container, as a node shares its CPUs by the pod's sum."""
        template = self._templates.get(need.workload, Template({}))
        running = {name: found for name, found in template.containers.items() if not found.runs_first}
        if need.container or not running:
            return need
        main = main_container(
            [Container(name, own.request, sidecar=own.sidecar) for name, own in running.items()]
        )
        others = sum(
            own.request for name, own in {**template.injected, **running}.items() if name != main.name
        )
        return need._replace(container=main.name, cpus=need.cpus - others, past_resources=running[main.name])

    def _change(self, need: Recommendation) -> Change | None:
        containers, wanted = self._containers(need), rounded_up(need.cpus)
        now = containers.pop(need.container)
        current = now.request if need.field == "requests" else now.limit or math.inf
        if not is_worth_changing(current, min(need.cpus, wanted)):
            return None
        template = self._templates.get(need.workload, Template({}))
        if need.field == "requests" and (why := _why_no_request(need, template)):
            self._reasons[need.workload] = why
            return None
        most, bound_by = self._ceiling(need, now, containers)
        suggested = min(wanted, math.floor(round(most * 1000, 3)) / 1000 if most < math.inf else most)
        capped = f"It should have {cpus_in_words(wanted)}, but a {need.field[:-1]} cannot exceed {bound_by}."
        if not is_worth_changing(current, suggested):
            if need.field == "limits":
                self._remarks.append(f"{need.workload}, container {need.container}, has no patch. {capped}")
            else:
                self._reasons[need.workload] = f"{capped} Raise that first."
            return None
        command, obstacle = self._command(need, now, containers.values(), suggested)
        replicas, is_request = self._replicas_of(need), need.field == "requests"
        if is_request:
            self._raised[need.workload, need.container] = suggested
        running = {**template.injected, need.container: now, **containers}
        before = {name: own.request for name, own in running.items() if not own.runs_first}
        after = {name: self._raised.get((need.workload, name), cpus) for name, cpus in before.items()}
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
            replicas=replicas,
            pod_request=round(sum(after.values()), 3),
            added_cpus=round(replicas * (suggested - current), 3) if is_request else 0.0,
            hpa_targets=self._new_targets(need, before, after, has_patch=bool(command)) if is_request else [],
        )

    def _replicas_of(self, need: Recommendation) -> int:
        return max(1, self._replicas.get(need.workload, 0))

    def _new_targets(
        self, need: Recommendation, before: Mapping[str, float], after: Mapping[str, float], has_patch: bool
    ) -> list[NewTarget]:
        """A lower target with the old request would add replicas, so it gets no patch of its own."""
        hpa = (self._autoscalers or {}).get(need.workload, Hpa(""))
        targets = new_targets(hpa, _namespace(need), need.container, before, after)
        return [target if has_patch else replace(target, command=None) for target in targets]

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
        namespace = _namespace(need)
        current = _amount(now, need.field)
        added = self._replicas_of(need) * (cpus - current)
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
        effect = "divides CPU use by the request, so it would run fewer replicas."
        if now.request:
            effect += f" To scale as now, multiply its target by about {now.request / suggested:.2f}."
        if self._autoscalers is None:
            if _kind(need) in _SCALABLE:
                yield (
                    "Whether it has a HorizontalPodAutoscaler (HPA) could not be seen. One that goes by CPU "
                    f"{effect}"
                )
        elif hpa := self._autoscalers.get(need.workload):
            if not (hpa.targets and now.request):
                yield f"The HorizontalPodAutoscaler (HPA) {hpa.name} {effect}"
            elif hpa.managed_by:
                yield f"Its HPA is managed by {hpa.managed_by}, so change the target there."


def _why_no_request(need: Recommendation, template: Template) -> str:
    if template.is_gone:
        return "It is not in the cluster now."
    if _kind(need) == "DaemonSet":
        return (
            f"It needed {about_cpus(need.measured or need.cpus)}, but a DaemonSet's request must fit on "
            "every node. Consider a limit, or raise it by what your smallest node can spare."
        )
    return ""


def _why_no_patch(need: Recommendation, template: Template) -> str | None:
    if template.is_gone:
        return "It is not in the cluster now, so there is no patch."
    if _kind(need) not in POD_SPECS:
        return f"There is no patch for a {_kind(need)}. Make the change in whatever creates its pods."
    if not need.container:
        return "Its containers could not be read, so there is no patch."
    if template.from_cluster:
        injected = need.container not in template.containers
    else:
        injected = need.container in MESH_PROXIES
    if injected:
        return "This container is not in the workload's template. Change it where it is injected."
    if template.has_pod_level_cpu:
        return "Its pods have CPU resources as a whole, so there is no patch. Raise those with it."
    if template.managed_by:
        return f"It is managed by {template.managed_by}, which would undo a patch. Make the change there."
    return None


def _amount(container: Resources, field: Field) -> float:
    return container.request if field == "requests" else container.limit or 0.0


def _namespace(need: Recommendation) -> str:
    return need.workload.partition("/")[0]


def _kind(need: Recommendation) -> str:
    return need.workload.split("/")[1]
