from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.adapters.cgroup import parsers

PARSERS = [parser for name, parser in vars(parsers).items() if name.startswith("parse_")]
WORDS = [*b"cpu0|some |total=|usage_usec |max|-1|) |0|7| |\n|,|-|\xff".split(b"|"), b"9" * 400]
UID = "0000000a-0000-4000-8000-000000000000"


@pytest.mark.parametrize(
    ("parser", "text", "expected"),
    [
        (parsers.parse_cpu_list, b"0-2,8,10-11\n", {0, 1, 2, 8, 10, 11}),
        (parsers.parse_cpu_list, b"\n", set()),
        (parsers.parse_quota, b"max 100000\n", None),
        (parsers.parse_quota, b"-1\n 100000\n", None),
        (parsers.parse_quota, b"25000 50000\n", 0.5),
        (parsers.parse_usage, b"usage_usec 12\nuser_usec 3\n", 12_000),
        (parsers.parse_stall, b"some avg10=1.00 total=9\nfull avg10=0.00 total=4\n", 9000),
        (parsers.parse_thread_ids, b"4\n0\n17\n", [4, 17]),
        (parsers.parse_schedstat, b"5 6 7\n", (5, 6)),
        (parsers.parse_runnable, b"4 (a) S (b) R 1 1", True),
        (parsers.parse_runnable, b"4 (a) R (b) D 1 1", False),
        (parsers.parse_cpu_ticks, b"cpu  9 9 9 9 9\ncpu3 1 0 2 4 8 0 0 16 1 0\nintr 1\n", {3: (12, 31)}),
    ],
)
def test_the_kernels_formats_are_read(parser, text, expected):
    assert parser(text) == expected


@pytest.mark.parametrize(
    ("parser", "text"),
    [
        (parsers.parse_counter, b""),
        (parsers.parse_counter, b"-1"),
        (parsers.parse_counter, b"1_0"),
        (parsers.parse_cpu_list, b"3-1"),
        (parsers.parse_cpu_list, b"0-99999999999"),
        (parsers.parse_quota, b"100 0"),
        (parsers.parse_stall, b"full avg10=0.00 total=4\n"),
        (parsers.parse_cpu_ticks, b"cpu0 1 2\n"),
    ],
)
def test_garbled_text_is_refused(parser, text):
    with pytest.raises(ValueError, match=r"is not|has"):
        parser(text)


@given(st.binary() | st.lists(st.sampled_from(WORDS)).map(b"".join))
def test_any_bytes_give_a_value_or_a_value_error(text):
    for parser in PARSERS:
        with suppress(ValueError):
            parser(text)


@given(st.frozensets(st.integers(0, 8191)))
def test_a_cpu_list_gives_back_the_cpus_it_names(cpus):
    assert parsers.parse_cpu_list(",".join(map(str, cpus)).encode()) == cpus


@pytest.mark.parametrize(
    ("folder", "uid"),
    [
        (f"pod{UID}", UID),
        (f"kubepods-pod{UID.replace('-', '_')}.slice", UID),
        (f"kubelet-kubepods-burstable-pod{UID.replace('-', '_')}.slice", UID),
        ("pod7d4fc102ac5703ad87d5323118cebc8c", "7d4fc102ac5703ad87d5323118cebc8c"),
        ("kubepods-burstable.slice", None),
        ("podruntime", None),
    ],
)
def test_a_pods_folder_gives_its_uid(folder, uid):
    assert parsers.pod_uid_of(folder) == uid
