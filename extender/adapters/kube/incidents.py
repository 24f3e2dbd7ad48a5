"""PressureIncident objects."""

from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from extender.adapters.kube.client import APPLY_PATCH, Client, ignoring
from extender.adapters.kube.events import COMPONENT
from extender.adapters.kube.reports import API_VERSION
from extender.adapters.kube.resource import ApiStruct, Metadata, Resource
from extender.policy.incidents.record import Incident
from extender.policy.model.pod import OWN_PREFIX
from extender.policy.words import age

_BACKLOG_KEY = f"{OWN_PREFIX}backlog"
# A write that is dated further ahead was made while the clock was wrong.
_MOST_SKEW = 3600.0


class Backlog(msgspec.Struct, frozen=True, order=True):
    """How many incidents had yet to be stored for the first time, as of one write."""

    at: float = 0.0
    incidents: int = 0


class StoredRecord(NamedTuple):
    incidents: list[Incident]  # in order of time
    backlog: Backlog  # as of the last write


class _Metadata(Metadata):
    annotations: dict[str, str] | None = None


class _PressureIncident(ApiStruct):
    metadata: _Metadata
    status: Incident


def _to_incident(stored: _PressureIncident, now: float) -> tuple[Incident, Backlog]:
    incident = stored.status.with_roles_apart()  # 0.3.0 stored a cause that starved among the sufferers too
    with suppress(msgspec.DecodeError):  # an earlier release wrote none
        backlog = msgspec.json.decode((stored.metadata.annotations or {}).get(_BACKLOG_KEY, ""), type=Backlog)
        if backlog.at <= now + _MOST_SKEW:
            return incident, backlog
    return incident, Backlog()


_WITH_BACKLOG = Resource(f"/apis/{API_VERSION}", "pressureincidents", _PressureIncident, _to_incident)
INCIDENTS: Resource[Incident] = _WITH_BACKLOG.narrowed(lambda found: found[0])


def read_record(client: Client) -> StoredRecord:
    found = list(_WITH_BACKLOG.list(client))
    return StoredRecord(
        sorted((incident for incident, _ in found), key=lambda incident: (incident.start, incident.node)),
        max((backlog for _, backlog in found), default=Backlog()),
    )


def read_incidents(client: Client) -> list[Incident]:
    """Returns them in order of time."""
    return read_record(client).incidents


def recall_incidents(client: Client) -> list[Incident] | None:
    """Returns None if the CRD is missing or we may not read it, for commands that can do without them."""
    with ignoring(403, 404):
        return read_incidents(client)
    return None


def write_incident(client: Client, incident: Incident, backlog: int = 0) -> None:
    """Creates or updates it, and leaves other people's labels alone. `backlog` more are not stored yet."""
    note = msgspec.json.encode(Backlog(client.clock.now(), backlog)).decode()
    body = {
        "apiVersion": API_VERSION,
        "kind": "PressureIncident",
        "metadata": {"name": incident.name, "annotations": {_BACKLOG_KEY: note}},
        # A column of `kubectl get` cannot subtract.
        "status": _storable(msgspec.to_builtins(incident)) | {"lasted": age(incident.seconds)},
    }
    params = {"fieldManager": COMPONENT, "force": "true"}
    client.request("PATCH", INCIDENTS.path(incident.name), body, params=params, content_type=APPLY_PATCH)


def _storable(value: Any) -> Any:
    """Drops nulls and escapes control codes, which a webhook's refusal may hold and an apply may not."""
    if isinstance(value, dict):
        return {key: _storable(item) for key, item in value.items() if item is not None}
    if isinstance(value, str):
        return value if value.isprintable() else repr(value)[1:-1]
    return list(map(_storable, value)) if isinstance(value, list | tuple) else value
