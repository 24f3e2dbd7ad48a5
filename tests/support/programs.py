"""The machine's programs that tests run. Those that are missing are fetched without root, or named.

`make` runs this before any test: python -m tests.support.programs TARGET
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from extender.errors import ExtenderError
from extender.sandbox.programs import cache_folder, fetch, locked_cache
from tests.support.tools import run_tool

CNI_PLUGINS = Path("/usr/lib/cni")
NODE_PROGRAMS = ("containerd", "ctr", "runc", str(CNI_PLUGINS / "ptp"), "ip", "busybox")
NODE_PROGRAMS += ("findmnt", "nsenter", "setpriv", "unshare")
_NEEDED = {
    "test-quick": ("openssl",),
    # Only root can run the test that needs a network namespace.
    "test": ("chromium", "openssl", "promtool", "victoria-metrics", *(["ip"] if os.geteuid() == 0 else [])),
    "test-node": (*NODE_PROGRAMS, "gcc"),
    "test-image": (*NODE_PROGRAMS, "buildah", "debootstrap"),
}
_FROM_CONDA = {"openssl"}
# conda-forge lacks these. Each runs by itself, once it is unpacked from the first package that exists.
_FROM_DEBIAN = {
    "busybox": ("busybox-static",),
    "promtool": ("promtool", "prometheus"),  # a package of its own since Debian 13
    "victoria-metrics": ("victoria-metrics",),
}
# The others need libraries, fonts or fixed paths. A package that is not listed has its program's name.
_TO_INSTALL = {
    str(CNI_PLUGINS / "ptp"): "containernetworking-plugins",
    "chromium": "chromium fonts-dejavu-core",
    "ctr": "containerd",
    "findmnt": "util-linux",
    "gcc": "gcc libc6-dev",
    "ip": "iproute2",
    "nsenter": "util-linux",
    "setpriv": "util-linux",
    "unshare": "util-linux",
}


def use_fetched_programs():
    """Puts the programs that were fetched on the PATH, for this process and its children."""
    folder, path = str(cache_folder() / "bin"), os.environ.get("PATH", os.defpath)
    if folder not in path.split(os.pathsep):
        os.environ["PATH"] = f"{folder}{os.pathsep}{path}"


def require(*programs):
    """Gets each program onto the PATH. If any has to be installed, it raises before it fetches anything."""
    use_fetched_programs()
    missing = [program for program in programs if not _is_usable(program)]
    fetchable = _FROM_CONDA | (_FROM_DEBIAN.keys() if shutil.which("apt-get") else set())
    if to_install := [program for program in missing if program not in fetchable]:
        packages = " ".join(dict.fromkeys(map(_package_of, to_install)))
        raise ExtenderError(
            f"missing {', '.join(to_install)}; on Debian, run: sudo apt-get install {packages}"
        )
    for program in missing:
        from_conda = fetch(program) / program if program in _FROM_CONDA else None
        with locked_cache() as cache:
            (cache / "bin").mkdir(exist_ok=True)
            target = cache / "bin" / program
            if from_conda:
                target.unlink(missing_ok=True)
                target.symlink_to(from_conda)
            elif not target.exists():
                _unpack_from_debian(program, target, cache)


def _package_of(program):
    return _FROM_DEBIAN[program][-1] if program in _FROM_DEBIAN else _TO_INSTALL.get(program, program)


def find_browser():
    return shutil.which("chromium") or shutil.which("google-chrome")


def _is_usable(program):
    found = find_browser() if program == "chromium" else shutil.which(program)
    if found and program == "busybox":  # it goes into an image that has no libraries
        return b"/ld-linux" not in Path(found).read_bytes()[:4096]
    if found and program == "gcc":  # it links statically, and prints the bare name of a file that it lacks
        return "/" in run_tool([found, "-print-file-name=libc.a"])
    return bool(found)


def _unpack_from_debian(program, target, cache):
    print(f"Fetching {program} with apt-get into {target.parent}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=cache) as name:
        folder = Path(name)
        _download(program, folder, cache / "apt-lists")
        run_tool(["dpkg-deb", "--extract", *folder.glob("*.deb"), folder])
        next(path for path in folder.glob(f"**/bin/{program}") if not path.is_symlink()).replace(target)


def _download(program, folder, own_lists):
    """The machine's lists of packages may be absent or old, and only root can update those."""
    errors = []

    def apt_get(*arguments):
        done = subprocess.run(["apt-get", "-qq", *arguments], cwd=folder, capture_output=True, text=True)
        errors.extend(done.stderr.splitlines())
        return done.returncode == 0

    def downloaded(*options):
        return any(apt_get(*options, "download", package) for package in _FROM_DEBIAN[program])

    own = [f"-oDir::State::Lists={own_lists}", f"-oDir::Cache={folder}"]
    (own_lists / "partial").mkdir(parents=True, exist_ok=True)
    if downloaded() or downloaded(*own):
        return
    apt_get(*own, "update")
    if not downloaded(*own):
        raise ExtenderError(f"cannot fetch {program} ({' '.join(errors[-1:])}); put it on the PATH")


def main(target):
    try:
        if target in ("test-node", "test-image") and os.geteuid() != 0:
            raise ExtenderError("real kubelets need root")
        require(*_NEEDED[target])
    except ExtenderError as error:
        sys.exit(f"make {target}: {error}")


if __name__ == "__main__":
    main(sys.argv[1])
