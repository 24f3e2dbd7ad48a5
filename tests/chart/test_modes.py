"""What `source`, `steering` and `mode` deploy, and with which rights."""

from itertools import cycle, product

import pytest

from extender.policy.relief.actions import ACTIONS
from extender.runtime.rights import RIGHTS
from tests.support.helm import (
    MODES,
    SOURCES,
    STEERINGS,
    config_text,
    pod_templates,
    render,
    rights,
    verb_by_verb,
)

EVICTION = ("create", "pods/eviction", "")
METRICS = {("list", f"{each}.metrics.k8s.io", "") for each in ("nodes", "pods")}
PROMETHEUS = {"collect": {"prometheus": {"url": "http://prometheus.example:9090"}}}


def accounts_by_process(objects):
    found = {}
    for pod in pod_templates(objects).values():
        for container in pod["spec"]["containers"]:
            process = container["name"] + " --dry-run" * ("--dry-run" in container.get("args", ()))
            assert process not in found
            found[process] = pod["spec"]["serviceAccountName"]
    return found


def evictors(objects):
    accounts = (name for kind, name in objects if kind == "ServiceAccount")
    return [name for name in accounts if EVICTION in {each[1:] for each in rights(objects, name)}]


@pytest.mark.parametrize(
    ("source", "steering", "mode"),
    [(source, *rest) for source, rest in zip(cycle(SOURCES), product(STEERINGS, MODES))],
)
def test_each_process_has_just_the_rights_that_doctor_asks_for(source, steering, mode):
    objects = render("--no-hooks", source=source, steering=steering, mode=mode, config=PROMETHEUS)

    accounts = accounts_by_process(objects)
    steerers = {
        "second-scheduler": {"serve", "kube-scheduler"},
        "default-scheduler": {"serve"},
        "taints": set(),
        "none": set(),
    }
    assert accounts.keys() == {
        "agent" if source == "agent" else "collect",
        *(["evict --dry-run"] if mode != "evict" else []),
        *(["evict"] if mode in ("steer", "evict") else []),
        *(steerers[steering] if mode != "observe" else []),
    }
    shared = accounts.pop("kube-scheduler", None)
    assert len(set(accounts.values())) == len(accounts)
    for process, account in accounts.items():
        given, needed = {each[1:] for each in rights(objects, account)}, verb_by_verb(RIGHTS[process])
        needed |= METRICS if (process, source) == ("collect", "metrics-server") else set()
        for action in ACTIONS.values():
            needed |= verb_by_verb(action.reads if process.startswith("evict") else ())
            needed |= verb_by_verb(action.writes if process == mode == "evict" else ())
        lifts = (process, steering) == ("evict --dry-run", "taints") and mode in ("observe", "shadow")
        needed |= {("patch", "nodes", "")} if lifts else set()
        assert given >= needed if account == shared else given == needed
    assert evictors(objects) == (["pressure-extender-evict"] if mode == "evict" else [])


def test_the_default_only_observes_and_is_the_same_each_time():
    objects = render("--no-hooks")
    assert accounts_by_process(objects).keys() == {"agent", "evict --dry-run"}
    assert config_text(objects) == "eviction:\n  schedulerNames:\n  - pressure-extender\nmode: observe\n"
    assert render() == render("--is-upgrade")


@pytest.mark.parametrize(
    ("mode", "group", "like"),
    [
        ("observe", {"mode": "shadow"}, "shadow"),
        ("observe", {"mode": "evict"}, "evict"),
        ("observe", {"mode": "evict", "managed": False}, "observe"),
        ("steer", {"mode": "observe"}, "steer"),
        ("shadow", {}, "shadow"),
    ],
)
def test_the_furthest_mode_of_a_managed_group_decides_what_is_deployed(mode, group, like):
    pilot = render(mode=mode, config={"nodeGroups": [{"name": "pilot", "selector": {"a": "b"}, **group}]})
    plain = render(mode=like)

    assert f"\nmode: {mode}\n" in f"\n{config_text(pilot)}"
    for objects in (pilot, plain):
        del objects["ConfigMap", "pressure-extender"]
    assert pilot == plain


@pytest.mark.parametrize(
    ("steering", "mode", "gone"),
    [
        ("second-scheduler", "observe", {"evict", "serve", "scheduler"}),
        ("second-scheduler", "shadow", {"evict"}),
        ("second-scheduler", "steer", {"surge", "boost", "shield"}),
        ("second-scheduler", "evict", set()),
        ("default-scheduler", "evict", {"scheduler"}),
        ("taints", "evict", {"serve", "scheduler"}),
        ("none", "evict", {"serve", "scheduler"}),
    ],
)
def test_an_upgrade_cleans_up_after_just_the_processes_and_actions_that_it_lacks(steering, mode, gone):
    objects = render(steering=steering, mode=mode)

    job = pod_templates(objects).get("pressure-extender-cleanup")
    flags = job["spec"]["containers"][0]["args"] if job else []
    assert {each.removeprefix("--after=") for each in flags if each.startswith("--after=")} == gone
    lasting = {key: body for key, body in objects.items() if "helm.sh/hook" not in str(body["metadata"])}
    assert evictors(lasting) == (["pressure-extender-evict"] if mode == "evict" else [])
    for (kind, _), each in objects.items():
        annotations = each["metadata"].get("annotations", {})
        if "helm.sh/hook" in annotations and kind not in ("Job", "Pod"):  # no right outlasts its hook
            assert "hook-succeeded,hook-failed" in annotations["helm.sh/hook-delete-policy"]
