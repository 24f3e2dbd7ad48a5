"""Gathers all that `explain` says of a node or a pod."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from extender.commands.explain import answer, eviction
from extender.commands.explain.departure import Departure, departure_answer
from extender.commands.explain.eviction import Evictions
from extender.commands.explain.placement import Placement, explain_placement
from extender.commands.explain.situation import Situation
from extender.errors import ExtenderError
from extender.policy.cluster.overview import NodeView, describe_node, peak_of
from extender.policy.incidents.record import Incident
from extender.policy.model.pod import Pod, PodSpec
from extender.policy.patterns import matches_any
from extender.present.records import Record


class NodeExplained(Record, frozen=True, kw_only=True):
    config: str  # where it came from
    node: NodeView
    taints: list[str]
    serving: bool
    placement: Placement  # of a pod that has no request, no siblings and no constraints
    eviction: Evictions
    answer: tuple[str, ...] = ()


class PodExplained(Record, frozen=True, kw_only=True):
    config: str
    pod: str
    node: str | None
    workload: str | None
    scheduler: str
    pool: str
    request: float
    limit: float | None
    serving: bool
    placement: Placement
    eviction: Evictions | None
    evicted: Departure | None = None  # this pod, which is still leaving, or an earlier one of its name
    throttled: str | None = None  # which of its containers is held at its own limit
    answer: tuple[str, ...] = ()
    incidents: tuple[Incident, ...] = ()  # that name it


class PodGone(Record, frozen=True, kw_only=True, omit_defaults=True):
    pod: str
    evicted: Departure | None = None  # None if it was not we who moved it
    answer: tuple[str, ...]
    incidents: tuple[Incident, ...]


def explain_node(situation: Situation, name: str, origin: str) -> NodeExplained:
    cluster, now = situation.snapshot.cluster, situation.now
    state, scope = cluster.nodes[name], cluster.config.placement
    in_scope = (
        namespace for namespace in scope.namespaces if not matches_any(namespace, scope.exclude_namespaces)
    )
    new_pod = Pod(
        uid="",
        name="",
        namespace=next(in_scope, ""),
        spec=PodSpec(scheduler_name=next(iter(scope.scheduler_names), "")),
        labels=scope.labels,
    )
    node = describe_node(state, now, len(state.pods))
    return NodeExplained(
        config=origin,
        node=replace(
            node,
            age_seconds=situation.report_ages.get(name, node.age_seconds),
            peak=peak_of(cluster, state, now),
        ),
        taints=[f"{taint.key}:{taint.effect}" for taint in state.node.taints] if state.node else [],
        serving=situation.serving,
        placement=explain_placement(cluster, new_pod, now),
        eviction=eviction.of_node(situation, name),
        answer=tuple(answer.of_node(situation, name)),
    )


def explain_pod(
    situation: Situation, pod: Pod, origin: str, departure: Departure | None, past: Sequence[Incident]
) -> PodExplained:
    cluster = situation.cluster_for_replacement(pod)
    state = cluster.nodes.get(pod.node)
    held = describe_node(state, situation.now, 0).throttled if state else ()
    throttled = next((view.throttling for view in held if view.name == pod.full_name), None)
    return PodExplained(
        answer=tuple(_answer_for(situation, pod, throttled, departure, past)),
        incidents=tuple(past),
        evicted=departure,
        throttled=throttled,
        config=origin,
        pod=pod.full_name,
        node=pod.node or None,
        workload=pod.workload or None,
        scheduler=pod.spec.scheduler_name,
        pool=cluster.pool_of(pod),
        request=pod.cpu_request,
        limit=pod.spec.cpu_limit,
        serving=situation.serving,
        placement=explain_placement(cluster, pod, situation.now, situation.snapshot.objects.volumes_of(pod)),
        eviction=eviction.of_pod(situation, pod),
    )


def explain_gone_pod(
    name: str, departure: Departure | None, past: Sequence[Incident], record: Sequence[Incident], now: float
) -> PodGone:
    if departure:
        lines = departure_answer(f"Pod {name}", departure)
    elif past:
        lines = answer.of_past_incident(
            f"Pod {name} has gone.", past[-1].workload_of(name) or "", past[-1], record, now
        )
    else:
        raise ExtenderError(f"there is no pod {name!r}, and no eviction of one is on record")
    return PodGone(pod=name, evicted=departure, answer=tuple(lines), incidents=tuple(past))


def _answer_for(
    situation: Situation,
    pod: Pod,
    throttled: str | None,
    departure: Departure | None,
    past: Sequence[Incident],
) -> list[str]:
    being_moved = answer.of_pod_being_moved(situation, pod)
    if lines := answer.of_pod_in_trouble(situation, pod):
        return [*being_moved, *lines]
    if being_moved:
        return [*being_moved, *(departure_answer("It", departure) if departure else ())]
    # A StatefulSet's pods take turns at one name, so the latest news of that name comes first.
    since_incident = situation.now - past[-1].start.timestamp() if past else math.inf
    if departure and departure.age_seconds <= since_incident:
        subject = "Pod" if pod.terminating else "An earlier pod named"
        return departure_answer(f"{subject} {pod.full_name}", departure)
    today = answer.of_calm_pod(situation, pod, throttled)
    if past:
        return answer.of_past_incident(
            today, pod.workload_name, past[-1], situation.record, situation.now, situation.own_request(pod)
        )
    return [today]
