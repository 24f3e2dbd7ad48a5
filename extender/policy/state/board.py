"""The one writer of what placement and eviction decide on: it hands each event to the owners it concerns."""

from extender.policy.cluster.node import Node
from extender.policy.cluster.pod import Pod
from extender.policy.cluster.report import Report
from extender.policy.config import Config
from extender.policy.config.grouping import Grouping
from extender.policy.state._cluster import ClusterState
from extender.policy.state._decisions import Decision, Decisions
from extender.policy.state._memory import GROWTH_SECONDS, MemoryBook
from extender.policy.state._projection import Projection
from extender.policy.state.costs import CostBook
from extender.policy.state.moves import Moves
from extender.policy.state.node_state import NodeState
from extender.policy.state.peaks import Peaks
from extender.policy.state.view import BoardView


class LoadBoard(BoardView):
    """Nodes, reports and bound pods, with each pool's projected demand kept up to date. Not thread-safe.

    Call `expire` every second or so, and `settle` on each `unsettled` node now and then.
    """

    def __init__(self, config: Config) -> None:
        grouping = Grouping(config)
        owners = ClusterState(grouping.ungrouped), Decisions(), CostBook(), MemoryBook(), Projection()
        super().__init__(grouping, *owners, Moves())

    def view(self, now: float) -> BoardView:
        """The board as it is now, for a decision that takes longer than a scheduling call."""
        for name in [name for name, state in self.nodes.items() if state.outdated]:
            self.settle(name, now)
        costs = self._costs.copy(), self._memory_costs.copy()
        owners = self._cluster.copy(), self.decisions.copy(), *costs, self._projection.copy()
        return BoardView(self.grouping, *owners, self.moves, self.peaks, self.scheduler_version)

    def configure(self, config: Config, now: float) -> None:
        if config != self.config:
            self.config, self.grouping = config, Grouping(config)
            self._cluster.ungrouped = self.grouping.ungrouped
            for state in list(self.nodes.values()):
                self._reassess(state, now)

    def follow(self, moves: Moves) -> None:
        """Replacements that are bound already get their cost when their node is next settled."""
        before, self.moves = self.moves.boosts, moves
        for uid in before.keys() | moves.boosts.keys():
            if before.get(uid) != moves.boosts.get(uid) and (node := self.node_of(uid)):
                self.nodes[node].outdated = True

    def learn(self, peaks: Peaks) -> None:
        """They change slowly, so once there are any, each node takes them up with its next report."""
        first = bool(peaks) != bool(self.peaks)
        self.peaks = peaks
        for state in self.nodes.values() if first else ():
            state.outdated = True

    def set_node(self, node: Node, now: float) -> None:
        state = self._cluster.state(node.name)
        if state.node and state.node.uid != node.uid:
            self._forget_node(state)
        is_new = state.node is None
        self._cluster.set_node(state, node)
        if is_new or self.grouping.rules_for(node.labels) != state.rules:
            self._reassess(state, now)
        else:
            self._refresh(state)

    def drop_node(self, name: str, now: float) -> None:
        if state := self.nodes.get(name):
            self._forget_node(state)
            self._reassess(state, now)

    def set_report(self, report: Report, now: float) -> None:
        state = self._cluster.state(report.node)
        self._publish(state, report)
        self._reassess(state, now)

    def drop_report(self, name: str, now: float) -> None:
        if state := self.nodes.get(name):
            self._publish(state, None)
            self._reassess(state, now)

    def set_pod(self, pod: Pod, now: float) -> None:
        if pod.unschedulable:
            self.unschedulable.add(pod.uid)
        else:
            self.unschedulable.discard(pod.uid)
        self._cluster.stop_waiting(pod)
        if pod.finished:
            self.drop_pod(pod)
        elif not pod.node:
            self._cluster.wait(pod)
        else:
            self._withdraw(self.decisions.pop(pod.uid, bound_at=now))
            if previous := self._cluster.bound.get(pod.uid):
                self._cluster.unbind(previous)
                if (previous.workload, previous.requests) != (pod.workload, pod.requests):
                    self._forget_costs(previous)
            state = self._cluster.bind(pod)
            if previous is None or previous.requests != pod.requests:
                state.note_arrival(pod)
            if pod.unready_since is not None:
                state.lapsed |= {pod.uid}
            self._assess(state, pod, now)
            self._refresh(state)

    def drop_pod(self, pod: Pod) -> None:
        self.unschedulable.discard(pod.uid)
        self._cluster.stop_waiting(pod)
        self.release(pod.uid)
        if previous := self._cluster.bound.get(pod.uid):
            state = self._cluster.unbind(previous)
            self._forget_costs(previous)
            state.note_departure(pod, state.rules.config.placement.hysteresis)
            self._refresh(state)

    def charge(self, pod: Pod, node: str, now: float, guessed: bool = False) -> None:
        """Count the pod on `node` until its bind shows where it really went."""
        self.release(pod.uid)
        if pod.uid not in self._cluster.bound:
            self.decisions.add(Decision(pod, node, now, guessed))
            self._refresh(self._cluster.expect(pod, node))

    def release(self, uid: str) -> None:
        self._withdraw(self.decisions.pop(uid))

    def expire(self, now: float) -> None:
        for uid in self.decisions.overdue(now, self.config.placement.bind_timeout):
            self.release(uid)

    def unsettled(self) -> list[str]:
        return [
            name for name, state in self.nodes.items() if state.unmeasured or state.starting or state.outdated
        ]

    def settle(self, name: str, now: float) -> None:
        """Catch up with the time, and with what has been learned about the node's pods."""
        if (state := self.nodes.get(name)) is None:
            return
        if state.outdated:
            self._reassess(state, now)
            return
        for pod in list(state.unmeasured.values()):
            self._assess(state, pod, now)
        self._refresh(state)

    def _forget_node(self, state: NodeState) -> None:
        """A node that comes back under the same name starts clean."""
        if state.published and state.node and state.published.describes(state.node):
            self._publish(state, None)
        state.closed_pools = frozenset()
        self._cluster.set_node(state, None)

    def _forget_costs(self, pod: Pod) -> None:
        self._costs.forget(pod)
        self._memory_costs.forget(pod)

    def _publish(self, state: NodeState, report: Report | None) -> None:
        self._projection.replace_report(state.published, report)
        state.published = report

    def _withdraw(self, decision: Decision | None) -> None:
        if decision:
            self._refresh(self._cluster.stop_expecting(decision.pod, decision.node))

    def _reassess(self, state: NodeState, now: float) -> None:
        state.rules = self.grouping.rules_for(state.node.labels if state.node else {})
        state.rise = None
        state.resolve(state.rules.config, self._costs.sibling_use, self.moves.boost_of)
        for pod in state.pods.values():
            self._assess(state, pod, now)
        self._refresh(state)

    def _assess(self, state: NodeState, pod: Pod, now: float) -> None:
        unmeasured = state.awaits_measurement(pod, now)
        self._assess_memory(state, pod, unmeasured)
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
            # One that is not Ready may be crashing, or get no traffic.
            self._costs.observe(pod, demand, starting or pod.ready_since is None, state.is_estimated(pod))

    def _assess_memory(self, state: NodeState, pod: Pod, unmeasured: bool) -> None:
        state.growing.pop(pod.uid, None)
        if pod.terminating or not (state.report and state.report.status.memory):
            return
        young = state.age_when_reported(pod) < GROWTH_SECONDS
        # One that is neither running nor expected to is stuck.
        if young and (unmeasured or pod.running_since is not None or pod.uid in state.working_sets):
            state.growing[pod.uid] = pod
        if not unmeasured and (used := state.working_sets.get(pod.uid)):
            # One that is not Ready may be crashing before it has grown.
            self._memory_costs.observe(pod, used, starting=young or pod.ready_since is None)

    def _refresh(self, state: NodeState) -> None:
        self._projection.refresh(state, self._row)
        self._cluster.changed(state)
