"""What `-o json` prints."""

import json
import pkgutil

from click.testing import CliRunner
from msgspec import inspect

from extender.cli import main
from tests.release.samples import key_path

_KINDS = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "a map",
}


def fields(command_lines, records):
    """Those that any command line of each output printed, and those that the type of its record declares."""
    printed, declared = set(), set()
    for output, lines in command_lines.items():
        for line in lines:
            result = CliRunner().invoke(main, [*line, "-o", "json"], catch_exceptions=False)
            assert result.stdout, f"{line}: {result.stderr}"
            printed |= {f"{output}: {each}" for each in _printed(json.loads(result.stdout), ())}
        record = inspect.type_info(pkgutil.resolve_name(records[output]))
        declared |= {f"{output}: {key_path(path)}" for path in _declared(record, ())}
    return sorted(printed), sorted(declared)


def _printed(value, path):
    yield key_path(path)
    if value is not None:
        yield f"{key_path(path)} is {_KINDS[type(value)]}"
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _printed(part, (*path, key))


def _declared(kind, path):
    yield path
    match kind:
        case inspect.StructType() | inspect.DataclassType():
            for each in kind.fields:
                yield from _declared(each.type, (*path, each.encode_name))
        case inspect.UnionType():
            for each in kind.types:
                yield from _declared(each, path)
        case inspect.CollectionType():
            yield from _declared(kind.item_type, (*path, 0))
        case inspect.Metadata():
            yield from _declared(kind.type, path)
