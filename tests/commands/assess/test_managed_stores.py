"""The clouds' own libraries, against stand-ins for their sign-in and a gateway before a real Prometheus.

Every name resolves to loopback here, and no library may ask a metadata service.
"""

import hashlib
import hmac
import json
import os
import socket
import sys
import time
from urllib.parse import parse_qs, parse_qsl, quote, urlsplit

import jwt
import pytest

from extender.adapters.sources.clouds import cloud_login
from tests.support.assessing import HOG, WEB, assessed, run_assess, story, workloads
from tests.support.history import Series, backfill, prometheus_on, series_of
from tests.support.monitoring import gateway, http_server
from tests.support.tools import run_tool

HOSTS = {
    "aws": "aps-workspaces.eu-west-1.amazonaws.com",
    "google": "monitoring.googleapis.com",
    "azure": "shop-ab12.westeurope.prometheus.monitor.azure.com",
}
LIBRARIES = {"aws": "botocore.auth", "google": "google.auth", "azure": "azure.identity"}
CASES = {"as written": str, "small": str.lower}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    state = {"job": "kube-state-metrics"}
    series = [
        *series_of(story()),
        Series("kube_node_spec_taint", state | {"node": "idle", "key": "a", "effect": "PreferNoSchedule"}, 1),
        Series(
            "kube_node_status_condition", state | {"node": "spiky", "condition": "Ready", "status": "true"}, 0
        ),
    ]
    backfill(
        folder := tmp_path_factory.mktemp("prometheus"),
        story(),
        [
            each._replace(labels={key: change(text) for key, text in each.labels.items()} | {"case": name})
            for name, change in CASES.items()
            for each in series
        ],
    )
    with prometheus_on(folder) as url:
        yield url


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("tls"), ",".join(f"DNS:{each}" for each in HOSTS.values())
    files = "-keyout", folder / "apiserver.key", "-out", folder / "apiserver.crt"
    subject = "-subj", "/CN=gateway", "-addext", f"subjectAltName={names}"
    run_tool(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *files, *subject])
    return folder


@pytest.fixture(autouse=True)
def no_cloud(monkeypatch, tmp_path):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **more: resolve("127.0.0.1", *rest, **more))
    for name in os.environ:
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
    cloud_login.cache_clear()


@pytest.fixture
def ask(prometheus, certificates, tmp_path):
    def ask(cloud, admits, run=assessed, **settings):
        def meddle(request, query, forward):
            return forward() if admits(request) else (403, b"denied")

        with gateway(prometheus, meddle, certificates) as port:
            url = f"https://{HOSTS[cloud]}:{port}/workspaces/ws-1"
            settings = {
                "caFile": str(certificates / "apiserver.crt"),
                "matchLabels": {"case": "small"},
            } | settings
            return run(tmp_path, "--no-cluster", url=url, **settings)

    return ask


def test_the_case_of_label_values_changes_nothing(ask, tmp_path):
    (token := tmp_path / "token").write_text("own")
    written, small = (
        ask(
            "azure",
            lambda request: request.headers["Authorization"] == "Bearer own",
            bearerTokenFile=str(token),
            matchLabels={"case": each},
        )
        | {"source": ""}
        for each in CASES
    )
    assert small == written
    assert (workloads(small["causes"]), small["episodes"][0]["nodesWithRoom"]) == ([HOG], 1)
    assert "web-hpa" in str(next(each for each in small["changes"] if each["workload"] == WEB)["warnings"])


def is_signed_for_amazon(request):
    """Signature Version 4, worked out anew from what has arrived."""
    given = dict(
        each.strip().split("=") for each in request.headers["Authorization"].split(" ", 1)[1].split(",")
    )
    url, stamp, names = urlsplit(request.path), request.headers["X-Amz-Date"], given["SignedHeaders"]
    query = "&".join(f"{name}={quote(text, safe='')}" for name, text in sorted(parse_qsl(url.query)))
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join(["GET", url.path, query, headers, names, hashlib.sha256().hexdigest()])
    scope, signature = [stamp[:8], "eu-west-1", "aps", "aws4_request"], b"AWS4secret"
    signed = "\n".join(
        ["AWS4-HMAC-SHA256", stamp, "/".join(scope), hashlib.sha256(canonical.encode()).hexdigest()]
    )
    for part in (*scope, signed):
        signature = hmac.digest(signature, part.encode(), "sha256")
    return given["Signature"] == signature.hex() and request.headers["X-Amz-Security-Token"] == "session"


def test_amazons_is_asked_with_sigv4(ask, monkeypatch):
    assert "botocore found no credentials" in ask("aws", is_signed_for_amazon, run_assess).stderr
    for name, text in {
        "ACCESS_KEY_ID": "key",
        "SECRET_ACCESS_KEY": "secret",
        "SESSION_TOKEN": "session",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", text)
    assert workloads(ask("aws", is_signed_for_amazon)["causes"]) == [HOG]
    assert "needs the policy AmazonPrometheusQueryAccess" in ask("aws", lambda _: False, run_assess).stderr


def test_googles_is_asked_with_the_default_credentials(ask, monkeypatch, certificates, tmp_path):
    scopes = []

    def issue(request):
        form = parse_qs(request.rfile.read(int(request.headers["Content-Length"])).decode())
        scopes.append(jwt.decode(form["assertion"][0], options={"verify_signature": False})["scope"])
        return 200, {"access_token": "issued", "expires_in": 3600}

    with http_server(issue) as port:
        account = {
            "type": "service_account",
            "project_id": "shop",
            "client_email": "reader@shop.example",
            "private_key": (certificates / "apiserver.key").read_text(),
            "token_uri": f"http://127.0.0.1:{port}/token",
        }
        (file := tmp_path / "account.json").write_text(json.dumps(account))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(file))
        found = ask("google", lambda request: request.headers["Authorization"] == "Bearer issued")
    assert (workloads(found["causes"]), scopes) == (
        [HOG],
        ["https://www.googleapis.com/auth/monitoring.read"],
    )


def test_azures_is_asked_with_the_default_credential(ask, monkeypatch):
    audiences = []

    def issue(request):
        audiences.extend(parse_qs(urlsplit(request.path).query)["resource"])
        return 200, {"access_token": "issued", "expires_on": str(int(time.time()) + 86400)}

    with http_server(issue) as port:
        monkeypatch.setenv("IDENTITY_ENDPOINT", f"http://127.0.0.1:{port}/token")
        monkeypatch.setenv("IDENTITY_HEADER", "a header")
        found = ask("azure", lambda request: request.headers["Authorization"] == "Bearer issued")
    assert (workloads(found["causes"]), audiences) == ([HOG], ["https://prometheus.monitor.azure.com"])


@pytest.mark.parametrize("cloud", HOSTS)
def test_a_refusal_names_the_extra_and_the_proxy(ask, monkeypatch, cloud):
    monkeypatch.setitem(sys.modules, LIBRARIES[cloud], None)
    result = ask(cloud, lambda request: "Authorization" in request.headers, run_assess)
    assert (result.exit_code, f"pip install '.[{cloud}]'" in result.stderr, "or else" in result.stderr) == (
        1,
        True,
        True,
    )


@pytest.mark.parametrize("host", HOSTS.values())
def test_a_clouds_credentials_go_only_to_its_own_host_and_encrypted(host):
    assert cloud_login(f"http://{host}").headers(f"http://{host}/api/v1/query") == {}
    assert [cloud_login(f"https://{each}") for each in (f"{host}.example.com", f"example.com/{host}")] == [
        None
    ] * 2
