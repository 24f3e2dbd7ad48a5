"""Which pods to move: the fewest that end the overload or, failing that, those that starve."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from extender.policy.diagnose.shares import Share
from extender.policy.eviction.plans import Aim
from extender.policy.units import ROUNDING

# Whether a pod has somewhere to go once those before it have gone.
CanMove = Callable[[Share, Sequence[Share]], bool]


class Left(NamedTuple):
    """An excess of demand, if the pods that stay need as little as they may, the likeliest, or the most."""

    low: float
    cpus: float
    high: float


class Excess(NamedTuple):
    """The demand that must leave a pool."""

    least: float  # to end its overload
    ample: float  # to leave it some room as well
    staying: Sequence[Share]

    def after(self, moves: Sequence[Share]) -> Left:
        """Only a cause is feared to take all that the others leave."""
        gone = {each.pod.uid for each in moves}
        rest = [each for each in self.staying if each.pod.uid not in gone]
        cpus = self.least - sum(each.demand.cpus for each in moves) - ROUNDING
        return Left(
            cpus - sum(each.demand.cpus - each.demand.low for each in rest),
            cpus,
            cpus + sum(each.demand.high - each.demand.cpus for each in rest if each.cause),
        )

    def to_cover(self, moves: Sequence[Share]) -> float:
        """A pod that is moved for the sake of others must not just feed a cause whose demand is in doubt."""
        left = self.after(moves)
        return left.cpus if all(each.cause and each.starved for each in moves) else left.high


class Choice(NamedTuple):
    aim: Aim
    moves: Sequence[Share]  # in order; a rescue takes the first that can move


def relief(eligible: Sequence[Share], excess: Excess, can_move: CanMove) -> list[Share]:
    """`eligible`: the pods that nothing protects, in the order that breaks ties."""
    causes = [each for each in eligible if each.cause]
    # A pod that is no cause moves only when somebody starves.
    widened = len(causes) < len(eligible) and any(
        each.starved or each.usage is None for each in excess.staying
    )
    for group in (causes, eligible) if widened else (causes,):
        for pods in _by_rising_priority(group):
            if moves := _fewest(pods, excess, can_move):
                return moves
    return []


def rescue(eligible: Sequence[Share]) -> list[Share]:
    """Where a report has no usage, a pod beyond its request on a Hard pool is taken to starve."""
    starved = [each for each in eligible if each.starved or each.usage is None]
    return sorted(most_harmed_first(starved), key=lambda each: each.cause)


def most_harmed_first(shares: Sequence[Share]) -> list[Share]:
    """Those that are not Ready, and then by the share of their need that they get."""

    def harm(share: Share) -> tuple[bool, float]:
        return share.pod.ready_since is not None, round(share.taken / max(share.demand.cpus, ROUNDING), 2)

    return sorted(shares, key=harm)


def _by_rising_priority(shares: Sequence[Share]) -> Iterator[list[Share]]:
    """A pod is moved only if those of lower priority are not enough."""
    for priority in sorted({each.pod.priority for each in shares}):
        yield [each for each in shares if each.pod.priority <= priority]


def _fewest(shares: Sequence[Share], excess: Excess, can_move: CanMove) -> list[Share]:
    """Empty if those that can move are not enough."""
    left, moves = list(shares), list[Share]()
    while left and _may_suffice([*moves, *left], excess):
        # The smallest that is enough even at its low end, which is the easiest to place, or else the largest.
        wanted = excess.after(moves).cpus + excess.ample - excess.least
        enough = (each for each in sorted(left, key=_size) if each.demand.low >= wanted)
        share = next((each for each in enough if excess.to_cover([*moves, each]) <= 0), max(left, key=_size))
        left.remove(share)
        if can_move(share, moves):
            moves.append(share)
            if excess.to_cover(moves) <= 0:
                return moves
    return []


def _size(share: Share) -> float:
    return share.demand.cpus


def _may_suffice(shares: Sequence[Share], excess: Excess) -> bool:
    """It spares the costly search for destinations."""
    starved_causes = [each for each in shares if each.cause and each.starved]
    return min(excess.to_cover(shares), excess.to_cover(starved_causes)) <= 0
