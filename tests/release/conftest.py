import compileall
import tarfile
from pathlib import Path

import pytest

from tests.release.sides import ROOT, Code

HERE = Path(__file__).parent
VERSIONS = sorted(each.name.removesuffix(".tar.xz") for each in HERE.glob("*.tar.xz"))
assert VERSIONS, "with no archive, every test would be skipped"


def compiled(code):
    """Or else, under $PYTHONDONTWRITEBYTECODE, each of its many processes would compile it again."""
    compileall.compile_dir(code.root / "extender", quiet=2)
    return code


@pytest.fixture(scope="session")
def releases(tmp_path_factory):
    found = [Code(tmp_path_factory.mktemp("released"), each) for each in VERSIONS]
    for release in found:
        with tarfile.open(HERE / f"{release.version}.tar.xz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
            archive.extractall(release.root)
    return list(map(compiled, found))


@pytest.fixture(params=VERSIONS)
def released(request, releases):
    return releases[VERSIONS.index(request.param)]


@pytest.fixture(scope="session")
def today():
    return compiled(Code(ROOT))
