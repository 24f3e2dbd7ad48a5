"""Where a victim's replacement could go, by the scheduler's rules and by placement's own projection."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from extender.policy.cluster.pod import Pod
from extender.policy.eviction.blockers import Blocker, Reason
from extender.policy.eviction.heat import hard_bound
from extender.policy.eviction.ledger import Eviction, State, evicted_from
from extender.policy.eviction.neighbours import Neighbours, minds_neighbours
from extender.policy.eviction.node_index import NodeIndex
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.placement.admission import Admission
from extender.policy.placement.table import Flags, Floats

# Running totals of requests pick up rounding errors.
_SLACK = 1 + 1e-12


class Destination(NamedTuple):
    node: str
    load: float  # that the pod brings
    projected: float
    admit_bound: float


class Destinations:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot = snapshot
        self._now = now
        self._index = NodeIndex(snapshot.board)
        self._neighbours = Neighbours(self._index)
        self._evicted_from = evicted_from(snapshot.ledger)
        self._bounds: dict[str, Floats] = {}
        self._promised_load = self._zeros()
        self._promised: defaultdict[str, Floats] = defaultdict(self._zeros)  # by resource
        self._promised_exclusively = ~self._index.everywhere()
        for eviction in snapshot.ledger.evictions:
            self.promise(eviction)

    def promise(self, eviction: Eviction) -> None:
        """Room stays promised until the replacement has been measured, wherever it landed."""
        board, position = self._snapshot.board, self._index.position
        if eviction.replacement:
            for node in board.replicas.by_node(eviction.workload):
                if node in position and (pod := board.nodes[node].unmeasured.get(eviction.replacement)):
                    # The board already counts it, but only as an average sibling.
                    self._promised_load[position[node]] += max(0.0, eviction.load - board.cost(pod).load)
        elif eviction.destination in position and (eviction.open or eviction.state == State.REHEARSED):
            at = position[eviction.destination]
            self._promised_load[at] += eviction.load
            self._promised_exclusively[at] |= eviction.exclusive
            for resource, amount in {**eviction.requests, "pods": 1}.items():
                self._promised[resource][at] += amount

    def find(self, pod: Pod, load: float) -> Destination | Blocker:
        """The node that would be least loaded with the pod on it."""
        if obstacle := next(self._obstacles(pod), None):
            return obstacle
        board, names = self._snapshot.board, self._index.names
        # The filter will judge the replacement by its siblings, who may cost more than it does.
        load = max(load, board.cost(pod).load)
        admission = Admission(board, pod, names, self._now, self._promised_load + load)
        left, refusals = ~self._index.only([pod.node]), []
        for complaint, passing in self._checks(pod, admission):
            if refused := np.count_nonzero(left & ~passing):
                refusals.append(f"{refused} {complaint}")
            left &= passing
            if not left.any():
                summary = ", ".join(refusals) or "there is no other node"
                return Blocker(Reason.NO_DESTINATION, f"for a load of {load:.1f}: {summary}")
        best = int(np.argmin(np.where(left, admission.projected / admission.nodes.size, np.inf)))
        return Destination(
            names[best], load, float(admission.projected[best]), float(admission.nodes.bound[best])
        )

    def _obstacles(self, pod: Pod) -> Iterator[Blocker]:
        workload, constraints = self._snapshot.workload_of(pod), pod.constraints
        if workload and workload.node_name:
            yield Blocker(Reason.PINNED, "its template sets nodeName, so the replacement would come back")
        if constraints.pinned:
            yield Blocker(Reason.PINNED, "its selector or affinity names one node")
        if pod.has_resource_claims:
            yield Blocker(Reason.UNKNOWN_CONSTRAINT, "resourceClaims")
        if any(term.namespace_selector for term in constraints.pod_affinity + constraints.pod_anti_affinity):
            yield Blocker(
                Reason.UNKNOWN_CONSTRAINT, "a pod affinity or anti-affinity with a namespaceSelector"
            )
        for claim in pod.claims:
            if self._snapshot.volume_of(pod, claim) is None:
                yield Blocker(
                    Reason.UNKNOWN_CONSTRAINT, f"the PersistentVolumeClaim {claim} has no bound volume"
                )

    def _checks(self, pod: Pod, admission: Admission) -> Iterator[tuple[str, Flags]]:
        """Each with the complaint about the nodes that fail it. The costly ones come last."""
        index, neighbours = self._index, self._neighbours
        yield "not Ready", index.ready
        yield "cordoned", index.uncordoned
        yield "with no fresh report", admission.nodes.known
        yield "outside its node selector or affinity", index.selected_by(pod.constraints)
        yield "with an untolerated taint", index.tolerated_by(pod.constraints)
        for claim in pod.claims:
            if volume := self._snapshot.volume_of(pod, claim):
                yield f"outside the topology of volume {volume.name}", index.matching(volume.required_nodes)
        sources = self._evicted_from.get(pod.workload, {})
        yield (
            "that just evicted its workload",
            ~index.only(n for n, until in sources.items() if until > self._now),
        )
        yield "under CPU pressure", admission.nodes.severity == 0
        yield "with no room under admitBound", admission.admitted
        yield "that would turn Hard", admission.projected <= self._hard_bounds(pod.pool) * _SLACK
        for resource, amount in {**pod.requests, "pods": 1}.items():
            if amount:
                yield (
                    f"short of {resource}",
                    self._promised[resource] + amount <= index.free(resource) * _SLACK,
                )
        yield "with its host port in use", neighbours.ports_free(pod)
        yield "outside its pod affinity", neighbours.affinity_met(pod)
        yield "barred by a pod anti-affinity", neighbours.anti_affinity_met(pod)
        yield "beyond its topology spread", neighbours.spread_met(pod)
        clashing = self._promised["pods"] > 0 if minds_neighbours(pod) else self._promised_exclusively
        yield "promised to a pod that may clash with it", ~clashing

    def _hard_bounds(self, pool_name: str) -> Floats:
        """Another producer may admit more than our config would let the node keep."""
        if pool_name not in self._bounds:
            config = self._snapshot.board.config.load
            pools = (state.report and state.report.pool_for(pool_name) for state in self._index.states)
            self._bounds[pool_name] = np.array([hard_bound(pool, config) if pool else 0.0 for pool in pools])
        return self._bounds[pool_name]

    def _zeros(self) -> Floats:
        return np.zeros(len(self._index.names))
