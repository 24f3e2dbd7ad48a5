"""A Helm release on a cluster that has no kubelet, where the test runs the pods."""

import secrets
import subprocess
import time
from tempfile import TemporaryFile

from charts.generate import CHART
from extender.adapters.kube.client import Client
from extender.adapters.kube.pods import PODS
from extender.sandbox.children import wait_for
from extender.sandbox.objects import running_status, timestamp
from tests.support.evicting import quick_config
from tests.support.helm import HELM_ENVIRONMENT, HELM_VERSION, helm_program
from tests.support.inspecting import invoke
from tests.support.installing import RunningPod

_CONFIG_FILE = "/etc/pressure-extender/config.yaml"


class Release:
    def __init__(self, installation, name="tuned", namespace=None, helm=HELM_VERSION):
        self._program = helm_program(helm)
        self.cluster, self.name = installation, name
        self.namespace = namespace or f"platform-{secrets.token_hex(3)}"
        self.client = Client(str(installation.plane.kubeconfig))
        self.client.namespace = self.namespace
        self.said = {}  # the output of each hook's last run, by its name
        self.running = {}  # by the name of the workload: the pod's name, and its processes
        self._played = set()

    def helm(self, *arguments, succeeds=True):
        """Hooks are run meanwhile, each with its own service account. Returns what Helm printed."""
        folder = self.cluster.plane.folder
        environment = HELM_ENVIRONMENT | {
            "KUBECONFIG": str(self.cluster.plane.kubeconfig),
            "HOME": str(folder),
        }
        command = [self._program, *arguments, f"--namespace={self.namespace}"]
        with TemporaryFile("w+") as log:
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
            try:
                while process.poll() is None:
                    self._play_hooks()
                    time.sleep(0.1)
            finally:
                process.kill()
                process.wait()
            log.seek(0)
            output = log.read()
        print(output)  # pytest shows it when the test has failed
        assert (process.returncode == 0) == succeeds, "\n".join([output, *self.said.values()])
        return output

    def install(self, *flags, chart=CHART, succeeds=True, **values):
        file = self.cluster.plane.write("values", values)
        return self.helm(
            "install", self.name, chart, "--create-namespace", "-f", file, *flags, succeeds=succeeds
        )

    def upgrade(self, *flags, succeeds=True):
        return self.helm("upgrade", self.name, CHART, "--reuse-values", *flags, succeeds=succeeds)

    def workloads(self):
        return self.cluster.workloads(self.namespace)

    def start(self, *workloads, node=None, **options):
        """One pod of each, ready by its own probes."""
        pods = {name: self.cluster.pod_of(name, node, self.namespace) for name in workloads}
        for name, pod in pods.items():
            processes = RunningPod(self.cluster, pod, **quick_config() | options)
            self.running[name] = pod["metadata"]["name"], processes
        for name, pod in pods.items():
            self.running[name][1].wait_until_ready()
            states = [
                {
                    "name": each["name"],
                    "image": each["image"],
                    "imageID": "",
                    "ready": True,
                    "restartCount": 0,
                }
                for each in pod["spec"]["containers"]
            ]
            status = running_status(time.time()) | {"containerStatuses": states}
            self.client.patch(
                f"{PODS.path(pod['metadata']['name'], self.namespace)}/status", {"status": status}
            )

    def stop(self, *workloads):
        """Returns what the API server had refused them."""
        refusals = []
        for name in workloads:
            pod, processes = self.running.pop(name)
            refusals += processes.refusals()
            for child in processes.children.values():
                child.kill()
            self.client.delete(PODS.path(pod, self.namespace), {"gracePeriodSeconds": 0})
        return refusals

    def _play_hooks(self):
        jobs, pods = f"/apis/batch/v1/namespaces/{self.namespace}/jobs", PODS.path(namespace=self.namespace)
        for path in (jobs, pods):
            for hook in self.client.get(path)["items"]:
                name, uid = hook["metadata"]["name"], hook["metadata"]["uid"]
                if "helm.sh/hook" in hook["metadata"].get("annotations", {}) and uid not in self._played:
                    self._played.add(uid)
                    if path == jobs:
                        status = self._job_status(self._run(name, self._admitted(hook["spec"]["template"])))
                    else:
                        status = {"phase": "Succeeded" if self._run(name, hook) else "Failed"}
                    self.client.patch(f"{path}/{name}/status", {"status": status})

    def _admitted(self, template):
        template["metadata"]["name"] = "hook"
        path = f"{PODS.path(namespace=self.namespace)}?dryRun=All"
        return wait_for("the hook's pod", lambda: self.client.create(path, template))

    def _run(self, name, pod):
        kubeconfig = self.cluster.kubeconfig_of(pod["spec"]["serviceAccountName"], namespace=self.namespace)
        (container,) = pod["spec"]["containers"]
        words = [self._with_config(word, container) for word in container["args"]]
        result = invoke(*words, f"--kubeconfig={kubeconfig}", columns=200)
        self.said[name] = result.output
        return result.exit_code == 0

    def _with_config(self, word, container):
        if _CONFIG_FILE not in word:
            return word
        assert any(_CONFIG_FILE.startswith(each["mountPath"]) for each in container["volumeMounts"])
        found = self.client.get(f"/api/v1/namespaces/{self.namespace}/configmaps/pressure-extender")
        file = self.cluster.plane.folder / secrets.token_hex(4)
        file.write_text(found["data"]["config.yaml"])
        return word.replace(_CONFIG_FILE, str(file))

    def _job_status(self, succeeded):
        """As the Job controller writes it, which from 1.31 announces the end in a condition before."""
        now = timestamp(time.time())
        kinds = ["SuccessCriteriaMet", "Complete"] if succeeded else ["FailureTarget", "Failed"]
        if int(self.client.get("/version")["minor"].rstrip("+")) < 31:
            del kinds[0]
        ending = {"succeeded": 1, "completionTime": now} if succeeded else {"failed": 1}
        return {
            "startTime": now,
            "conditions": [{"type": each, "status": "True"} for each in kinds],
            **ending,
        }
