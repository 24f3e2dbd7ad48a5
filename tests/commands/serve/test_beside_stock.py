"""On a healthy cluster, the real scheduler does no worse with us than without."""

import pytest

from tests.support.healthy import Host, Scenario, Workload, generated, schedule, with_peaks

# The scheduler then takes our model's word for everything, as it does in a burst on a large cluster.
ONE_NODE = {"placement": {"shortlist": {"aboveNodes": 0, "size": 1}}}
ONE_EMPTIER = [Host(0.02), *[Host(0.6)] * 9]
CASES = {
    "replicas beside an emptier node": Scenario(
        ONE_EMPTIER, [Workload(6, wish) for wish in ("none", "apart", "spread")]
    ),
    "pods that need memory": Scenario(ONE_EMPTIER, [Workload(40, cpu="50m", gib=8, kind="Job")]),
    "an idle node with a device": Scenario(
        [Host(0.0, device=True), *[Host(0.52)] * 5],
        [Workload(24, cpu="500m", kind="Job"), Workload(1, cpu="13", device=True)],
    ),
    "one node reports": Scenario([Host(0.2), *[Host(None)] * 9], [Workload(60, cpu="500m")]),
    **{f"seed {seed}": generated(seed) for seed in range(4)},
    **{f"seed {seed}, with peaks": with_peaks(generated(seed), seed) for seed in range(2)},
}


@pytest.mark.parametrize("case", CASES)
def test_what_the_stock_scheduler_would_have_given_the_pods_survives(cluster, case):
    stock = schedule(cluster, CASES[case])
    for config in ({}, ONE_NODE):
        ours = schedule(cluster, CASES[case], config)
        print(config, ours, stock, sep="\n")
        for measure in ("most_on_a_node", "most_in_a_zone"):
            pairs = zip(getattr(ours, measure), getattr(stock, measure), strict=True)
            assert all(own <= theirs for own, theirs in pairs), measure
        assert ours.against_wishes <= stock.against_wishes
        assert ours.fullest_memory <= stock.fullest_memory + 15
        assert ours.pending == stock.pending == 0


@pytest.mark.parametrize(("memory", "tenth"), [(90, Host(0.2, unmanaged=True)), (80, Host(None))])
def test_a_node_that_we_do_not_know_gets_no_more_than_its_share(cluster, memory, tenth):
    scenario = Scenario([*[Host(0.2, memory=memory)] * 9, tenth], [Workload(30)])
    ours = schedule(cluster, scenario, {})
    assert (ours.on_the_last <= 4, ours.pending) == (True, 0), ours
