"""How far a steady load swings, and how late a step is seen, through a real Prometheus. Takes 9 minutes."""

import random
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.collect.prometheus import start_prometheus
from extender.adapters.sources.prometheus import Prometheus
from extender.adapters.sources.source import Poll
from extender.policy.config.collect import CollectConfig, PrometheusConfig, QueriesConfig
from extender.policy.measure.sources.readings import KnownNode

_NODES = {f"node-{index}": KnownNode("", 8) for index in range(20)}
_INTERVALS = (10, 30, 60)
_STEADY_FROM, _STEP_AT, _END = 190, 330, 540
_LOW, _HIGH = 3.0, 6.0
_USE = "container_cpu_usage_seconds_total"
_IRATE = QueriesConfig(node_usage=f'irate({_USE}{{id="/",$match}}[$window])')
# Each row's scrape job and queries.
_ROWS = {
    "timestamps kept": ("kept", QueriesConfig()),
    "discarded, plain irate": ("discarded", _IRATE),
    "discarded": ("discarded", QueriesConfig()),
    "discarded, with node-exporter": ("exporter", QueriesConfig()),
}
_STARTED = time.time()

_Trace = list[tuple[float, float]]  # seconds since the start, and CPUs


class _Node(BaseHTTPRequestHandler):
    """cAdvisor serves what it read at its last round, and rounds are 10 to 15 s apart."""

    def do_GET(self) -> None:
        _, job, node = self.path.split("/")
        now, rounds, read_at = time.time() - _STARTED, random.Random(node), -60.0
        while (following := read_at + rounds.uniform(10, 15)) <= now:
            read_at = following
        body = f'{_USE}{{id="/"}} {_counter(read_at)} {(_STARTED + read_at) * 1000:.0f}\n'
        if job == "exporter":
            body += f'node_cpu_seconds_total{{cpu="0",mode="user"}} {_counter(now)}\n'
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _counter(at: float) -> float:
    return 1000 + _LOW * at + (_HIGH - _LOW) * max(0.0, at - _STEP_AT)


def _job(name: str, interval: int, port: int) -> dict[str, Any]:
    targets = [
        {
            "targets": [f"127.0.0.1:{port}"],
            "labels": {"instance": node, "__metrics_path__": f"/{name}/{node}"},
        }
        for node in _NODES
    ]
    return {
        "job_name": f"{name}-{interval}",
        "scrape_interval": f"{interval}s",
        "honor_timestamps": name == "kept",
        "static_configs": targets,
    }


def _follow(url: str) -> dict[tuple[str, int], dict[str, _Trace]]:
    traces: dict[tuple[str, int], dict[str, _Trace]] = defaultdict(lambda: defaultdict(list))
    time.sleep(_STEADY_FROM)
    while time.time() < _STARTED + _END:
        for (row, (job, queries)), interval in product(_ROWS.items(), _INTERVALS):
            keys = PrometheusConfig(url=url, match_labels={"job": f"{job}-{interval}"}, queries=queries)
            config = CollectConfig(prometheus=keys)
            readings = Prometheus(config).read(Poll(config, _NODES, {}, lambda *_: True, print))
            for node, reading in readings.items():
                traces[row, interval][node].append((time.time() - _STARTED, reading.usage or 0.0))
        time.sleep(5 - time.time() % 5)
    return traces


def _delay(trace: _Trace) -> float:
    """Until a reading has first made four fifths of the step."""
    return (
        next((at for at, cpus in trace if at > _STEP_AT and cpus > _LOW + 0.8 * (_HIGH - _LOW)), _END)
        - _STEP_AT
    )


def main() -> None:
    with ExitStack() as stack:
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Node))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        names = {job for job, _ in _ROWS.values()}
        jobs = [_job(name, interval, server.server_port) for name, interval in product(names, _INTERVALS)]
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        traces = _follow(start_prometheus(stack, folder, jobs))
    for (row, interval), by_node in traces.items():
        errors = [abs(cpus / _LOW - 1) for each in by_node.values() for at, cpus in each if at < _STEP_AT]
        print(
            f"{row}, every {interval} s: error mean {statistics.mean(errors):.0%}, worst {max(errors):.0%}; "
            f"step seen after {statistics.median(map(_delay, by_node.values())):.0f} s"
        )


if __name__ == "__main__":
    main()
