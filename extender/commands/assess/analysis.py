"""An assessment from start to end: find the episodes first, and read pods only for those."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from extender.adapters.history.present import Present
from extender.adapters.history.store import History
from extender.commands.assess.records import Assessment, Examined, Findings, episode_record
from extender.policy.config import Config
from extender.policy.history.advice import Change, Need, Template, advise, limit_needs, request_needs
from extender.policy.history.bursts import bursting_nodes, uncounted, worth_sampling
from extender.policy.history.comparison import compare
from extender.policy.history.episodes import (
    FINE_STEP,
    SCAN_STEP,
    Episode,
    find_episodes,
    room_during,
    severity,
    suspects,
)
from extender.policy.history.gaps import blind_spots, coverage_of
from extender.policy.history.held import Spell, held_workloads, spells
from extender.policy.history.ranking import rank_causes, rank_sufferers
from extender.policy.history.replay import CANNOT_TELL, Scene, decision_time, replay
from extender.policy.history.roles import pod_grid, roles_in, served_use
from extender.policy.history.series import Fleet, Grid, NodeFacts, mean, moment
from extender.policy.history.verdict import verdict_on
from extender.policy.words import plural

MOST_EXAMINED = 100
# A pod well within its request is neither moved nor starved, so its siblings need not be read.
_NEAR_REQUEST = 0.5


class Question(NamedTuple):
    start: float
    end: float
    split: float | None
    config: Config


class Sources(NamedTuple):
    name: str
    history: History
    present: Present | None
    notes: list[str]  # which the other two add to


def analyse(question: Question, sources: Sources, progress: Callable[[str], None]) -> Findings:
    history, start, end = sources.history, question.start, question.end
    scan = history.scan(Grid.within(start + SCAN_STEP, end, SCAN_STEP, SCAN_STEP))
    spans = suspects(scan)
    for name, span in worth_sampling(scan).items():
        spans.setdefault(name, []).append(span)
    fine = history.closely(Grid.within(start + FINE_STEP, end, FINE_STEP, history.window), spans)
    episodes, examined, facts_at = find_episodes(fine), {}, cache(history.node_facts)
    bursting, last_seen = bursting_nodes(fine, episodes), _last_seen(scan)
    worst = sorted(range(len(episodes)), key=lambda at: -severity(episodes[at]))[:MOST_EXAMINED]
    for number, at in enumerate(sorted(worst), 1):
        progress(f"Reading the pods of episode {number} of {len(worst)}")
        examined[at] = _examine(episodes[at], scan, fine, history, facts_at, question.config)
    held = _held(history, scan.grid, list(examined.values()))
    parts = [each.parts for each in examined.values()]
    outside = [(each.outside, episodes[at].seconds) for at, each in examined.items() if each.outside]
    causes, sufferers = rank_causes(parts, outside), rank_sufferers(parts)
    progress("Working out what to change")
    rank = {each.workload: at for at, each in reversed(list(enumerate((*causes, *sufferers))))}
    needs = [need for at, each in examined.items() for need in request_needs(each.parts, episodes[at].cpus)]
    needs.sort(key=lambda each: rank.get(each.workload, len(rank)))
    times = {at: decision_time(episodes[at], fine, each.grid) for at, each in examined.items()}
    rooms = [room_during(each, scan, facts_at(times.get(at, last_seen))) for at, each in enumerate(episodes)]
    # Causes of different workloads that starve do so for each other's sake.
    starved = {part.pod.workload for each in parts for part in each if part.evidence}
    harmless = len(examined) == len(episodes) and all(parts) and not sufferers and len(starved) <= 1
    coverage, main = coverage_of(scan), causes[0].workload if causes else None
    assessment = Assessment(
        verdict=verdict_on(episodes, rooms, coverage, main, bursting, harmless),
        source=sources.name,
        since=moment(start),
        until=moment(end),
        episodes=[episode_record(each, rooms[at], examined.get(at)) for at, each in enumerate(episodes)],
        causes=causes,
        sufferers=sufferers,
        held_at_limit=held_workloads(held),
        changes=_changes([*needs, *limit_needs(held)], sources, last_seen),
        comparison=None
        if question.split is None
        else compare(scan, episodes, question.split, bool(bursting)),
        coverage=coverage,
        not_seen=[
            *blind_spots(coverage, scan),
            *uncounted(scan, bursting),
            *dict.fromkeys(sources.notes),
            *_limits_of(episodes, list(examined.values())),
        ],
    )
    return Findings(assessment, scan, fine, examined)


def _examine(
    episode: Episode,
    scan: Fleet,
    fine: Fleet,
    history: History,
    facts_at: Callable[[float], dict[str, NodeFacts]],
    config: Config,
) -> Examined:
    grid = pod_grid(episode, fine.grid)
    pods, now = history.pods_on(episode.node, grid), decision_time(episode, fine, grid)
    if not pods:
        return Examined(grid, [], None)
    workloads = {
        pod.workload
        for pod in pods
        if pod.owner
        and pod.owner.kind != "DaemonSet"
        and (mean(pod.usage) or 0) > _NEAR_REQUEST * pod.request
    }
    siblings = [pod for pod in history.pods_of(workloads, now) if pod.node != episode.node]
    parts, outside = roles_in(episode, grid, pods, served_use(siblings, scan, now))
    if not any(pod.described for pod in pods):
        return Examined(grid, parts, None, outside)
    scene = Scene(episode, now, scan, fine, grid, pods, siblings, facts_at(now))
    return Examined(grid, parts, replay(scene, config), outside)


def _held(history: History, grid: Grid, examined: Sequence[Examined]) -> list[Spell]:
    """The scan's long steps can miss a short spell that an episode shows."""
    found = list(spells(history.throttled_pods(grid), grid))
    known = {each[:3] for each in found}
    for each in examined:
        more = spells((part.pod for part in each.parts if part.held), each.grid, each.grid.step)
        found += [spell for spell in more if spell[:3] not in known]
    return found


def _changes(needs: Sequence[Need], sources: Sources, time: float) -> list[Change]:
    """Against the newest requests and limits, as someone may have changed them since."""
    if not needs:
        return []
    workloads = list(dict.fromkeys(each.workload for each in needs))
    pods = sorted(sources.history.pods_of(set(workloads), time), key=lambda pod: pod.created or 0.0)
    templates = {
        pod.workload: Template({each.name: each.resources for each in pod.containers})
        for pod in pods
        if pod.described and pod.containers[0].name
    }
    autoscalers = sources.history.autoscalers(time)
    if sources.present:
        templates |= sources.present.templates(workloads)
        autoscalers |= sources.present.autoscalers()
    return advise(needs, templates, autoscalers, Counter(pod.workload for pod in pods))


def _last_seen(scan: Fleet) -> float:
    """A step short of it, as a rate outlasts its last sample."""
    last = max(int(node.seen.nonzero()[0][-1]) for node in scan.nodes.values() if node.seen.any())
    return scan.grid.time(last if last == scan.grid.points - 1 else max(0, last - 1))


def _limits_of(episodes: Sequence[Episode], examined: Sequence[Examined]) -> Iterator[str]:
    parts = [part for each in examined for part in each.parts]
    if cut := sum(not (each.start_seen and each.end_seen) for each in episodes):
        yield f"The start or the end of {plural(cut, 'episode')} was not seen, so it may be longer."
    if len(examined) < len(episodes):
        yield f"Pods were read for only the worst {len(examined)} episodes. Shorten the period for the rest."
    if empty := sum(not each.parts for each in examined):
        yield f"There are no readings of pods for {plural(empty, 'episode')}, so nobody is named for those."
    if unknown := len({part.pod.full_name for part in parts if not part.pod.described}):
        yield (
            f"kube-state-metrics says nothing of {plural(unknown, 'pod')}. Their workloads are guessed "
            "from their names, and a rise in use marks a cause. Without requests, no change or move can be "
            "worked out."
        )
    if any(part.waiting is None for part in parts):
        yield (
            "Where pods have no measure of waiting, who suffered is inferred from their share of the CPUs "
            "and from a drop in their use."
        )
    if any(part.evidence or part.cause for part in parts if not part.pod.containers[0].name):
        yield "Some pods were measured only as a whole, so there is no patch for their containers."
    if any(each.replay for each in examined):
        yield CANNOT_TELL
