import pytest

from extender.policy.cluster.cluster import Cluster
from extender.policy.incidents.watched import Gap, Watched
from extender.policy.model.node import ShieldMark
from tests.support.values import NOW, a_config, a_node, a_report


def watching(times, reporting="ab", watched=None, **node_b):
    """Looks at the nodes a and b at each of these seconds after NOW."""
    watched, cluster = watched or Watched(), Cluster(a_config())
    cluster.set_node(a_node("a"), NOW)
    cluster.set_node(a_node("b", **node_b), NOW)
    for second in times:
        for name in reporting:
            cluster.set_report(a_report(name, at=NOW + second), NOW + second)
        watched = watched.after_looking_at(cluster, NOW + second)
    return watched


def gaps(watched, since, now):
    return [Gap(gap.start - NOW, gap.end - NOW, gap.partial) for gap in watched.gaps(NOW + since, NOW + now)]


@pytest.mark.parametrize(
    ("times", "since", "now", "expected"),
    [
        ([], 0, 900, [(0, 900)]),
        (range(0, 901, 60), 0, 900, []),
        (range(0, 901, 60), 300, 1000, []),
        (range(0, 901, 60), -500, 900, [(-500, 0)]),
        (range(0, 901, 60), 0, 2000, [(900, 2000)]),
        (range(0, 901, 60), 1500, 2000, [(1500, 2000)]),
        ([0, 60, 600, 660], 0, 660, [(60, 600)]),
        ([0, 60, 90000, 90060, 120, 180], 0, 180, []),
    ],
)
def test_a_time_with_no_look_at_the_cluster_is_a_gap(times, since, now, expected):
    assert gaps(watching(times), since, now) == [Gap(*times, False) for times in expected]


def test_a_time_with_no_reports_was_not_watched():
    assert gaps(watching(range(0, 901, 60), reporting=""), 0, 900) == [Gap(0, 900, False)]


def test_a_node_with_no_report_leaves_a_partial_gap_unless_it_is_new():
    assert gaps(watching(range(0, 901, 60), "a"), 0, 900) == [Gap(0, 900, True)]
    assert gaps(watching(range(0, 901, 60), "a", created=NOW), 0, 900) == [Gap(360, 900, True)]


def test_shields_count_for_as_long_as_they_are_seen():
    watched = watching([*range(0, 7201, 60), 90000], shield=ShieldMark())
    assert watched.shielded_hours(NOW) == 2
    assert watched.shielded_hours(NOW + 20000) == 0
    assert watched.without_expired(NOW + 40 * 86400) == Watched()
