"""A real kubelet with a containerd of its own, in private mount, PID and IPC namespaces."""

import json
import os
import signal

from extender.adapters.kube.nodes import NODES
from extender.errors import ExtenderError
from tests.support.busybox import BUSYBOX
from tests.support.network import NODE_IP
from tests.support.programs import CNI_PLUGINS, NODE_PROGRAMS, require
from tests.support.tools import run_tool

# The first process of the node's PID namespace: when it dies, so does every container.
_INIT = """
set -e
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/log
mkdir /run/upper /run/work
mount -t overlay overlay -o lowerdir=/var/lib,upperdir=/run/upper,workdir=/run/work /var/lib
# The kubelet rewrites these settings at start; private copies keep the host's as they are.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  copy=$(mktemp -p /run)
  echo "${setting#*=}" >"$copy"
  [ ! -e "/proc/sys/${setting%=*}" ] || mount --bind "$copy" "/proc/sys/${setting%=*}"
done
[ ! -e "$1/cpus" ] || mount --bind "$1/cpus" /sys/devices/system/cpu/online # the kubelet counts these
mount --bind "$2" /dev/shm
containerd --log-level warn --config "$1/containerd.toml" &
wait
"""

_CONTAINERD = """
version = 2
root = "{folder}/containerd"
grpc.address = "{folder}/containerd.sock"
[plugins."io.containerd.internal.v1.opt"]
path = "{folder}/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{sandbox_image}"
restrict_oom_score_adj = true
disable_apparmor = true
cni.conf_dir = "{folder}/cni"
cni.bin_dir = "{cni_plugins}"
"""


class Kubelet:
    """The node real-NUMBER, which keeps its pods below `cgroup`. With `cpu`, it counts only that CPU."""

    def __init__(self, plane, number, cgroup, cpu=None):
        self.plane, self.number, self.cgroup = plane, number, cgroup
        self.name = f"real-{number}"
        self.port = 10240 + 10 * number  # all nodes have one address
        self.folder = plane.folder / self.name
        self.static_pods = self.folder / "static-pods"
        self.static_pods.mkdir(parents=True)
        if cpu is not None:
            (self.folder / "cpus").write_text(f"{cpu}\n")

    def start_containerd(self, shared):
        """Pods with `hostIPC` see the folder `shared` as /dev/shm."""
        folder = self.folder
        (folder / "cni").mkdir()
        (folder / "cni/10-pods.conflist").write_text(json.dumps(self._pod_network()))
        config = _CONTAINERD.format(folder=folder, sandbox_image=BUSYBOX, cni_plugins=CNI_PLUGINS)
        (folder / "containerd.toml").write_text(config)
        # With the death signal, even a killed test run leaves no container behind.
        private = ["setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--pid", "--ipc", "--mount-proc"]
        command = [*private, "--kill-child", "sh", "-c", _INIT, "init", folder, shared]
        self._containerd = self.plane.spawn(f"containerd-{self.name}", command)
        self._containerd.wait_until("containerd", (folder / "containerd.sock").exists)

    def stop_containers(self):
        """From within, so that every process is reaped by its own parent and no zombie is left."""
        if self._containerd.running():
            os.kill(self._containerd.forks()[0], signal.SIGKILL)
            self._containerd.process.wait(60)

    def start(self, overrides):
        """`overrides` replace top-level keys of the KubeletConfiguration."""
        flags = [
            f"--config={self.plane.write('kubelet', self._config() | overrides)}",
            f"--kubeconfig={self.plane.kubeconfig}",
            f"--root-dir={self.folder / 'kubelet'}",
            f"--cert-dir={self.folder / 'pki'}",
            f"--hostname-override={self.name}",
            f"--node-ip={NODE_IP}",
        ]
        command = self.inside(self.plane.programs / "kubelet", *flags)
        self._kubelet = self.plane.spawn(f"kubelet-{self.name}", command)

    def wait_until_ready(self):
        self._kubelet.wait_until(
            f"the node {self.name}", lambda: (node := NODES.get(self.plane.client, self.name)) and node.ready
        )

    def ctr(self, *arguments):
        socket = self.folder / "containerd.sock"
        return run_tool(self.inside("ctr", f"--address={socket}", "--namespace=k8s.io", *arguments))

    def inside(self, *command):
        """`command`, changed to run in the node's mount and PID namespaces."""
        namespaces = f"/proc/{self._containerd.process.pid}/ns"
        return ["nsenter", f"--mount={namespaces}/mnt", f"--pid={namespaces}/pid_for_children", *command]

    def _pod_network(self):
        subnet = f"10.244.{self.number - 1}.0/24"
        addresses = {"type": "host-local", "subnet": subnet, "routes": [{"dst": "0.0.0.0/0"}]}
        return {"cniVersion": "0.3.1", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]}

    def _config(self):
        return {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "port": self.port,
            "healthzPort": 0,
            "cgroupDriver": "cgroupfs",
            "cgroupRoot": f"/{self.cgroup}",
            "containerRuntimeEndpoint": f"unix://{self.folder}/containerd.sock",
            "staticPodPath": str(self.static_pods),
            "volumePluginDir": str(self.folder / "plugins"),
            "evictionHard": {},
            "imageGCHighThresholdPercent": 100,
            "failSwapOn": False,
            "makeIPTablesUtilChains": False,
            "oomScoreAdj": 0,
            "resolvConf": "",
        }


def check_machine():
    if os.geteuid() != 0:
        raise ExtenderError("real kubelets need root")
    require(*NODE_PROGRAMS)
