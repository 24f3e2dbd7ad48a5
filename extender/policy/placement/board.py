"""The snapshot that placement and eviction decide on."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from extender.policy.cluster.node import Node
from extender.policy.cluster.pod import Pod
from extender.policy.cluster.pools import SHARE, is_judged
from extender.policy.cluster.report import SEVERITY, Report
from extender.policy.config import Config
from extender.policy.placement.affinity import AffinityCache
from extender.policy.placement.costs import Cost, CostBook
from extender.policy.placement.decisions import Decision, Decisions
from extender.policy.placement.node_state import NodeState
from extender.policy.placement.replicas import Replicas
from extender.policy.placement.rows import NodeRows
from extender.policy.placement.table import Candidates, Row, Table

_MOST_TABLES = 16


class LoadBoard:
    """Nodes, reports and bound pods, with each pool's projected load kept up to date. Not thread-safe.

    Call `expire` every second or so, and `settle` on each `unsettled` node now and then.
    """

    def __init__(self, config: Config) -> None:
        self.config = config
        self.nodes: dict[str, NodeState] = {}
        self.rows = NodeRows()
        self.decisions = Decisions()
        self.replicas = Replicas()
        self.affinity = AffinityCache(self.nodes)
        self.evicted_from: Mapping[str, Mapping[str, float]] = {}  # workload, node, until when
        self._costs = CostBook()
        self._bound: dict[str, Pod] = {}
        self._zones = {"": 0}
        self._tables = {SHARE: Table()}
        self._reported_pools: Counter[str] = Counter()

    def configure(self, config: Config, now: float) -> None:
        if config != self.config:
            self.config = config
            for state in list(self.nodes.values()):
                self._reassess(state, now)

    def set_node(self, node: Node, now: float) -> None:
        state = self._state(node.name)
        if state.node and state.node.uid != node.uid:
            self._forget_node(state)
        previous, state.node = state.node, node
        if previous is None or previous.labels != node.labels:
            self.affinity.forget(node.name)
            self._move_to_zone(state, self._zones.setdefault(node.zone, len(self._zones)))
        if previous is None:
            self._reassess(state, now)
        else:
            self._refresh(state)

    def drop_node(self, name: str, now: float) -> None:
        if state := self.nodes.get(name):
            self._forget_node(state)
            self._reassess(state, now)

    def set_report(self, report: Report, now: float) -> None:
        state = self._state(report.node)
        self._publish(state, report)
        self._reassess(state, now)

    def drop_report(self, name: str, now: float) -> None:
        if state := self.nodes.get(name):
            self._publish(state, None)
            self._reassess(state, now)

    def set_pod(self, pod: Pod, now: float) -> None:
        if pod.finished:
            self.drop_pod(pod)
        elif pod.node:
            self._withdraw(self.decisions.pop(pod.uid, bound_at=now))
            state = self._state(pod.node)
            if previous := self._bound.get(pod.uid):
                self._unbind(previous, forget_cost=previous.workload != pod.workload)
            self._bound[pod.uid] = state.pods[pod.uid] = pod
            self._count(state, pod, +1)
            self._assess(state, pod, now)
            self._refresh(state)

    def drop_pod(self, pod: Pod) -> None:
        self.release(pod.uid)
        if previous := self._bound.get(pod.uid):
            state = self._unbind(previous, forget_cost=True)
            if pod.uid in state.loads:
                state.departed.add(pod.uid)
            self._refresh(state)

    def charge(self, pod: Pod, node: str, now: float) -> None:
        """Count the pod on `node` until its bind shows where it really went."""
        self.release(pod.uid)
        if pod.uid not in self._bound:
            self.decisions.add(Decision(pod, node, now))
            state = self._state(node)
            state.decided[pod.uid] = pod
            self._count(state, pod, +1)
            self._refresh(state)

    def release(self, uid: str) -> None:
        self._withdraw(self.decisions.pop(uid))

    def expire(self, now: float) -> None:
        for uid in self.decisions.overdue(now, self.config.placement.bind_timeout):
            self.release(uid)

    def unsettled(self) -> list[str]:
        return [name for name, state in self.nodes.items() if state.unmeasured]

    def settle(self, name: str, now: float) -> None:
        """Catch up with the time, and with what has been learned about the node's unmeasured pods."""
        if state := self.nodes.get(name):
            for pod in list(state.unmeasured.values()):
                self._assess(state, pod, now)
            self._refresh(state)

    def cost(self, pod: Pod) -> Cost:
        return self._costs.estimate(pod, self.config.placement)

    def load_of(self, uids: Iterable[str], node: str, pool: str) -> float:
        """What these pods add to the projection of a node's pool."""
        state = self.nodes.get(node)
        if state is None:
            return 0.0
        pods = [pod for uid in uids if (pod := state.pods.get(uid)) and pod.pool == pool]
        return sum(
            self.cost(pod).load if pod.uid in state.unmeasured else state.loads.get(pod.uid, 0.0)
            for pod in pods
        )

    def candidates(self, pool: str, names: Sequence[str], now: float) -> Candidates:
        return self._table(pool).take(names, self.rows.of(names), now)

    def everything(self, pool: str, now: float) -> Candidates:
        return self._table(pool).everything(now)

    def _state(self, name: str) -> NodeState:
        if name not in self.nodes:
            self.nodes[name] = NodeState(name, self.rows.add(name))
        return self.nodes[name]

    def _forget_node(self, state: NodeState) -> None:
        """A node that comes back under the same name starts clean."""
        if state.published and state.node and state.published.describes(state.node):
            self._publish(state, None)
        state.node, state.closed_pools = None, frozenset()
        self.affinity.forget(state.name)

    def _publish(self, state: NodeState, report: Report | None) -> None:
        for pool in state.published.status.pools if state.published else ():
            self._reported_pools[pool.name] -= 1
            if not self._reported_pools[pool.name]:
                del self._reported_pools[pool.name]
        for pool in report.status.pools if report else ():
            self._reported_pools[pool.name] += 1
        state.published = report

    def _move_to_zone(self, state: NodeState, zone: int) -> None:
        for pod in chain(state.pods.values(), state.decided.values()):
            self.replicas.count(pod.workload, state.name, state.zone, -1)
            self.replicas.count(pod.workload, state.name, zone, +1)
        state.zone = zone

    def _count(self, state: NodeState, pod: Pod, change: int) -> None:
        self.replicas.count(pod.workload, state.name, state.zone, change)
        state.cpu_requested += change * pod.cpu_request
        state.memory_requested += change * pod.requests.get("memory", 0.0)

    def _unbind(self, pod: Pod, forget_cost: bool) -> NodeState:
        state = self.nodes[pod.node]
        del self._bound[pod.uid], state.pods[pod.uid]
        state.unmeasured.pop(pod.uid, None)
        self._count(state, pod, -1)
        if forget_cost:
            self._costs.forget(pod)
        return state

    def _withdraw(self, decision: Decision | None) -> None:
        if decision:
            state = self.nodes[decision.node]
            del state.decided[decision.pod.uid]
            self._count(state, decision.pod, -1)
            self._refresh(state)

    def _reassess(self, state: NodeState, now: float) -> None:
        state.adopt_report(self.config.load.lower_bound_ratio, self.config.placement.hysteresis)
        for pod in state.pods.values():
            self._assess(state, pod, now)
        self._refresh(state)

    def _assess(self, state: NodeState, pod: Pod, now: float) -> None:
        if state.awaits_measurement(pod, now):
            state.unmeasured[pod.uid] = pod
            return
        state.unmeasured.pop(pod.uid, None)
        # A pod that is shutting down says little about what its siblings cost.
        if state.report and not pod.terminating and (load := state.measured_load(pod)) is not None:
            age = state.report.written_at - (state.started(pod) or pod.bound_at)
            self._costs.observe(pod, load, starting=age < self.config.placement.startup_period)

    def _refresh(self, state: NodeState) -> None:
        for pool, table in self._tables.items():
            table.put(state.row, self._row(state, pool))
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

    def _row(self, state: NodeState, pool_name: str) -> Row:
        node, report = state.node, state.report
        pool = report.pool_for(pool_name) if report else None
        waiting = chain(state.unmeasured.values(), state.decided.values())
        pending = sum(
            self.cost(pod).load
            for pod in (waiting if self.config.placement.count_pending else ())
            if is_judged(pod.pool, self.config.load.skip_pools)
            and (report is None or pod.pool == pool_name or report.pool_for(pod.pool) is pool)
        )
        traits = (
            state.zone,
            node is not None and any(taint.effect == "PreferNoSchedule" for taint in node.taints),
            state.requested_share,
        )
        if report is None or pool is None:
            cpus = node.cpus if node else 0.0
            bound = cpus * self.config.load.lower_bound_ratio or np.inf
            return Row(-np.inf, cpus or 1.0, 0.0, pending, bound, 0.0, 0.0, 0, False, *traits)
        return Row(
            report.written_at,
            pool.size,
            pool.load,
            pending,
            pool.admits_up_to(self.config.load.lower_bound_ratio),
            pool.soft_over_ratio,
            pool.hard_over_ratio,
            SEVERITY[pool.level],
            pool.name in state.closed_pools,
            *traits,
        )
