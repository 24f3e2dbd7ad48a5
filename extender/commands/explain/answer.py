"""The first lines of `explain`: what is the matter, what we do about it, and what the reader can do."""

from collections.abc import Sequence

from extender.commands.explain.situation import Situation
from extender.policy.diagnose.diagnosis import Finding
from extender.policy.incidents.needs import Need
from extender.policy.incidents.record import Incident, Participant, RecordedStep
from extender.policy.incidents.shortage import shortage_on
from extender.policy.model.pod import Pod
from extender.policy.relief.actions import ACTIONS
from extender.policy.relief.blockers import Reason
from extender.policy.relief.ledger import Move
from extender.policy.words import duration
from extender.present import answers

_LOAD_ONLY = "Its report has no usage, so causes and victims cannot be told apart."


def of_node(situation: Situation, name: str) -> list[str]:
    """Returns no lines if the node is not short of CPU."""
    state, now = situation.snapshot.cluster.nodes[name], situation.now
    if (shortage := shortage_on(state, now)) is None:
        hard = any(pool.status.level == "Hard" for pool in state.judged_pools(now))
        return ["No service starves there now."] if hard else []
    victims = answers.ANYONE.named(finding.pod.full_name for finding in shortage.sufferers)
    trouble = f"Short of CPU: {victims}. {answers.blame('', shortage.causes)}" if victims else _LOAD_ONLY
    our_part, remedy = _our_part(situation, name)
    lines = [f"{trouble} {our_part}"]
    if remedy:
        lines.append(f"To do: {remedy}.")
    return lines


def of_pod_in_trouble(situation: Situation, pod: Pod) -> list[str]:
    """Returns no lines unless the pod starves now, or makes others starve."""
    state = situation.snapshot.cluster.nodes.get(pod.node)
    if not (state and state.node and (shortage := shortage_on(state, situation.now))):
        return []
    finding = next((finding for finding in shortage.findings if finding.pod.uid == pod.uid), None)
    if not (finding and (finding.starved or finding.cause)):
        return []
    our_part, remedy = _our_part(situation, pod.node)
    to_let_us_act = [f"To let us act: {remedy}."] if remedy else []
    if finding.usage is None:
        where = f"is on {pod.node}, which is overloaded, with a load of {finding.load:.1f} threads"
        return [f"Pod {pod.full_name} {where}. {_LOAD_ONLY}", our_part, *to_let_us_act]
    if missing := of_missing_replacement(situation, pod.workload):
        return [_trouble(finding), *missing]
    if finding.suffers:
        our_part = f"{answers.blame(pod.workload_name, shortage.causes)} {our_part}"
    need = Need.of_finding(finding, situation.snapshot.objects)
    to_do = f"To do: {need.to_do(shortage.causes, state.node.cpus, record=situation.record)}."
    return [_trouble(finding), our_part, " ".join([to_do, *to_let_us_act])]


def of_pod_being_moved(situation: Situation, pod: Pod) -> list[str]:
    """Returns no lines unless the pod stays only until its replacement serves."""
    for step in situation.steps_in_force():
        if isinstance(step, Move) and step.uid == pod.uid:
            return [f"Pod {ACTIONS[step.action].describe_in_force(step, situation.snapshot)}"]
    return []


def of_calm_pod(situation: Situation, pod: Pod, throttled: str | None) -> str:
    """Says how a pod fares that has no part in an incident now."""
    if not pod.node:
        return f"Pod {pod.full_name} has no node yet."
    finding = situation.finding_of(pod)
    if throttled:
        how = f"where {throttled}. No move would help: raise that limit"
    elif finding is None:
        how = "and no fresh report measures it, so we cannot tell whether it is short of CPU"
    elif finding.starved:
        how = f"and gets only what others leave: {Need.of_finding(finding).shortage()}"
    else:
        how = "and that node does not starve it"
    return f"Pod {pod.full_name} is on {pod.node}, {how}."


def of_missing_replacement(situation: Situation, workload: str) -> list[str]:
    """Returns no lines unless we moved a pod of this workload, and know why its replacement has not come."""
    for move in situation.snapshot.ledger.moves:
        if move.workload == workload and move.missing:
            return [
                f"We {answers.past_tense(move.action)} {move.full_name}, and {move.missing}.",
                f"To do: {Reason.REPLACEMENT_MISSING.remedy}.",
            ]
    return []


def of_past_incident(
    opening: str,
    workload: str,
    incident: Incident,
    record: Sequence[Incident],
    now: float,
    request_now: float | None = None,
) -> list[str]:
    """Goes on from the sentence `opening`. `request_now` is what a pod of the workload requests today."""
    causes = [cause.workload for cause in incident.causes]
    as_victim, as_cause = _party(incident.starved, workload), _party(incident.causes, workload)
    when = f"on {incident.node} {duration(now - incident.start.timestamp())} ago"
    if as_victim:
        figures = Need.of_participant(as_victim, cause=False).past_shortage()
        lines = [
            f"{opening} It was short of CPU {when}, for {duration(as_victim.seconds)}: {figures}.",
            f"{answers.blame(workload, causes, verb='was')} {answers.our_part(incident)}",
        ]
    else:
        role = "caused" if as_cause else "was moved in"
        lines = [f"{opening} It {role} an overload {when}.", answers.our_part(incident)]
    if party := as_cause or as_victim:
        need = Need.of_participant(party, cause=bool(as_cause))
        lines.append(f"To do: {need.to_do(causes, incident.cpus, request_now, record)}.")
    return lines


def _party(parties: Sequence[Participant], workload: str) -> Participant | None:
    return next((party for party in parties if party.workload == workload), None)


def _trouble(finding: Finding) -> str:
    pod, need = finding.pod, Need.of_finding(finding)
    if finding.suffers:
        return f"Pod {pod.full_name} is short of CPU on {pod.node}: {need.shortage()}."
    figures = f"it uses {need.usage:.2f} CPUs and requests {need.request:g}"
    return f"Pod {pod.full_name} starves others on {pod.node}: {figures}."


def _our_part(situation: Situation, node: str) -> tuple[str, str]:
    """Returns what we do about the node, and what would lift the obstacle.

    As in the record of incidents, the mode is the obstacle only if nothing else is.
    """
    acting = situation.evictor == "enforcing" and situation.plan.enforces(node)
    plan = situation.plan.prospect(node)
    sentences = []
    remedy = "" if acting else Reason.MODE.remedy
    if plan and plan.steps:
        planned = answers.steps_in_words([RecordedStep.of(step) for _, step in plan.steps], past=False)
        sentences.append(f"We {'will' if acting else 'would'} {planned}.")
    if plan and (obstacle := plan.main_obstacle):
        sentences.append(f"{answers.hindrance(obstacle, obstacle.pod, in_full=True)}.")
        remedy = obstacle.remedy
    return " ".join(sentences), remedy
