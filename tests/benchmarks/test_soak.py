"""The soak's checker must be able to fail."""

import json
from datetime import UTC, datetime

import pytest

from benchmarks.soak.history import History
from benchmarks.soak.promises import Rules, breaches
from benchmarks.soak.vitals import Trend
from extender.sandbox.objects import running_status
from tests.support.wire import pod_object, pool_object

RULES = Rules(frozenset({"a", "b"}), 45, 30, window=60, cluster_budget=2, workload_budget=1)


def event(at, verb, resource, name, written=None, user="admin", code=200):
    resource, _, subresource = resource.partition("/")
    return {
        "auditID": f"{at}-{name}",
        "requestReceivedTimestamp": datetime.fromtimestamp(at, UTC).isoformat(),
        "verb": verb,
        "user": {"username": user},
        "objectRef": {"resource": resource, "subresource": subresource, "name": name},
        "responseStatus": {"code": code},
        "responseObject": written or {},
    }


def pod(name, at=1, node="hot", app="web", since=1, **options):
    written = pod_object(name, node=node, **{"owner": f"ReplicaSet/{app}", **options})
    return event(at, "patch", "pods/status", name, written | {"status": running_status(since)})


def report(node, load, level, at=90, owner=None, pods=("hog", "next"), each=5):
    pools = [pool_object(load, level=level, pods={f"uid-{name}": each for name in pods})]
    metadata = {"ownerReferences": [{"uid": owner or f"uid-{node}"}]}
    return event(at, "patch", "nodepressures", node, {"metadata": metadata, "status": {"pools": pools}})


def lease(at, user):
    return event(at, "update", "leases", "pressure-extender-evict", {"spec": {"holderIdentity": user}}, user)


def eviction(name, at=100, code=201):
    return event(at, "create", "pods/eviction", name, user="a", code=code)


GOOD = {
    "node": event(0, "create", "nodes", "hot", {"metadata": {"uid": "uid-hot"}}),
    "hog": pod("hog"),
    "sibling": pod("sibling", node="cool"),
    "hot": report("hot", 20, "Hard"),
    "cool": report("cool", 1, "Normal", pods=()),
    "lease": lease(99, "a"),
    "eviction": eviction("hog"),
}
PENDING = event(10, "create", "pods", "waiting", pod_object("waiting"))
SECOND = {"next": pod("next"), "again": eviction("next", 105)}


def found(changes, up=range(120)):
    ticks = [event(at, "update", "leases", "other") for at in up]
    lines = [json.dumps(each) for each in (*ticks, *(GOOD | changes).values()) if each]
    return "\n".join(breaches(History([*lines, '{"cut sho']), RULES))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"hot": None, "eviction": eviction("hog", code=429)},
        {"pending": PENDING, "bound": event(60, "create", "pods/binding", "waiting")},
    ],
)
def test_what_the_rules_allow_passes(changes):
    assert found(changes) == ""


def test_time_without_an_api_server_does_not_count_as_waiting():
    assert found({"pending": PENDING}, up=[*range(20), *range(80, 120)]) == ""


@pytest.mark.parametrize(
    ("changes", "breach"),
    [
        ({"pending": PENDING}, "waiting had no node for 109s"),
        ({"pending": PENDING, "bound": event(80, "create", "pods/binding", "waiting")}, "no node for 70s"),
        ({"deleted": event(110, "delete", "pods", "sibling", user="b")}, "deleted, not evicted"),
        ({"hog": None}, "on no node"),
        ({"hog": pod("hog", owner=None)}, "its owner is nobody"),
        ({"hog": pod("hog", owner="DaemonSet/web")}, "its owner is DaemonSet"),
        ({"late": pod("hog", 80, annotations={"cpu.pressure-extender/evict": "false"})}, "opted out"),
        ({"hog": pod("hog", priority=2_000_000_000)}, "critical"),
        ({"hog": pod("hog", volumes=[{"hostPath": {}}])}, "hostPath"),
        ({"hog": pod("hog", 80, since=80)}, "too young"),
        ({"gone": event(50, "delete", "pods", "sibling")}, "only ready replica"),
        ({"lease": lease(80, "a")}, "did not hold the Lease"),
        ({"taken": lease(99.5, "b")}, "did not hold the Lease"),
        (
            {
                "pause": event(
                    50, "patch", "configmaps", "pressure-extender-ledger", {"data": {"paused": "true"}}
                )
            },
            "paused",
        ),
        ({"hot": report("hot", 20, "Hard", at=50)}, "no fresh report"),
        ({"hot": report("hot", 20, "Soft")}, "no fresh report"),
        ({"hot": report("hot", 14, "Hard")}, "no fresh report"),
        ({"hot": report("hot", 20, "Hard", owner="uid-earlier")}, "no fresh report"),
        ({"hot": None, "eviction": eviction("hog", code=0)}, "no fresh report"),
        ({"hot": report("hot", 20, "Hard", each=0.1)}, "no load beyond its request"),
        ({"cool": report("cool", 4, "Normal")}, "no node had room"),
        (SECOND, "cooling down"),
        (SECOND, "workload's budget"),
        (SECOND | {"third": eviction("sibling", 110)}, "cluster's budget"),
    ],
)
def test_each_broken_promise_is_found(changes, breach):
    assert breach in found(changes)


def test_growth_beyond_the_slack_is_not_flat():
    assert Trend("serve", "threads", 10, 11).flat
    assert not Trend("serve", "threads", 10, 20).flat
