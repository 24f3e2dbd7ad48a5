"""The period that is asked about."""

import click

from extender.runtime.times import parse_time

_SHORTEST = 600.0
_LONGEST = 100 * 86400.0


def period(since: str, until: str | None, split: str | None, now: float) -> tuple[float, float, float | None]:
    end = min(now, parse_time("--until", until, now)) if until and until != "now" else now
    start = parse_time("--since", since, end)
    if not (_SHORTEST <= end - start <= _LONGEST and start > 0):
        raise click.UsageError("the period from --since to --until must be between 10 minutes and 100 days")
    middle = parse_time("--split", split, end) if split else None
    if middle is not None and not start < middle < end:
        raise click.UsageError("--split must be within the period from --since to --until")
    return start, end, middle
