"""The three verbs, with the bookkeeping that keeps a burst of pods from herding onto one node."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from extender.policy.cluster.pod import Pod
from extender.policy.placement.admission import Admission
from extender.policy.placement.board import LoadBoard
from extender.policy.placement.filtering import Filtering, Outcome, filter_nodes, preemptable_nodes
from extender.policy.placement.scope import exemption
from extender.policy.placement.scoring import Ranking

V = TypeVar("V")

# One pod that can go somewhere is enough to wake them all, so a sample of the waiting will do.
_MOST_REMEMBERED = 256
# From this many nodes on, the scheduler may have offered only a sample of those that fit.
_SMALLEST_SAMPLE = 100
# The scheduler retries every waiting pod within five minutes, which renews its entry.
_WAITING_EXPIRES = 360.0


class _Waiting(NamedTuple):
    pod: Pod
    names: Sequence[str]
    since: float


class Placer:
    """In shadow mode the answers are what would have been done, and nothing is charged for them."""

    def __init__(self, board: LoadBoard) -> None:
        self.board = board
        self.waiting: dict[str, _Waiting] = {}  # pods that we left with no node, by UID
        self._cleared: dict[str, list[str]] = {}  # where each pod was allowed to preempt, by UID

    def filter(self, pod: Pod, names: Sequence[str], now: float) -> Filtering:
        self.board.release(pod.uid)  # it is back, so its last placement came to nothing
        filtering = filter_nodes(self.board, pod, names, now, self._cleared.get(pod.uid, ()))
        self.waiting.pop(pod.uid, None)
        if filtering.outcome == Outcome.REJECTED and not self.board.config.placement.shadow:
            _remember(self.waiting, pod.uid, _Waiting(pod, names, now))
        elif len(filtering.passed) == 1:  # prioritize will not be called
            self._charge(pod, names[filtering.passed[0]], now)
        return filtering

    def prioritize(self, pod: Pod, names: Sequence[str], now: float) -> Ranking | None:
        """None when we have no opinion."""
        self.board.release(pod.uid)
        exempt = exemption(pod, self.board.config)
        if not names or (exempt and not exempt.scored):
            return None
        ranking = Ranking(Admission(self.board, pod, names, now))
        ranking.scores  # noqa: B018 - computed now, where the caller can still let the pod through on a fault
        self._charge(pod, names[ranking.pick], now)
        return ranking

    def preempt(self, pod: Pod, victims: Mapping[str, Iterable[str]], now: float) -> Filtering:
        self.board.release(pod.uid)
        filtering, names = preemptable_nodes(self.board, pod, victims, now), list(victims)
        _remember(self._cleared, pod.uid, [names[index] for index in filtering.passed])
        return filtering

    def room_for(self, uid: str, now: float) -> str | None:
        """A node that a waiting pod could go to by now."""
        if (waiting := self.waiting.get(uid)) is None:
            return None
        if now - waiting.since > _WAITING_EXPIRES:
            del self.waiting[uid]
            return None
        if len(waiting.names) >= _SMALLEST_SAMPLE:
            names = list(self.board.nodes)
        else:
            names = [name for name in waiting.names if name in self.board.nodes]
        passed = filter_nodes(self.board, waiting.pod, names, now).passed
        if passed or (names and self.board.config.placement.shadow):
            return names[passed[0] if passed else 0]
        return None

    def forget_woken(self, woken: Mapping[str, _Waiting]) -> None:
        """A pod that has been refused again since then still waits."""
        for uid, entry in woken.items():
            if self.waiting.get(uid) is entry:
                del self.waiting[uid]

    def _charge(self, pod: Pod, node: str, now: float) -> None:
        if pod.uid and not self.board.config.placement.shadow:
            self.board.charge(pod, node, now)


def _remember(entries: dict[str, V], uid: str, value: V) -> None:
    entries[uid] = value
    if len(entries) > _MOST_REMEMBERED:
        del entries[next(iter(entries))]
