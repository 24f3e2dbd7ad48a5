import random
from itertools import pairwise

import pytest

from extender.policy.measure.publishing import PublishingRule
from tests.support.samples import Sampler, pool_sample
from tests.support.values import a_report


class Producer:
    def __init__(self, seed=0, **config):
        self.sampler = Sampler(**config)
        self.rule = PublishingRule(random.Random(seed))
        self.writes = []

    def sample(self, load, succeeds=True, **pool):
        status = self.sampler.observe(pool_sample(load, **pool))
        reason = self.rule.reason(status, self.sampler.time)
        if reason and succeeds:
            self.rule.published(status, self.sampler.time)
            self.writes.append((self.sampler.time, status))
        return reason

    def gaps(self):
        return [later[0] - earlier[0] for earlier, later in pairwise(self.writes)]

    @property
    def published_load(self):
        return self.writes[-1][1].pools[0].load


def test_the_first_status_and_each_change_of_level_are_published_at_once():
    producer = Producer(ring_size=1)
    reasons = [producer.sample(load) for load in (9.9, 9.9, 10.1, 10.1, 9.9)]
    assert reasons == ["first", None, "level", None, "level"]


def test_a_material_move_is_published_and_a_small_one_is_not():
    producer = Producer()
    assert [producer.sample(load) for load in (2, 2.3, 2.1, 5)] == ["first", None, None, "moved"]


def test_a_slow_drift_is_published_once_it_adds_up():
    producer = Producer()
    assert [producer.sample(2 + 0.3 * step) for step in range(5)] == ["first", None, None, None, "moved"]


def test_a_small_move_over_the_admit_bound_is_published_when_it_lasts():
    producer = Producer()
    reasons = [producer.sample(load) for load in (9.8, 10.2, 9.8, 10.2, 10.2)]
    assert reasons == ["first", None, None, None, "moved"]


def test_a_resized_pool_is_published():
    producer = Producer()
    producer.sample(0)
    assert producer.sample(0, size=6) == "moved"


def test_a_new_pod_is_published_and_a_pod_that_left_waits():
    producer = Producer()
    reasons = [producer.sample(1, pods=pods) for pods in ({"a": 0}, {"a": 0, "b": 0}, {"b": 0})]
    assert reasons == ["first", "new pod", None]


def test_a_failed_write_stays_due_and_so_does_a_lost_report():
    producer = Producer()
    producer.sample(1)
    assert [producer.sample(5, succeeds=False), producer.sample(5), producer.sample(5)] == [
        "moved",
        "moved",
        None,
    ]
    producer.rule.forget()
    assert producer.sample(5) == "first"


@pytest.mark.parametrize("period", [1, 4, 5, 7, 15])
def test_a_hot_node_is_published_at_least_every_fifteen_seconds(period):
    producer = Producer(ring_size=1, sample_period=period)
    for _ in range(200):
        producer.sample(30)
    assert 7 <= min(producer.gaps()) <= max(producer.gaps()) <= 15


def test_a_quiet_node_is_published_about_once_a_minute_with_jitter():
    producer = Producer()
    for _ in range(500):
        producer.sample(3)
    assert set(producer.gaps()) == {60, 65}


NOISES = {
    "steady": lambda rng: 5.0,
    "slight": lambda rng: rng.gauss(5, 0.3),
    "strong": lambda rng: max(0, rng.gauss(5, 1.5)),
    "wild": lambda rng: rng.uniform(0, 9),
    "spiky": lambda rng: 8.0 if rng.random() < 0.1 else 2.0,
}


@pytest.mark.parametrize(
    ("noise", "period"), [*((noise, 5) for noise in NOISES), ("steady", 15), ("strong", 15), ("strong", 30)]
)
def test_five_thousand_noisy_nodes_write_under_a_hundred_reports_a_second(noise, period):
    producer, rng = Producer(sample_period=period), random.Random(1)
    for _ in range(2000):
        producer.sample(NOISES[noise](rng))
    assert 5000 * len(producer.writes) / (2000 * period) < 100


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("seed", range(5))
def test_a_step_over_the_bound_is_published_by_its_second_sample_whatever_the_noise(noise, seed):
    producer, rng = Producer(seed), random.Random(seed)
    for _ in range(50):
        producer.sample(NOISES[noise](rng))
    for _ in range(2):
        producer.sample(10.5 + NOISES[noise](rng))
    assert producer.published_load > 10


def test_steps_that_come_one_after_another_are_not_taken_for_noise():
    producer = Producer()
    for load in [1, 7, 3, 8, 2, 6, 1]:
        producer.sample(load)
        producer.sample(load)
        assert producer.published_load == load
        for _ in range(2):
            producer.sample(load)


@pytest.mark.parametrize(
    ("before", "after", "due"),
    [(10, 60, False), (60, 71, True), (80, 82, False), (80, 84, True), (90, 82, False), (90, 79, True)],
)
def test_memory_is_news_when_it_moves_near_its_bound(before, after, due):
    rule = PublishingRule()
    rule.published(a_report("a", 1, memory=before).status, 0)
    assert rule.reason(a_report("a", 1, memory=after).status, 5) == ("moved" if due else None)
