"""The eviction planner's snapshot, from the API server."""

from typing import Any

from extender.adapters.kube._admission import PRIORITY_CLASSES, QUOTAS
from extender.adapters.kube.client import Client
from extender.adapters.kube.feed import BoardFeed, list_board
from extender.adapters.kube.ledger import StoredLedger, read_ledger
from extender.adapters.kube.volumes import CLAIMS, DRIVERS, VOLUMES, Claim
from extender.adapters.kube.watch import Watch
from extender.adapters.kube.workloads import CONTROLLERS, DISRUPTION_BUDGETS
from extender.policy.cluster.workload import Workload
from extender.policy.config import Config
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.eviction.vacancies import moves_of


def list_snapshot(client: Client, config: Config) -> Snapshot:
    """The cluster as it is now, for commands that run once."""
    board, stored = list_board(client, config), read_ledger(client)
    board.follow(moves_of(stored.ledger))
    for name in board.unsettled():
        board.settle(name, client.clock.now())
    return Snapshot(
        board,
        stored.ledger,
        workloads={each.key: each for resource in CONTROLLERS.values() for each in resource.list(client)},
        disruption_budgets=list(DISRUPTION_BUDGETS.list(client)),
        claims=dict(CLAIMS.list(client)),
        volumes={each.name: each for each in VOLUMES.list(client)},
        paused=stored.paused,
        ledger_problem=stored.problem,
        quotas=list(QUOTAS.list(client)),
        priority_classes=set(PRIORITY_CLASSES.list(client)),
        drivers=dict(DRIVERS.list(client)),
    )


class SnapshotFeed(BoardFeed):
    def __init__(self, client: Client, config: Config) -> None:
        super().__init__(client, config)
        self._workloads: dict[str, Workload] = {}
        self._claims: dict[str, str] = {}
        self._budgets = Watch(client, DISRUPTION_BUDGETS)
        self._volumes = Watch(client, VOLUMES)
        self._drivers = Watch(client, DRIVERS)
        self._quotas = Watch(client, QUOTAS)
        self._priority_classes = Watch(client, PRIORITY_CLASSES)
        self.watches: tuple[Watch[Any], ...] = (
            *self.watches,
            *(Watch(client, resource, self._on_workload) for resource in CONTROLLERS.values()),
            Watch(client, CLAIMS, self._on_claim),
            self._budgets,
            self._volumes,
            self._drivers,
            self._quotas,
            self._priority_classes,
        )

    def behind(self) -> list[str]:
        """The kinds of object whose copy cannot be trusted."""
        return [watch.name for watch in self.watches if not watch.current()]

    def take_snapshot(self, stored: StoredLedger) -> Snapshot:
        """A copy, so that the watches go on while it is planned on."""
        with self.lock:
            return Snapshot(
                self.board.view(self._now()),
                stored.ledger,
                workloads=self._workloads.copy(),
                disruption_budgets=list(self._budgets.items.values()),
                claims=self._claims.copy(),
                volumes=self._volumes.items.copy(),
                paused=stored.paused,
                ledger_problem=stored.problem,
                quotas=list(self._quotas.items.values()),
                priority_classes=set(self._priority_classes.items),
                drivers=dict(self._drivers.items.copy().values()),
            )

    def _on_workload(self, old: Workload | None, new: Workload | None) -> None:
        with self.lock:
            if new:
                self._workloads[new.key] = new
            elif old:
                self._workloads.pop(old.key, None)  # OpenKruise's StatefulSet may share it

    def _on_claim(self, old: Claim | None, new: Claim | None) -> None:
        with self.lock:
            if new:
                self._claims[new.key] = new.volume
            elif old:
                del self._claims[old.key]
