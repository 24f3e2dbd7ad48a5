"""Each pod's part in an episode: use beyond the request causes it, and waiting suffers from it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from extender.policy.arrays import Flags
from extender.policy.diagnose.demand import Consumption, estimate
from extender.policy.diagnose.shares import AT_FAIR_SHARE, MAIN_CAUSE
from extender.policy.history.episodes import Episode
from extender.policy.history.held import at_limit
from extender.policy.history.series import Fleet, Grid, PodHistory, mean, median
from extender.policy.measure.waiting import proven_waiting

_LEAD = 900.0  # of earlier use
_MOST_POINTS = 360
_LEAST_CAUSE = 0.02  # of the node's CPU time
_DROPPED = 0.85
_LEAST_DROP = 0.02  # in CPUs
_NOTICEABLE_WAITING = 0.2
_MOSTLY_WAITING = 0.5
_SERVED_BELOW = 0.9


class Part(NamedTuple):
    pod: PodHistory
    seconds: float  # that it ran within the episode
    usage: float
    by_container: Mapping[str, float]
    earlier: float | None
    siblings: float | None
    waiting: float | None
    held: bool
    cause: bool = False
    evidence: str = ""  # that it suffered; empty if it did not

    @property
    def overuse(self) -> float:
        """Where the request is unknown, the rise in its use is the best sign."""
        return max(0.0, self.usage - (self.pod.request if self.pod.described else self.earlier or 0.0))

    @property
    def usual(self) -> float | None:
        return self.siblings if self.earlier is None else self.earlier

    @property
    def dropped(self) -> bool:
        usual = self.usual or 0.0
        return self.usage < min(_DROPPED * usual, usual - _LEAST_DROP)

    @property
    def consumption(self) -> Consumption:
        """Without PSI, nothing bounds its waiting."""
        waiting = math.inf if self.waiting is None else proven_waiting(self.usage, self.waiting)
        return Consumption(self.usage + waiting, self.usage, self.pod.request, self.pod.limit)

    @property
    def demand(self) -> float:
        if not self.evidence:
            return self.usage
        # It is known to have gone short, and PSI's lower bound must not cap what it needs.
        taken = Consumption(math.inf, self.usage, min(self.pod.request, self.usage), self.pod.limit)
        return estimate(taken, self.earlier, self.siblings, 0.0).cpus

    @property
    def shortfall(self) -> float:
        """In CPUs."""
        return (self.demand if self.waiting is None else self.consumption.ceiling) - self.usage


def pod_grid(episode: Episode, fine: Grid) -> Grid:
    """The episode and the time before it, in a bounded number of points."""
    step = fine.step * math.ceil(episode.seconds / fine.step / _MOST_POINTS)
    return Grid.within(episode.start - max(_LEAD, 3 * step), episode.end, step, fine.window)


def parts_in(
    episode: Episode, grid: Grid, pods: Sequence[PodHistory], sibling_use: Mapping[str, float]
) -> list[Part]:
    during, before = grid.times >= episode.start + grid.window, grid.times < episode.start
    has_psi = any((pod.waiting[during] > 0).any() for pod in pods)
    parts = [
        _measured(pod, episode, during, before, sibling_use.get(pod.workload), has_psi)
        for pod in pods
        if not np.isnan(pod.usage[during]).all()
    ]
    causing = _causing(parts, episode)
    parts = [each._replace(cause=each.pod.workload in causing and _may_cause(each)) for each in parts]
    fair = max((each.usage / each.pod.request for each in parts if each.pod.request), default=0.0)
    return [each._replace(evidence=_evidence(each, fair)) for each in parts]


def served_use(siblings: Sequence[PodHistory], fleet: Fleet, time: float) -> dict[str, float]:
    """The mean use of each workload's pods on nodes with room. A StatefulSet's shards differ."""
    at, uses = fleet.grid.position(time), defaultdict(list)
    for pod in siblings:
        node, usage = fleet.nodes.get(pod.node), mean(pod.usage)
        alike = pod.ready and pod.workload.split("/")[1] != "StatefulSet"
        if alike and node and node.fullness[at] < _SERVED_BELOW and usage is not None:
            uses[pod.workload].append(usage)
    return {workload: sum(each) / len(each) for workload, each in uses.items()}


def _measured(
    pod: PodHistory, episode: Episode, during: Flags, before: Flags, siblings: float | None, has_psi: bool
) -> Part:
    usage = pod.usage
    running = during & ~np.isnan(usage)
    by_container = {each.name: mean(each.usage[running]) or 0.0 for each in pod.containers}
    # Time at its own limit counts in a pod's PSI too.
    throttled = max(mean(each.throttled[running]) or 0.0 for each in pod.containers)
    waiting = max(0.0, (mean(pod.waiting[running]) or 0.0) - throttled)
    at_limits = sum(
        by_container[each.name] for each in pod.containers if at_limit(each)[running].mean() >= 0.5
    )
    total = float(usage[running].mean())
    return Part(
        pod=pod,
        seconds=episode.seconds * float(running.sum() / during.sum()),
        usage=total,
        by_container=by_container,
        earlier=median(usage[before]),
        siblings=siblings,
        waiting=waiting if has_psi else None,
        held=at_limits > total / 2,
    )


def _may_cause(part: Part) -> bool:
    return part.overuse > 0 and not part.held


def _causing(parts: Sequence[Part], episode: Episode) -> set[str]:
    """By workload, as many small replicas can fill a node as well as one large pod."""
    taken = _overuse_by_workload(parts)
    # A pod that was pushed below its earlier use did not start this, unless it dwarfs those that did.
    pushing = _overuse_by_workload([each for each in parts if not (each.earlier and each.dropped)])
    if max(pushing.values(), default=0.0) >= MAIN_CAUSE * max(taken.values(), default=0.0):
        taken = pushing
    least = max(MAIN_CAUSE * max(taken.values(), default=0.0), _LEAST_CAUSE * episode.cpus * episode.seconds)
    return {workload for workload, amount in taken.items() if amount >= least}


def _overuse_by_workload(parts: Sequence[Part]) -> dict[str, float]:
    taken: defaultdict[str, float] = defaultdict(float)
    for each in parts:
        taken[each.pod.workload] += each.overuse * each.seconds
    return taken


def _evidence(part: Part, fair: float) -> str:
    """`fair`: the most CPUs that any pod got for each that it requested."""
    if part.held:
        return ""
    if part.waiting is not None:
        waited = part.waiting >= (_NOTICEABLE_WAITING if part.dropped else _MOSTLY_WAITING)
        return "waiting" if waited or part.consumption.starved else ""
    # CPUs are shared by request, so a pod that wants no more than that is not denied it.
    if part.dropped and (part.usual or 0.0) > part.pod.request:
        return "siblings" if part.earlier is None else "earlier-use"
    at_its_share = part.usage >= AT_FAIR_SHARE * fair * part.pod.request > 0
    as_usual = part.usual is not None and abs(part.usage - part.usual) <= (1 - _DROPPED) * part.usual
    return "fair-share" if at_its_share and part.usage > part.pod.request and not as_usual else ""
