"""An assessment from start to end: find the episodes first, and read pods only for those."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from extender.adapters.history.store import History
from extender.commands.assess.advising import CurrentWorkloads, Part
from extender.commands.assess.examining import Examiner
from extender.commands.assess.reads import OptionalReads, Sources
from extender.commands.assess.records import (
    Analysis,
    Assessment,
    Examined,
    episode_record,
    need_of_main_cause,
)
from extender.commands.assess.team import Team
from extender.policy.assess.bursts import bursting_nodes, uncounted, worth_sampling
from extender.policy.assess.comparison import compare, headline
from extender.policy.assess.episodes import (
    FINE_STEP,
    SCAN_STEP,
    Episode,
    busy_spans,
    completed,
    find_episodes,
    room_during,
    severity,
)
from extender.policy.assess.gaps import blind_spots, coverage_of
from extender.policy.assess.held import TimeAtLimit, held_workloads, times_at_limit
from extender.policy.assess.ranking import RankedWorkload, rank_causes, rank_sufferers
from extender.policy.assess.recommendations import recommend_limits, worth_advising
from extender.policy.assess.replay import CANNOT_TELL
from extender.policy.assess.series import Grid, NodeHistories, moment, seen_and_listed
from extender.policy.assess.verdict import verdict_on
from extender.policy.config import Config
from extender.policy.words import plural, some

MOST_EXAMINED = 100

_Cases = Sequence[tuple[Episode, Examined]]


class Question(NamedTuple):
    start: float
    end: float
    split: float | None
    config: Config
    namespaces: Sequence[str] = ()


def analyse(question: Question, sources: Sources, progress: Callable[[str], None]) -> Analysis:
    history, split = sources.history, question.split
    reads = OptionalReads(sources.notes)
    team = Team(question.namespaces)
    scan, fine = _read_nodes(question, history)
    episodes, last_seen = find_episodes(fine), _last_seen(scan)
    examiner = Examiner(history, reads, scan, fine, question.config)
    workloads = CurrentWorkloads(sources, reads, last_seen)

    # Both are keyed by the episode's position. `whole` has every pod, and `examined` only the team's.
    whole, since = {}, split or 0.0
    worst = sorted(range(len(episodes)), key=lambda at: (episodes[at].end <= since, -severity(episodes[at])))
    for number, at in enumerate(sorted(worst[:MOST_EXAMINED]), 1):
        progress(f"Reading the pods of episode {number} of {min(len(worst), MOST_EXAMINED)}")
        whole[at] = examiner.examine(episodes[at], workloads.autoscalers or {})
    examined = {at: team.share_of(whole[at]) for at in whole}
    all_cases = [(episodes[at], examined[at]) for at in examined]
    # What had stopped by the split calls for nothing.
    cases = [(episode, case) for episode, case in all_cases if episode.end > since]
    grid = scan.grid.part(scan.grid.position(since), scan.grid.points)
    held = [found for found in _held(history, reads, grid, cases) if team.owns(found.workload)]
    causes, sufferers = _causes(cases), rank_sufferers([case.roles for _, case in cases])

    progress("Working out what to change")
    parts = _parts_by_workload(
        episodes, {at: whole[at] for at in whole if episodes[at].end > since}, (*causes, *sufferers)
    )
    advice = workloads.advice(parts, list(recommend_limits(held)))

    rooms = []
    for at, episode in enumerate(episodes):
        facts = examiner.facts_at(whole[at].at if at in whole else last_seen)
        room = room_during(episode, scan, facts or {})
        rooms.append(room._replace(needed=need_of_main_cause(whole[at])) if at in whole else room)
    records = [episode_record(episodes[at], room, examined.get(at)) for at, room in enumerate(rooms)]
    coverage, bursting = coverage_of(scan, history.incomplete), bursting_nodes(fine, episodes)
    harmless = len(whole) == len(episodes) and _is_harmless(list(whole.values()))
    verdict = verdict_on(episodes, rooms, coverage, _main_cause(all_cases, team), bursting, harmless)
    summary = verdict.summary
    comparison = None if split is None else compare(scan, episodes, split, bool(bursting), history.incomplete)
    if comparison and episodes:
        summary = headline(comparison, episodes, _main_cause(cases, team))
    elif comparison:
        summary += f" {comparison.summary}"
    later = {at: record for at, record in enumerate(records) if episodes[at].end > since}
    if team.namespaces and later:
        seen = [whole[at] for at in later if at in whole]
        summary = f"{team.part_in(list(later.values()), seen, split)} In the whole cluster: {summary}"
    all_read = all(at in whole and whole[at].is_whole for at in later)
    former = {cause.workload for cause in _causes(all_cases)} - {cause.workload for cause in causes}

    assessment = Assessment(
        verdict=replace(verdict, summary=summary),
        source=sources.name,
        cluster=sources.cluster,
        since=moment(question.start),
        until=moment(question.end),
        episodes=records,
        causes=causes,
        sufferers=sufferers,
        held_at_limit=held_workloads(held),
        changes=advice.changes,
        no_changes=advice.no_changes,
        comparison=comparison,
        former_causes=sorted(former) if all_read and comparison and comparison.outcome != "unknown" else [],
        coverage=coverage,
        not_seen=[
            *blind_spots(coverage, scan),
            *uncounted(scan, bursting),
            *dict.fromkeys(sources.notes),
            *history.failed_queries(),
            *_caveats(episodes, list(whole.values())),
            *_unmatched(team, list(whole.values()), held),
        ],
        remarks=[*_remarks_on_outside(cases), *advice.remarks],
        namespaces=list(team.namespaces),
    )
    return Analysis(assessment, scan, fine, examined)


def _read_nodes(question: Question, history: History) -> tuple[NodeHistories, NodeHistories]:
    """Scans all nodes in long steps, and then reads the busy ones minute by minute."""
    scan = history.scan(Grid.within(question.start + SCAN_STEP, question.end, SCAN_STEP, SCAN_STEP))
    spans = busy_spans(scan)
    for name, span in worth_sampling(scan).items():
        spans.setdefault(name, []).append(span)
    fine = history.read_closely(
        Grid.within(question.start + FINE_STEP, question.end, FINE_STEP, history.window), spans
    )
    return scan, completed(fine, scan)


def _held(history: History, reads: OptionalReads, grid: Grid, cases: _Cases) -> list[TimeAtLimit]:
    """Finds the containers held at their limits. Episodes add short times that the scan's steps miss."""
    found = list(times_at_limit(reads.read("Throttling", lambda: history.throttled_pods(grid)) or (), grid))
    known = {at_limit[:3] for at_limit in found}
    for _, examined in cases:
        more = times_at_limit(
            (role.pod for role in examined.roles if role.held), examined.grid, examined.grid.step
        )
        found += [at_limit for at_limit in more if at_limit[:3] not in known]
    return found


def _causes(cases: _Cases) -> list[RankedWorkload]:
    outside = [(examined.outside, episode.seconds) for episode, examined in cases if examined.outside]
    return rank_causes([examined.roles for _, examined in cases], outside)


def _main_cause(cases: _Cases, team: Team) -> str | None:
    """Names none for a team, whose worst workload may not be the main cause."""
    return None if team.namespaces else next((cause.workload for cause in _causes(cases)), None)


def _is_harmless(examined: Sequence[Examined]) -> bool:
    """Whether nobody starved but the causes, and those are all of one workload."""
    starved = [role for case in examined for role in case.roles if role.evidence]
    alone = len({role.pod.workload for role in starved}) <= 1 and all(role.cause for role in starved)
    return alone and all(case.is_whole for case in examined)


def _parts_by_workload(
    episodes: Sequence[Episode], examined: Mapping[int, Examined], ranking: Sequence[RankedWorkload]
) -> dict[str, list[Part]]:
    """Follows `ranking`, but leaves out the victims of processes outside pods, whom no request would help."""
    parts: dict[str, list[Part]] = {ranked.workload: [] for ranked in ranking}
    for at, case in examined.items():
        for role in worth_advising([role for role in case.roles if role.cause or not case.outside]):
            if role.pod.workload in parts:
                parts[role.pod.workload].append(Part(episodes[at], role, case.need_of(role)))
    return {workload: own for workload, own in parts.items() if own}


def _remarks_on_outside(cases: _Cases) -> Iterator[str]:
    if found := [(examined.outside, episode.node) for episode, examined in cases if examined.outside]:
        yield (
            f"On {some(sorted({node for _, node in found}))}, up to {max(found)[0]:.2f} CPUs went to "
            "processes outside pods. No pod's request wins those back, so none is suggested. Find them on "
            "the node, and limit them or reserve their CPUs in the kubelet's systemReserved."
        )


def _unmatched(team: Team, examined: Sequence[Examined], held: Sequence[TimeAtLimit]) -> Iterator[str]:
    """Names the namespaces that matched no pod, so that a mistyped one does not read as a clean record."""
    seen = {
        *(role.pod.workload for case in examined for role in case.roles),
        *(at_limit.workload for at_limit in held),
    }
    if unused := [namespace for namespace in team.namespaces if not any(map(Team([namespace]).owns, seen))]:
        yield f"No pod on a contended node, or at its limit, was seen in the namespace {some(unused)}."


def _last_seen(scan: NodeHistories) -> float:
    """Returns the time of the last reading, a step early if readings stop, as a rate outlasts its samples."""
    last = int(seen_and_listed(scan)[0].nonzero()[0][-1])
    return scan.grid.time(last if last == scan.grid.points - 1 else max(0, last - 1))


def _caveats(episodes: Sequence[Episode], examined: Sequence[Examined]) -> Iterator[str]:
    roles = [role for case in examined for role in case.roles]
    if cut := sum(not (episode.start_seen and episode.end_seen) for episode in episodes):
        yield f"The start or the end of {plural(cut, 'episode')} was not seen, so it may be longer."
    if len(examined) < len(episodes):
        yield f"Pods were read for only the worst {len(examined)} episodes. Shorten the period for the rest."
    if empty := sum(not case.roles for case in examined):
        yield f"There are no readings of pods for {plural(empty, 'episode')}, so nobody is named for those."
    if unknown := len({role.pod.full_name for role in roles if not role.pod.described}):
        yield (
            f"kube-state-metrics says nothing of {plural(unknown, 'pod')}. Their workloads are guessed "
            "from their names, and a rise in use marks a cause. Without requests, no change or move can be "
            "worked out."
        )
    if any(role.waiting is None for role in roles):
        yield (
            "Where pods have no measure of waiting, who suffered is inferred from their share of the CPUs "
            "and from a drop in their use."
        )
    if any(role.evidence or role.cause for role in roles if not role.pod.containers[0].name):
        yield "Some pods were measured only as a whole, so there is no patch for their containers."
    if any(case.replay for case in examined):
        yield CANNOT_TELL
