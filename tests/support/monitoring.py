"""What `collect` reads: a real Prometheus, and stand-ins for a kubelet's series and for metrics-server."""

import json
import re
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import urllib3

from extender.sandbox.children import Child, free_port, wait_for
from extender.sandbox.programs import fetch

METRICS_API = "/apis/metrics.k8s.io/v1beta1"

_API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"


@contextmanager
def http_server(answer, certificates=None):
    """Yields its port. `answer(request)` gives a status and a body: bytes, chunks or a JSON document.

    Headers may follow. With None, the connection is dropped.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (answered := answer(self)) is None:
                return
            status, body, headers = (*answered, {})[:3]
            body = json.dumps(body).encode() if isinstance(body, dict) else body
            with suppress(OSError):  # the client may refuse the rest
                self.send_response(status)
                length = {"Content-Length": str(len(body))} if isinstance(body, bytes) else {}
                for name, text in (length | headers).items():
                    self.send_header(name, text)
                self.end_headers()
                for chunk in [body] if isinstance(body, bytes) else body:
                    self.wfile.write(chunk)

        do_POST = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / "apiserver.crt", certificates / "apiserver.key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def gateway(prometheus, meddle, certificates=None):
    """Before a real Prometheus. `meddle(request, query, forward)` answers, as for `http_server`.

    Yields its port. Like Google's and Azure's stores, it refuses a pattern for a metric's name.
    """

    def answer(request):
        def forward():
            reply = urllib3.request("GET", prometheus + request.path[request.path.index("/api/v1/") :])
            return reply.status, reply.json()

        (query,) = parse_qs(urlsplit(request.path).query)["query"]
        return (
            (501, b"not implemented")
            if re.search(r"__name__\s*(=~|!)", query)
            else meddle(request, query, forward)
        )

    with http_server(answer, certificates) as port:
        yield port


def prometheus_program():
    return fetch("prometheus") / "prometheus"


@contextmanager
def real_prometheus(program, folder, *jobs):
    """Yields its URL."""
    settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}
    (folder / "prometheus.yaml").write_text(json.dumps(settings))
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={folder / 'prometheus.yaml'}", f"--storage.tsdb.path={folder / 'tsdb'}"]
    child = Child([program, *flags, f"--web.listen-address={address}"], folder / "prometheus.log")
    try:
        child.wait_until("Prometheus", lambda: "Server is ready" in child.log())
        yield f"http://{address}"
    finally:
        child.kill()


class FakeMetricsServer:
    """Behind the real API server's aggregation layer, as conda-forge has no metrics-server."""

    def __init__(self, cluster):
        self.nodes = {}  # name to CPU quantity
        self.pods = {}  # name to its containers' quantities
        self.memory = {}  # of a node, or of each of a pod's containers, by name
        self.frozen = {}  # node to the time that its reading stays at
        self.broken = set()  # of "nodes" and "pods"
        self.polls = 0
        port = cluster.exits.enter_context(http_server(self._answer, cluster.plane.folder / "certs"))
        self._register(cluster, port)

    def wait_for_polls(self, count=3):
        target = self.polls + count
        wait_for("more polls", lambda: self.polls >= target)

    def _answer(self, request):
        plural = request.path.removeprefix(f"{METRICS_API}/")
        self.polls += plural == "nodes"
        if plural in self.broken:
            return 500, {"message": "out of order"}
        if plural == "nodes":
            items = [self._item(name, usage=self._usage(name, cpu)) for name, cpu in dict(self.nodes).items()]
        elif plural == "pods":
            items = [
                self._item(
                    name,
                    containers=[
                        {"name": f"c{at}", "usage": self._usage(name, cpu)} for at, cpu in enumerate(cpus)
                    ],
                )
                for name, cpus in dict(self.pods).items()
            ]
        elif request.path.startswith(METRICS_API):
            return 200, {"kind": "APIResourceList", "groupVersion": "metrics.k8s.io/v1beta1", "resources": []}
        else:
            return 404, b""
        return 200, {"items": items}

    def _usage(self, name, cpu):
        return {"cpu": cpu} | ({"memory": self.memory[name]} if name in self.memory else {})

    def _item(self, name, **fields):
        moment = datetime.fromtimestamp(self.frozen.get(name, time.time()), UTC).isoformat()
        return {"metadata": {"name": name, "namespace": "default"}, "timestamp": moment, **fields}

    def _register(self, cluster, port):
        client, services = cluster.client, "/api/v1/namespaces/default/services"
        spec = {"type": "ExternalName", "externalName": "localhost"}
        client.create(services, {"metadata": {"name": "metrics-server"}, "spec": spec})
        cluster.exits.callback(client.delete, f"{services}/metrics-server")
        spec = {
            "group": "metrics.k8s.io",
            "version": "v1beta1",
            "service": {"namespace": "default", "name": "metrics-server", "port": port},
            "insecureSkipTLSVerify": True,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
        }
        client.create(_API_SERVICES, {"metadata": {"name": "v1beta1.metrics.k8s.io"}, "spec": spec})
        cluster.exits.callback(client.delete, f"{_API_SERVICES}/v1beta1.metrics.k8s.io")
        wait_for("the metrics API", lambda: client.get(f"{METRICS_API}/pods"))
