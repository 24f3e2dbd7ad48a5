import pytest

from extender.adapters.kube.ledger import CONFIG_MAPS
from extender.adapters.kube.reports import REPORTS
from extender.sandbox.children import free_port, wait_for
from extender.sandbox.control_plane import CRDS
from tests.support.inspecting import (
    HOSTILE,
    add_heartbeat,
    inspect,
    inspect_json,
    kubeconfig_of_account,
    report_hostile,
)

COMMANDS = [
    ("top",),
    ("top", "--watch"),
    ("explain", "node", "a"),
    ("explain", "pod", "default/a"),
    ("doctor",),
]


def assert_one_line(cluster, phrase, **options):
    for command in COMMANDS:
        result = inspect(cluster, *command, **options)
        assert result.exit_code == 1
        (line,) = result.output.splitlines()
        assert phrase in line


def test_no_cluster_is_one_line(cluster, tmp_path):
    assert_one_line(cluster, "no cluster: cannot use", kubeconfig=tmp_path / "absent")
    assert_one_line(
        cluster, "no cluster: no answer", kubeconfig=cluster.plane.write_kubeconfig("t", free_port())
    )
    assert "no cluster" in inspect(cluster, "top", "--context=absent").stderr


def test_no_permission_is_one_line(cluster):
    assert_one_line(cluster, "pressure-extender-viewer", kubeconfig=kubeconfig_of_account(cluster, "nobody"))
    assert_one_line(cluster, "does not accept", kubeconfig=cluster.plane.write_kubeconfig("wrong"))


def test_no_crd_is_one_line(cluster):
    path = f"{CRDS}/nodepressures.cpu.pressure-extender"
    cluster.client.delete(path)
    try:
        wait_for("no CRD", lambda: not any(map(cluster.client.get_or_none, (path, REPORTS.path()))))
        assert_one_line(cluster, "the NodePressure CRD is not installed")
    finally:
        cluster.plane.install_crd()


def test_the_config_is_the_given_one_or_serves_or_the_config_maps_or_the_defaults(cluster):
    def used(**options):
        top = inspect_json(cluster, "top", **options)
        return top["config"], top["nodes"][0]["pools"][0]["hardBound"]

    cluster.add_node("a")
    cluster.report("a", size=10)
    add_heartbeat(cluster, age=300, config={"load": {"upperBoundRatio": 9}})
    assert used() == ("the defaults, as none is deployed in pressure-extender", 18)
    body = {"metadata": {"name": "pressure-extender"}, "data": {"config.yaml": "load: {upperBoundRatio: 2}"}}
    cluster.client.create(CONFIG_MAPS.path(namespace="pressure-extender"), body)
    assert used() == ("the ConfigMap pressure-extender/pressure-extender", 20)
    add_heartbeat(cluster, config={"load": {"upperBoundRatio": 3}})
    assert used() == ("in force in serve-a", 30)
    assert used(config={"load": {"upperBoundRatio": 4}})[1] == 40


@pytest.mark.parametrize("columns", [None, 30, 100])
def test_hostile_text_stays_text_and_within_the_width(cluster, columns):
    cluster.add_node("a")
    pool = {"katalyst.kubewharf.io/cpu_enhancement": '{"cpuset_pool": "[/x]"}'}
    cluster.add_pod("a", node="a", annotations=pool)
    report_hostile(cluster, "a")
    for command in [("top", "-o", "wide"), ("top", "-o", "json"), *COMMANDS[2:]]:
        lines = inspect(cluster, *command, columns=columns).stdout.split("\n")
        assert len(lines) > 3
        assert all(line.isprintable() for line in lines)
        assert "json" in command or max(map(len, lines)) <= (columns or 300)
    assert r"[/bold][link=x]:fire:\x1b]0;" in inspect(cluster, "explain", "node", "a").stdout
    assert inspect_json(cluster, "top")["nodes"][0]["source"] == HOSTILE
