import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from extender.policy.measure.kernel.activity import Ceiling
from extender.policy.measure.kernel.load import missing_signals, pool_samples
from tests.support.activity import container, node, pod

SKIPPED = ("reclaim", "dedicated")


def pools(activity, skip=SKIPPED, **requested):
    return {pool.name: pool for pool in pool_samples(activity, requested, skip)}


def sizes_and_loads(activity, **requested):
    return {
        name: (round(pool.size, 2), round(pool.load, 2))
        for name, pool in pools(activity, **requested).items()
    }


@pytest.mark.parametrize(
    ("activity", "load"),
    [
        pytest.param(node(pod("a", container(2, 6))), 8, id="8 busy threads"),
        pytest.param(node(pod("a", container(0.1, 7.8, quota=0.1)), idle=(0.95, 0.95)), 0.1, id="throttled"),
        pytest.param(node(pod("a", container(1.1, 21)), idle=(0.45, 0.45)), 1.1, id="bursts on idle CPUs"),
        pytest.param(
            node(pod("a", container(0.1, 7.8, quota=0.1)), pod("b", container(1.9, 0.1))),
            2.1,
            id="throttled on full CPUs",
        ),
        pytest.param(node(pod("a", container(2, 6, quota=3))), 3, id="a container's limit"),
        pytest.param(node(pod("a", container(1, 3), container(1, 3), quota=5)), 5, id="a pod's limit"),
        pytest.param(node(pod("a", container(1.75, 8)), idle=(0.125, 0.125)), 3.75, id="nearly busy"),
        pytest.param(node(pod("a", container(0.5)), idle=(0.25, 0.25)), 1.5, id="others take a CPU"),
        pytest.param(node(pod("a", container(0.5, 3.5))), 5.5, id="others make pods wait"),
        pytest.param(node(idle=(0.5, 1)), 0.5, id="no pods"),
        pytest.param(replace(node(pod("a", container(2, 6))), idle={}), 8, id="no idle times"),
    ],
)
def test_load_is_use_plus_the_waiting_that_more_cpus_would_end(activity, load):
    assert sizes_and_loads(activity) == {"share": (2, load)}


def test_a_pods_containers_are_summed_and_a_new_pod_counts_without_being_listed():
    activity = node(pod("a", container(0.5, 1), container(0.5, 2)), pod("new", container(1, 1), new=True))
    share = pools(activity)["share"]
    assert share.load == 6
    assert [(each.pod_uid, each.load, each.usage) for each in share.containers] == [("a", 4, 1)]


def test_a_busy_neighbour_on_the_same_kernel_fills_a_node_but_never_overloads_it():
    assert sizes_and_loads(node(pod("a", container(0.013)))) == {"share": (2, 2)}


def test_a_node_under_a_quota_is_as_large_as_that_and_choked_when_it_has_used_it():
    activity = node(pod("a", container(1.9, 6, range(8))), idle=[0.75] * 8, ceiling=Ceiling(quota=2, usage=2))
    assert sizes_and_loads(activity) == {"share": (2, 8)}


def test_a_choked_pool_is_seen_beside_an_idle_one():
    activity = node(pod("a", container(1, 3, [0])), pod("b", container(0.1, 5, [1])), idle=(0, 0.9))
    assert sizes_and_loads(activity, b="batch") == {"share": (1, 4), "batch": (1, 0.1)}


@pytest.mark.parametrize(
    ("first", "second", "idle", "expected"),
    [
        ((1, 2), (1, 2), 0, {"share": (1, 3), "batch": (1, 3)}),
        ((1.9, 6), (0.1, 0), 0, {"share": (1.85, 7.9), "batch": (0.15, 0.1)}),
        ((1.2, 0), (0.2, 0), 0.3, {"share": (1.5, 1.2), "batch": (0.5, 0.2)}),
    ],
)
def test_pools_on_the_same_cpus_divide_them(first, second, idle, expected):
    activity = node(pod("a", container(*first)), pod("b", container(*second)), idle=(idle, idle))
    assert sizes_and_loads(activity, b="batch") == expected


def test_reclaim_takes_cpus_from_share_only_as_far_as_share_waits():
    yielding = node(pod("a", container(0.5)), pod("b", container(1.5, 200)))
    assert sizes_and_loads(yielding, b="reclaim")["share"] == (2, 0.5)
    competing = node(pod("a", container(1, 3)), pod("b", container(1, 200)))
    assert sizes_and_loads(competing, b="reclaim")["share"] == (1, 4)
    assert pools(yielding, skip=(), b="reclaim")["reclaim"].size == 1.45


def test_pods_of_no_pool_count_like_processes_outside_pods():
    share = pools(node(pod("a", container(1, 9)), idle=(0.5, 0.5)), a="")["share"]
    assert (share.load, share.containers) == (1, ())


def test_a_signal_is_missing_when_most_containers_lack_it():
    seen = container(1, 0)
    psi_only, blind = (replace(seen, hidden_threads=True, waiting=each) for each in (1, None))
    assert missing_signals(node(pod("a", blind, blind, seen))) == ("threads", "waiting")
    assert missing_signals(node(pod("a", psi_only, psi_only, seen))) == ("threads",)
    assert missing_signals(node(pod("a", blind, seen))) == ()
    assert missing_signals(replace(node(), idle={})) == ("idle",)


CONTAINERS = st.builds(
    container,
    st.floats(0, 4),
    st.none() | st.floats(0, 100),
    st.frozensets(st.integers(0, 3), min_size=1),
    st.none() | st.floats(0.01, 8),
)
POOLS = st.sampled_from(["share", "batch", "reclaim", "dedicated", "isolation-1", ""])


@given(
    st.lists(st.tuples(POOLS, st.booleans(), st.lists(CONTAINERS, min_size=1, max_size=3)), max_size=5),
    st.lists(st.floats(0, 1), min_size=4, max_size=4),
)
def test_no_cpu_is_counted_twice_and_a_pool_holds_its_pods(specs, idle):
    pods = [pod(str(uid), *containers, guaranteed=qos) for uid, (_, qos, containers) in enumerate(specs)]
    found = pools(node(*pods, idle=idle), **{str(uid): spec[0] for uid, spec in enumerate(specs)})
    assert sum(pool.size for pool in found.values()) <= 4.001
    assert found["share"].size > 0
    for pool in found.values():
        assert pool.load + 1e-5 >= sum(each.load for each in pool.containers) >= 0
