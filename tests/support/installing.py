"""The shipped manifests on a strict cluster, and their containers run as a kubelet would run them."""

import json
import re
import secrets
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import urllib3
import yaml

from extender.adapters.kube.client import Client, ignoring
from extender.adapters.kube.pods import PODS
from extender.sandbox.children import free_port, wait_for
from extender.sandbox.control_plane import ControlPlane
from tests.support.cluster import Cluster

ROOT = Path(__file__).parents[2]
NAMESPACE = "pressure-extender"
STRESS_NAMESPACE = "pressure-extender-stress"
OURS = "app.kubernetes.io/name=pressure-extender"
STEPS = ["observe", "collect", "second-scheduler", "default-scheduler", "taints-only", "autoscaler"]

_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_ADMISSION = "/apis/admissionregistration.k8s.io/v1"
_COLLECTIONS = [
    f"{_RBAC}/clusterroles",
    f"{_RBAC}/clusterrolebindings",
    f"{_ADMISSION}/validatingadmissionpolicies",
    f"{_ADMISSION}/validatingadmissionpolicybindings",
    "/apis/scheduling.k8s.io/v1/priorityclasses",
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
    "/api/v1/namespaces",
]
# A pod learns its namespace from a file beside its token, which a process with a kubeconfig does not read.
_IN_NAMESPACE = """
import sys
from extender.adapters.kube import client
from extender.cli import main
client.DEFAULT_NAMESPACE = sys.argv.pop(1)
main()
"""
_RESTRICTED_BY_DEFAULT = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "AdmissionConfiguration",
    "plugins": [
        {
            "name": "PodSecurity",
            "configuration": {
                "apiVersion": "pod-security.admission.config.k8s.io/v1",
                "kind": "PodSecurityConfiguration",
                "defaults": dict.fromkeys(("enforce", "warn", "audit"), "restricted"),
                "exemptions": {"namespaces": ["default"]},  # for the tests' own workloads
            },
        }
    ],
}


@contextmanager
def restricted_by_default():
    """Yields the API server's flag."""
    with NamedTemporaryFile("w") as file:
        json.dump(_RESTRICTED_BY_DEFAULT, file)
        file.flush()
        yield f"--admission-control-config-file={file.name}"


class StrictPlane(ControlPlane):
    """It checks service accounts, and has no CRD until the manifests bring it."""

    disabled_admission = "TaintNodesByCondition"

    def install_crd(self):
        self.client.create("/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}})


class Installation(Cluster):
    def kubectl(self, *arguments):
        flags = [f"--kubeconfig={self.plane.kubeconfig}", f"--cache-dir={self.plane.folder / 'kubectl'}"]
        command = [self.plane.programs / "kubectl", *flags, *arguments]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done

    def apply(self, step, as_documented=False):
        """Unless the command itself is under test, it skips OpenAPI, which takes most of the time."""
        flags = [] if as_documented else ["--validate=false", "--openapi-patch=false"]
        done = self.kubectl("apply", "-k", Path("manifests") / step, *flags)
        if "customresourcedefinition" in done.stdout:
            wait_for("the CRD", lambda: self.client.get("/apis/cpu.pressure-extender/v1alpha1/nodepressures"))
        return done

    def workloads(self, namespace=NAMESPACE):
        paths = (f"/apis/apps/v1/namespaces/{namespace}/{each}" for each in ("deployments", "daemonsets"))
        return {item["metadata"]["name"]: item for path in paths for item in self.client.get(path)["items"]}

    def pod_of(self, workload, node=None, namespace=NAMESPACE):
        """One pod from its template, through admission, with no need for controllers."""
        template = self.workloads(namespace)[workload]["spec"]["template"]
        template["metadata"]["name"] = f"{workload}-{secrets.token_hex(3)}"
        template["spec"]["nodeName"] = node
        return wait_for(workload, lambda: self.client.create(PODS.path(namespace=namespace), template))

    def kubeconfig_of(self, account, pod=None, namespace=NAMESPACE):
        spec = {"boundObjectRef": {"kind": "Pod", "name": pod["metadata"]["name"]}} if pod else {}
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        token = wait_for("a token", lambda: self.client.create(path, {"spec": spec}))["status"]["token"]
        return self.plane.write_kubeconfig(token)

    def client_of(self, pod):
        return Client(str(self.kubeconfig_of(pod["spec"]["serviceAccountName"], pod)))

    def remaining(self):
        """What is left of the manifests' cluster-wide objects, as paths."""
        return [
            f"{path}/{item['metadata']['name']}"
            for path in _COLLECTIONS
            for item in self.client.get(path).get("items", ())
            if "pressure-extender" in item["metadata"]["name"]
        ]

    def reset(self):
        """Back to an empty cluster, without the namespace controller, which takes many seconds."""
        with ignoring(404):  # of the reports, if the test has removed the CRD
            super().reset()
        self.client.delete("/api/v1/nodes")
        for namespace in (NAMESPACE, STRESS_NAMESPACE):
            for group, plural in ((_RBAC, "roles"), (_RBAC, "rolebindings"), ("/api/v1", "serviceaccounts")):
                self.client.delete(f"{group}/namespaces/{namespace}/{plural}")
        for path in self.remaining():
            self.client.delete(path)
            if "/namespaces/" in path and (namespace := self.client.get_or_none(path)):
                self.client.replace(f"{path}/finalize", namespace | {"spec": {}})
        wait_for("an empty cluster", lambda: not self.remaining())


class RunningPod:
    """A pod's containers as processes, with their shipped arguments and ConfigMaps and the pod's token.

    Only addresses and paths change. `load` and `eviction` are added to the config, to shorten its periods.
    """

    def __init__(self, installation, pod, host_paths=None, **sections):
        self._cluster, self._pod, self._host_paths, self._sections = installation, pod, host_paths, sections
        self._namespace = pod["metadata"]["namespace"]
        self._kubeconfig = installation.kubeconfig_of(pod["spec"]["serviceAccountName"], pod, self._namespace)
        self._extender_port = free_port()
        self.extender_url = f"http://127.0.0.1:{self._extender_port}"
        self.ports = {each["name"]: free_port() for each in pod["spec"]["containers"]}
        self.children = {
            each["name"]: installation.plane.spawn(each["name"], self._command(each))
            for each in pod["spec"]["containers"]
        }

    def wait_until_ready(self):
        """By every one of the shipped probes."""
        for container in self._pod["spec"]["containers"]:
            name, named = container["name"], {each["name"] for each in container["ports"]}
            for probe in (value["httpGet"] for key, value in container.items() if key.endswith("Probe")):
                assert probe["port"] in named
                url = f"{probe['scheme'].lower()}://127.0.0.1:{self.ports[name]}{probe['path']}"
                self.children[name].wait_until(url, lambda url=url: _answers(url), 180)
        return self

    def refusals(self):
        lines = (line for child in self.children.values() for line in child.log().splitlines())
        return [line for line in lines if "is forbidden" in line]

    def _command(self, container):
        name, port = container["name"], self.ports[container["name"]]
        words = [self._expand(word, container) for word in container.get("command", container.get("args"))]
        if name == "kube-scheduler":
            delegated = [
                f"--{each}-kubeconfig={self._kubeconfig}" for each in ("authentication", "authorization")
            ]
            own = ["--bind-address=127.0.0.1", f"--secure-port={port}", *delegated]
            return [self._cluster.plane.programs / words[0], *words[1:], *own]
        assert f"--metrics-bind=[::]:{container['ports'][0]['containerPort']}" in words
        own = [f"--kubeconfig={self._kubeconfig}", f"--metrics-bind=127.0.0.1:{port}"]
        own += [f"--bind=127.0.0.1:{self._extender_port}"] if name == "serve" else []
        return [sys.executable, "-c", _IN_NAMESPACE, self._namespace, *words, *own]

    def _expand(self, word, container):
        paths = {
            each["name"]: each["valueFrom"]["fieldRef"]["fieldPath"] for each in container.get("env", ())
        }

        def field(match):
            part, key = paths[match[1]].split(".")
            return self._pod[part][key]

        word = re.sub(r"\$\((\w+)\)", field, word)
        for mount in container["volumeMounts"]:
            if f"={mount['mountPath']}" in word:
                return word.replace(mount["mountPath"], str(self._volume(mount["name"])))
        return word

    def _volume(self, name):
        volume = next(each for each in self._pod["spec"]["volumes"] if each["name"] == name)
        if "hostPath" in volume:
            return self._host_paths[volume["hostPath"]["path"]]
        folder = self._cluster.plane.folder / secrets.token_hex(4)
        folder.mkdir()
        path = f"/api/v1/namespaces/{self._namespace}/configmaps/{volume['configMap']['name']}"
        for file, text in self._cluster.client.get(path)["data"].items():
            (folder / file).write_text(json.dumps(self._adapt(yaml.safe_load(text))))
        return folder

    def _adapt(self, document):
        if "extenders" not in document:
            return document | {key: document.get(key, {}) | more for key, more in self._sections.items()}
        return document | {
            "extenders": patient_extenders(document, self.extender_url),
            "clientConnection": {"kubeconfig": str(self._kubeconfig)},
        }


def patient_extenders(config, url):
    """A busy test machine must not make the scheduler give up on the extender."""
    return [each | {"urlPrefix": url, "httpTimeout": "60s"} for each in config["extenders"]]


def documented_code(page, heading, language):
    """The text of the code blocks in one language under a heading of a page in docs/."""
    section = (ROOT / "docs" / page).read_text().partition(f"# {heading}\n")[2].partition("\n## ")[0]
    return "".join(re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL))


def documented_commands(page, heading):
    """The lines of the shell blocks under a heading of a page in docs/, as argument lists."""
    script = documented_code(page, heading, "sh").replace("\\\n", "")
    return [words for line in script.splitlines() if (words := shlex.split(line, comments=True))]


def _answers(url):
    """Otherwise it raises what the probe said, which `wait_for` quotes if it gives up."""
    try:
        with urllib3.PoolManager(cert_reqs="CERT_NONE", retries=False, timeout=10) as pool:
            reply = pool.request("GET", url)
    except urllib3.exceptions.HTTPError as error:
        raise OSError(error) from error
    if reply.status != 200:
        raise OSError(reply.data.decode())
    return True
