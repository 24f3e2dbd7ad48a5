"""PressureIncident objects."""

from typing import Any

import msgspec

from extender.adapters.kube.client import APPLY_PATCH, Client
from extender.adapters.kube.events import COMPONENT
from extender.adapters.kube.reports import API_VERSION
from extender.adapters.kube.resource import Metadata, Resource, Wire
from extender.errors import ApiError
from extender.policy.incidents.record import Incident
from extender.policy.words import age


class _PressureIncident(Wire):
    metadata: Metadata
    status: Incident


INCIDENTS: Resource[Incident] = Resource(
    f"/apis/{API_VERSION}", "pressureincidents", _PressureIncident, lambda wire, _: wire.status
)


def read_incidents(client: Client) -> list[Incident]:
    """In order of time."""
    return sorted(INCIDENTS.list(client), key=lambda each: (each.start, each.node))


def recall_incidents(client: Client) -> list[Incident] | None:
    """For commands that can do without: None if there is no CRD, or no right to read."""
    try:
        return read_incidents(client)
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return None


def write_incident(client: Client, incident: Incident) -> None:
    """Safe to repeat, and it leaves other people's labels alone."""
    body = {
        "apiVersion": API_VERSION,
        "kind": "PressureIncident",
        "metadata": {"name": incident.name},
        # A column of `kubectl get` cannot subtract.
        "status": _storable(msgspec.to_builtins(incident)) | {"lasted": age(incident.seconds)},
    }
    params = {"fieldManager": COMPONENT, "force": "true"}
    client.request("PATCH", INCIDENTS.path(incident.name), body, params=params, content_type=APPLY_PATCH)


def _storable(value: Any) -> Any:
    """The API server reads an apply as YAML, which has no control codes. A webhook's refusal may."""
    if isinstance(value, dict):
        return {key: _storable(each) for key, each in value.items() if each is not None}
    if isinstance(value, str):
        return value if value.isprintable() else repr(value)[1:-1]
    return list(map(_storable, value)) if isinstance(value, list | tuple) else value
