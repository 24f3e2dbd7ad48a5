"""The client beside the real kubectl, on one API server."""

import base64
import json
import os
import signal
import subprocess
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import pytest

from extender.adapters.kube._kubeconfig import Cluster, kubernetes_package
from extender.adapters.kube._transport import proxy_of
from extender.adapters.kube.client import Client
from extender.errors import ApiError, ExtenderError
from extender.sandbox.children import free_port, wait_for
from extender.sandbox.control_plane import ControlPlane
from tests.support.kubeconfigs import OldAuthority, Plugin, tunnel_to

SECRET = "hunter2"
AUTHORITY = OldAuthority()
REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    """It accepts the old authority's clients, and shows a certificate of it under the name old.test."""
    authority, certificate, key = (tmp_path_factory.mktemp("pki") / name for name in ("ca", "crt", "key"))
    for path, text in zip(
        (authority, certificate, key), (AUTHORITY.pem, *AUTHORITY.issue("old.test")), strict=True
    ):
        path.write_text(text)
    flags = [f"--client-ca-file={authority}", f"--tls-sni-cert-key={certificate},{key}"]
    with ControlPlane(api_server_flags=flags) as plane:
        yield plane


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("KUBE"):
            monkeypatch.delenv(name)


@pytest.fixture
def write(plane, tmp_path):
    def write(user=None, name="config", **cluster):
        document = json.loads(plane.kubeconfig.read_text())
        document["clusters"][0]["cluster"] |= {key.replace("_", "-"): each for key, each in cluster.items()}
        if user is not None:
            document["users"][0]["user"] = user
        (tmp_path / name).write_text(json.dumps(document))
        return str(tmp_path / name)

    return write


@pytest.fixture
def agreed(plane, tmp_path):
    """Who the API server takes us for, which must be who it takes kubectl for."""

    def agreed(kubeconfig):
        command = [plane.programs / "kubectl", "auth", "whoami", "-ojson", f"--cache-dir={tmp_path}/cache"]
        done = subprocess.run(
            command, env=os.environ | {"KUBECONFIG": kubeconfig}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        ours = whoami(Client(kubeconfig))
        assert ours == json.loads(done.stdout)["status"]["userInfo"]
        return ours["username"]

    return agreed


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


@pytest.fixture
def skip_ahead(monkeypatch):
    def skip_ahead(seconds):
        monkeypatch.setattr(time, "time", lambda before=time.time: before() + seconds)

    return skip_ahead


def whoami(client):
    return client.create(REVIEWS, {})["status"]["userInfo"]


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def token_of(plane, account):
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    plane.client.create(accounts, {"metadata": {"name": account}})
    return plane.client.create(f"{accounts}/{account}/token", {"spec": {}})["status"]["token"]


def certificate_of(name):
    return dict(zip(("clientCertificateData", "clientKeyData"), AUTHORITY.issue(name), strict=True))


def failure(kubeconfig):
    """Its message. Not even a traceback holds the secret."""
    with pytest.raises(ExtenderError) as caught:
        whoami(Client(kubeconfig))
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


def test_a_client_names_its_server_and_context(plane, write):
    client = Client(write(server=f"https://me:{SECRET}@127.0.0.1:{plane.port}/"))
    assert (client.server, client.context) == (f"https://127.0.0.1:{plane.port}", "sandbox")


def test_in_a_pod_the_service_account_is_used_and_there_is_no_context(plane, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(plane.token)
    paths = kubernetes_package().config.incluster_config
    monkeypatch.setattr(paths, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(paths, "SERVICE_CERT_FILENAME", str(plane.folder / "certs/apiserver.crt"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))
    client = Client()
    assert (whoami(client)["username"], client.context) == ("admin", None)


@pytest.mark.parametrize("also", [{}, {"token": "stale"}])
def test_a_token_file_may_end_in_a_newline_and_outranks_a_token(plane, write, agreed, tmp_path, also):
    (tmp_path / "token").write_text(f"{plane.token}\n")
    assert agreed(write({"tokenFile": "token"} | also)) == "admin"


def test_a_rotated_token_file_is_read_before_the_old_token_is_refused(plane, write, tmp_path, skip_ahead):
    (tmp_path / "token").write_text(plane.token)
    client = Client(write({"tokenFile": "token"}))
    (tmp_path / "token").write_text("")
    skip_ahead(61)
    assert whoami(client)["username"] == "admin"
    (tmp_path / "token").write_text(token_of(plane, "rotated"))
    wait_for("the new token", lambda: whoami(client)["username"].endswith(":rotated"), 10)


def test_a_401_has_the_kubeconfig_read_again_but_never_leads_to_another_server(plane, write, caplog):
    client = Client(write({"token": "revoked"}))
    write(server=f"https://127.0.0.1:{free_port()}")
    for _ in range(2):
        with pytest.raises(ApiError, match="HTTP 401"):
            whoami(client)
    assert "names another server" in caplog.text
    write()
    wait_for("the new token", lambda: whoami(client), 10)


def test_we_act_as_whom_the_kubeconfig_impersonates(plane, write, agreed):
    user = {"token": plane.token, "as": "zoë", "as-uid": "7", "as-groups": ["a", "b, c"]}
    kubeconfig = write(user | {"as-user-extra": {"example.com/scope": ["x", "y"]}})
    assert agreed(kubeconfig) == "zoë"
    with pytest.raises(ApiError, match="HTTP 403"):
        Client(kubeconfig).get("/api/v1/nodes")


def test_groups_without_a_user_to_impersonate_are_refused(plane, write):
    assert "need `as`" in failure(write({"token": plane.token, "as-groups": ["a"]}))


def test_in_a_list_the_first_file_wins_and_paths_are_relative_to_their_own(plane, write, agreed, tmp_path):
    (tmp_path / "sub").mkdir()
    for name, text in zip(("sub/crt", "sub/key"), AUTHORITY.issue("ann"), strict=True):
        (tmp_path / name).write_text(text)
    users = [{"name": "sandbox", "user": {"client-certificate": "crt", "client-key": "key", "exec": None}}]
    (tmp_path / "sub/users").write_text(json.dumps({"current-context": "", "users": users}))
    (tmp_path / "empty").touch()
    (tmp_path / "last").write_text("current-context: other")
    write()
    names = ["missing", "empty", "sub/users", "config", "last"]
    assert agreed(":".join(str(tmp_path / name) for name in names)) == "ann"


def test_an_older_authority_is_trusted_under_the_tls_server_name(write, agreed):
    trust = {"certificate_authority": "", "certificate_authority_data": encoded(AUTHORITY.pem)}
    assert agreed(write(tls_server_name="old.test", **trust)) == "admin"


@pytest.mark.parametrize(
    "cluster",
    [
        {"tls_server_name": "wrong.test"},
        {"certificate_authority": ""},
        {"certificate_authority": "", "certificate_authority_data": encoded(AUTHORITY.pem)},
    ],
)
def test_a_server_that_cannot_prove_its_name_is_refused(write, cluster):
    assert "CERTIFICATE_VERIFY_FAILED" in failure(write(**cluster))


def test_a_rotated_authority_is_trusted_without_a_restart(plane, write, tmp_path):
    authority = tmp_path / "authority"
    authority.write_text(AUTHORITY.pem)
    client = Client(write(certificate_authority=str(authority)))
    for text, complaint in ((AUTHORITY.pem, "CERTIFICATE_VERIFY_FAILED"), ("", "is empty")):
        authority.write_text(text)
        with pytest.raises(ApiError, match=complaint):
            whoami(client)
    authority.write_text((plane.folder / "certs/apiserver.crt").read_text())
    assert whoami(client)["username"] == "admin"


def test_no_two_connections_share_a_tls_context(write):
    client = Client(write())
    with client.open("GET", "/version") as first, client.open("GET", "/version") as second:
        assert first.connection.sock.context is not second.connection.sock.context


@pytest.mark.filterwarnings("error")
def test_verification_can_be_switched_off(write, agreed):
    assert agreed(write(certificate_authority="", insecure_skip_tls_verify=True)) == "admin"


def test_the_oidc_provider_gives_its_token(plane, write, agreed):
    config = {"id-token": token_of(plane, "oidc"), "client-id": "x", "idp-issuer-url": "https://127.0.0.1"}
    assert agreed(write({"auth-provider": {"name": "oidc", "config": config}})).endswith(":oidc")


def test_a_plugin_is_run_as_kubectl_runs_it(plane, write, agreed, plugin):
    plugin.issues(token=plane.token)
    user = plugin.user(args=["a b"], env=[{"name": "TEAM", "value": "x"}], provideClusterInfo=True)
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "y"}}]
    assert agreed(write(user, extensions=extensions, tls_server_name="kubernetes")) == "admin"
    ours, kubectls = plugin.runs()[-1], plugin.runs()[0]
    assert ours == kubectls


def test_a_plugin_may_give_a_certificate_and_later_another(write, agreed, plugin, skip_ahead):
    plugin.issues(lasting=600, **certificate_of("ann"))
    assert agreed(write(plugin.user())) == "ann"
    client = Client(write(plugin.user()))
    whoami(client)
    plugin.issues(**certificate_of("bob"))
    skip_ahead(590)
    assert whoami(client)["username"] == "bob"


@pytest.mark.parametrize(("lasting", "runs"), [(None, 1), (120, 2)])
def test_a_plugin_is_run_again_only_near_its_expiry_and_by_one_thread(
    plane, write, plugin, skip_ahead, lasting, runs
):
    plugin.issues(lasting, token=plane.token)
    client = Client(write(plugin.user()))
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(whoami, [client] * 8))
        assert len(plugin.runs()) == 1
        plugin.issues(600, token=plane.token)
        skip_ahead(110)
        list(threads.map(whoami, [client] * 8))
    assert len(plugin.runs()) == runs


def test_a_failing_or_missing_plugin_names_its_cause(write, plugin, capfd):
    failing = plugin.user(command="sh", args=["-c", f"echo {SECRET}; echo log in first >&2; exit 3"])
    assert "plugin sh failed with exit code 3" in failure(write(failing))
    assert capfd.readouterr() == ("", "log in first\n")
    missing = plugin.user(command="no-such-plugin", installHint="Install\nit.")
    assert "no-such-plugin is missing or not executable. Install it." in failure(write(missing))


@pytest.mark.parametrize("text", [SECRET, json.dumps({"apiVersion": SECRET, "status": {"token": SECRET}})])
def test_what_a_plugin_prints_is_not_quoted(write, plugin, text):
    plugin.prints(text)
    assert "the credential plugin" in failure(write(plugin.user()))


@pytest.mark.parametrize(
    ("user", "cluster", "cause"),
    [
        ({"token": f"{SECRET}\nmore"}, {}, "the token holds a line break"),
        ({"token": f"{SECRET}€"}, {}, "HTTP 401"),
        ({"token": [SECRET]}, {}, "got `array` - at `$.token`"),
        ({"tokenFile": SECRET}, {}, "cannot read the tokenFile"),
        ({"client-certificate-data": encoded("x"), "client-key-data": SECRET}, {}, "not base64"),
        ({"client-certificate-data": encoded("x"), "client-key-data": encoded(SECRET)}, {}, "not a pair"),
        ({"auth-provider": {"name": "oidc", "config": {"client-secret": SECRET}}}, {}, "oidc gave no token"),
        ({"token": SECRET}, {"server": None}, "missing required field `server`"),
        (None, {"server": f"https://me:{SECRET}@127.0.0.1:CLOSED"}, "no answer"),
        (None, {"server": f"https://127.0.0.1:CLOSED/{SECRET}@127.0.0.1"}, "server is not a valid URL"),
        (None, {"proxy_url": f"http://me:{SECRET}@127.0.0.1:CLOSED"}, "through the proxy http://127.0.0.1"),
        (None, {"proxy_url": f"http://me:{SECRET}@127.0.0.1:port"}, "proxy-url is not a valid URL"),
    ],
)
def test_a_broken_entry_is_named_and_not_quoted(write, user, cluster, cause):
    cluster = {key: each and each.replace("CLOSED", str(free_port())) for key, each in cluster.items()}
    assert cause in failure(write(user, **cluster))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"users:\n- token: *{SECRET}", "not valid YAML at line 2"),
        (f"users:\n- token: !{SECRET}", "not valid YAML at line 2"),
        (f"users:\n- token: {SECRET}: x", "not valid YAML at line 2"),
        (f"users:\n- token: !!int {SECRET}", "not a kubeconfig"),
        (f"users:\n- token: {SECRET}\n- name: x", "not a kubeconfig"),
        (SECRET, "not a kubeconfig"),
    ],
)
def test_a_broken_file_is_named_and_not_quoted(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)
    assert cause in failure(str(tmp_path / "config"))


def test_a_token_that_the_server_quotes_is_hidden(plane):
    with pytest.raises(ApiError, match=r"invalid selector: '\*\*\*'"):
        plane.client.get("/api/v1/nodes", {"fieldSelector": plane.token})


@pytest.mark.parametrize("where", ["proxy-url", "HTTPS_PROXY"])
def test_a_proxy_gets_the_login_in_its_url(plane, write, agreed, monkeypatch, where):
    # This machine too, but not by a name that counts as loopback.
    cluster = {"server": f"https://0.0.0.0:{plane.port}", "tls_server_name": "kubernetes"}
    with tunnel_to(plane.port) as (address, asked):
        if where == "proxy-url":
            cluster["proxy_url"] = f"http://me:p%40ss@{address}"
            monkeypatch.setenv("NO_PROXY", "*")
        else:
            monkeypatch.setenv(where, f"me:p%40ss@{address}")
        assert agreed(write(**cluster)) == "admin"
    assert len(asked) >= 2
    assert all(f"Proxy-Authorization: Basic {encoded('me:p@ss')}" in each for each in asked)


def test_the_environment_never_sends_loopback_to_a_proxy(write, agreed, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{free_port()}")
    assert agreed(write()) == "admin"


def test_a_socks_proxy_works_or_names_the_package_that_it_needs(plane, write, agreed):
    with tunnel_to(plane.port) as (address, asked):
        kubeconfig = write(proxy_url=f"socks5://{address}")
        if find_spec("socks"):
            assert agreed(kubeconfig) == "admin"
            assert len(asked) >= 2
        else:
            assert "pip install PySocks" in failure(kubeconfig)


@pytest.mark.parametrize(
    ("host", "direct", "proxied"),
    [
        ("10.1.2.3", ["a.test, 10.0.0.0/8", "10.1.2.3:443", "*"], ["", "10.2.0.0/16", "10.1.2.3:80", "::/0"]),
        ("[fd00::1]:6443", ["fd00::/8", "fd00::1", "[fd00::1]:6443"], ["10.0.0.0/8"]),
        ("api.a.test", ["A.test", ".a.test", "*.a.test", "a.test:443"], ["pi.a.test", ".api.a.test", ","]),
    ],
)
def test_no_proxy_follows_the_rules_of_go(monkeypatch, host, direct, proxied):
    monkeypatch.setenv("https_proxy", "127.0.0.1:3128")
    for value in direct + proxied:
        monkeypatch.setenv("NO_PROXY", value)
        assert (proxy_of(Cluster(f"https://{host}")) is None) == (value in direct), value


def test_a_worker_that_replaces_another_still_has_the_embedded_authority(plane, write):
    authority = encoded((plane.folder / "certs/apiserver.crt").read_text())
    serving = plane.start_serve(
        kubeconfig=write(certificate_authority="", certificate_authority_data=authority)
    )

    try:
        [first] = serving.child.forks()
        os.kill(first, signal.SIGTERM)
        wait_for("another worker", lambda: serving.child.forks() not in ([], [first]))
        wait_for("it to list the cluster", lambda: serving.status("/readyz") == 200, 30)
    finally:
        serving.child.kill()
