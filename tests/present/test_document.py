"""The two renderers, on a document that has the same hostile text in every place."""

import re
from html import unescape

import pytest

from extender.present.document import (
    Bullets,
    Column,
    Entry,
    Facts,
    Figures,
    Headline,
    Section,
    ShellCommand,
    Span,
    Table,
    table_section,
)
from extender.present.page import render_page
from extender.present.terminal import Terminal

HOSTILE = '<q>"[/bold]:fire:\x1b]0;\x07\x9b\n\u202e'
AS_TEXT = r'<q>"[/bold]:fire:\x1b]0;\x07\x9b\n\u202e'
DOCUMENT = [
    Headline(HOSTILE),
    HOSTILE,
    (Span(HOSTILE, "red"), Span(HOSTILE, link="entry")),
    Section(
        HOSTILE,
        [
            Table([Column("Name")], [[HOSTILE]]),
            Facts([(HOSTILE, HOSTILE)]),
            Bullets([HOSTILE]),
            Entry(HOSTILE, [ShellCommand(HOSTILE)], "entry"),
        ],
        about=HOSTILE,
    ),
]


@pytest.fixture
def printed(capsys, monkeypatch):
    def print_in(columns, document):
        monkeypatch.setenv("COLUMNS", str(columns))
        for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
            monkeypatch.delenv(name, raising=False)
        Terminal().show(document)
        return capsys.readouterr().out

    return print_in


def test_text_stays_text_in_the_terminal(printed):
    output = printed(200, DOCUMENT)
    assert output.count(AS_TEXT) == 12
    assert output.replace("\n", "").isprintable()


def test_text_stays_text_on_a_page():
    page = render_page(HOSTILE, [*DOCUMENT, Figures([(HOSTILE, HOSTILE)])])
    assert page.startswith("<!doctype html>")
    assert "<q>" not in page
    assert unescape(re.sub("<[^>]*>", "", page)).count(AS_TEXT) == 16
    assert page.replace("\n", "").isprintable()


def test_a_narrow_terminal_wraps_prose_but_not_a_command(printed):
    words = " ".join(["word"] * 20)
    *prose, command = printed(30, [Section("Title", [Entry(words, [ShellCommand(words)])])]).splitlines()
    assert max(map(len, prose)) <= 30
    assert command == f"  {words}"


def test_a_table_says_how_many_rows_it_leaves_out(printed):
    section = table_section("Pods", "All of them.", ["Pod"], [["a"], ["b"], ["c"]], most_rows=1)
    assert printed(80, [section]).splitlines()[-3:] == ["POD", "a", "And 2 more; -o json shows all."]
