"""A few hours of a small cluster with one real episode, and several things that only look like one."""

import json
import subprocess
import time
from datetime import datetime

import numpy as np

from extender.commands.assess.analysis import Question, Sources, analyse
from extender.commands.assess.model import Model, ModelPod
from extender.commands.assess.sample import ModelHistory
from tests.support.inspecting import invoke
from tests.support.values import a_config

MINUTES = 180
EPISODE = (62, 79)
END = time.time() // 3600 * 3600 - 3600
HOG, WEB, CAPPED = "batch/CronJob/report", "shop/Deployment/web", "shop/Deployment/capped"


def during(first, stop, cpus, otherwise=np.nan, minutes=MINUTES):
    at = np.arange(minutes)
    return np.where((at >= first) & (at < stop), cpus, otherwise)


def pod(workload, node, request, wants, minutes=MINUTES, **more):
    _, kind, name = workload.split("/", 2)
    revision = {"CronJob": "-29000000", "Deployment": "-6d5f7c9b8", "Rollout": "-6d5f7c9b8"}.get(kind, "")
    suffix = "".join("bcdfghjklm"[int(each)] for each in f"{sum(map(ord, node)):05}")
    return ModelPod(workload, f"{name}{revision}-{suffix}", node, request, wants * np.ones(minutes), **more)


def model_of(pods, minutes=MINUTES, **more):
    return Model(END - minutes * 60, minutes, {each.node: 4.0 for each in pods}, pods, **more)


def story():
    return model_of(
        [
            pod(HOG, "hot", 0.5, during(*EPISODE, 4.0)),
            pod(WEB, "hot", 0.1, 1.0),
            pod("shop/Deployment/quiet", "hot", 1.0, 0.4),
            pod(WEB, "idle", 0.1, 1.0),
            pod(CAPPED, "idle", 0.2, 3.0, limit=0.5),
            pod("shop/Rollout/spiky", "spiky", 0.1, during(120, 123, 6.0, 0.2)),
            pod("shop/Deployment/efficient", "busy", 1.0, 3.32),
        ],
        autoscalers={WEB: "web-hpa"},
    )


def findings_of(model, split=None, **config):
    question = Question(model.start, model.end, split, a_config(**config))
    return analyse(question, Sources("a model", ModelHistory(model), None, []), lambda _: None)


def run_assess(folder, *flags, since="3h", settings=None, **prometheus):
    document = {"collect": {"prometheus": prometheus}} | (settings or {})
    (config := folder / "config.yaml").write_text(json.dumps(document))
    return invoke("assess", f"--config={config}", f"--until={END:.0f}", f"--since={since}", "-ojson", *flags)


def assessed(*arguments, **options):
    result = run_assess(*arguments, **options)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def minute(text):
    """Of the story."""
    return (datetime.fromisoformat(text).timestamp() - END) / 60 + MINUTES


def workloads(entries):
    return [each["workload"] for each in entries]


def kubectl(plane, command):
    """Through a shell, as a user would paste it."""
    environment = {
        "PATH": str(plane.programs),
        "KUBECONFIG": str(plane.kubeconfig),
        "HOME": str(plane.folder),
    }
    return subprocess.run(
        ["/bin/sh", "-c", command], env=environment, capture_output=True, text=True, timeout=60
    )
