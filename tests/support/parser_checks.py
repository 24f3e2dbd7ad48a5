"""What must hold for any input to our parsers. Shared by `make fuzz` and the seeded tests."""

import math
from contextlib import suppress

from extender.adapters.cgroup import parsers
from extender.policy import units


def check_cgroup_files(data):
    for parse in (parsers.parse_counter, parsers.parse_usage, parsers.parse_stall):
        with suppress(ValueError):
            assert 0 <= parse(data) < 10**23
    with suppress(ValueError):
        quota = parsers.parse_quota(data)
        assert quota is None or 0 < quota < math.inf
    with suppress(ValueError):
        assert all(thread > 0 for thread in parsers.parse_thread_ids(data))
    with suppress(ValueError):
        assert min(parsers.parse_schedstat(data)) >= 0
    with suppress(ValueError):
        assert parsers.parse_runnable(data) in (True, False)
    with suppress(ValueError):
        assert all(0 <= each.idle <= each.total for each in parsers.parse_cpu_ticks(data).values())
    assert set(parsers.pod_uid_of(data.decode(errors="surrogateescape")) or "") <= set("0123456789abcdef-")


def check_cpu_list(data):
    try:
        cpus = parsers.parse_cpu_list(data)
    except ValueError:
        return
    assert all(0 <= cpu < 8192 for cpu in cpus)
    assert parsers.parse_cpu_list(",".join(map(str, cpus)).encode()) == cpus


def check_quantity(data):
    try:
        value = units.parse_quantity(data.decode(errors="replace"))
    except ValueError:
        return
    assert math.isfinite(value)
    assert units.parse_quantity(repr(value)) == value


def check_duration(data):
    try:
        seconds = units.parse_duration(data.decode(errors="replace"))
    except ValueError:
        return
    assert 0 <= seconds < math.inf
    assert math.isclose(units.parse_duration(units.format_duration(seconds)), seconds, abs_tol=1e-6)


# Each with inputs to start from.
CHECKS = {
    check_cgroup_files: [
        b"usage_usec 12\nuser_usec 3\n",
        b"some avg10=0.00 total=45\nfull total=0\n",
        b"max 100000\n",
        b"50000 100000\n",
        b"12 34 5\n",
        b"7 (a) b) R 1 1\n",
        b"cpu  1 2 3 4 5\ncpu0 1 2 3 4 5 6 7 8 9 10\n",
        b"kubepods-burstable-pod1a_2b.slice",
    ],
    check_cpu_list: [b"0-3,8\n", b"8191"],
    check_quantity: [b"250m", b"1.5Gi", b"-1e3", b"123456n"],
    check_duration: [b"1h2m3.5s", b"250ms", b"0"],
}
