"""Where a victim's replacement could go, by the scheduler's rules and by placement's own projection."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from copy import copy
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from extender.policy.arrays import Flags, Floats
from extender.policy.cluster.pod import Pod
from extender.policy.config.grouping import Mode
from extender.policy.eviction._attachments import Attachments, room_needed
from extender.policy.eviction._obstacles import Obstacles
from extender.policy.eviction.blockers import Blocker, Reason
from extender.policy.eviction.ledger import Eviction, State, evicted_from
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.eviction.successor import successor_of, why_unsteered
from extender.policy.placement.admission import Admission
from extender.policy.scheduler.choices import likely_choices
from extender.policy.scheduler.filters import Check, SchedulerFilters
from extender.policy.scheduler.neighbours import minds_neighbours
from extender.policy.units import ROUNDING
from extender.policy.words import some


class Destination(NamedTuple):
    node: str
    load: float  # the demand that the pod brings
    projected: float
    admit_bound: float


class Destinations:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot = snapshot
        self._now = now
        self._filters = SchedulerFilters(snapshot.board)
        self._index = self._filters.index
        self._obstacles = Obstacles(snapshot, self._index)
        self._attachments = Attachments(snapshot, self._index)
        self._evicted_from = evicted_from(snapshot.ledger)
        self._rows = cache(lambda pool: snapshot.board.candidates(pool, self._index.names, now))
        self._tainted = self._index.only(snapshot.imagined_taints)
        self._bounds: dict[str, Floats] = {}
        self._promised_load, self._promised_memory = self._zeros(), self._zeros()
        self._promised: defaultdict[str, Floats] = defaultdict(self._zeros)  # by resource
        self._promised_exclusively = ~self._index.everywhere()
        for eviction in snapshot.ledger.evictions:
            self.promise(eviction)
        for pod in snapshot.board.nominated.values():
            if pod.nominated_node in self._index.position:
                cost, memory = snapshot.board.cost(pod).load, snapshot.board.memory_cost(pod).load
                self._reserve(pod.nominated_node, cost, memory, pod.requests, minds_neighbours(pod))

    def promise(self, eviction: Eviction) -> None:
        """Room stays promised while the replacement warms up, wherever it landed."""
        board, position, uid = self._snapshot.board, self._index.position, eviction.replacement
        if uid:
            for node in board.replicas.by_node(eviction.workload):
                state = board.nodes[node]
                if node in position and (pod := (state.pods if eviction.open else state.unmeasured).get(uid)):
                    counted = board.load_of([uid], node, board.pool_of(pod))
                    self._promised_load[position[node]] += max(0.0, eviction.load - counted)
                    self._promised_memory[position[node]] += max(0.0, eviction.memory - self.memory_of(pod))
        elif eviction.destination in position and (eviction.open or eviction.state == State.REHEARSED):
            self._reserve(
                eviction.destination, eviction.load, eviction.memory, eviction.requests, eviction.exclusive
            )

    def after_moving(self, pod: Pod, load: float, surging: bool = False) -> "Destinations":
        """What would be left for the next pod. This one stays as it is."""
        after = copy(self)
        after._promised_load, after._promised_memory = (
            self._promised_load.copy(),
            self._promised_memory.copy(),
        )
        after._promised_exclusively = self._promised_exclusively.copy()
        after._promised = defaultdict(self._zeros, {key: each.copy() for key, each in self._promised.items()})
        if isinstance(found := self.find(pod, load, surging), Destination):
            room = room_needed(successor_of(pod, self._snapshot), self._snapshot)
            after._reserve(found.node, load, self.memory_of(pod), room, minds_neighbours(pod))
        return after

    def find(self, pod: Pod, load: float, surging: bool = False) -> Destination | Blocker:
        """For its successor. `load` is the pod's demand. `surging`: it stays until that is Ready."""
        steered, memory = why_unsteered(pod, self._snapshot) is None, self.memory_of(pod)
        pod = successor_of(pod, self._snapshot)
        if obstacle := next(self._obstacles.of(pod), None):
            return obstacle
        if surging:
            pod = replace(pod, uid=f"after-{pod.uid}")
        board, names = self._snapshot.board, self._index.names
        incoming = self._promised_load + load, self._promised_memory + memory
        admission = Admission(
            board, pod, self._rows(board.pool_of(pod)), self._now, *incoming, judging=Mode.OBSERVE
        )
        left, refusals = ~self._index.only([pod.node]), []
        for complaint, passing in self._checks(pod, admission):
            if refused := np.count_nonzero(left & ~passing):
                refusals.append(f"{refused} {complaint}")
            left &= passing
            if not left.any():
                summary = ", ".join(refusals) or "there is no other node"
                return Blocker(Reason.NO_DESTINATION, f"no node can take {load:.1f} CPUs: {summary}")
        at_peak = (admission.projected + admission.nodes.rise) / admission.nodes.size
        best = int(np.argmin(np.where(left, at_peak, np.inf)))
        if not steered:
            best, *others = likely_choices(
                board, pod, admission.nodes, self._open_to(pod) & ~self._tainted | left
            )
            if full := [names[at] for at in (best, *others) if not left[at]]:
                detail = f"by requests, the scheduler may choose {some(full)}, with no room for it"
                return Blocker(Reason.NO_DESTINATION, detail)
        return Destination(
            names[best], load, float(admission.projected[best]), float(admission.nodes.bound[best])
        )

    def could_stray(self, pod: Pod) -> bool:
        """Whether it could land on a node that is unmanaged or short of memory, and not stay Pending."""
        admission = Admission(
            self._snapshot.board,
            pod,
            self._index.names,
            self._now,
            memory=self.memory_of(pod),
            judging=Mode.OBSERVE,
        )
        return bool(((admission.over_bound["memory"] | ~admission.judged) & self._open_to(pod)).any())

    def memory_of(self, pod: Pod) -> float:
        """Its replacement will grow to as much as it has."""
        board = self._snapshot.board
        return max(board.memory_of([pod.uid], pod.node), board.memory_cost(pod).load)

    def _reserve(
        self, node: str, load: float, memory: float, requests: Mapping[str, float], exclusive: bool
    ) -> None:
        at = self._index.position[node]
        self._promised_load[at] += load
        self._promised_memory[at] += memory
        self._promised_exclusively[at] |= exclusive
        for resource, amount in {**requests, "pods": 1}.items():
            self._promised[resource][at] += amount

    def _open_to(self, pod: Pod) -> Flags:
        """The other nodes that the scheduler by itself would accept."""
        left, volumes = ~self._index.only([pod.node]), self._snapshot.volumes_of(pod)
        for _, passing in chain(self._filters.by_node(pod, volumes), self._filters.by_other_pods(pod, {})):
            left &= passing
        return left

    def _checks(self, pod: Pod, admission: Admission) -> Iterator[Check]:
        """The scheduler's filters and our own. The costly ones come last."""
        index = self._index
        yield "not Ready", index.ready
        yield "under disk, memory or PID pressure", index.unpressed
        yield from self._filters.by_node(pod, self._snapshot.volumes_of(pod))
        yield "of an OS or architecture that it is not seen to run on", self._proven_platforms(pod)
        yield "unmanaged", admission.judged
        yield "with no fresh report", admission.nodes.known
        sources = self._evicted_from.get(pod.workload, {})
        yield (
            "that just evicted its workload",
            ~index.only(n for n, until in sources.items() if until > self._now),
        )
        yield "under CPU pressure", admission.nodes.severity == 0
        yield "short of free memory", ~admission.over_bound["memory"]
        yield "with too little spare CPU", admission.admitted
        yield "that would turn Hard", admission.projected <= self._hard_bounds(admission.pool) + ROUNDING
        yield from self._filters.by_other_pods(pod, self._promised)
        yield from self._attachments.checks(pod, self._promised)
        clashing = self._promised["pods"] > 0 if minds_neighbours(pod) else self._promised_exclusively
        yield "reserved for another evicted pod that may clash with it", ~clashing

    def _proven_platforms(self, pod: Pod) -> Flags:
        """The scheduler does not know which of them an image was built for."""
        board, platforms = self._snapshot.board, self._index.platforms
        if len(platforms.code_of) == 1:
            return self._index.everywhere()
        states = map(board.nodes.__getitem__, board.replicas.by_node(pod.workload))
        proofs = (
            state.name
            for state in states
            if any(each.owner == pod.owner and each.ready_since is not None for each in state.pods.values())
        )
        return platforms.coded(platforms.codes[self._index.only([pod.node, *proofs])])

    def _hard_bounds(self, pool_name: str) -> Floats:
        """Another producer may admit more than our config would let the node keep."""
        if pool_name not in self._bounds:
            pools = (state.resolved and state.resolved.pool_for(pool_name) for state in self._index.states)
            self._bounds[pool_name] = np.array([pool.bounds.hard if pool else 0.0 for pool in pools])
        return self._bounds[pool_name]

    def _zeros(self) -> Floats:
        return np.zeros(len(self._index.names))
