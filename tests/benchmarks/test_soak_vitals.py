"""The soak's check for leaks must be able to fail."""

import os
import random
import subprocess
import sys

import pytest

from benchmarks.soak.vitals import Probe, Trend, Vitals, trend_of
from extender.sandbox.children import wait_for

# Runs each line that it is sent, and answers with its process ID.
OBEDIENT = """
import os, sys
kept = []
for line in sys.stdin:
    exec(line)
    print(os.getpid(), flush=True)
"""


class Watched:
    def __init__(self, probe, process):
        self.probe, self.process, self.pid = probe, process, process.pid

    def run(self, line):
        """A reading that was begun after the line had run."""
        print(line, file=self.process.stdin, flush=True)
        self.pid = int(self.process.stdout.readline())
        count = len(self.probe.readings(self.pid))
        wait_for("two readings", lambda: len(self.probe.readings(self.pid)) >= count + 2, interval=0.005)
        return self.probe.readings(self.pid)[-1]


@pytest.fixture
def watched(tmp_path):
    probe = Probe(tmp_path, period=0.01)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OBEDIENT], env=os.environ | probe.environment, **pipes) as p:
        (watched := Watched(probe, p)).run("pass")
        yield watched


@pytest.mark.parametrize(
    ("line", "grown"),
    [
        ("kept.append([str(n) for n in range(4000)])", {"objects"}),
        ("kept.append([bytes(4000) for _ in range(100)])", {"heap MiB"}),
        ("kept.append(bytes(2**20))", {"heap MiB"}),
        ("kept.append(open(os.devnull))", {"descriptors"}),
        ("kept = [[str(n) for n in range(4000)], bytes(2**20)]; kept.append(kept)", set()),
    ],
    ids=["small objects", "larger ones", "mapped ones", "files", "garbage in cycles"],
)
def test_what_a_process_keeps_is_a_leak_and_what_it_drops_is_none(watched, line, grown):
    readings = [watched.run(line) for _ in range(18)]
    trends = [trend_of("it", measure, [each[measure] for each in readings]) for measure in readings[0]]
    assert {trend.measure for trend in trends if not trend.flat} == grown


def test_a_forked_worker_reports_for_itself(watched):
    reading = watched.run("os.fork() and os._exit(os.wait()[1]); kept.append(bytes(2**26))")
    assert reading["heap MiB"] > 64 > watched.probe.readings(watched.process.pid)[-1]["heap MiB"]


def test_a_process_that_ends_is_lost(watched):
    with Vitals(watched.probe, {"it": watched.pid}) as vitals:
        watched.process.kill()
        watched.process.wait()
    assert vitals.lost == {"it"}


def test_growth_beyond_the_slack_is_not_flat():
    assert Trend("serve", "threads", 10, 11).flat
    assert not Trend("serve", "threads", 10, 20).flat


@pytest.mark.parametrize(
    ("growth", "flat"),
    [
        pytest.param(lambda minute: 0, True, id="level"),
        pytest.param(lambda minute: 20 * (minute > 9), True, id="a step"),
        pytest.param(lambda minute: 5 * min(4, max(0, minute - 8)), True, id="a step that takes minutes"),
        pytest.param(lambda minute: 10 * (minute > 3) + 10 * (minute > 11), True, id="two steps"),
        pytest.param(lambda minute: 0.7 * minute, False, id="a leak"),
        pytest.param(lambda minute: int(minute), False, id="a leak in whole arenas"),
        pytest.param(lambda minute: max(0, minute - 4), False, id="a leak from taking the Lease on"),
        pytest.param(lambda minute: minute - 15 * (minute > 9), False, id="a leak behind a step down"),
    ],
)
def test_memory_may_step_up_but_not_keep_growing(growth, flat):
    noise = random.Random(1)
    readings = [76 + growth(tick / 30) + noise.uniform(-0.5, 0.5) for tick in range(16 * 30)]
    assert trend_of("evict", "heap MiB", readings).flat == flat
