"""`--html`: one page with no scripts, which loads nothing."""

import re
from pathlib import Path

import click
import jinja2
from markupsafe import Markup

from extender.errors import ExtenderError
from extender.policy import words
from extender.runtime.logs import printable

# Up to a slash, a dot within a name, or the end of a run that no column could hold.
_PIECES = re.compile(r".*?(?:/|\.(?=[a-z])|\w{20}|$)")


def render_page(template: str, **values: object) -> str:
    """`template` is a path below `extender`, and extends `runtime/page.html`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("extender", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
    )
    environment.filters["breakable"] = _breakable
    return environment.get_template(template).render(words=words, **values)


def write_page(path: Path, page: str) -> None:
    try:
        path.write_text(page, "utf-8")
    except OSError as error:
        raise ExtenderError(f"cannot write {path}: {error.strerror}") from error
    click.echo(f"Wrote {click.format_filename(path)}", err=True)


def _breakable(text: str) -> Markup:
    """A name may wrap at its slashes and dots, so that no word need be broken to fit a table."""
    return Markup("<wbr>").join(filter(None, _PIECES.findall(printable(text))))


def _visible(value: object) -> object:
    """Not the charts, which are markup already."""
    return printable(value) if type(value) is str else value
