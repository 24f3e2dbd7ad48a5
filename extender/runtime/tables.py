"""A table with its explanation, the same in the terminal and on a page."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.console import RenderableType

from extender.runtime.terminal import Column, Terminal, text

MOST_ROWS = 10


class Table(NamedTuple):
    title: str
    about: str
    headers: list[str]
    rows: list[list[str]]


def heading(title: str) -> Iterator[RenderableType]:
    yield text("")
    yield text(title, "bold cyan")


def draw_table(terminal: Terminal, table: Table) -> Iterator[RenderableType]:
    yield from heading(table.title)
    yield text(table.about, "dim")
    yield draw_rows(terminal, table.headers, table.rows[:MOST_ROWS])
    yield from the_rest(len(table.rows) - MOST_ROWS)


def draw_rows(terminal: Terminal, headers: list[str], rows: list[list[str]]) -> RenderableType:
    *first, last = (header.upper() for header in headers)
    return terminal.table([*map(Column, first), Column(last, wraps=True)], rows)


def the_rest(count: int) -> Iterator[RenderableType]:
    if count > 0:
        yield text(f"And {count} more, with --html or -o json.", "dim")
