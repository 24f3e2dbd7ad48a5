"""What `evict` did or did not do, in words. An Event is brief, and the log has all of the evidence."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from extender.policy.diagnose.demand import Evidence
from extender.policy.diagnose.diagnosis import cause_names, cause_workloads, victim_names
from extender.policy.incidents.needs import Need
from extender.policy.incidents.record import RecordedStep
from extender.policy.relief.actions import ACTIONS
from extender.policy.relief.ledger import BackOff, Move, State, Step
from extender.policy.relief.node_plan import Aim, Candidate, NodePlan
from extender.policy.words import plural, some
from extender.present.answers import Audience, hindrance, why_acted

_MOST_NAMED = 5
_EVIDENCE = {
    Evidence.USE: "its current usage",
    Evidence.EARLIER_USE: "its usage before the overload",
    Evidence.SIBLINGS: "the usage of its replicas on nodes with room",
    Evidence.FILLED_A_NODE: "twice the usage of an earlier replica, which filled its node",
    Evidence.GUESS: "a guess from its current usage",
    Evidence.LOAD: "its load, as the report has no usage",
}
AIMS = {
    Aim.RELIEF: "moving this pod ends the overload, alone or with as few others as possible",
    Aim.ROOM: "a starving service needs this node, so its neighbours make room",
    Aim.RESCUE: "no allowed eviction would end the overload, so this starved pod is moved for its own sake",
    Aim.HIGHEST_LOAD: "the pods with the highest load go first, as eviction.victimOrder says",
}


def demand_in_words(cpus: float, evidence: str) -> str:
    return f"{cpus:.2f} CPUs ({_EVIDENCE[Evidence(evidence)]})"


def what_would_help(actions: Sequence[str]) -> str:
    return f"{' or '.join(actions)} would have helped, but is not in eviction.actions"


def step_for_event(plan: NodePlan, step: Step, audience: Audience) -> str:
    """Says what is done, why, and what the pod's owner can do. The caller puts a verb in front."""
    action, recorded = ACTIONS[step.action], RecordedStep.of(step)
    causes = cause_workloads(plan.pool.findings, plan.pool.diagnosis.outside)
    own = (
        Need.of_finding(found, plan.pool.objects) for found in plan.pool.findings if found.pod.uid == step.uid
    )
    need = next(own, Need.of_step(recorded))._replace(bystander=recorded.is_of_a_bystander)
    sentences = [
        f"{action.describe(step)}.",
        why_acted(recorded, causes, audience),
        f"To do: {need.to_do(causes, plan.pool.status.size)}.",
    ]
    if isinstance(step, Move) and step.destination:
        sentences.append(f"{step.destination} has room for it.")
    if isinstance(step, Move) and step.scale_up:
        sentences.append("No node has room for it, so the autoscaler must add one.")
    return " ".join([*sentences, action.words.remark]).rstrip()


def step_for_log(plan: NodePlan, candidate: Candidate, step: Step) -> str:
    """Gives the step with all of its evidence. The caller puts a verb in front."""
    sentences = [ACTIONS[step.action].describe(step), _pod_readings(candidate)]
    if isinstance(step, Move) and plan.aim:
        sentences += [f"The aim: {AIMS[plan.aim]}", _destination(candidate, step)]
    sentences += _overload(plan)
    earlier = takewhile(lambda other: other.pod.uid != step.uid, plan.candidates)
    if passed_over := _blocked([other for other in earlier if other.blockers and not other.is_bystander]):
        sentences.append(f"Considered first, but blocked: {'; '.join(passed_over)}")
    return f"{'. '.join(sentences)}."


def outcome(step: Step, back_off: BackOff | None, now: float) -> str:
    text = ACTIONS[step.action].describe_outcome(step)
    if back_off and back_off.until > now:
        text += f" No pod of {step.workload} will be evicted for {back_off.until - now:.0f}s."
    if back_off and back_off.filled and step.state != State.HELPED:
        text += f" Give it a CPU limit: the replacement took {back_off.filled:.2f} CPUs and wanted more."
    return text


def why_left_alone(plan: NodePlan, with_names: bool = True) -> str:
    """Without names, it has only the fixed words of the blockers, and no figure of any pod."""
    sentences = [f"Evicting nothing from {plan.node}, although it is short of CPU"]
    if obstacle := plan.main_obstacle:
        pod = obstacle.pod if with_names else obstacle.pod and "a pod"
        sentences += [hindrance(obstacle, pod), f"To do: {obstacle.remedy}"]
    if plan.would_help:
        sentences.append(f"The action {what_would_help(plan.would_help)}")
    if with_names:
        blocked = sorted((pod for pod in plan.candidates if pod.blockers), key=lambda pod: pod.is_bystander)
        sentences += [
            f"Blocked by: {'; '.join([*map(str, plan.blockers), *_blocked(blocked)])}",
            *_overload(plan),
        ]
    else:
        sentences.append(f"Blocked by: {', '.join(sorted(plan.reasons))}")
    return ". ".join([*sentences, for_more(plan.node)])


def for_more(node: str) -> str:
    return f"For more, run: pressure-extender explain node {node}"


def _destination(candidate: Candidate, move: Move) -> str:
    if to := candidate.destination:
        detours = f". Detours first keep it off {some(to.detours)}" if to.detours else ""
        return (
            f"The scheduler will place its replacement, and {to.node} has room for it "
            f"(projected demand {to.projected:.2f} CPUs, of {to.admit_bound:.2f} allowed){detours}"
        )
    if move.scale_up:
        return "No node has room for its replacement, so the autoscaler must add one"
    return "Room for its replacement was not checked, as eviction.requireDestination is off"


def _overload(plan: NodePlan) -> Iterator[str]:
    pool, status = plan.pool, plan.pool.status
    yield (
        f'The node\'s CPU pool "{status.name}" is {status.level}: its load is {status.load:.1f} threads on '
        f"{status.size:g} CPUs, and {status.hard_over_ratio:.0%} of recent samples exceed the hard bound of "
        f"{pool.diagnosis.bounds.hard:.1f}"
    )
    if pool.beyond_capacity:
        yield f"Its pods need {pool.demand:.2f} CPUs, which is {pool.beyond_capacity:.2f} too many"
    measured = [finding for finding in pool.findings if finding.usage is not None]
    if causes := cause_names(measured, pool.diagnosis.outside):
        yield f"Caused by: {some(causes)}"
    if victims := victim_names(measured):
        yield f"Starved: {some(victims)}"


def _pod_readings(candidate: Candidate) -> str:
    finding = candidate.finding
    if finding.usage is None:
        return f"The pod requests {finding.request:g} CPUs and has a load of {finding.load:.1f}"
    return (
        f"The pod requests {finding.request:g} CPUs, uses {finding.usage:.2f} with a load of "
        f"{finding.load:.1f}, and needs about {demand_in_words(finding.demand.cpus, finding.demand.evidence)}"
    )


def _blocked(candidates: list[Candidate]) -> list[str]:
    """Bystanders come last, and are only counted unless there is nobody else."""
    named = min(_MOST_NAMED, sum(not candidate.is_bystander for candidate in candidates) or _MOST_NAMED)
    parts = []
    for candidate in candidates[:named]:
        blockers = ", ".join(map(str, (*candidate.blockers, *candidate.in_place_blockers)))
        parts.append(f"{candidate.pod.full_name} (load {candidate.finding.load:.1f}): {blockers}")
    if rest := candidates[named:]:
        tally = Counter(blocker.reason for candidate in rest for blocker in candidate.blockers)
        counts = ", ".join(f"{count} {reason}" for reason, count in tally.items())
        parts.append(f"{plural(len(rest), 'more pod')}: {counts}")
    return parts
