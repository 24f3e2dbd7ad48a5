import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.parser_checks import CHECKS

PIECES = st.binary(max_size=3) | st.text("0123456789.,-+e \n").map(str.encode) | st.just(b"9" * 400)


@pytest.mark.parametrize("check", CHECKS)
@given(data=st.data())
def test_a_damaged_sample_gives_a_sane_value_or_a_value_error(check, data):
    sample = data.draw(st.sampled_from(CHECKS[check]))
    start = data.draw(st.integers(0, len(sample)))
    end = data.draw(st.integers(start, len(sample)))
    check(sample[:start] + data.draw(PIECES) + sample[end:])
