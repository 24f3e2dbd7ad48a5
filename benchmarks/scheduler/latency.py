"""One call with 500 candidates, while reports arrive from a replayed stream."""

import json
import random
import time
from http.client import HTTPConnection
from itertools import cycle

import numpy as np
import urllib3
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.scheduler.idle import start_idle_extender
from benchmarks.scheduler.replay import Replay
from benchmarks.scheduler.templates import node_name, replica_object
from extender.sandbox.children import free_port
from extender.sandbox.control_plane import ControlPlane, Serving

_VERBS = ("filter", "prioritize")
_CANDIDATES = 500
_ROUNDS, _CALLS = 10, 200


class _Caller:
    """Times from sending the body to the reply's last byte; encoding and decoding are left out."""

    def __init__(self, extender: Serving, bodies: list[bytes]) -> None:
        self._connection = HTTPConnection("127.0.0.1", extender.port)
        self._bodies = cycle(bodies)

    def milliseconds(self, verb: str) -> float:
        body, started = next(self._bodies), time.perf_counter()
        self._connection.request("POST", f"/{verb}", body)
        response = self._connection.getresponse()
        reply = response.read()
        if response.status != 200:
            raise RuntimeError(f"{verb} failed: {reply!r}")
        return 1000 * (time.perf_counter() - started)


def measure(nodes: int) -> dict[str, float]:
    bodies, metrics_port, figures = _bodies(nodes), free_port(), {}
    with ControlPlane() as plane, Replay(plane, nodes) as replay:
        serving = plane.start_serve(f"--metrics-bind=127.0.0.1:{metrics_port}", kubeconfig=replay.kubeconfig)
        callers = {"ours": _Caller(serving, bodies), "idle_go": _Caller(start_idle_extender(plane), bodies)}
        for verb in _VERBS:
            times: dict[str, list[float]] = {name: [] for name in callers}
            for _ in range(_ROUNDS):
                for name, caller in callers.items():
                    times[name] += [caller.milliseconds(verb) for _ in range(_CALLS)]
            ours, idle = np.median(times["ours"]), np.median(times["idle_go"])
            figures |= {
                f"{verb}_handler_p50_ms": _handler_median(metrics_port, verb),
                f"{verb}_round_trip_p50_ms": ours,
                f"{verb}_round_trip_idle_go_p50_ms": idle,
                f"{verb}_round_trip_vs_idle_go": ours / idle,
                f"{verb}_round_trip_p99_ms": np.percentile(times["ours"], 99),
            }
        replay.force_relist()
        during, verbs = [], cycle(_VERBS)
        while replay.relisting():
            during.append(callers["ours"].milliseconds(next(verbs)))
    return figures | {
        "relist_calls": len(during),
        "relist_round_trip_p99_ms": np.percentile(during, 99),
        "relist_round_trip_max_ms": max(during),
    }


def _bodies(nodes: int) -> list[bytes]:
    """New replicas of running workloads, each offered a different sample of the nodes."""
    names, choose, bodies = [node_name(index) for index in range(nodes)], random.Random(0), []
    for index in range(_CALLS):
        pod = replica_object(f"app-{index:06}", "new")
        pod["metadata"]["uid"] = f"new-{index}"
        offered = choose.sample(names, min(_CANDIDATES, nodes))
        bodies.append(json.dumps({"Pod": pod, "Nodes": None, "NodeNames": offered}).encode())
    return bodies


def _handler_median(port: int, verb: str) -> float:
    """From serve's own histogram, interpolated within a bucket."""
    text = urllib3.request("GET", f"http://127.0.0.1:{port}/metrics").data.decode()
    buckets = [
        (sample.value, 1000 * float(sample.labels["le"]))
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == "pressure_extender_request_seconds_bucket" and sample.labels["verb"] == verb
    ]
    counts, bounds = zip((0.0, 0.0), *buckets, strict=True)
    return float(np.interp(counts[-1] / 2, counts, bounds))
