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
from importlib.util import find_spec
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import urllib3
from urllib3.util import Url, parse_url

from extender.adapters.kube._kubeconfig import Cluster
from extender.adapters.kube.credentials import Credential, basic, file_or_data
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


class Address(NamedTuple):
    """A URL with its login kept apart, so that the URL can be printed."""

    url: Url
    login: tuple[str, str] | None

    def __repr__(self) -> str:
        return self.url.url.rstrip("/")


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
    return _parse_address("server", cluster.server, ("https", "http"))


def proxy_of(cluster: Cluster) -> Address | None:
    schemes, server = ("http", "https", "socks5", "socks5h"), server_of(cluster).url
    if cluster.proxy_url:
        return _parse_address("proxy-url", cluster.proxy_url, schemes)
    variable = f"{server.scheme}_proxy".upper()
    if not _from_environment(variable) or _bypasses_proxy(server):
        return None
    return _parse_address(variable, _from_environment(variable), schemes)


def open_pool(cluster: Cluster, credential: Credential) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": _KEPT_CONNECTIONS, "socket_options": _SOCKET_OPTIONS}
    if server_of(cluster).url.scheme == "https":
        options |= _tls_options(cluster, credential)
    proxy = proxy_of(cluster)
    pool = _proxy_pool(proxy, options) if proxy else urllib3.PoolManager(**options)
    # Or `clear` would leave idle connections open until the next full garbage collection.
    pool.pools.dispose_func = lambda connections: connections.close()
    return pool


def _parse_address(name: str, text: str, schemes: tuple[str, ...]) -> Address:
    with suppress(ValueError):
        url = parse_url(text if "://" in text else f"http://{text}")
        # A later @ means that a / ? or # has cut a password in two.
        if url.scheme in schemes and url.host and "@" not in f"{url.request_uri}{url.fragment}":
            username, _, password = (url.auth or "").partition(":")
            login = (unquote(username), unquote(password)) if url.auth else None
            return Address(url._replace(auth=None, query=None, fragment=None), login)
    raise ExtenderError(f"the {name} is not a valid URL with one of the schemes {', '.join(schemes)}")


def _from_environment(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _bypasses_proxy(server: Url) -> bool:
    """Applies NO_PROXY as Go does. Python's rules know no CIDRs, and send loopback to the proxy."""
    host, port = (server.host or "").strip("[]"), server.port or (443 if server.scheme == "https" else 80)
    entries = [entry.strip() for entry in _from_environment("NO_PROXY").lower().split(",")]
    return host == "localhost" or any(
        _covers(entry.removesuffix(f":{port}").strip("[]"), host)
        for entry in ("127.0.0.0/8", "::1", *entries)
    )


def _covers(entry: str, host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    return entry in ("*", host) or (bool(entry) and host.endswith("." + entry.lstrip("*.")))


def _proxy_pool(proxy: Address, options: dict[str, Any]) -> urllib3.PoolManager:
    if proxy.url.scheme in ("http", "https"):
        headers = {"Proxy-Authorization": basic(*proxy.login)} if proxy.login else {}
        return urllib3.ProxyManager(proxy.url.url, proxy_headers=headers, **options)
    if not find_spec("socks"):
        raise ExtenderError(f"the proxy {proxy} needs PySocks: pip install PySocks")
    from urllib3.contrib.socks import SOCKSProxyManager

    username, password = proxy.login or (None, None)
    # With the h, the proxy looks names up, as it does for kubectl.
    return SOCKSProxyManager(proxy.url._replace(scheme="socks5h").url, username, password, **options)


def _tls_options(cluster: Cluster, credential: Credential) -> dict[str, Any]:
    context = _context_that_trusts(cluster)
    if credential.certificate:
        _load_client_certificate(context, credential)
    if cluster.insecure_skip_tls_verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
    return {
        "ssl_context": context,
        "cert_reqs": context.verify_mode,
        "server_hostname": cluster.tls_server_name or None,
        # Read again for each connection, so that a rotated authority is trusted.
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
