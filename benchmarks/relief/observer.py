"""What the Kubernetes API shows of a case: moves, reports and Events."""

import time
from dataclasses import dataclass

from tests.support.two_nodes import PODS_PATH, REPORTS_PATH, TwoNodes


@dataclass
class Move:
    workload: str
    at: float
    source: str
    destination: str | None = None  # until the replacement is bound


class Observer:
    """Sees pods leave for itself, and does not take the product's word for it."""

    def __init__(self, cluster: TwoNodes) -> None:
        self.moves: list[Move] = []
        self.reports: list[dict] = []  # each version of each NodePressure, with `seenAt`
        self._client = cluster.client
        self._latest: dict[str, dict] = {}
        self._placed = self._placed_pods()

    def look(self) -> None:
        now, placed = time.time(), self._placed_pods()
        for uid, (workload, node) in self._placed.items():
            if uid not in placed:
                self.moves.append(Move(workload, now, node))
        for uid, (workload, node) in placed.items():
            if uid not in self._placed:
                self._landed(workload, node)
        self._placed = placed
        for report in self._client.get(REPORTS_PATH)["items"]:
            name = report["metadata"]["name"]
            if report["status"] != self._latest.get(name):
                self._latest[name] = report["status"]
                self.reports.append({"seenAt": now, "node": name, "status": report["status"]})

    def all_normal(self) -> bool:
        return all(status["level"] == "Normal" for status in self._latest.values())

    def events(self) -> list[dict]:
        """The product's, oldest first."""
        events = self._client.get("/api/v1/events", {"fieldSelector": "source=pressure-extender"})["items"]
        return sorted(events, key=lambda each: each["firstTimestamp"])

    def _landed(self, workload: str, node: str) -> None:
        for move in self.moves:
            if move.workload == workload and move.destination is None:
                move.destination = node

    def _placed_pods(self) -> dict[str, tuple[str, str]]:
        return {
            pod["metadata"]["uid"]: (pod["metadata"]["labels"]["app"], pod["spec"]["nodeName"])
            for pod in self._client.get(PODS_PATH)["items"]
            if pod["spec"].get("nodeName") and "deletionTimestamp" not in pod["metadata"]
        }
