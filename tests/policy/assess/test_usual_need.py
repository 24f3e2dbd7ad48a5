import pytest

from extender.policy.assess.hpa import Hpa, Target, new_targets
from extender.policy.assess.usual_need import Sighting, usual_need

HOUR = 3600


def hot(hours=(0,), pods="a", seconds=600, cause=True, **figures):
    return [
        Sighting(pod, cause, 6.0, start=hour * HOUR, seconds=seconds, **figures)
        for hour in hours
        for pod in pods
    ]


@pytest.mark.parametrize(
    ("kind", "sightings", "replicas", "cpus", "exception"),
    [
        ("Deployment", hot(range(0, 90, 9), siblings=0.4), 20, 0.4, "1 replica needed about 6 CPUs while"),
        ("Deployment", hot(earlier=0.4), 1, 0.4, "on 1 occasion, and about 0.4 CPUs before"),
        ("Deployment", hot(pods="abc", earlier=0.4), 3, 0.4, "on 1 occasion"),
        ("Deployment", hot(earlier=0.4, siblings=5.9), 3, 0.4, "on 1 occasion"),
        ("Deployment", hot((0, 0.5, 1, 1.5), earlier=0.4), 1, 0.4, "on 1 occasion"),
        ("Deployment", hot((0, 24)), 1, 0, "on 2 occasions"),
        ("Deployment", hot((0, 24, 48), earlier=0.4), 1, 6, ""),
        ("Deployment", hot((0, 24, 48), "abc", earlier=0.4), 4, 6, ""),
        ("Deployment", hot(seconds=6 * HOUR, earlier=0.4), 1, 6, ""),
        ("Deployment", hot(earlier=5.8), 1, 6, ""),
        ("Deployment", hot(cause=False, usage=0.6), 9, 0.6, "on 1 occasion"),
        ("Deployment", hot(cause=False, earlier=6), 9, 6, ""),
        ("StatefulSet", [*hot((0, 24, 48, 72)), Sighting("b", False, 0.4)], 20, 0.4, "while the others"),
        ("Deployment", [*hot((0, 24, 48), siblings=0.4), *hot((72, 96))], 20, 0.4, "while the others"),
        ("Deployment", [*hot((0, 24, 48)), *hot((0.2, 24.2, 48.2), "b")], 3, 0, "1 replica needed"),
        ("Deployment", hot((0, 24, 48)), 9, 0, "what any others need was not seen"),
        ("StatefulSet", hot((0, 24, 48), earlier=6), None, 0, "what any others need was not seen"),
        ("StatefulSet", hot((0, 24, 48), earlier=6), 1, 6, ""),
        ("CronJob", hot(earlier=0.1), None, 6, ""),
    ],
)
def test_neither_one_replica_nor_one_occasion_sets_the_usual_need(kind, sightings, replicas, cpus, exception):
    usual = usual_need(f"shop/{kind}/web", sightings, replicas)
    assert (usual.cpus, bool(usual.exception), exception in usual.exception) == (cpus, bool(exception), True)


def test_one_freak_among_the_occasions_does_not_count():
    sightings = [
        Sighting("a", True, need, start=day * 24 * HOUR) for day, need in enumerate((2, 30, 2.2, 1.9))
    ]
    assert usual_need("shop/Deployment/web", sightings, 1).cpus == 2.2


@pytest.mark.parametrize(
    ("target", "percent"), [(Target(80), [40]), (Target(80, "app"), [26]), (Target(80, "proxy"), [])]
)
def test_an_hpa_keeps_scaling_at_the_same_use(target, percent):
    before, after = {"app": 0.5, "proxy": 0.5}, {"app": 1.5, "proxy": 0.5}
    found = new_targets(Hpa("web", (target,)), "shop", "app", before, after)
    assert [new.suggested for new in found] == percent
