"""Run this file to rewrite the generated tables of the manual: `python -m tests.test_docs`."""

import re
from pathlib import Path

import pytest

from extender.commands.serve.waker import CONDITION
from extender.policy.config import Config
from extender.policy.config.document import keys
from tests.doc_tables import event_meanings, with_current_tables

ROOT = Path(__file__).parents[1]
WITH_TABLES = [ROOT / "docs/configuration.md", ROOT / "docs/reference.md"]


@pytest.mark.parametrize("page", WITH_TABLES, ids=lambda page: page.name)
def test_the_generated_tables_match_the_code(page):
    text = page.read_text()
    assert text.count("<!-- Generated: ") == text.count("<!-- End -->") > 0
    assert text == with_current_tables(text), __doc__


def test_every_config_key_has_a_description():
    assert [key.path for key in keys(Config()) if not key.description] == []


def test_the_table_of_events_has_every_reason_in_the_code():
    code = "".join(path.read_text() for path in ROOT.glob("extender/**/*.py"))
    assert set(re.findall(r'"(CPUPressure\w+)"', code)) - {CONDITION} == event_meanings().keys()


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_pages_that_the_product_names_exist():
    folders = ("extender", "charts", "manifests", "monitoring", "examples", "scheduler-config")
    files = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    text = "".join(path.read_text() for path in files if path.suffix in (".py", ".yaml", ".txt", ".tpl"))
    assert [name for name in re.findall(r"\bdocs/[\w-]+\.md", text) if not (ROOT / name).exists()] == []


if __name__ == "__main__":
    for page in WITH_TABLES:
        page.write_text(with_current_tables(page.read_text()))
