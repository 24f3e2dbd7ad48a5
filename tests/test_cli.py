import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.inspecting import invoke


def run(cluster, *command):
    """With only our programs, the sandbox's and the system's on the PATH."""
    path = os.pathsep.join(map(str, (Path(sys.executable).parent, cluster.plane.programs, "/bin")))
    environment = {
        "PATH": path,
        "KUBECONFIG": str(cluster.plane.kubeconfig),
        "HOME": str(cluster.plane.folder),
    }
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_version_is_the_distributions():
    assert version("pressure-extender") in invoke("--version").stdout


@pytest.mark.parametrize(
    "command", ["", "top", "explain", "explain node", "explain pod", "doctor", "completion"]
)
def test_help_has_examples(command):
    assert (
        f"pressure-extender {command}" in invoke(*command.split(), "--help").stdout.partition("Examples:")[2]
    )


def test_kubectl_runs_it_as_a_plugin_and_completes_for_it(cluster):
    cluster.add_node("worker-1")
    cluster.add_pod("web")
    assert "worker-1  Unknown" in run(cluster, "kubectl", "pressure", "top")
    completed = run(cluster, "kubectl", "__complete", "pressure", "explain", "pod", "default/")
    assert completed.split() == ["default/web", ":4"]


def test_bash_completes_commands_and_nodes(cluster):
    cluster.add_node("worker-1")
    cluster.add_node("other")
    script = """
        source <(pressure-extender completion bash)
        completer=$(complete -p pressure-extender | sed -E 's/.* -F ([^ ]+) .*/\\1/')
        try() {
            COMP_WORDS=(pressure-extender "$@") COMP_CWORD=$# COMPREPLY=()
            $completer pressure-extender
            echo "${COMPREPLY[@]}"
        }
        try doc
        try explain node wor
    """
    assert run(cluster, "bash", "-c", script).splitlines() == ["doctor", "worker-1"]
