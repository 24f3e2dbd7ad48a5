"""The findings in words, the same in the terminal and on the page."""

from collections import defaultdict

from extender.commands.assess.records import Assessment, EpisodeRecord
from extender.policy.eviction.main_obstacle import meaning
from extender.policy.eviction.remedies import Obstacle
from extender.policy.history.advice import Change
from extender.policy.history.comparison import Comparison
from extender.policy.history.patches import quantity
from extender.policy.history.ranking import Sufferer
from extender.policy.history.replay import Replay
from extender.policy.words import duration, plural, some, when
from extender.runtime.tables import Table
from extender.runtime.terminal import NOTHING, number

_EVIDENCE = {
    "earlier-use": "used less than before",
    "siblings": "used less than its other replicas",
    "fair-share": "got only the share that its request guarantees",
}


def episode_table(assessment: Assessment) -> Table:
    return Table(
        "Episodes",
        "Times when a node's CPUs were full and work waited for them, for more than five minutes.",
        ["Node", "Start (UTC)", "Length", "Room elsewhere", "Main cause"],
        [
            [each.node, when(each.start), length(each), room(each), main_cause(each)]
            for each in assessment.episodes
        ],
    )


def workload_tables(assessment: Assessment) -> list[Table]:
    """Only those that have rows."""
    causes = Table(
        "Who caused it",
        "They used more than they request while their node was short of CPU.",
        ["Workload", "Episodes", "CPUs used", "Request", "CPU hours over request"],
        [
            [
                each.workload,
                str(each.episodes),
                _cpus(each.usage),
                _cpus(each.request),
                _cpus(each.cpu_seconds / 3600),
            ]
            for each in assessment.causes
        ],
    )
    sufferers = Table(
        "Who suffered",
        "They waited for a CPU, which their users feel as slowness.",
        ["Workload", "Episodes", "CPUs used", "Usual use", "How it shows"],
        [
            [each.workload, str(each.episodes), _cpus(each.usage), _cpus(each.usual_usage), _evidence(each)]
            for each in assessment.sufferers
        ],
    )
    held = Table(
        "Held at their own limit",
        "They would wait on any node, so moving them would not help. Raise the limit.",
        ["Workload", "Container", "Limit", "Held for"],
        [
            [each.workload, each.container, _cpus(each.limit), duration(each.seconds)]
            for each in assessment.held_at_limit
        ],
    )
    return [each for each in (causes, sufferers, held) if each.rows]


def comparison_table(comparison: Comparison) -> Table:
    return Table(
        f"Before and after {when(comparison.split)}",
        comparison.summary,
        ["Period", "Seen", "Episodes", "Contended for", "Mean CPU use"],
        [
            [
                name,
                duration(side.seconds),
                str(side.episodes),
                duration(side.contended_seconds),
                number(side.busy, ".0%"),
            ]
            for name, side in (("before", comparison.before), ("after", comparison.after))
        ],
    )


def length(episode: EpisodeRecord) -> str:
    text = ("" if episode.start_seen and episode.end_seen else "at least ") + duration(episode.seconds)
    return f"{text} ({duration(episode.unseen_seconds)} not seen)" if episode.unseen_seconds else text


def room(episode: EpisodeRecord) -> str:
    if not episode.nodes_with_room:
        return "none seen"
    return f"{episode.spare_cpus:,.0f} CPUs on {plural(episode.nodes_with_room, 'node')}"


def main_cause(episode: EpisodeRecord) -> str:
    if episode.causes:
        return episode.causes[0]
    if episode.held_at_limit:
        return f"none; {some(episode.held_at_limit, 1)} was held at its own limit"
    return "no pod far beyond its request" if episode.examined else NOTHING


def change_title(change: Change) -> str:
    current = quantity(change.current) if change.current else "nothing"
    return (
        f"{change.workload}, container {change.container}: raise the CPU {change.field[:-1]} "
        f"from {current} to {quantity(change.suggested)}"
    )


def replay_lines(replay: Replay) -> list[str]:
    why = "so that it gets enough CPU" if replay.aim == "rescue" else "to relieve the node"
    moves = [f"Move {each.pod} to {each.to or 'another node'}, {why}." for each in replay.moves]
    by_pod = defaultdict(list)
    for each in replay.blockers:
        by_pod[each.pod].append(_obstacle(each))
    blocked = [f"{pod or 'Every pod'} stays: {'; '.join(reasons)}." for pod, reasons in by_pod.items()]
    return [*(moves or ["Move nothing."]), *blocked]


def _obstacle(obstacle: Obstacle) -> str:
    return f"{meaning(obstacle.reason)} ({obstacle.reason})"


def _cpus(value: float | None) -> str:
    return number(value, ".2f")


def _evidence(sufferer: Sufferer) -> str:
    text = _EVIDENCE.get(sufferer.evidence) or f"waited {number(sufferer.waiting_share, '.0%')} of the time"
    return f"{text}; also a cause" if sufferer.also_cause else text
