"""The summary that `assess` prints, and the sections that it shares with the page."""

from collections.abc import Mapping, Sequence

from extender.commands.assess.records import Assessment, EpisodeRecord
from extender.policy.assess.comparison import Comparison
from extender.policy.assess.ranking import RankedWorkload, Sufferer
from extender.policy.assess.replay import Replay, ReplayedMove, ReplayedStep
from extender.policy.relief.actions import ACTIONS
from extender.policy.relief.blockers import Obstacle
from extender.policy.words import duration, plural, some, when
from extender.present.changes import change_in_words, details_of
from extender.present.document import (
    NOTHING,
    Block,
    Bullets,
    Document,
    Entry,
    Headline,
    Section,
    Span,
    Text,
    and_more,
    cpus,
    number,
    table_section,
)
from extender.present.obstacles import obstacle_in_words
from extender.present.terminal import MOST_ROWS

_MOST_REPLAYS = 3
_PURPOSES = {"rescue": "so that it gets enough CPU", "room": "to make room for the service that starves"}
_COLOURS = {"not-needed": "green", "too-little-data": "yellow", "short-bursts": "yellow"}
_EVIDENCE = {
    "earlier-use": "used less than before",
    "siblings": "used less than its other replicas",
    "fair-share": "got only the share that its request guarantees",
}


def summary(assessment: Assessment) -> Document:
    sections, episodes = Sections(assessment, MOST_ROWS, anchors={}), assessment.episodes
    longest = sorted(episodes, key=lambda episode: -episode.seconds)
    yield from sections.header()
    if assessment.comparison:
        yield comparison_table(assessment.comparison)
    if len(episodes) > MOST_ROWS:
        yield sections.episodes("Episodes, the longest first", longest)
    elif episodes:
        yield sections.episodes("Episodes", episodes)
    yield from sections.workloads()
    yield from sections.changes()
    yield from _replays(longest)
    yield from sections.not_seen()


class Sections:
    def __init__(self, assessment: Assessment, most_rows: int | None, anchors: Mapping[str, str]) -> None:
        """`anchors` says where a page describes each workload and episode, by its name."""
        self._assessment = assessment
        self._most_rows = most_rows
        self._anchors = anchors
        self._since = ", since the split" if assessment.comparison else ""

    def link(self, name: str) -> Span:
        return Span(name, link=self._anchors.get(name))

    def header(self) -> Document:
        found, comparison = self._assessment, self._assessment.comparison
        colour = _COLOURS.get(found.verdict.kind, "")
        if comparison and comparison.outcome == "better":
            colour = "yellow" if comparison.after.contended_seconds else "green"
        elif colour == "green" and found.coverage.gaps:
            colour = "yellow"
        yield Headline(found.verdict.summary, colour)
        period = f"{found.source}, {when(found.since)} to {when(found.until)} UTC."
        yield Span(
            f"The cluster {found.cluster}, from {period}" if found.cluster else f"From {period}", "dim"
        )
        if found.former_causes:
            yield f"No longer a cause since the split: {some(found.former_causes, 10)}."

    def episodes(self, title: str, episodes: Sequence[EpisodeRecord]) -> Section:
        return table_section(
            title,
            "Times when a node's CPUs were full and work waited for them, for more than five minutes.",
            ["Node", "Start (UTC)", "Length", "Room elsewhere", "Main cause"],
            [self._episode_row(episode) for episode in episodes],
            self._most_rows,
        )

    def workloads(self) -> Document:
        if causes := self._assessment.causes:
            yield table_section(
                f"Who caused it{self._since}",
                "They used more than they request while their node was short of CPU.",
                ["Workload", "Episodes", "CPUs used", "Request", "CPU hours over request"],
                [self._row(cause, cause.request, cpus(cause.cpu_seconds / 3600)) for cause in causes],
                self._most_rows,
            )
        if victims := self._assessment.sufferers:
            yield table_section(
                f"Who suffered{self._since}",
                "They waited for a CPU, which their users feel as slowness.",
                ["Workload", "Episodes", "CPUs used", "Mean use otherwise", "How it shows"],
                [self._row(victim, victim.usual_usage, _evidence(victim)) for victim in victims],
                self._most_rows,
            )
        if throttled := self._assessment.held_at_limit:
            yield table_section(
                f"Held at their own limit{self._since}",
                "They would wait on any node, so moving them would not help. Raise the limit.",
                ["Workload", "Container", "Limit", "Held for"],
                [
                    [self.link(held.workload), held.container, cpus(held.limit), duration(held.seconds)]
                    for held in throttled
                ],
                self._most_rows,
            )

    def changes(self, about: str = "") -> Document:
        changes = self._assessment.changes
        shown = changes[: self._most_rows]
        blocks: list[Block] = [Span(remark, "yellow") for remark in self._assessment.remarks]
        for index, change in enumerate(shown):
            title = (self.link(change.workload), f": {change_in_words(change)}.")
            blocks.append(Entry(title, list(details_of(change)), f"change-{index}"))
        kept = self._assessment.no_changes[: self._most_rows]
        blocks += [Entry((self.link(left.workload), ": no patch."), [left.reason]) for left in kept]
        if blocks:
            blocks += and_more(
                len(changes) + len(self._assessment.no_changes) - len(shown) - len(kept), "-o json"
            )
            yield Section("What to change", blocks, about, "changes")

    def not_seen(self) -> Document:
        if notes := self._assessment.not_seen:
            yield Section("What could not be seen", [Bullets(notes)], anchor="not-seen")

    def _episode_row(self, episode: EpisodeRecord) -> list[Text]:
        node = Span(episode.node, link=self._anchors.get(episode_name(episode)))
        return [node, when(episode.start), length(episode), room(episode), self.link(main_cause(episode))]

    def _row(self, ranked: RankedWorkload, other_cpus: float | None, last: str) -> list[Text]:
        return [self.link(ranked.workload), str(ranked.episodes), cpus(ranked.usage), cpus(other_cpus), last]


def comparison_table(comparison: Comparison) -> Section:
    return table_section(
        f"Before and after {when(comparison.split)}",
        "The times are summed over nodes. The periods may differ in length, so compare them by the day.",
        ["Period", "Seen", "Episodes", "Episodes a day", "Contended for", "Minutes a day", "Mean CPU use"],
        [
            [
                name,
                duration(side.seconds),
                str(side.episodes),
                number(side.episodes_per_day),
                duration(side.contended_seconds),
                number(side.contended_seconds_per_day and side.contended_seconds_per_day / 60, ".0f"),
                number(side.busy, ".0%"),
            ]
            for name, side in (("before", comparison.before), ("after", comparison.after))
        ],
        most_rows=None,
    )


def episode_name(episode: EpisodeRecord) -> str:
    return f"{episode.node} at {when(episode.start)}"


def length(episode: EpisodeRecord) -> str:
    text = ("" if episode.start_seen and episode.end_seen else "at least ") + duration(episode.seconds)
    return f"{text} ({duration(episode.unseen_seconds)} not seen)" if episode.unseen_seconds else text


def room(episode: EpisodeRecord) -> str:
    """Gives only the emptiest node's, as a pod cannot use the room of two nodes."""
    most = (
        f"{episode.most_room_cpus:.1f} CPUs on the emptiest node" if episode.nodes_with_room else "none seen"
    )
    return f"{most}; the cause needs {episode.needed_cpus:.1f}" if episode.needed_cpus else most


def main_cause(episode: EpisodeRecord) -> str:
    if episode.causes:
        return episode.causes[0]
    if episode.caused_by_others:
        return "in another namespace"
    if episode.held_at_limit:
        return f"none; {some(episode.held_at_limit, 1)} was held at its own limit"
    return "no pod far beyond its request" if episode.examined else NOTHING


def replay_lines(replay: Replay) -> list[str]:
    """Says what we would have done, and why the other pods would have stayed."""
    purpose = _PURPOSES.get(replay.aim or "", "to relieve the node")
    steps = [_proposal(step, purpose) for step in replay.steps]
    if replay.other_actions:
        steps.append(f"Act on {plural(replay.other_actions, 'pod')} of other namespaces.")
    helped = {step.pod for step in replay.steps if step is not replay.preparation}
    first: dict[str | None, Obstacle] = {}  # by pod
    for blocker in replay.blockers:
        if blocker.pod not in helped:
            first.setdefault(blocker.pod, blocker)
    return [*(steps or ["Move nothing."]), *map(obstacle_in_words, first.values())]


def _proposal(step: ReplayedStep, purpose: str) -> str:
    words, destination = ACTIONS[step.action].words, "another node"
    if isinstance(step, ReplayedMove):
        destination = "a node that an autoscaler adds" if step.scale_up else step.to or destination
    return words.proposal.format(
        step=step, destination=destination, purpose=purpose, remark=words.remark
    ).rstrip()


def _replays(episodes: Sequence[EpisodeRecord]) -> Document:
    replays = [(episode.node, episode.replay) for episode in episodes if episode.replay]
    acted = sum(bool(replay.steps or replay.other_actions) for _, replay in replays)
    lines = [f"{node} at {when(replay.at)}: {' '.join(replay_lines(replay))}" for node, replay in replays]
    if replays:
        yield Section(
            "What we would have done",
            [*lines[:_MOST_REPLAYS], *and_more(len(lines) - _MOST_REPLAYS, "-o json")],
            f"We would have acted in {acted} of {plural(len(replays), 'episode')}.",
        )


def _evidence(victim: Sufferer) -> str:
    text = _EVIDENCE.get(victim.evidence) or f"waited {number(victim.waiting_share, '.0%')} of the time"
    return f"{text}; also a cause" if victim.also_cause else text
