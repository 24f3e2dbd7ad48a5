import random

import numpy as np
import pytest
from msgspec.structs import replace

from extender.policy.model.node import ZONE_LABEL, Taint
from extender.policy.model.pod import Owner
from extender.policy.placement.placer import Placer
from tests.support.placing import Scene, peaks_of
from tests.support.values import NOW, a_node, a_pod

NEW = a_pod("new", app="web")


def at_noon(nightly, loads=None, web=2, **config):
    """Each node runs one pod. `nightly` is what that usually reaches."""
    scene = Scene(dict.fromkeys(nightly, 0), **config)
    scene.cluster.learn(
        peaks_of({f"default/Deployment/{app}": cpus for app, cpus in (nightly | {"web": web}).items()})
    )
    for name in nightly:
        scene.cluster.set_pod(a_pod(name, name, app=name, running_for=900), NOW)
        scene.report(name, load := (loads or {}).get(name, 1), pods={name: load})
    return scene


@pytest.mark.parametrize("config", [{}, {"scoring": {"reverse": False}}], ids=["spreading", "packing"])
@pytest.mark.parametrize("steady", [1, 6])
def test_a_pod_stays_off_a_node_that_is_hot_every_night_but_is_never_refused(config, steady):
    scene = at_noon({"nightly": 9.5, "steady": steady}, {"nightly": 3, "steady": steady}, **config)
    assert scene.passed(NEW) == ["nightly", "steady"]
    assert scene.rank(NEW).terms["peak"][0] != 0
    assert scene.place(NEW) == "steady"


def test_its_own_peak_counts_and_so_does_that_of_a_pod_just_placed():
    assert "peak" not in at_noon({"a": 7, "b": 1}, web=0.2).rank(NEW).terms
    scene = at_noon({"a": 7, "b": 1}, web=4)
    places = [scene.place(a_pod(f"p{n}", workload=NEW.workload, owner=Owner("Job", "j"))) for n in range(3)]
    assert places == ["b", "b", "a"]


def test_a_node_that_is_short_now_loses_to_one_that_will_be():
    assert at_noon({"nightly": 14, "full": 9.8}, {"full": 9.8}).place(NEW) == "nightly"


def test_peaks_do_not_outweigh_a_sibling_or_a_soft_taint():
    scene = at_noon({"nightly": 14, "sibling": 1, "tainted": 1})
    scene.cluster.set_node(a_node("tainted", taints=(Taint("spot", "PreferNoSchedule"),)), NOW)
    scene.cluster.set_pod(a_pod("web-0", "sibling", app="web"), NOW)
    assert scene.place(NEW) == "nightly"


@pytest.mark.parametrize("seed", range(30))
def test_what_the_scheduler_wishes_most_is_as_good_with_peaks_as_without(seed):
    """In a rollout, where we cannot tell which zone is next, that holds for each zone."""
    chance, names = random.Random(seed), [f"n{each}" for each in range(9)]
    loads, nightly = ({name: chance.uniform(1, most) for name in names} for most in (8, 15))
    hosts, rolling = chance.sample(names, 3), seed % 2

    def leads(peaks):
        scene = at_noon(nightly if peaks else dict.fromkeys(names, 0), loads, web=2 * peaks)
        for at, name in enumerate(names):
            scene.cluster.set_node(a_node(name, labels={ZONE_LABEL: str(at % 3)}), NOW)
        for name in hosts:
            owner = Owner("ReplicaSet", "old") if rolling else NEW.owner
            scene.cluster.set_pod(a_pod(f"web-{name}", name, app="web", owner=owner), NOW)
        raw, free = scene.rank(NEW).raw, np.array([name not in hosts for name in names])
        zones = [np.arange(9) % 3 == zone for zone in range(3)] if rolling else [free | True]
        return np.array([raw[zone & free].min() - raw.min() for zone in zones if (zone & free).any()])

    assert (leads(True) <= leads(False)).all()


@pytest.mark.parametrize("defers_charges", [False, True])
def test_peaks_do_not_draw_a_replica_to_a_sibling_that_went_elsewhere_than_we_guessed(defers_charges):
    scene = at_noon({"a": 1, "b": 1, "nightly": 14})
    scene.placer = Placer(scene.cluster, defers_charges)
    first, second, third = (a_pod(f"web-{index}", app="web") for index in range(3))
    guessed = scene.place(first), scene.place(second)
    assert set(guessed) == {"a", "b"}

    scene.cluster.set_pod(replace(first, node=guessed[1]), NOW)

    assert scene.place(third) == "nightly"
