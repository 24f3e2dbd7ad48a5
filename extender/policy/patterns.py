"""Things as people choose them: by labels, or by a name that is whole or has `*` for any text."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, each) for each in patterns)


def values_of(any_of: str | Sequence[str]) -> Sequence[str]:
    return (any_of,) if isinstance(any_of, str) else any_of


def is_labelled(
    labels: Mapping[str, str], every: Mapping[str, str], but_not: Mapping[str, str | Sequence[str]]
) -> bool:
    return every.items() <= labels.items() and not any(
        labels.get(key) in values_of(each) for key, each in but_not.items()
    )


def is_within(name: str, only: Collection[str], but_not: Iterable[str]) -> bool:
    return (not only or matches_any(name, only)) and not matches_any(name, but_not)


def is_chosen(name: str, patterns: Collection[str]) -> bool:
    """By a flag. No pattern chooses all, and any case will do, as a kind is often typed in small letters."""
    return not patterns or matches_any(name.lower(), map(str.lower, patterns))
