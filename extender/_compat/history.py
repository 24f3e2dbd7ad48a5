"""Of history."""

from collections.abc import Mapping, Sequence

import numpy as np

from extender.policy.arrays import Flags
from extender.policy.history.admission import Rules
from extender.policy.history.advice import Adviser, Change, Template
from extender.policy.history.episodes import Episode
from extender.policy.history.gaps import sightings
from extender.policy.history.needs import Need
from extender.policy.history.roles import Part, roles_in
from extender.policy.history.series import Fleet, Grid, PodHistory


def parts_in(
    episode: Episode, grid: Grid, pods: Sequence[PodHistory], sibling_use: Mapping[str, float]
) -> list[Part]:
    return roles_in(episode, grid, pods, sibling_use).parts


dropped = property(lambda self: self.consumption.fell)


def seen_and_expected(fleet: Fleet) -> tuple[Flags, Flags]:
    seen, expected = zip(*((node.seen, due) for node, due in sightings(fleet)), strict=True)
    return np.array(seen), np.array(expected)


def advise(
    needs: Sequence[Need],
    templates: Mapping[str, Template],
    autoscalers: Mapping[str, str],
    replicas: Mapping[str, int],
) -> list[Change]:
    return Adviser(templates, autoscalers, replicas, Rules()).changes(needs)
