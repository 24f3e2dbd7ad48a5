"""A one-node cluster with a real kubelet and real containers, for tests marked `node`.

While a RealNode is entered, the calling thread, and every thread and process that it starts, is in a
private network namespace. Fixed ports are safe there, but there is no way out: fetch programs beforehand,
or within `node.outside()`. containerd and the kubelet also have private mount and PID namespaces.
"""

import ctypes
import hashlib
import io
import json
import os
import platform
import shutil
import signal
import subprocess
import tarfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.pods import PODS
from extender.errors import ExtenderError
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import ControlPlane
from tests.support.cgroups import own_cgroup
from tests.support.cluster import Cluster

NODE_NAME = "real-1"
NODE_IP = "192.0.2.10"  # the kubelet refuses a loopback address
BUSYBOX = "localhost/busybox:1"

_SERVICE_IP = "10.96.0.1"
_CNI_PLUGINS = Path("/usr/lib/cni")
_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)

_NETWORK = f"""
link set lo up
address add {_SERVICE_IP}/32 dev lo
link add node0 type veth peer name node1
address add {NODE_IP}/24 dev node0
link set node0 up
link set node1 up
"""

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
containerd --log-level warn --config "$1" &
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

_POD_NETWORK = {
    "cniVersion": "0.3.1",
    "name": "pods",
    "plugins": [
        {
            "type": "ptp",
            "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]},
        }
    ],
}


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


class RealNode(Cluster):
    """Runs the controller manager but no scheduler: give pods a `nodeName`, or `plane.start_scheduler(...)`.

    `kubelet_config` replaces top-level keys of the KubeletConfiguration. By default the kubelet answers
    anybody at `kubelet_url`, with a self-signed certificate. Pods have a network, and service accounts work.
    """

    name = NODE_NAME
    kubelet_url = f"https://{NODE_IP}:10250"

    def __init__(self, kubelet_config=None, api_server_flags=()):
        self._kubelet_config = kubelet_config or {}
        self._api_server_flags = api_server_flags

    def __enter__(self):
        _check_machine()
        plane = _Plane(self._api_server_flags)  # fetches programs, so before the network goes
        with ExitStack() as stack:
            self._host_network = stack.enter_context(_private_network())
            self.cgroup = stack.enter_context(own_cgroup())  # holds kubepods, in every hierarchy
            super().__init__(stack.enter_context(plane))
            stack.callback(self.print_logs)
            stack.enter_context(self.exits)
            self._start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def outside(self):
        """A context in which this thread has the host's network again."""
        return _network(self._host_network)

    def import_image(self, archive, name=None):
        """An OCI or `docker save` archive. `name` names an OCI archive's image, if it has only a tag."""
        self.ctr("images", "import", *([f"--base-name={name}"] if name else []), archive)

    def ctr(self, *arguments):
        socket = self.plane.folder / "containerd.sock"
        return _run(self.inside("ctr", f"--address={socket}", "--namespace=k8s.io", *arguments))

    def kubectl(self, *arguments, stdin=None):
        flags = [f"--kubeconfig={self.plane.kubeconfig}", f"--cache-dir={self.plane.folder / 'kubectl'}"]
        return _run([self.plane.programs / "kubectl", *flags, *arguments], stdin)

    def inside(self, *command):
        """`command`, changed to run in the node's mount and PID namespaces."""
        namespaces = f"/proc/{self.containerd.process.pid}/ns"
        return ["nsenter", f"--mount={namespaces}/mnt", f"--pid={namespaces}/pid_for_children", *command]

    def add_shell_pod(self, name, script, resources=None, **options):
        """Returns its UID. `options` are those of `pod_object`."""
        return self.add_pod(name, **shell_pod_spec(script, resources) | options)

    def wait_until_running(self, name, namespace="default"):
        def running():
            pod = PODS.get(self.client, name, namespace)
            return pod if pod and pod.running_since else None

        return wait_for(f"the pod {name} to run", running, 120)

    def _start(self):
        authority = self.plane.folder / "certs/apiserver.crt"
        self.plane.start_controllers(
            "--controllers=serviceaccount,root-ca-cert-publisher,namespace", f"--root-ca-file={authority}"
        )
        self._start_containerd()
        self._start_kubelet()
        for needed in ("serviceaccounts/default", "configmaps/kube-root-ca.crt"):
            wait_for(needed, lambda needed=needed: self.client.get(f"/api/v1/namespaces/default/{needed}"))

    def _start_containerd(self):
        folder = self.plane.folder
        (folder / "cni").mkdir()
        (folder / "cni/10-pods.conflist").write_text(json.dumps(_POD_NETWORK))
        config = folder / "containerd.toml"
        config.write_text(_CONTAINERD.format(folder=folder, sandbox_image=BUSYBOX, cni_plugins=_CNI_PLUGINS))
        # With the death signal, even a killed test run leaves no container behind.
        private = [
            "setpriv",
            "--pdeathsig=KILL",
            "unshare",
            "--mount",
            "--pid",
            "--mount-proc",
            "--kill-child",
        ]
        self.containerd = self.plane.spawn("containerd", [*private, "sh", "-c", _INIT, "init", config])
        self.containerd.wait_until("containerd", (folder / "containerd.sock").exists)
        self.exits.callback(self._stop_containers)
        _write_busybox_image(folder / "busybox.tar")
        self.import_image(folder / "busybox.tar")

    def _stop_containers(self):
        """From within, so that every process is reaped by its own parent and no zombie is left."""
        pid = self.containerd.process.pid
        if self.containerd.running():
            os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), signal.SIGKILL)
            self.containerd.process.wait(60)

    def _start_kubelet(self):
        folder = self.plane.folder
        self.static_pods = folder / "static-pods"
        self.static_pods.mkdir()
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "cgroupDriver": "cgroupfs",
            "cgroupRoot": f"/{self.cgroup}",
            "containerRuntimeEndpoint": f"unix://{folder}/containerd.sock",
            "staticPodPath": str(self.static_pods),
            "volumePluginDir": str(folder / "plugins"),
            "evictionHard": {},
            "imageGCHighThresholdPercent": 100,
            "failSwapOn": False,
            "makeIPTablesUtilChains": False,
            "oomScoreAdj": 0,
            "resolvConf": "",
        }
        flags = [
            f"--config={self.plane.write('kubelet', config | self._kubelet_config)}",
            f"--kubeconfig={self.plane.kubeconfig}",
            f"--root-dir={folder / 'kubelet'}",
            f"--cert-dir={folder / 'pki'}",
            f"--hostname-override={NODE_NAME}",
            f"--node-ip={NODE_IP}",
        ]
        self.kubelet = self.plane.spawn("kubelet", self.inside(self.plane.programs / "kubelet", *flags))
        self.kubelet.wait_until(
            "the node", lambda: (node := NODES.get(self.client, NODE_NAME)) and node.ready
        )


def shell_container(script, resources=None, name="main", **fields):
    command = ["sh", "-c", script]
    return {"name": name, "image": BUSYBOX, "command": command, "resources": resources or {}, **fields}


def shell_pod_spec(script, resources=None):
    containers = [shell_container(script, resources)]
    return {"nodeName": NODE_NAME, "containers": containers, "terminationGracePeriodSeconds": 1}


def busy_threads(count):
    """A script for `add_shell_pod`."""
    return f"for _ in $(seq {count}); do (while :; do :; done) & done; wait"


def _check_machine():
    if os.geteuid() != 0:
        raise ExtenderError("tests marked `node` need root")
    needed = ("containerd", "runc", "busybox", "ip", _CNI_PLUGINS / "ptp")
    if missing := [str(program) for program in needed if not shutil.which(program)]:
        raise ExtenderError(f"tests marked `node` need {', '.join(missing)}; .ci/run names the packages")


def _run(command, stdin=None):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300)
    if done.returncode:
        raise ExtenderError(f"{' '.join(map(str, command))} failed: {done.stderr}")
    return done.stdout


def _checked(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def _network(namespace=None):
    """Move this thread to an open network namespace, or to a new one. Yields the one that it left."""
    with Path("/proc/thread-self/ns/net").open() as previous:
        _checked(
            _libc.setns(namespace.fileno(), _CLONE_NEWNET) if namespace else _libc.unshare(_CLONE_NEWNET)
        )
        try:
            yield previous
        finally:
            _checked(_libc.setns(previous.fileno(), _CLONE_NEWNET))


@contextmanager
def _private_network():
    with _network() as host:
        _run(["ip", "-batch", "-"], _NETWORK)
        yield host


def _write_busybox_image(path):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        tar.add(Path(shutil.which("busybox")).resolve(), "bin/busybox")
        for applet in set(_run(["busybox", "--list"]).split()) - {"busybox"}:
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            tar.addfile(link)
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "86400"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [BUSYBOX], "Layers": ["layer.tar"]}]
    files = {
        "layer.tar": layer.getvalue(),
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    with tarfile.open(path, "w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
