"""Run this file to rewrite the tables of docs/configuration.md: `python -m tests.test_docs`."""

import re
from itertools import groupby
from pathlib import Path

import pytest

from extender.policy.config import Config
from extender.policy.config.document import keys
from extender.policy.config.groups import NodeGroup

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs/configuration.md"
MARKER = "<!-- Generated from extender/policy/config by `python -m tests.test_docs`. -->\n"


def in_short(allowed):
    """The default beside it shows the type."""
    ranges = "a (whole )?number from |a duration with its unit, from |one of "
    return re.sub(
        f"^({ranges}|(true or false|a string|a list of strings|a mapping of strings to strings)$)",
        "",
        allowed,
    )


def current_reference():
    lines = []
    entry = (key._replace(path=f"nodeGroups.{key.path}") for key in keys(NodeGroup()) if "." not in key.path)
    every = sorted([*keys(Config()), *entry], key=lambda key: "." in key.path)
    for section, group in groupby(
        every, lambda key: key.path.split(".")[0] if "." in key.path else "Top level"
    ):
        lines += ["", f"## {section}", "", "| Key | Default | Allowed | Meaning |", "|---|---|---|---|"]
        for key in group:
            cells = (
                f"`{key.path.split('.', 1)[-1]}`",
                f"`{key.default}`",
                in_short(key.allowed),
                key.description,
            )
            lines.append(
                "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"
            )
    return REFERENCE.read_text().partition(MARKER)[0] + MARKER + "\n".join(lines) + "\n"


def test_the_config_reference_matches_the_code():
    assert REFERENCE.read_text() == current_reference(), __doc__
    assert [key.path for key in keys(Config()) if not key.description] == []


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


if __name__ == "__main__":
    REFERENCE.write_text(current_reference())
