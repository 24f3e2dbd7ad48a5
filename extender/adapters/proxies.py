"""Choosing a proxy by the rules of Go, and so of kubectl, and connecting through it."""

import os
from contextlib import suppress
from importlib.util import find_spec
from ipaddress import ip_address, ip_network
from typing import Any, NamedTuple
from urllib.parse import unquote

import urllib3
from urllib3.util import Url, parse_url

from extender.adapters.kube.credentials import basic
from extender.errors import ExtenderError

PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


class Address(NamedTuple):
    """A URL with its login kept apart, so that the URL can be printed."""

    url: Url
    login: tuple[str, str] | None

    def __repr__(self) -> str:
        return self.url.url.rstrip("/")


def parse_address(name: str, text: str, schemes: tuple[str, ...]) -> Address:
    with suppress(ValueError):
        url = parse_url(text if "://" in text else f"http://{text}")
        # A later @ means that a / ? or # has cut a password in two.
        if url.scheme in schemes and url.host and "@" not in f"{url.request_uri}{url.fragment}":
            username, _, password = (url.auth or "").partition(":")
            login = (unquote(username), unquote(password)) if url.auth else None
            return Address(url._replace(auth=None, query=None, fragment=None), login)
    raise ExtenderError(f"the {name} is not a valid URL with one of the schemes {', '.join(schemes)}")


def proxy_from_environment(server: Url) -> Address | None:
    """Returns the proxy that HTTPS_PROXY or HTTP_PROXY names for the server, unless NO_PROXY exempts it."""
    variable = f"{server.scheme}_proxy".upper()
    if not _from_environment(variable) or _bypasses_proxy(server):
        return None
    return parse_address(variable, _from_environment(variable), PROXY_SCHEMES)


def pool_through(proxy: Address | None, **options: Any) -> urllib3.PoolManager:
    """Returns a pool whose connections go through the proxy, or directly if there is none."""
    if proxy is None:
        return urllib3.PoolManager(**options)
    if proxy.url.scheme in ("http", "https"):
        headers = {"Proxy-Authorization": basic(*proxy.login)} if proxy.login else {}
        return urllib3.ProxyManager(proxy.url.url, proxy_headers=headers, **options)
    if not find_spec("socks"):
        raise ExtenderError(f"the proxy {proxy} needs PySocks: pip install PySocks")
    from urllib3.contrib.socks import SOCKSProxyManager

    username, password = proxy.login or (None, None)
    # With the h, the proxy looks names up, as it does for kubectl.
    return SOCKSProxyManager(proxy.url._replace(scheme="socks5h").url, username, password, **options)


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
