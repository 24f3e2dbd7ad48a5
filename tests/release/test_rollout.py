"""An upgrade and its rollback on a live cluster, in the order of docs/upgrade.md: the CRD, then the pods."""

import json
from itertools import groupby, pairwise

import pytest

from benchmarks.soak.history import POLICY, History
from extender.adapters.kube.ledger import LEDGER_NAME
from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import ControlPlane
from tests.release.installation import CLUSTER_BUDGET, Installation
from tests.release.scene import COLLECTED, COOL, Scene
from tests.support.cluster import Cluster

_COMMANDS = ("agent", "collect", "serve", "evict")
# What cool-downs, budgets and steering are computed from.
_FACTS = ("uid", "namespace", "workload", "node", "nodeUid", "at", "until")


@pytest.fixture
def scene(tmp_path):
    (tmp_path / "policy.json").write_text(json.dumps(POLICY))
    flags = [f"--audit-policy-file={tmp_path}/policy.json", f"--audit-log-path={tmp_path}/audit.jsonl"]
    with ControlPlane(api_server_flags=flags) as plane, (cluster := Cluster(plane)).exits:
        yield Scene(cluster)
        cluster.print_logs()


def test_an_upgrade_and_its_rollback_lose_nothing(released, today, scene, tmp_path):
    codes = {"old": released, "new": today, "old-again": released}
    old, new, again = (Installation(name, code, scene.cluster.plane) for name, code in codes.items())
    old.apply_crd()
    scene.start(old, *_COMMANDS)
    scene.add_hog("a", "node-a")
    scene.wait_for_new_reports(with_memory=old.knows_memory)
    expect_steering(scene, old)
    wait_for("a back-off", lambda: scene.hot.ledger().back_offs)
    tempt(scene, "a")

    new.apply_crd()
    scene.wait_for_new_reports(with_memory=old.knows_memory)
    replace_producers(scene, old, new)
    replace_serve(scene, old, new)
    old.leave_outcomes_open()
    scene.add_hog("b", "node-b")
    hand_over(scene, old, new, evicted="ab", waiting="c")
    new.leave_outcomes_open()
    new.run("resume")

    again.apply_crd()
    scene.wait_for_new_reports(with_memory=again.knows_memory)  # the new producers, under the old CRD
    replace_producers(scene, new, again)
    replace_serve(scene, new, again)
    hand_over(scene, new, again, evicted="abc", waiting="d")
    again.run("resume")
    scene.hot.wait_for_eviction("d")
    scene.add_hog("one-too-many", "node-e")
    again["evict"].wait_for_metric("eviction_blockers", scene.hard_nodes, reason="cluster-budget")
    for process in again.processes.values():
        process.stop()

    lines = (tmp_path / "audit.jsonl").read_text().splitlines()
    history = History(lines)
    assert [(each.pod, each.user) for each in history.evictions] == [
        ("a", old.user),
        ("b", old.user),
        ("c", new.user),
        ("d", again.user),
    ]
    assert [user for user, _ in groupby(user for _, user in history.renewals)] == [
        old.user,
        new.user,
        again.user,
    ]
    expect_only_the_leader_acted(history, {old.user, new.user, again.user})
    expect_the_ledger_only_grew(history)


def tempt(scene, victim):
    """With one pod that only its node's cool-down spares, and one that only its workload's past does."""
    scene.add_hog(f"beside-{victim}", f"node-{victim}")
    scene.add_hog(f"twin-of-{victim}", f"other-{victim}", owner=f"ReplicaSet/{victim}")


def expect_steering(scene, installation):
    installation["serve"].wait_until_ready()
    installation["serve"].wait_for_metric("nodes", 0, level="Unknown")
    installation["serve"].wait_for_metric("nodes", scene.hard_nodes, level="Hard")
    assert scene.schedule() == COOL


def replace_producers(scene, leaving, coming):
    """A node has one agent at a time. The coming `collect` and `evict` stand by."""
    leaving["agent"].stop()
    scene.start(coming, "agent", "collect", "evict")
    for process in coming.processes.values():
        process.wait_until_ready()
    leaving["collect"].stop()
    scene.wait_for_new_reports(with_memory=coming.knows_memory)
    # Only a change shows that the other version's serve reads what is written now.
    scene.set_collected_use(1)
    leaving["serve"].wait_for_metric("nodes", scene.hard_nodes - 1, level="Hard")
    scene.set_collected_use(8)
    expect_steering(scene, leaving)


def replace_serve(scene, leaving, coming):
    leaving["serve"].stop()
    assert scene.schedule() == COLLECTED, "without serve, a pod goes where it prefers"
    scene.start(coming, "serve")
    expect_steering(scene, coming)


def hand_over(scene, leaving, coming, evicted, waiting):
    """While paused, with the last eviction's outcome open and the pod `waiting` due to go next."""
    scene.hot.wait_for_eviction(evicted[-1])
    leaving.run("pause")
    scene.add_hog(waiting, f"node-{waiting}")
    assert [each.name for each in scene.hot.ledger().evictions if each.open] == [evicted[-1]]
    leaving["evict"].stop()

    evict = coming["evict"]
    evict.wait_for_metric("eviction_results_total", 1, result="not-replaced")
    tempt(scene, evicted[-1])
    evict.wait_for_metric("eviction_blockers", scene.hard_nodes, reason="paused")
    assert len(scene.hot.ledger().back_offs) == len(evicted)
    assert evict.metric("eviction_budget_left") == CLUSTER_BUDGET - len(evicted)
    evict.wait_for_metric("eviction_blockers", len(evicted), reason="cool-down")
    for reason in ("backed-off", "workload-budget"):
        evict.wait_for_metric("eviction_blockers", len(evicted), reason=reason)
    assert scene.hot.running(waiting)


def expect_only_the_leader_acted(history, users):
    acts = [call for call in (*history.evictions, *history.writes) if call.user in users]
    assert {call.user for call in acts} == users
    assert [call for call in acts if history.renewal_before(call.at)[1] != call.user] == []


def expect_the_ledger_only_grew(history):
    def facts(config_map):
        ledger = json.loads(config_map["data"]["ledger"])
        confirmed = (each for each in ledger["evictions"] if each["state"] != "intended")
        return {tuple(each[key] for key in _FACTS) for each in confirmed} | {
            (workload, each["failures"], each["until"]) for workload, each in ledger["backOffs"].items()
        }

    versions = [facts(each) for _, each in history.objects["configmaps"][LEDGER_NAME].versions]
    assert [earlier - later for earlier, later in pairwise(versions) if earlier - later] == []
    assert len(versions[-1]) >= 2 * CLUSTER_BUDGET - 1  # the last may not have its back-off yet
