"""The rules of the layout that import-linter cannot state."""

import subprocess
import sys

import grimp
import pytest

from extender._compat.table import MOVED

SOURCES = ("extender", "benchmarks", "charts")


def is_private_from(importer, imported):
    parts = imported.split(".")
    packages = (".".join(parts[:at]) for at, part in enumerate(parts) if part.startswith("_"))
    return any(not f"{importer}.".startswith(f"{package}.") for package in packages)


@pytest.mark.parametrize(
    ("importer", "private"), [("a.b", False), ("a.b.c.d", False), ("a.bc", True), ("a.x.y", True)]
)
def test_an_underscore_reaches_as_far_as_its_package(importer, private):
    assert is_private_from(importer, "a.b._c.d") == private


def test_a_module_with_an_underscore_is_imported_only_by_its_own_package():
    graph = grimp.build_graph(*SOURCES, cache_dir=None)
    breaches = [
        (importer, imported)
        for importer in graph.modules
        if not importer.startswith("extender._compat")
        for imported in graph.find_modules_directly_imported_by(importer)
        if is_private_from(importer, imported)
    ]
    assert breaches == []


def test_the_whole_product_loads_without_any_old_name():
    program = """
import importlib, pkgutil, sys, extender
for each in pkgutil.walk_packages(extender.__path__, "extender."):
    if not each.name.endswith("__main__") and "._compat" not in each.name:
        importlib.import_module(each.name)
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    old = {
        each
        for each in loaded.stdout.split()
        if "._compat." in each or each.removeprefix("extender.") in MOVED
    }
    assert old == {"extender._compat.table"}
