"""Builds and drives service.c, in a pod or in a plain cgroup:

service = Service(folder, "web", threads=64, traffic=0.4)
pods.run(cgroup, service.command(build_service(folder)))  # pods is a RealPods
service.set_traffic(0.8)
service.measure(start, time.time()).p99_ms
"""

import json
import math
import shutil
from pathlib import Path
from typing import NamedTuple

from extender.errors import ExtenderError
from tests.support.tools import run_tool

# As in service.c.
WORK_SECONDS = 0.005
DROP_AFTER_MS = 1000.0
PORT, HEALTH_PORT = 8080, 8081

_LIFETIME = 3600  # so that a lost one ends
_CALLERS = 512  # more than the requests that an overloaded service keeps waiting


def build_service(folder):
    """Static, so that it runs in any image. Returns the program's path."""
    if not shutil.which("gcc"):
        raise ExtenderError("the test service needs gcc and libc6-dev")
    source, program = Path(__file__).with_name("service.c"), folder / "service"
    run_tool(["gcc", "-O2", "-Wall", "-static", "-pthread", "-o", program, source, "-lm"])
    return program


class Report(NamedTuple):
    """About a second of a service's life, by the clock of `time.time()`."""

    since: float
    until: float
    asked: float
    cpu_seconds: float
    dropped: int
    latencies_ms: list[float]  # of requests that were not served too
    failed: int = 0
    no_endpoint: int = 0


class Measure(NamedTuple):
    p99_ms: float | None  # None without requests, as for a spinner
    usage: float  # CPUs
    dropped: int  # by the service, as too late
    failed: int  # refused, cut off or timed out
    no_endpoint: int


class Service:
    """A thread pool, or with `spins` CPU-bound threads. Traffic is the CPUs that it asks for.

    Traffic and reports are files in `folder`, so a replacement goes on where the last process ended.
    """

    def __init__(self, folder, name, threads=64, traffic=0.0, spins=False):
        self.threads, self.spins = threads, spins
        self.mode = "spin" if spins else "serve"
        self.traffic_file, self.log_file = folder / f"{name}.traffic", folder / f"{name}.jsonl"
        self.log_file.write_text("")
        self._reports, self._read = [], 0
        self.set_traffic(traffic)

    def command(self, program, folder=None):
        """`folder` is where the process sees the files, if that is elsewhere."""
        files = (Path(folder or each.parent, each.name) for each in (self.traffic_file, self.log_file))
        return list(map(str, [program, self.mode, self.threads, *files, _LIFETIME]))

    def set_traffic(self, cpus):
        """It takes effect within about a quarter of a second."""
        draft = self.traffic_file.with_suffix(".new")
        draft.write_text(f"{cpus}\n")
        draft.replace(self.traffic_file)

    def reports(self):
        with self.log_file.open("rb") as log:
            log.seek(self._read)
            whole_lines = [line for line in log if line.endswith(b"\n")]
        for line in whole_lines:
            self._read += len(line)
            report = Report(**json.loads(line))
            if self._reports and report.since > self._reports[-1].until:
                self._reports.append(self._outage(self._reports[-1].until, report))
            self._reports.append(report)
        return self._reports

    def measure(self, start, end):
        """Over the reports that ended in this span; None if there are none."""
        reports = [each for each in self.reports() if start < each.until <= end]
        if not (seconds := sum(each.until - each.since for each in reports)):
            return None
        latencies = sorted(latency for each in reports for latency in each.latencies_ms)
        return Measure(
            p99_ms=latencies[math.ceil(0.99 * len(latencies)) - 1] if latencies else None,
            usage=sum(each.cpu_seconds for each in reports) / seconds,
            dropped=sum(each.dropped for each in reports),
            failed=sum(each.failed for each in reports),
            no_endpoint=sum(each.no_endpoint for each in reports),
        )

    def _outage(self, since, following):
        """Requests go on arriving between a process and its replacement, and all are dropped."""
        lost = 0 if self.spins else round((following.since - since) * following.asked / WORK_SECONDS)
        return Report(since, following.since, following.asked, 0.0, lost, [DROP_AFTER_MS] * lost)


class HttpService(Service):
    """A service as its callers see it. Its `command` takes the file of endpoints as one more argument.

    Each replica runs the command of `server`. Usage is that of an average replica.
    """

    def __init__(self, folder, name, threads=64, traffic=0.0):
        super().__init__(folder, name, _CALLERS, traffic)
        self.server = Service(folder, f"{name}-server", threads)
        self.mode, self.server.mode = "call", "http"

    def measure(self, start, end):
        seen, served = super().measure(start, end), self.server.measure(start, end)
        return seen and seen._replace(usage=served.usage if served else 0.0)
