import json
import subprocess
import sys

import pytest

from extender.commands.assess.times import period
from tests.support.inspecting import invoke, words

NOW = 1_800_000_000.0  # 2027-01-15 08:00 UTC
# The sample's load follows the time of day, and so does what is found in it.
FIXED_SAMPLE = ("--sample", "--until=2026-05-01T14:00Z")


def run_without(modules, *flags):
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({modules})); from extender.cli import main; main()"
    )
    return subprocess.run(
        [sys.executable, "-c", program, "assess", *flags], capture_output=True, text=True, timeout=120
    )


def test_the_sample_needs_nothing_of_linux(tmp_path):
    linux = [
        "extender.adapters.cgroup",
        "extender.sandbox",
        "extender.runtime.process",
        "gunicorn",
        "rattler",
        "fcntl",
    ]
    done = run_without(linux, *FIXED_SAMPLE, "-ojson", f"--html={tmp_path}/report.html")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert [each["node"] for each in found["episodes"]].count("node-03") == 4
    assert found["causes"][0]["workload"] == "data/CronJob/nightly-report"
    assert found["sufferers"][0]["workload"] == "shop/Deployment/checkout"
    assert found["verdict"]["summary"] in (tmp_path / "report.html").read_text()


def test_only_the_page_needs_the_charting_library(tmp_path):
    assert run_without(["matplotlib", "PIL"], "--sample").returncode == 0
    done = run_without(["matplotlib", "PIL"], "--sample", f"--html={tmp_path}/report.html")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: --html needs matplotlib")


def test_a_narrow_terminal_gets_every_answer_and_whole_commands():
    shown = invoke("assess", *FIXED_SAMPLE, "--split=3d", columns=80).stdout
    assert words(shown).startswith("Contention fell from")
    for title in (
        "Before and after",
        "Episodes",
        "Who caused",
        "Who suffered",
        "Held at",
        "What to change",
        "What we would",
    ):
        assert f"\n{title}" in shown
    commands = [line for line in shown.splitlines() if "kubectl patch" in line]
    assert {line.endswith(("}'", "]'")) for line in commands} == {True}
    assert max(len(line) for line in shown.splitlines() if line not in commands) <= 80


@pytest.mark.parametrize(
    ("given", "hours_back"),
    [
        (("1w", None, "1d12h"), (168, 0, 36)),
        (("2h", "1d", "30m"), (26, 24, 24.5)),
        (("2027-01-15", "2027-01-15T08:00+02:00", "1799978400"), (8, 2, 6)),
    ],
)
def test_times_are_durations_dates_or_unix_seconds(given, hours_back):
    assert tuple((NOW - each) / 3600 for each in period(*given, NOW)) == hours_back


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--since=soon", "--since is 'soon'"),
        ("--since=1m", "between 10 minutes and 100 days"),
        ("--split=9d", "within the period"),
        ("--html=/no/such/folder/report.html", "there is no folder"),
        ("--prometheus-url=prometheus:9090", "allowed: http"),
    ],
)
def test_bad_flags_are_refused_in_words(flag, complaint):
    result = invoke("assess", "--sample", flag)
    assert result.exit_code
    assert complaint in result.stderr


def test_no_cluster_needs_a_url():
    assert "needs --prometheus-url" in invoke("assess", "--no-cluster").stderr
