"""What to change, against the newest requests and limits, as someone may have changed them since."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from extender.commands.assess.reads import OptionalReads, Sources
from extender.policy.assess.admission import AdmissionRules
from extender.policy.assess.advice import Advice, Adviser, Template
from extender.policy.assess.episodes import Episode
from extender.policy.assess.hpa import Hpa
from extender.policy.assess.recommendations import Recommendation, by_container, recommend_request
from extender.policy.assess.roles import PodRole
from extender.policy.assess.series import Resources
from extender.policy.assess.usual_need import Sighting, usual_need


class Part(NamedTuple):
    """A pod's part in an episode."""

    episode: Episode
    role: PodRole
    need: float  # in CPUs


class CurrentWorkloads:
    """The workloads as they are now: from the cluster if there is one, and from history at `time`."""

    def __init__(self, sources: Sources, reads: OptionalReads, time: float) -> None:
        self._history, self._live_cluster, self._notes = sources.history, sources.live_cluster, sources.notes
        self._read, self._time = reads.read, time

    @cached_property
    def autoscalers(self) -> dict[str, Hpa] | None:
        """The HPAs that scale on CPU, by workload. None if neither history nor the cluster shows HPAs."""
        recorded = self._read("The recorded HorizontalPodAutoscalers", self._recorded_autoscalers)
        live = self._live_cluster.autoscalers() if self._live_cluster else None
        return recorded if live is None else (recorded or {}) | live

    def advice(self, parts: Mapping[str, Sequence[Part]], limits: Sequence[Recommendation]) -> Advice:
        """`parts` has each workload's parts in episodes, in order of time."""
        workloads = list(dict.fromkeys((*parts, *(limit.workload for limit in limits))))
        if not workloads:
            return Advice([], [], [])
        newest = self._read("The newest pods", lambda: self._history.pods_of(set(workloads), self._time))
        pods = sorted(newest or (), key=lambda pod: pod.created or 0.0)
        templates = {
            pod.workload: Template({container.name: container.resources for container in pod.containers})
            for pod in pods
            if pod.described and pod.containers[0].name
        }
        if self._live_cluster:
            templates |= self._live_cluster.templates(workloads)
        rules = self._rules(sorted({workload.partition("/")[0] for workload in workloads}))
        replicas = Counter(pod.workload for pod in pods)
        requests = [need for name, own in parts.items() for need in _requests(name, own, replicas[name])]
        advice = Adviser(templates, self.autoscalers, replicas, rules).advise([*requests, *limits])
        if self.autoscalers is None and any(change.field == "requests" for change in advice.changes):
            self._notes.append(
                "Neither history nor a cluster shows the HorizontalPodAutoscalers (HPAs). A higher request "
                "makes one that goes by CPU run fewer replicas."
            )
        if advice.changes and not self._live_cluster:
            self._notes.append(
                "With no cluster, the patches were not checked against ResourceQuotas, nor against an "
                "operator, Helm or GitOps that would undo them."
            )
        return advice

    def _recorded_autoscalers(self) -> dict[str, Hpa] | None:
        found = self._history.autoscalers(self._time)
        return found if found or self._history.has_autoscalers(self._time) else None

    def _rules(self, namespaces: Sequence[str]) -> AdmissionRules:
        rules = (
            self._live_cluster.rules(namespaces) if self._live_cluster else AdmissionRules(unread=namespaces)
        )
        if not rules.unread:
            return rules
        recorded = self._read("The recorded LimitRanges", lambda: self._history.limit_ranges(self._time))
        missing = [limit_range for limit_range in recorded or () if limit_range.namespace in rules.unread]
        return AdmissionRules([*rules.limit_ranges, *missing], rules.quotas, () if recorded else rules.unread)


def _requests(workload: str, parts: Sequence[Part], replicas: int) -> Iterator[Recommendation]:
    sightings = [
        Sighting(
            role.pod.name,
            role.cause,
            need,
            role.earlier,
            role.siblings,
            episode.start,
            episode.seconds,
            role.usage,
        )
        for episode, role, need in parts
    ]
    usual, node_cpus = usual_need(workload, sightings, replicas), max(part.episode.cpus for part in parts)
    return by_container(recommend_request(workload, usual, Resources(), node_cpus), parts[-1].role)
