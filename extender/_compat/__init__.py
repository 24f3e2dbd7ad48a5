"""What exists only because a release offered it. `table` lists all of it, and the product uses none.

Nothing is imported, and no lookup gets slower, until a program asks for an old name.
"""

import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from extender._compat.table import MOVED

_ROOT = "extender."


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def __init__(self) -> None:
        self._names: dict[str, dict[str, str]] = {}  # by the module as it is called today
        for old, new in MOVED.items():
            module, _, name = old.partition(":")
            if name and new:
                self._names.setdefault(MOVED.get(module) or module, {})[name] = new

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        module = name.removeprefix(_ROOT) if name.startswith(_ROOT) else ""
        if today := MOVED.get(module):
            return ModuleSpec(name, _Moved(today))
        if module in MOVED:
            return ModuleSpec(name, _Emptied(self._names.get(module, {})), is_package=True)
        if module in self._names and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _WithOldNames(name, spec.origin, self._names[module])
            return spec
        return None


class _Moved(Loader):
    def __init__(self, today: str) -> None:
        self._today = today

    def exec_module(self, module: ModuleType) -> None:
        """Both paths give the one module, so that patching either patches both."""
        sys.modules[module.__name__] = import_module(_ROOT + self._today)


class _Emptied(Loader):
    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names

    def exec_module(self, module: ModuleType) -> None:
        _add_names(module, self._names)


class _WithOldNames(SourceFileLoader):
    def __init__(self, name: str, path: str, names: Mapping[str, str]) -> None:
        super().__init__(name, path)
        self._names = names

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _add_names(module, self._names)


class _OldMember:
    """It stands in a class until it is first used, and then gives way to the real member."""

    def __init__(self, owner: type, name: str, target: str) -> None:
        self._owner, self._name, self._target = owner, name, target

    def __get__(self, instance: object, owner: type) -> Any:
        setattr(self._owner, self._name, _load(self._target))
        return getattr(owner if instance is None else instance, self._name)

    def __set__(self, instance: object, value: object) -> None:
        setattr(self._owner, self._name, _load(self._target))
        setattr(instance, self._name, value)


def _add_names(module: ModuleType, names: Mapping[str, str]) -> None:
    plain = {name: target for name, target in names.items() if "." not in name}
    for path in names.keys() - plain:
        owner, member = path.split(".")
        setattr(vars(module)[owner], member, _OldMember(vars(module)[owner], member, names[path]))

    def old_name(name: str) -> Any:
        if name == "__all__":  # for `import *`
            return [each for each in (*vars(module), *plain) if not each.startswith("_")]
        if name in plain:
            return _load(plain[name])
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = old_name


def _load(target: str) -> Any:
    module, name = target.split(":")
    return getattr(import_module(_ROOT + module), name)
