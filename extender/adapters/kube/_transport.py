"""Connections to a cluster: opening them by kubectl's rules for TLS and proxies, and noticing dead ones."""

import os
import select
import socket
import ssl
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import urllib3

from extender.adapters.kube._kubeconfig import Cluster
from extender.adapters.kube.credentials import Credential, file_or_data
from extender.adapters.proxies import (
    PROXY_SCHEMES,
    Address,
    parse_address,
    pool_through,
    proxy_from_environment,
)
from extender.adapters.tls import ContextPerConnection
from extender.errors import ExtenderError

_KEPT_CONNECTIONS = 16
# A watch that has caught up rests, so that the next events are handled together. Waking for each one costs
# three times as much.
_REST_SECONDS = 0.025
_LONGEST_BUFFERED_READ = 0.0003  # a read that takes longer has waited for the server
# The kernel gives up on a peer that has acknowledged nothing for 19 s.
_PROBES = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 3, "TCP_KEEPCNT": 3}
_SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), value)
        for name, value in _PROBES.items()
        if hasattr(socket, name)
    ),
]


class Streams:
    """The sockets of the open watches.

    Behind a proxy that answers the kernel's probes, a dead watch looks like a quiet one.

    So a call that times out puts all open watches in doubt. They are closed only when the server answers
    again, as opening them anew would add to the load of one that is merely slow.
    """

    def __init__(self) -> None:
        self._doubted: dict[socket.socket, bool] = {}
        self._lock = threading.Lock()

    @contextmanager
    def tracking(self, connection: socket.socket) -> Iterator[None]:
        with self._lock:
            self._doubted[connection] = False
        try:
            yield
        finally:
            with self._lock:
                self._doubted.pop(connection, None)

    def doubt(self) -> None:
        with self._lock:
            self._doubted = dict.fromkeys(self._doubted, True)

    def close_doubted(self) -> None:
        with self._lock:
            for connection in [known for known, doubted in self._doubted.items() if doubted]:
                del self._doubted[connection]
                with suppress(OSError):  # below TLS, whose state belongs to the thread that is reading
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)


def in_batches(chunks: Iterator[bytes], connection: socket.socket) -> Iterator[bytes]:
    """Passes a watch's chunks on. It rests after one that it had to wait for, unless more have arrived."""
    arrivals, asked_at = select.poll(), time.monotonic()
    arrivals.register(connection, select.POLLIN)
    for chunk in chunks:
        has_waited = time.monotonic() - asked_at > _LONGEST_BUFFERED_READ
        yield chunk
        if has_waited and not arrivals.poll(0):
            time.sleep(_REST_SECONDS)
        asked_at = time.monotonic()


def server_of(cluster: Cluster) -> Address:
    return parse_address("server", cluster.server, ("https", "http"))


def proxy_of(cluster: Cluster) -> Address | None:
    if cluster.proxy_url:
        return parse_address("proxy-url", cluster.proxy_url, PROXY_SCHEMES)
    return proxy_from_environment(server_of(cluster).url)


def open_pool(cluster: Cluster, credential: Credential) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": _KEPT_CONNECTIONS, "socket_options": _SOCKET_OPTIONS}
    if server_of(cluster).url.scheme == "https":
        options |= _tls_options(cluster, credential)
    pool = pool_through(proxy_of(cluster), **options)
    # Or `clear` would leave idle connections open until the next full garbage collection.
    pool.pools.dispose_func = lambda connections: connections.close()
    return pool


def _tls_options(cluster: Cluster, credential: Credential) -> dict[str, Any]:
    def make_context() -> ssl.SSLContext:
        context = _context_that_trusts(cluster)
        if credential.certificate:
            _load_client_certificate(context, credential)
        if cluster.insecure_skip_tls_verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    if cluster.insecure_skip_tls_verify:
        warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
    return {
        "ssl_context": ContextPerConnection(make_context),
        "cert_reqs": ssl.CERT_NONE if cluster.insecure_skip_tls_verify else ssl.CERT_REQUIRED,
        "server_hostname": cluster.tls_server_name or None,
        # An HTTPS proxy is checked against these.
        "ca_certs": None if cluster.certificate_authority_data else cluster.certificate_authority or None,
    }


def _context_that_trusts(cluster: Cluster) -> ssl.SSLContext:
    name = "certificate-authority"
    authority = file_or_data(name, cluster.certificate_authority, cluster.certificate_authority_data)
    # Not the default context: from Python 3.13 it is strict, and refuses the authorities of older clusters.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # Go trusts an intermediate without its root
    context.hostname_checks_common_name = False
    try:
        if authority:
            context.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
        elif cluster.certificate_authority:
            raise ExtenderError(f"the {name} is empty")
        else:
            context.load_default_certs()
    except (ssl.SSLError, ValueError):
        raise ExtenderError(f"the {name} holds no PEM certificate") from None
    return context


def _load_client_certificate(context: ssl.SSLContext, credential: Credential) -> None:
    """`ssl` takes a key only from a file, and our root file system may be read-only."""
    try:
        with tempfile.TemporaryDirectory(
            dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        ) as folder:
            path = Path(folder, "client.pem")
            path.write_bytes(credential.certificate + b"\n" + credential.key)
            context.load_cert_chain(path, password="")  # or OpenSSL would ask for one
    except ssl.SSLError:
        raise ExtenderError("the client certificate and key are not a pair in unencrypted PEM") from None
    except OSError as error:
        raise ExtenderError(f"cannot load the client certificate: {error}") from None
