"""The descheduler gets the policy that was asked for, and never loses a run in which it was blind."""

import pytest

from benchmarks.incidents.descheduler import checked_counts, policy

PASS = """"Node has been classified" usagePercentage={"MetricResource":24}
"Number of overutilized nodes" totalNumber=1
"""
FAILED = '"running balance extension point failed with error"\n'
EVICTED = '"Evicted pod" pod="shop/web"\n'


def test_overrides_replace_only_what_they_name():
    ours = policy({}, "url")
    made = policy({"LowNodeUtilization": {"evictionLimits": None}, "maxNoOfPodsToEvictTotal": 3}, "url")
    assert made.pop("maxNoOfPodsToEvictTotal") == 3
    assert made != ours
    ours["profiles"][0]["pluginConfig"][0]["args"]["evictionLimits"] = None
    assert made == ours


def test_the_provider_follows_the_source_of_the_metrics():
    made = policy({"LowNodeUtilization": {"metricsUtilization": {"source": "KubernetesMetrics"}}}, "url")
    assert made["metricsProviders"] == [{"source": "KubernetesMetrics"}]


def test_a_rare_failed_pass_is_only_counted():
    counts = checked_counts(19 * PASS + FAILED + EVICTED, passes_due=20)
    assert counts == {"passes": 19, "failed passes": 1, "evictions": 1}


@pytest.mark.parametrize(
    ("log", "problem"),
    [
        (20 * FAILED, "no node's CPU use"),
        (20 * PASS.replace("24", "0"), "no node's CPU use"),
        (15 * PASS + 5 * FAILED, "5 failed"),
        (5 * PASS, "5 passes of 20"),
        (20 * PASS + "unable to get pod usage", "no pod's CPU use"),
    ],
    ids=["no metrics", "only zeros", "many failures", "it hung", "no metrics of pods"],
)
def test_a_blind_run_fails(log, problem):
    with pytest.raises(RuntimeError, match=problem):
        checked_counts(log, passes_due=20)
