"""An obstacle as a person reads it."""

from extender.policy.relief.blockers import Obstacle, meaning
from extender.policy.words import sentence


def obstacle_in_words(obstacle: Obstacle) -> str:
    """Says what stood in the way. It may name any pod or node, so it is not for a tenant's Events."""
    what = f"{obstacle.pod} could not be moved" if obstacle.pod else "Nothing could be moved"
    detail = f": {obstacle.detail}" if obstacle.detail else ""
    return f"{what}, as {meaning(obstacle.reason)}{detail}."


def remedy_in_words(obstacle: Obstacle) -> str:
    return sentence(obstacle.remedy)
