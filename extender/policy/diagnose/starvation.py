"""Who goes short in a contended pool."""

from collections.abc import Sequence
from enum import StrEnum

from extender.policy.diagnose.consumption import ABOUT, Consumption

# As a request. On cgroup v2 any smaller one weighs as much, and on v1 it weighs less.
_LEAST_WEIGHT = 0.026
# The kernel serves light pods beyond their share, so this much of the pods' use must show what a share is.
_SETS_THE_SHARE = 0.1
# In threads that wait for each CPU in use: enough to be felt, and a queue that has built up.
_STARVED_WAITING, _BACKLOG = 0.2, 10.0
# While more CPU than this idles, nobody is held to a share.
_EXHAUSTED = 0.98


class Sign(StrEnum):
    """What shows that a pod starves."""

    WAITING = "waiting"
    EARLIER_USE = "earlier-use"
    SIBLINGS = "siblings"
    FAIR_SHARE = "fair-share"


class Sharing:
    """Full CPUs are shared by request: every pod that wants more gets the same multiple of its own."""

    def __init__(self, pods: Sequence[Consumption], size: float, usage: float) -> None:
        self._exhausted = usage >= _EXHAUSTED * size
        self._setter = _share_setter(pods)
        self._multiple = _multiple(self._setter)

    def is_short(self, pod: Consumption) -> bool:
        """Whether it would use more on a node with room, if only a little."""
        if pod.held or pod.ceiling <= pod.usage:
            return False
        if pod.waiting is None:
            return self._inferred(pod) is not None
        # Within its request a pod waits only for its turn, unless CPU is lost outside pods.
        denied = pod.usage >= ABOUT * pod.request * min(1.0, self._multiple)
        return pod.waiting > 0 and (denied or pod.waiting >= _BACKLOG * max(pod.usage, 1.0))

    def starves(self, pod: Consumption) -> Sign | None:
        room = pod.ceiling - pod.usage
        felt = _STARVED_WAITING * max(pod.usage, min(1.0, pod.limit))
        if not self.is_short(pod) or min(room, pod.waiting or room) < felt:
            return None
        return self._inferred(pod) if pod.waiting is None else Sign.WAITING

    def _inferred(self, pod: Consumption) -> Sign | None:
        """Without a measure of waiting. A pod that takes far less than its share is denied nothing."""
        multiple = _multiple(pod)
        near_its_share = multiple >= max(self._multiple / 2, ABOUT * min(1.0, self._multiple))
        if pod.fell and (near_its_share or not pod.described):
            return Sign.SIBLINGS if pod.earlier is None else Sign.EARLIER_USE
        comparable = pod.described and (pod.request < _LEAST_WEIGHT) == (self._setter.request < _LEAST_WEIGHT)
        at_its_share = comparable and _alike(multiple, self._multiple)
        as_usual = pod.usual is not None and _alike(pod.usage, pod.usual)
        return Sign.FAIR_SHARE if self._exhausted and pod.usage and at_its_share and not as_usual else None


def _share_setter(pods: Sequence[Consumption]) -> Consumption:
    """The pod that gets the most for its request, the light ones aside."""
    left = _SETS_THE_SHARE * sum(each.usage for each in pods)
    for pod in sorted(pods, key=_multiple, reverse=True):
        left -= pod.usage
        if left <= 0:
            return pod
    return Consumption(0.0, 0.0)


def _multiple(pod: Consumption) -> float:
    return pod.usage / max(pod.request, _LEAST_WEIGHT)


def _alike(one: float, other: float) -> bool:
    return min(one, other) >= ABOUT * max(one, other)
