"""Nodes that come, go and change under an autoscaler, on a real Prometheus."""

import numpy as np
import pytest

from extender.adapters.history import nodes
from extender.commands.assess.model import Model, ModelPod
from tests.support.assessing import END, HOG, MINUTES, WEB, assessed, during, model_of, pod, workloads
from tests.support.history import backfill, prometheus_on, series_of

DAY = 1440


def living(model, first, stop, address):
    """Its one node is there only between these minutes, and is listed a little longer."""
    for each in series_of(model):
        margin = 2 * (each.labels["job"] == "kube-state-metrics")
        labels = {key: text.replace("10.0.0.1", address) for key, text in each.labels.items()}
        if "owner" not in each.name or "pod" in labels:
            alive = during(first - margin, stop + margin, 1.0, minutes=model.minutes)
            yield each._replace(labels=labels, values=each.values * alive)


def ask(folder, model, series, **options):
    backfill(folder, model, series)
    with prometheus_on(folder) as url:
        return assessed(folder, "--no-cluster", f"--prometheus-url={url}", **options)


@pytest.mark.parametrize("address", ["10.0.0.1", "10.0.0.2"])
def test_a_node_that_came_back_smaller_is_judged_as_it_was(tmp_path, address):
    large = Model(
        END - MINUTES * 60,
        MINUTES,
        {"a": 8.0},
        [pod(HOG, "a", 1, during(30, 60, 8.0)), pod(WEB, "a", 2, 1.34)],
    )
    small = Model(
        large.start, MINUTES, {"a": 2.0}, [ModelPod(WEB, "web-6d5f7c9b8-later", "a", 1, np.ones(MINUTES))]
    )
    found = ask(tmp_path, large, [*living(large, 0, 90, "10.0.0.1"), *living(small, 100, MINUTES, address)])
    assert [(each["cpus"], each["causes"]) for each in found["episodes"]] == [(8, [HOG])]
    assert [(each["measured"], each["suggested"]) for each in found["changes"]] == [
        (pytest.approx(8.45, abs=0.05), 6.4)
    ]


@pytest.mark.parametrize(("hog", "kind"), [(False, "not-needed"), (True, "contended")])
def test_nodes_that_live_an_hour_and_pass_on_their_addresses_are_seen_whole(tmp_path, monkeypatch, hog, kind):
    monkeypatch.setattr(nodes, "_MOST_FOR_WHOLE_DAYS", 10)
    series = []
    for hour in range(24):
        pods = [
            ModelPod(
                WEB,
                f"web-6d5f7c9b8-bbb{'bcdfg'[hour // 5]}{'bcdfg'[hour % 5]}",
                f"n{hour}",
                1,
                np.full(DAY, 0.8),
            )
        ]
        pods += [pod(HOG, "n12", 0.5, during(725, 750, 4.0, minutes=DAY), DAY)] * (hog and hour == 12)
        series += living(model_of(pods, DAY), hour * 60, hour * 60 + 60, f"10.0.0.{hour % 3}")
    found = ask(tmp_path, model_of(pods, DAY), series, since="24h")
    assert (found["verdict"]["kind"], workloads(found["causes"])) == (kind, [HOG] * hog)
    assert [(each["node"], each["seconds"]) for each in found["episodes"]] == [
        ("n12", pytest.approx(1500, abs=120))
    ] * hog
    assert (found["coverage"]["nodes"], found["coverage"]["gaps"]) == (24, [])
