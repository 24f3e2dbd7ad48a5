from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.policy.units import format_duration, parse_duration, parse_quantity


@pytest.mark.parametrize(
    ("text", "value"),
    [("250m", 0.25), ("2", 2), ("1.5Gi", 1.5 * 2**30), ("123456n", 123456e-9), ("1e3", 1000), ("1E", 1e18)],
)
def test_quantities(text, value):
    assert parse_quantity(text) == value


@pytest.mark.parametrize("text", ["", "NaN", "1K", "1_0", "1 ", "m", "1e999", "\u0661"])
def test_what_is_no_quantity_is_named(text):
    with pytest.raises(ValueError, match="quantity"):
        parse_quantity(text)


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1m30s", 90), ("1.5m", 90), ("250ms", 0.25)])
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "90", "-1s", "1d", "s", "1m 30s"])
def test_what_is_no_duration_is_named(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


@given(st.integers(0, 10**9))
def test_a_formatted_duration_reads_back(milliseconds):
    assert parse_duration(format_duration(milliseconds / 1000)) == milliseconds / 1000


@given(st.text("0123456789.+-eEimskKMGh"), st.sampled_from([parse_quantity, parse_duration]))
def test_any_text_gives_a_finite_number_or_a_value_error(text, parse):
    with suppress(ValueError):
        assert abs(parse(text)) < float("inf")
