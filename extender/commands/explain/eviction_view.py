"""The section of `explain` on what we would do to which pod, and what blocks the others."""

from collections.abc import Iterator

from extender.commands.explain.eviction import NOT_JUDGED_YET, Evictions, PodDecision
from extender.policy.incidents.record import UNDONE
from extender.policy.relief.actions import ACTIONS
from extender.policy.relief.actions.action import result_of_move
from extender.policy.relief.blockers import Kind, Obstacle, Reason
from extender.policy.relief.ledger import State
from extender.policy.relief.node_plan import Aim
from extender.policy.words import age, plural
from extender.present.answers import past_tense
from extender.present.document import (
    NOTHING,
    Block,
    Column,
    Facts,
    Section,
    Span,
    Table,
    Text,
    and_more,
    cpus,
)
from extender.present.steps import AIMS, demand_in_words, what_would_help

_EVICTORS = {
    "enforcing": "running and enforcing",
    "dry-run": "running as a dry run, so nothing is really evicted",
    "absent": "not running, so nothing is really evicted",
}
_COLUMNS = (
    Column("POD"),
    Column("ROLE", drop=1),
    Column("LOAD", right=True, drop=5),
    Column("USED", right=True, drop=3),
    Column("REQUEST", right=True, drop=4),
    Column("DEMAND", right=True),
    Column("BASIS", drop=2),
    Column("PRIORITY", right=True, drop=6),
    Column("VERDICT", wraps=True),
)
_MOST_HISTORY = 5


def eviction_section(evictions: Evictions, limit: int | None) -> Section:
    """Shows the first `limit` pods, and any other that we would act on."""
    shown = [
        pod
        for index, pod in enumerate(evictions.candidates)
        if not limit or index < limit or pod.planned_action
    ]
    blocks: list[Block] = [Facts(list(_facts(evictions)))]
    if shown:
        blocks += ["", Table(_COLUMNS, [_row(pod, evictions) for pod in shown])]
    blocks += and_more(len(evictions.candidates) - len(shown))
    obstacles = [*evictions.blockers, *(obstacle for pod in shown for obstacle in _worth_a_remedy(pod))]
    if remedies := dict.fromkeys((obstacle.reason, obstacle.remedy) for obstacle in obstacles):
        blocks += ["", Facts([(reason, Span(remedy, "dim")) for reason, remedy in remedies])]
    return Section("Eviction", blocks)


def role_in_words(cause: bool, starved: bool) -> str:
    roles = {"cause": cause, "starved": starved}
    return ", ".join(role for role, has_it in roles.items() if has_it) or NOTHING


def _worth_a_remedy(pod: PodDecision) -> list[Obstacle]:
    """Nobody is advised to lift the protections of a DaemonSet's pod, as it would stay all the same."""
    return [each for each in pod.all_blockers if each.reason == Reason.DAEMONSET] or pod.all_blockers


def _facts(evictions: Evictions) -> Iterator[tuple[str, Text]]:
    yield "Decision", _decision(evictions)
    if evictions.would_help:
        yield "Turned off", what_would_help(evictions.would_help)
    for step in evictions.in_force:
        yield "In force", f"for {age(step.age_seconds)}: {step.description}"
    if evictions.aim:
        yield "Why", AIMS[Aim(evictions.aim)]
    if evictions.excess:
        yield "Excess", f"{cpus(evictions.excess)} CPUs of demand must leave to end the overload"
    for pod in evictions.candidates:
        if (pod.is_moved or len(evictions.candidates) == 1) and pod.demand is not None and pod.evidence:
            yield "Demand", f"{pod.pod}: {demand_in_words(pod.demand, pod.evidence)}"
    yield "Evictor", _EVICTORS[evictions.evictor]
    yield "Budget", f"{plural(evictions.budget_left, 'eviction')} left for the cluster"
    for move in evictions.history[:_MOST_HISTORY]:
        result = result_of_move(State.TAKEN if move.state == NOT_JUDGED_YET else move.state, move.effect)
        if move.state == UNDONE:
            result = "that was given up, and the pod stayed"
        what = f"{move.pod} {past_tense(move.action)} from {move.node}"
        yield "Earlier", f"{what}, {age(move.age_seconds)} ago: {result}"


def _decision(evictions: Evictions) -> Text:
    planned = []
    if first := evictions.preparation:
        planned.append(f"{first.action} {ACTIONS[first.action].words.target.format(pods=first.pod)}")
    for action in ACTIONS:
        if pods := [pod.pod for pod in evictions.candidates if pod.planned_action == action]:
            planned.append(f"{action} {', '.join(pods)}")
    if planned:
        return Span(f"would {' and '.join(planned)}", "bold red")
    if not evictions.known:
        return "no eviction: the node is Unknown, as it has no usable report"
    if evictions.blockers:
        return f"no eviction: {_listed(evictions.blockers)}"
    blocked = all(pod.blockers for pod in evictions.candidates)
    return "no eviction: blocked, as below" if blocked else "no eviction of this pod"


def _row(pod: PodDecision, evictions: Evictions) -> list[Text]:
    return [
        Span(pod.pod, "bold" if pod.is_moved else ""),
        role_in_words(pod.cause, pod.starved),
        *map(cpus, (pod.load, pod.usage, pod.request, pod.demand)),
        pod.evidence or NOTHING,
        str(pod.priority),
        _verdict(pod, evictions),
    ]


def _verdict(pod: PodDecision, evictions: Evictions) -> Text:
    room = f"; {pod.destination} has room" if pod.destination else ""
    if pod.scale_up:
        return Span(f"{pod.action}, to a node that an autoscaler must add", "bold red")
    if pod.is_moved:
        return Span(f"{pod.action}{room or ', with no destination'}", "bold red")
    if pod.in_place_action:
        return Span(f"{pod.in_place_action} {pod.in_place_change}", "bold red")
    if pod.all_blockers:
        return Span(_listed(pod.all_blockers), "yellow")
    if pod.load is None:
        return Span("not considered: the report shows no load for it in this pool", "dim")
    return f"eligible{room}" if evictions.blockers else f"eligible, but not needed now{room}"


def _listed(obstacles: list[Obstacle]) -> str:
    return ", ".join(map(_with_detail, obstacles))


def _with_detail(obstacle: Obstacle) -> str:
    """The table's columns already have the figures that make a move pointless."""
    adds_something = obstacle.detail and Reason(obstacle.reason).kind != Kind.POINTLESS
    return f"{obstacle.reason} ({obstacle.why})" if adds_something else obstacle.reason
