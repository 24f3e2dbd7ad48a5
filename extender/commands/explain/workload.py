"""`explain workload`: how its pods fare now, and the incidents that it was part of."""

from collections.abc import Sequence
from difflib import get_close_matches

from extender.commands.explain import answer
from extender.commands.explain.situation import Situation
from extender.errors import ExtenderError
from extender.policy.diagnose.diagnosis import Finding
from extender.policy.incidents.record import Incident
from extender.policy.model.pod import Pod
from extender.policy.words import plural
from extender.present.records import Record


class Replica(Record, frozen=True, kw_only=True):
    pod: str
    node: str
    ready: bool
    request: float
    usage: float | None  # None if it is not measured
    demand: float | None
    cause: bool
    starved: bool


class WorkloadExplained(Record, frozen=True, kw_only=True):
    config: str
    workload: str
    answer: list[str]
    pods: list[Replica]  # those on a node, the worst off first
    incidents: list[Incident]


def explain_workload(
    situation: Situation, name: str, record: Sequence[Incident] | None, origin: str
) -> WorkloadExplained:
    """`record` is None if it cannot be read."""
    incidents = record or ()
    snapshot, now = situation.snapshot, situation.now
    bound = [pod for state in snapshot.cluster.nodes.values() for pod in state.pods.values()]
    known = {*snapshot.objects.workloads, *(pod.workload_name for pod in bound)}
    workload = _spelled(name, known.union(*(incident.workloads for incident in incidents)))
    pods = {pod.full_name: pod for pod in bound if pod.workload_name == workload}
    replicas = sorted((_replica(pod, situation.finding_of(pod)) for pod in pods.values()), key=_worst_first)
    worst = pods[replicas[0].pod] if replicas else None
    past = [incident for incident in incidents if workload in incident.workloads]
    lines = answer.of_pod_in_trouble(situation, worst) if worst else []
    lines = lines or answer.of_missing_replacement(situation, workload)
    if not lines:
        today = _calm(workload, replicas, None if record is None else len(past))
        request = situation.own_request(worst) if worst else None
        lines = (
            answer.of_past_incident(today, workload, past[-1], incidents, now, request) if past else [today]
        )
    return WorkloadExplained(config=origin, workload=workload, answer=lines, pods=replicas, incidents=past)


def _worst_first(replica: Replica) -> tuple[bool, bool, bool, str]:
    return not replica.starved, not replica.cause, replica.ready, replica.pod


def _spelled(name: str, known: set[str]) -> str:
    """Finds the workload whatever its case, as a kind is often typed in small letters."""
    by_lower = {workload.lower(): workload for workload in known}
    if name.lower() in by_lower:
        return by_lower[name.lower()]
    guess = "".join(
        f"; did you mean {by_lower[match]}?" for match in get_close_matches(name.lower(), by_lower, 1)
    )
    raise ExtenderError(f"there is no workload {name!r}, and none is on record{guess}")


def _replica(pod: Pod, finding: Finding | None) -> Replica:
    return Replica(
        pod=pod.full_name,
        node=pod.node,
        ready=pod.ready_since is not None,
        request=finding.request if finding else pod.cpu_request,
        usage=finding.taken if finding else None,
        demand=finding.demand.cpus if finding else None,
        cause=finding is not None and finding.cause,
        starved=finding is not None and finding.starved,
    )


def _calm(workload: str, replicas: Sequence[Replica], incidents: int | None) -> str:
    record = (
        "a past that cannot be read" if incidents is None else f"{plural(incidents, 'incident')} on record"
    )
    if not replicas:
        return f"{workload} has no pod on a node, and {record}."
    if unseen := sum(replica.usage is None for replica in replicas):
        return f"{workload} has {plural(unseen, 'pod')} that no report measures, and {record}."
    return f"{workload} is not starved by any node now, and has {record}."
