"""The keys that choose namespaces, pods and nodes, and the values in them that can never match.

A release took such values, so they are not refused. But one may be a protection, so nothing is moved.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from extender.policy.config import Config
from extender.policy.config.eviction import ScopeConfig
from extender.policy.config.schema import AnyOf
from extender.policy.patterns import values_of

_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DOMAIN = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
# Go reads these too, in the chart.
PATTERNS = {
    "namespace": r"[a-z0-9*]([-a-z0-9*]{0,61}[a-z0-9*])?",
    "label key": f"({_DOMAIN}/)?{_NAME}",
    "label value": f"({_NAME})?",
}


class Choice(NamedTuple):
    key: str  # its path in the file
    value: Sequence[str] | Mapping[str, AnyOf]  # namespaces, or labels


def choices_in(config: Config) -> Iterator[Choice]:
    """Those that are set. A group's scope counts where it is not the file's."""
    placement, own = config.placement, dict(_of_scope(config.eviction.scope))
    given: dict[str, Sequence[str] | Mapping[str, AnyOf]] = {
        **own,
        "placement.namespaces": placement.namespaces,
        "placement.excludeNamespaces": placement.exclude_namespaces,
        "placement.labels": placement.labels,
        "placement.excludeLabels": placement.exclude_labels,
    }
    for at, group in enumerate(config.node_groups):
        differing = {key: value for key, value in _of_scope(group.eviction.scope) if value != own[key]}
        given |= {
            f"nodeGroups[{at}].{key}": value
            for key, value in {"selector": group.selector, **differing}.items()
        }
    return (Choice(key, value) for key, value in given.items() if value)


def mistyped_in(config: Config) -> dict[str, str]:
    """By key, what is wrong with it."""
    return {key: f"{key} {flaw}" for key, value in choices_in(config) if (flaw := next(_flaws(value), None))}


def _of_scope(scope: ScopeConfig) -> Iterator[Choice]:
    yield Choice("eviction.scope.namespaces", scope.namespaces)
    yield Choice("eviction.scope.excludeNamespaces", scope.exclude_namespaces)
    yield Choice("eviction.scope.namespaceLabels", scope.namespace_labels)
    yield Choice("eviction.scope.excludeNamespaceLabels", scope.exclude_namespace_labels)
    yield Choice("eviction.scope.labels", scope.labels)
    yield Choice("eviction.scope.excludeLabels", scope.exclude_labels)


def _flaws(value: Sequence[str] | Mapping[str, AnyOf]) -> Iterator[str]:
    if isinstance(value, Mapping):
        texts = [("label key", key) for key in value]
        texts += [("label value", text) for each in value.values() for text in values_of(each)]
        yield from (f"has no value for {key!r}" for key, each in value.items() if not values_of(each))
    else:
        texts = [("namespace", each) for each in value]
    for kind, text in texts:
        if not re.fullmatch(PATTERNS[kind], text):
            yield f"has {text[:80]!r}, which no {kind} can be"
