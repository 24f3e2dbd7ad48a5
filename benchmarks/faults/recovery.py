"""The seconds from a fault's end until each process has acted on a change made at that moment."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from signal import SIGKILL, SIGSTOP, SIGTERM

from extender.sandbox.children import wait_for
from tests.support import faults
from tests.support.cluster import Cluster
from tests.support.drill import OUTAGES, PROCESSES, Drill

Figures = Iterator[tuple[str, dict[str, float]]]

_SECONDS = 40  # so that every back-off is at its longest


def _working(cluster: Cluster) -> Drill:
    drill = Drill(cluster, sample_period="5s")
    drill.recover()
    return drill


def _outage(name: str, cluster: Cluster) -> Figures:
    drill = _working(cluster)
    drill.suffer(OUTAGES[name], _SECONDS)
    yield name, drill.recover()


def _dropped_packets(cluster: Cluster) -> Figures:
    drill = _working(cluster)
    yield "no fault", drill.recover()
    drill.stack.proxy.drop_packets()
    yield "dropped packets", drill.recover()


def _signals(cluster: Cluster) -> Figures:
    drill = _working(cluster)
    for number in (SIGTERM, SIGKILL, SIGSTOP):
        with ExitStack() as all_down:
            for name in PROCESSES:
                all_down.enter_context(faults.signalled(drill.stack, name, number))
            time.sleep(_SECONDS / 2 if number == SIGSTOP else 0)
        yield number.name, drill.recover()


def _worker(cluster: Cluster) -> Figures:
    drill = _working(cluster)
    for number in (SIGTERM, SIGKILL, SIGSTOP):
        before, started = drill.stack.worker(), time.monotonic()
        with faults.worker_signalled(drill.stack, number):
            wait_for("a new worker", lambda before=before: drill.stack.worker() not in (None, before))
        replaced = time.monotonic() - started
        yield f"{number.name} to the worker", {"serve": replaced + drill.recover()["serve"]}


PARTS = {
    **{name: partial(_outage, name) for name in OUTAGES},
    "packets": _dropped_packets,
    "signals": _signals,
    "worker": _worker,
}
