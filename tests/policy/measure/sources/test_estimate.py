import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.policy.config.load import LoadConfig
from extender.policy.measure.plugin import LoadPlugin
from extender.policy.measure.sources.estimate import sample_of
from extender.policy.measure.sources.readings import KnownPod, NodeReading, PodReading

CONFIG = LoadConfig(ring_size=1)


def pod(uid, usage, waiting=None, pool="share", **fields):
    return PodReading(KnownPod(uid, "node", pool, **fields), usage, waiting)


def judged(usage, waiting, *pods, cpus=2):
    reading = NodeReading(1.0, usage, waiting, {each.pod.uid: each for each in pods})
    return LoadPlugin().observe(sample_of(reading, cpus, "test", CONFIG.skip_pools), CONFIG).pools[0]


@pytest.mark.parametrize(
    ("usage", "waiting", "pods", "level"),
    [
        pytest.param(0.1, 1.0, [pod("p", 0.1, 1.0, cpu_limit=0.1)], "Normal", id="throttled"),
        pytest.param(1.1, 0.5, [pod("p", 1.1, 0.5)], "Normal", id="bursts"),
        pytest.param(2.0, 1.0, [pod("p", 2.0, 1.0)], "Hard", id="choked"),
        pytest.param(2.0, 1.0, [pod("p", 2.0)], "Hard", id="only the node has PSI"),
        pytest.param(None, None, [pod("p", 2.0, 1.0)], "Hard", id="only the pods have series"),
        pytest.param(2.0, 1.0, [], "Hard", id="choked from outside pods"),
        pytest.param(1.96, 0.01, [pod("p", 1.96, 0.01)], "Normal", id="full with nobody waiting"),
        pytest.param(
            2.0,
            1.0,
            [pod("p", 1.9, 0.05), pod("q", 0.1, 1.0, cpu_limit=0.1)],
            "Soft",
            id="full and throttled",
        ),
        pytest.param(1.96, None, [pod("p", 1.96)], "Hard", id="no PSI"),
    ],
)
def test_psi_is_believed_only_when_the_cpus_are_busy(usage, waiting, pods, level):
    assert judged(usage, waiting, *pods).level == level


def test_with_psi_the_bounds_are_the_agents_and_without_it_a_share_of_the_cpus():
    assert (judged(1, 0.0).admit_bound, judged(1, None).admit_bound) == (2, 1.6)


def test_pods_of_skipped_pools_are_taken_out_and_system_pods_count_but_are_not_listed():
    pool = judged(
        10,
        None,
        pod("web", 1),
        pod("named", 0.5, pool="flink"),
        pod("system", 0.5, pool=""),
        pod("batch", 4, pool="reclaim", cpu_request=1),
        pod("pinned", 3, pool="dedicated", cpu_request=4),
        cpus=10,
    )
    assert (pool.size, pool.load, [each.uid for each in pool.pods]) == (6, 3, ["named", "web"])


@given(st.floats(0, 2), st.floats(0, 5), st.floats(0.1, 4))
def test_a_pods_load_lies_between_its_use_and_its_limit(usage, waiting, limit):
    [listed] = judged(2, waiting, pod("p", usage, waiting, cpu_limit=limit)).pods
    assert usage - 1e-3 <= listed.load <= max(usage, limit) + 1e-3
