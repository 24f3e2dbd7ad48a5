"""Label and node selectors, matched as Kubernetes matches them."""

import re
from collections.abc import Mapping

from msgspec import Struct

# Python's int also takes `1_000`. A sign is not valid in a label's value.
_DIGITS = re.compile(r"[0-9]{1,63}")
_LARGEST_INTEGER = 2**63 - 1


def compares(value: str, operator: str, bound: str) -> bool:
    """Applies `Gt` or `Lt`. It is false unless Kubernetes takes both sides for numbers."""
    if not all(_DIGITS.fullmatch(text) and int(text) <= _LARGEST_INTEGER for text in (value, bound)):
        return False
    return int(value) > int(bound) if operator == "Gt" else int(value) < int(bound)


class Requirement(Struct, frozen=True, gc=False):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and len(self.values) == 1:
                return compares(value, self.operator, self.values[0])
        return False


Selector = tuple[Requirement, ...]


def selects(selector: Selector, labels: Mapping[str, str]) -> bool:
    return not selector or all(requirement.matches(labels) for requirement in selector)


def first_in(selector: Selector) -> Requirement | None:
    """Returns a requirement with the operator In, by which an index can narrow a search."""
    return next((requirement for requirement in selector if requirement.operator == "In"), None)


def selector_for(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in labels.items())


class NodeTerm(Struct, frozen=True, gc=False, rename="camel"):
    match_expressions: Selector = ()
    match_fields: Selector = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        """An empty term matches no node."""
        return (
            bool(self.match_expressions or self.match_fields)
            and selects(self.match_expressions, labels)
            and selects(self.match_fields, {"metadata.name": name})
        )
