"""metrics.k8s.io for the real autoscaler and descheduler, behind the API server's aggregation layer."""

import json
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import ControlPlane
from extender.sandbox.objects import Json, timestamp

_GROUP = "metrics.k8s.io/v1beta1"
_RESOURCE = {"name": "pods", "kind": "PodMetrics", "namespaced": True, "verbs": ["get", "list"]}
_NODE_RESOURCE = {"name": "nodes", "kind": "NodeMetrics", "namespaced": False, "verbs": ["get"]}

# Takes the label `app`, or an empty text for all. Yields each pod's namespace, name and CPUs by container.
UsageOf = Callable[[str], Iterable[tuple[str, str, dict[str, float]]]]
# Returns the CPUs in use, by node.
NodeUsage = Callable[[], dict[str, float]]


@contextmanager
def metrics_api(plane: ControlPlane, usage_of: UsageOf, node_usage: NodeUsage = dict) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            document = _answer(usage_of, node_usage, self.path)
            body = json.dumps(document).encode()
            self.send_response(200 if document else 404)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(plane.folder / "certs/apiserver.crt", plane.folder / "certs/apiserver.key")
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.handle_error = lambda *_: None  # the API server drops its connections as it pleases
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            _register(plane, server.server_port)
            yield
        finally:
            server.shutdown()


def _answer(usage_of: UsageOf, node_usage: NodeUsage, url: str) -> Json:
    path, query = urlsplit(url)[2:4]
    if path == f"/apis/{_GROUP}":
        return {
            "kind": "APIResourceList",
            "apiVersion": "v1",
            "groupVersion": _GROUP,
            "resources": [_RESOURCE, _NODE_RESOURCE],
        }
    parent, _, name = path.rpartition("/")
    if parent.endswith("/nodes") and (cpus := node_usage().get(name)) is not None:
        return _reading("NodeMetrics", name=name) | {"usage": _usage(cpus)}
    if parent.endswith("/pods"):
        return next((_pod_metrics(*pod) for pod in usage_of("") if pod[1] == name), {})
    if name != "pods":
        return {}
    [selector] = parse_qs(query).get("labelSelector", [""])
    items = [_pod_metrics(*pod) for pod in usage_of(selector.removeprefix("app="))]
    return {"kind": "PodMetricsList", "apiVersion": _GROUP, "metadata": {}, "items": items}


def _pod_metrics(namespace: str, name: str, usage: dict[str, float]) -> Json:
    containers = [{"name": container, "usage": _usage(cpus)} for container, cpus in usage.items()]
    return _reading("PodMetrics", name=name, namespace=namespace) | {"containers": containers}


def _reading(kind: str, **metadata: str) -> Json:
    when = {"timestamp": timestamp(time.time()), "window": "15s"}
    return {"kind": kind, "apiVersion": _GROUP, "metadata": metadata, **when}


def _usage(cpus: float) -> Json:
    """The descheduler refuses a reading without memory."""
    return {"cpu": f"{round(1000 * cpus)}m", "memory": "1Mi"}


def _register(plane: ControlPlane, port: int) -> None:
    service = {"metadata": {"name": "metrics"}, "spec": {"type": "ExternalName", "externalName": "localhost"}}
    plane.client.create("/api/v1/namespaces/default/services", service)
    spec = {
        "group": "metrics.k8s.io",
        "version": "v1beta1",
        "service": {"namespace": "default", "name": "metrics", "port": port},
        "insecureSkipTLSVerify": True,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    body = {"metadata": {"name": "v1beta1.metrics.k8s.io"}, "spec": spec}
    plane.client.create("/apis/apiregistration.k8s.io/v1/apiservices", body)
    wait_for("the metrics API", lambda: plane.client.get(f"/apis/{_GROUP}/pods"))
