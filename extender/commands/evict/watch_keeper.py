"""Noting the time that is watched, and storing it for `incidents` and for the next leader."""

from extender.adapters.kube.client import Client
from extender.adapters.kube.watched import read_watched, write_watched
from extender.policy.cluster.cluster import Cluster
from extender.policy.incidents.watched import Watched

_WRITE_SECONDS = 60.0


class WatchKeeper:
    """For one term of the lead."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._watched: Watched | None = None
        self._stored: Watched | None = None
        self._written_at = 0.0

    def look(self, cluster: Cluster, now: float) -> None:
        if self._watched is None:
            self._watched = self._stored = read_watched(self._client)
        self._watched = self._watched.after_looking_at(cluster, now)
        if abs(now - self._written_at) >= _WRITE_SECONDS and self._watched != self._stored:
            if self._client.clock.is_steady():
                self._watched = self._watched.without_expired(now)
            self.store()
            self._written_at = now

    def store(self) -> None:
        if self._watched is not None and self._watched != self._stored:
            write_watched(self._client, self._watched)
            self._stored = self._watched
