import json
from pathlib import Path

import pytest

from extender.commands.doctor.scheduler_config import check_scheduler_config
from extender.policy.config.document import from_document
from extender.sandbox.control_plane import shipped
from tests.support.inspecting import invoke

ROOT = Path(__file__).parents[3]
SECOND = {"profiles": [{"schedulerName": "second"}], "leaderElection": {"resourceName": "second"}}
ONLY_SECOND = {"eviction": {"schedulerNames": ["second"]}}


def mistakes(extender=None, config=None, **top):
    document = shipped("scheduler-config/kube-scheduler.yaml")
    changed = document["extenders"][0] | (extender or {})
    document["extenders"] = [{key: value for key, value in changed.items() if value is not None}]
    found = check_scheduler_config(document | top, from_document(config))
    return [each for each in found if each.status != "ok"]


@pytest.mark.parametrize(
    ("file", "config"),
    [
        ("scheduler-config/kube-scheduler.yaml", "manifests/default-scheduler/config.yaml"),
        ("scheduler-config/kubeadm/kube-scheduler.yaml", "manifests/default-scheduler/config.yaml"),
        ("scheduler-config/k3s/kube-scheduler.yaml", "manifests/default-scheduler/config.yaml"),
        ("scheduler-config/packing/kube-scheduler.yaml", "scheduler-config/packing/config.yaml"),
        (
            "manifests/components/second-scheduler/kube-scheduler.yaml",
            "manifests/second-scheduler/config.yaml",
        ),
    ],
)
def test_the_shipped_files_have_no_mistakes(file, config):
    result = invoke("doctor", "--no-cluster", "--scheduler-config", ROOT / file, "--config", ROOT / config)
    assert result.exit_code == 0
    assert "0 failures, 0 warnings" in result.stdout


@pytest.mark.parametrize(
    ("changes", "status", "phrase"),
    [
        ({"extender": {"ignorable": None}}, "fail", "ignorable"),
        ({"extender": {"nodeCacheCapable": False}}, "fail", "nodeCacheCapable"),
        ({"extender": {"filterVerb": None}}, "fail", "filterVerb"),
        ({"extender": {"prioritizeVerb": "score"}}, "fail", "'score'"),
        ({"extender": {"preemptVerb": None}}, "warn", "preemptVerb"),
        ({"extender": {"bindVerb": "bind"}}, "fail", "bindVerb"),
        ({"extender": {"managedResources": [{"name": "a/b"}]}}, "fail", "managedResources"),
        ({"extender": {"weight": None}}, "fail", "positive weight"),
        ({"extender": {"weight": 1}}, "warn", "by requests"),
        ({"extender": {"weight": 100}}, "warn", "affinities"),
        ({"extender": {"weight": "five"}}, "fail", "weight"),
        ({"extender": {"ignoreable": True}}, "fail", "ignoreable"),
        ({"extender": {"httpTimeout": None}}, "warn", "5s"),
        ({"extender": {"httpTimeout": "5ms"}}, "warn", "time out"),
        ({"extender": {"httpTimeout": "soon"}}, "fail", "'soon'"),
        ({"extender": {"urlPrefix": "127.0.0.1:8888"}}, "fail", "urlPrefix"),
        ({"extender": {"urlPrefix": "http://127.0.0.1:8888/api"}}, "fail", "/api"),
        ({"extender": {"urlPrefix": "https://localhost:8888"}}, "fail", "plain HTTP"),
        ({"extender": {"urlPrefix": "http://extender.example:8888"}}, "warn", "loopback"),
        ({"extender": {"enableHTTPS": True}}, "warn", "verifies nothing"),
        ({"extenders": []}, "fail", "no extenders"),
        ({"kind": "ConfigMap"}, "fail", "not a KubeSchedulerConfiguration"),
        ({"apiVersion": "kubescheduler.config.k8s.io/v1beta3"}, "fail", "v1beta3"),
        ({"profiles": SECOND["profiles"], "config": ONLY_SECOND}, "fail", "Lease"),
        (SECOND, "warn", "schedulerNames is empty"),
        ({"config": ONLY_SECOND}, "warn", "no profile is in eviction.schedulerNames"),
        ({"config": {"scoring": {"reverse": False}}}, "warn", "still spread"),
    ],
)
def test_each_mistake_is_found_alone_and_has_a_fix(changes, status, phrase):
    (finding,) = mistakes(**changes)
    assert finding.status == status
    assert phrase in finding.message
    assert finding.fix


def test_another_extender_before_ours_is_not_judged():
    (ours,) = shipped("scheduler-config/kube-scheduler.yaml")["extenders"]
    assert mistakes(extenders=[{"urlPrefix": "http://gpu.example", "bindVerb": "bind"}, ours]) == []


@pytest.mark.parametrize("content", ["", "- a", "a: [", json.dumps({"extenders": 3})])
def test_a_file_that_is_no_config_fails_without_a_traceback(tmp_path, content):
    (tmp_path / "file").write_text(content)
    assert invoke("doctor", "--no-cluster", "--scheduler-config", tmp_path / "file").exit_code == 1
