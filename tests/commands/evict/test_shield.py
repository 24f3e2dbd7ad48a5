"""A packed cluster with the real scheduler and no extender: no pod has opted in."""

from contextlib import suppress

import pytest
from msgspec.structs import replace

from extender.adapters.kube.client import STRATEGIC_PATCH, Client
from extender.adapters.kube.leadership import Leadership
from extender.adapters.kube.leases import LEASE_NAME
from extender.adapters.kube.ledger import LEDGER_NAME, read_ledger, write_ledger
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.snapshots import SnapshotFeed
from extender.commands.evict.announcer import Announcer
from extender.commands.evict.evictor import Evictor
from extender.commands.evict.executor import ClusterExecutor
from extender.commands.evict.journal import Journal
from extender.commands.evict.replacements import MissingReplacements
from extender.policy.model.node import HOSTNAME_LABEL, KEEP_NODE_ANNOTATIONS, SHIELD_ANNOTATION
from extender.policy.relief.ledger import INTENT_TIMEOUT, State
from extender.policy.relief.signals import TAINT_KEY
from extender.sandbox.children import wait_for
from extender.sandbox.objects import deployment_object
from tests.support.evicting import quick_config
from tests.support.surging import DEFAULTS, SurgeStage
from tests.support.values import a_config

AS_THE_CHART = {"schedulerNames": ["pressure-extender"]}
KARPENTERS, AUTOSCALERS = KEEP_NODE_ANNOTATIONS
PRIORITY_CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
FOREIGN = {"key": "example.com/other", "effect": "PreferNoSchedule"}


@pytest.fixture(scope="module", autouse=True)
def _priority_classes(module_cluster, controllers):
    for name, value in (("batch", -5), ("urgent", 1000)):
        module_cluster.client.create(PRIORITY_CLASSES, {"metadata": {"name": name}, "value": value})
    yield
    for name in ("batch", "urgent"):
        module_cluster.client.delete(f"{PRIORITY_CLASSES}/{name}")


@pytest.fixture
def stage(cluster):
    """Its roomy node is cordoned, so no node has room."""
    stage = SurgeStage(cluster)
    stage.cordon("cool-1")
    return stage


def pack(stage, node, **options):
    """Returns a service that starves and fits nowhere, and two neighbours that must both go."""
    stage.add_node(node)
    (api,) = stage.add_service(f"{node}-api", [node], cpu="1", **options)
    neighbours = [
        stage.add_service(f"{node}-{app}", [node], cpu="2", **options)[0] for app in ("web", "mail")
    ]
    stage.loads |= {api.uid: 7} | {pod.uid: 1.2 for pod in neighbours}
    stage.threads[api.uid] = 16
    return api, neighbours


def start_scheduler(stage):
    stage.places.clear()
    stage.cluster.plane.start_scheduler(None)


def annotations(stage, node):
    return stage.client.get(NODES.path(node))["metadata"].get("annotations", {})


def test_a_starving_service_gets_its_node_and_the_shield_strands_nothing(stage, cluster):
    api, neighbours = pack(stage, "hot")
    on_hot = {"nodeSelector": {HOSTNAME_LABEL: "hot"}}
    surging = {"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}
    daemons = {"logs": {}, "proxy": surging}
    for app, spec in daemons.items():
        stage.add_workload(app, ["hot"], kind="DaemonSet", spec=spec, **on_hot)
    theirs = {"metadata": {"annotations": {KARPENTERS: "true"}}, "spec": {"taints": [FOREIGN]}}
    stage.client.patch(NODES.path("hot"), theirs)
    stage.held.clear()
    start_scheduler(stage)
    stage.start_evict(**AS_THE_CHART, taint={"hold": "1s"})

    def is_tainted():
        return stage.taints("hot").get(TAINT_KEY) == "NoSchedule"

    def waiting():
        return [pod for pod in cluster.pods() if pod.unschedulable]

    wait_for("two replacements to ask for a node", lambda: len(waiting()) == 2)
    assert is_tainted()
    assert annotations(stage, "hot").keys() == {*KEEP_NODE_ANNOTATIONS, SHIELD_ANNOTATION}
    stage.add_node("bought")
    stage.wait_until_gone(*neighbours)
    assert {pod.node for old in neighbours for pod in stage.pods(old.namespace)} - {"hot"} == {"bought"}
    assert (set(stage.fewest_ready.values()), stage.gone([api])) == ({1}, [])

    cluster.add_pod("ordinary", **on_hot)
    wait_for("it to be turned away", waiting)
    stage.wait_for_passes()
    assert not cluster.pod("ordinary").node
    cluster.add_pod("pinned", priorityClassName="urgent", **on_hot)
    wait_for("the taint to make way", lambda: cluster.pod("pinned").node)
    wait_for("the taint to return", is_tainted)

    for app in daemons:
        change = {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}}
        stage.client.patch(f"/apis/apps/v1/namespaces/{app}/daemonsets/{app}", change, STRATEGIC_PATCH)

    def daemon_versions():
        return [(pod.node, pod.labels.get("version")) for app in daemons for pod in stage.pods(app)]

    wait_for("the DaemonSets to roll out", lambda: daemon_versions() == [("hot", "2")] * 2)
    wait_for("the taint to return", is_tainted)
    assert stage.metric("actions_total", action="shield", outcome="done") == 1

    stage.loads[api.uid], stage.threads[api.uid] = 0.5, 1
    stage.wait_for_event_on(api, "CPUPressureShieldLifted")
    assert annotations(stage, "hot") == {KARPENTERS: "true"}
    assert stage.taints("hot") == {FOREIGN["key"]: FOREIGN["effect"]}


def test_no_replacement_preempts_and_pause_ends_all_with_no_evict(stage, cluster):
    _, important = pack(stage, "vip", priorityClassName="urgent")
    _, neighbours = pack(stage, "hot", priorityClassName="batch")
    # They fill every node. No pod of `hot` outranks them, and every pod of `vip` does.
    stage.add_node("full")
    jobs = {"full": "8", "hot": "2", "vip": "2"}
    for node, cpu in jobs.items():
        cluster.add_pod(f"job-{node}", node=node, cpu=cpu, running_for=600)
    # No taint need make way for this DaemonSet, whose pod would not fit anyway.
    daemon = {"cpu": "2", "priorityClassName": "batch", "nodeSelector": {HOSTNAME_LABEL: "hot"}}
    body = deployment_object("logs", 1, **daemon) | {"kind": "DaemonSet"}
    stage.client.create("/apis/apps/v1/namespaces/default/daemonsets", body)
    start_scheduler(stage)
    wait_for("its pod to be turned away", lambda: any(pod.unschedulable for pod in cluster.pods("logs")))
    # A cluster this small would get only one shield.
    evict = stage.start_evict(**AS_THE_CHART, taint={"maxShare": 1})

    wait_for("the releases", lambda: all(stage.current(pod).release for pod in neighbours))
    stage.wait_for_passes()
    assert TAINT_KEY in stage.taints("hot")
    assert not any(stage.current(pod).release for pod in important)
    assert "would preempt" in stage.explained(important[0])
    stage.kill(evict)

    paused = stage.run("pause")

    assert paused.exit_code == 0, paused.output
    for pod in neighbours:
        stage.wait_until_back(pod)
    assert (annotations(stage, "hot"), stage.taints("hot")) == ({}, {})
    assert all(stage.running(f"job-{node}") for node in jobs)
    assert set(stage.fewest_ready.values()) == {1}


class Killed(BaseException):
    pass


class DoomedClient(Client):
    """Its process is killed twice at each change to a pod or a node: just before it, and then just after."""

    def __init__(self, kubeconfig):
        super().__init__(kubeconfig)
        self.changes = []
        self._attempted = set()

    def request(self, method, path, body=None, **options):
        is_a_change = method != "GET" and "dryRun" not in (options.get("params") or {})
        if not (is_a_change and ("/pods/" in path or "/nodes/" in path)):
            return super().request(method, path, body, **options)
        change = method, path, self.changes.count((method, path))
        if change in self._attempted:
            super().request(method, path, body, **options)
            self.changes.append((method, path))
        self._attempted.add(change)
        raise Killed


class DoomedEvict:
    """The passes of `evict`. After each death only its watches and its Lease go on, which saves time."""

    def __init__(self, stage, keeps_ledger):
        self._stage, self._keeps_ledger = stage, keeps_ledger
        self._config = a_config(**quick_config(**DEFAULTS, **AS_THE_CHART))
        self.client = DoomedClient(str(stage.cluster.plane.kubeconfig))
        self._feed = SnapshotFeed(self.client, self._config)
        self._leadership = Leadership(self.client, LEASE_NAME).start()
        stage.cluster.exits.callback(self._leadership.stop)
        for watch in self._feed.watches:
            watch.start()
        stage.cluster.exits.callback(self._stop_watches)
        self._start()

    def run_until(self, what, check):
        wait_for(what, lambda: self._one_pass() or check())

    def _start(self):
        journal, announcer = Journal(self.client, LEDGER_NAME), Announcer(self.client, lambda: self._config)
        parts = self._leadership, journal, announcer
        replacements = MissingReplacements(self.client, journal, announcer)
        self._evictor = Evictor(
            self.client, self._feed, *parts, ClusterExecutor(self.client, *parts), replacements
        )

    def _one_pass(self):
        self._feed.tend(self._config)
        with suppress(Killed):
            return self._evictor.one_pass()
        if self._keeps_ledger:
            self._age_intents()
        else:
            self._stage.lose_ledger()
        self._stage.wait_for_reports()  # by which time the watches show the change, as a fresh list would
        return self._start()

    def _age_intents(self):
        """Saves waiting until they are given up."""
        stored = read_ledger(self._stage.client)
        aged = (
            replace(step, at=step.at - INTENT_TIMEOUT, until=step.until - INTENT_TIMEOUT)
            for step in stored.ledger.steps
            if step.state == State.INTENDED
        )
        write_ledger(self._stage.client, LEDGER_NAME, stored, stored.ledger.record(aged))

    def _stop_watches(self):
        for watch in (*self._feed.watches, *self._feed._watches_by_kind.values()):
            watch.stop()


@pytest.mark.parametrize("keeps_ledger", [True, False])
def test_evict_is_killed_before_and_after_each_change(stage, keeps_ledger):
    api, (finished, undone) = pack(stage, "hot")
    evict = DoomedEvict(stage, keeps_ledger)

    evict.run_until("the releases", lambda: all(stage.current(pod).release for pod in (finished, undone)))
    assert TAINT_KEY in stage.taints("hot")
    stuck = stage.replacement_of(undone)
    stage.run_unready(stuck)
    stage.start_pod(stage.replacement_of(finished))
    evict.run_until("the first surge to finish", lambda: stage.gone([finished]))
    stage.cordon("hot")

    def is_settled():
        is_unmarked = not (annotations(stage, "hot") or stage.current(undone).release)
        return is_unmarked and not any(step.may_need_undoing for step in stage.ledger().steps)

    evict.run_until("the other surge and the shield to end", is_settled)

    stage.wait_until_back(undone)
    changed = sorted(path.partition("/pods/")[2] or path for _, path in evict.client.changes)
    expected = [finished.name, f"{finished.name}/eviction", f"{stuck.name}/eviction"]
    assert changed == sorted(expected + [undone.name, NODES.path("hot")] * 2)
    assert (TAINT_KEY in stage.taints("hot"), stage.gone([api])) == (False, [])
    assert set(stage.fewest_ready.values()) == {1}
