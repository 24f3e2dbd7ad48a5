"""Which pods to move, for each kind of plan: the causes, their neighbours, or the pods that starve."""

from collections.abc import Callable, Iterator, Sequence

from extender.policy.diagnose.diagnosis import Finding
from extender.policy.relief.hot_pool import Excess
from extender.policy.units import ROUNDING

# Whether a pod has somewhere to go, once the pods before it have gone.
CanMove = Callable[[Finding, Sequence[Finding]], bool]


def for_relief(eligible: Sequence[Finding], excess: Excess, can_move: CanMove) -> list[Finding]:
    """Returns the fewest pods that cover the excess, or none. The order of `eligible` breaks ties."""
    causes = [finding for finding in eligible if finding.cause]
    # A pod that is no cause moves only when somebody starves.
    anyone_starves = any(map(_may_starve, excess.staying))
    groups = [causes, eligible] if anyone_starves and len(causes) < len(eligible) else [causes]
    for group in groups:
        for pods in _by_rising_priority(group):
            if chosen := _fewest(pods, excess, can_move):
                return chosen
    return []


def for_room(neighbours: Sequence[Finding], excess: Excess, can_move: CanMove) -> list[Finding]:
    """Returns the fewest pods that leave a starving cause ample room, or else all that can move."""
    chosen: list[Finding] = []
    for pods in _by_rising_priority(neighbours):
        left, chosen = list(pods), []
        while left and (wanted := excess.ample - total_demand(chosen)) > 0:
            enough = [finding for finding in left if finding.demand.low >= wanted]
            finding = min(enough, key=_demand) if enough else max(left, key=_demand)
            left.remove(finding)
            if can_move(finding, chosen):
                chosen.append(finding)
        if total_demand(chosen) >= excess.ample:
            break
    return chosen


def total_demand(findings: Sequence[Finding]) -> float:
    return sum(map(_demand, findings))


def for_rescue(eligible: Sequence[Finding]) -> list[Finding]:
    """Returns the starved pods in the order in which to move them, victims before causes."""
    starved = most_harmed_first([finding for finding in eligible if _may_starve(finding)])
    return sorted(starved, key=lambda finding: finding.cause)


def most_harmed_first(findings: Sequence[Finding]) -> list[Finding]:
    """Puts those first that are not Ready, and then those that get the least of their need."""

    def comfort(finding: Finding) -> tuple[bool, float]:
        served = finding.taken / max(finding.demand.cpus, ROUNDING)
        return finding.pod.ready_since is not None, round(served, 2)

    return sorted(findings, key=comfort)


def _may_starve(finding: Finding) -> bool:
    """A report without usage cannot show who starves."""
    return finding.starved or finding.usage is None


def _by_rising_priority(findings: Sequence[Finding]) -> Iterator[list[Finding]]:
    """A pod is moved only if those of lower priority are not enough."""
    for priority in sorted({finding.pod.spec.priority for finding in findings}):
        yield [finding for finding in findings if finding.pod.spec.priority <= priority]


def _fewest(findings: Sequence[Finding], excess: Excess, can_move: CanMove) -> list[Finding]:
    """Returns none if those that can move are not enough."""
    left, chosen = list(findings), list[Finding]()
    while left and _may_suffice([*chosen, *left], excess):
        finding = _best_next(left, chosen, excess)
        left.remove(finding)
        if can_move(finding, chosen):
            chosen.append(finding)
            if excess.is_covered_by(chosen):
                return chosen
    return []


def _best_next(left: Sequence[Finding], chosen: Sequence[Finding], excess: Excess) -> Finding:
    """Returns the smallest pod that is surely enough, as it is the easiest to place, or else the largest."""
    wanted = excess.after(chosen).cpus + excess.ample - excess.least
    for finding in sorted(left, key=_demand):
        if finding.demand.low >= wanted and excess.is_covered_by([*chosen, finding]):
            return finding
    return max(left, key=_demand)


def _demand(finding: Finding) -> float:
    return finding.demand.cpus


def _may_suffice(findings: Sequence[Finding], excess: Excess) -> bool:
    """This spares the costly search for destinations."""
    starved_causes = [finding for finding in findings if finding.cause and finding.starved]
    return excess.is_covered_by(findings) or excess.is_covered_by(starved_causes)
