"""The ranking, in words and as a table."""

from collections import Counter
from collections.abc import Iterator

from rich.console import RenderableType

from extender.commands.explain.placement import PASSED, Estimate, Placement, Ranked
from extender.policy.placement.admission import Verdict
from extender.policy.placement.filtering import Outcome
from extender.policy.placement.scope import IGNORE_ANNOTATION, Exemption
from extender.runtime.terminal import NOTHING, Cell, Column, Terminal, counted, number, text

_COSTS = {
    "evicted pod": "the demand of the evicted pod that it replaces",
    "siblings": "the mean of {siblings} of its workload",
    "starting siblings": "the mean of {siblings} of its workload while they start",
    "starved siblings": "the estimated demand of {siblings} of its workload, all of which starve",
    "earlier pods": "what its workload's earlier pods took",
    "request": "its CPU request, as no sibling's demand has been learned",
    "default": "placement.defaultCost, as it has no CPU request and no measured sibling",
    "limit": "its CPU limit, which caps the estimate",
}
_OUTCOMES: dict[str, str] = {
    Outcome.SHORTLISTED: "the cluster is large, so only the best of each zone pass",
    Outcome.LEAST_BAD: "every node is refused, so the least bad pass",
    Outcome.REJECTED: "every node is refused, so the pod waits",
    Exemption.OPTED_OUT: f"the pod opts out with {IGNORE_ANNOTATION}",
    Exemption.OUT_OF_SCOPE: "its namespace or scheduler is outside placement's scope",
    Exemption.UNJUDGED_POOL: "its pool is not judged",
    Exemption.PINNED: "it can run on only one node, so none is refused",
    Exemption.CRITICAL: "it is system-critical, so no node is refused",
}
_REFUSALS = {verdict.reason: verdict.text.removeprefix("node(s) ") for verdict in Verdict}
_COLUMNS = (
    Column("#", right=True, spare=3),
    Column("NODE"),
    Column("SCORE", right=True),
    Column("DEMAND", right=True, spare=5),
    Column("PENDING", right=True, spare=6),
    Column("WITH POD", right=True, spare=2),
    Column("ADMITS", right=True, spare=4),
    Column("PRESSURE", right=True, spare=1),
    Column("ORDER", right=True, spare=7),
    Column("FILTER"),
    Column("RAW", sinks=True),
)
_LEGEND = (
    "PENDING: pods placed but not yet measured. "
    "RAW: the sum that SCORE is scaled from; `scheduler` cancels "
    "an advantage that would overrule the scheduler for no real reason. "
    "ORDER: the points by which a node should trail once the scheduler has added its own."
)


def cost_in_words(cost: Estimate) -> str:
    origin = _COSTS.get(cost.source, cost.source).format(siblings=counted(cost.siblings, "measured pod"))
    return f"{number(cost.load, '.2f')}, {origin}"


def standing_in_words(placement: Placement, node: str) -> str:
    if node in placement.not_offered:
        return f"not offered by the scheduler ({placement.not_offered[node]})"
    own = next(each for each in placement.ranking if each.node == node)
    if own.verdict != PASSED:
        return f"refused: the node {_REFUSALS.get(own.verdict, 'missed the shortlist')}"
    passing = sum(each.verdict == PASSED for each in placement.ranking)
    rank = f"ranks {own.rank} of {passing}, with a score of {own.score}" if own.rank else "is not scored"
    return f"passes and {rank}" + ("" if own.known else "; unknown, so it counts as an average node")


def filter_facts(placement: Placement, serving: bool) -> Iterator[tuple[str, Cell]]:
    passing = sum(each.verdict == PASSED for each in placement.ranking)
    cause = _OUTCOMES.get(placement.outcome)
    yield (
        "Filter",
        f"passes {passing} of {counted(len(placement.ranking), 'node')}{f': {cause}' if cause else ''}",
    )
    if placement.not_offered:
        tally = Counter(placement.not_offered.values())
        yield "Not offered", ", ".join(f"{count} {cause}" for cause, count in tally.items())
    if placement.pick:
        yield "Pick", text(placement.pick, "bold green")
    elif passing:
        yield "Pick", "none: every node scores alike, and the scheduler decides"
    if not serving:
        yield "Note", text("no serve is running, so none of this reaches a scheduler", "yellow")
    elif placement.shadow:
        yield "Note", text("placement.shadow is on, so none of this reaches the scheduler", "yellow")


def draw_ranking(
    terminal: Terminal, placement: Placement, own: str | None, limit: int
) -> Iterator[RenderableType]:
    """The best `limit` nodes, and `own` wherever it stands."""
    shown = [each for at, each in enumerate(placement.ranking) if not limit or at < limit or each.node == own]
    if not shown:
        return
    yield ""
    yield terminal.table(_COLUMNS, (_row(each, each.node == own) for each in shown))
    if hidden := len(placement.ranking) - len(shown):
        yield text(f"And {hidden} more; --limit 0 shows all.", "dim")
    yield text(_LEGEND, "dim")


def _row(ranked: Ranked, own: bool) -> list[Cell]:
    passed = ranked.verdict == PASSED
    verdict = ranked.verdict if ranked.known or not passed else f"{PASSED}, unknown"
    return [
        str(ranked.rank or NOTHING),
        text(ranked.node, "bold" if own else ""),
        text(number(ranked.score, "d"), "bold"),
        *(
            number(each, ".2f")
            for each in (ranked.demand, ranked.pending, ranked.projected, ranked.admit_bound)
        ),
        *(number(each, ".2f") for each in (ranked.pressure, ranked.order)),
        text(verdict, "red" if not passed else "green" if ranked.known else "dim"),
        _sum_in_words(ranked),
    ]


def _sum_in_words(ranked: Ranked) -> str:
    if not ranked.terms:
        return NOTHING
    terms = " + ".join(f"{points} {name}" for name, points in ranked.terms.items() if points)
    return f"{ranked.raw} = {terms.replace('+ -', '- ')}"
