"""Filling the real API server through its etcd, which takes seconds where its API would take minutes."""

from base64 import b64decode, b64encode
from typing import Any

import urllib3

from benchmarks.scheduler.templates import ETCD_KEYS, Templates, stamp
from extender.sandbox.control_plane import ControlPlane

_MOST_PUTS = 100


class EtcdCluster:
    def __init__(self, plane: ControlPlane, nodes: int) -> None:
        self._url = f"{plane.etcd_url}/v3/kv"
        self.templates = Templates(plane.client, nodes)
        self._originals = {}
        for kind, key in ETCD_KEYS.items():
            removed = self._call("deleterange", {"key": _text(key.encode()), "prev_kv": True})
            self._originals[kind] = b64decode(removed["prev_kvs"][0]["value"])

    def write(self, kind: str, indices: range) -> None:
        for start in range(0, len(indices), _MOST_PUTS):
            self._call("txn", {"success": [self._put(kind, index) for index in indices[start:][:_MOST_PUTS]]})

    def _put(self, kind: str, index: int) -> dict[str, Any]:
        replacements = self.templates.replacements(kind, index)
        key, value = stamp(ETCD_KEYS[kind].encode(), replacements), stamp(self._originals[kind], replacements)
        return {"request_put": {"key": _text(key), "value": _text(value)}}

    def _call(self, verb: str, body: object) -> Any:
        response = urllib3.request("POST", f"{self._url}/{verb}", json=body, timeout=120)
        if response.status != 200:
            raise RuntimeError(f"etcd refused {verb}: {response.data[:200]!r}")
        return response.json()


def _text(value: bytes) -> str:
    return b64encode(value).decode()
