"""A time on the command line."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import click

from extender.policy.units import parse_duration

_DAYS = re.compile(r"(?:([0-9]+(?:\.[0-9]+)?)([dw]))?(.*)")
_UNIX = re.compile(r"[0-9]{9,10}(\.[0-9]+)?")


def parse_time(flag: str, text: str, end: float) -> float:
    """A duration counts back from `end`. A time with no zone is in UTC, like those that are printed."""
    if _UNIX.fullmatch(text):
        return float(text)
    if text and (match := _DAYS.fullmatch(text)):
        with suppress(ValueError):
            days = float(match[1] or 0) * (7 if match[2] == "w" else 1)
            return end - days * 86400 - parse_duration(match[3] or "0")
    with suppress(ValueError):
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    raise click.UsageError(
        f"{flag} is {text!r}; allowed: a duration such as 7d or 12h, or a time such as 2026-05-01T14:00Z"
    )
