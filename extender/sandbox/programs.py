"""Real Kubernetes programs from conda-forge, fetched once into the user's cache."""

import asyncio
import fcntl
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from extender.errors import ExtenderError

DEFAULT_VERSION = "1.34"


def kubernetes_programs(version: str | None = None) -> Path:
    """Returns the folder that holds etcd, kubectl, the kubelet and the control plane."""
    version = version or os.environ.get("KUBERNETES_VERSION") or DEFAULT_VERSION
    return fetch(f"kubernetes-server {version}.*", f"kubernetes-client {version}.*", "etcd")


def fetch(*packages: str) -> Path:
    """Returns the `bin` folder of an environment that holds these conda-forge packages."""
    if sys.platform != "linux":
        raise ExtenderError("the Kubernetes control plane is built for Linux only")
    with locked_cache() as cache:
        prefix = cache / re.sub(r"[^\w.]+", "-", " ".join(packages).replace(".*", ""))
        done = prefix / ".complete"
        if not done.exists():
            print(f"Fetching {', '.join(packages)} from conda-forge into {cache}", file=sys.stderr)
            asyncio.run(_install(packages, prefix, cache))
            done.touch()
    return prefix / "bin"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pressure-extender"


@contextmanager
def locked_cache() -> Iterator[Path]:
    """Yields the cache's folder, which no other process changes meanwhile."""
    cache = cache_folder()
    try:
        cache.mkdir(parents=True, exist_ok=True)
        lock = (cache / ".lock").open("w")
    except OSError as error:
        raise ExtenderError(f"cannot write to {cache}: {error.strerror}; set $XDG_CACHE_HOME") from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield cache


async def _install(packages: tuple[str, ...], prefix: Path, cache: Path) -> None:
    try:
        import rattler
    except ImportError as error:
        raise missing_extra() from error
    try:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=cache / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        print(f"{sum(record.size or 0 for record in records) / 1e6:.0f} MB to download", file=sys.stderr)
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=True)
    except Exception as error:  # rattler's errors share no base class
        raise ExtenderError(f"cannot fetch {', '.join(packages)} from conda-forge: {error}") from error


def missing_extra() -> ExtenderError:
    return ExtenderError("this needs the demo extra: from a checkout, run pip install '.[demo]'")
