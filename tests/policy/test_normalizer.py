import operator
from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.policy import normalizer


@pytest.mark.parametrize(
    ("value", "rounded"), [(0.5, 1), (2.5, 3), (-2.5, -3), (0.49999999999999994, 0), (1.4, 1), (7, 7)]
)
def test_round_takes_halves_away_from_zero(value, rounded):
    assert normalizer.round_values({"cpu": value}) == {"cpu": rounded}


@given(st.lists(st.floats(-1e15, 1e15)))
def test_arrays_round_as_decimals_do(values):
    expected = [int(Decimal(value).to_integral_value(ROUND_HALF_UP)) for value in values]
    assert normalizer.round_values({"cpu": np.array(values)})["cpu"].tolist() == expected


def test_normalize_drops_keys_with_no_total():
    assert normalizer.normalize({"a": 1, "b": 2}, {"a": 4, "c": 8}, operator.truediv) == {"a": 0.25}


def test_sum_has_the_keys_of_the_first():
    assert normalizer.sum_values({"a": 1, "b": 2}, {"b": 3, "c": 4}) == {"a": 1, "b": 5}


def test_average_counts_only_the_maps_that_have_the_key_and_truncates_integers_toward_zero():
    groups = {"x": {"a": 1, "b": -1, "c": 1.0, "d": 9}, "y": {"a": 2, "b": -2, "c": 2.0}}
    assert normalizer.average(groups) == {"a": 1, "b": -1, "c": 1.5, "d": 9}


def test_clamp_applies_the_maximum_last():
    assert normalizer.clamp({"a": -1, "b": 5, "c": 11}, 0, 10) == {"a": 0, "b": 5, "c": 10}
    assert normalizer.clamp({"a": 5}, 10, 0) == {"a": 0}


def test_replicate_negate_and_map():
    assert normalizer.replicate("ab", 3) == {"a": 3, "b": 3}
    assert normalizer.map_each([{"a": 1}, {"b": -2}], normalizer.negate) == [{"a": -1}, {"b": 2}]


@pytest.mark.parametrize(("span", "low", "high"), [(10, 30, 50), (45, 0, 85), (70, 0, 100)])
def test_deviation_thresholds_lie_around_the_mean(span, low, high):
    percents = {"x": {"cpu": 20.0}, "y": {"cpu": 60.0}}
    assert normalizer.deviation_thresholds(percents, {"cpu": span}) == ({"cpu": low}, {"cpu": high})
