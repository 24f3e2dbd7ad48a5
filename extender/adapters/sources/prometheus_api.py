"""Queries over Prometheus's HTTP API."""

import logging
import math
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import urllib3

from extender.adapters.kube.credentials import basic
from extender.adapters.sources.replies import read_reply
from extender.errors import ExtenderError
from extender.policy.config.collect import CollectConfig, PrometheusConfig

log = logging.getLogger(__name__)

_HINTS = {
    **dict.fromkeys((401, 403), "; check the credentials in collect.prometheus"),
    **dict.fromkeys((301, 302, 303, 307, 308), "; redirects, as to a login page, are not followed"),
    404: "; give the base URL, without /graph or /api/v1",
}


class Series(NamedTuple):
    labels: dict[str, str]
    value: float
    evaluated_at: float


class QueryError(ExtenderError):
    """The server answered, with an HTTP status and no result."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _Series(msgspec.Struct, gc=False):
    metric: dict[str, str]
    value: tuple[float, str]


class _Data(msgspec.Struct, rename="camel"):
    result_type: str
    result: list[msgspec.Raw] | None = None


class _Reply(msgspec.Struct):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] | None = None


_decode_series = msgspec.json.Decoder(_Series).decode


class PrometheusApi:
    """Building one reads the secrets and the CA, so one for each poll follows their rotation."""

    def __init__(self, url: str, config: CollectConfig, complain: Callable[[str], None]) -> None:
        self._url = url.rstrip("/")
        self._config = config
        self._complain = complain
        # No retry also means no redirect, which could take the credentials elsewhere.
        self._pool = urllib3.PoolManager(
            headers=_headers(config.prometheus),
            ssl_context=_trust(config.prometheus.ca_file),
            timeout=urllib3.Timeout(connect=min(config.timeout, 5.0), read=config.timeout),
            retries=False,
            maxsize=2,
        )

    def close(self) -> None:
        self._pool.clear()

    def query(self, name: str, promql: str) -> Iterator[Series]:
        """Only series with a usable number: NaN, infinite and negative ones count as absent."""
        if not promql:
            return
        started = time.monotonic()
        vector = self.result(name, "query", {"query": promql}, "vector")
        log.debug("%s gave %d series in %.1fs: %s", name, len(vector), time.monotonic() - started, promql)
        unusable = False
        for raw in vector:
            if series := _usable(raw):
                yield series
            else:
                unusable = True
        if unusable:
            self._complain(
                f"ignoring series of the query {name} that are NaN, infinite, negative or malformed"
            )

    def result(self, name: str, endpoint: str, fields: Mapping[str, str], kind: str) -> list[msgspec.Raw]:
        """Each series, still undecoded. `kind` is the result type that `endpoint` must give."""
        sender = f"Prometheus to the query {name}"
        status, body = self._get(sender, f"/api/v1/{endpoint}", fields)
        try:
            reply = msgspec.json.decode(body, type=_Reply)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            reply = _Reply(
                "error", error=f"not a query result: {body[:100].decode(errors='replace').strip()}"
            )
        if status != 200 or reply.status != "success" or reply.data is None:
            hint = _HINTS.get(status, "")
            raise QueryError(f"the reply of {sender} is HTTP {status}: {reply.error[:300]}{hint}", status)
        if reply.data.result_type != kind:
            wanted = "an instant vector" if kind == "vector" else f"a {kind}"
            raise ExtenderError(f"the reply of {sender} is a {reply.data.result_type}, not {wanted}")
        if reply.warnings:
            self._complain(f"the reply of {sender} may be partial: {reply.warnings[0][:300]}")
        return reply.data.result or []

    def _get(self, sender: str, path: str, fields: Mapping[str, str]) -> tuple[int, bytearray]:
        try:
            with self._pool.request(
                "GET", self._url + path, fields=fields, preload_content=False
            ) as response:
                return response.status, read_reply(response, sender, self._config)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = error.__cause__ or error
            raise ExtenderError(f"no answer from Prometheus at {self._url}: {cause}") from error


def _usable(raw: msgspec.Raw) -> Series | None:
    try:
        series = _decode_series(raw)
        value = float(series.value[1])
    except (msgspec.DecodeError, ValueError):
        return None
    return Series(series.metric, value, series.value[0]) if 0 <= value < math.inf else None


def _headers(config: PrometheusConfig) -> dict[str, str]:
    headers = {"Accept": "application/json", "User-Agent": "pressure-extender"}
    if config.tenant:
        headers[config.tenant_header] = config.tenant
    if config.username:
        headers["Authorization"] = basic(config.username, _secret("passwordFile", config.password_file))
    elif config.bearer_token_file:
        token = _secret("bearerTokenFile", config.bearer_token_file).strip()
        if not (token.isascii() and token.isprintable()):  # the HTTP library's own error would quote it
            raise ExtenderError(f"the bearerTokenFile {config.bearer_token_file} is not one line of ASCII")
        headers["Authorization"] = f"Bearer {token}"
    return headers


def _secret(key: str, path: str) -> str:
    try:
        secret = Path(path).read_text("utf-8-sig").rstrip("\r\n")
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise ExtenderError(f"cannot read the {key} {path}: {cause}") from error
    if not secret:
        raise ExtenderError(f"the {key} {path} is empty")
    return secret


def _trust(ca_file: str) -> ssl.SSLContext | None:
    if not ca_file:
        return None
    context = urllib3.util.create_urllib3_context()
    try:
        context.load_verify_locations(ca_file)
    except OSError as error:
        raise ExtenderError(f"cannot use the caFile {ca_file}: {error.strerror}") from error
    return context
