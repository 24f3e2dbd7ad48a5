"""Of the adapters."""

from collections.abc import Iterator
from contextlib import contextmanager

from extender.adapters.kube.ledger import StoredLedger
from extender.adapters.kube.snapshots import SnapshotFeed
from extender.policy.eviction.snapshot import Snapshot


@contextmanager
def snapshot(self: SnapshotFeed, stored: StoredLedger) -> Iterator[Snapshot]:
    yield self.take_snapshot(stored)
