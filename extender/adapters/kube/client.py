"""Calls to the API server.

The `kubernetes` package's generated models are left aside: they decode twenty times slower than msgspec,
and their signatures change between releases.
"""

import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import msgspec
import urllib3

from extender.adapters.kube._access import Access
from extender.adapters.kube._kubeconfig import read_kubeconfig, service_account
from extender.adapters.kube._transport import Streams, in_batches
from extender.adapters.kube.clock import ServerClock
from extender.errors import ApiError, ExtenderError

log = logging.getLogger(__name__)

DEFAULT_NAMESPACE = "pressure-extender"
JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

# With the longest back-off, this still leaves a retry within 30 s.
LIST_TIMEOUT = 20.0
_CONNECT_TIMEOUT = 5.0
_TIMEOUT = 15.0
_PATIENT_RETRIES = 10  # as kubectl
_LONGEST_WAIT = 60.0
_HEADERS = {"Accept": JSON, "User-Agent": "pressure-extender"}
_OUR_KINDS = {"nodepressures": "NodePressure", "pressureincidents": "PressureIncident"}
_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")

Params = Mapping[str, str | int]


class _Cause(msgspec.Struct):
    reason: str = ""


class _Details(msgspec.Struct, rename="camel"):
    causes: list[_Cause] = []
    retry_after_seconds: float = 0.0


class _Status(msgspec.Struct):
    code: int = 0
    message: str = ""
    details: _Details | None = None


def refusal(action: str, body: bytes, status: int = 0, retry_after: str = "") -> ApiError:
    """Returns the error that a Status object and a Retry-After header describe."""
    try:
        reply = msgspec.json.decode(body, type=_Status)
    except (msgspec.DecodeError, UnicodeDecodeError):
        reply = _Status(message=body[:200].decode(errors="replace").strip())
    status, details = status or reply.code, reply.details or _Details()
    for plural, kind in _OUR_KINDS.items():
        if status == 404 and f"/{plural}" in action and not reply.message.startswith(plural):
            reply.message = f"the {kind} CRD is not installed; install the Helm chart, or apply manifests/crd"
    causes = tuple(cause.reason for cause in details.causes)
    wait = max(details.retry_after_seconds, float(retry_after) if retry_after.isdecimal() else 0.0)
    return ApiError(f"{action}: {reply.message} (HTTP {status})", status, causes, wait)


class Client:
    """Safe to share between threads. Every failure is an ApiError, and by default no call is retried.

    A `patient` client repeats a call when the server says to. It is for commands that have no loop to do so.
    """

    def __init__(
        self, kubeconfig: str | None = None, context: str | None = None, *, patient: bool = False
    ) -> None:
        self._patient = patient
        self._may_write: Callable[[], bool] = lambda: True
        self.clock = ServerClock()
        self.progress: Callable[[str], None] = lambda text: None  # told of each page of a long list
        self._streams = Streams()
        given = kubeconfig or os.environ.get("KUBECONFIG")
        in_cluster = not (given or context) and "KUBERNETES_SERVICE_HOST" in os.environ
        source = "the service account" if in_cluster else given or "~/.kube/config"
        locate = (lambda _: service_account()) if in_cluster else partial(read_kubeconfig, source)
        try:
            self._access = Access(locate, context)
        except ExtenderError as error:
            hint = "" if given else " (try --kubeconfig FILE)"
            raise ExtenderError(f"no cluster: cannot use {source}: {error}{hint}") from None
        self.namespace = DEFAULT_NAMESPACE
        if in_cluster:
            with suppress(OSError):
                self.namespace = _NAMESPACE_FILE.read_text().strip()

    @property
    def server(self) -> str:
        """The API server's URL, without credentials."""
        return self._access.server

    @property
    def context(self) -> str | None:
        """The kubeconfig's context in use, or None in the cluster."""
        return self._access.context

    @property
    def cluster_name(self) -> str:
        """What to call the cluster in a report."""
        return self.context or self.server

    def writing_only_while(self, is_allowed: Callable[[], bool]) -> "Client":
        """Returns a client on the same connections that asks just before each write."""
        guarded = copy(self)
        guarded._may_write = is_allowed
        return guarded

    def get(self, path: str, params: Params | None = None) -> Any:
        return self.json("GET", path, params=params)

    def get_or_none(self, path: str) -> Any:
        with ignoring(404):
            return self.get(path)
        return None

    def create(self, path: str, body: object) -> Any:
        return self.json("POST", path, body)

    def create_own(self, path: str, body: object) -> Any:
        """Creates an object in our namespace, and the namespace too if it is missing, as outside a pod."""
        with ignoring(404):
            return self.create(path, body)
        with ignoring(409):
            self.create("/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        return self.create(path, body)

    def replace(self, path: str, body: object) -> Any:
        return self.json("PUT", path, body)

    def patch(self, path: str, body: object, content_type: str = MERGE_PATCH) -> Any:
        return self.json("PATCH", path, body, content_type=content_type)

    def delete(self, path: str, options: object = None) -> None:
        """What is already gone counts as deleted."""
        with ignoring(404):
            self.request("DELETE", path, options)

    def json(self, method: str, path: str, body: object = None, **options: Any) -> Any:
        try:
            return msgspec.json.decode(self.request(method, path, body, **options))
        except msgspec.DecodeError as error:
            raise ApiError(f"{method} {path}: the reply is not JSON: {error}") from error

    def request(self, method: str, path: str, body: object = None, **options: Any) -> bytes:
        retries = _PATIENT_RETRIES if self._patient else 0
        while True:
            try:
                with self.open(method, path, body, **options) as response:
                    return response.read()
            except ApiError as error:
                # After a 429, nothing has happened. After a 5xx, a write may have.
                harmless = error.status == 429 or (error.status >= 500 and method == "GET")
                if not (retries and harmless and 0 < error.retry_after <= _LONGEST_WAIT):
                    raise
                log.warning("retrying in %.0fs: %s", error.retry_after, error)
                time.sleep(error.retry_after)
                retries -= 1

    @contextmanager
    def stream(self, path: str, params: Params, silence: float) -> Iterator[Iterator[bytes]]:
        """Yields a watch's chunks. Once the reply has begun, it may pause for `silence` seconds."""
        with self.open("GET", path, params=params, timeout=min(silence, LIST_TIMEOUT)) as response:
            connection = getattr(response.connection, "sock", None)  # None after `Connection: close`
            chunks = response.stream(1 << 16)
            if connection is None:
                yield chunks
                return
            connection.settimeout(silence)
            with self._streams.tracking(connection):
                yield in_batches(chunks, connection)

    @contextmanager
    def open(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Params | None = None,
        content_type: str = JSON,
        timeout: float = _TIMEOUT,
        more_headers: Mapping[str, str] | None = None,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """Yields a successful reply, still unread. `timeout` bounds each silence, not the whole call."""
        url = self.server + path + (f"?{urlencode(params)}" if params else "")
        session, response = self._access.session(), None
        headers = urllib3.HTTPHeaderDict(
            [
                *_HEADERS.items(),
                ("Content-Type", content_type),
                *(more_headers or {}).items(),
                *session.headers,
            ]
        )
        if method != "GET" and not self._may_write():
            raise ApiError(f"{method} {path}: not sent, as this process may no longer act")
        try:
            sent = time.monotonic()
            response = session.pool.request(
                method,
                url,
                body=None if body is None else msgspec.json.encode(body),
                headers=headers,
                timeout=urllib3.Timeout(connect=min(timeout, _CONNECT_TIMEOUT), read=timeout),
                retries=False,
                preload_content=False,
            )
            self.clock.observe(response.headers.get("Date"), sent, time.monotonic())
            self._streams.close_doubted()
            if response.status == 401:
                session.refused = True
            if not 200 <= response.status < 300:
                reply = session.credential.hidden_in(response.read())
                raise refusal(
                    f"{method} {path}", reply, response.status, response.headers.get("Retry-After", "")
                )
            yield response
        except (urllib3.exceptions.HTTPError, OSError) as error:
            if isinstance(error, urllib3.exceptions.TimeoutError):
                session.pool.clear()  # or each idle connection that died with this one would cost a timeout
                self._streams.doubt()
            route, cause = self._access.route, error.__cause__ or error
            raise ApiError(f"{method} {path}: no answer from the API server at {route}: {cause}") from error
        finally:
            # A reply that was read to its end has given its connection back already.
            if response is not None and response.connection is not None:
                response.close()
                response.release_conn()


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    """Leaves the block, and goes on after it, if the API server answers with one of these HTTP statuses."""
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise
