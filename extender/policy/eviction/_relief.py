"""Which pods to move: the fewest that end the overload or, failing that, those that starve."""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from extender.policy._resolved.shares import Share

# Whether a pod has somewhere to go once those before it have gone.
CanMove = Callable[[Share, Sequence[Share]], bool]

# Sums of decimal fractions must not miss an excess that they meet exactly.
_ROUNDING = 1e-9


class Aim(StrEnum):
    RELIEF = "relief"
    RESCUE = "rescue"
    HIGHEST_LOAD = "highest-load"


class Excess(NamedTuple):
    """The demand that must leave a pool."""

    least: float  # to end its overload
    ample: float  # to leave it some room as well


class Choice(NamedTuple):
    aim: Aim
    moves: Sequence[Share]  # in order; a rescue takes the first that can move


def choose(staying: Sequence[Share], eligible: Sequence[Share], excess: Excess, can_move: CanMove) -> Choice:
    """`eligible`: those of `staying` that nothing protects, in the order that breaks ties."""
    for pods in _by_rising_priority([each for each in eligible if each.cause]):
        if moves := _fewest(pods, excess, can_move):
            return Choice(Aim.RELIEF, moves)
    # A cause that stays, and whose demand is in doubt, may take all that the others leave.
    movable = {each.pod.uid for each in eligible if each.cause and can_move(each, ())}
    appetite = sum(
        each.ceiling - each.demand.cpus
        for each in staying
        if each.cause and each.doubtful and each.pod.uid not in movable
    )
    if not all(each.cause for each in eligible):
        for pods in _by_rising_priority(eligible):
            if moves := _fewest(pods, Excess(excess.least + appetite, excess.ample + appetite), can_move):
                return Choice(Aim.RELIEF, moves)
    # Where a report has no usage, a pod beyond its request on a Hard pool is taken to starve.
    starved = [each for each in eligible if each.starved or each.usage is None]
    return Choice(Aim.RESCUE, sorted(starved, key=lambda each: each.cause))


def _by_rising_priority(shares: Sequence[Share]) -> Iterator[list[Share]]:
    """A pod is moved only if those of lower priority are not enough."""
    for priority in sorted({each.pod.priority for each in shares}):
        yield [each for each in shares if each.pod.priority <= priority]


def _fewest(shares: Sequence[Share], excess: Excess, can_move: CanMove) -> list[Share]:
    """Empty if those that can move are not enough."""
    left, moves = list(shares), list[Share]()
    least, ample = excess
    while left and sum(each.demand.cpus for each in left) >= least - _ROUNDING:
        share = _best_match(left, ample)
        left.remove(share)
        if can_move(share, moves):
            moves.append(share)
            least, ample = least - share.demand.cpus, ample - share.demand.cpus
            if least <= _ROUNDING:
                return moves
    return []


def _best_match(shares: Sequence[Share], wanted: float) -> Share:
    """The smallest that is enough, which is the easiest to place, or else the largest."""
    enough = [each for each in shares if each.demand.cpus >= wanted - _ROUNDING]
    return (min if enough else max)(enough or shares, key=lambda each: each.demand.cpus)
