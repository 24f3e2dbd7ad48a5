import pytest

from tests.release.names import breaks, defined, describe

IMPORTS = (
    "from dataclasses import *\nfrom enum import Enum\nfrom typing import *\nfrom msgspec import Struct\n"
)
FUNCTION = "def f(a, b=1): ..."
METHOD = "class C:\n def m(self, a): ..."
ATTRIBUTE = "class C:\n def __init__(self): self.a = 1"
RECORDS = ["class C(Struct):", "class C(NamedTuple):", "@dataclass\nclass C:"]
FIELDS = "\n a: int\n b: int"

# The module before, the module after (None if deleted), and the complaint (None if the change is allowed).
CHANGES = [
    ("", None, ".m: is gone"),
    ("A = 1", "", "A is gone"),
    (FUNCTION, "if TYPE_CHECKING:\n from ._moved import f", "f is gone"),
    (FUNCTION, "f = 1", "cannot be called"),
    (FUNCTION, "def f(a, c=1): ...", "no longer takes b"),
    (FUNCTION, "def f(a, c=0, b=1): ...", "by position"),
    (FUNCTION, "def f(a, *, b=1): ...", "by position"),
    (FUNCTION, "def f(a, /, b=1): ...", "no longer takes a"),
    (FUNCTION, "def f(a, b): ...", "now requires b"),
    (FUNCTION, "def f(a, b=1, *, c): ...", "now requires c"),
    ("def f(**more): ...", "def f(): ...", "no longer takes **"),
    (METHOD, "class C: ...", "C.m is gone"),
    (METHOD, "class C:\n def m(self): ...", "no longer takes a"),
    (METHOD + "\nclass D(C): ...", METHOD + "\nclass D: ...", "D.m is gone"),
    (ATTRIBUTE, "class C: ...", "C.a is gone"),
    (ATTRIBUTE, "class C:\n def a(self): ...", "became a method"),
    ("class C:\n def m(self): self.a = 1", "class C:\n def m(self): ...", "C.a is gone"),
    ("class C(Enum):\n A = 1\n B = 2", "class C(Enum):\n A = 1", "C.B is gone"),
    ("class C(Struct):" + FIELDS, "class C(Struct, kw_only=True):" + FIELDS, "by position"),
    *((each + FIELDS, each + "\n b: int\n a: int", "by position") for each in RECORDS),
    *((each + FIELDS, each + FIELDS + "\n c: int", "now requires c") for each in RECORDS),
    *((each + FIELDS, each + FIELDS + "\n c: int = 0", None) for each in RECORDS),
    ("from ._moved import f as f", "", "f is gone"),
    ("from ._moved import f\n__all__ = ['f']", "", "f is gone"),
    ("from ._moved import C as C", "class C: ...", "C.m is gone"),
    ("A = 'CPUPressure'", "A = 'Pressure'", "is no longer CPUPressure"),
    ("from ._moved import f as g, C", "", None),
    ("A = 1", "A = 2", None),
    ("import json\nfrom os import sep\n_a = 1", "", None),
    (FUNCTION, "from ._moved import f", None),
    (FUNCTION, "def f(a=0, b=2, c=3, *, d=4): ...", None),
    (METHOD, "from ._moved import C as _Base\nclass C(_Base): ...", None),
    (ATTRIBUTE, ATTRIBUTE.replace("C", "_Base") + "\nclass C(_Base): ...", None),
    (ATTRIBUTE, "class C:\n @property\n def a(self): ...", None),
]


def test_every_released_name_resolves_and_takes_its_parameters(released, releases, today):
    names = defined(released.root, "extender")
    old = released.call(describe, "extender", names)
    assert list(old) == names, "a name that does not resolve in the release would go unchecked"
    of_all = sorted({name for each in releases for name in defined(each.root, "extender")})
    problems = breaks(old, today.ask(describe, "extender", of_all))
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize(("before", "after", "complaint"), CHANGES)
def test_the_check_tells_a_break_from_an_allowed_change(before, after, complaint, tmp_path, monkeypatch):
    old, new = f"old_{tmp_path.name}", f"new_{tmp_path.name}"  # unique, since imports are cached
    for package, source in ((old, before), (new, after)):
        (tmp_path / package).mkdir()
        for module, text in {"__init__": "", "_moved": f"{FUNCTION}\n{METHOD}", "m": source}.items():
            if text is not None:
                (tmp_path / package / f"{module}.py").write_text(IMPORTS + text)
    monkeypatch.syspath_prepend(tmp_path)
    names = defined(tmp_path, old)
    problems = "\n".join(breaks(describe(old, names), describe(new, names)))
    assert complaint in problems if complaint else not problems
