"""The demand and the memory that a pod will add, learned from its measured siblings."""

from collections import OrderedDict
from typing import Literal, NamedTuple, Self

from msgspec import Struct, field

from extender.policy.config.placement import PlacementConfig
from extender.policy.model.pod import Pod

CostSource = Literal[
    "evicted pod",
    "siblings",
    "starting siblings",
    "starved siblings",
    "earlier pods",
    "other revision",
    "request",
    "default",
    "limit",
]

# Heaps and caches fill for minutes after a start.
GROWTH_SECONDS = 600.0
_REMEMBERED_WORKLOADS = 20_000
_REMEMBERED_RUNS = 5
# Even a pod that seems idle must tip a tie, or all its replicas would go to one node.
_LEAST_COST = 0.01


class Cost(NamedTuple):
    load: float
    source: CostSource
    siblings: int = 0


class _Loads(Struct, gc=False):
    """The demand of some pods, with a running total."""

    by_uid: dict[str, float] = field(default_factory=dict)
    total: float = 0.0

    def put(self, uid: str, load: float) -> None:
        self.total += load - self.by_uid.get(uid, 0.0)
        self.by_uid[uid] = load

    @property
    def mean(self) -> float:
        return self.total / len(self.by_uid)

    def copy(self) -> "_Loads":
        return _Loads(self.by_uid.copy(), self.total)


class _Kind(NamedTuple):
    """A workload's pods are grouped by this, as a request is changed when the need has."""

    request: float
    source: CostSource


class _Earlier(NamedTuple):
    """What was known of a pod that has gone."""

    request: float
    load: float
    settled: bool
    runs: tuple[float, ...] = ()  # the latest runs of a CronJob, of which `load` is the highest


class CostBook:
    """Only pods that have settled, with the same request, can show that a pod needs less than it requests."""

    def __init__(self) -> None:
        self._measured: dict[str, dict[_Kind, _Loads]] = {}  # by workload
        # Each workload's last pod to go: for a CronJob between runs, or a Deployment being recreated.
        self._earlier: OrderedDict[str, _Earlier] = OrderedDict()

    def copy(self) -> Self:
        copied = type(self)()
        for workload, kinds in self._measured.items():
            copied._measured[workload] = {kind: loads.copy() for kind, loads in kinds.items()}
        copied._earlier = self._earlier.copy()
        return copied

    def observe(self, pod: Pod, load: float, starting: bool, starved: bool = False) -> None:
        """Notes what a pod takes. If it is `starved`, that is only an estimate."""
        if not pod.workload:
            return
        source: CostSource = (
            "starved siblings" if starved else "starting siblings" if starting else "siblings"
        )
        kinds, kind = self._measured.setdefault(pod.workload, {}), _Kind(self._request(pod), source)
        loads = kinds.get(kind)
        if loads is None or pod.uid not in loads.by_uid:
            before = _discard(kinds, pod.uid)
            loads = kinds.setdefault(kind, _Loads())
            if before:
                loads.put(pod.uid, before.load)
        # A run is idle as it begins and as it ends.
        loads.put(pod.uid, max(load, loads.by_uid.get(pod.uid, 0.0)) if pod.is_a_run else load)

    def sibling_use(self, pod: Pod) -> float | None:
        """Returns the mean of the other pods of its workload that have settled and get what they need."""
        kinds = () if pod.is_a_run else self._measured.get(pod.workload, {}).items()
        settled = [loads for kind, loads in kinds if kind.source == "siblings"]
        others = sum(len(loads.by_uid) - (pod.uid in loads.by_uid) for loads in settled)
        total = sum(loads.total - loads.by_uid.get(pod.uid, 0.0) for loads in settled)
        return total / others if others else None

    def forget(self, pod: Pod) -> None:
        kinds = self._measured.get(pod.workload, {})
        if (gone := _discard(kinds, pod.uid)) is None:
            return
        if not kinds:
            del self._measured[pod.workload]
        if pod.is_a_run or not any(kind.source == "siblings" for kind in kinds):
            self._remember(pod, gone)

    def estimate(self, pod: Pod, config: PlacementConfig, replaced: float | None) -> Cost:
        """`replaced` is the demand of the moved pod whose place this one takes."""
        cost = Cost(pod.cpu_request, "request") if pod.cpu_request else Cost(config.default_cost, "default")
        if replaced is not None:
            cost = Cost(replaced, "evicted pod")
        elif config.learn_cost:
            cost = self._learned(pod, cost)
        if cost.load < _LEAST_COST and cost.source != "request":
            cost = cost._replace(load=_LEAST_COST)
        if pod.spec.cpu_limit is not None and cost.load > pod.spec.cpu_limit:
            return Cost(pod.spec.cpu_limit, "limit", cost.siblings)
        return cost

    def _request(self, pod: Pod) -> float:
        return pod.cpu_request

    def _learned(self, pod: Pod, declared: Cost) -> Cost:
        """A new pod will start as its siblings do, so their burst counts for as long as they show one."""
        request, earlier = self._request(pod), self._earlier.get(pod.workload)
        own, others = dict[CostSource, Cost](), list[Cost]()
        for kind, loads in self._measured.get(pod.workload, {}).items():
            if kind.request == request:
                own[kind.source] = Cost(loads.mean, kind.source, len(loads.by_uid))
            elif kind.source == "siblings":
                others.append(Cost(loads.mean, "other revision", len(loads.by_uid)))
        remembered = [Cost(earlier.load, "earlier pods")] if earlier else []
        if "siblings" in own:
            own.pop("starved siblings", None)
            # The pods of a CronJob that run now may not have come to their work yet.
            costs = [*own.values(), *remembered] if pod.is_a_run else list(own.values())
        elif earlier and earlier.settled and earlier.request == request:
            costs = [*remembered, *own.values()]
        else:
            costs = [*remembered, *own.values(), declared, *others]
        return max(costs, key=lambda cost: cost.load)

    def _remember(self, pod: Pod, gone: _Earlier) -> None:
        """A pod that went while it started replaces what a settled one showed only if it took more."""
        known = self._earlier.pop(pod.workload, gone)
        if pod.is_a_run and known.request == gone.request:  # a run may have found nothing to do
            runs = (*known.runs, gone.load)[-_REMEMBERED_RUNS:]
            gone = _Earlier(gone.request, max(runs), known.settled or gone.settled, runs)
        weaker = known.settled and not gone.settled and gone.load < known.load
        self._earlier[pod.workload] = known if weaker else gone
        if len(self._earlier) > _REMEMBERED_WORKLOADS:
            self._earlier.popitem(last=False)


class MemoryBook(CostBook):
    """The same for memory, in bytes. Here a pod is starting for as long as it is taken to grow."""

    def estimate(self, pod: Pod, config: PlacementConfig, replaced: float | None) -> Cost:
        cost = Cost(pod.memory_weight, "request" if pod.spec.requests.get("memory") else "default")
        if config.learn_cost:
            cost = self._learned(pod, cost)
        if replaced and replaced > cost.load:
            cost = Cost(replaced, "evicted pod")
        limit = pod.spec.limits.get("memory")
        return Cost(limit, "limit", cost.siblings) if limit and cost.load > limit else cost

    def _request(self, pod: Pod) -> float:
        return pod.spec.requests.get("memory", 0.0)


def _discard(kinds: dict[_Kind, _Loads], uid: str) -> _Earlier | None:
    """Removes the pod, and returns what was known of it."""
    for kind, loads in kinds.items():
        if uid in loads.by_uid:
            loads.total -= (load := loads.by_uid.pop(uid))
            if not loads.by_uid:
                del kinds[kind]
            return _Earlier(kind.request, load, kind.source == "siblings")
    return None
