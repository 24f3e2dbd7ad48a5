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
            if ":" in old and new:
                module, name = _home_of(old).split(":")
                self._names.setdefault(module, {})[name] = new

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


def _home_of(old: str) -> str:
    """A name belongs in its module as that is called today, and a member in its class, wherever that went."""
    module, name = old.split(":")
    owner, _, member = name.partition(".")
    if member and (moved := MOVED.get(f"{module}:{owner}")):
        return f"{moved}.{member}"
    return f"{MOVED.get(module) or module}:{name}"


class _Moved(Loader):
    """Both paths give the one module, so that patching either patches both."""

    def __init__(self, today: str) -> None:
        self._today = today

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        """Any later, and another thread could be handed an empty module."""
        module = import_module(_ROOT + self._today)
        self._spec = module.__spec__
        return module

    def exec_module(self, module: ModuleType) -> None:
        module.__spec__ = self._spec  # the import has put the old path's there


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
        member = self._give_way()  # not looked up again, which under `super()` would find the override
        return member.__get__(instance, owner) if hasattr(member, "__get__") else member

    def __set__(self, instance: object, value: object) -> None:
        self._give_way()
        setattr(instance, self._name, value)

    def _give_way(self) -> Any:
        setattr(self._owner, self._name, member := _load(self._target))
        return member


def _add_names(module: ModuleType, names: Mapping[str, str]) -> None:
    plain = {name: target for name, target in names.items() if "." not in name}
    for path in names.keys() - plain:
        owner, member = path.split(".")
        setattr(vars(module)[owner], member, _OldMember(vars(module)[owner], member, names[path]))

    if "__all__" in vars(module):
        vars(module)["__all__"] = [*module.__all__, *plain]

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
