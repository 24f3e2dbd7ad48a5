"""Running the machine's own programs."""

import subprocess

from extender.errors import ExtenderError


def run_tool(command, stdin=None):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300)
    if done.returncode:
        raise ExtenderError(f"{' '.join(map(str, command))} failed: {done.stderr}")
    return done.stdout
