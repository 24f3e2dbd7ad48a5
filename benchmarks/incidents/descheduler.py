"""The real Kubernetes descheduler, which evicts on the CPU use of the modelled nodes."""

import json
import re
import statistics
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from benchmarks.incidents.world import World
from extender.sandbox.control_plane import ControlPlane
from extender.sandbox.objects import Json

_QUERY = "instance:node_cpu_utilisation:rate30s"
_WINDOW_SECONDS = 30.0  # the shortest rate that scrapes every 15 s allow
_PLUGINS = {
    # Of four tunings, this gentle one did best. From Prometheus it learns no pod's use, so a limit is needed.
    "LowNodeUtilization": {
        "metricsUtilization": {"source": "Prometheus", "prometheus": {"query": _QUERY}},
        "thresholds": {"MetricResource": 60},
        "targetThresholds": {"MetricResource": 97},
        "evictionLimits": {"node": 1},
    },
    # As by default, it may evict a service's last replica, Jobs and pods with volumes.
    "DefaultEvictor": {"nodeFit": True, "minPodAge": "2m"},
}
# Its client for Prometheus reads a pod's CA file, so it gets one in a mount namespace of its own.
_AS_IN_A_POD = """
folder=/var/run/secrets/kubernetes.io/serviceaccount
mount -t tmpfs tmpfs /var/run && mkdir -p $folder && cp "$0" $folder/ca.crt && exec "$@"
"""
_MOST_FAILED_PASSES = 0.1  # as a share; a pass fails when a node is too new to have metrics


class Tuning(NamedTuple):
    program: Path
    interval: int  # seconds between passes
    overrides: Json  # see `policy`


def policy(overrides: Json, prometheus_url: str) -> Json:
    """A key of `overrides` that names a plugin replaces some of its arguments. Others go to the top level."""
    plugins = {name: arguments | overrides.get(name, {}) for name, arguments in _PLUGINS.items()}
    provider = {"source": plugins["LowNodeUtilization"]["metricsUtilization"]["source"]}
    if provider["source"] == "Prometheus":
        token = {"secretReference": {"namespace": "default", "name": "prometheus"}}
        provider["prometheus"] = {"url": prometheus_url, "authToken": token}
    profile = {
        "name": "relief",
        "pluginConfig": [{"name": name, "args": arguments} for name, arguments in plugins.items()],
        "plugins": {"balance": {"enabled": ["LowNodeUtilization"]}},
    }
    return {
        "apiVersion": "descheduler/v1alpha2",
        "kind": "DeschedulerPolicy",
        "metricsProviders": [provider],
        "profiles": [profile],
    } | {key: value for key, value in overrides.items() if key not in plugins}


def checked_counts(log: str, passes_due: float) -> dict[str, int]:
    """Returns what its log says that it did. Raises if it worked blind, which must not count as its loss."""
    passes = log.count('"Number of overutilized nodes"')
    failed = log.count("extension point failed")
    if not re.search(r'usagePercentage=\S*"(cpu|MetricResource)":[1-9]', log):
        problem = "saw no node's CPU use"
    # Its first pass may come before it has read its token.
    elif failed > 1 + _MOST_FAILED_PASSES * (passes + failed) or passes < passes_due / 2:
        problem = f"finished {passes} passes of {passes_due:.0f}, and {failed} failed"
    elif "unable to get pod usage" in log and '"Evicted pod"' not in log:
        problem = "saw no pod's CPU use"
    else:
        return {"passes": passes, "failed passes": failed, "evictions": log.count('"Evicted pod"')}
    raise RuntimeError(f"the descheduler {problem}: {log[-1000:]}")


class Descheduler:
    """Runs the program, and stands in for the Prometheus that it asks."""

    def __init__(self, plane: ControlPlane, world: World, tuning: Tuning) -> None:
        self._plane, self._world, self._tuning = plane, world, tuning
        self._samples: deque[tuple[float, dict[str, float]]] = deque()

    @contextmanager
    def running(self) -> Iterator[None]:
        self.step()
        with self._prometheus() as url:
            self._start(url)
            try:
                yield
            finally:
                self._child.kill()

    def step(self) -> None:
        """Samples the share of each node's CPUs that is in use."""
        world = self._world
        shares = {name: used / world.nodes[name].cpus for name, used in world.cpus_used.items()}
        self._samples.append((world.now, shares))
        while self._samples[0][0] <= world.now - _WINDOW_SECONDS:
            self._samples.popleft()

    def check(self) -> dict[str, int]:
        return checked_counts(self._child.log(), (time.time() - self._started) / self._tuning.interval)

    def _start(self, prometheus_url: str) -> None:
        plane, tuning = self._plane, self._tuning
        secret = {"metadata": {"name": "prometheus"}, "stringData": {"prometheusAuthToken": "unchecked"}}
        plane.client.create("/api/v1/namespaces/default/secrets", secret)
        flags = [
            f"--policy-config-file={plane.write('descheduler', policy(tuning.overrides, prometheus_url))}",
            f"--client-connection-kubeconfig={plane.kubeconfig}",
            f"--descheduling-interval={tuning.interval}s",
            "--client-connection-qps=200",  # from the metrics API it reads one node at a time
            "--client-connection-burst=400",
            "--secure-port=0",  # or it would listen on every interface
            "--v=1",
        ]
        private = ["unshare", "-rm", "sh", "-c", _AS_IN_A_POD, plane.folder / "certs/apiserver.crt"]
        # This etcd is too old to stream lists.
        command = ["KUBE_FEATURE_WatchListClient=false", *private, tuning.program, *flags]
        self._child, self._started = plane.spawn("descheduler", ["env", *command]), time.time()

    def _answer(self) -> Json:
        samples = [shares for _, shares in list(self._samples)]
        means = {
            node: statistics.fmean(shares[node] for shares in samples if node in shares)
            for node in samples[-1]
        }
        result = [
            {"metric": {"instance": node}, "value": [time.time(), f"{min(1.0, mean):.4f}"]}
            for node, mean in means.items()
        ]
        return {"status": "success", "data": {"resultType": "vector", "result": result}}

    @contextmanager
    def _prometheus(self) -> Iterator[str]:
        """Yields the URL of a server that gives every query the same answer."""
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                self.rfile.read(int(self.headers["Content-Length"]))
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(answer()).encode())

            def log_message(self, *_: object) -> None:
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()
