"""The Prometheus client and the proxy variables. Every name resolves to loopback."""

import os
import socket
from contextlib import closing

import pytest

from extender.adapters.kube.credentials import basic
from extender.adapters.sources.prometheus_api import PrometheusApi
from extender.errors import ExtenderError
from extender.sandbox.children import free_port
from tests.support.monitoring import http_server
from tests.support.values import a_config

HOST = "prometheus.monitoring.svc"
EMPTY = 200, {"status": "success", "data": {"resultType": "vector", "result": []}}


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **more: resolve("127.0.0.1", *rest, **more))
    for name in list(os.environ):
        if name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)


def ask(url):
    with closing(PrometheusApi(url, a_config().collect, pytest.fail)) as api:
        return list(api.query("test", "up"))


def test_the_proxy_gets_the_query_and_the_login_in_its_url(monkeypatch):
    asked, url = [], f"http://{HOST}:{free_port()}"
    with http_server(lambda request: asked.append(request) or EMPTY) as port:
        monkeypatch.setenv("HTTP_PROXY", f"me:p%40ss@127.0.0.1:{port}")
        ask(url)
    assert [request.path for request in asked] == [f"{url}/api/v1/query?query=up"]
    assert asked[0].headers["Proxy-Authorization"] == basic("me", "p@ss")


@pytest.mark.parametrize(
    ("host", "variable", "exempt"),
    [(HOST, "HTTP_PROXY", ".svc"), ("127.0.0.1", "HTTP_PROXY", ""), (HOST, "HTTPS_PROXY", "")],
)
def test_no_proxy_loopback_and_another_scheme_go_directly(monkeypatch, host, variable, exempt):
    monkeypatch.setenv(variable, f"127.0.0.1:{free_port()}")
    monkeypatch.setenv("NO_PROXY", exempt)
    with http_server(lambda _: EMPTY) as port:
        assert ask(f"http://{host}:{port}") == []


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("listening", [True, False])
def test_a_failure_names_the_proxy_and_not_its_login(monkeypatch, scheme, listening):
    with http_server(lambda _: (502, b"no such host")) as port:
        address = f"127.0.0.1:{port if listening else free_port()}"
        monkeypatch.setenv(f"{scheme}_proxy", f"http://me:hunter2@{address}")
        with pytest.raises(ExtenderError, match=f"the proxy http://{address}, which NO_PROXY") as failure:
            ask(f"{scheme}://{HOST}:{free_port()}")
    assert "hunter2" not in str(failure.value)


def test_a_malformed_proxy_is_refused_and_not_quoted(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://me:hunter2/x@127.0.0.1")
    with pytest.raises(ExtenderError, match="HTTP_PROXY is not a valid URL") as failure:
        ask(f"http://{HOST}:{free_port()}")
    assert "hunter2" not in str(failure.value)
