import os
import subprocess
from pathlib import Path

import pytest
import yaml

from extender.sandbox.programs import kubernetes_programs
from tests.support.history import promtool_program
from tests.support.kustomize import kustomize

ROOT = Path(__file__).parents[2]
MONITORING = ROOT / "monitoring"


def read(name):
    return yaml.safe_load((MONITORING / name).read_text())


@pytest.mark.parametrize(
    "arguments", [("check", "rules", "alerts.yaml"), ("test", "rules", "alerts.test.yaml")]
)
def test_promtool_accepts_the_alerts(arguments):
    done = subprocess.run(
        [promtool_program(), *arguments], cwd=MONITORING, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_is_tested_both_quiet_and_firing_and_is_documented():
    alerts = {rule["alert"] for group in read("alerts.yaml")["groups"] for rule in group["rules"]}
    cases = [case for test in read("alerts.test.yaml")["tests"] for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == alerts
    assert {case["alertname"] for case in cases if "exp_alerts" not in case} == alerts
    manual = (ROOT / "docs/operations.md").read_text()
    assert [name for name in alerts if f"`{name.removeprefix('PressureExtender')}`" not in manual] == []


@pytest.mark.parametrize("step", ["collect", "second-scheduler", "default-scheduler"])
def test_the_component_carries_the_same_files_and_scrapes_every_process(tmp_path, step):
    manifests = os.path.relpath(ROOT / "manifests", tmp_path)
    overlay = {
        "namespace": "pressure-extender",
        "resources": [f"{manifests}/{step}"],
        "components": [f"{manifests}/components/monitoring"],
    }
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
    objects = kustomize(kubernetes_programs(), tmp_path)
    by_name = {(each["kind"], each["metadata"]["name"]): each for each in objects}

    rules = by_name["PrometheusRule", "pressure-extender"]["spec"]
    assert rules == read("alerts.yaml"), "run: make manifests/components/monitoring/rules.yaml"
    (dashboard,) = by_name["ConfigMap", "pressure-extender-dashboard"]["data"].values()
    assert dashboard == (MONITORING / "dashboard.json").read_text()

    monitor = by_name["PodMonitor", "pressure-extender"]["spec"]
    scraped = {each["port"] for each in monitor["podMetricsEndpoints"]}
    pods = [each["spec"]["template"] for each in objects if each["kind"] in ("Deployment", "DaemonSet")]
    assert len(pods) >= 2
    for pod in pods:
        assert monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        assert monitor["jobLabel"] in pod["metadata"]["labels"]
        ours = [each for each in pod["spec"]["containers"] if each["name"] != "kube-scheduler"]
        assert all(each["ports"][0]["name"] in scraped for each in ours)
