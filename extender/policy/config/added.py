"""The keys that the first release does not know, and would refuse in a document that it shares with us."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

_ADDED = (
    "load.hardAfter",
    "eviction.replacingKinds",
    "eviction.protect.groups",
    "scheduler",
    "mode",
    "nodeGroups",
    "load.reclaim",
    "placement.maxMemoryShare",
    "placement.labels",
    "placement.excludeLabels",
    "collect.prometheus.queries.nodeMemory",
    "collect.prometheus.queries.podMemory",
    "eviction.actions",
    "incidents",
    "eviction.scope.namespaceLabels",
    "eviction.scope.excludeNamespaceLabels",
)
# A release that knows `nodeGroups` reads them strictly too. These hold one value for each group.
_ADDED_TO_GROUPS = (
    "eviction.actions",
    "eviction.scope.namespaceLabels",
    "eviction.scope.excludeNamespaceLabels",
)
# Those releases know one value for a label. Of a label that has several they are told nothing.
_LISTS = "labelLists"

Document = dict[str, Any]


def split_added_keys(document: Document) -> tuple[Document, Document]:
    """The document without them, and their values by path."""
    rest = deepcopy(document)
    added: Document = {
        _LISTS: [
            {key: labels.pop(key) for key in list(labels) if not isinstance(labels[key], str)}
            for labels in _excluded_labels(rest)
        ]
    }
    for path in _ADDED:
        section, key = _locate(rest, path)
        if key in section:
            added[path] = section.pop(key)
    for path in _ADDED_TO_GROUPS:
        places = [_locate(group, path) for group in added.get("nodeGroups", ())]
        if places and all(key in section for section, key in places):
            added[f"nodeGroups.{path}"] = [section.pop(key) for section, key in places]
    return rest, added


def with_added_keys(document: Document, added: Mapping[str, Any]) -> Document:
    """Keys of later releases are left out."""
    whole = deepcopy(document)
    for path in _ADDED:
        if path in added:
            section, key = _locate(whole, path)
            section[key] = deepcopy(added[path])
    for path in _ADDED_TO_GROUPS:
        for group, value in zip(
            whole.get("nodeGroups", ()), added.get(f"nodeGroups.{path}", ()), strict=False
        ):
            section, key = _locate(group, path)
            section[key] = value
    for labels, lists in zip(_excluded_labels(whole), added.get(_LISTS, ()), strict=False):
        labels.update(lists)
    return whole


def _excluded_labels(document: Document) -> Iterator[Document]:
    for owner in (document, *document.get("nodeGroups", ())):
        for path in ("placement.excludeLabels", "eviction.scope.excludeLabels"):
            section, key = _locate(owner, path)
            yield section.get(key, {})


def _locate(document: Document, path: str) -> tuple[Document, str]:
    """A section that the document lacks is a new one, outside it."""
    *sections, key = path.split(".")
    for name in sections:
        inner = document.get(name)
        document = inner if isinstance(inner, dict) else {}
    return document, key
