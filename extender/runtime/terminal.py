"""Output for people and for programs: tables that fit, plain text when piped, and JSON."""

import json
import math
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from io import TextIOWrapper
from typing import Any, NamedTuple

import msgspec
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from extender.runtime.logs import printable

LEVEL_STYLES = {"Normal": "green", "Soft": "yellow", "Hard": "bold red", "Unknown": "dim"}
NOTHING = "-"

_GAP = 2
_UNLIMITED = 100_000
_LEAST_WRAPPED = 18
_LONGEST_NAME = 40
_DIGITS = 3

Cell = str | Text


class Record(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """Part of what `-o json` prints. The tables are drawn from the same records."""


class Column(NamedTuple):
    header: str
    right: bool = False
    spare: int = 0  # on a narrow terminal the highest is dropped first, and 0 never
    wraps: bool = False
    sinks: bool = False  # the last column may go on a line of its own, below each row


def text(content: Cell, style: str = "") -> Text:
    """The one way from a string to the screen: no markup is read, and no control code is kept."""
    return content if isinstance(content, Text) else Text(printable(content), style)


def clipped(name: str) -> str:
    """For names whose length the API server does not limit, such as a pool's."""
    name = printable(name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."


def number(value: float | None, form: str = ".1f") -> str:
    if value is None or not math.isfinite(value):
        return NOTHING
    return format(value, form if abs(value) < 1e7 else ".1e")


def size(amount: float) -> str:
    """Of memory, given in bytes."""
    return f"{amount / 2**30:.1f}Gi" if amount >= 2**30 else f"{amount / 2**20:.0f}Mi"


def as_json(record: object, indent: int | None = 2) -> str:
    """All ASCII, so that it is as safe on a terminal as the tables are."""
    compact = json.dumps(_rounded(msgspec.to_builtins(record)))  # with an indent it is many times slower
    return compact if indent is None else msgspec.json.format(compact, indent=indent)


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(each) for each in value]
    if isinstance(value, float):
        return round(value, _DIGITS) if math.isfinite(value) else None
    return value


class Terminal:
    """Piped output has no colour, no wrapping and one line for each row, unless $COLUMNS gives a width."""

    def __init__(self) -> None:
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # for names that the locale cannot write
        self.console = Console(markup=False, emoji=False, highlight=False)
        self.bounded = self.console.is_terminal or "COLUMNS" in os.environ
        self.fancy = self.console.is_terminal and not self.console.options.ascii_only
        if not self.bounded:
            self.console.size = (_UNLIMITED, _UNLIMITED)

    def show(self, parts: Iterable[RenderableType]) -> None:
        console = self.console
        with console.capture() as capture:
            console.print(Group(*parts))
        console.file.writelines(f"{line.rstrip()}\n" for line in capture.get().splitlines())
        console.file.flush()

    def table(self, columns: Sequence[Column], rows: Iterable[Sequence[Cell]]) -> RenderableType:
        """With no header line if the columns have no headers."""
        cells = [[text(cell) for cell in row] for row in rows]
        if any(column.header for column in columns):
            cells.insert(0, [text(column.header, "bold") for column in columns])
        widths = {at: max((row[at].cell_len for row in cells), default=0) for at in range(len(columns))}
        if not self.bounded:  # a rich table takes seconds for thousands of rows
            return Text("\n".join(_plain_row(columns, widths, row) for row in cells), no_wrap=True)
        room = self.console.width
        if not columns[-1].sinks or _slack(widths, room) >= 0:
            return _grid(columns, _fitted(columns, widths, room), cells)
        widths.popitem()
        return Group(*_in_two_lines(columns, _fitted(columns, widths, room), cells))

    def facts(self, facts: Iterable[tuple[str, Cell]]) -> RenderableType:
        return self.table(
            [Column(""), Column("", wraps=True)], [(text(name, "dim"), value) for name, value in facts]
        )


def _grid(columns: Sequence[Column], widths: dict[int, int], rows: list[list[Text]]) -> Table:
    table = Table.grid(padding=(0, _GAP))
    for at, width in widths.items():
        table.add_column(justify="right" if columns[at].right else "left", width=width, overflow="fold")
    for row in rows:
        table.add_row(*(row[at] for at in widths))
    return table


def _in_two_lines(
    columns: Sequence[Column], widths: dict[int, int], rows: list[list[Text]]
) -> Iterator[RenderableType]:
    for row in rows:
        yield _grid(columns, widths, [row])
        if row[-1].plain not in (columns[-1].header, NOTHING):
            yield Padding(row[-1], (0, 0, 0, _GAP), style="dim")


def _slack(widths: dict[int, int], room: int) -> int:
    return room - sum(widths.values()) - _GAP * (len(widths) - 1)


def _plain_row(columns: Sequence[Column], widths: dict[int, int], row: Sequence[Text]) -> str:
    def padded(at: int) -> str:
        padding = " " * (widths[at] - row[at].cell_len)
        return padding + row[at].plain if columns[at].right else row[at].plain + padding

    return (" " * _GAP).join(map(padded, widths)).rstrip()


def _fitted(columns: Sequence[Column], natural: dict[int, int], room: int) -> dict[int, int]:
    """The widths of the columns that stay: wrap first, then drop the spare ones, then fold the widest."""
    widths = {at: min(each, _LEAST_WRAPPED) if columns[at].wraps else each for at, each in natural.items()}
    for at in sorted(natural, key=lambda at: -columns[at].spare):
        if columns[at].spare and _slack(widths, room) < 0:
            del widths[at]
    while _slack(widths, room) < 0 and widths[widest := max(widths, key=widths.__getitem__)] > 1:
        widths[widest] -= 1
    for at in reversed(widths):
        widths[at] = min(natural[at], widths[at] + max(_slack(widths, room), 0))
    return widths
