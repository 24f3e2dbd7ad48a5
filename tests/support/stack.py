"""The long-running processes together, each under a name of its own, behind a fault proxy."""

import secrets
import shutil

from extender.adapters.kube.client import ignoring
from extender.sandbox.children import free_port, wait_for
from extender.sandbox.control_plane import Serving
from tests.support.extender import Extender, metric
from tests.support.fake_cgroups import FakeKernel
from tests.support.monitoring import FakeMetricsServer
from tests.support.proxy import FaultProxy

AGENT_NODE = "measured"
_ACCOUNTS = "/api/v1/namespaces/default/serviceaccounts"
_BINDINGS = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"


def worker_of(serve):
    """The process ID of gunicorn's worker, or None while there is none."""
    found = serve.forks()
    return found[-1] if found else None


class Stack:
    """The agent reads plain files for the node AGENT_NODE, and collect reads `source`."""

    def __init__(self, cluster, config, evicts=("evict",)):
        self.cluster, self.plane, self.client = cluster, cluster.plane, cluster.client
        self.proxy = cluster.exits.enter_context(FaultProxy(self.plane))
        self.source = FakeMetricsServer(cluster)
        self.kernel = FakeKernel(self.plane.folder / secrets.token_hex(4))
        self.kernel.cgroup("kubepods", cpus="0-1")
        self.evicts = evicts
        commands = {
            "agent": ["agent", f"--node={AGENT_NODE}", f"--cgroup-root={self.kernel.root}"],
            "collect": ["collect", "--source=metrics-server"],
            **{name: ["evict"] for name in evicts},
        }
        self._kubeconfigs = {name: self.kernel.root.parent / name for name in (*commands, "serve")}
        self._grant_rights()
        self.issue_tokens()
        self.children, self.ports = {}, {name: free_port() for name in commands}
        for name, command in commands.items():
            probes = f"--metrics-bind=127.0.0.1:{self.ports[name]}"
            self.children[name] = self.plane.start_product(
                *command, probes, config=config, kubeconfig=self._kubeconfigs[name]
            )
        self.extender = Extender(cluster, config, self._kubeconfigs["serve"], ready=False)
        self.children["serve"], self.ports["serve"] = self.extender.child, self.extender.metrics_port

    def issue_tokens(self):
        for name, path in self._kubeconfigs.items():
            with ignoring(409):
                self.client.create(_ACCOUNTS, {"metadata": {"name": name}})
            token = self.client.create(f"{_ACCOUNTS}/{name}/token", {"spec": {}})["status"]["token"]
            shutil.move(self.plane.write_kubeconfig(token, self.proxy.port), path)

    def revoke_tokens(self):
        for name in self._kubeconfigs:
            self.client.delete(f"{_ACCOUNTS}/{name}")

    def probe(self, name, path):
        return Serving(self.children[name], self.ports[name]).status(path)

    def wait_until_ready(self):
        for name, child in self.children.items():
            child.wait_until(name, lambda name=name: self.probe(name, "/readyz") == 200, 300)

    def leader(self):
        def leading():
            return next((name for name in self.evicts if metric(self.ports[name], "evict_leader")), None)

        return wait_for("a leading evict", leading, 120)

    def worker(self):
        return worker_of(self.children["serve"])

    def _grant_rights(self):
        name = f"stack-{secrets.token_hex(4)}"
        subjects = [
            {"kind": "ServiceAccount", "name": each, "namespace": "default"} for each in self._kubeconfigs
        ]
        role = {"kind": "ClusterRole", "name": "cluster-admin"}
        self.client.create(_BINDINGS, {"metadata": {"name": name}, "roleRef": role, "subjects": subjects})
        self.cluster.exits.callback(self.client.delete, f"{_BINDINGS}/{name}")
