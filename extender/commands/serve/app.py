"""The routes."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext

import msgspec
from flask import Flask, Response, request
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge, TooManyRequests

from extender.commands.serve.protocol import MIB, Body
from extender.commands.serve.reporting import BAD_REQUESTS, REQUEST_SECONDS
from extender.commands.serve.verbs import Verbs
from extender.runtime.probes import Checks

log = logging.getLogger(__name__)

# 5,000 whole Node objects, with their lists of images, come to about 75 MiB.
MOST_BODY_BYTES = 128 * MIB
_TOO_LARGE = f"the body is over the limit of {MOST_BODY_BYTES // MIB} MiB"
# Together these cap the memory that requests can take. Beyond the first, one body at a time is decoded.
# Beyond the second, one at a time is in memory, from its arrival until its reply has been sent.
_MEDIUM_BODY_BYTES = 64 * 1024
_LARGE_BODY_BYTES = MIB
_TURN_SECONDS = 5.0
_MOST_ERROR_CHARACTERS = 500
_JSON = "application/json"


def create_app(verbs: Verbs, liveness: Checks, readiness: Checks) -> Flask:
    app = Flask(__name__, static_folder=None)
    decoding_turn, large_body_turn = threading.Lock(), threading.Lock()

    def add_verb(name: str, answer: Callable[[Body], bytes]) -> None:
        seconds = REQUEST_SECONDS.labels(name)

        def view() -> Response:
            with ExitStack() as until_sent:
                body = _body(until_sent, large_body_turn)
                started = time.perf_counter()
                with _taking(decoding_turn) if len(body) > _MEDIUM_BODY_BYTES else nullcontext():
                    response = Response(answer(body), content_type=_JSON)
                seconds.observe(time.perf_counter() - started)
                response.call_on_close(until_sent.pop_all().close)
            return response

        app.add_url_rule(f"/{name}", name, view, methods=["POST"])

    add_verb("filter", verbs.filter)
    add_verb("prioritize", verbs.prioritize)
    add_verb("preempt", verbs.preempt)
    app.add_url_rule("/healthz", "healthz", lambda: Response(*liveness.reply(), mimetype="text/plain"))
    app.add_url_rule("/readyz", "readyz", lambda: Response(*readiness.reply(), mimetype="text/plain"))
    app.register_error_handler(HTTPException, _refuse)
    return app


def _body(until_sent: ExitStack, large_body_turn: threading.Lock) -> Body:
    environ = request.environ
    declared, stream = int(environ.get("CONTENT_LENGTH") or 0), environ["wsgi.input"]
    if declared > MOST_BODY_BYTES:
        raise RequestEntityTooLarge(_TOO_LARGE)
    body = _read(stream.read, _LARGE_BODY_BYTES)
    if len(body) < _LARGE_BODY_BYTES:
        return body
    until_sent.enter_context(_taking(large_body_turn))
    whole = bytearray(body)  # grows in place, where joining pieces would need twice the room
    while piece := _read(stream.read, _LARGE_BODY_BYTES):
        whole += piece
        if len(whole) > MOST_BODY_BYTES:
            raise RequestEntityTooLarge(_TOO_LARGE)
    return whole


@contextmanager
def _taking(turn: threading.Lock) -> Iterator[None]:
    if not turn.acquire(timeout=_TURN_SECONDS):
        raise TooManyRequests("another large body is being handled")
    try:
        yield
    finally:
        turn.release()


def _read(read: Callable[[int], bytes], size: int) -> bytes:
    try:
        return read(size)
    except Exception as error:  # gunicorn's errors for broken chunks share no base class
        raise BadRequest(f"the body is cut short or badly chunked: {type(error).__name__}") from error


def _refuse(error: HTTPException) -> Response:
    cause = (error.description or error.name)[:_MOST_ERROR_CHARACTERS]
    BAD_REQUESTS.labels(error.code).inc()
    log.warning("refused %s %s: %s", request.method, request.path[:_MOST_ERROR_CHARACTERS], cause)
    return Response(msgspec.json.encode({"Error": cause}), error.code, content_type=_JSON)
