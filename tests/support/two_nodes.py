"""Two real nodes of one CPU each, on which the whole product can run."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from extender.errors import ExtenderError
from extender.sandbox.children import wait_for
from tests.support.cgroups import hierarchies, make_cgroup
from tests.support.kubelet import Kubelet
from tests.support.real_cluster import RealCluster
from tests.support.service import build_service

FIRST, SECOND = "real-1", "real-2"
PODS_PATH = "/api/v1/namespaces/default/pods"
SERVICES_PATH = "/api/v1/namespaces/default/services"
REPORTS_PATH = "/apis/cpu.pressure-extender/v1alpha1/nodepressures"
WORKLOAD_PATHS = {
    "Deployment": "/apis/apps/v1/namespaces/default/deployments",
    "Job": "/apis/batch/v1/namespaces/default/jobs",
}

_WEIGHT = 16  # of both nodes together, against one process outside them
# The product of this checkout, whichever one the environment has installed.
_THIS_CHECKOUT = {"PYTHONPATH": str(Path(__file__).parents[2]), "PYTHONSAFEPATH": "1"}
_LEFT_BY_THE_PRODUCT = (
    REPORTS_PATH,
    "/api/v1/namespaces/default/events",
    "/api/v1/namespaces/pressure-extender/configmaps",
    "/apis/coordination.k8s.io/v1/namespaces/pressure-extender/leases",
)


class TwoNodes(RealCluster):
    """The image has the program `service`. On a machine of two CPUs, the control plane shares the nodes'."""

    @contextmanager
    def scheduling(self, config, logs=None):
        """The scheduler with the whole product, or alone if `config` is None.

        Leaving copies their logs to the folder `logs`, and empties the cluster for the next use.
        """
        first_child = len(self.plane.children)
        try:
            self.plane.start_scheduler(None if config is None else self._start_product(config))
            yield
            children = self.plane.children[first_child:]
            if ended := [child.log_file.stem for child in children if not child.running()]:
                raise ExtenderError(f"{', '.join(ended)} ended early")
        finally:
            for child in self.plane.children[first_child:]:
                child.kill()
                if logs:
                    shutil.copy(child.log_file, logs)
            self._empty()

    def cordon(self, name, cordoned=True):
        self.client.patch(f"/api/v1/nodes/{name}", {"spec": {"unschedulable": cordoned}})

    def _start_product(self, config):
        """Returns the extender's URL."""
        with patch.dict(os.environ, _THIS_CHECKOUT):
            for each in self.kubelets:
                flags = (f"--node={each.name}", f"--cgroup-root=/sys/fs/cgroup/{each.cgroup}")
                self.plane.start_product("agent", *flags, config=config)
            self.plane.start_product("evict", config=config)
            url = self.plane.start_serve(config=config).url
        wait_for("a report from each node", lambda: len(self.client.get(REPORTS_PATH)["items"]) == 2)
        return url

    def _empty(self):
        self.client.delete(f"{SERVICES_PATH}?labelSelector=app")
        self.cordon(SECOND, False)
        for path in WORKLOAD_PATHS.values():
            self.client.delete(path, {"propagationPolicy": "Background"})
        wait_for("the pods to end", lambda: not self.client.get(PODS_PATH)["items"], 120, interval=0.5)
        for path in _LEFT_BY_THE_PRODUCT:
            self.client.delete(path)

    def _programs(self):
        self.service_program = build_service(self.plane.folder)
        return [self.service_program]

    def _make_kubelets(self):
        cpus = sorted(os.sched_getaffinity(0))[:2]
        if len(cpus) < 2:
            raise ExtenderError("two real nodes need two CPUs")
        _favour(self.cgroup)
        return [
            Kubelet(self.plane, number, _cgroup_on_cpu(self.cgroup, cpu), cpu)
            for number, cpu in enumerate(cpus, 1)
        ]


def _favour(cgroup):
    """A real node has its CPUs to itself. Here the control plane and the product must take what is left."""
    for hierarchy in hierarchies():
        for name, default in (("cpu.shares", 1024), ("cpu.weight", 100)):
            if (file := hierarchy / cgroup / name).exists():
                file.write_text(str(_WEIGHT * default))


def _cgroup_on_cpu(parent, cpu):
    name = f"{parent}/cpu-{cpu}"
    make_cgroup(name)
    for hierarchy in hierarchies():
        offered = hierarchy / parent / "cgroup.controllers"
        if offered.exists() and "cpuset" in (controllers := offered.read_text().split()):
            # On v2 a cgroup has only what its parent passes down, and the kubelet wants it all.
            passed = " ".join(f"+{each}" for each in controllers)
            offered.with_name("cgroup.subtree_control").write_text(passed)
        if (file := hierarchy / name / "cpuset.cpus").exists():
            file.write_text(str(cpu))
    return name
