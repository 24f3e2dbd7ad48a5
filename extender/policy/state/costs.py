"""The demand that a pod will add, learned from its measured siblings."""

from collections import OrderedDict
from typing import Literal, NamedTuple, Self

from extender.policy.cluster.pod import Pod
from extender.policy.config.placement import PlacementConfig

CostSource = Literal[
    "evicted pod",
    "siblings",
    "starting siblings",
    "starved siblings",
    "earlier pods",
    "request",
    "default",
    "limit",
]

_REMEMBERED_WORKLOADS = 20_000
# Even a pod that seems idle must tip a tie, or all its replicas would go to one node.
_LEAST_COST = 0.01


class Cost(NamedTuple):
    load: float
    source: CostSource
    siblings: int = 0


class _Loads:
    """The latest demand of some pods, with a running total."""

    __slots__ = ("by_uid", "total")

    def __init__(self) -> None:
        self.by_uid: dict[str, float] = {}
        self.total = 0.0

    def put(self, uid: str, load: float) -> None:
        self.total += load - self.by_uid.get(uid, 0.0)
        self.by_uid[uid] = load

    @property
    def mean(self) -> float:
        return self.total / len(self.by_uid)

    def copy(self) -> "_Loads":
        copied = _Loads()
        copied.by_uid, copied.total = self.by_uid.copy(), self.total
        return copied


class CostBook:
    def __init__(self) -> None:
        self._settled: dict[str, _Loads] = {}
        self._starting: dict[str, _Loads] = {}
        self._starved: dict[str, _Loads] = {}  # estimates, where the others are readings
        # For workloads with no pod left: a CronJob between runs, or a Deployment being recreated.
        self._remembered: OrderedDict[str, float] = OrderedDict()

    def copy(self) -> Self:
        copied = type(self)()
        for ours, theirs in zip(self._groups, copied._groups, strict=True):
            theirs.update((workload, loads.copy()) for workload, loads in ours.items())
        copied._remembered = self._remembered.copy()
        return copied

    def observe(self, pod: Pod, load: float, starting: bool, starved: bool = False) -> None:
        if not pod.workload:
            return
        key, group = (
            self._key(pod),
            self._starved if starved else self._starting if starting else self._settled,
        )
        for other in self._groups:
            if other is not group and key in other:
                _discard(other, key, pod.uid)
        if key not in group:
            group[key] = _Loads()
        group[key].put(pod.uid, load)

    def sibling_use(self, pod: Pod) -> float | None:
        """The mean of the other pods of its workload that have settled and get what they need."""
        loads = self._settled.get(self._key(pod))
        if loads is None or not (others := len(loads.by_uid) - (pod.uid in loads.by_uid)):
            return None
        return (loads.total - loads.by_uid.get(pod.uid, 0.0)) / others

    def forget(self, pod: Pod) -> None:
        key = self._key(pod)
        before = self._measured(key)
        if before is None:
            return
        for group in self._groups:
            if key in group:
                _discard(group, key, pod.uid)
        if self._measured(key) is None:
            self._remembered[key] = before.load
            self._remembered.move_to_end(key)
            if len(self._remembered) > _REMEMBERED_WORKLOADS:
                self._remembered.popitem(last=False)

    def estimate(self, pod: Pod, config: PlacementConfig, replaced: float | None = None) -> Cost:
        """`replaced`: the demand of the evicted pod whose place it takes."""
        cost = self._learned(self._key(pod)) if config.learn_cost else None
        if replaced is not None:
            cost = Cost(replaced, "evicted pod")
        if cost is None:
            cost = (
                Cost(pod.cpu_request, "request") if pod.cpu_request else Cost(config.default_cost, "default")
            )
        elif cost.load < _LEAST_COST:
            cost = cost._replace(load=_LEAST_COST)
        if pod.cpu_limit is not None and cost.load > pod.cpu_limit:
            return Cost(pod.cpu_limit, "limit", cost.siblings)
        return cost

    def _key(self, pod: Pod) -> str:
        """What siblings have in common."""
        return pod.workload

    @property
    def _groups(self) -> tuple[dict[str, _Loads], ...]:
        return self._settled, self._starting, self._starved

    def _learned(self, workload: str) -> Cost | None:
        measured = self._measured(workload)
        if measured is None and workload in self._remembered:
            return Cost(self._remembered[workload], "earlier pods")
        return measured

    def _measured(self, workload: str) -> Cost | None:
        """A new pod will start as its siblings do, so their burst counts for as long as they show one."""
        settled, starting = self._settled.get(workload), self._starting.get(workload)
        if starting and (settled is None or starting.mean > settled.mean):
            return Cost(starting.mean, "starting siblings", len(starting.by_uid))
        if settled:
            return Cost(settled.mean, "siblings", len(settled.by_uid))
        starved = self._starved.get(workload)
        return Cost(starved.mean, "starved siblings", len(starved.by_uid)) if starved else None


def _discard(group: dict[str, _Loads], key: str, uid: str) -> None:
    loads = group[key]
    loads.total -= loads.by_uid.pop(uid, 0.0)
    if not loads.by_uid:
        del group[key]
