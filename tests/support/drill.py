"""A small cluster in which each of the four processes can be given something to do."""

import time
from typing import NamedTuple

from extender.adapters.kube.reports import REPORTS
from extender.sandbox.children import wait_for
from tests.support import faults
from tests.support.evicting import HotCluster, quick_config
from tests.support.stack import AGENT_NODE, Stack
from tests.support.wire import pod_object

PROCESSES = ("serve", "evict", "agent", "collect")
_CONFIG = quick_config(
    coolDown="0s",
    requireDestination=False,
    budgets={"cluster": 300, "namespace": 300},
    breaker={"maxHotShare": 1},  # the agent's node is as busy as this machine
)
_IN_BATCH_POOL = {"katalyst.kubewharf.io/cpu_enhancement": '{"cpuset_pool": "batch"}'}


class Outage(NamedTuple):
    fault: object
    complaint: str
    who: tuple = PROCESSES


OUTAGES = {
    "killed": Outage(faults.api_server_killed, "no answer from the API server"),
    "slow": Outage(faults.slow, "timed out", ("evict", "collect")),  # the others only lag
    "429": Outage(faults.throttled, "Too many requests (HTTP 429)"),
    "black-hole": Outage(faults.black_holed, "timed out"),
    "410": Outage(faults.watches_expired, "(HTTP 410)"),
    "token": Outage(faults.tokens_revoked, "Unauthorized (HTTP 401)"),
    "CRD": Outage(faults.crd_deleted, "the NodePressure CRD is not installed"),
}


class Drill:
    def __init__(self, cluster, sample_period="0.2s"):
        self.cluster = cluster
        self.hot = HotCluster(cluster)
        self.hot.background["hot"] = 20
        for name in (AGENT_NODE, "collected", "switched"):
            cluster.add_node(name)
        self.stack = Stack(cluster, _CONFIG | {"load": {"samplePeriod": sample_period}})
        self._round = self._stirred = 0

    def suffer(self, outage, at_least=0.0):
        """Until all have said what is wrong, while staying healthy."""
        children, end = self.stack.children, time.monotonic() + at_least
        earlier = {name: len(child.log()) for name, child in children.items()}

        def told():
            self._stir()
            logs = (children[name].log()[earlier[name] :] for name in outage.who)
            return all(outage.complaint in log for log in logs) and time.monotonic() > end

        with outage.fault(self.stack):
            wait_for(f"{outage.who} to say {outage.complaint!r}", told, at_least + 120, interval=0.5)
            assert {self.stack.probe(name, "/healthz") for name in children} == {200}
            assert "cool-1" in self.stack.extender.passed(pod_object("web"), ["hot", "cool-1"])

    def recover(self):
        """Change the cluster, and return the seconds that each process takes to act on it."""
        started, waiting, seconds = time.monotonic(), self._set_tasks(), {}

        def all_done():
            for name in waiting.keys() - seconds.keys():
                if waiting[name]():
                    seconds[name] = time.monotonic() - started
            return len(seconds) == len(waiting)

        wait_for("all to work again", all_done, 120, interval=0.2)
        assert [name for name, child in self.stack.children.items() if "Traceback" in child.log()] == []
        return seconds

    def _stir(self):
        """Give the agent a reason to write."""
        self._stirred += 1
        self.stack.kernel.cgroup(f"kubepods/podaa-{self._stirred}/main", usage=1)

    def _set_tasks(self):
        self._round += 1
        is_open, hog, use = self._round % 2 == 0, f"hog-{self._round}", 4 + self._round % 2 * 2
        self.cluster.report("switched", 1 if is_open else 30, level="Normal" if is_open else "Hard")
        self.hot.add_hog(hog, 5)
        uid = self.cluster.add_pod(f"batch-{self._round}", node=AGENT_NODE, annotations=_IN_BATCH_POOL)
        self.stack.kernel.cgroup(f"kubepods/pod{uid}/main", usage=1)
        self.stack.source.nodes = {"collected": str(use)}
        expected = ["cool-1", "switched"] if is_open else ["cool-1"]
        return {
            "serve": lambda: self._passed(["hot", "cool-1", "switched"]) == expected,
            "evict": lambda: not self.hot.running(hog),
            "agent": lambda: any(
                pool.name == "batch" and uid in {pod.uid for pod in pool.pods}
                for pool in self._pools(AGENT_NODE)
            ),
            "collect": lambda: [pool.load for pool in self._pools("collected")] == [use],
        }

    def _passed(self, names):
        extender = self.stack.extender
        return extender.status("/readyz") == 200 and extender.passed(pod_object("web"), names)

    def _pools(self, node):
        report = REPORTS.get(self.cluster.client, node)
        return report.status.pools if report else ()
