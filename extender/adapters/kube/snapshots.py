"""The eviction planner's snapshot, from the API server."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from extender.adapters.kube.client import Client
from extender.adapters.kube.feed import BoardFeed, list_board
from extender.adapters.kube.ledger import StoredLedger, read_ledger
from extender.adapters.kube.volumes import CLAIMS, VOLUMES, Claim
from extender.adapters.kube.watch import Watch
from extender.adapters.kube.workloads import DISRUPTION_BUDGETS, WORKLOADS
from extender.policy.cluster.workload import Workload
from extender.policy.config import Config
from extender.policy.eviction.ledger import evicted_from
from extender.policy.eviction.snapshot import Snapshot


def list_snapshot(client: Client, config: Config) -> Snapshot:
    """The cluster as it is now, for commands that run once."""
    board, stored = list_board(client, config), read_ledger(client)
    board.evicted_from = evicted_from(stored.ledger)
    return Snapshot(
        board,
        stored.ledger,
        workloads={each.key: each for resource in WORKLOADS.values() for each in resource.list(client)},
        disruption_budgets=list(DISRUPTION_BUDGETS.list(client)),
        claims=dict(CLAIMS.list(client)),
        volumes={each.name: each for each in VOLUMES.list(client)},
        paused=stored.paused,
        ledger_problem=stored.problem,
    )


class SnapshotFeed(BoardFeed):
    def __init__(self, client: Client, config: Config) -> None:
        super().__init__(client, config)
        self._workloads: dict[str, Workload] = {}
        self._claims: dict[str, str] = {}
        self._budgets = Watch(client, DISRUPTION_BUDGETS)
        self._volumes = Watch(client, VOLUMES)
        self.watches: tuple[Watch[Any], ...] = (
            *self.watches,
            *(Watch(client, resource, self._on_workload) for resource in WORKLOADS.values()),
            Watch(client, CLAIMS, self._on_claim),
            self._budgets,
            self._volumes,
        )

    def behind(self) -> list[str]:
        """The kinds of object whose copy cannot be trusted."""
        return [watch.name for watch in self.watches if not watch.current()]

    @contextmanager
    def snapshot(self, stored: StoredLedger) -> Iterator[Snapshot]:
        """It holds still only inside the block, so make no API call there."""
        with self.lock:
            yield Snapshot(
                self.board,
                stored.ledger,
                workloads=self._workloads,
                disruption_budgets=list(self._budgets.items.values()),
                claims=self._claims,
                volumes=self._volumes.items,
                paused=stored.paused,
                ledger_problem=stored.problem,
            )

    def _on_workload(self, old: Workload | None, new: Workload | None) -> None:
        with self.lock:
            if new:
                self._workloads[new.key] = new
            elif old:
                del self._workloads[old.key]

    def _on_claim(self, old: Claim | None, new: Claim | None) -> None:
        with self.lock:
            if new:
                self._claims[new.key] = new.volume
            elif old:
                del self._claims[old.key]
