"""Admission webhooks on evictions: one that denies, as KubeVirt's does, and one that is down."""

import base64
import json
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from extender.adapters.kube.pods import PODS
from extender.errors import ApiError
from extender.sandbox.children import wait_for

_CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


def deny_evictions(cluster, folder, code):
    """Returns the list to which the name of each denied pod is added."""
    denied = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
            denied.append(request["name"])
            verdict = {
                "uid": request["uid"],
                "allowed": False,
                "status": {"code": code, "message": "migrating"},
            }
            review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": verdict}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

    certificate, key = folder / "webhook.crt", folder / "webhook.key"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=hook -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server = cluster.exits.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cluster.exits.callback(server.shutdown)

    authority = base64.b64encode(certificate.read_bytes()).decode()
    _register(cluster, {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": authority})
    denied.clear()
    return denied


def break_evictions(cluster, pod):
    """Of that pod alone. The port is ours, and refuses connections."""
    closed = cluster.exits.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    only = {"name": "only", "expression": f"request.name in ['absent', '{pod}']"}
    _register(cluster, {"url": f"https://127.0.0.1:{closed.getsockname()[1]}"}, matchConditions=[only])


def _register(cluster, address, **fields):
    hook = {
        **fields,
        "name": "migrate.example.com",
        "clientConfig": address,
        "rules": [
            {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "operations": ["CREATE"],
                "resources": ["pods/eviction"],
            }
        ],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    cluster.client.create(_CONFIGURATIONS, {"metadata": {"name": "migrate"}, "webhooks": [hook]})
    cluster.exits.callback(wait_for, "the webhook to go", lambda: not _is_called(cluster))
    cluster.exits.callback(cluster.client.delete, f"{_CONFIGURATIONS}/migrate")
    wait_for("the webhook", lambda: _is_called(cluster))


def _is_called(cluster):
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "absent"}}
    try:
        cluster.client.create(f"{PODS.path('absent', 'default')}/eviction", body)
    except ApiError as error:
        return "webhook" in str(error)
