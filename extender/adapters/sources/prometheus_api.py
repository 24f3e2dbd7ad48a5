"""Queries over Prometheus's HTTP API."""

import logging
import math
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlencode

import msgspec
import urllib3

from extender.adapters.kube.credentials import basic
from extender.adapters.proxies import Address, pool_through, proxy_from_environment
from extender.adapters.sources.clouds import cloud_login
from extender.adapters.sources.source import read_reply
from extender.adapters.tls import ContextPerConnection
from extender.errors import ExtenderError
from extender.policy.config.collect import CollectConfig, PrometheusConfig

log = logging.getLogger(__name__)

_HINTS = {
    **dict.fromkeys((401, 403), "; check the credentials in collect.prometheus"),
    **dict.fromkeys((301, 302, 303, 307, 308), "; redirects, as to a login page, are not followed"),
    404: "; give the base URL, without /graph or /api/v1",
}
NO_ANSWER = 0
_TRANSIENT = (NO_ANSWER, 429, 500, 502)
# The query may be too slow for the server or its proxy, so a range is split before it is tried again.
OVERLOADED = (503, 504)
_LONGEST_WAIT = 120.0
# Prometheus sends its remarks on a query among the warnings.
_REMARKS = ("PromQL info", "PromQL warning")


class Series(NamedTuple):
    labels: dict[str, str]
    value: float
    evaluated_at: float


class QueryError(ExtenderError):
    """The server gave no result. The status is NO_ANSWER where the connection broke."""

    def __init__(self, message: str, status: int, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class _Series(msgspec.Struct, gc=False):
    metric: dict[str, str]
    value: tuple[float, str]


class _Data(msgspec.Struct, rename="camel"):
    result_type: str
    result: list[msgspec.Raw] | None = None


class _Reply(msgspec.Struct, rename="camel"):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] | None = None  # as Thanos says that a store is missing
    is_partial: bool = False  # as VictoriaMetrics does

    @property
    def why_partial(self) -> str:
        warnings = (warning for warning in self.warnings or () if not warning.startswith(_REMARKS))
        return next(warnings, "it says isPartial" if self.is_partial else "")[:300]


_decode_series = msgspec.json.Decoder(_Series).decode


class PrometheusApi:
    """It reads the secrets and the CA when it is built. Build one for each poll to follow their rotation."""

    def __init__(self, url: str, config: CollectConfig, complain: Callable[[str], None]) -> None:
        self._url = url.rstrip("/")
        self._config = config
        self._complain = complain
        self.retries = 0  # for a command that has no loop to try again
        self.partial_replies = 0
        self._answered = False
        self._headers = _headers(config.prometheus)
        self._cloud = cloud_login(self._url)
        proxy, ca_file = _proxy_for(self._url), config.prometheus.ca_file
        self._proxy_hint = f"; asked through the proxy {proxy}, which NO_PROXY can bypass" if proxy else ""
        # No retry also means no redirect, which could take the credentials elsewhere.
        self._pool = pool_through(
            proxy,
            ssl_context=ContextPerConnection(lambda: _context_that_trusts(ca_file)) if ca_file else None,
            timeout=urllib3.Timeout(connect=min(config.timeout, 5.0), read=config.timeout),
            retries=False,
            maxsize=2,
        )

    def close(self) -> None:
        self._pool.clear()

    def query(self, name: str, promql: str, whole: bool = False) -> Iterator[Series]:
        """Only series with a usable number: NaN, infinite and negative ones count as absent.

        `whole`: a partial reply is an error, as it must be for a sum.
        """
        if not promql:
            return
        started, partial = time.monotonic(), self.partial_replies
        vector = self.result(name, "query", {"query": promql}, "vector")
        if whole and self.partial_replies > partial:
            raise ExtenderError(f"the reply of Prometheus to the query {name} is partial")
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
        reply, data = self._ask_with_retries(sender, f"/api/v1/{endpoint}", fields)
        if data.result_type != kind:
            wanted = "an instant vector" if kind == "vector" else f"a {kind}"
            raise ExtenderError(f"the reply of {sender} is a {data.result_type}, not {wanted}")
        if why := reply.why_partial:
            self.partial_replies += 1
            self._complain(f"the reply of {sender} may be partial: {why}")
        return data.result or []

    def _ask_with_retries(self, sender: str, path: str, fields: Mapping[str, str]) -> tuple[_Reply, _Data]:
        """The pool's own retries would miss a body that breaks off, and requests through the API server."""
        retry = urllib3.Retry(self.retries, backoff_factor=0.5)
        transient = _TRANSIENT if fields.get("start") != fields.get("end") else (*_TRANSIENT, *OVERLOADED)
        while True:
            try:
                return self._ask(sender, path, fields)
            except QueryError as error:
                worth_it = error.status in transient or error.retry_after > 0
                if not (retry.total and worth_it and error.retry_after <= _LONGEST_WAIT):
                    raise
                retry = retry.increment()
                time.sleep(max(error.retry_after, retry.get_backoff_time()))

    def _ask(self, sender: str, path: str, fields: Mapping[str, str]) -> tuple[_Reply, _Data]:
        response, body = self._get(sender, path, fields)
        status, wait, self._answered = response.status, None, True
        try:
            reply = msgspec.json.decode(body, type=_Reply)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            text = f"not a query result: {body[:100].decode(errors='replace').strip()}"
            if status == 200 and "truncated" in str(error):
                raise QueryError(f"the reply of {sender} breaks off, and is {text}", NO_ANSWER) from error
            reply = _Reply("error", error=text)
        if status == 200 and reply.status == "success" and reply.data:
            return reply, reply.data
        with suppress(urllib3.exceptions.InvalidHeader):
            wait = urllib3.Retry().get_retry_after(response)
        hint = _HINTS.get(status, "")
        if self._cloud and status in (401, 403):
            hint = f"{hint if 'Authorization' in self._headers else ''}; {self._cloud.hint}"
        message = f"the reply of {sender} is HTTP {status}: {reply.error[:300]}{hint}{self._proxy_hint}"
        raise QueryError(message, status, wait or 0.0)

    def _get(
        self, sender: str, path: str, fields: Mapping[str, str]
    ) -> tuple[urllib3.BaseHTTPResponse, bytearray]:
        url = f"{self._url}{path}?{urlencode(fields, quote_via=quote)}"  # SigV4 needs %20 for a space
        headers = self._headers
        if self._cloud and "Authorization" not in headers:
            headers = {**headers, **self._cloud.headers(url)}
        try:
            with self._pool.request("GET", url, headers=headers, preload_content=False) as response:
                return response, read_reply(response, sender, self._config)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            message = (
                f"no answer from Prometheus at {self._url}: {error.__cause__ or error}{self._proxy_hint}"
            )
            # Only a broken connection is retried, and not a wrong address or a timeout.
            broke = self._answered or isinstance(error, urllib3.exceptions.ProtocolError)
            if broke and not isinstance(error, urllib3.exceptions.ReadTimeoutError):
                raise QueryError(message, NO_ANSWER) from error
            raise ExtenderError(message) from error


def _proxy_for(url: str) -> Address | None:
    """Returns None for a bare path, which goes through the API server, and for a URL that cannot be asked."""
    try:
        server = urllib3.util.parse_url(url)
    except urllib3.exceptions.LocationParseError:
        return None
    return proxy_from_environment(server) if server.scheme else None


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


def _context_that_trusts(ca_file: str) -> ssl.SSLContext:
    context = urllib3.util.create_urllib3_context()
    try:
        context.load_verify_locations(ca_file)
    except OSError as error:
        raise ExtenderError(f"cannot use the caFile {ca_file}: {error.strerror}") from error
    return context
