"""Scrapes, replies and queries that are lost, on a real Prometheus. None of it may pass for health."""

import itertools

import numpy as np
import pytest

from tests.support.assessing import HOG, WEB, assessed, during, model_of, pod, run_assess, workloads
from tests.support.history import backfill, prometheus_on, series_of
from tests.support.monitoring import gateway

DAY, OVERLOAD = 1440, (600, 720)
MODEL = model_of(
    [
        pod(HOG, "hot", 0.5, during(*OVERLOAD, 4.0, minutes=DAY), DAY),
        pod(WEB, "hot", 0.1, 1.0, DAY),
        pod(WEB, "idle", 0.1, 1.0, DAY),
    ],
    DAY,
    autoscalers={WEB: "web-hpa"},
)
SAMPLES = np.arange(2 * DAY)
SCRAPED = {
    "2-minutes-apart": SAMPLES % 4 == 0,
    "4-minutes-apart": SAMPLES % 8 == 0,
    "70%-lost": np.random.default_rng(0).random(2 * DAY) > 0.7,
}
SOURCES = {
    "exporter": list(series_of(MODEL)),
    "root": [each for each in series_of(MODEL, root=True) if each.labels["job"] != "node-exporter"],
    "pods": [each for each in series_of(MODEL) if each.labels["job"] != "node-exporter"],
}


def flavours():
    yield "whole", SOURCES["exporter"]
    yield "no-hpas", [each for each in SOURCES["exporter"] if "autoscaler" not in each.name]
    for (loss, scraped), (source, series) in itertools.product(SCRAPED.items(), SOURCES.items()):
        lossy = {"every": 30, "scraped": scraped}
        yield (
            f"{loss} {source}",
            [s._replace(**lossy) if s.labels["instance"].startswith("10.0.0.1:") else s for s in series],
        )


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    backfill(
        folder,
        MODEL,
        [s._replace(labels=s.labels | {"cluster": name}) for name, each in flavours() for s in each],
    )
    with prometheus_on(folder) as url:
        yield url


@pytest.fixture
def ask(prometheus, tmp_path, waits):
    def ask(*flags, flavour="whole", meddle=lambda request, query, forward: forward(), run=assessed):
        with gateway(prometheus, meddle) as port:
            where = "--no-cluster", f"--prometheus-url=http://127.0.0.1:{port}"
            return run(tmp_path, *where, *flags, since="24h", matchLabels={"cluster": flavour})

    return ask


def refusing(*words):
    return lambda request, query, forward: (
        (502, b"down") if any(each in query for each in words) else forward()
    )


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("loss", SCRAPED)
def test_an_overload_is_found_whole_though_the_nodes_scrapes_time_out(ask, loss, source):
    found = ask(flavour=f"{loss} {source}")
    assert found["verdict"]["kind"] == "contended"
    assert [each["seconds"] / 60 for each in found["episodes"]] == [
        pytest.approx(120, abs=15 if "4-" in loss else 10)
    ]
    assert (workloads(found["causes"]), workloads(found["sufferers"])) == ([HOG], [WEB])
    assert found["causes"][0]["usage"] == pytest.approx(3.27, rel=0.05)
    assert workloads(found["episodes"][0]["replay"]["moves"]) == [WEB]


@pytest.mark.parametrize(
    ("mark", "kind"),
    [
        ({"isPartial": True}, "too-little-data"),
        ({"warnings": ["No StoreAPIs matched"]}, "too-little-data"),
        ({"isPartial": False, "warnings": ["PromQL info: metric might not be a counter"]}, "not-needed"),
    ],
    ids=str,
)
def test_a_partial_reply_that_lacks_the_hot_node_is_no_clean_bill(ask, mark, kind):
    def without_it(request, query, forward):
        status, reply = forward()
        series = reply["data"]["result"]
        series[:] = [
            each for each in series if not any(word in str(each["metric"]) for word in ("hot", "10.0.0.1"))
        ]
        return status, reply | mark

    found = ask("--split=12h", meddle=without_it)
    assert (found["verdict"]["kind"], found["coverage"]["incomplete"]) == (kind, kind != "not-needed")
    assert (
        (found["comparison"]["outcome"] == "unknown")
        == ("may be partial" in str(found["notSeen"]))
        == (kind != "not-needed")
    )


@pytest.mark.parametrize(
    "how", [{"flavour": "no-hpas"}, {"meddle": refusing("autoscaler")}], ids=["dropped", "refused"]
)
def test_a_patch_says_that_its_hpa_could_not_be_seen(ask, how):
    found = ask(**how)
    warnings = {each["workload"]: str(each["warnings"]) for each in found["changes"]}
    assert "(HPA) could not be seen" in warnings[WEB]
    assert "0.09" in warnings[WEB]
    assert "HPA" not in warnings[HOG]
    assert "HorizontalPodAutoscalers" in str(found["notSeen"])


@pytest.mark.parametrize("missing", ["report", "web"])
def test_pods_that_a_partial_reply_lacks_are_neither_outside_nor_unharmed(ask, missing):
    def without_it(request, query, forward):
        status, reply = forward()
        series = reply["data"]["result"]
        kept = [each for each in series if not each["metric"].get("pod", "").startswith(missing)]
        return status, reply | {
            "isPartial": len(kept) < len(series),
            "data": reply["data"] | {"result": kept},
        }

    assert not any(each in ask(meddle=without_it)["verdict"]["summary"] for each in ("outside", "no other"))
    assert (
        "not all pods of 1 episode could be seen"
        in ask("-n", "shop", meddle=without_it)["verdict"]["summary"]
    )


FAULTS = {
    "429": lambda reply: (429, b"slow down", {"Retry-After": "7"}),
    "502": lambda reply: (502, b"<html>Bad Gateway"),
    "503": lambda reply: (503, b"restarting"),
    "dropped": lambda reply: None,
    "cut off": lambda reply: (200, b'{"status":"success","da', {"Content-Length": "999"}),
    "cut off, unannounced": lambda reply: (200, [b'{"status":"success","da']),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_changes_nothing(ask, waits, fault):
    count = itertools.count()
    found = ask(
        meddle=lambda request, query, forward: forward() if next(count) % 3 else FAULTS[fault](forward)
    )
    assert found | {"source": ""} == ask() | {"source": ""}
    assert set(waits) == ({7} if fault == "429" else {0})


@pytest.mark.parametrize(
    ("words", "note", "causes", "replayed"),
    [
        ("kube_pod_created", "The pods of some episodes could not be read", [], False),
        ("kube_node_spec_taint", "The nodes' taints and requests could not be read", [HOG], False),
        ("max by (namespace, pod) (rate", "Throttling could not be read", [HOG], True),
        ("machine_cpu_cores", "The query machines could not be read", [HOG], True),
        ("kube_job_owner", "The query kube_job_owner could not be read", [HOG], True),
        ("rate(container_pressure", "The query pods' waiting could not be read", [HOG], True),
        ("quantile", "How often nodes are scraped could not be read", [HOG], True),
        (
            'deriv(node_cpu_seconds_total{mode=~"idle|iowait",cluster="whole",',
            "minute by minute",
            [HOG],
            True,
        ),
    ],
)
def test_a_detail_that_stays_unreadable_costs_only_that_detail(ask, words, note, causes, replayed):
    found = ask(meddle=refusing(words))
    (episode,) = found["episodes"]
    assert (workloads(found["causes"]), bool(episode["replay"])) == (causes, replayed)
    assert any(note in each and "HTTP 502" in each for each in found["notSeen"])


def test_with_no_reading_of_any_node_the_refusal_is_the_error(ask, waits):
    result = ask(meddle=refusing("deriv"), run=run_assess)
    assert (result.exit_code, "HTTP 502" in result.stderr, sum(waits)) == (1, True, 15)
