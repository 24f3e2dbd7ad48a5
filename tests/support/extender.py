"""A running `serve`, called as the scheduler calls it."""

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from extender.sandbox.children import free_port, wait_for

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
        return {each["Host"]: each["Score"] for each in self.call("prioritize", pod, NodeNames=list(names))}

    def metric(self, name, **labels):
        return metric(self.metrics_port, name, **labels)

    def wait_for_metric(self, name, value, **labels):
        wait_for(f"{name} {labels} to be {value}", lambda: self.metric(name, **labels) == value)


def metric(port, name, **labels):
    """The sum of the samples of pressure_extender_NAME that have these labels."""
    text = _http.request("GET", f"http://127.0.0.1:{port}/metrics").data.decode()
    return sum(
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == f"pressure_extender_{name}" and labels.items() <= sample.labels.items()
    )
