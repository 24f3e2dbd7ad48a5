import json
import socket
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

from extender.commands.serve.app import create_app
from extender.commands.serve.protocol import MIB, read_offer, read_preemption
from extender.commands.serve.verbs import Reply
from extender.sandbox.objects import node_object
from tests.support.extender import Extender
from tests.support.wire import pod_object

POD = pod_object("web")
GOOD = json.dumps({"Pod": POD, "NodeNames": ["a"]}).encode()


def body(**arguments):
    return json.dumps({"Pod": POD, **arguments}).encode()


@pytest.mark.parametrize(
    ("request_body", "cause"),
    [
        (b"", "the body is empty"),
        (GOOD[:-5], "truncated"),
        (b"[]", "Expected `object`, got `array`"),
        (b'{"NodeNames": []}', "missing required field `Pod`"),
        (body(Pod=None, NodeNames=[]), "Pod: Expected `object`, got `null`"),
        (body(), "neither NodeNames nor Nodes"),
        (body(NodeNames="a"), "NodeNames: Expected `array`"),
        (body(NodeNames=["a", 1]), r"NodeNames: Expected `str`, got `int` - at `\$\[1\]`"),
        (body(Nodes={"items": [{}]}), "Nodes: .*`metadata`"),
        (body(Pod=pod_object("web", cpu="lots"), NodeNames=[]), "Pod: 'lots' is not a quantity"),
        (body(Pod=pod_object("web", tolerations=7), NodeNames=[]), "Pod: Expected `array"),
        (GOOD.replace(b'["a"]', b'["\xff"]'), "NodeNames: .*(UTF|utf)-8"),
        (b'{"Pod":' + b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_body_is_refused_with_its_cause(request_body, cause):
    with pytest.raises(BadRequest, match=cause):
        read_offer(request_body, 0)


@pytest.mark.parametrize(
    "arguments",
    [
        {"NodeNames": ["a"] * 50_001},
        {"NodeNames": ["a" * 5 * MIB]},
        {"Nodes": {"items": [{"metadata": {"name": "a"}}] * 200_001}},
    ],
)
def test_parts_that_would_take_much_memory_are_refused(arguments):
    with pytest.raises(RequestEntityTooLarge, match="over the limit"):
        read_offer(body(**arguments), 0)


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(inner, (*path, key))


RICH = {
    "Pod": pod_object(
        "web",
        owner="ReplicaSet/web-1",
        annotations={"katalyst.kubewharf.io/cpu_enhancement": "{}"},
        volumes=[{"name": "v", "ephemeral": {}}, {"name": "w", "persistentVolumeClaim": {"claimName": "c"}}],
        tolerations=[{"key": "a"}],
        overhead={"cpu": "1"},
    ),
    "Nodes": {"items": [{"metadata": {"name": "a"}}]},
    "NodeNameToVictims": {"a": {"Pods": [{"metadata": {"uid": "u"}}], "NumPDBViolations": 0}},
}
ODD = st.sampled_from([None, True, -1, 1e308, 10**30, "", "1e999", [], [None], {}, {"a": None}])


@given(st.sampled_from(list(places(RICH))[1:]), ODD, st.sampled_from([read_offer, read_preemption]))
def test_any_wrong_value_is_either_read_or_refused_with_a_cause(path, value, read):
    inner = document = json.loads(json.dumps(RICH))
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    try:
        outcome = read(json.dumps(document).encode(), 0).pod.namespace
    except BadRequest as error:
        outcome = error.description
    assert outcome


def send(extender, data):
    connection = socket.create_connection(("127.0.0.1", extender.port), timeout=60)
    connection.sendall(b"POST /filter HTTP/1.1\r\nHost: x\r\n" + data)
    return connection


def test_the_server_refuses_bad_requests_and_outlasts_slow_clients(cluster):
    extender = Extender(cluster)
    stalled = [send(extender, data) for data in [b"Conte", b"Content-Length: 99\r\n\r\n{"] * 10]

    response = extender.post("filter", body=b"{")
    assert (response.status, response.json()) == (400, {"Error": "the body: Input data was truncated"})
    assert extender.post("bind", body=GOOD).status == 404
    assert extender.status("/filter") == 405
    assert extender.post("filter", body=iter([GOOD[:9], GOOD[9:]]), chunked=True).json()["NodeNames"] == ["a"]
    for data, status in [
        (b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", b"400"),
        (b"Content-Length: 999999999999\r\n\r\n", b"413"),
    ]:
        with send(extender, data) as connection:
            assert connection.recv(4096).split()[1] == status
    assert extender.post("filter", body=(b" " * MIB for _ in range(129)), chunked=True).status == 413

    nodes = [node_object(f"node-{index}") | {"padding": "x" * 15_000} for index in range(5000)]
    assert len(extender.call("filter", POD, Nodes={"items": nodes})["Nodes"]["items"]) == 5000

    for connection in stalled:
        with connection:
            assert connection.recv(4096) == b""
    assert "Traceback" not in extender.child.log()


def test_a_fault_in_the_bookkeeping_leaves_the_answer_as_it_is(caplog):
    verbs = Mock(**{"filter.return_value": Reply(b"{}", Mock(side_effect=KeyError))})
    response = create_app(verbs, Mock(), Mock()).test_client().post("/filter", data=b"{}")
    assert (response.status_code, "the bookkeeping after filter failed" in caplog.text) == (200, True)
