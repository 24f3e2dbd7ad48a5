"""What the Kubernetes API shows of a case: what happens to its pods, reports and Events."""

import json
import time
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from tests.support.two_nodes import PODS_PATH, REPORTS_PATH, WORKLOAD_PATHS, TwoNodes


@dataclass
class Move:
    workload: str
    at: float  # when the old pod began to end
    source: str
    destination: str | None = None  # until the replacement is bound


@dataclass
class Resize:
    workload: str
    at: float
    before: str
    after: str
    applied_at: float | None = None  # by the kubelet


class Sighting(NamedTuple):
    workload: str
    at: float


class _Pod(NamedTuple):
    workload: str
    node: str
    ready: bool
    restarts: int
    request: str
    applied_request: str | None


def is_ready(pod: dict) -> bool:
    conditions = pod["status"].get("conditions", ())
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


class Observer:
    """Sees what happens for itself, and does not take the product's word for it."""

    def __init__(self, cluster: TwoNodes) -> None:
        self.moves: list[Move] = []
        self.resizes: list[Resize] = []
        self.rollouts: list[Sighting] = []  # each change of a pod template, so an undo too
        self.restarts: list[Sighting] = []
        self.failed_probes: list[Sighting] = []  # a pod that was not ending became unready
        self.ready: list[tuple[float, Counter[str]]] = []  # each workload's Ready pods, at each look
        self.reports: list[dict] = []  # each version of each NodePressure, with `seenAt`
        self._client = cluster.client
        self._latest: dict[str, dict] = {}
        self._placed, self._templates = self._placed_pods(), self._pod_templates()
        self._early: dict[str, _Pod] = {}  # replacements that came before the old pod left
        self._last_resize: dict[str, Resize] = {}

    def look(self) -> None:
        since = self._version
        now, placed, templates = time.time(), self._placed_pods(), self._pod_templates()
        if self._placed.keys() - placed.keys():
            self._note_last_moments(placed, since, now)
        self.rollouts += [
            Sighting(name, now) for name in templates if templates[name] != self._templates[name]
        ]
        self._note_moves(placed, now)
        for uid in placed.keys() & self._placed.keys():
            self._note_changes(uid, placed[uid], now)
        self.ready.append((now, Counter(pod.workload for pod in placed.values() if pod.ready)))
        self._placed, self._templates = placed, templates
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

    def _note_moves(self, placed: dict[str, _Pod], now: float) -> None:
        for uid, pod in self._placed.items():
            if uid not in placed and not self._early.pop(uid, None):  # an undone surge moves nothing
                self.moves.append(Move(pod.workload, now, pod.node))
        self._early |= {uid: pod for uid, pod in placed.items() if uid not in self._placed}
        for move in self.moves:
            uid = next((uid for uid, pod in self._early.items() if pod.workload == move.workload), None)
            if uid and move.destination is None:
                move.destination = self._early.pop(uid).node

    def _note_last_moments(self, placed: dict[str, _Pod], since: str, now: float) -> None:
        """A pod may fail its probe and be evicted between two looks."""
        params = {"watch": "1", "resourceVersion": since, "timeoutSeconds": "1"}
        with self._client.stream(PODS_PATH, params, silence=5) as chunks:
            versions = [json.loads(line)["object"] for line in b"".join(chunks).splitlines()]
        last = {each["metadata"]["uid"]: each for each in versions if _is_placed(each)}
        for uid in last.keys() & self._placed.keys() - placed.keys():
            self._note_changes(uid, _read(last[uid]), now)

    def _note_changes(self, uid: str, pod: _Pod, now: float) -> None:
        before = self._placed[uid]
        if pod.restarts > before.restarts:
            self.restarts.append(Sighting(pod.workload, now))
        if before.ready and not pod.ready:
            self.failed_probes.append(Sighting(pod.workload, now))
        if pod.request != before.request:
            self._last_resize[uid] = Resize(pod.workload, now, before.request, pod.request)
            self.resizes.append(self._last_resize[uid])
        if (resize := self._last_resize.get(uid)) and pod.applied_request == resize.after:
            resize.applied_at = resize.applied_at or now

    def _pod_templates(self) -> dict[str, dict]:
        deployments = self._client.get(WORKLOAD_PATHS["Deployment"])["items"]
        return {each["metadata"]["name"]: each["spec"]["template"] for each in deployments}

    def _placed_pods(self) -> dict[str, _Pod]:
        listed = self._client.get(PODS_PATH)
        self._version = listed["metadata"]["resourceVersion"]
        return {pod["metadata"]["uid"]: _read(pod) for pod in listed["items"] if _is_placed(pod)}


def _is_placed(pod: dict) -> bool:
    return bool(pod["spec"].get("nodeName")) and "deletionTimestamp" not in pod["metadata"]


def _read(pod: dict) -> _Pod:
    [container], [status] = pod["spec"]["containers"], pod["status"].get("containerStatuses", [{}])
    return _Pod(
        workload=pod["metadata"]["labels"]["app"],
        node=pod["spec"]["nodeName"],
        ready=is_ready(pod),
        restarts=status.get("restartCount", 0),
        request=container["resources"]["requests"]["cpu"],
        applied_request=status.get("resources", {}).get("requests", {}).get("cpu"),
    )
