"""Counts, lists and times, for people."""

from collections.abc import Sequence
from datetime import datetime


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    first, more = ", ".join(names[:most]), len(names) - most
    return f"{first} and {more} more" if more > 0 else first


def cpus_in_words(cpus: float) -> str:
    return f"{round(cpus, 3):g} CPU{'' if cpus == 1 else 's'}"


def about_cpus(cpus: float) -> str:
    return f"about {cpus_in_words(round(cpus, 2))}"


def duration(seconds: float) -> str:
    """Returns a length of time for a sentence, such as "5 minutes"."""
    amount, unit = _in_largest_unit(seconds)
    return f"{round(amount, 1):g} {unit}s" if unit in ("day", "hour") else plural(round(amount), unit)


def age(seconds: float | None) -> str:
    """Returns a length of time for a column, such as "5m", as kubectl does."""
    if seconds is None:
        return "-"
    amount, unit = _in_largest_unit(max(seconds, 0.0))
    return f"{int(amount)}{unit[0]}"


def when(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def _in_largest_unit(seconds: float) -> tuple[float, str]:
    """Uses the largest unit of which there are two or more."""
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return seconds / length, unit
    return seconds, "second"
