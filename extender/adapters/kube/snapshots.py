"""The eviction planner's snapshot, from the API server."""

from collections.abc import Mapping
from typing import Any

from extender.adapters.kube._autoscalers import HPAS, VPAS
from extender.adapters.kube.admission import NAMESPACES, PRIORITY_CLASSES, QUOTAS
from extender.adapters.kube.boosts import serves_resize
from extender.adapters.kube.client import Client, ignoring
from extender.adapters.kube.feed import BoardFeed, list_board
from extender.adapters.kube.ledger import StoredLedger, read_ledger
from extender.adapters.kube.volumes import CLAIMS, DRIVERS, VOLUMES, Claim
from extender.adapters.kube.watch import Watch
from extender.adapters.kube.workloads import CONTROLLERS, DISRUPTION_BUDGETS
from extender.policy.cluster.pod import OWN_PREFIX
from extender.policy.cluster.workload import CpuAutoscaler, Workload
from extender.policy.config import Config
from extender.policy.eviction.ledger import Action
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.eviction.successor import SECOND_SCHEDULER
from extender.policy.eviction.vacancies import moves_of


def list_snapshot(client: Client, config: Config) -> Snapshot:
    """The cluster as it is now, for commands that run once."""
    board, stored = list_board(client, config), read_ledger(client)
    namespaces = dict(NAMESPACES.list(client))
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
        cpu_autoscalers=_list_autoscalers(client),
        can_resize=serves_resize(client),
        opted_in_namespaces=_opted_in(namespaces, config),
        namespaces=namespaces,
    )


def _list_autoscalers(client: Client) -> dict[str, CpuAutoscaler] | None:
    with ignoring(403):
        client.get(HPAS.path(), {"limit": 1})
        return {each.workload: each for resource in (HPAS, VPAS) for each in resource.list(client)}
    return None


def _opts_in(config: Config) -> bool:
    return SECOND_SCHEDULER in config.eviction.scheduler_names


def _opted_in(namespaces: Mapping[str, Mapping[str, str]], config: Config) -> set[str]:
    label = f"{OWN_PREFIX}scheduler"
    return {
        name for name, labels in namespaces.items() if _opts_in(config) and labels.get(label) == "enabled"
    }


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
        # These need rights that an install has only if its config calls for them, so `tend` starts them.
        self._hpas, self._vpas = Watch(client, HPAS), Watch(client, VPAS)
        self._namespaces = Watch(client, NAMESPACES, quiet=True)
        self._can_resize = False
        self.config_refused = False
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

    def tend(self, config: Config) -> None:
        super().tend(config)
        boosts = any(Action.BOOST in each.config.eviction.actions for each in self.board.grouping.every)
        for watch, wanted in (
            (self._hpas, boosts),
            (self._vpas, boosts),
            (self._namespaces, _opts_in(config) or self.board.grouping.chooses_by_namespace_labels),
        ):
            if wanted and not watch.alive():
                watch.start()
        self.discover()

    def behind(self) -> list[str]:
        """The kinds of object whose copy cannot be trusted."""
        return [watch.name for watch in self.watches if not watch.current()]

    def take_snapshot(self, stored: StoredLedger) -> Snapshot:
        """A copy, so that the watches go on while it is planned on."""
        namespaces = dict(self._namespaces.items.copy().values()) if self._namespaces.current() else {}
        with self.lock:
            self.board.follow(self.board.moves._replace(boosts=moves_of(stored.ledger).boosts))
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
                cpu_autoscalers=self._autoscalers(),
                can_resize=self._can_resize,
                opted_in_namespaces=_opted_in(namespaces, self.board.config),
                namespaces=namespaces,
                config_refused=self.config_refused,
            )

    def _ask_the_server(self) -> None:
        self._can_resize = serves_resize(self._client)
        super()._ask_the_server()

    def _autoscalers(self) -> dict[str, CpuAutoscaler] | None:
        watches = self._hpas, self._vpas
        if self._hpas.withheld or not all(each.current() for each in watches):
            return None
        return {each.workload: each for watch in watches for each in watch.items.copy().values()}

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
