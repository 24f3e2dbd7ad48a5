"""The requests that causes and sufferers need, and the limits of those held at theirs."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from extender.policy.assess.held import TimeAtLimit, worst_first
from extender.policy.assess.patches import Field
from extender.policy.assess.roles import PodRole
from extender.policy.assess.series import Resources
from extender.policy.assess.usual_need import UsualNeed
from extender.policy.words import about_cpus, cpus_in_words, duration, sentence

_WORTH_CHANGING = 1.1
_LEAST_CHANGE = 0.05  # in CPUs, and the unit that advice is rounded up to
_HEADROOM = 1.1
# A held container's demand is hidden by its limit, so the limit is raised in steps.
_LIMIT_STEP = 1.5
# A larger request might fit no node beside its DaemonSets.
_MOST_OF_A_NODE = 0.8


class Recommendation(NamedTuple):
    """The request or limit that one container should have, before it is checked against the cluster."""

    workload: str
    container: str  # empty for the pod as a whole
    field: Field
    cpus: float
    past_resources: Resources
    reason: str
    caveat: str = ""
    measured: float | None = None
    instead: str = ""  # what to tell the owner if the workload has this much already


def request_for(usual: UsualNeed, node_cpus: float) -> float:
    """Returns the request for a whole pod, not yet rounded."""
    return min(_HEADROOM * usual.cpus, _MOST_OF_A_NODE * (node_cpus or math.inf))


def recommend_request(workload: str, usual: UsualNeed, past: Resources, node_cpus: float) -> Recommendation:
    """Returns the request for a whole pod. `node_cpus` are those of the largest node that it ran short on."""
    cpus, need = request_for(usual, node_cpus), f"Its pods usually need up to {about_cpus(usual.cpus)}"
    reason = f"{need}. The scheduler sets aside only the request, and a full node shares its CPUs by request."
    caveat = instead = ""
    if usual.exception:
        reason += f" It is not sized for the exception: {usual.exception}."
        instead = f"{sentence(usual.exception)} That alone is no reason to raise the request: {usual.remedy}."
    if cpus < usual.cpus:
        most = f"{_MOST_OF_A_NODE:.0%} of a node of {cpus_in_words(node_cpus)}"
        caveat = f"The request stops at {most}, so that it fits. Consider a limit, or larger nodes."
        instead = f"{need}. {caveat}"
    return Recommendation(workload, "", "requests", cpus, past, reason, caveat, round(usual.cpus, 2), instead)


def by_container(whole: Recommendation, role: PodRole) -> Iterator[Recommendation]:
    """Divides a pod's request among its containers, as they divided its use in this role."""
    for container in role.pod.containers:
        share = role.by_container[container.name] / role.usage
        yield whole._replace(
            container=container.name,
            cpus=whole.cpus * share,
            past_resources=container.resources,
            measured=round((whole.measured or 0.0) * share, 2),
        )


def rounded_up(cpus: float) -> float:
    return round(math.ceil(round(cpus / _LEAST_CHANGE, 1)) * _LEAST_CHANGE, 3)


def is_worth_changing(current: float, cpus: float) -> bool:
    return cpus >= max(_WORTH_CHANGING * current, _LEAST_CHANGE)


def worth_advising(roles: Sequence[PodRole]) -> Iterator[PodRole]:
    """Yields the causes and the starved pods of one episode, as far as a request could help them."""
    for role in roles:
        is_measured = role.pod.described and role.usage and role.pod.containers[0].name
        # A filler takes only what is left, and a request would let it take from the others.
        is_filler = not role.pod.request and role.cause and not any(other.victim for other in roles)
        if is_measured and (role.cause or role.evidence) and not is_filler:
            yield role


def recommend_limits(held_containers: Sequence[TimeAtLimit]) -> Iterator[Recommendation]:
    """Puts the worst replica first, as the advice gives the first one's reason."""
    for held in worst_first(held_containers):
        if limit := held.resources.limit:
            reason = (
                f"It was held at its limit of {cpus_in_words(limit)} for {duration(held.seconds)}, in "
                f"{held.throttled:.0%} of its periods. No move would change that. Raise it, and look again."
            )
            cpus = _LIMIT_STEP * limit
            yield Recommendation(
                held.workload, held.container, "limits", cpus, held.resources, reason, measured=limit
            )
