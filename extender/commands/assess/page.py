"""`--html`: one page with no scripts, which loads nothing."""

from importlib.resources import files

import jinja2

from extender.commands.assess import tables
from extender.commands.assess.charts import chart_style, episode_chart, heat_map
from extender.commands.assess.records import Findings
from extender.policy import words
from extender.runtime.logs import printable


def render(findings: Findings) -> str:
    assessment, scan, fine, examined = findings
    episodes, comparison = assessment.episodes, assessment.comparison
    with chart_style():
        overview = heat_map(scan, episodes, comparison.split.timestamp() if comparison else None)
        charts = {
            at: episode_chart(at, episodes[at], fine, examined[at])
            for at in sorted(examined, key=lambda at: -episodes[at].seconds)
        }
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, finalize=_visible)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(found=assessment, overview=overview, charts=charts, tables=tables, words=words)


def _visible(value: object) -> object:
    """Not the charts, which are markup already."""
    return printable(value) if type(value) is str else value
