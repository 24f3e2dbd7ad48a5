"""A few sentences for a pod's owner: what happened, why, and what we did."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from extender.policy.config import Config
from extender.policy.diagnose.causes import OUTSIDE_PODS
from extender.policy.incidents.needs import Need
from extender.policy.incidents.record import Incident, RecordedStep, Result
from extender.policy.relief.actions import ACTIONS
from extender.policy.relief.blockers import Obstacle, Reason, is_temporary, meaning
from extender.policy.relief.ledger import State
from extender.policy.words import some
from extender.present.obstacles import obstacle_in_words


class Audience(NamedTuple):
    """Those who read a text. If they belong to a namespace, they are told no name from any other."""

    namespace: str | None = None

    def named(self, names: Iterable[str]) -> str:
        """Lists a few of these pods or workloads, without the names that the readers may not know."""
        return some(list(dict.fromkeys(map(self.name, names))), 2)

    def name(self, name: str) -> str:
        if name == OUTSIDE_PODS:
            return "processes outside pods"
        return name if self.namespace in (None, name.partition("/")[0]) else "a workload of another namespace"


ANYONE = Audience()


def audience_of(namespace: str, config: Config) -> Audience:
    """Returns those who read the namespace's Events."""
    return ANYONE if config.incidents.name_other_namespaces else Audience(namespace)


def past_tense(action: str) -> str:
    """A later release may have recorded an action that we do not know."""
    return ACTIONS[action].words.past if action in ACTIONS else action


def why_acted(step: RecordedStep, causes: Sequence[str], audience: Audience = ANYONE) -> str:
    """Says why this pod was the one. `causes` are the workloads that overloaded its node."""
    others = audience.named(workload for workload in causes if workload != step.workload)
    because = f" because of {others}" if others else ""
    figures = f"it needed about {step.demand or 0.0:.2f} CPUs"
    if step.usage is not None:
        figures = Need.of_step(step).past_shortage()
    if step.cause:
        return f"It was a cause of that: {figures}."
    if step.starved:
        return f"It was starving there{because}: {figures}."
    if step.is_of_a_bystander:
        return f"It was neither a cause nor starving, but its move makes room, which was lacking{because}."
    return f"Moving it was the way to end an overload{because}: {figures}."


def blame(workload: str, causes: Sequence[str], audience: Audience = ANYONE, verb: str = "is") -> str:
    others = audience.named(cause for cause in causes if cause != workload)
    if workload in causes:
        return f"The cause {verb} its own workload{f', with {others}' if others else ''}."
    return f"The cause {verb} {others}." if others else f"No one workload {verb} the cause."


def our_part(incident: Incident, audience: Audience | None = None) -> str:
    """Says what we did about the incident, or why we cannot do anything.

    An Event has an `audience`. Without one the text is for a command, and gives the obstacle in full.
    """
    in_full, audience = audience is None, audience or ANYONE
    done, obstacle = what_we_did(incident, audience), incident.obstacle
    if incident.result == Result.RELIEVED:
        return f"{done} That ended it."
    if obstacle is None or (done and is_temporary(obstacle.reason)):
        return done or ("We did nothing." if incident.end else "We have not acted yet.")
    pod = obstacle.pod and audience.named([obstacle.pod])
    if incident.end and in_full:
        return f"{done} {obstacle_in_words(obstacle).removesuffix('.')} ({obstacle.reason}).".lstrip()
    if incident.end:
        return f"{done} The obstacle was {obstacle.reason}{f', for {pod}' if pod else ''}.".lstrip()
    return f"{done} {hindrance(obstacle, pod, in_full)}.".lstrip()


def what_we_did(incident: Incident, audience: Audience) -> str:
    """Returns an empty text if we did nothing, and would have done nothing."""
    if done := steps_in_words([step for step in incident.actions if step.took_place], audience):
        return f"We {done}."
    rehearsed = steps_in_words(
        [step for step in incident.actions if step.outcome == State.REHEARSED], audience
    )
    return rehearsed and f"We would have {rehearsed}."


def hindrance(obstacle: Obstacle, pod: str | None, in_full: bool = False) -> str:
    """Says what stands in the way now. `pod` is what to call the obstacle's pod.

    Only `in_full` does it have the obstacle's names and figures, which may be those of any namespace.
    """
    what = f"We cannot move {pod}" if pod else "Moves are held back"
    if obstacle.reason == Reason.ALREADY_EVICTED:
        what = f"We need do no more for {pod}"
    return f"{what}, as {obstacle.why if in_full else meaning(obstacle.reason)} ({obstacle.reason})"


def steps_in_words(steps: Sequence[RecordedStep], audience: Audience = ANYONE, past: bool = True) -> str:
    """Lists the steps by action, as in "evicted shop/web-0 and boosted shop/api-0"."""
    parts = []
    for name, action in ACTIONS.items():
        if pods := [step.pod for step in steps if step.action == name]:
            target = action.words.target.format(pods=audience.named(pods))
            parts.append(f"{action.words.past if past else name} {target}")
    return " and ".join(parts) if len(parts) <= 2 else f"{'; '.join(parts[:-1])}; and {parts[-1]}"
