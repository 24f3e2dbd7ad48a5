"""The page of `assess --html`: all rows of the summary, with charts and an entry for each workload."""

from msgspec.structs import replace

from extender.commands.assess import view
from extender.commands.assess.charts import chart_style, episode_chart, heat_map
from extender.commands.assess.records import Analysis, Assessment, EpisodeRecord
from extender.policy.words import duration, plural, when
from extender.present.changes import ABOUT_CHANGES, change_in_words
from extender.present.document import Document, Entry, Facts, Figures, Picture, Section, Span, Text, joined
from extender.present.page import render_page

_ABOUT_NODES = (
    "Each row is a node, the worst first. Strong blue is busy, which is fine. Red is when work had to wait."
)


def render(analysis: Analysis) -> str:
    title = f"CPU contention, {when(analysis.assessment.since)} to {when(analysis.assessment.until)}"
    with chart_style():
        return render_page(title, _document(analysis))


def _document(analysis: Analysis) -> Document:
    found, scan, fine, examined = analysis
    episodes, workloads = found.episodes, _workloads_in(found)
    anchors = {workload: f"workload-{index}" for index, workload in enumerate(workloads)}
    anchors |= {view.episode_name(episodes[index]): f"episode-{index}" for index in examined}
    sections = view.Sections(found, None, anchors)
    yield from sections.header()
    yield _figures(found)
    if found.comparison:
        yield view.comparison_table(found.comparison)
    split = found.comparison.split.timestamp() if found.comparison else None
    maps = [
        Picture(heat_map(scan, episodes, split, width == "narrow"), width) for width in ("wide", "narrow")
    ]
    yield Section("Nodes over time", maps, _ABOUT_NODES, "nodes")
    yield from sections.workloads()
    yield from sections.changes(ABOUT_CHANGES)
    if workloads:
        entries = [Entry(name, [_workload_facts(name, found, sections)], anchors[name]) for name in workloads]
        yield Section("Each workload", entries, anchor="workloads")
    yield from sections.not_seen()
    if episodes:
        yield replace(sections.episodes("Episodes", episodes), anchor="episode-table")
        entries = []
        for index in sorted(examined, key=lambda index: -episodes[index].seconds):
            episode = episodes[index]
            title = f"{episode.node}: {view.length(episode)} from {when(episode.start)}"
            chart = Picture(episode_chart(index, episode, fine, examined[index]), "pair")
            entries.append(
                Entry(title, [chart, _episode_facts(episode, found, sections)], f"episode-{index}")
            )
        about = "The longest first. The shaded time is the episode."
        yield Section("Each episode, and what pressure-extender would have done", entries, about, "episodes")


def _figures(found: Assessment) -> Figures:
    """They cover what the tables do: only the time since a split, and only a team's own episodes."""
    coverage, comparison = found.coverage, found.comparison
    start = comparison.split if comparison else found.since
    episodes = [
        episode
        for episode in found.episodes
        if episode.end > start and (episode.causes or episode.sufferers or not found.namespaces)
    ]
    seconds = sum((episode.end - max(episode.start, start)).total_seconds() for episode in episodes)
    seen, share = coverage.seconds, coverage.share
    if comparison:
        seen, share = comparison.after.seconds, comparison.after.coverage
    how_fully = "but not of all nodes" if coverage.incomplete else f"{share:.0%} complete"
    what = "with a cause or sufferer of yours" if found.namespaces else "of contention"
    since = " since the split" if comparison else ""
    return Figures(
        [
            (plural(len(episodes), "episode"), f"{what}{since}"),
            (duration(seconds), f"in all{since}, summed over nodes"),
            (plural(len(found.sufferers), "workload"), f"seen to suffer{since}"),
            (duration(seen), f"seen{since}, {how_fully}"),
        ]
    )


def _workloads_in(found: Assessment) -> list[str]:
    names = {name for episode in found.episodes for name in (*episode.causes, *episode.sufferers)}
    names.update(held.workload for held in found.held_at_limit)
    names.update(change.workload for change in found.changes)
    return sorted(names)


def _workload_facts(workload: str, found: Assessment, sections: view.Sections) -> Facts:
    caused = (view.episode_name(episode) for episode in found.episodes if workload in episode.causes)
    suffered = (view.episode_name(episode) for episode in found.episodes if workload in episode.sufferers)
    at_limit = (
        f"container {held.container}, for {duration(held.seconds)}"
        for held in found.held_at_limit
        if held.workload == workload
    )
    changes = (
        Span(change_in_words(change), link=f"change-{index}")
        for index, change in enumerate(found.changes)
        if change.workload == workload
    )
    facts = {
        "Caused": joined("; ", map(sections.link, caused)),
        "Suffered in": joined("; ", map(sections.link, suffered)),
        "At its limit": joined("; ", at_limit),
        "To change": joined("; ", changes),
        "No patch": joined(" ", (left.reason for left in found.no_changes if left.workload == workload)),
    }
    return Facts([(label, text) for label, text in facts.items() if text])


def _episode_facts(episode: EpisodeRecord, found: Assessment, sections: view.Sections) -> Facts:
    nobody = "nobody that could be seen" + (" in these namespaces" if found.namespaces else "")
    facts: list[tuple[str, Text]] = [
        ("Caused by", joined(", ", map(sections.link, episode.causes)) or view.main_cause(episode)),
        ("Suffered", joined(", ", map(sections.link, episode.sufferers)) or nobody),
        ("Room elsewhere", view.room(episode)),
    ]
    if episode.replay:
        first, *rest = view.replay_lines(episode.replay)
        facts += [("We would", first), *(("", line) for line in rest)]
    return Facts(facts)
