"""The table of old names, and the programs that use it."""

import ast
import inspect
import pkgutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import pytest

from extender import _compat
from extender._compat.table import MOVED
from tests.release import program, ways
from tests.release.names import defined


def resolve(path):
    return pkgutil.resolve_name(f"extender.{path}")


def test_a_program_written_against_the_release_gets_the_same_answers(released, today):
    old = released.call(program.run, [each for each in program.PARTS if released.is_at_least(each)])
    new = today.ask(program.run, list(program.PARTS))
    assert old["evicting"] == [["hog-0", "hot", "idle"]], "with nothing to decide, any code would agree"
    assert {part: new[part] for part in old} == old


def test_an_old_name_can_be_reached_in_every_way_that_it_could(released, today):
    old = released.call(ways.run)
    assert [each for each in old.values() if "error" in each] == []
    assert today.ask(ways.run) == old


def functions_of(value):
    if isinstance(value, property):
        return [each for part in (value.fget, value.fset, value.fdel) for each in functions_of(part)]
    if isinstance(value, cached_property):
        return [value.func]
    if inspect.isclass(value):
        members = (each for name, each in vars(value).items() if not name.startswith("_"))
        return [each for member in members for each in functions_of(member)]
    return [value] if inspect.isfunction(value := inspect.unwrap(value)) else []


def kept_in_compat():
    """Each as its old path, the name that a program writes, and the thing itself."""
    for old, new in MOVED.items():
        if new and new.startswith("_compat.") and ":" in new:
            yield old, old.replace(":", ".").rpartition(".")[2], resolve(new)
        elif new and new.startswith("_compat."):
            yield from (
                (f"{old}:{name}", name, resolve(f"{new}:{name}")) for name in offered_by(resolve(new))
            )


def offered_by(module):
    tree = ast.parse(inspect.getsource(module))
    imported = {each.asname or each.name for each in ast.walk(tree) if isinstance(each, ast.alias)}
    own = [name for name in vars(module) if not name.startswith("_") and name not in imported]
    return {*own, *vars(module).get("__all__", ())}


def test_the_program_uses_all_that_is_kept_for_it():
    """It must write the name, and run each function behind it. A call from other old code is not enough."""
    called, earlier = set(), sys.getprofile()
    sys.setprofile(lambda frame, event, argument: called.add(frame.f_code))
    try:
        program.run(program.PARTS)
    finally:
        sys.setprofile(earlier)
    nodes = list(ast.walk(ast.parse(inspect.getsource(program))))
    written = {each.id for each in nodes if isinstance(each, ast.Name)}
    written |= {each.attr for each in nodes if isinstance(each, ast.Attribute)}

    def is_run(value):
        codes = (each.__code__ for each in functions_of(value))
        folder = Path(_compat.__file__).parent
        return all(each in called for each in codes if Path(each.co_filename).is_relative_to(folder))

    kept = list(kept_in_compat())
    assert kept
    unused = [old for old, name, value in kept if name not in written or not is_run(value)]
    assert unused == [], "use these in tests/release/program.py"


def test_the_table_lists_only_what_a_release_had(releases):
    names = {name.strip(".:") for each in releases for name in defined(each.root, "extender")}

    def is_inherited(entry):
        """A member may be put on a base of the class that had it."""
        owner, _, member = entry.rpartition(".")
        heirs = (name.rpartition(".")[0] for name in names if name.endswith(f".{member}"))
        return ":" in owner and any(
            issubclass(resolve(each), resolve(owner)) for each in heirs if ":" in each
        )

    assert [entry for entry in MOVED if entry not in names and not is_inherited(entry)] == []


@pytest.mark.parametrize("old", [old for old, new in MOVED.items() if new])
def test_an_old_path_leads_to_its_target(old):
    """It would not if today's module had something else of that name."""
    assert resolve(old) == resolve(MOVED[old])


@pytest.mark.parametrize(
    ("table", "check"),
    [
        ({"a:old": "b:old"}, "from extender.a import *; assert (new, old) == (1, 2)"),
        ({"a:C": "b:C", "a:C.old": "b:old"}, "from extender.a import C; assert C().old == 2"),
        ({"c": None, "c:C": "b:C", "c:C.old": "b:old"}, "from extender.c import C; assert C.old == 2"),
    ],
    ids=["beside __all__", "a member of a class that moved", "the same from a module that is gone"],
)
def test_entries_of_other_kinds_work_too(table, check, tmp_path):
    files = {
        "__init__": "from extender._compat import install\ninstall()",
        "_compat/__init__": inspect.getsource(_compat),
        "_compat/table": f"MOVED = {table}",
        "a": "__all__ = ['new']\nnew = 1",
        "b": "old = 2\nclass C: ...",
    }
    (tmp_path / "extender/_compat").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / f"extender/{name}.py").write_text(text)
    subprocess.run([sys.executable, "-S", "-c", check], cwd=tmp_path, check=True)
