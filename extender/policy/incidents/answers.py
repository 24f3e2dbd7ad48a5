"""A few sentences for a pod's owner: what happened, why, and the thing to do."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from extender.policy.config import Config
from extender.policy.diagnose.causes import OUTSIDE_PODS
from extender.policy.diagnose.shares import Share
from extender.policy.eviction import wording
from extender.policy.eviction.ledger import Action, State
from extender.policy.eviction.remedies import Obstacle
from extender.policy.history.advice import request_to_set
from extender.policy.history.patches import quantity
from extender.policy.incidents.record import Incident, Party, Result, Step
from extender.policy.words import some

_STRANGER = "a workload of another namespace"
_OUTSIDE = "processes outside pods"


class Audience(NamedTuple):
    """One that has a namespace is told no name from any other."""

    namespace: str | None = None

    def named(self, names: Iterable[str]) -> str:
        """Of pods or workloads."""
        return some(list(dict.fromkeys(map(self._name, names))), 2)

    def _name(self, name: str) -> str:
        if name == OUTSIDE_PODS:
            return _OUTSIDE
        return name if self.namespace in (None, name.partition("/")[0]) else _STRANGER


ANYONE = Audience()


def audience_of(namespace: str, config: Config) -> Audience:
    """Those who read its Events."""
    return ANYONE if config.incidents.name_other_namespaces else Audience(namespace)


def why_moved(step: Step, causes: Sequence[str], audience: Audience = ANYONE) -> str:
    """`causes` are workloads."""
    others = audience.named(each for each in causes if each != step.workload)
    because = f" because of {others}" if others else ""
    if step.cause:
        return f"It was a cause of that: it {_figures(step)}."
    if step.starved:
        return f"It was starving there{because}: it {_figures(step)}."
    return (
        f"The node was overloaded{because}, and moving this pod was the way to end that. It {_figures(step)}."
    )


def after_a_move(step: Step, causes: Sequence[str], node_cpus: float) -> str:
    demand = step.demand or 0.0
    if step.request is None:  # an earlier release moved it
        return f"have it request the {demand:.2f} CPUs that it needs"
    return _to_do(step.cause, step.usage or demand, demand, step.request, causes, node_cpus)


def after_an_incident(party: Party, incident: Incident) -> str:
    causes = [each.workload for each in incident.causes]
    return _to_do(party.workload in causes, party.usage, party.demand, party.request, causes, incident.cpus)


def shortage(share: Share) -> str:
    return (
        f"it gets {share.taken:.2f} CPUs, needs about {share.demand.cpus:.2f} and requests {share.request:g}"
    )


def past_shortage(party: Party) -> str:
    return f"it got {party.usage:.2f} CPUs, needed about {party.demand:.2f} and requested {party.request:g}"


def blame(workload: str, causes: Sequence[str], audience: Audience = ANYONE) -> str:
    others = audience.named(each for each in causes if each != workload)
    if workload in causes:
        return f"The cause is its own workload{f', with {others}' if others else ''}."
    return f"The cause is {others}." if others else "No one workload is the cause."


def while_starving(share: Share, causes: Sequence[str], node_cpus: float) -> str:
    return _to_do(share.cause, share.taken, share.demand.cpus, share.request, causes, node_cpus)


def to_a_starved_pod(share: Share, incident: Incident, audience: Audience) -> str:
    causes = [each.workload for each in incident.causes]
    return (
        f"Short of CPU on {incident.node}: {shortage(share)}. "
        f"{blame(share.pod.workload_name, causes, audience)} {our_part(incident, audience)} "
        f"To do: {while_starving(share, causes, incident.cpus)}."
    )


def our_part(incident: Incident, audience: Audience = ANYONE) -> str:
    """What we did about it, or why we cannot."""
    if incident.result == Result.RELIEVED:
        return f"{_done(incident, audience)} That ended it."
    if incident.result == Result.ENDED:
        return f"It has ended by itself. {account(incident, audience)}".rstrip()
    return account(incident, audience) or "We have not acted yet."


def account(incident: Incident, audience: Audience = ANYONE) -> str:
    parts = _done(incident, audience), hindrance(incident.obstacle, audience) if incident.obstacle else ""
    return " ".join(filter(None, parts))


def _done(incident: Incident, audience: Audience) -> str:
    if done := deeds([each for each in incident.actions if each.took_place], audience):
        return f"We {done}."
    rehearsed = deeds([each for each in incident.actions if each.outcome == State.REHEARSED], audience)
    return rehearsed and f"We would have {rehearsed}."


def hindrance(obstacle: Obstacle, audience: Audience = ANYONE) -> str:
    return f"{wording.hindrance(obstacle, obstacle.pod and audience.named([obstacle.pod]))}."


def deeds(
    steps: Sequence[Step], audience: Audience = ANYONE, tense: Callable[[str], str] = wording.past_tense
) -> str:
    by_action = ((action, [each.pod for each in steps if each.action == action]) for action in Action)
    return " and ".join(f"{tense(action)} {audience.named(pods)}" for action, pods in by_action if pods)


def _figures(step: Step) -> str:
    needed = f"needed about {step.demand or 0.0:.2f} CPUs"
    if step.request is None:
        return needed
    return f"requested {step.request:g}{'' if step.usage is None else f', got {step.usage:.2f}'} and {needed}"


def _to_do(
    cause: bool, usage: float, demand: float, request: float, causes: Sequence[str], node_cpus: float
) -> str:
    """It follows "To do:"."""
    if list(causes) == [OUTSIDE_PODS]:
        return "find out what takes the node's CPUs outside pods, as no request helps against that"
    if (better := request_to_set(cause, usage, demand, request, node_cpus or math.inf)) is None:
        return (
            "give it a CPU limit, or spread its work over more pods"
            if cause
            else "have the cause's request raised"
        )
    change = f"raise its CPU request from {quantity(request)} to {quantity(better)}"
    return f"{change}, or give it a limit" if cause else change
