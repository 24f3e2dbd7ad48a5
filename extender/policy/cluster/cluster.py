"""The cluster as we know it. Lists and watches write to it, and placement and relief read it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy
from itertools import chain
from typing import TypeVar

from extender.policy.cluster.costs import GROWTH_SECONDS, Cost, CostBook, MemoryBook
from extender.policy.cluster.decisions import Decision, Decisions
from extender.policy.cluster.moves import Moves
from extender.policy.cluster.node_state import NodeState
from extender.policy.cluster.objects import Objects
from extender.policy.cluster.peaks import NO_PEAKS, Peaks
from extender.policy.cluster.preferences import AffinityCache, Replicas, WorkloadLabels
from extender.policy.cluster.projection import counted_load, project, rise_of
from extender.policy.cluster.table import Average, Candidates, NodeRows, Row, Table
from extender.policy.config import Config
from extender.policy.config.grouping import Grouping
from extender.policy.diagnose.diagnosis import Diagnosis
from extender.policy.diagnose.report import KnownPods
from extender.policy.model.node import Node
from extender.policy.model.pod import BOOST_ANNOTATION, RELEASED_ANNOTATION, Owner, Pod
from extender.policy.model.pools import SHARE
from extender.policy.model.report import Report

K = TypeVar("K")

_MOST_TABLES = 16


class Cluster:
    """Nodes, reports, pods and the other objects, with each pool's projected demand kept up to date.

    It is not thread-safe. Call `expire` every second or so, and now and then `settle` each `unsettled` node.
    """

    def __init__(self, config: Config) -> None:
        self.config, self.grouping = config, Grouping(config)
        self.scheduler_version = (1, 34)  # taken to be the API server's
        self.objects, self.moves, self.peaks = Objects(), Moves(), NO_PEAKS
        self.nodes: dict[str, NodeState] = {}
        # Pods, by UID.
        self._bound: dict[str, Pod] = {}
        self.marked: dict[str, Pod] = {}  # bound, and with our annotation
        self.unbound: dict[str, Pod] = {}
        self.nominated: dict[str, Pod] = {}  # unbound, and promised a node by the scheduler
        self.unschedulable: set[str] = set()
        self.decisions = Decisions()
        # The rest follows from those, and is kept so that no scheduling call has to work it out.
        self.replicas, self.labels = Replicas(), WorkloadLabels()
        self.affinity = AffinityCache(self.nodes)
        self._owned: Counter[Owner | None] = Counter()  # how many pods each controller has
        self.pods_by_namespace: Counter[str] = Counter()
        self._zones = {"": 0}  # each zone's number in the tables
        self._costs, self._memory_costs = CostBook(), MemoryBook()
        self.rows = NodeRows()
        self._tables = {SHARE: Table()}  # one for each pool that pods ask for
        self._reported_pools: Counter[str] = Counter()
        self._copies: dict[str, NodeState] = {}  # of the nodes that have not changed since the last `copy`

    def copy(self, now: float) -> "Cluster":
        """Returns a copy that later changes do not reach, for a long decision. It must only be read."""
        for name in [name for name, state in self.nodes.items() if state.outdated]:
            self.settle(name, now)
        for name in self.nodes.keys() - self._copies.keys():
            self._copies[name] = self.nodes[name].copy()
        copied = copy(self)
        copied.nodes, copied._copies = {name: self._copies[name] for name in self.nodes}, {}
        copied._bound, copied.marked = self._bound.copy(), self.marked.copy()
        copied.unbound, copied.nominated = self.unbound.copy(), self.nominated.copy()
        copied.unschedulable, copied.decisions = self.unschedulable.copy(), self.decisions.copy()
        copied.replicas, copied.labels = self.replicas.copy(), self.labels.copy()
        copied.affinity, copied._owned = AffinityCache(copied.nodes), self._owned.copy()
        copied.pods_by_namespace = self.pods_by_namespace.copy()
        copied._costs, copied._memory_costs = self._costs.copy(), self._memory_costs.copy()
        copied.rows, copied._reported_pools = self.rows.copy(), self._reported_pools.copy()
        copied._tables = {pool: table.copy() for pool, table in self._tables.items()}
        return copied

    def supposing(self, moves: Moves) -> "Cluster":
        """Returns the cluster as a new pod would find it after these moves."""
        supposed = copy(self)
        supposed.moves = moves
        return supposed

    # What changes it.

    def configure(self, config: Config, now: float) -> None:
        if config != self.config:
            self.config, self.grouping = config, Grouping(config)
            for state in list(self.nodes.values()):
                self._diagnose(state, now)

    def follow(self, moves: Moves) -> None:
        """Takes up the ledger. A replacement that is bound already gets its cost when its node is settled."""
        before, self.moves = self.moves.boosts, moves
        for uid in before.keys() | moves.boosts.keys():
            if before.get(uid) != moves.boosts.get(uid) and (node := self.node_of(uid)):
                self.nodes[node].outdated = True

    def learn(self, peaks: Peaks) -> None:
        """Peaks change slowly, so once there are any, each node takes new ones up with its next report."""
        if bool(peaks) != bool(self.peaks):
            for state in self.nodes.values():
                state.outdated = True
        self.peaks = peaks

    def set_node(self, node: Node, now: float) -> None:
        state = self._state(node.name)
        if state.node and state.node.uid != node.uid:
            self._forget_node(state)
        previous, state.node = state.node, node
        if previous is None or previous.labels != node.labels:
            self.affinity.forget(node.name)
            self._move_to_zone(state, self._zones.setdefault(node.zone, len(self._zones)))
        if previous is None or self.grouping.rules_for(node.labels) != state.rules:
            self._diagnose(state, now)
        else:
            self._refresh(state)

    def drop_node(self, name: str, now: float) -> None:
        if state := self.nodes.get(name):
            self._forget_node(state)
            self._diagnose(state, now)

    def set_report(self, report: Report, now: float) -> None:
        state = self._state(report.node)
        self._replace_report(state, report)
        self._diagnose(state, now)

    def drop_report(self, name: str, now: float) -> None:
        if state := self.nodes.get(name):
            self._replace_report(state, None)
            self._diagnose(state, now)

    def set_pod(self, pod: Pod, now: float) -> None:
        if pod.finished:
            self.drop_pod(pod)
            return
        self._stop_waiting(pod)
        if pod.unschedulable:
            self.unschedulable.add(pod.uid)
        if pod.node:
            self._bind(pod, now)
            return
        self.unbound[pod.uid] = pod
        if pod.nominated_node:
            self.nominated[pod.uid] = pod

    def drop_pod(self, pod: Pod) -> None:
        self._stop_waiting(pod)
        self.release(pod.uid)
        if previous := self._bound.get(pod.uid):
            state = self._unbind(previous)
            self._forget_costs(previous)
            state.note_departure(pod)
            self._refresh(state)

    def charge(self, pod: Pod, node: str, now: float, guessed: bool = False) -> None:
        """Counts the pod on `node` until its bind shows where it really went."""
        self.release(pod.uid)
        if pod.uid not in self._bound:
            self.decisions.add(Decision(pod, node, now, guessed))
            self._count_decided(self._state(node), pod)

    def release(self, uid: str, bound_at: float | None = None) -> None:
        """Undoes `charge`."""
        if decision := self.decisions.pop(uid, bound_at):
            self._uncount_decided(self.nodes[decision.node], decision.pod)

    def expire(self, now: float) -> None:
        for uid in self.decisions.overdue(now, self.config.placement.bind_timeout):
            self.release(uid)

    def unsettled(self) -> list[str]:
        return [
            name for name, state in self.nodes.items() if state.unmeasured or state.starting or state.outdated
        ]

    def settle(self, name: str, now: float) -> None:
        """Catches up with the time, and with what has been learned about the node's pods."""
        if (state := self.nodes.get(name)) is None:
            return
        if state.outdated:
            self._diagnose(state, now)
            return
        for pod in list(state.unmeasured.values()):
            self._observe(state, pod, now)
        self._refresh(state)

    # What it can be asked.

    def worst_pools(self, now: float) -> dict[str, Diagnosis]:
        """Returns the worst pool of each managed node that has a fresh report."""
        return {
            name: pools[0]
            for name, state in self.nodes.items()
            if state.managed and (pools := state.judged_pools(now))
        }

    def pool_of(self, pod: Pod) -> str:
        return pod.pool_under(self.config.load)

    def is_bound(self, uid: str) -> bool:
        return uid in self._bound

    def node_of(self, uid: str) -> str | None:
        pod = self._bound.get(uid)
        return pod.node if pod else None

    def pod_on(self, node: str, uid: str) -> Pod | None:
        state = self.nodes.get(node)
        return state.pods.get(uid) if state else None

    def pods_of_workload(self, workload: str) -> list[Pod]:
        """Returns the workload's bound pods."""
        states = (self.nodes[name] for name in self.replicas.by_node(workload))
        return [pod for state in states for pod in state.pods.values() if pod.workload == workload]

    def pod_of_workload(self, workload: str, uid: str) -> Pod | None:
        pod = self._bound.get(uid)
        return pod if pod and pod.node in self.replicas.by_node(workload) else None

    def controls_pods(self, pod: Pod) -> bool:
        return Owner("Pod", pod.name, pod.uid) in self._owned

    def is_rolling(self, pod: Pod) -> bool:
        """Whether the pod's workload has pods of another revision."""
        return sum(self.replicas.by_zone(pod.workload).values()) > self._owned[pod.owner]

    def cost(self, pod: Pod) -> Cost:
        return self._costs.estimate(pod, self.config.placement, self.moves.demand_replaced_by(pod))

    def memory_cost(self, pod: Pod) -> Cost:
        return self._memory_costs.estimate(pod, self.config.placement, self.moves.memory_replaced_by(pod))

    def memory_of(self, uids: Iterable[str], node: str) -> float:
        """Returns the memory that these pods use, which is estimated where it is not reported."""
        pods = (pod for uid in uids if (pod := self.pod_on(node, uid)))
        return sum(self.nodes[node].working_sets.get(pod.uid) or self.memory_cost(pod).load for pod in pods)

    def load_of(self, uids: Iterable[str], node: str, pool: str) -> float:
        """Returns what these pods add to the projected demand of a node's pool."""
        pods = (pod for uid in uids if (pod := self.pod_on(node, uid)) and self.pool_of(pod) == pool)
        return sum(counted_load(self.nodes[node], pod, self.cost) for pod in pods)

    def rise_on(self, node: str) -> float:
        """Returns by how much the node's demand would rise if all its pods reached their peaks at once."""
        return rise_of(self.nodes[node], self.cost, self.peaks)

    def candidates(self, pool: str, names: Sequence[str], now: float) -> Candidates:
        return self._table(pool).take(names, self.rows.of(names), now)

    def all_rows(self, pool: str, now: float) -> Candidates:
        return self._table(pool).all_rows(now)

    def average(self, pool: str, now: float) -> Average | None:
        return self._table(pool).average(now)

    # The bookkeeping.

    def _state(self, name: str) -> NodeState:
        if name not in self.nodes:
            self.nodes[name] = NodeState(name, self.rows.add(name), self.grouping.ungrouped)
        return self.nodes[name]

    def _forget_node(self, state: NodeState) -> None:
        """A node that comes back under the same name starts clean."""
        if state.published and state.node and state.published.describes(state.node):
            self._replace_report(state, None)
        state.node, state.closed_pools = None, frozenset()
        self.affinity.forget(state.name)

    def _move_to_zone(self, state: NodeState, zone: int) -> None:
        for pod in chain(state.pods.values(), state.decided.values()):
            self.replicas.count(pod.workload, state.name, state.zone, -1)
            self.replicas.count(pod.workload, state.name, zone, +1)
        state.zone = zone

    def _replace_report(self, state: NodeState, report: Report | None) -> None:
        for pool in state.published.status.pools if state.published else ():
            _tally(self._reported_pools, pool.name, -1)
        for pool in report.status.pools if report else ():
            _tally(self._reported_pools, pool.name, +1)
        state.published = report

    def _stop_waiting(self, pod: Pod) -> None:
        self.unbound.pop(pod.uid, None)
        self.nominated.pop(pod.uid, None)
        self.unschedulable.discard(pod.uid)

    def _bind(self, pod: Pod, now: float) -> None:
        self._correct_guess_for_sibling(pod)
        self.release(pod.uid, bound_at=now)
        if previous := self._bound.get(pod.uid):
            self._unbind(previous)
            if (previous.workload, previous.spec.requests) != (pod.workload, pod.spec.requests):
                self._forget_costs(previous)
        state = self._state(pod.node)
        self._bound[pod.uid] = state.pods[pod.uid] = pod
        if BOOST_ANNOTATION in pod.annotations or RELEASED_ANNOTATION in pod.annotations:
            self.marked[pod.uid] = pod
        self._count(state, pod, +1)
        if previous is None or previous.spec.requests != pod.spec.requests:
            state.note_arrival(pod)
        if pod.unready_since is not None:
            state.lapsed |= {pod.uid}
        self._observe(state, pod, now)
        self._refresh(state)

    def _correct_guess_for_sibling(self, bound: Pod) -> None:
        """If the pod went where we had guessed that a sibling would, the two have changed places.

        Otherwise the node that we guessed for the pod would seem free of replicas, and attract the next one.
        """
        own = self.decisions.of(bound.uid)
        if own is None or own.node == bound.node or bound.node not in self.nodes:
            return
        there = self.nodes[bound.node]
        for uid, sibling in there.decided.items():
            if sibling.workload == bound.workload and self.decisions.correct_guess(uid, own.node):
                self._uncount_decided(there, sibling)
                self._count_decided(self.nodes[own.node], sibling)
                return

    def _count_decided(self, state: NodeState, pod: Pod) -> None:
        state.decided[pod.uid] = pod
        self._count(state, pod, +1)
        self._refresh(state)

    def _uncount_decided(self, state: NodeState, pod: Pod) -> None:
        del state.decided[pod.uid]
        self._count(state, pod, -1)
        self._refresh(state)

    def _unbind(self, pod: Pod) -> NodeState:
        state = self.nodes[pod.node]
        del self._bound[pod.uid], state.pods[pod.uid]
        for pods in (self.marked, state.unmeasured, state.starting, state.growing):
            pods.pop(pod.uid, None)
        state.rise = None
        self._count(state, pod, -1)
        return state

    def _count(self, state: NodeState, pod: Pod, change: int) -> None:
        self.replicas.count(pod.workload, state.name, state.zone, change)
        state.cpu_requested += change * pod.cpu_request
        state.memory_requested += change * pod.spec.requests.get("memory", 0.0)
        state.cpu_weighed += change * pod.cpu_weight
        state.memory_weighed += change * pod.memory_weight
        _tally(self._owned, pod.owner, change)
        _tally(self.pods_by_namespace, pod.namespace, change)
        if change > 0:
            self.labels.add(pod)
        elif not self.replicas.by_node(pod.workload):
            self.labels.remove(pod)

    def _forget_costs(self, pod: Pod) -> None:
        self._costs.forget(pod)
        self._memory_costs.forget(pod)

    def _diagnose(self, state: NodeState, now: float) -> None:
        state.rules = self.grouping.rules_for(state.node.labels if state.node else {})
        state.rise = None
        state.resolve(KnownPods(state.pods, self._costs.sibling_use, self.moves.boost_of))
        for pod in state.pods.values():
            self._observe(state, pod, now)
        self._refresh(state)

    def _observe(self, state: NodeState, pod: Pod, now: float) -> None:
        """Notes whether the pod is unmeasured or starting, and learns its workload's cost from it."""
        unmeasured = state.awaits_measurement(pod, now)
        self._observe_memory(state, pod, unmeasured)
        state.starting.pop(pod.uid, None)
        state.rise = None
        if unmeasured:
            state.unmeasured[pod.uid] = pod
            return
        state.unmeasured.pop(pod.uid, None)
        # A pod that is shutting down says little about what its siblings cost.
        if state.report and not pod.terminating and (demand := state.measured_load(pod)) is not None:
            if starting := state.is_starting(pod, now):
                state.starting[pod.uid] = pod
            # A pod that is not Ready may be crashing, or get no traffic.
            self._costs.observe(pod, demand, starting or pod.ready_since is None, state.is_estimated(pod))

    def _observe_memory(self, state: NodeState, pod: Pod, unmeasured: bool) -> None:
        state.growing.pop(pod.uid, None)
        if pod.terminating or not (state.report and state.report.status.memory):
            return
        young = state.age_when_reported(pod) < GROWTH_SECONDS
        # A pod that is neither running nor expected to is stuck, and will not grow.
        if young and (unmeasured or pod.running_since is not None or pod.uid in state.working_sets):
            state.growing[pod.uid] = pod
        if not unmeasured and (used := state.working_sets.get(pod.uid)):
            # A pod that is not Ready may be crashing before it has grown.
            self._memory_costs.observe(pod, used, starting=young or pod.ready_since is None)

    def _refresh(self, state: NodeState) -> None:
        """Must follow any change to a node's state."""
        for pool, table in self._tables.items():
            table.put(state.row, self._row(state, pool))
        self._copies.pop(state.name, None)
        if state.empty:
            del self.nodes[state.name]
            self.rows.remove(state.name)

    def _table(self, pool: str) -> Table:
        if pool not in self._reported_pools:
            pool = SHARE  # pods choose these names, so only those that some node reports get a table
        if pool not in self._tables:
            if len(self._tables) == _MOST_TABLES:
                del self._tables[next(name for name in self._tables if name != SHARE)]
            self._tables[pool] = Table()
            for state in self.nodes.values():
                self._tables[pool].put(state.row, self._row(state, pool))
        return self._tables[pool]

    def _row(self, state: NodeState, pool: str) -> Row:
        return project(state, pool, self.cost, self.memory_cost, self.peaks)


def _tally(counts: Counter[K], key: K, change: int) -> None:
    """Keeps no key whose count is 0."""
    counts[key] += change
    if not counts[key]:
        del counts[key]
