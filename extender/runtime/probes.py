"""Liveness, readiness, and the port that serves them with the metrics."""

import socket
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from extender.errors import ExtenderError
from extender.runtime.options import Address


class Checks:
    def __init__(self) -> None:
        self._checks: list[tuple[str, Callable[[], bool]]] = []

    def add(self, complaint: str, passes: Callable[[], bool]) -> None:
        self._checks.append((complaint, passes))

    def reply(self) -> tuple[str, int]:
        complaints = [complaint for complaint, passes in self._checks if not passes()]
        return ("\n".join(complaints) + "\n", 503) if complaints else ("ok\n", 200)


def listen(address: Address) -> socket.socket:
    """`[::]` is every address of both families, so that one manifest fits IPv4 and IPv6 clusters."""
    host, everywhere = address.host, address.host == "::"
    if everywhere and not socket.has_dualstack_ipv6():
        host, everywhere = "0.0.0.0", False
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, address.port), family=family, dualstack_ipv6=everywhere)
    except OSError as error:
        raise ExtenderError(f"cannot listen on {address}: {error.strerror}") from error


def serve_probes(address: Address, liveness: Checks, readiness: Checks) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path, content_type = self.path.partition("?")[0], "text/plain; charset=utf-8"
            if path == "/metrics":
                body, status, content_type = generate_latest(), 200, CONTENT_TYPE_LATEST
            else:
                checks = {"/healthz": liveness, "/readyz": readiness}.get(path)
                text, status = checks.reply() if checks else ("try /metrics, /healthz or /readyz\n", 404)
                body = text.encode()
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            """Probes come every few seconds and would drown the log."""

    server = ThreadingHTTPServer(address, Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listen(address)
    threading.Thread(target=server.serve_forever, name="probes", daemon=True).start()
