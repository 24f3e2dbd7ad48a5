"""Helm's records of a release.

When a hook refuses a rollback or an uninstall, Helm leaves the release under way for good, and refuses to
upgrade it. That would also block the upgrade that stops eviction.
"""

import base64
import gzip
import json
from typing import Any

from extender.adapters.kube.client import Client

# A rollback runs the hooks of an older revision, and an uninstall may run those of a failed later one.
# The hook's role must name each record, so the chart has this too.
NEARBY_REVISIONS = 100


def call_off(client: Client, release: str, revision: int) -> None:
    """Make it as it was before the rollback or the uninstall that is under way, if one is."""
    paths = (
        f"/api/v1/namespaces/{client.namespace}/secrets/sh.helm.release.v1.{release}.v{each}"
        for each in reversed(range(max(1, revision - NEARBY_REVISIONS), revision + NEARBY_REVISIONS))
    )
    records = [(path, found) for path in paths if (found := client.get_or_none(path))]
    statuses = [each["metadata"]["labels"]["status"] for _, each in records]
    if statuses[:1] == ["pending-rollback"]:
        client.delete(records[0][0])
    elif statuses[:1] == ["uninstalling"]:
        client.patch(
            records[0][0], _with_status(records[0][1], "failed" if "deployed" in statuses else "deployed")
        )


def _with_status(record: Any, status: str) -> dict[str, Any]:
    """Helm encodes the release once, and the Secret again."""
    release = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(record["data"]["release"]))))
    release["info"] |= {"status": status, "description": "The guard refused an uninstall"}
    release["info"].pop("deleted", None)
    text = base64.b64encode(gzip.compress(json.dumps(release).encode())).decode()
    return {"metadata": {"labels": {"status": status}}, "stringData": {"release": text}}
