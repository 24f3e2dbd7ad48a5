"""Every field of `-o json`, from the real commands of both sides on one cluster."""

from typing import NamedTuple

from extender.adapters.kube.ledger import LEDGER_NAME, StoredLedger, set_paused, write_ledger
from extender.adapters.kube.reports import REPORTS
from extender.policy.eviction.ledger import Eviction, Ledger, State
from tests.release import interfaces, outputs
from tests.release.sides import assert_kept
from tests.support.inspecting import ANY_AGE, add_varied_nodes, inspect_json
from tests.support.wire import pool_object


class Output(NamedTuple):
    since: str
    record: str  # below `extender.commands`
    lines: list[str]


OF_A_CLUSTER = {
    "top": Output("0.1.0", "top.view:Top", ["top"]),
    "top workloads": Output("0.2.0", "top.workloads:TopWorkloads", ["top workloads"]),
    "doctor": Output("0.1.0", "doctor.command:Diagnosis", ["doctor"]),
    "explain node": Output(
        "0.1.0",
        "explain.subjects:NodeExplained",
        [f"explain node {each}" for each in ("contended", "starving", "tainted")],
    ),
    "explain pod": Output(
        "0.1.0",
        "explain.subjects:PodExplained",
        [f"explain pod default/{each}" for each in ("web-0", "bare", "hog")],
    ),
    "explain pod, evicted": Output("0.2.0", "explain.departure:PodEvicted", ["explain pod default/gone"]),
}
OF_A_SAMPLE = {
    "assess": Output(
        "0.2.0", "assess.records:Assessment", ["assess --sample --until=2026-05-01T14:00Z --split=3d"]
    )
}
# The sample has none of these, so only their types are compared.
ONLY_DECLARED = (
    *(f"assess: coverage.{each}.[]" for each in ("gaps", "neverSeen", "poorlySeen")),
    "assess: episodes.[].heldAtLimit.[]",
)


def add_starving_node(cluster):
    """`hog` is the cause. `victim` is starved, and is no cause."""
    cluster.add_node("starving")
    pool = pool_object(24, usage=8, level="Hard")
    for name, request, usage, load in (("hog", 1, 7.5, 20), ("victim", 0.5, 0.5, 4)):
        options = {"owner": f"ReplicaSet/{name}", "cpu": str(request), "running_for": 900}
        uid = cluster.add_pod(name, node="starving", **options)
        pool["pods"].append({"uid": uid, "usage": usage, "load": load, "loadSum": load, "workingSet": 2**30})
    cluster.report("starving", pools=[pool], memory=50)
    cluster.client.patch(REPORTS.path("starving"), {"status": {"missingSignals": ["throttling"]}})


def add_past_evictions(cluster):
    """One pod is gone for good, and another has had its name taken again."""
    now, workload = cluster.client.clock.now(), cluster.pod("web-0").workload
    past = {"namespace": "default", "node": "contended", "pool": "share", "workload": workload, "until": 0}
    outcome = {"state": State.HELPED, "effect": "cooled", "destination": "calm"}
    evictions = tuple(
        Eviction(uid=name, name=name, at=now, replacement=cluster.pod("web-1").uid, **past, **outcome)
        for name in ("gone", "web-0")
    )
    write_ledger(cluster.client, LEDGER_NAME, StoredLedger(), Ledger(evictions=evictions))


def fields(code, table, flags):
    lines = {name: [[*line.split(), *flags] for line in each.lines] for name, each in table.items()}
    return code.call(
        outputs.fields, lines, {name: f"extender.commands.{table[name].record}" for name in table}
    )


def expect_fields_kept(releases, today, table, *flags):
    new = fields(today, table, flags)
    for release in releases:
        if had := {name: each for name, each in table.items() if release.is_at_least(each.since)}:
            printed, declared = old = fields(release, had, flags)
            hidden = [each for each in declared if each not in printed and not each.startswith(ONLY_DECLARED)]
            assert not hidden, "\n".join(
                [f"an empty list or a null hides these of {release.version}:", *hidden]
            )
            for before, after in zip(old, new, strict=True):
                assert_kept(before, after)


def test_what_is_said_of_a_cluster_keeps_its_fields(releases, today, cluster):
    add_varied_nodes(cluster)
    add_starving_node(cluster)
    cluster.add_node("tainted", taints=[{"key": "a", "effect": "NoSchedule"}])
    cluster.report("no-such-node")  # for a warning
    add_past_evictions(cluster)
    set_paused(cluster.client, True)
    pods = inspect_json(cluster, "explain", "node", "starving")["node"]["pods"]
    roles = {each["name"]: (each["cause"], each["starved"]) for each in pods}
    assert roles["default/hog"][0]
    assert roles["default/victim"] == (False, True)
    flags = f"--kubeconfig={cluster.plane.kubeconfig}", f"--config={cluster.plane.write('config', ANY_AGE)}"
    expect_fields_kept(releases, today, OF_A_CLUSTER, *flags)


def test_an_assessment_keeps_its_fields(releases, today):
    expect_fields_kept(releases, today, OF_A_SAMPLE)


def test_every_released_command_that_prints_json_is_compared(released):
    offered = released.ask(interfaces.offers)["commands"]
    suffix = " --output json"
    printing = [each.removesuffix(suffix) for each in offered if each.endswith(suffix)]
    assert_kept(printing, [f"pressure-extender {each}" for each in OF_A_CLUSTER | OF_A_SAMPLE])
