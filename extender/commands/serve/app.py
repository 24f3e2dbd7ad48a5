"""The routes."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import NamedTuple
from wsgiref.types import WSGIEnvironment

import msgspec
from flask import Flask, Response, request
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge, TooManyRequests

from extender.commands.serve.protocol import MIB, Body
from extender.commands.serve.reporting import BAD_REQUESTS, REQUEST_SECONDS
from extender.commands.serve.verbs import Reply, Verb, Verbs
from extender.runtime.probes import Checks

log = logging.getLogger(__name__)

# 5,000 whole Node objects, with their lists of images, come to about 75 MiB.
MOST_BODY_BYTES = 128 * MIB
_TOO_LARGE = f"the body is over the limit of {MOST_BODY_BYTES // MIB} MiB"
# Together these cap the memory that requests can take. Beyond the first, one body at a time is decoded.
# Beyond the second, one at a time is in memory, from its arrival until its reply has been sent.
ORDINARY_BODY_BYTES = 64 * 1024
_LARGE_BODY_BYTES = MIB
_LOCK_SECONDS = 5.0
_MOST_ERROR_CHARACTERS = 500
_JSON = "application/json"


class _Locks(NamedTuple):
    decoding: threading.Lock
    large_body: threading.Lock


def create_app(verbs: Verbs, liveness: Checks, readiness: Checks) -> Flask:
    """It answers any request, but the server passes ordinary calls straight to `verb_routes`."""
    app = Flask(__name__, static_folder=None)
    locks = _Locks(threading.Lock(), threading.Lock())
    for path, verb in verb_routes(verbs).items():
        app.add_url_rule(path, path[1:], partial(_within_memory_limits, verb, locks), methods=["POST"])
    app.add_url_rule("/healthz", "healthz", lambda: Response(*liveness.reply(), mimetype="text/plain"))
    app.add_url_rule("/readyz", "readyz", lambda: Response(*readiness.reply(), mimetype="text/plain"))
    app.register_error_handler(HTTPException, lambda error: refusal(error, request.method, request.path))
    return app


def verb_routes(verbs: Verbs) -> dict[str, Verb]:
    """Returns the verbs by their paths."""
    return {f"/{name}": _timed(name, getattr(verbs, name)) for name in ("filter", "prioritize", "preempt")}


def refusal(error: HTTPException, method: str, path: str) -> Response:
    cause = (error.description or error.name)[:_MOST_ERROR_CHARACTERS]
    BAD_REQUESTS.labels(error.code).inc()
    log.warning("refused %s %s: %s", method, path[:_MOST_ERROR_CHARACTERS], cause)
    return Response(msgspec.json.encode({"Error": cause}), error.code, content_type=_JSON)


def _timed(name: str, verb: Verb) -> Verb:
    histogram = REQUEST_SECONDS.labels(name)

    def timed(body: Body) -> Reply:
        started = time.perf_counter()
        reply = verb(body)
        seconds = time.perf_counter() - started

        def afterwards() -> None:
            histogram.observe(seconds)
            try:
                reply.afterwards()
            except Exception:  # the scheduler has its answer, and must not get a second one
                log.exception("the bookkeeping after %s failed", name)

        return Reply(reply.body, afterwards)

    return timed


def _within_memory_limits(verb: Verb, locks: _Locks) -> Response:
    with ExitStack() as until_sent:
        body = _body(request.environ, until_sent, locks.large_body)
        with _holding(locks.decoding) if len(body) > ORDINARY_BODY_BYTES else nullcontext():
            reply = verb(body)
        reply.afterwards()
        response = Response(reply.body, content_type=_JSON)
        response.call_on_close(until_sent.pop_all().close)
        return response


def _body(environ: WSGIEnvironment, until_sent: ExitStack, large_body_lock: threading.Lock) -> Body:
    declared, stream = int(environ.get("CONTENT_LENGTH") or 0), environ["wsgi.input"]
    if declared > MOST_BODY_BYTES:
        raise RequestEntityTooLarge(_TOO_LARGE)
    body = _read(stream.read, _LARGE_BODY_BYTES)
    if len(body) < _LARGE_BODY_BYTES:
        return body
    until_sent.enter_context(_holding(large_body_lock))
    whole = bytearray(body)  # grows in place, where joining pieces would need twice the room
    while piece := _read(stream.read, _LARGE_BODY_BYTES):
        whole += piece
        if len(whole) > MOST_BODY_BYTES:
            raise RequestEntityTooLarge(_TOO_LARGE)
    return whole


@contextmanager
def _holding(lock: threading.Lock) -> Iterator[None]:
    if not lock.acquire(timeout=_LOCK_SECONDS):
        raise TooManyRequests("another large body is being handled")
    try:
        yield
    finally:
        lock.release()


def _read(read: Callable[[int], bytes], size: int) -> bytes:
    try:
        return read(size)
    except Exception as error:  # gunicorn's errors for broken chunks share no base class
        raise BadRequest(f"the body is cut short or badly chunked: {type(error).__name__}") from error
