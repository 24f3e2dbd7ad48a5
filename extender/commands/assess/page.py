"""The page of `--html`."""

from extender.commands.assess import tables
from extender.commands.assess.charts import chart_style, episode_chart, heat_map
from extender.commands.assess.records import Findings
from extender.runtime.page import render_page


def render(findings: Findings) -> str:
    assessment, scan, fine, examined = findings
    episodes, comparison = assessment.episodes, assessment.comparison
    with chart_style():
        overview = heat_map(scan, episodes, comparison.split.timestamp() if comparison else None)
        charts = {
            at: episode_chart(at, episodes[at], fine, examined[at])
            for at in sorted(examined, key=lambda at: -episodes[at].seconds)
        }
    return render_page(
        "commands/assess/page.html", found=assessment, overview=overview, charts=charts, tables=tables
    )
