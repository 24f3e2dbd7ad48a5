"""The modelled kernel and kubelet, with no cluster."""

import itertools
import random

import pytest

from benchmarks.incidents.kernel import Claim, share
from benchmarks.incidents.pods import Pod, Seat
from benchmarks.incidents.population import Container, Workload


@pytest.mark.parametrize(
    ("pods", "expected"),
    [
        ([("Burstable", 1, 0.1), ("Burstable", 2, 1)], [1, 2]),
        ([("Burstable", 4, 1), ("Burstable", 4, 3)], [1, 3]),
        ([("Burstable", 8, 1), ("Guaranteed", 0.5, 1)], [3.5, 0.5]),
        ([("Burstable", 8, 1), ("BestEffort", 1, 0)], [3.9, 0.1]),
    ],
)
def test_cpus_are_shared_by_request(pods, expected):
    got = share(4, [Claim(qos, [need], [request]) for qos, need, request in pods])
    assert [each for [each] in got] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("probes", "changes", "restarts"),
    [
        ({"probe": "passes"}, [], 0),
        ({"probe": "fails"}, [30, 105], 0),
        ({"probe": "flaps"}, [30, 45, 75, 90], 0),
        ({"probe": "fails", "liveness": True}, [30, 105], 1),
    ],
)
def test_when_readiness_changes_in_100_s_of_starvation(probes, changes, restarts):
    workload = Workload("web", "shop", "Deployment", 1, (Container("main", 1, 1),), **probes)
    pod = Pod("uid", "web-1", "owner", Seat(workload), 0, random.Random(1))
    pod.asked = [{"requests": {"cpu": "1"}}]
    pod.bind("node", 0)
    pod.backdate(1000)
    ready = [True]
    for now in range(1, 120):
        pod.run([1], [0.5 if now <= 100 else 1], now, 1)
        ready.append(pod.ready)
    assert [at for at, (old, new) in enumerate(itertools.pairwise(ready), 1) if old != new] == changes
    assert pod.status(120)["containerStatuses"][0]["restartCount"] == restarts
