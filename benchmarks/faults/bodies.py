"""The peak memory of `serve`, with empty caches, while several clients send the same body at once."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from urllib3.exceptions import ProtocolError

from benchmarks.memory import peak_mebibytes
from extender.commands.serve.app import MOST_BODY_BYTES
from extender.commands.serve.protocol import MIB
from extender.sandbox.objects import node_object
from tests.support.cluster import Cluster
from tests.support.extender import Extender
from tests.support.stack import worker_of
from tests.support.wire import pod_object

_POD = pod_object("web")


def _body(**arguments: object) -> bytes:
    return json.dumps({"Pod": _POD, **arguments}, separators=(",", ":")).encode()


def _nodes(total_bytes: int) -> bytes:
    padding = "x" * (total_bytes // 5000 - 400)
    return _body(Nodes={"items": [node_object(f"node-{n}") | {"padding": padding} for n in range(5000)]})


def _cases() -> Iterator[tuple[str, int, bytes, bool]]:
    """With the number of clients, and whether the body is chunked."""
    yield "a small body", 1, _body(NodeNames=["a"]), False
    yield "5,000 Nodes, 75 MiB", 8, _nodes(75 * MIB), False
    yield "5,000 Nodes, at the limit", 8, _nodes(MOST_BODY_BYTES), False
    yield "over the limit", 8, _nodes(2 * MOST_BODY_BYTES), False
    yield "over the limit, chunked", 8, _nodes(2 * MOST_BODY_BYTES), True
    name = "x" * (MOST_BODY_BYTES - MIB)
    yield "one name, at the limit", 8, _body(Nodes={"items": [{"metadata": {"name": name}}]}), False
    escaped = b'{"\\u006detadata":{"name":"ab"}},' * (MOST_BODY_BYTES // 33)
    tiny = _body(Nodes={"items": [0]}).replace(b"[0]", b"[%s0]" % escaped)
    yield "tiny Nodes, at the limit", 8, tiny, False
    crowded = _POD | {"spec": {"containers": [{}] * 24_000}}
    yield "24,000 containers", 64, _body(Pod=crowded, NodeNames=["a"]), False
    yield "50,000 names", 64, _body(NodeNames=[f"node-{n:012}" for n in range(50_000)]), False


def measure(cluster: Cluster) -> Iterator[tuple[str, dict[str, float]]]:
    for name, clients, body, chunked in _cases():
        extender = Extender(cluster)
        with ThreadPoolExecutor(clients) as pool:
            calls = [pool.submit(_post, extender, body, chunked) for _ in range(clients)]
        statuses, seconds = zip(*(call.result() for call in calls), strict=True)
        peak = peak_mebibytes(worker_of(extender.child))
        yield f"{clients} x {name}", {"peak MiB": peak, "slowest": max(seconds), **Counter(statuses)}
        extender.child.kill()


def _post(extender: Extender, body: bytes, chunked: bool) -> tuple[str, float]:
    started = time.monotonic()
    pieces = (body[start : start + MIB] for start in range(0, len(body), MIB))
    try:
        status = f"HTTP {extender.post('filter', body=pieces if chunked else body, chunked=chunked).status}"
    except ProtocolError:
        status = "cut off"
    return status, time.monotonic() - started
