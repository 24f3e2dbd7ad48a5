import pytest

from extender.policy.cluster import peaks
from extender.policy.cluster.peaks import PeakLearner, Peaks
from extender.policy.model.pod import Owner
from tests.support.placing import Scene, peaks_of
from tests.support.values import NOW, a_pod

DAY = 86400
WEB = a_pod("new", app="web")


class Week:
    def __init__(self, *pods):
        self.scene, self.learner, self.now = Scene({"a": 0}), PeakLearner(), NOW
        for pod in pods:
            self.scene.cluster.set_pod(pod, NOW)

    def run(self, seconds, report=None, **loads):
        for _ in range(seconds // 30):
            self.now += 30
            self.scene.report("a", sum(loads.values()), self.now, **{"pods": loads, **(report or {})})
            self.learner.sample(self.scene.cluster.nodes.values(), self.now)
        return self.learner.peaks

    def days(self, *highs):
        for high in highs:
            self.run(900, w0=high)
            self.run(900, w0=0.1)
            self.now += DAY - 1800
        return self.learner.peaks.as_of(self.now)


def replicas(count, **fields):
    return [a_pod(f"w{index}", "a", **{"app": "web", "running_for": 900, **fields}) for index in range(count)]


def test_it_learns_from_the_first_sample_and_remembers_through_a_lull():
    week = Week(*replicas(1))
    assert week.run(30, w0=3).of(WEB) == 3
    assert week.run(3600, w0=0.2).of(WEB) == 3
    assert week.learner.peaks.of(a_pod("new", app="web", cpu_limit=2)) == 2
    assert week.learner.peaks.of(a_pod("new", app="other")) == 0


def test_workloads_that_come_and_go_do_not_fill_the_memory(monkeypatch):
    monkeypatch.setattr(peaks, "MOST_WORKLOADS", 100)
    known = Week(*replicas(1)).run(30, w0=3)
    assert not any(known.of(a_pod("new", app=f"app-{number}")) for number in range(500))
    assert known._usual_of.cache_info().currsize == 100
    assert known.of(WEB) == 3


def test_a_spike_a_start_up_and_one_runaway_are_not_the_peak():
    week = Week(*replicas(2), a_pod("young", "a", app="api", running_for=0))
    found = week.run(90, w0=1, w1=7, young=2)
    assert (found.of(WEB), found.of(a_pod("new", app="api"))) == (1, 0)
    assert week.run(30, w0=4, w1=4).of(WEB) < 2


@pytest.mark.parametrize(
    ("highs", "usual"),
    [((2, 8), 8), ((2, 2, 8, 2), 2), ((2, 8, 2, 8, 2), 8), ((8, 8, 8, 2, 2, 2, 2, 2, 2), 2)],
    ids=["too early to tell", "an accident", "every other day", "a week ago"],
)
def test_the_peak_is_what_the_days_of_the_last_week_usually_reached(highs, usual):
    assert Week(*replicas(1)).days(*highs).of(WEB) == pytest.approx(usual, rel=0.01)


def test_peaks_that_a_wrong_clock_dated_ahead_still_expire_a_week_after_it_is_corrected():
    ahead = peaks_of({WEB.workload: 2}, NOW + 90 * DAY).as_of(NOW)
    assert (ahead.of(WEB), ahead.as_of(NOW + 8 * DAY).of(WEB)) == (2, 0)


def test_a_new_leader_does_not_take_its_first_sample_for_a_peak():
    week = Week(*replicas(1))
    week.learner = PeakLearner(week.run(300, w0=1))
    assert week.run(30, w0=8).of(WEB) == 1


def test_the_pods_of_a_run_may_work_in_turn():
    run = {"owner": Owner("Job", "a-29000000"), "workload": "default/CronJob/a", "runs_to_completion": True}
    week = Week(*replicas(3, app=None, **run))
    for busy in range(3):
        week.run(60, **{f"w{each}": 6 if each == busy else 0.02 for each in range(3)})
    assert week.learner.peaks.of(a_pod("next", **run)) == 6


def test_days_of_starving_do_not_lower_it():
    week = Week(*replicas(1), a_pod("hog", "a", cpu=5, running_for=900))
    week.days(4, 4)
    for _ in range(9):
        week.run(300, {"usage": 10, "level": "Hard", "usages": {"w0": 0.5, "hog": 9.5}}, w0=64, hog=20)
        week.now += DAY - 300
    assert week.learner.peaks.of(WEB) == pytest.approx(4, rel=0.01)


def test_shards_differ_and_a_cron_job_is_known_by_its_run_however_short():
    shards = [
        a_pod(
            f"db{n}",
            "a",
            owner=Owner("StatefulSet", "db"),
            workload="default/StatefulSet/db",
            running_for=900,
        )
        for n in range(2)
    ]
    run, once = (
        a_pod(kind, "a", owner=Owner("Job", "j"), workload=f"default/{kind}/j", running_for=0)
        for kind in ("CronJob", "Job")
    )
    week = Week(*shards, run, once)
    week.run(30, db0=1, db1=3, CronJob=0.1, Job=1)
    found = week.run(30, db0=1, db1=3, CronJob=5, Job=1)
    assert [found.of(each) for each in (*shards, run, once)] == [1, 3, 5, 0]


def test_at_the_cap_the_smallest_are_forgotten_and_it_still_fits_a_config_map():
    known = peaks_of({f"ns/Deployment/{'n' * 250}{index}": 1.5 for index in range(peaks.MOST_WORKLOADS)})
    week = Week(*replicas(1), a_pod("small", "a", app="small", running_for=900))
    week.learner = PeakLearner(known)
    found = week.run(30, w0=3, small=0.1)
    assert (len(found.days), found.of(WEB), found.of(a_pod("new", app="small"))) == (
        peaks.MOST_WORKLOADS,
        3,
        0,
    )
    assert len(data := found.to_bytes()) < 2**19
    assert Peaks.from_bytes(found.day, data).days == found.days
