"""Real cgroups of a test's own."""

import os
import secrets
import signal
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from extender.sandbox.children import wait_for


@cache
def hierarchies():
    command = ["findmnt", "--noheadings", "--list", "--types=cgroup,cgroup2", "--output=TARGET"]
    return [Path(line) for line in subprocess.check_output(command, text=True).splitlines()]


def make_cgroup(name):
    """The same path in every hierarchy. Its parent must exist."""
    for hierarchy in hierarchies():
        folder = hierarchy / name
        if "/" in name and (folder.parent / "cpu.max").exists():
            (folder.parent / "cgroup.subtree_control").write_text("+cpu")
        folder.mkdir(exist_ok=True)
        if (folder / "cpuset.effective_cpus").exists():  # on v1, nothing may join an empty cpuset
            for file in ("cpuset.cpus", "cpuset.mems"):
                (folder / file).write_text((folder.parent / file).read_text())


def confine_to_two_cpus(name):
    """With all below it, so that a machine of any size is choked by the same load."""
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    for hierarchy in hierarchies():
        for file in sorted((hierarchy / name).glob("**/cpuset.cpus"), key=lambda each: -len(each.parts)):
            file.write_text(cpus)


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


class RealPods(ExitStack):
    """Processes in real cgroups, laid out as a kubelet would. Give the agent `root`."""

    def __enter__(self):
        self.name = self.enter_context(own_cgroup())
        self.root = Path("/sys/fs/cgroup") / self.name
        confine_to_two_cpus(self.name)
        make_cgroup(f"{self.name}/kubepods")
        make_cgroup(f"{self.name}/kubepods/burstable")
        return self

    def add(self, *workload, quota=None, uid=None):
        """A pod with a sandbox and a container that runs tests/support/workloads.py. Returns its UID."""
        uid = uid or str(uuid.uuid4())
        pod = f"{self.name}/kubepods/burstable/pod{uid}"
        make_cgroup(pod)
        self.run(f"{pod}/{secrets.token_hex(32)}", ["sh", "-c", "echo; exec sleep 3600"])
        container = f"{pod}/{secrets.token_hex(32)}"
        self.run(container, workload_command(*workload))
        if quota:
            limit(container, quota)
        return uid

    def run(self, cgroup, command):
        """Returns once the command has printed a line."""
        make_cgroup(cgroup)
        joins = "".join(f"echo $$ >{each}/{cgroup}/cgroup.procs; " for each in hierarchies())
        process = subprocess.Popen(
            ["sh", "-ec", f'{joins}exec "$@"', "sh", *command], stdout=subprocess.PIPE, start_new_session=True
        )
        self.enter_context(process)
        self.callback(os.killpg, process.pid, signal.SIGKILL)
        if not process.stdout.readline():
            raise RuntimeError(f"{command} did not start")


def workload_command(*arguments):
    return [sys.executable, "-IS", Path(__file__).with_name("workloads.py"), *map(str, arguments)]


def limit(cgroup, cpus):
    for folder in (hierarchy / cgroup for hierarchy in hierarchies()):
        for file in (folder / "cpu.cfs_quota_us", folder / "cpu.max"):
            if file.exists():
                file.write_text(str(round(cpus * 100_000)))


def weigh(cgroup, request):
    """As the kubelet does for a pod that requests this many CPUs."""
    shares = max(2, round(request * 1024))
    for folder in (hierarchy / cgroup for hierarchy in hierarchies()):
        for name, value in (("cpu.shares", shares), ("cpu.weight", 1 + (shares - 2) * 9999 // 262142)):
            if (folder / name).exists():
                (folder / name).write_text(str(value))
