"""What the cluster says today, which patches must fit. All of it is optional."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import Any

from extender.adapters.history.managers import ManagedMetadata, manager_of
from extender.adapters.kube.admission import QUOTAS
from extender.adapters.kube.client import Client, Params, ignoring
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.resource import ApiStruct, Resource
from extender.errors import ApiError
from extender.policy.assess.admission import AdmissionRules, LimitRange
from extender.policy.assess.advice import Template
from extender.policy.assess.hpa import Hpa, Target
from extender.policy.assess.patches import POD_SPECS
from extender.policy.assess.series import Resources
from extender.policy.model.node import Node
from extender.policy.model.quota import Quota
from extender.policy.units import parse_quantity

_GROUPS = {"CronJob": "/apis/batch/v1", "Rollout": "/apis/argoproj.io/v1alpha1"}
_CALLS_AT_ONCE = 8


class _Object(ApiStruct):
    metadata: ManagedMetadata
    spec: dict[str, Any]


def _resource(group: str, plural: str) -> Resource[_Object]:
    return Resource(group, plural, _Object, lambda wire, _: wire)


_HPAS = _resource("/apis/autoscaling/v2", "horizontalpodautoscalers")
_VPAS = _resource("/apis/autoscaling.k8s.io/v1", "verticalpodautoscalers")


def nodes_today(client: Client) -> list[Node]:
    try:
        return list(NODES.list(client))
    except ApiError as error:
        if error.status != 403:
            raise
        return []


class LiveCluster:
    def __init__(self, client: Client, note: Callable[[str], None]) -> None:
        self._client, self._note = client, note

    def templates(self, workloads: Iterable[str]) -> dict[str, Template]:
        known = [workload for workload in workloads if workload.split("/")[1] in POD_SPECS]
        with ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
            found = zip(known, pool.map(self._template, known), strict=True)
        templates = {workload: template for workload, template in found if template}
        for workload, name in self._vertical_autoscalers({key.partition("/")[0] for key in templates}):
            if workload in templates:
                vpa = f"the VerticalPodAutoscaler {name}"
                templates[workload] = templates[workload]._replace(managed_by=vpa)
        return templates

    def _template(self, workload: str) -> Template | None:
        namespace, kind, name = workload.split("/", 2)
        resource = _resource(_GROUPS.get(kind, "/apis/apps/v1"), f"{kind.lower()}s")
        try:
            live = resource.get(self._client, name, namespace)
        except ApiError as error:
            self._note(f"Some workloads could not be read (HTTP {error.status}), so no patch was checked.")
            return None
        if live is None:
            return Template({}, is_gone=True)
        if not (spec := reduce(lambda part, key: part.get(key) or {}, POD_SPECS[kind][1:], live.spec)):
            return None
        return Template(
            containers := _containers(spec),
            from_cluster=True,
            has_pod_level_cpu="cpu" in str(spec.get("resources")),
            priority_class=spec.get("priorityClassName", ""),
            has_deadline="activeDeadlineSeconds" in spec,
            replicas=live.spec.get("replicas"),
            managed_by=manager_of(live.metadata),
            injected=self._injected(live, containers),
        )

    def _injected(self, live: _Object, template: Mapping[str, Resources]) -> dict[str, Resources]:
        """Returns the containers that one of the workload's pods has beyond those of its template."""
        labels = (live.spec.get("selector") or {}).get("matchLabels") or {}
        query: Params = {"labelSelector": ",".join(map("=".join, labels.items())), "limit": 1}
        with ignoring(403):
            pods = (
                self._client.get(PODS.path(namespace=live.metadata.namespace), query)["items"]
                if labels
                else ()
            )
            for pod in pods:
                return {name: own for name, own in _containers(pod["spec"]).items() if name not in template}
        return {}

    def _vertical_autoscalers(self, namespaces: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Yields the workload and the name of each that sets the CPU requests of new pods."""
        for namespace in sorted(namespaces):
            try:
                found = list(_VPAS.list(self._client, namespace))
            except ApiError as error:
                if error.status == 404:  # the cluster has no such kind
                    return
                self._note(
                    f"VerticalPodAutoscalers could not be read (HTTP {error.status}). One would undo a patch."
                )
                continue
            yield from (
                (_target_of(vpa, "targetRef"), vpa.metadata.name) for vpa in found if _sets_cpu(vpa.spec)
            )

    def autoscalers(self, namespaces: Iterable[str] = ("",)) -> dict[str, Hpa] | None:
        """Returns the HPAs that scale on CPU utilization, by workload, or None if they cannot be read."""
        try:
            found = [hpa for namespace in namespaces for hpa in _HPAS.list(self._client, namespace)]
        except ApiError as error:
            self._note(f"The cluster's HorizontalPodAutoscalers could not be read (HTTP {error.status}).")
            return None
        return {
            _target_of(hpa, "scaleTargetRef"): Hpa(hpa.metadata.name, targets, manager_of(hpa.metadata))
            for hpa in found
            if (targets := tuple(_cpu_targets(hpa.spec)))
        }

    def rules(self, namespaces: Iterable[str]) -> AdmissionRules:
        """Reads one namespace at a time, as a team may be allowed to read only its own."""
        ranges, quotas = list[LimitRange](), list[Quota]()
        unread = []
        for namespace in namespaces:
            try:
                quotas += QUOTAS.list(self._client, namespace=namespace)
                found = _resource("/api/v1", "limitranges").list(self._client, namespace=namespace)
                ranges += (entry for limit_range in found for entry in _limit_ranges(limit_range))
            except ApiError as error:
                self._note(f"Some LimitRanges or quotas could not be read (HTTP {error.status}).")
                unread.append(namespace)
        return AdmissionRules(ranges, quotas, unread)


def _limit_ranges(found: _Object) -> Iterator[LimitRange]:
    for entry in found.spec.get("limits") or ():
        amounts = {
            key: parse_quantity(amount["cpu"])
            for key, amount in entry.items()
            if key != "type" and "cpu" in amount
        }
        yield LimitRange.of(found.metadata.namespace, found.metadata.name, entry["type"], amounts)


def _target_of(autoscaler: _Object, key: str) -> str:
    target = autoscaler.spec.get(key) or {}
    return f"{autoscaler.metadata.namespace}/{target.get('kind')}/{target.get('name')}"


def _cpu_targets(hpa: dict[str, Any]) -> Iterator[Target]:
    """The controller goes by `averageUtilization`, whatever the target's `type` says."""
    for position, metric in enumerate(hpa.get("metrics") or ()):
        source = metric.get("resource") or metric.get("containerResource") or {}
        if source.get("name") == "cpu" and (percent := source["target"].get("averageUtilization")):
            yield Target(percent, source.get("container", ""), position)


def _sets_cpu(vpa: dict[str, Any]) -> bool:
    policies = (vpa.get("resourcePolicy") or {}).get("containerPolicies") or ()
    by_container = {"*": True} | {
        policy.get("containerName", "*"): policy.get("mode") != "Off"
        and "cpu" in policy.get("controlledResources", ["cpu"])
        for policy in policies
    }
    return (vpa.get("updatePolicy") or {}).get("updateMode") != "Off" and any(by_container.values())


def _containers(spec: dict[str, Any]) -> dict[str, Resources]:
    found = {}
    for key in ("initContainers", "containers"):
        for position, container in enumerate(spec.get(key) or ()):
            requests, limits = (
                (container.get("resources") or {}).get(field) or {} for field in ("requests", "limits")
            )
            limit = parse_quantity(str(limits["cpu"])) if "cpu" in limits else None
            # With only a limit, a pod requests that much.
            request = parse_quantity(str(requests["cpu"])) if "cpu" in requests else limit or 0.0
            found[container["name"]] = Resources(
                request,
                limit,
                sidecar=key == "initContainers",
                position=position,
                has_requests=bool(requests),
                has_limits=bool(limits),
                has_resources=container.get("resources") is not None,
                states_request="cpu" in requests,
                runs_first=key == "initContainers" and container.get("restartPolicy") != "Always",
            )
    return found
