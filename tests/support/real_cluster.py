"""A cluster with real kubelets and real containers.

While one is entered, the calling thread, and every thread and process that it starts, is in a private
network namespace. Fixed ports are safe there, but there is no way out: fetch programs beforehand, or
within `outside()`.
"""

from contextlib import ExitStack

from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import ControlPlane
from tests.support.busybox import write_busybox_image
from tests.support.cgroups import own_cgroup
from tests.support.cluster import Cluster
from tests.support.kubelet import check_machine
from tests.support.network import network, private_network
from tests.support.tools import run_tool


class _Plane(ControlPlane):
    """Listens on the address of the `kubernetes` Service too, since no kube-proxy forwards it."""

    disabled_admission = "TaintNodesByCondition"

    def __init__(self, api_server_flags):
        flags = [
            "--bind-address=0.0.0.0",
            "--allow-privileged",
            "--kubelet-preferred-address-types=InternalIP",
        ]
        super().__init__(api_server_flags=[*flags, *api_server_flags])
        self.port = 443


class RealCluster(Cluster):
    """Runs the controller manager but no scheduler. A subclass says which nodes there are.

    `kubelet_config` replaces top-level keys of the KubeletConfiguration. Pods have a network, and service
    accounts work.
    """

    quiet = False  # whether to leave without printing the ends of the logs

    def __init__(self, kubelet_config=None, api_server_flags=()):
        self._kubelet_config = kubelet_config or {}
        self._api_server_flags = api_server_flags

    def __enter__(self):
        check_machine()
        plane = _Plane(self._api_server_flags)  # fetches programs, so before the network goes
        with ExitStack() as stack:
            self._host_network = stack.enter_context(private_network())
            self.cgroup = stack.enter_context(own_cgroup())  # holds kubepods, in every hierarchy
            super().__init__(stack.enter_context(plane))
            stack.callback(lambda: self.quiet or self.print_logs())
            stack.enter_context(self.exits)
            self._start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def outside(self):
        """A context in which this thread has the host's network again."""
        return network(self._host_network)

    def import_image(self, archive, name=None):
        """An OCI or `docker save` archive. `name` names an OCI archive's image, if it has only a tag."""
        for kubelet in self.kubelets:
            kubelet.ctr("images", "import", *([f"--base-name={name}"] if name else []), archive)

    def kubectl(self, *arguments, stdin=None):
        return run_tool(self.kubectl_command(*arguments), stdin)

    def kubectl_command(self, *arguments):
        flags = [f"--kubeconfig={self.plane.kubeconfig}", f"--cache-dir={self.plane.folder / 'kubectl'}"]
        return [self.plane.programs / "kubectl", *flags, *arguments]

    def _make_kubelets(self):
        raise NotImplementedError

    def _programs(self):
        """What the image holds besides busybox."""
        return []

    def _start(self):
        authority = self.plane.folder / "certs/apiserver.crt"
        self.plane.start_controllers(
            "--controllers=serviceaccount,root-ca-cert-publisher,namespace,endpointslice",
            f"--root-ca-file={authority}",
        )
        self.shared = self.plane.folder / "shared"  # /dev/shm to pods with `hostIPC`, on any node
        self.shared.mkdir()
        self.kubelets = self._make_kubelets()
        for kubelet in self.kubelets:
            kubelet.start_containerd(self.shared)
            self.exits.callback(kubelet.stop_containers)
        write_busybox_image(self.plane.folder / "busybox.tar", self._programs())
        self.import_image(self.plane.folder / "busybox.tar")
        for kubelet in self.kubelets:
            kubelet.start(self._kubelet_config)
        for kubelet in self.kubelets:
            kubelet.wait_until_ready()
        for needed in ("serviceaccounts/default", "configmaps/kube-root-ca.crt"):
            wait_for(needed, lambda needed=needed: self.client.get(f"/api/v1/namespaces/default/{needed}"))
