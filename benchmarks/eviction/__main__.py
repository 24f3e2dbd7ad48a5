"""Everything that a pass of `evict` computes, without its API calls."""

import statistics
import sys
import time

import click
from msgspec.structs import replace

from benchmarks.eviction.fleet import NOW, PODS_PER_NODE, SUSPECTS_PER_NODE, Fleet
from extender.policy.model.node import ZONE_LABEL
from extender.policy.relief.planner import Plan
from extender.policy.relief.review import review
from extender.policy.relief.signals import plan_signals

TARGET_SECONDS = 1.0
# By the label that pods spread over and whether they have opted in,
# with the pressure of the nodes that are not Hard.
# Where no pod can move, every heavy pod is searched for; the last case fails only the last check.
_CASES = {
    (None, False): {"plain pods with no opt-in, room elsewhere": 0.5, "the same, too little room": 0.85},
    (None, True): {"plain pods, room elsewhere": 0.5, "plain pods, no room anywhere": 0.95},
    (ZONE_LABEL, True): {"anti-affinity and spread, room elsewhere": 0.5},
    ("rack", True): {"anti-affinity and a spread that no node meets": 0.5},
}


@click.command()
@click.option("--nodes", type=click.IntRange(10), default=5000, show_default=True)
@click.option("--hard", type=click.IntRange(1), default=100, show_default=True)
@click.option("--runs", type=click.IntRange(1), default=5, show_default=True)
def main(nodes: int, hard: int, runs: int) -> None:
    if hard > nodes:
        raise click.BadParameter("must be at most --nodes", param_hint="--hard")
    print(
        f"{nodes} nodes, {nodes * PODS_PER_NODE} pods, {hard} Hard nodes "
        f"with {SUSPECTS_PER_NODE} heavy pods each; default config; target: {TARGET_SECONDS:g} s"
    )
    slowest = 0.0
    for (spread_over, opted_in), cases in _CASES.items():
        fleet = Fleet(nodes, hard, spread_over, opted_in)
        for name, pressure in cases.items():
            fleet.report(pressure)
            seconds, moves = zip(*(_one_pass(fleet) for _ in range(runs)), strict=True)
            slowest = max(slowest, *seconds)
            print(
                f"{name:<45} {moves[0]:>3} moves  "
                f"median {statistics.median(seconds):.2f} s  slowest {max(seconds):.2f} s",
                flush=True,
            )
    print("met" if slowest < TARGET_SECONDS else "MISSED")
    sys.exit(slowest >= TARGET_SECONDS)


def _one_pass(fleet: Fleet) -> tuple[float, int]:
    started = time.perf_counter()
    plan_signals(fleet.snapshot(), NOW)
    snapshot = fleet.snapshot()
    plan = Plan(replace(snapshot, ledger=review(snapshot, NOW).ledger), NOW)
    return time.perf_counter() - started, len(plan.moves)


main()
