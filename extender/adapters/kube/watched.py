"""The ConfigMap that says when incidents were being recorded."""

import logging

import msgspec

from extender.adapters.kube.client import Client, ignoring
from extender.policy.incidents.watched import Watched

log = logging.getLogger(__name__)

WATCHED_NAME = "pressure-extender-watched"
_VERSION = "1"


def read_watched(client: Client) -> Watched:
    """One that is missing or damaged says that nothing was watched."""
    stored = client.get_or_none(f"{_config_maps(client)}/{WATCHED_NAME}")
    if stored is None:
        return Watched()
    data = stored.get("data") or {}
    try:
        if data.get("version") != _VERSION:
            raise ValueError(f"it is not of version {_VERSION}")
        return msgspec.json.decode(data.get("watched", ""), type=Watched)
    except (ValueError, RecursionError) as error:
        log.warning("going without the ConfigMap %s: %s", WATCHED_NAME, error)
        return Watched()


def write_watched(client: Client, watched: Watched) -> None:
    data = {"version": _VERSION, "watched": msgspec.json.encode(watched).decode()}
    body = {"metadata": {"name": WATCHED_NAME}, "data": data}
    with ignoring(404):
        client.patch(f"{_config_maps(client)}/{WATCHED_NAME}", body)
        return
    client.create_own(_config_maps(client), body)


def _config_maps(client: Client) -> str:
    return f"/api/v1/namespaces/{client.namespace}/configmaps"
