"""Of history."""

from collections.abc import Mapping, Sequence

from extender.policy.history.episodes import Episode
from extender.policy.history.roles import Part, roles_in
from extender.policy.history.series import Grid, PodHistory


def parts_in(
    episode: Episode, grid: Grid, pods: Sequence[PodHistory], sibling_use: Mapping[str, float]
) -> list[Part]:
    return roles_in(episode, grid, pods, sibling_use).parts


dropped = property(lambda self: self.consumption.fell)
