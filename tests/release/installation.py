"""The processes of one version, under a user of their own, so that the audit log tells versions apart."""

import json
from typing import NamedTuple

import yaml

from extender.sandbox.children import Child, free_port
from extender.sandbox.control_plane import Serving
from tests.support.extender import metric
from tests.support.faults import CRD

CLUSTER_BUDGET = 4
_ACCOUNTS = "/api/v1/namespaces/default/serviceaccounts"
_BINDINGS = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"


def _config(outcome_timeout):
    """Only keys that the oldest release has. No limit lapses during a test."""
    eviction = {
        "minPodAge": "0s",
        "topN": 1,
        "coolDown": "1h",
        "budgets": {"window": "1h", "cluster": CLUSTER_BUDGET, "workload": 1},
        "breaker": {"maxHotShare": 1},
        "outcome": {"timeout": outcome_timeout, "backOff": "1h"},
    }
    return {"load": {"samplePeriod": "0.5s", "ringSize": 2}, "eviction": eviction}


class Process(NamedTuple):
    child: Child
    port: int  # of its probes and metrics

    def metric(self, name, **labels):
        return metric(self.port, name, **labels)

    def wait_for_metric(self, name, value, **labels):
        self.child.wait_until(
            f"{name} {labels} to be {value}", lambda: self.metric(name, **labels) == value, 60
        )

    def wait_until_ready(self):
        self.child.wait_until("readiness", lambda: Serving(*self).status("/readyz") == 200, 120)

    def stop(self):
        assert self.child.terminate() == 0
        assert "Traceback" not in self.child.log()


class Installation:
    """An eviction whose pod is not replaced fails after a second, until `leave_outcomes_open`."""

    def __init__(self, name, code, plane):
        self.name, self.user = name, f"system:serviceaccount:default:{name}"
        self.processes = {}
        self._code, self._plane = code, plane
        self._config = plane.write("config", _config("1s"))
        self._kubeconfig = self._new_kubeconfig()

    def __getitem__(self, command):
        return self.processes[command]

    @property
    def knows_memory(self):
        """Whether its producers report memory, and its CRD keeps that."""
        return not self._code.version or self._code.is_at_least("0.2.0")

    def apply_crd(self):
        shipped = yaml.safe_load((self._code.root / "manifests/crd/nodepressure.crd.yaml").read_text())
        self._plane.client.patch(CRD, {"spec": shipped["spec"]})

    def start(self, command, *flags):
        port = free_port()
        flags = (*flags, f"--config={self._config}", f"--metrics-bind=127.0.0.1:{port}")
        child = self._code.start(self._plane, command, *flags, kubeconfig=self._kubeconfig)
        self.processes[command] = Process(child, port)

    def run(self, command):
        """As an operator, and not under this installation's user."""
        child = self._code.start(self._plane, command)
        assert child.process.wait(120) == 0, child.log()

    def leave_outcomes_open(self):
        self._config.write_text(json.dumps(_config("1h")))
        self["evict"].wait_for_metric("config_reloads_total", 1, outcome="applied")

    def _new_kubeconfig(self):
        client = self._plane.client
        client.create(_ACCOUNTS, {"metadata": {"name": self.name}})
        subjects = [{"kind": "ServiceAccount", "name": self.name, "namespace": "default"}]
        role = {"kind": "ClusterRole", "name": "cluster-admin"}
        client.create(_BINDINGS, {"metadata": {"name": self.name}, "roleRef": role, "subjects": subjects})
        token = client.create(f"{_ACCOUNTS}/{self.name}/token", {"spec": {}})["status"]["token"]
        return self._plane.write_kubeconfig(token)
