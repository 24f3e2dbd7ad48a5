"""A real cluster with a hot node, and `evict` running on it."""

import re
import threading

from msgspec.structs import replace

from extender.adapters.kube.leadership import leases_path
from extender.adapters.kube.leases import LEASE_NAME
from extender.adapters.kube.ledger import LEDGER_NAME, read_ledger, write_ledger
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.reports import REPORTS
from extender.errors import ApiError
from extender.policy.relief.ledger import INTENT_TIMEOUT
from extender.policy.relief.signals import CONDITION_TYPE
from extender.sandbox.children import free_port, wait_for
from tests.support.extender import metric
from tests.support.proxy import FaultProxy
from tests.support.wire import shared_out

# In place of the `eviction` of `quick_config`, which leaves only the action `evict` on.
DEFAULT_ACTIONS = {"minPodAge": "0s"}


def quick_config(**eviction):
    """One eviction and then a long wait, so that a second one is always a fault."""
    eviction = {"actions": ["evict"], "minPodAge": "0s", "topN": 1, "coolDown": "120s", **eviction}
    return {"load": {"samplePeriod": "0.2s"}, "eviction": eviction}


class HotCluster:
    """Nodes of 8 CPUs, whose reports follow `loads`: a pod that has gone leaves its node's report.

    They have load alone, as another producer's might. `MeasuredCluster` has an agent's.
    """

    def __init__(self, cluster, nodes=("hot", "cool-1", "cool-2")):
        self.cluster = cluster
        self.client = cluster.client
        self.nodes = list(nodes)
        self.loads = {}  # by UID
        self.memory = {}  # percent, by node
        self.background = dict.fromkeys(nodes, 0.0)
        self._stop = threading.Event()
        for name in nodes:
            cluster.add_node(name)
        reporter = threading.Thread(target=self._report, daemon=True)
        reporter.start()
        cluster.exits.callback(reporter.join)
        cluster.exits.callback(self._stop.set)

    def add_hog(self, app, load, node="hot", **options):
        """With a sibling elsewhere. No controller replaces it, and it is gone as soon as it is evicted."""
        options = {"owner": f"ReplicaSet/{app}", "labels": {"app": app}, "running_for": 600, **options}
        options.setdefault("terminationGracePeriodSeconds", 0)
        self.cluster.add_pod(f"{app}-sibling", node=self.nodes[-1], **options)
        self.loads[self.cluster.add_pod(app, node=node, **options)] = load

    def deploy(self, app, nodes, **options):
        """A real Deployment with a ready pod on each of `nodes`. Needs controllers and kubelets."""
        self.cluster.add_deployment(app, len(nodes), **options)
        return self.place(app, nodes)

    def place(self, app, nodes):
        wait_for(f"the pods of {app}", lambda: len(self.cluster.pods(app)) == len(nodes), 120)
        pods = self.cluster.pods(app)
        for pod, node in zip(pods, nodes, strict=True):
            self.bind(pod, node)
        path = f"/apis/apps/v1/namespaces/{pods[0].namespace}/deployments/{app}"
        wait_for(
            f"{app} to be ready", lambda: self.client.get(path)["status"].get("readyReplicas") == len(nodes)
        )
        return pods

    def bind(self, pod, node):
        binding = {"metadata": {"name": pod.name}, "target": {"kind": "Node", "name": node}}
        self.client.create(f"{PODS.path(pod.name, pod.namespace)}/binding", binding)

    def add_disruption_budget(self, name, app, **spec):
        body = {"metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": app}}, **spec}}
        self.client.create("/apis/policy/v1/namespaces/default/poddisruptionbudgets", body)

    def start_evict(self, *flags, kubeconfig=None, names=True, **eviction):
        """With `names`, a Node's Events say which pod is blocked by what, which many tests wait for."""
        self.metrics_port = free_port()
        flags = (*flags, f"--metrics-bind=127.0.0.1:{self.metrics_port}")
        config = quick_config(**eviction) | ({"incidents": {"nameOtherNamespaces": True}} if names else {})
        evict = self.cluster.plane.start_product("evict", *flags, config=config, kubeconfig=kubeconfig)
        evict.wait_until("evict", lambda: " started" in evict.log())
        return evict

    def metric(self, name, **labels):
        return metric(self.metrics_port, name, **labels)

    def expire_lease(self):
        """Saves waiting for that of a leader that was killed."""
        self.client.delete(f"{leases_path(self.client.namespace)}/{LEASE_NAME}")

    def ledger(self, name=LEDGER_NAME):
        return read_ledger(self.client, name).ledger

    def running(self, name):
        pod = self.cluster.pod(name)
        return pod is not None and not pod.terminating

    def wait_for_eviction(self, name):
        wait_for(f"{name} to be evicted", lambda: not self.running(name))

    def wait_for_event(self, reason, *phrases):
        def found():
            events = self.cluster.events(reason)
            return next((each for each in events if all(text in each["message"] for text in phrases)), None)

        return wait_for(f"a {reason} Event that says {phrases}", found)

    def wait_for_blocker(self, *phrases):
        return self.wait_for_event("CPUPressureBlocked", *phrases)

    def wait_for_report(self, name, load):
        def reported():
            loads = {each.node: each.status.pools[0].load for each in REPORTS.list(self.client)}
            return loads.keys() >= set(self.nodes) and loads[name] >= load

        wait_for(f"{name} to report a load of {load}", reported)

    def wait_for_passes(self, count=3):
        start = self.metric("eviction_plan_seconds_count")
        wait_for("more passes", lambda: self.metric("eviction_plan_seconds_count") >= start + count)

    def taints(self, name):
        return {taint.key: taint.effect for taint in NODES.get(self.client, name).taints}

    def condition(self, name):
        condition = NODES.get(self.client, name).conditions.get(CONDITION_TYPE)
        return condition and (condition.status, condition.reason)

    def _readings(self, node, pods):
        loads = {pod.uid: self.loads.get(pod.uid, 0.05) for pod in pods}
        return {"load": self.background[node] + sum(loads.values()), "pods": loads}

    def _report(self):
        while not self._stop.wait(0.4):
            try:
                pods = self.cluster.pods()
                for name in list(self.nodes):
                    pool = self._readings(name, [pod for pod in pods if pod.node == name])
                    load = pool["load"]
                    level = "Hard" if load > 14.4 else "Soft" if load > 8 else "Normal"
                    self.cluster.report(name, **pool, level=level, memory=self.memory.get(name))
            except ApiError:
                continue  # the test has stopped the API server


class MeasuredCluster(HotCluster):
    """Its reports have usage, shared by request. The `background` of `hot` is the load of a bare pod.

    Beside a background of 7 or more, a hog gets 1.6 CPUs: far more than it requests, and less than it wants.
    """

    def __init__(self, cluster, *arguments, **options):
        self._background_pod = cluster.add_pod("background", node="hot", cpu="400m", running_for=600)
        super().__init__(cluster, *arguments, **options)

    def _readings(self, node, pods):
        return _measured(pods, self.loads | {self._background_pod: self.background["hot"]})


class Scenes(HotCluster):
    """As MeasuredCluster, with any number of hot nodes that have nothing to do with each other."""

    def __init__(self, cluster, cool=1):
        self.by_container = {}
        super().__init__(cluster, [f"cool-{each + 1}" for each in range(cool)])

    def add_scene(self, node, load, cpu="400m"):
        """A node with a bare pod of that load, whose UID it returns."""
        self.cluster.add_node(node)
        uid = self.cluster.add_pod(f"{node}-background", node=node, cpu=cpu, running_for=600)
        self.loads[uid] = load
        self.nodes.append(node)
        return uid

    def start_evict(self, *flags, **options):
        return super().start_evict(*flags, breaker={"maxHotShare": 1}, **options)

    def kill_evict_at(self, *requests, **eviction):
        """It makes these requests in turn, and dies while the last of them is kept from the API server."""
        plane, awaited = self.cluster.plane, list(requests)

        def is_held(link):
            if awaited and re.match(awaited[0], link.request):
                del awaited[0]
            return not awaited

        with FaultProxy(plane) as proxy:
            proxy.swallow(is_held)
            evict = self.start_evict(kubeconfig=plane.write_kubeconfig(plane.token, proxy.port), **eviction)
            evict.wait_until(f"the requests {requests}", lambda: not awaited)
            self.kill(evict)

    def kill(self, evict):
        evict.kill()
        self.expire_lease()

    def age_ledger(self, seconds=INTENT_TIMEOUT):
        """Saves waiting. Nothing else may be writing it."""
        stored = read_ledger(self.client)
        aged = (
            replace(step, at=step.at - seconds, until=step.until - seconds) for step in stored.ledger.steps
        )
        write_ledger(self.client, LEDGER_NAME, stored, stored.ledger.record(aged))

    def _readings(self, node, pods):
        return _measured(pods, self.loads) | {"by_container": self.by_container}


def _measured(pods, known):
    loads = {pod.uid: known.get(pod.uid, 0.05) for pod in pods}
    usage = shared_out(loads, {pod.uid: pod.cpu_request for pod in pods}, 8)
    return {"load": sum(loads.values()), "pods": loads, **usage}
