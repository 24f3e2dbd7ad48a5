"""The Dockerfile, built by buildah over a base from debootstrap, so that no container registry is needed.

$DEBIAN_MIRROR, $PIP_INDEX_URL and $PIP_CERT are used if they are set.
"""

import os
import shutil
import subprocess
from pathlib import Path

from extender.errors import ExtenderError

ROOT = Path(__file__).parents[2]

_BASE = "localhost/debootstrap:bookworm"
# What Debian's slim images leave out too.
_BALLAST = (
    "var/cache/apt",
    "var/lib/apt/lists",
    *(f"usr/share/{each}" for each in ("doc", "info", "locale", "man")),
)


class ImageBuilder:
    """`folder` holds buildah's storage. The base is kept there, since it takes minutes to make."""

    def __init__(self, folder):
        if missing := [program for program in ("buildah", "debootstrap") if not shutil.which(program)]:
            raise ExtenderError(f"tests marked `image` need the Debian packages {', '.join(missing)}")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        if f"{_BASE}\n" not in self._buildah("images", "--format={{.Name}}:{{.Tag}}"):
            self._make_base()

    def build(self, name):
        """Returns an archive in the format of `docker save`."""
        flags = ["--isolation=chroot", "--pull-never", f"--build-arg=BASE_IMAGE={_BASE}", f"--tag={name}"]
        self._buildah("build", *flags, *self._index_secrets(), ROOT)
        return self._save(name, self._folder / "image.tar")

    def wrap(self, program, name):
        """The base and one program, as a stand-in for the registry's image of it."""
        container = self._buildah("from", "--pull-never", _BASE).strip()
        self._buildah("copy", container, program.resolve(), f"/usr/local/bin/{program.name}")
        self._buildah("commit", "--rm", container, name)
        return self._save(name, self._folder / f"{program.name}.tar")

    def _save(self, name, archive):
        archive.unlink(missing_ok=True)
        self._buildah("push", name, f"docker-archive:{archive}:{name}")
        self._buildah("rmi", name)
        return archive

    def _make_base(self):
        tree = self._folder / "debootstrap"
        shutil.rmtree(tree, ignore_errors=True)
        mirror = filter(None, [os.environ.get("DEBIAN_MIRROR")])
        # In a mount namespace of its own, so that a run that is killed leaves nothing mounted.
        _run("unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", tree, *mirror)
        for path in _BALLAST:
            shutil.rmtree(tree / path)
        container = self._buildah("from", "scratch").strip()
        self._buildah("add", container, tree, "/")
        self._buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", container)
        self._buildah("commit", "--rm", container, _BASE)
        shutil.rmtree(tree)

    def _index_secrets(self):
        if index := os.environ.get("PIP_INDEX_URL"):
            settings = self._folder / "pip.conf"
            settings.touch(0o600)
            settings.write_text(f"[global]\nindex-url = {index}\n")
            yield f"--secret=id=pip.conf,src={settings}"
        if bundle := os.environ.get("PIP_CERT"):
            yield f"--secret=id=ca-bundle,src={bundle}"

    def _buildah(self, *arguments):
        storage = [f"--root={self._folder / 'storage'}", f"--runroot={self._folder / 'run'}"]
        return _run("buildah", *storage, "--storage-driver=vfs", *arguments)


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise ExtenderError(f"{' '.join(map(str, command))} failed: {done.stdout[-2000:]}{done.stderr}")
    return done.stdout
