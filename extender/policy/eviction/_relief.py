"""Which pods to move: the fewest that end the overload or, failing that, those that starve."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from extender.policy.diagnose.shares import Share
from extender.policy.eviction.plans import Aim

# Whether a pod has somewhere to go once those before it have gone.
CanMove = Callable[[Share, Sequence[Share]], bool]

# Sums of decimal fractions must not miss an excess that they meet exactly.
_ROUNDING = 1e-9


class Excess(NamedTuple):
    """The demand that must leave a pool."""

    least: float  # to end its overload
    ample: float  # to leave it some room as well


class Choice(NamedTuple):
    aim: Aim
    moves: Sequence[Share]  # in order; a rescue takes the first that can move


def choose(staying: Sequence[Share], eligible: Sequence[Share], excess: Excess, can_move: CanMove) -> Choice:
    """`eligible`: those of `staying` that nothing protects, in the order that breaks ties."""
    greedy = [each for each in staying if each.cause and each.doubtful]
    causes = [each for each in eligible if each.cause]
    for group in (causes, eligible) if len(causes) < len(eligible) else (causes,):
        for pods in _by_rising_priority(group):
            if moves := _fewest(pods, excess, greedy, can_move):
                return Choice(Aim.RELIEF, moves)
    # Where a report has no usage, a pod beyond its request on a Hard pool is taken to starve.
    starved = [each for each in eligible if each.starved or each.usage is None]
    return Choice(Aim.RESCUE, sorted(starved, key=lambda each: each.cause))


def _by_rising_priority(shares: Sequence[Share]) -> Iterator[list[Share]]:
    """A pod is moved only if those of lower priority are not enough."""
    for priority in sorted({each.pod.priority for each in shares}):
        yield [each for each in shares if each.pod.priority <= priority]


def _fewest(
    shares: Sequence[Share], excess: Excess, greedy: Sequence[Share], can_move: CanMove
) -> list[Share]:
    """Empty if those that can move are not enough."""
    left, moves = list(shares), list[Share]()
    while left and _may_suffice([*moves, *left], excess, greedy):
        # The smallest that is enough, which is the easiest to place, or else the largest.
        wanted = excess.ample - _ROUNDING
        enough = [each for each in left if _freed([*moves, each], greedy) - _doubt(each) >= wanted]
        share = (min if enough else max)(enough or left, key=lambda each: each.demand.cpus)
        left.remove(share)
        if can_move(share, moves):
            moves.append(share)
            if _freed(moves, greedy) >= excess.least - _ROUNDING:
                return moves
    return []


def _doubt(share: Share) -> float:
    """A pod that barely starves needs little more than it gets, and moving it would take a second move."""
    return share.demand.cpus - share.taken if share.doubtful else 0.0


def _may_suffice(shares: Sequence[Share], excess: Excess, greedy: Sequence[Share]) -> bool:
    """It spares the costly search for destinations."""
    starved_causes = [each for each in shares if each.cause and each.starved]
    return max(_freed(shares, greedy), _freed(starved_causes, greedy)) >= excess.least - _ROUNDING


def _freed(moves: Sequence[Share], greedy: Sequence[Share]) -> float:
    """A pod that is moved for the sake of others must not just feed a cause whose demand is in doubt."""
    freed = sum(each.demand.cpus for each in moves)
    if all(each.cause and each.starved for each in moves):
        return freed
    gone = {each.pod.uid for each in moves}
    return freed - sum(each.ceiling - each.demand.cpus for each in greedy if each.pod.uid not in gone)
