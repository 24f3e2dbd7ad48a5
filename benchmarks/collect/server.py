"""Stands in for the API server and the sources: two cores cannot hold 150,000 real pods as well."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec

from benchmarks.collect.fleet import Fleet
from extender.adapters.kube.resource import PAGE_SIZE
from extender.sandbox.objects import timestamp

SHARDS = 10


class StandIn(ThreadingHTTPServer):
    def __init__(self, fleet: Fleet) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fleet = fleet
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.events: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.pods_reported: dict[str, int] = {}
        self.first_poll = 0.0
        self.last_first_write = 0.0

    def handle_error(self, request: Any, client_address: Any) -> None:
        """The connections of a `collect` that has been stopped break, as expected."""


@contextmanager
def serving(fleet: Fleet) -> Iterator[StandIn]:
    with StandIn(fleet) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: StandIn

    def do_GET(self) -> None:
        url, fleet = urlsplit(self.path), self.server.fleet
        params, last = dict(parse_qsl(url.query)), url.path.rpartition("/")[2]
        if "watch" in params:
            self._watch(last, float(params["timeoutSeconds"]))
        elif "/leases/" in url.path:
            self._send(b'{"metadata": {"resourceVersion": "1"}, "spec": {}}')
        elif last == "metrics":
            self._send(fleet.cadvisor(int(params["shard"]), SHARDS))
        elif "limit" in params:
            self._send(self._page(last, int(params.get("continue", 0))))
        else:
            self.server.first_poll = self.server.first_poll or time.monotonic()
            self._send(fleet.query(params["query"]) if last == "query" else fleet.metrics(last))

    def do_PUT(self) -> None:
        self._send(self._body())

    def do_PATCH(self) -> None:
        report = msgspec.json.decode(self._body())
        name = report["metadata"]["name"]
        if name not in self.server.pods_reported:
            self.server.last_first_write = time.monotonic()
        self.server.pods_reported[name] = len(report["status"]["pools"][0].get("pods", ()))
        report["metadata"] |= {"resourceVersion": "1", "creationTimestamp": timestamp(time.time())}
        self.server.events.put(msgspec.json.encode({"type": "MODIFIED", "object": report}) + b"\n")
        self._send(msgspec.json.encode(report))

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _page(self, plural: str, start: int) -> bytes:
        fleet, stop = self.server.fleet, start + PAGE_SIZE
        lister = {"nodes": fleet.node_objects, "pods": fleet.pod_objects}.get(plural)
        items = list(lister(start, stop)) if lister else []
        metadata = {"resourceVersion": "1", "continue": str(stop) if items else ""}
        return msgspec.json.encode({"metadata": metadata, "items": items})

    def _watch(self, plural: str, seconds: float) -> None:
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        events = self.server.events if plural == "nodepressures" else queue.SimpleQueue()
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            with suppress(queue.Empty):
                event = events.get(timeout=left)
                self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))
        self.wfile.write(b"0\r\n\r\n")

    def _body(self) -> bytes:
        return self.rfile.read(int(self.headers["Content-Length"]))

    def _send(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
