"""Real cgroups of a test's own."""

import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

from extender.sandbox.children import wait_for


def hierarchies():
    command = ["findmnt", "--noheadings", "--list", "--types=cgroup,cgroup2", "--output=TARGET"]
    return [Path(line) for line in subprocess.check_output(command, text=True).splitlines()]


def make_cgroup(name):
    """The same path in every hierarchy. Its parent must exist."""
    for hierarchy in hierarchies():
        folder = hierarchy / name
        folder.mkdir(exist_ok=True)  # cpu and cpuacct may be one hierarchy
        if (folder / "cpuset.effective_cpus").exists():  # on v1, nothing may join an empty cpuset
            for file in ("cpuset.cpus", "cpuset.mems"):
                (folder / file).write_text((folder.parent / file).read_text())


def remove_cgroup(name):
    """With all below it, waiting for processes that are on their way out."""

    def remove():
        for hierarchy in hierarchies():
            for folder in sorted((hierarchy / name).glob("**/"), reverse=True):
                folder.rmdir()
        return True

    wait_for(f"the cgroup {name} to empty", remove)


@contextmanager
def own_cgroup():
    name = f"pressure-extender-{secrets.token_hex(4)}"
    try:
        make_cgroup(name)
        yield name
    finally:
        remove_cgroup(name)
