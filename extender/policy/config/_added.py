"""The keys that the first release does not know, and would refuse in a document that it shares with us."""

from collections.abc import Mapping
from typing import Any

_ADDED = (("load", "hardAfter"),)

Document = dict[str, Any]


def split_added_keys(document: Document) -> tuple[Document, Document]:
    """The document without them, and their values by path."""
    rest, added = dict(document), {}
    for section, key in _ADDED:
        if key in rest.get(section, ()):
            rest[section] = dict(rest[section])
            added[f"{section}.{key}"] = rest[section].pop(key)
    return rest, added


def with_added_keys(document: Document, added: Mapping[str, Any]) -> Document:
    """Keys of later releases are left out."""
    whole = dict(document)
    for section, key in _ADDED:
        if (path := f"{section}.{key}") in added and isinstance(whole.get(section, {}), dict):
            whole[section] = {**whole.get(section, {}), key: added[path]}
    return whole
