"""Keeping the nodes' condition and taint as they should be."""

import logging
import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from extender.adapters.kube.actions import ADAPTERS, end_all
from extender.adapters.kube.actions.adapter import Marked
from extender.adapters.kube.client import Client
from extender.adapters.kube.leadership import Leadership
from extender.adapters.kube.leases import LEASE_NAME, is_held
from extender.adapters.kube.ledger import read_ledger
from extender.adapters.kube.node_signals import remove_conditions, set_condition, set_taint
from extender.adapters.kube.snapshots import SnapshotFeed
from extender.commands.evict import metrics
from extender.errors import ApiError
from extender.policy.model.node import Taint
from extender.policy.model.report import UNKNOWN_AFTER
from extender.policy.relief.actions import ON_NODES
from extender.policy.relief.ledger import Ledger
from extender.policy.relief.signals import CONDITION_TYPE, DETOUR_TAINT, our_taints, plan_signals
from extender.policy.relief.snapshot import AskedDetours

log = logging.getLogger(__name__)

# Writes that do not fit wait for the next pass, so that a pause is never stuck behind thousands of them.
_PASS_SECONDS = 1.0


class Signaller:
    def __init__(
        self,
        client: Client,
        feed: SnapshotFeed,
        leadership: Leadership,
        asked_detours: Callable[[], AskedDetours | None],
    ) -> None:
        self._client = client
        self._feed = feed
        self._leadership = leadership
        self._asked_detours = asked_detours
        self._started = time.monotonic()

    def one_pass(self) -> None:
        has_listed = (
            self._feed.nodes.current() and self._feed.pods.synced.is_set() and self._has_tried_reports()
        )
        if not (self._leadership.held() and has_listed):
            metrics.TAINTED.set(0)
            return
        writes, deadline = self._due(), time.monotonic() + _PASS_SECONDS
        failures = []
        for write in writes:
            if not self._leadership.held() or time.monotonic() > deadline:
                break
            try:
                write()
            except ApiError as error:  # one node must not hold up the others
                failures.append(error)
        if failures:
            raise failures[0]

    def _has_tried_reports(self) -> bool:
        """If they cannot be listed at all, every node is unknown in the end, and loses its taint."""
        return self._feed.reports.synced.is_set() or time.monotonic() - self._started > UNKNOWN_AFTER

    def _due(self) -> list[Callable[[], None]]:
        """Taints are lifted before others are added, so that the cap holds throughout."""
        snapshot = self._feed.take_snapshot(read_ledger(self._client))
        signals = plan_signals(replace(snapshot, detours=self._asked_detours()), self._client.clock.now())
        nodes = {name: state.node for name, state in snapshot.cluster.nodes.items() if state.node}
        metrics.TAINTED.set(len(signals.taints))
        wrong = [name for name, node in nodes.items() if our_taints(node) != signals.taints_of(name)]
        return [
            *(
                partial(self._set_taint, name, *signals.taints_of(name))
                for name in sorted(wrong, key=signals.taints.__contains__)
            ),
            *(
                partial(set_condition, self._client, nodes[name], each)
                for name, each in signals.conditions.items()
            ),
            *(partial(remove_conditions, self._client, name, [CONDITION_TYPE]) for name in signals.released),
        ]

    def _set_taint(self, name: str, taint: Taint | None = None, *more: Taint) -> None:
        if set_taint(self._client, name, taint, *more):
            kind = "a detour" if taint == DETOUR_TAINT else taint and taint.effect
            log.info("%s %s", f"tainted ({kind})" if taint else "lifted the taint of", name)


def lift_abandoned_taints(client: Client, feed: SnapshotFeed) -> None:
    """Lifts the taints and shields that an `evict` has left, now that only a dry run has taken its place."""
    marked = [node for node in feed.nodes.items.copy().values() if our_taints(node) or node.shield]
    if not marked or is_held(client, LEASE_NAME):
        return
    for action in ON_NODES:
        end_all(client, ADAPTERS[action.name].leftovers(Marked(client, Ledger())))
    for node in marked:
        set_taint(client, node.name, None)
        log.info("lifted the taint of %s", node.name)
