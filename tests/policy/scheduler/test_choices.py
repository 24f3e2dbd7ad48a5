"""Where the scheduler puts a replacement, as it no longer counts the pod that is moved."""

import numpy as np
import pytest

from extender.policy.model.constraints import Constraints, Spread
from extender.policy.model.node import ZONE_LABEL
from extender.policy.model.pod import HASH_LABEL, RELEASED_ANNOTATION, Release
from extender.policy.model.selectors import selector_for
from extender.policy.scheduler.choices import left_out_of_spread, likely_choices
from tests.support.placing import Scene
from tests.support.values import NOW, a_node, a_pod

WEB = selector_for({"app": "web"})
RELEASE = Release("sibling", "web", "1", int(NOW), 2)


def over_zones(*label_keys):
    return Constraints(has_pod_preferences=True, soft_spreads=(Spread(ZONE_LABEL, 1, WEB, label_keys),))


def chosen(constraints, overlaps, **sibling):
    """The pod leaves a1, and its sibling is on b1. By requests alone, b2 is the best and then a2."""
    scene = Scene(dict.fromkeys(["a1", "a2", "b1", "b2", "c2"], 0))
    for name in scene.names:
        scene.cluster.set_node(a_node(name, 10, labels={ZONE_LABEL: name[0]}), NOW)
    old = a_pod("old", "a1", app="web", constraints=constraints)
    others = [a_pod("sibling", "b1", app="web", constraints=constraints, **sibling)]
    others += [a_pod("small", "a2", cpu=1), a_pod("large", "c2", cpu=2)]
    for pod in (old, *others):
        scene.cluster.set_pod(pod, NOW)
    nodes = scene.cluster.candidates("share", scene.names, NOW)
    fitting = np.array([name.endswith("2") for name in scene.names])
    left_out = left_out_of_spread(scene.cluster, old, overlaps)
    return [scene.names[at] for at in likely_choices(scene.cluster, old, nodes, fitting, fitting, left_out)]


@pytest.mark.parametrize(
    ("constraints", "overlaps", "node"),
    [
        (Constraints(), False, "a2"),
        (Constraints(), True, "a2"),
        (over_zones(), False, "a2"),
        (over_zones(), True, "c2"),
        (over_zones(HASH_LABEL), True, "a2"),
    ],
)
def test_the_zone_that_a_pod_leaves_is_free_unless_its_spread_still_counts_it(constraints, overlaps, node):
    assert chosen(constraints, overlaps) == [node]


@pytest.mark.parametrize(
    ("constraints", "terminating", "node"),
    [(Constraints(), False, "b2"), (over_zones(), False, "c2"), (over_zones(), True, "b2")],
)
def test_so_is_the_zone_of_a_sibling_that_was_surged_before(constraints, terminating, node):
    released = {"annotations": {RELEASED_ANNOTATION: ""}, "release": RELEASE, "terminating": terminating}
    assert chosen(constraints, True, **released) == [node]
