"""Pods that call for a boost, and what has become of their requests."""

import pytest

from extender.adapters.kube.pods import PODS
from extender.adapters.kube.version import serves_resize
from extender.sandbox.children import wait_for
from tests.support.stage import Stage

BOOST = {"actions": ["boost"]}


class BoostStage(Stage):
    def __init__(self, cluster, **options):
        if not serves_resize(cluster.client):
            pytest.skip("pods are resized in place from 1.33")
        super().__init__(cluster, **options)

    def starve(self, app, **template):
        """A Deployment's pod of 100m, on a Soft node of its name, beside a cause that requests 2 CPUs."""
        self.add_scene(app, 11, cpu="2")
        (pod,) = self.add_workload(app, [app], **template)
        self.loads[pod.uid] = 0.65
        return pod

    def add_pod(self, app, node, load, **options):
        """One that no controller has made, in the namespace `app`."""
        self.add_namespace(app)
        name = options.pop("name", app)
        self.loads[self.cluster.add_pod(name, namespace=app, node=node, running_for=600, **options)] = load
        return self.cluster.pod(name, app)

    def add_autoscaler(self, app, target, kind="apps/v1/Deployment", name=None, **fields):
        version, kind = kind.rsplit("/", 1)
        spec = {
            "scaleTargetRef": {"apiVersion": version, "kind": kind, "name": name or app},
            "maxReplicas": 5,
            "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
        }
        path = f"/apis/autoscaling/v2/namespaces/{app}/horizontalpodautoscalers"
        self.client.create(path, {"metadata": {"name": app}, "spec": spec | fields})

    def stored(self, pod):
        return self.client.get(PODS.path(pod.name, pod.namespace))

    def request(self, pod):
        """Of its container `main`."""
        now = self.cluster.pod(pod.name, pod.namespace)
        return next(each.cpu_request for each in now.spec.containers if each.name == "main")

    def is_boosted(self, pod):
        return self.request(pod) > next(
            each.cpu_request for each in pod.spec.containers if each.name == "main"
        )

    def wait_for_boosts(self, *pods):
        for pod in pods:
            wait_for(f"{pod.full_name} to be boosted", lambda pod=pod: self.is_boosted(pod))

    def wait_for_put_back(self, *pods):
        for pod in pods:
            wait_for(f"the boost of {pod.full_name} to end", lambda pod=pod: not self.is_boosted(pod))

    def assert_never_boosted(self, *pods):
        """Though they starve."""
        boosted = [
            pod.full_name for pod in pods if self.is_boosted(pod) or self.events_on(pod, "CPUPressureBoost")
        ]
        assert not boosted, f"{boosted} were boosted"
        for pod in pods:
            assert self.judgement(pod)["candidates"][0]["starved"], f"{pod.full_name} needs no boost"
