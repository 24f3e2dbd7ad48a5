"""`make fuzz`: each parser under atheris, for a bounded time. An input that fails is saved as crash-*."""

import subprocess
import sys
import tempfile
from pathlib import Path

import atheris
import click

with atheris.instrument_imports(include=["extender"]):
    from tests.support.parser_checks import CHECKS

_BY_NAME = {check.__name__.removeprefix("check_"): check for check in CHECKS}


@click.command()
@click.argument("target", required=False, type=click.Choice(list(_BY_NAME)))
@click.option("--seconds", type=click.IntRange(min=1), default=25, show_default=True, help="For each target.")
@click.option("--corpus", hidden=True)
def main(target, seconds, corpus):
    if corpus:
        atheris.Setup([sys.argv[0], corpus, f"-max_total_time={seconds}", "-timeout=5"], _BY_NAME[target])
        atheris.Fuzz()
    # libFuzzer ends the process, so each target needs its own.
    for name in [target] if target else _BY_NAME:
        with tempfile.TemporaryDirectory() as folder:
            for index, seed in enumerate(CHECKS[_BY_NAME[name]]):
                Path(folder, str(index)).write_bytes(seed)
            command = [sys.executable, "-m", "tests.fuzz", name, f"--seconds={seconds}", f"--corpus={folder}"]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            sys.exit(done.stderr[-4000:] + done.stdout)
        print(f"{name}: {done.stderr.splitlines()[-1]}", flush=True)


if __name__ == "__main__":
    main()
