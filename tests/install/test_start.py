"""The commands and values of docs/start.md, with real Helm on the real API server."""

from itertools import pairwise

import yaml

from charts.generate import CHART
from extender.adapters.kube.reports import REPORTS
from extender.policy.relief.signals import TAINT_KEY
from extender.sandbox.children import wait_for
from tests.support.evicting import DEFAULT_ACTIONS, HotCluster
from tests.support.fake_cgroups import FakeKernel
from tests.support.inspecting import inspect
from tests.support.installing import documented_code, documented_commands
from tests.support.releases import Release

EVICT, AGENT = "pressure-extender", "pressure-extender-agent"


def follow(release, heading):
    """Runs a section's commands, with its values file and in the release's namespace."""
    cluster = release.cluster
    values = yaml.safe_load(documented_code("start.md", heading, "yaml")) or {}
    paths = {"charts/pressure-extender": CHART, "values.yaml": cluster.plane.write("values", values)}
    commands = documented_commands("start.md", heading)
    assert commands
    for command in commands:
        words = [
            release.namespace if before in ("namespace", "-n") else paths.get(word, word)
            for before, word in pairwise(command)
        ]
        if command[0] == "helm":
            release.helm(*words)
        elif command[0] == "kubectl":
            cluster.kubectl(*words)
        else:
            # Other tests leave installs behind. For `incidents`, the flag would choose a team.
            flags = [] if words == ["incidents"] else [f"--namespace={release.namespace}"]
            done = inspect(cluster, *words, *flags)
            assert done.exit_code == 0, done.output


def test_the_first_page_leads_to_the_move_of_a_pod_that_has_not_opted_in(installation, tmp_path):
    release, hot = Release(installation, "pressure-extender"), HotCluster(installation)
    kernel = FakeKernel(tmp_path)
    kernel.cgroup("kubepods")
    installation.add_node("measured", unschedulable=True)
    hot.add_hog("hog", 5)
    hot.background["hot"] = 12

    follow(release, "Install")
    release.start(
        EVICT, AGENT, node="measured", host_paths={"/sys/fs/cgroup": kernel.root}, eviction=DEFAULT_ACTIONS
    )
    wait_for("a report", lambda: REPORTS.get(installation.client, "measured"))
    hot.wait_for_event("CPUPressureDryRun")
    follow(release, "See what it would do")
    assert hot.running("hog")
    assert release.stop(EVICT) == []

    follow(release, "Let it act")
    release.start(EVICT, node="measured", eviction=DEFAULT_ACTIONS)
    hot.wait_for_eviction("hog")
    assert hot.taints("hot") == {TAINT_KEY: "NoSchedule"}

    follow(release, "Stop it")
    assert release.stop(EVICT, AGENT) == []
    release.helm("uninstall", release.name, "--no-hooks")
