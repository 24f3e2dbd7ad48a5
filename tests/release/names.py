"""Public Python names. griffe lists those that were defined, and importing shows what they are now.

griffe's own comparison sees neither the constructors that msgspec makes nor whether a re-export works.
"""

import ast
import inspect
import pkgutil
from contextlib import suppress
from functools import cache, partial
from inspect import Parameter
from textwrap import dedent

import griffe

_BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_STARS = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}


def defined(root, package):
    """As `.module:Class.member`, relative to the package."""
    top = griffe.load(package, search_paths=[root], try_relative_path=False, allow_inspection=False)
    return sorted({name.removeprefix(package) for name in _defined_in(top, f"{package}:")})


def _defined_in(owner, prefix):
    if owner.is_class:
        yield from (prefix + name for name in _set_on_self(owner.source) if not name.startswith("_"))
    for name, member in owner.all_members.items():
        if name.startswith("_") or (member.is_alias and not member.inherited):
            continue
        path = f"{member.path}:" if member.is_module else prefix + name
        yield path
        if member.is_module or member.is_class:
            yield from _defined_in(member, path if member.is_module else f"{path}.")


def _set_on_self(source):
    """In any method, where griffe looks only in `__init__`."""
    return {
        node.attr
        for node in ast.walk(ast.parse(dedent(source)))
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if ast.unparse(node.value) == "self"
    }


def describe(package, names):
    """Leaves out the names that do not resolve."""
    found = {}
    for name in names:
        with suppress(ImportError, AttributeError):
            found[name] = _describe(package + name)
    return found


def _describe(path):
    owner_path, _, name = path.rpartition(".")
    owner = pkgutil.resolve_name(owner_path) if ":" in owner_path else None
    if owner and not hasattr(owner, name) and any(name in _attributes(each) for each in owner.__mro__):
        return {"method": False, "parameters": None}
    value = pkgutil.resolve_name(path)
    parameters = None
    if inspect.isroutine(value) or inspect.isclass(value) or isinstance(value, partial):
        with suppress(TypeError, ValueError):  # a cached property, or a constructor written in C
            parameters = [
                (_STARS.get(each.kind, each.name), each.kind, each.default is each.empty)
                for each in inspect.signature(value).parameters.values()
            ]
    method = bool(owner) and inspect.isfunction(inspect.getattr_static(owner, name, None))
    return {"method": method, "parameters": parameters[1:] if method else parameters}


@cache
def _attributes(cls):
    names = set(inspect.get_annotations(cls))
    with suppress(OSError, TypeError):  # it has no source
        names |= _set_on_self(inspect.getsource(cls))
    return names


def breaks(old, new):
    return [f"{name} {problem}" for name in old for problem in _problems(old[name], new.get(name))]


def _problems(old, new):
    if new is None:
        yield "is gone"
    elif old["parameters"] is None:
        if new["method"]:
            yield "became a method"
    elif new["parameters"] is None:
        yield "cannot be called"
    else:
        yield from _parameter_problems(old["parameters"], new["parameters"])


def _parameter_problems(old, new):
    before, after = ([name for name, kind, _ in each if kind in _BY_POSITION] for each in (old, new))
    if after[: len(before)] != before:
        yield f"took {before} by position, and now takes {after}"
    kinds = {name: kind for name, kind, _ in new}
    for name, kind, _ in old:
        if kinds.get(name) not in (kind, Parameter.POSITIONAL_OR_KEYWORD):
            yield f"no longer takes {name} as it did"
    were_required = {name for name, _, required in old if required}
    for name, kind, required in new:
        if required and kind not in _STARS and name not in were_required:
            yield f"now requires {name}"
