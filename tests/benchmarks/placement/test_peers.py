"""Each expected number is worked out from the peer's published formula."""

import numpy as np
import pytest

from benchmarks.placement.peers.crane import Crane
from benchmarks.placement.peers.descheduler import Descheduler
from benchmarks.placement.peers.katalyst import Katalyst
from benchmarks.placement.peers.koordinator import Koordinator, most_unavailable, usage_fit
from benchmarks.placement.peers.metrics import UseFeed
from benchmarks.placement.peers.trimaran import LoadVariationRiskBalancing, TargetLoadPacking
from tests.support.simulating import Slot, passing, running, scores, wait


def test_koordinator_adds_85_percent_of_the_request_and_rejects_above_65():
    policy = running(Koordinator(), Slot(request=2), Slot(4.8, node=0), Slot(4.9, node=1))
    wait(policy, 60)
    assert passing(policy) == [0]
    assert scores(policy) == [(35 + 100) // 2, (34 + 100) // 2]


def test_koordinator_costs_a_pod_at_its_limit_and_counts_it_from_the_bind():
    policy = running(Koordinator(), Slot(request=1, limit=4), Slot(request=1, limit=4))
    policy.cluster.bind(1, 0)
    assert passing(policy) == [1]


@pytest.mark.parametrize(
    ("make", "earliest", "latest"), [(Koordinator, 138, 198), (Crane, 138, 420), (Katalyst, 240, 330)]
)
def test_a_peer_stops_placing_after_its_own_lag(make, earliest, latest):
    policy = running(make(), Slot(), Slot(4, node=0))
    wait(policy, 360)
    policy.cluster.scenario.demand[:, 1] = 15 if make is Katalyst else 9.5
    while 0 in passing(policy):
        wait(policy, 5)
    assert earliest <= policy.cluster.now - 360 <= latest


def test_koordinator_evicts_the_smallest_pod_that_clears_the_excess_on_the_sixth_hot_round():
    policy = running(Koordinator(), *(Slot(use, node=0) for use in (4, 3, 1.2, 0.3)), nodes=3)
    assert wait(policy, 50) == {50: [2]}


@pytest.mark.parametrize(
    "slots",
    [
        [Slot(4, node=0), Slot(4, node=0), Slot(4.6, node=1)],
        [Slot(4, node=0, workload=1), Slot(4, node=0, workload=2)],
        [Slot(4, node=0), Slot(4, node=0), Slot(4, node=1)],
    ],
    ids=["no cool node", "single replicas", "the victim would make the cool node hot"],
)
def test_koordinator_evicts_nothing_with(slots):
    assert wait(running(Koordinator(), *slots), 120) == {}


def test_koordinators_usage_fit_and_unavailable_replicas():
    assert usage_fit(np.array([1.0, 2.0, 4.0]), 2.0).tolist() == [0.5, 2.0, 1.5]
    assert [most_unavailable(count) for count in (1, 2, 3, 4, 10, 30)] == [0, 1, 1, 2, 2, 3]


def test_target_load_packing_rises_to_the_target_and_then_drops():
    uses = [Slot(use, node=node) for node, use in enumerate((0.5, 2.5, 2.8, 9))]
    policy = running(TargetLoadPacking(), Slot(request=1), *uses, nodes=4)
    assert scores(policy) == [70, 100, 38, 0]


def test_target_load_packing_counts_new_pods_at_their_limit():
    policy = running(TargetLoadPacking(), Slot(request=1), Slot(limit=2))
    policy.cluster.bind(1, 0)
    assert scores(policy) == [93, 63]


def test_risk_balancing_takes_the_lower_of_cpu_and_memory_and_lags_a_minute():
    policy = running(LoadVariationRiskBalancing(), Slot(request=1), Slot(5, node=0), Slot(node=1, memory=32))
    assert scores(policy) == [70, 60]
    policy.cluster.scenario.demand[:, 1] = 9
    wait(policy, 60)
    assert scores(policy) == [70, 60]
    wait(policy, 30)
    assert scores(policy) == [50, 60]


def test_crane_takes_ten_points_for_two_binds_in_a_minute_at_weight_3():
    policy = running(Crane(), Slot(request=9), Slot(6, node=0), Slot(), Slot())
    assert scores(policy) == [3 * 70, 3 * 100]
    policy.cluster.bind(2, 1)
    policy.cluster.bind(3, 1)
    assert scores(policy) == [3 * 70, 3 * 90]


def test_crane_bars_a_node_long_after_a_spike():
    policy = running(Crane(), Slot(), Slot(8, node=0))
    policy.cluster.scenario.demand[:, 1] = 0
    wait(policy, 1200)
    assert passing(policy) == [1]


@pytest.mark.parametrize(("on_the_other", "evictions"), [(2, 3), (2.1, 0)])
def test_the_descheduler_drains_to_half_of_the_requests_if_a_node_is_under_a_fifth(on_the_other, evictions):
    policy = running(Descheduler(), *[Slot(node=0, request=1)] * 8, Slot(node=1, request=on_the_other))
    assert policy.cluster.pod_count[0] == 8 - evictions


def test_the_descheduler_sees_use_only_when_told_to():
    slots = [Slot(2, node=0)] * 4
    assert wait(running(Descheduler(), *slots), 120) == {}
    assert len(wait(running(Descheduler(by_use=True), *slots), 120)[120]) == 2


def test_a_feed_of_use_shows_what_pods_got_and_not_their_threads():
    policy = running(
        Katalyst(), Slot(9, node=0, request=3, threads=64), Slot(9, node=0, request=1, threads=64)
    )
    feed = UseFeed(policy.cluster, period=5, window=5)
    feed.refresh()
    assert [*feed.nodes, *feed.pods] == pytest.approx([10, 0, 7.5, 2.5])


def test_katalyst_sees_load_so_it_evicts_a_starved_pool_and_not_the_hog():
    policy = running(Katalyst(), Slot(10, node=0, request=2), Slot(1, node=0, threads=200))
    assert list(wait(policy, 300).values()) == [[1]]


def test_katalyst_evicts_the_highest_load_above_1_8_and_holds_its_taint():
    policy = running(Katalyst(), Slot(), Slot(5, node=0), Slot(40, node=0), Slot(17, node=1))
    assert wait(policy, 500) == {240: [2]}
    assert passing(policy) == []
    wait(policy, 300)
    assert passing(policy) == [0]
