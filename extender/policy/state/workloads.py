"""Which workloads cause the contention that there is now, and which suffer from it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import Struct

from extender.policy.diagnose.shares import Share, shares_of
from extender.policy.state.view import BoardView


class WorkloadView(Struct, frozen=True, kw_only=True, rename="camel"):
    """Of those of its pods that have the role, summed."""

    workload: str  # NAMESPACE/KIND/NAME
    cpus: float  # what it is ranked by: those that it takes beyond its request, or that it lacks
    pods: int
    nodes: tuple[str, ...]
    request: float
    usage: float
    demand: float
    waiting: float  # threads


class Roles(NamedTuple):
    """The worst first."""

    causes: list[WorkloadView]
    sufferers: list[WorkloadView]


def rank_workloads(board: BoardView, now: float) -> Roles:
    shares = [
        share
        for state in board.nodes.values()
        for pool in (state.judged_pools(now) if state.managed else ())
        if pool.status.level != "Normal" or pool.overloaded
        for share in shares_of(pool, state.pods)
    ]
    causes = _ranked((each for each in shares if each.cause), lambda each: each.overuse)
    causing = {each.workload for each in causes}
    return Roles(
        causes,
        # A hog starves too, but by its own doing, so it comes last.
        sorted(
            _ranked((each for each in shares if each.starved), _lacking),
            key=lambda each: each.workload in causing,
        ),
    )


def _ranked(shares: Iterable[Share], cpus: Callable[[Share], float]) -> list[WorkloadView]:
    by_workload = defaultdict(list)
    for share in shares:
        pod = share.pod
        by_workload[pod.workload or f"{pod.namespace}/Pod/{pod.name}"].append(share)
    views = (
        WorkloadView(
            workload=workload,
            cpus=sum(map(cpus, own)),
            pods=len(own),
            nodes=tuple(sorted({each.pod.node for each in own})),
            request=sum(each.pod.cpu_request for each in own),
            usage=sum(each.taken for each in own),
            demand=sum(each.demand.cpus for each in own),
            waiting=sum(max(0.0, each.load - each.taken) for each in own),
        )
        for workload, own in by_workload.items()
    )
    return sorted(views, key=lambda each: (-each.cpus, -each.waiting, each.workload))


def _lacking(share: Share) -> float:
    return max(0.0, share.demand.cpus - share.taken)
