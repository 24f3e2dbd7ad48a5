"""Public Python names. griffe lists those that were defined, and importing shows what they are now.

griffe's own comparison sees neither the constructors that msgspec makes nor whether a re-export works.
"""

import ast
import inspect
import pkgutil
import re
from contextlib import suppress
from functools import cache, partial
from inspect import Parameter
from textwrap import dedent

import griffe

_BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_STARS = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}
# Of a Lease, a taint, a condition, an annotation or an Event: clusters hold it, and people's rules match it.
_OWN_NAME = re.compile(r"\S*pressure\S*", re.IGNORECASE)


@cache
def defined(root, package):
    """As `.module:Class.member`, relative to the package."""
    top = griffe.load(package, search_paths=[root], try_relative_path=False, allow_inspection=False)
    return sorted({name.removeprefix(package) for name in _defined_in(top, f"{package}:")})


def _defined_in(owner, prefix):
    if owner.is_class:
        tree = ast.parse(dedent(owner.source))
        yield from (prefix + name for name in _set_on_self(tree) if not name.startswith("_"))
    exported = _re_exported(owner) if owner.is_module else ()
    for name, member in owner.all_members.items():
        if name.startswith("_") or (member.is_alias and not member.inherited and name not in exported):
            continue
        path = f"{member.path}:" if member.is_module and not member.is_alias else prefix + name
        yield path
        if path.endswith(":") or member.is_class:
            target = member.final_target if member.is_alias else member
            yield from _defined_in(target, path if member.is_module else f"{path}.")


def _re_exported(module):
    """By `__all__`, or by `import x as x`."""
    imports = (each for each in ast.walk(ast.parse(module.source)) if isinstance(each, ast.alias))
    return {*(module.exports or ()), *(each.name for each in imports if each.asname == each.name)}


def _set_on_self(tree):
    """In any method, where griffe looks only in `__init__`."""
    return {
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if isinstance(node.value, ast.Name) and node.value.id == "self"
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
    if isinstance(value, str) and _OWN_NAME.fullmatch(value):
        return {"method": False, "parameters": None, "text": value}
    return {"method": method, "parameters": parameters[1:] if method else parameters}


@cache
def _attributes(cls):
    classes = _classes_in(inspect.getmodule(cls))
    own = _set_on_self(classes[cls.__name__]) if cls.__name__ in classes else ()
    return {*inspect.get_annotations(cls), *own}


@cache
def _classes_in(module):
    """`inspect.getsource` would parse the whole file again for each class."""
    with suppress(OSError, TypeError):  # it has no source
        tree = ast.parse(inspect.getsource(module))
        return {each.name: each for each in ast.walk(tree) if isinstance(each, ast.ClassDef)}
    return {}


def breaks(old, new):
    return [f"{name} {problem}" for name in old for problem in _problems(old[name], new.get(name))]


def _problems(old, new):
    if new is None:
        yield "is gone"
    elif "text" in old and new.get("text") != old["text"]:
        yield f"is no longer {old['text']}"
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
