"""Running a release or the checkout, and comparing what they say."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]

_CALL = """
import json, pkgutil, sys, extender
assert extender.__file__.startswith(sys.argv[1]), f"the wrong code was imported: {extender.__file__}"
json.dump(pkgutil.resolve_name(sys.argv[2])(*json.load(sys.stdin)), sys.stdout)
"""


class Code(NamedTuple):
    """A release, or the checkout. Both are the package `extender`, so each needs its own process."""

    root: Path
    version: str = ""  # of a release

    def is_at_least(self, version):
        own, other = ([*map(int, each.split("."))] for each in (self.version, version))
        return own >= other

    def call(self, function, *arguments):
        """The arguments and the result travel as JSON."""
        return json.loads(_run(self.root, function, json.dumps(arguments)))

    def ask(self, function, *arguments):
        """As `call`, but only once: for a function that depends on nothing but its arguments."""
        return json.loads(_run_once(self.root, function, json.dumps(arguments)))

    def start(self, plane, *arguments, kubeconfig=None):
        python = ["env", f"PYTHONPATH={self.root}", sys.executable, "-P", "-m", "extender"]
        return plane.spawn(
            arguments[0], [*python, *arguments, f"--kubeconfig={kubeconfig or plane.kubeconfig}"]
        )


def _run(root, function, arguments):
    done = subprocess.run(
        [sys.executable, "-P", "-c", _CALL, root, f"{function.__module__}:{function.__name__}"],
        input=arguments,
        env=os.environ | {"PYTHONPATH": f"{root}{os.pathsep}{ROOT}"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        pytest.fail(f"in {root}: {done.stderr}")
    return done.stdout


_run_once = cache(_run)


def assert_kept(old, new):
    assert old, "there is nothing to compare"
    gone = sorted(map(str, set(old) - set(new)))
    assert not gone, "\n".join(["no longer so:", *gone])
