"""A few sentences for a pod's owner: what happened, why, and what we did."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from extender.policy.config import Config
from extender.policy.diagnose.causes import OUTSIDE_PODS
from extender.policy.eviction import wording
from extender.policy.eviction.ledger import Action, State
from extender.policy.eviction.main_obstacle import is_passing
from extender.policy.eviction.remedies import Obstacle
from extender.policy.incidents.needs import Need
from extender.policy.incidents.record import Incident, Result, Step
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
    figures = f"it needed about {step.demand or 0.0:.2f} CPUs"
    if step.usage is not None:
        figures = Need.of_step(step).past_shortage()
    if step.cause:
        return f"It was a cause of that: {figures}."
    if step.starved:
        return f"It was starving there{because}: {figures}."
    return f"Moving it was the way to end an overload{because}: {figures}."


def blame(workload: str, causes: Sequence[str], audience: Audience = ANYONE, verb: str = "is") -> str:
    others = audience.named(each for each in causes if each != workload)
    if workload in causes:
        return f"The cause {verb} its own workload{f', with {others}' if others else ''}."
    return f"The cause {verb} {others}." if others else f"No one workload {verb} the cause."


def our_part(incident: Incident, audience: Audience = ANYONE) -> str:
    """What we did about it, or why we cannot."""
    done, obstacle = what_we_did(incident, audience), incident.obstacle
    if incident.result == Result.RELIEVED:
        return f"{done} That ended it."
    if obstacle and done and is_passing(obstacle.reason):
        return done
    held = hindrance(obstacle, audience, past=incident.end is not None) if obstacle else ""
    return f"{done} {held}".strip() or ("We did nothing." if incident.end else "We have not acted yet.")


def what_we_did(incident: Incident, audience: Audience) -> str:
    """Empty if nothing."""
    if done := deeds([each for each in incident.actions if each.took_place], audience):
        return f"We {done}."
    rehearsed = deeds([each for each in incident.actions if each.outcome == State.REHEARSED], audience)
    return rehearsed and f"We would have {rehearsed}."


def hindrance(obstacle: Obstacle, audience: Audience = ANYONE, past: bool = False) -> str:
    return f"{wording.hindrance(obstacle, obstacle.pod and audience.named([obstacle.pod]), past)}."


def deeds(
    steps: Sequence[Step], audience: Audience = ANYONE, tense: Callable[[str], str] = wording.past_tense
) -> str:
    by_action = ((action, [each.pod for each in steps if each.action == action]) for action in Action)
    return " and ".join(f"{tense(action)} {audience.named(pods)}" for action, pods in by_action if pods)
