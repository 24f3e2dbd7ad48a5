import time
from functools import partial

import pytest

from extender.adapters.kube.incidents import INCIDENTS, read_incidents, write_incident
from extender.adapters.kube.watched import read_watched, write_watched
from extender.policy.incidents.record import Result, second_of
from extender.policy.incidents.watched import Stretch, Watched
from extender.policy.relief.blockers import Obstacle
from extender.sandbox.children import wait_for
from tests.support.inspecting import HOSTILE, inspect, inspect_json, kubeconfig_of_account, words
from tests.support.recording import a_party, a_step, an_incident

DAY = 86400
ONLY = Obstacle("batch/encoder-0", "only-replica", "", "add surge to eviction.actions")


@pytest.fixture
def month(cluster):
    now = time.time()
    moved = a_step(
        "batch/encoder-0", now - 29 * DAY, effect="cooled", replacement="encoder-1", replacement_node="b"
    )
    incidents = [
        an_incident("a", 1, now - 29 * DAY, actions=(moved,), relieved_by="evict"),
        an_incident("a", 2, now - 2 * DAY, 40, actions=(a_step("batch/encoder-1", now - 2 * DAY),)),
        an_incident("b", 1, now - DAY, 600, Result.ENDED, obstacle=ONLY, would_relieve=("surge",)),
    ]
    for incident in incidents:
        write_incident(cluster.client, incident)
    return incidents


def test_the_crd_keeps_every_field_and_a_write_leaves_labels_alone(cluster, month):
    cluster.client.patch(INCIDENTS.path("a.0001"), {"metadata": {"labels": {"reviewed": "yes"}}})
    write_incident(cluster.client, month[0])
    assert read_incidents(cluster.client) == month
    assert cluster.client.get(INCIDENTS.path("a.0001"))["metadata"]["labels"] == {"reviewed": "yes"}


def test_a_week_leads_with_the_share_and_with_what_would_have_helped(cluster, month):
    page = inspect(cluster, "incidents").stdout
    headline, would_help = page.splitlines()[:2]
    assert headline.startswith(
        "1 of 2 incidents (50%) relieved, in a median of 40 seconds; 1 ended otherwise. "
        "Services starved for 11 minutes in all. In the worst, shop/Deployment/web starved for"
    )
    assert would_help == "Adding surge to eviction.actions would have relieved 1 more."
    for phrase in (
        "Nothing is being recorded now",
        "b 10 minutes shop/Deployment/web batch/Deployment/encoder Ended, but not by us.",
        "Add surge to eviction.actions.",
        "We evicted batch/encoder-1.",
    ):
        assert phrase in words(page)


def test_the_json_has_the_fixed_names_and_follows_the_filters(cluster, month):
    def names(*flags):
        return [
            f"{incident['node']}{incident['serial']}"
            for incident in inspect_json(cluster, "incidents", *flags)["incidents"]
        ]

    first, *_ = inspect_json(cluster, "incidents", "--since=30d")["incidents"]
    assert first.keys() >= {"node", "start", "end", "causes", "sufferers", "actions", "result"}
    assert (first["result"], first["sufferers"][0]["workload"]) == ("relieved", "shop/Deployment/web")
    assert names("--node", "a", "--since", "5w") == ["a1", "a2"]
    assert names("-n", "other,shop") == names("--workload", "batch/deployment/enc*") == ["a2", "b1"]
    assert names("--namespace", "other") == names("--since", "1h") == []


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--since", "lately"], "--since is 'lately'"),
        (["--since", "2999-01-01"], "a time in the past"),
        (["--workload", "web"], "'web' is not NAMESPACE/KIND/NAME"),
        (["--node", ""], "'' is not NAME"),
        (["--html", "/no/such/folder/x.html"], "cannot write"),
    ],
)
def test_bad_input_is_named(cluster, flags, complaint):
    result = inspect(cluster, "incidents", *flags)
    assert (result.exit_code > 0, complaint in result.stderr) == (True, True)


def test_names_stay_text_on_the_page_and_in_the_terminal(cluster, month, tmp_path):
    party = a_party(f"x/Kind/<script>{HOSTILE}")
    write_incident(cluster.client, an_incident("c", start=time.time() - 99, causes=(party,)))
    shown = inspect(cluster, "incidents", "--html", tmp_path / "page.html").stdout
    page = (tmp_path / "page.html").read_text()
    assert "2 of 3 incidents (66%) relieved" in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert not set("\x1b\x9b\u202e") & set(page + shown)


@pytest.mark.parametrize(
    ("days", "colour", "headline"),
    [
        (None, "yellow", "Nothing was watched in this period"),
        ((9, 8), "yellow", "Nothing was watched in this period"),
        ((1, 0), "yellow", "No incident is on record, but only 24 hours of these 7 days were watched"),
        ((9, 2), "yellow", "No incident is on record, but only 5 days of these 7 days were watched"),
        ((9, 0), "green", "There was no incident in these 7 days, all of which were watched."),
    ],
)
def test_only_a_week_that_was_watched_is_healthy(cluster, tmp_path, days, colour, headline):
    if days:
        start, end = (int(time.time() - day * DAY) - 5 for day in days)
        write_watched(cluster.client, Watched((Stretch(start, end, True),)))
    assert inspect(cluster, "incidents", "--html", tmp_path / "page.html").stdout.startswith(headline)
    page = (tmp_path / "page.html").read_text()
    assert f'<header class="on-{colour}">' in page
    assert ("In this period, watching began at" in page) == (days == (1, 0))
    assert page.count("<dd>none</dd>") in {(1, 0): (1,), (9, 2): (5,), (9, 0): (8,)}.get(days, (0,))


def test_a_reader_who_may_see_only_incidents_is_not_told_that_all_is_well(cluster):
    write_watched(cluster.client, Watched((Stretch(0, int(time.time()), True),)))
    rule = {"apiGroups": ["cpu.pressure-extender"], "resources": ["pressureincidents"], "verbs": ["list"]}
    binding = {
        "roleRef": {"kind": "ClusterRole", "name": "manager"},
        "subjects": [{"kind": "ServiceAccount", "name": "manager", "namespace": "default"}],
    }
    for plural, body in (("clusterroles", {"rules": [rule]}), ("clusterrolebindings", binding)):
        path = f"/apis/rbac.authorization.k8s.io/v1/{plural}"
        cluster.client.create(path, {"metadata": {"name": "manager"}, **body})
        cluster.exits.callback(cluster.client.delete, f"{path}/manager")
    kubeconfig = kubeconfig_of_account(cluster, "manager")
    shown = wait_for("the role", lambda: inspect(cluster, "incidents", kubeconfig=kubeconfig).stdout)
    assert shown.startswith("No incident is on record, but there is no telling")


def test_pods_and_workloads_that_have_gone_are_explained_for_a_month(cluster, month):
    def lines(*subject):
        return inspect(cluster, "explain", *subject).stdout.splitlines()[:3]

    assert lines("pod", "batch/encoder-0") == [
        "Pod batch/encoder-0 was evicted 29d ago, for a shortage of CPU on a.",
        "It was a cause of that: it got 3.00 CPUs, needed about 4.00 and requested 0.5.",
        "To do: raise its CPU request from 0.5 to 4.4 CPUs, or give it a CPU limit.",
    ]
    what, why, to_do = lines("pod", "shop/web-0")
    assert what.startswith("Pod shop/web-0 has gone. It was short of CPU on b 24 hours ago, for 60 seconds")
    assert "batch/encoder-0 could not be moved, as no other replica could stand in for it" in why
    assert to_do == "To do: raise its CPU request from 0.1 to 0.55 CPUs."
    assert "has no pod on a node, and 3 incidents on record" in lines("workload", "shop/Deployment/web")[0]
    assert (
        "did you mean shop/Deployment/web?"
        in inspect(cluster, "explain", "workload", "shop/deploy/web").stderr
    )


def test_a_name_that_is_used_again_leads_with_its_latest_news(cluster, month):
    def lines(name):
        return inspect(cluster, "explain", "pod", f"batch/{name}").stdout.splitlines()[:3]

    cluster.add_namespace("batch")
    for name in ("encoder-0", "encoder-1"):
        cluster.add_pod(name, namespace="batch", node="a", owner="Deployment/encoder", cpu="4.4")
    assert "It caused an overload on b 24 hours ago" in lines("encoder-0")[0]
    assert lines("encoder-1")[0].startswith("An earlier pod named batch/encoder-1 was evicted 2d ago")
    assert lines("encoder-0")[2] == "To do: nothing, as it requests 4.4 CPUs by now."


def test_a_record_that_is_behind_says_so_until_it_has_caught_up(cluster, month, tmp_path):
    write_incident(cluster.client, month[1], backlog=161)
    warning = "The record is incomplete, as evict had 161 more incidents to store at its last write. 1 of 2"
    assert words(inspect(cluster, "incidents", "--html", tmp_path / "page.html").stdout).startswith(warning)
    assert warning in (tmp_path / "page.html").read_text()
    assert inspect_json(cluster, "incidents")["unstored"] == 161
    write_incident(cluster.client, month[0])
    assert inspect(cluster, "incidents").stdout.startswith("1 of 2 incidents")


def test_cleanup_removes_the_record_only_when_told_to(cluster, month):
    write_watched(cluster.client, watched := Watched((Stretch(1, 2, True),)))
    assert inspect(cluster, "cleanup").exit_code == 0
    assert read_watched(cluster.client) == watched
    assert read_incidents(cluster.client) == month
    assert "Removed PressureIncidents: 3" in inspect(cluster, "cleanup", "--purge").stdout
    assert (read_incidents(cluster.client), read_watched(cluster.client)) == ([], Watched())


def test_the_headline_gives_a_workload_only_its_own_time(cluster):
    start = time.time() - 900
    part = partial(a_party, seen_at=second_of(start + 600))
    cause, victim = part("a/Deployment/hot", starved_seconds=600), part("a/Deployment/web", seconds=13)
    write_incident(cluster.client, an_incident("n", 1, start, 600, causes=(cause,), sufferers=(victim,)))
    page = inspect(cluster, "incidents").stdout
    assert "In the worst, a/Deployment/hot starved for 10 minutes" in page
    assert "10 minutes a/Deployment/hot (by its own load), a/Deployment/web a/Deployment/hot" in words(page)
    own = inspect(cluster, "incidents", "--workload", victim.workload).stdout
    assert "In the worst, a/Deployment/web starved for 13 seconds" in own
