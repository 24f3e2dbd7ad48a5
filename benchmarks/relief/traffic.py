"""HTTP traffic that follows a Service's EndpointSlices, as an ingress controller's does."""

from extender.sandbox.children import wait_for
from tests.support.service import PORT, HttpService
from tests.support.two_nodes import SERVICES_PATH, TwoNodes

_SLICES_PATH = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
# Stricter than kube-proxy, which falls back on terminating pods.
_READY = r'{{range .endpoints}}{{if .conditions.ready}}{{index .addresses 0}} {{end}}{{end}}{{"\n"}}'


def start_traffic(cluster: TwoNodes, name: str, service: HttpService) -> None:
    """A watch writes a line for each version of the Service's one slice, so that no gap is missed."""
    plane, labels, selector = cluster.plane, {"app": name}, f"kubernetes.io/service-name={name}"
    spec = {"selector": labels, "ports": [{"port": PORT}]}
    cluster.client.create(SERVICES_PATH, {"metadata": {"name": name, "labels": labels}, "spec": spec})
    wait_for(
        "an EndpointSlice", lambda: cluster.client.get(_SLICES_PATH, {"labelSelector": selector})["items"]
    )
    flags = ["--watch", f"--selector={selector}", f"--output=go-template={_READY}"]
    watch = plane.spawn(f"endpoints-{name}", cluster.kubectl_command("get", "endpointslices", *flags))
    watch.wait_until("an endpoint", lambda: watch.log_file.read_text().strip())
    plane.spawn(f"callers-{name}", [*service.command(cluster.service_program), watch.log_file])
    wait_for("the first requests", service.reports)
