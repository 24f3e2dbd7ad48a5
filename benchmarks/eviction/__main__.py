"""Everything that a pass of `evict` computes, without its API calls."""

import statistics
import sys
import time

import click
from msgspec.structs import replace

from benchmarks.eviction.fleet import NOW, PODS_PER_NODE, SUSPECTS_PER_NODE, Fleet
from extender.policy.eviction.outcomes import review
from extender.policy.eviction.planner import plan, plan_node
from extender.policy.eviction.signals import plan_signals
from extender.policy.eviction.snapshot import Snapshot

TARGET_SECONDS = 2.0


@click.command()
@click.option("--nodes", type=click.IntRange(10), default=5000, show_default=True)
@click.option("--hard", type=click.IntRange(1), default=100, show_default=True)
@click.option("--runs", type=click.IntRange(1), default=5, show_default=True)
def main(nodes: int, hard: int, runs: int) -> None:
    if hard > nodes:
        raise click.BadParameter("must be at most --nodes", param_hint="--hard")
    print(
        f"{nodes} nodes, {nodes * PODS_PER_NODE} pods, {hard} Hard nodes with {SUSPECTS_PER_NODE} heavy pods each; "
        f"default config; target: {TARGET_SECONDS:g} s"
    )
    slowest = 0.0
    for picky in (False, True):
        fleet = Fleet(nodes, hard, picky)
        for room, pressure in (("room elsewhere", 0.5), ("no room anywhere", 0.95)):
            fleet.report(pressure)
            seconds, victims = zip(*(_one_pass(fleet.snapshot) for _ in range(runs)), strict=True)
            slowest = max(slowest, *seconds)
            print(
                f"{'anti-affinity and spread' if picky else 'plain pods':<25} {room:<17} {victims[0]:>3} victims  "
                f"median {statistics.median(seconds):.2f} s  slowest {max(seconds):.2f} s",
                flush=True,
            )
    print("met" if slowest < TARGET_SECONDS else "MISSED")
    sys.exit(slowest >= TARGET_SECONDS)


def _one_pass(snapshot: Snapshot) -> tuple[float, int]:
    """With the second plan that each victim's node gets before the call."""
    started = time.perf_counter()
    plan_signals(snapshot, NOW)
    snapshot = replace(snapshot, ledger=review(snapshot, NOW).ledger)
    for node in plan(snapshot, NOW).nodes:
        if node.victims and (again := plan_node(snapshot, node.node, NOW)):
            snapshot = replace(snapshot, ledger=snapshot.ledger.record(again.intents))
    return time.perf_counter() - started, len(snapshot.ledger.evictions)


main()
