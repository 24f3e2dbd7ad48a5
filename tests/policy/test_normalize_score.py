import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.policy.normalize_score import default_normalize_score


@pytest.mark.parametrize(
    ("top", "scores", "plain", "reversed_"),
    [
        (10, [1, 2, 3], [3, 6, 10], [7, 4, 0]),
        (100, [1, 2, 3, 4], [25, 50, 75, 100], [75, 50, 25, 0]),
        (100, [1000, 10, 20, 30], [100, 1, 2, 3], [0, 99, 98, 97]),
        (10, [0, 0], [0, 0], [10, 10]),
        (10, [5], [10], [0]),
        (10, [4, 4], [10, 10], [0, 0]),
        (10, [], [], []),
    ],
)
def test_reference_values(top, scores, plain, reversed_):
    assert default_normalize_score(top, False, scores).tolist() == plain
    assert default_normalize_score(top, True, scores).tolist() == reversed_


@given(st.integers(1, 100), st.lists(st.integers(0, 2**55), min_size=1).filter(any))
def test_it_is_exact_where_floats_would_not_be(top, scores):
    exact = [score * top // max(scores) for score in scores]
    assert default_normalize_score(top, False, scores).tolist() == exact
    assert default_normalize_score(top, True, scores).tolist() == [top - each for each in exact]
