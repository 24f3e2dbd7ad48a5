"""A running `serve`, called as the scheduler calls it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from extender.sandbox.children import free_port, wait_for
from extender.sandbox.control_plane import shipped

_http = urllib3.PoolManager(retries=False, timeout=60)


class Extender:
    def __init__(self, cluster, config=None, kubeconfig=None, ready=True):
        self.metrics_port = free_port()
        serving = cluster.plane.start_serve(
            f"--metrics-bind=127.0.0.1:{self.metrics_port}",
            config=config,
            kubeconfig=kubeconfig,
            probe="/readyz" if ready else "/healthz",
        )
        self.child, self.port, self.url, self.status = *serving, serving.url, serving.status

    def post(self, verb, **options):
        return _http.request("POST", f"{self.url}/{verb}", **options)

    def call(self, verb, pod, **arguments):
        response = self.post(verb, json={"Pod": pod, **arguments})
        assert response.status == 200, response.data
        return response.json()

    def passed(self, pod, names):
        return self.call("filter", pod, NodeNames=list(names))["NodeNames"]

    def scores(self, pod, names):
        reply = self.call("prioritize", pod, NodeNames=list(names))
        return dict.fromkeys(names, 0) | {each["Host"]: each["Score"] for each in reply}

    def metric(self, name, **labels):
        return metric(self.metrics_port, name, **labels)

    def wait_for_metric(self, name, value, **labels):
        wait_for(f"{name} {labels} to be {value}", lambda: self.metric(name, **labels) == value)


def start_scheduler(cluster, config=None, later=()):
    """With `serve`. A loaded machine must not run into the short timeout, which has a test of its own."""
    extender = Extender(cluster, config)
    (entry,) = shipped("scheduler-config/kube-scheduler.yaml")["extenders"]
    patient = entry | {"urlPrefix": extender.url, "httpTimeout": "30s"}
    cluster.plane.start_scheduler(extender.url, extenders=[patient, *later])
    return extender


@contextmanager
def extender_that_passes_only(node):
    """Somebody else's, as its entry in the scheduler's config."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            offered = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["NodeNames"]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"NodeNames": [name for name in offered if name == node]}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield {"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True}
        server.shutdown()


def metric(port, name, **labels):
    """The sum of the samples of pressure_extender_NAME that have these labels."""
    text = _http.request("GET", f"http://127.0.0.1:{port}/metrics").data.decode()
    return sum(
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == f"pressure_extender_{name}" and labels.items() <= sample.labels.items()
    )
