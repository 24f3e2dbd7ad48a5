import json
import signal

import pytest

from extender.sandbox.children import wait_for
from tests.support.inspecting import (
    add_varied_nodes,
    backdate_report,
    inspect,
    inspect_json,
    on_a_terminal,
    words,
)
from tests.support.wire import pool_object


def rows(result):
    return {line.split()[0]: words(line) for line in result.stdout.splitlines() if line}


def test_busy_throttled_and_contended_nodes_look_different_and_the_hottest_comes_first(cluster):
    add_varied_nodes(cluster)
    result = inspect(cluster, "top")
    lines = rows(result)
    assert list(lines)[:6] == ["NODE", "contended", "busy", "calm", "throttled", "silent"]
    assert lines["contended"].startswith("contended Hard contended #####!!!!! 2.12 15% 100% -9.0 -2.6 ")
    assert lines["contended"].endswith("s default/bare 12.0, default/web-0 4.0")
    assert lines["busy"].startswith("busy Normal busy ####...... 0.88 75% 88% 1.0 7.4 ")
    assert lines["throttled"].startswith("throttled Normal throttled ~......... ")
    assert lines["throttled"].endswith("default/capped 0.5~")
    assert lines["silent"].startswith("silent Unknown unreported - ")
    assert "5 nodes: 1 Hard, 3 Normal, 1 Unknown." in result.stdout
    assert result.stdout.isascii()
    assert "\x1b" not in result.stdout
    assert "Showing 2;" in inspect(cluster, "top", "--limit=2").stdout

    for columns in (20, 45, 80, 200):
        narrow = inspect(cluster, "top", "-o", "wide", columns=columns).stdout
        assert max(map(len, narrow.splitlines())) <= columns
        assert "default/bare" in narrow


def test_a_report_with_only_the_required_fields_is_judged_by_the_configs_bounds(cluster):
    cluster.add_node("bare")
    cluster.report(
        "bare", pools=[{key: value for key, value in pool_object(12, level="Soft").items() if key != "pods"}]
    )
    (node,) = inspect_json(cluster, "top", config={"load": {"upperBoundRatio": 2}})["nodes"]
    assert (node["level"], node["state"], node["used"], node["pods"]) == ("Soft", "contended", None, [])
    assert (node["pools"][0]["toSoft"], node["pools"][0]["toHard"]) == (-4, 4)


def test_unknown_nodes_show_why_and_no_figures(cluster):
    for name in ("old", "empty"):
        cluster.add_node(name)
    cluster.report("old", 20, level="Hard")
    backdate_report(cluster, "old", 600)
    cluster.report("empty", 1, size=0)
    cluster.report("nobody", 1)
    result = inspect(cluster, "top")
    assert rows(result)["old"] == "old Unknown stale - 0% - - - 10m -"
    assert rows(result)["empty"].startswith("empty Unknown unmeasured -")
    assert "1 report with no node" in result.stdout
    assert "No node has a fresh report" in result.stdout


def test_an_empty_cluster_is_no_error(cluster):
    result = inspect(cluster, "top")
    assert (result.exit_code, result.stdout) == (0, "0 nodes.\n")


def test_watch_redraws_a_terminal_within_its_height_and_ends_on_ctrl_c(cluster):
    for number in range(15):
        cluster.add_node(f"node-{number}")
    flags = ["--watch", "--interval=1", f"--kubeconfig={cluster.plane.kubeconfig}"]
    with on_a_terminal("top", *flags, size=(12, 100)) as screen:
        screen.wait_for("15 nodes: 15 Unknown. Showing 6")
        cluster.report("node-9", 16, level="Hard")
        screen.wait_for("node-9 +Hard +contended +█████▒▒▒▒▒ 2.00")
        screen.process.send_signal(signal.SIGINT)
        wait_for("the exit", lambda: screen.read() and screen.process.poll() is not None)
        assert screen.process.returncode == 0
        assert "\x1b[?1049l" in screen.read()  # the shell's screen is back


def test_watch_prints_a_line_of_json_each_time_when_piped_and_says_when_it_is_cut_off(own_cluster):
    own_cluster.add_node("a")
    child = own_cluster.plane.start_product("top", "--watch", "--interval=1", "--output=json")
    child.wait_until("two frames", lambda: child.log().count("\n") >= 2)
    assert [json.loads(line)["levels"]["Unknown"] for line in child.log().splitlines()[:2]] == [1, 1]
    own_cluster.plane.api_server.kill()
    child.wait_until("the warning", lambda: "Out of date" in child.log())


@pytest.mark.parametrize("flag", ["--limit=-1", "--interval=0", "--output=yaml"])
def test_a_bad_flag_is_named(cluster, flag):
    result = inspect(cluster, "top", flag)
    assert result.exit_code == 2
    assert flag.partition("=")[0] in result.stderr
