"""`pressure-extender evict`."""

import click

from extender.adapters.kube.client import Client
from extender.adapters.kube.leadership import Leadership
from extender.adapters.kube.leases import DRY_RUN_LEASE_NAME, LEASE_NAME
from extender.adapters.kube.ledger import DRY_RUN_LEDGER_NAME, LEDGER_NAME
from extender.adapters.kube.peaks import watch_peaks
from extender.adapters.kube.snapshots import SnapshotFeed
from extender.commands.evict import metrics
from extender.commands.evict.announcer import Announcer
from extender.commands.evict.evictor import Evictor
from extender.commands.evict.executor import ClusterExecutor, DryRunExecutor, Executor
from extender.commands.evict.journal import Journal
from extender.commands.evict.recorder import WRITE_PERIOD, Recorder
from extender.commands.evict.replacements import MissingReplacements
from extender.commands.evict.signaller import Signaller, lift_abandoned_taints
from extender.runtime.node_metrics import gauge_nodes
from extender.runtime.options import ProcessOptions, process_options
from extender.runtime.process import Process

_LONGEST_PERIOD = 1.0


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would be evicted, and touch no pod and no node.")
@click.option("--lift-taints", is_flag=True, help="In a dry run, lift our taints while no other evict leads.")
@process_options
def evict(options: ProcessOptions, dry_run: bool, lift_taints: bool) -> None:
    """Relieve nodes that are short of CPU, by the actions in eviction.actions, when that will help.

    It also records incidents, learns peaks, and keeps the nodes' CPUPressure conditions and taints.

    \b
    Examples:
      pressure-extender evict --dry-run
      pressure-extender evict --config config.yaml --metrics-bind :9090
    """
    process = Process("evict --dry-run" if dry_run else "evict", options)
    process.stop_on_signals()
    client = Client(options.kubeconfig)
    feed = SnapshotFeed(client, process.config)
    leadership = Leadership(client, DRY_RUN_LEASE_NAME if dry_run else LEASE_NAME)
    journal = Journal(client, DRY_RUN_LEDGER_NAME if dry_run else LEDGER_NAME)
    announcer = Announcer(client, lambda: process.config)

    def period() -> float:
        return min(_LONGEST_PERIOD, process.config.load.sample_period)

    def tend() -> None:
        # In this order, so that a refusal ends only once the cluster has the corrected config.
        refused = process.config_refused()
        feed.tend(process.config)
        feed.config_refused = refused
        gauge_nodes(feed.cluster, client.clock.now())

    for watch in feed.watches:
        process.follow(watch)
    process.liveness.add("the watch on peaks has died", watch_peaks(client, feed.learn).start().alive)
    process.start()
    process.liveness.add("the leader election has died", leadership.start().alive)
    metrics.LEADER.set_function(leadership.held)
    process.repeat_in_background("tend", tend, lambda: _LONGEST_PERIOD)

    executor: Executor = (
        DryRunExecutor(journal, announcer)
        if dry_run
        else ClusterExecutor(client, leadership, journal, announcer)
    )
    replacements = MissingReplacements(client, journal, announcer)
    evictor = Evictor(client, feed, leadership, journal, announcer, executor, replacements)
    if not dry_run:
        signaller = Signaller(client, feed, leadership, evictor.asked_detours)
        process.repeat_in_background("signals", signaller.one_pass, period)
    elif lift_taints:
        process.repeat_in_background("signals", lambda: lift_abandoned_taints(client, feed), period)
    recorder = Recorder(client, leadership, lambda: evictor.latest_plan)
    process.repeat_in_background("incidents", recorder.one_pass, period)
    process.repeat_in_background("archive", recorder.write_pass, lambda: WRITE_PERIOD)
    process.repeat("evict", evictor.one_pass, period)
    recorder.conclude()
    leadership.stop()
