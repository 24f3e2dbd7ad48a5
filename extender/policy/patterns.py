"""Names as people choose them: whole, or with `*` for any text."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, each) for each in patterns)


def is_chosen(name: str, patterns: Collection[str]) -> bool:
    """By a flag. No pattern chooses all, and any case will do, as a kind is often typed in small letters."""
    return not patterns or matches_any(name.lower(), map(str.lower, patterns))
