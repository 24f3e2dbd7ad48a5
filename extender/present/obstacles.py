"""An obstacle as a person reads it."""

from extender.policy.relief.blockers import Obstacle, Reason
from extender.policy.words import sentence

# What became of the pod, where "could not be moved" would be wrong.
_OUTCOMES: dict[str, str] = {
    Reason.ALREADY_EVICTED: "needed no further move",
    Reason.TERMINATING: "needed no move",
    Reason.WITHIN_REQUEST: "was not moved",
    Reason.MINOR_LOAD: "was not moved",
    Reason.HARMLESS: "was not moved",
    Reason.WOULD_NOT_HELP: "was not moved",
    Reason.CANNOT_SURGE: "could not be surged",
    Reason.CANNOT_SHIELD: "could not be given a shield",
    Reason.CANNOT_BOOST: "could not be boosted",
}


def obstacle_in_words(obstacle: Obstacle) -> str:
    """Says what stood in the way. It may name any pod or node, so it is not for a tenant's Events."""
    outcome = _OUTCOMES.get(obstacle.reason, "could not be moved")
    what = f"{obstacle.pod} {outcome}" if obstacle.pod else "Moves were held back"
    return f"{what}, as {obstacle.why}."


def remedy_in_words(obstacle: Obstacle) -> str:
    """Says what would lift the obstacle. Returns an empty text if no remedy was stored."""
    return obstacle.remedy and sentence(obstacle.remedy)
