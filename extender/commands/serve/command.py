"""The `serve` command: the watches, the background passes and the HTTP server."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

from extender.adapters.kube.client import Client
from extender.adapters.kube.feed import ClusterFeed
from extender.adapters.kube.ledger import StoredLedger, watch_ledger
from extender.adapters.kube.peaks import watch_peaks
from extender.commands.serve.app import create_app, verb_routes
from extender.commands.serve.heartbeat import HeartbeatWriter
from extender.commands.serve.reporting import gauge_cluster
from extender.commands.serve.server import Routes, Server
from extender.commands.serve.shadowing import ShadowReporter
from extender.commands.serve.verbs import Verbs
from extender.commands.serve.waker import wake_waiting_pods
from extender.runtime.options import Address, ProcessOptions, parse_address, process_options
from extender.runtime.probes import listen
from extender.runtime.process import Process

_PASS_SECONDS = 1.0
# Counting the nodes takes the interpreter from the scheduler's calls, so a large cluster is counted seldom.
_NODES_GAUGED_IN_A_SECOND = 500
# A request needs the interpreter several times, and a relist would keep it for 5 ms each time.
_SWITCH_SECONDS = 0.0005


@click.command()
@click.option(
    "--bind",
    type=parse_address,
    default="127.0.0.1:8888",
    show_default=True,
    metavar="HOST:PORT",
    help="Where the scheduler calls. There is no authentication, so keep it on loopback.",
)
@process_options
def serve(options: ProcessOptions, bind: Address) -> None:
    """Filter and score nodes for kube-scheduler, as its HTTP extender.

    \b
    Examples:
      pressure-extender serve
      pressure-extender serve --config config.yaml --metrics-bind :9090
    """
    process, client = Process("serve", options), Client(options.kubeconfig)
    if options.metrics_bind:
        listen(options.metrics_bind).close()  # the worker binds it, and could only fail with a traceback
    gc.freeze()  # or the worker's collector would touch, and so copy, the pages that it shares with us
    Server(listen(bind), lambda: _running_app(process, client, bind)).run()


@contextmanager
def _running_app(process: Process, client: Client, bind: Address) -> Iterator[Routes]:
    sys.setswitchinterval(_SWITCH_SECONDS)
    feed, heartbeat = ClusterFeed(client, process.config), HeartbeatWriter(client, bind.port)
    verbs = Verbs(feed, client.clock.now)
    shadowing = ShadowReporter(feed, verbs.placer.shadow)

    def steer(stored: StoredLedger) -> None:
        with feed.lock:
            feed.cluster.follow(stored.ledger.for_placement())

    for watch in (*feed.watches, watch_ledger(client, steer)):
        process.follow(watch)
    # Placement can do without it, so readiness does not wait for it.
    process.liveness.add("the watch on peaks has died", watch_peaks(client, feed.learn).start().alive)
    process.start()

    def tend() -> None:
        feed.tend(process.config)
        shadowing.one_pass(client.clock.now())

    threading.Thread(target=_freeze_once_filled, args=(feed,), daemon=True).start()
    for name, one_pass in {
        "tend": tend,
        "discover": feed.discover,
        "wake": lambda: wake_waiting_pods(client, feed, verbs.placer),
        "heartbeat": lambda: heartbeat.write(
            process.config, feed.filled(), verbs.last_call, verbs.placer.shadow.summary
        ),
        "events": lambda: verbs.notices.write_some(client),
    }.items():
        process.repeat_in_background(name, one_pass, lambda: _PASS_SECONDS)
    process.repeat_in_background(
        "gauges",
        lambda: gauge_cluster(feed.cluster, client.clock.now()),
        lambda: max(_PASS_SECONDS, len(feed.cluster.nodes) / _NODES_GAUGED_IN_A_SECOND),
    )
    yield Routes(create_app(verbs, process.liveness, process.readiness), verb_routes(verbs))
    process.stopping.set()
    shadowing.conclude()
    heartbeat.stop()


def _freeze_once_filled(feed: ClusterFeed) -> None:
    """A full garbage collection over the caches would pause requests for a tenth of a second."""
    for watch in feed.watches:
        watch.synced.wait()
    gc.freeze()
