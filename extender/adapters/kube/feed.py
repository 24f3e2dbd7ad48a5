"""Filling a LoadBoard from the API server."""

import math
import threading
import time
from contextlib import suppress
from typing import Any

from extender.adapters.kube.client import Client, ignoring
from extender.adapters.kube.ledger import read_ledger
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.peaks import read_peaks
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.reports import REPORTS
from extender.adapters.kube.version import server_version
from extender.adapters.kube.watch import Watch
from extender.errors import ApiError
from extender.policy.cluster.node import Node
from extender.policy.cluster.pod import Pod
from extender.policy.cluster.report import Report
from extender.policy.config import Config
from extender.policy.eviction.vacancies import moves_of
from extender.policy.state.board import LoadBoard
from extender.policy.state.peaks import Peaks

_DISCOVERY_SECONDS = 300.0  # a cluster is upgraded under us


def list_board(client: Client, config: Config) -> LoadBoard:
    """The cluster as it is now, for commands that run once."""
    board = LoadBoard(config)
    board.learn(read_peaks(client))
    with suppress(ApiError):  # the lists will tell
        board.scheduler_version = server_version(client)
    for report in REPORTS.list(client):
        board.set_report(report, client.clock.now())
    for node in NODES.list(client):
        board.set_node(node, client.clock.now())
    for pod in PODS.list(client):
        board.set_pod(pod, client.clock.now())
    follow_ledger(client, board)
    for name in board.unsettled():
        board.settle(name, client.clock.now())
    return board


def follow_ledger(client: Client, board: LoadBoard) -> None:
    """Without it, a boost would pass for the pod's own request."""
    with ignoring(403):
        board.follow(moves_of(read_ledger(client).ledger))


class BoardFeed:
    """Start the `watches`, call `tend` every second or so, and hold `lock` while using `board`."""

    def __init__(self, client: Client, config: Config) -> None:
        self.board = LoadBoard(config)
        self.lock = threading.Lock()
        self.nodes = Watch(client, NODES, self._on_node)
        self.reports = Watch(client, REPORTS, self._on_report)
        self.pods = Watch(client, PODS, self._on_pod)
        self.watches: tuple[Watch[Any], ...] = (self.nodes, self.reports, self.pods)
        self._client, self._now, self._discovered_at = client, client.clock.now, -math.inf

    def filled(self) -> bool:
        return all(watch.synced.is_set() for watch in self.watches)

    def tend(self, config: Config) -> None:
        with self.lock:
            self.board.configure(config, self._now())
            self.board.expire(self._now())
            unsettled = self.board.unsettled()
        for name in unsettled:
            with self.lock:  # node by node, so that no scheduling call waits for all of them
                self.board.settle(name, self._now())

    def discover(self) -> None:
        """Call it often, from a thread that may wait. It asks the API server only now and then."""
        if time.monotonic() - self._discovered_at > _DISCOVERY_SECONDS:
            with suppress(ApiError):  # the watches will tell
                self._ask_the_server()
                self._discovered_at = time.monotonic()

    def learn(self, peaks: Peaks) -> None:
        with self.lock:
            self.board.learn(peaks)

    def _ask_the_server(self) -> None:
        self.board.scheduler_version = server_version(self._client)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        with self.lock:
            if new:
                self.board.set_node(new, self._now())
            elif old:
                self.board.drop_node(old.name, self._now())

    def _on_report(self, old: Report | None, new: Report | None) -> None:
        with self.lock:
            if new:
                self.board.set_report(new, self._now())
            elif old:
                self.board.drop_report(old.node, self._now())

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        with self.lock:
            if old and (new is None or new.uid != old.uid):
                self.board.drop_pod(old)
            if new:
                self.board.set_pod(new, self._now())
