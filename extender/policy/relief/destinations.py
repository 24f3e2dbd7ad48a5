"""Where a pod's replacement could go, by the scheduler's rules and by placement's own projection."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from extender.policy.arrays import Flags, Floats, Positions
from extender.policy.cluster.objects import Objects
from extender.policy.config.grouping import Mode
from extender.policy.measure.contention import NEARLY_FULL
from extender.policy.model.node import HOSTNAME_LABEL, Node
from extender.policy.model.pod import Pod
from extender.policy.model.selectors import selects
from extender.policy.model.volume import Volume
from extender.policy.placement.ranking import Ranking
from extender.policy.relief import no_destination as words
from extender.policy.relief.blockers import Blocker, Reason
from extender.policy.relief.detours import Detours
from extender.policy.relief.ledger import Move, State
from extender.policy.relief.replacement import expected_replacement, why_unsteered
from extender.policy.relief.signals import DETOUR_TAINT, HARD_TAINT, OUR_KEYS, TOLERATE_OUR_TAINTS
from extender.policy.relief.snapshot import Snapshot
from extender.policy.scheduler.choices import counts_by_hash, left_out_of_spread, likely_choices
from extender.policy.scheduler.filters import TAINTED, TOO_SMALL, Check, SchedulerFilters
from extender.policy.scheduler.neighbours import minds_neighbours
from extender.policy.scheduler.preemption import freed_by_preemption
from extender.policy.units import ROUNDING
from extender.policy.words import cpus_in_words, some

# The scheduler's old name for volume attachments. Under it, they are promised like any other resource.
_ATTACHMENTS = "attachable-volumes-csi-"
# An autoscaler sizes a new node by requests, so it has only about this many CPUs to spare.
_SPARE_ON_A_NEW_NODE = 1.0
_LOWEST_SERVED_PRIORITY = -10  # Cluster Autoscaler adds no node for a pod below it


class Destination(NamedTuple):
    node: str
    projected: float  # its demand, with the pod's
    admit_bound: float
    detours: tuple[str, ...] = ()  # the nodes that need one first, or the scheduler might prefer them
    must_wait: bool = False  # another replacement is on its way to one of those, and would be turned away


def room_needed(pod: Pod, snapshot: Snapshot) -> dict[str, float]:
    """Returns the requests of the pod's replacement, and its volume attachments."""
    attachments = _attachments(pod, snapshot.objects)
    requests = expected_replacement(pod, snapshot).spec.requests
    return {**requests, **{_ATTACHMENTS + driver: count for driver, count in attachments.items()}}


def node_kind(pod: Pod) -> int:
    """Returns a digest that is the same for pods that an autoscaler would serve with the same nodes."""
    wanted = pod.spec.constraints
    devices = sorted(pod.spec.requests.keys() - {"cpu", "memory", "ephemeral-storage"})
    company = pod.workload if minds_neighbours(pod) or pod.claims else ""
    asked = (
        wanted.node_selector,
        wanted.required_nodes,
        wanted.tolerations,
        pod.spec.scheduler_name,
        devices,
        company,
    )
    return zlib.crc32(repr(asked).encode())


def _fits_a_new_node(pod: Pod, old: Node) -> bool:
    """Whether it could run on a node like its old one, with another name and none of its pods."""
    identity = (old.name, old.labels.get(HOSTNAME_LABEL))
    labels = {key: "" if value in identity else value for key, value in old.labels.items()}
    wanted = pod.spec.constraints
    return (
        selects(wanted.node_selector, labels)
        and (wanted.required_nodes is None or any(term.matches("", labels) for term in wanted.required_nodes))
        and all(labels.get(term.topology_key) for term in wanted.pod_affinity)
    )


class Destinations:
    """It counts the room that is promised to the ledger's moves, and to those added with `after`."""

    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot, self._cluster, self._objects = snapshot, snapshot.cluster, snapshot.objects
        self._now = now
        self._filters = SchedulerFilters(self._cluster)
        self._index = self._filters.index
        self._left_nodes = snapshot.ledger.left_nodes()
        self._tainted = self._index.only(snapshot.imagined_taints)
        self._detours = Detours(snapshot, now)
        self._added_detours: frozenset[str] = frozenset()
        self._rows = cache(lambda pool: self._cluster.candidates(pool, self._index.names, now))
        self._hard_bounds = cache(self._hard_bounds_of)
        self._free_attachments = cache(self._free_attachments_of)
        self._promised_demand, self._promised_memory = self._zeros(), self._zeros()
        self._promised: defaultdict[str, Floats] = defaultdict(self._zeros)  # by resource
        self._promised_exclusively = ~self._index.everywhere()
        for move in snapshot.ledger.moves:
            self._promise_to(move)
        for pod in self._cluster.nominated.values():
            if pod.nominated_node in self._index.position:
                demand, memory = self._cluster.cost(pod).load, self._cluster.memory_cost(pod).load
                self._promise(pod.nominated_node, demand, memory, pod.spec.requests, minds_neighbours(pod))

    def after(self, pod: Pod, demand: float, destination: Destination) -> "Destinations":
        """Returns the room that is left once the pod's replacement is there. This one stays as it is."""
        left = copy(self)
        left._promised_demand, left._promised_memory = (
            self._promised_demand.copy(),
            self._promised_memory.copy(),
        )
        left._promised_exclusively = self._promised_exclusively.copy()
        left._promised = defaultdict(self._zeros)
        left._promised.update({resource: amounts.copy() for resource, amounts in self._promised.items()})
        left._added_detours = self._added_detours.union(destination.detours)
        requests = room_needed(pod, self._snapshot)
        left._promise(destination.node, demand, self._memory_of(pod), requests, minds_neighbours(pod))
        return left

    def supposing(self, snapshot: Snapshot) -> "Destinations":
        """Returns the same room for a snapshot in which another action is switched on."""
        supposed = copy(self)
        supposed._detours = Detours(snapshot, self._now)
        return supposed

    def find(
        self, old: Pod, demand: float, overlaps: bool = False, doubt: float = 0.0
    ) -> Destination | Blocker:
        """Finds the best node for the pod's replacement. If the move `overlaps`, both run for a while.

        The demand may turn out to be higher by `doubt`.
        """
        pod = expected_replacement(old, self._snapshot)
        if blocker := next(self._blockers_anywhere(pod), None):
            return blocker
        if overlaps:
            pod = replace(pod, uid=f"after-{pod.uid}")
        rows = self._rows(self._cluster.pool_of(pod))
        memory = self._memory_of(old)
        incoming = self._promised_demand + demand, self._promised_memory + memory
        ranking = Ranking(self._cluster, pod, rows, self._now, *incoming, judging=Mode.OBSERVE)
        left, refusals = ~self._index.only([pod.node]), []
        for complaint, passing in self._checks(pod, ranking):
            if refused := int(np.count_nonzero(left & ~passing)):
                which = self._taints_against(pod, left & ~passing) if complaint == TAINTED else ""
                refusals.append(words.Refusal(complaint + which, refused))
            left &= passing
            if not left.any():
                return words.no_destination(
                    demand, refusals, self._new_node_fault(pod, demand, memory, ranking)
                )
        if overlaps and self._could_preempt(pod) and self._could_lose_its_room(pod):
            detail = "other moves may take the room for its replacement, which would then preempt other pods"
            return Blocker(Reason.NO_DESTINATION, detail, "wait until the other moved pods have been placed")
        if why_unsteered(old, self._snapshot):
            offered = (self._open_to(pod) & ~self._tainted) | left
            # The scheduler weighs a soft taint against the most that any node has, and this one may have two.
            if (own := self._cluster.nodes[old.node].node) and HARD_TAINT in own.taints:
                offered |= self._index.only([old.node])
            roomy = left & (ranking.projected + doubt <= ranking.nodes.bound + ROUNDING)
            if demand > pod.cpu_request:  # the scheduler will not see that it has filled the node
                roomy &= ranking.projected <= NEARLY_FULL * ranking.nodes.bound
            left_out = left_out_of_spread(self._cluster, old, overlaps)
            return self._choice_by_requests(pod, ranking, offered, roomy, left_out)
        fill_at_peak = (ranking.projected + ranking.nodes.rise) / ranking.nodes.size
        return _destination_at(int(np.argmin(np.where(left, fill_at_peak, np.inf))), ranking)

    def why_no_new_node(self, old: Pod, demand: float, node: Node) -> str:
        """Returns an empty text if the replacement would wait for a new node, which would serve it."""
        pod = replace(expected_replacement(old, self._snapshot), uid=f"after-{old.uid}")
        if demand > pod.cpu_request + _SPARE_ON_A_NEW_NODE:
            return f"an autoscaler would size a new one by its request of {cpus_in_words(pod.cpu_request)}"
        if self._open_to(pod, self._promised).any():
            return "no autoscaler would add one while its requests fit somewhere"
        if self._could_preempt(pod):
            return "its replacement would preempt other pods, and not wait for a new node"
        if pod.spec.priority < _LOWEST_SERVED_PRIORITY:
            return f"no autoscaler adds one for a priority of {pod.spec.priority}"
        if not _fits_a_new_node(pod, node):
            return "a new node like its own would not meet its selector or affinity"
        return ""

    def could_end_skewed(self, old: Pod) -> bool:
        """Whether a replacement that starts beside the pod could break a hard spread once that has gone."""
        counting_it = tuple(spread for spread in old.spec.constraints.spreads if not counts_by_hash(spread))
        pod = old.with_spec(constraints=replace(old.spec.constraints, spreads=counting_it))
        beside_it = self._filters.spread_met(replace(pod, uid=f"after-{pod.uid}"))
        return bool(
            (beside_it & ~self._filters.spread_met(pod) & self._index.selected_by(pod.spec.constraints)).any()
        )

    def _choice_by_requests(
        self, pod: Pod, ranking: Ranking, offered: Flags, roomy: Flags, left_out: Sequence[Pod]
    ) -> Destination | Blocker:
        """We have no say, so each node that the scheduler may choose must be `roomy`, or get a detour."""
        is_tolerant = pod.spec.constraints.tolerates(DETOUR_TAINT)

        def choices_with(detours: Iterable[str]) -> Positions:
            tainted = self._index.only(() if is_tolerant else detours)
            nodes = ranking.nodes.supposing(self._promised["cpu"], self._promised["memory"], tainted)
            return likely_choices(self._cluster, pod, nodes, offered, roomy, left_out)

        choices = choices_with(self._added_detours)
        full = [self._index.names[at] for at in choices[~roomy[choices]].tolist()]
        if full and self._detours.can_add(detours := self._added_detours.union(full), pod.node):
            choices = choices_with(detours)
        if not roomy[choices].all():
            detail = f"the scheduler goes by requests and may choose {some(full)}, with no room for it"
            remedy = "let our scheduler place it, or raise CPU requests to what pods really use"
            return Blocker(Reason.NO_DESTINATION, detail, remedy)
        must_wait = bool(self._promised["pods"][self._index.only(full)].any())
        return _destination_at(choices[0], ranking)._replace(detours=tuple(full), must_wait=must_wait)

    def _taints_against(self, pod: Pod, nodes: Flags) -> str:
        """Names the taints of these nodes that the pod does not tolerate, in brackets."""
        taints = (
            taint for taint in self._index.taints_on(nodes) if not pod.spec.constraints.tolerates(taint)
        )
        keys = {"ours, against CPU pressure" if taint.key in OUR_KEYS else taint.key for taint in taints}
        return f" ({some(sorted(keys), 2)})"

    def _new_node_fault(self, pod: Pod, demand: float, memory: float, ranking: Ranking) -> str:
        """Returns what would be wrong with a new node like the others, or an empty text if it would do."""
        index, own = self._index, self._index.only([pod.node])
        models = index.ready & index.uncordoned & ~own
        models = models if models.any() else own
        most_demand = np.where(ranking.nodes.known, ranking.nodes.bound, index.allocatable("cpu"))
        # A new node would come without our taints.
        checks = self._filters.for_new_nodes(pod, self._objects.volumes_of(pod), TOLERATE_OUR_TAINTS)
        most_memory = index.allocatable("memory")  # it is 0 where a node does not say
        is_large = (demand <= most_demand + ROUNDING) & ((memory <= most_memory) | (most_memory == 0))
        for complaint, passing in chain(checks, [(TOO_SMALL, is_large)]):
            models = models & passing
            if not models.any():
                return complaint
        return ""

    def _could_lose_its_room(self, pod: Pod) -> bool:
        """Each replacement that is on its way may land elsewhere than we think, and fill one of its nodes."""
        return bool(np.count_nonzero(self._open_to(pod)) <= self._promised["pods"].sum())

    def _could_preempt(self, pod: Pod) -> bool:
        freed = freed_by_preemption(pod, self._index)
        if not freed["pods"].any():
            return False
        filters, without_them = self._filters, {resource: -amounts for resource, amounts in freed.items()}
        checks = chain(
            filters.by_node(pod, self._objects.volumes_of(pod)), filters.by_requests(pod, without_them)
        )
        return bool((filters.passing(checks) & (freed["pods"] > 0) & ~self._index.only([pod.node])).any())

    def _memory_of(self, pod: Pod) -> float:
        """Its replacement will grow to as much as it has."""
        return max(self._cluster.memory_of([pod.uid], pod.node), self._cluster.memory_cost(pod).load)

    def _promise_to(self, move: Move) -> None:
        """Room stays promised while the replacement warms up, wherever it has landed."""
        cluster, position = self._cluster, self._index.position
        if not move.replacement:
            if move.destination in position and (move.open or move.state == State.REHEARSED):
                self._promise(move.destination, move.demand, move.memory, move.requests, move.exclusive)
            return
        pod = move.replacement_in(cluster)
        if pod and pod.node in position and (move.open or pod.uid in cluster.nodes[pod.node].unmeasured):
            counted = cluster.load_of([pod.uid], pod.node, cluster.pool_of(pod))
            self._promised_demand[position[pod.node]] += max(0.0, move.demand - counted)
            self._promised_memory[position[pod.node]] += max(0.0, move.memory - self._memory_of(pod))

    def _promise(
        self, node: str, demand: float, memory: float, requests: Mapping[str, float], exclusive: bool
    ) -> None:
        at = self._index.position[node]
        self._promised_demand[at] += demand
        self._promised_memory[at] += memory
        self._promised_exclusively[at] |= exclusive
        for resource, amount in {**requests, "pods": 1}.items():
            self._promised[resource][at] += amount

    def _blockers_anywhere(self, pod: Pod) -> Iterator[Blocker]:
        """Yields what would keep the pod from being made, or from leaving its node, whatever the room."""
        yield from (Blocker(Reason.PINNED, *tie) for tie in self._ties(pod))
        yield from (
            Blocker(Reason.UNKNOWN_CONSTRAINT, f"we cannot tell where it could run, {what}")
            for what in _unknowns(pod, self._objects)
        )
        yield from (Blocker(Reason.NOT_REPLACEABLE, *why) for why in _refusals(pod, self._objects))

    def _ties(self, pod: Pod) -> Iterator[tuple[str, str]]:
        """Yields each thing that ties the pod to its node, with its remedy."""
        workload = self._objects.workload_of(pod)
        if workload and workload.node_name:
            yield (
                "its template sets nodeName, so the replacement would come back",
                "take nodeName out of its template",
            )
        if pod.spec.constraints.pinned:
            yield (
                "its selector or affinity names one node",
                "let its node selector or affinity match more nodes",
            )
        neighbours = self._cluster.nodes[pod.node].pods.values()
        for claim in pod.claims:
            if (volume := self._objects.volume_of(pod, claim)) is None:
                continue
            if self._is_of_one_node(volume, pod.node):
                yield (
                    f"no other node can reach its volume {volume.name}",
                    "move its data to a volume that more nodes can reach",
                )
            for other in neighbours if volume.single_node else ():
                if other.uid != pod.uid and other.namespace == pod.namespace and claim in other.claims:
                    yield (
                        f"it shares the ReadWriteOnce claim {claim} with {other.name} on this node",
                        "give it a claim that no other pod uses",
                    )

    def _is_of_one_node(self, volume: Volume, node: str) -> bool:
        """A zone's only node may yet be joined by another, so a zonal volume never is."""
        others = self._index.matching(volume.required_nodes) & ~self._index.only([node])
        return not (volume.is_zonal or others.any())

    def _open_to(self, pod: Pod, promised: Mapping[str, Floats] | None = None) -> Flags:
        """Returns the other nodes that the scheduler by itself would accept."""
        filters, volumes = self._filters, self._objects.volumes_of(pod)
        checks = chain(filters.by_node(pod, volumes), filters.by_other_pods(pod, promised or {}))
        return filters.passing(checks) & ~self._index.only([pod.node])

    def _checks(self, pod: Pod, ranking: Ranking) -> Iterator[Check]:
        """Yields the scheduler's filters and our own. The costly ones come last."""
        index = self._index
        yield words.NOT_READY, index.ready
        yield words.KUBELET_PRESSURE, index.unpressed
        yield from self._filters.by_node(pod, self._objects.volumes_of(pod))
        yield words.OTHER_PLATFORM, self._proven_platforms(pod)
        yield words.UNMANAGED, ranking.judged
        yield words.UNREPORTED, ranking.nodes.known
        just_left = (
            node for node, until in self._left_nodes.get(pod.workload, {}).items() if until > self._now
        )
        yield words.JUST_LEFT, ~index.only(just_left)
        yield words.CPU_PRESSURE, ranking.nodes.severity == 0
        yield words.NO_FREE_MEMORY, ~ranking.short_of_memory
        yield words.NO_SPARE_CPU, ranking.admitted
        yield words.WOULD_TURN_HARD, ranking.projected <= self._hard_bounds(ranking.pool) + ROUNDING
        yield from self._filters.by_other_pods(pod, self._promised)
        yield from self._storage_checks(pod)
        clashing = self._promised["pods"] > 0 if minds_neighbours(pod) else self._promised_exclusively
        yield words.RESERVED, ~clashing

    def _storage_checks(self, pod: Pod) -> Iterator[Check]:
        needed, drivers = _attachments(pod, self._objects), self._objects.drivers
        for driver in (*needed, *pod.spec.inline_drivers):
            # Some drivers do not register, so one is missed only where the pod's own node shows it.
            if driver in drivers.get(pod.node, ()):
                having = (node for node, installed in drivers.items() if driver in installed)
                yield words.NO_DRIVER + driver, self._index.only(having)
        for driver, count in needed.items():
            wanted = self._promised.get(_ATTACHMENTS + driver, 0.0) + count
            yield words.AT_VOLUME_LIMIT + driver, wanted <= self._free_attachments(driver)

    def _free_attachments_of(self, driver: str) -> Floats:
        free = np.full(len(self._index.names), np.inf)
        for at, state in enumerate(self._index.states):
            if (limit := self._objects.drivers.get(state.name, {}).get(driver)) is not None:
                pods = (pod for pod in state.pods.values() if pod.claims)
                volumes = (volume for pod in pods for volume in self._objects.volumes_of(pod))
                free[at] = limit - len({volume.name for volume in volumes if volume.driver == driver})
        return free

    def _proven_platforms(self, pod: Pod) -> Flags:
        """The scheduler does not know which OS and architecture an image was built for."""
        platforms = self._index.platforms
        if len(platforms.code_of) == 1:
            return self._index.everywhere()
        siblings = self._cluster.pods_of_workload(pod.workload)
        proofs = (
            other.node for other in siblings if other.owner == pod.owner and other.ready_since is not None
        )
        return platforms.coded(platforms.codes[self._index.only([pod.node, *proofs])])

    def _hard_bounds_of(self, pool_name: str) -> Floats:
        """Another producer may admit more than our config would let the node keep."""
        pools = (state.resolved and state.resolved.pool_for(pool_name) for state in self._index.states)
        return np.array([pool.bounds.hard if pool else 0.0 for pool in pools])

    def _zeros(self) -> Floats:
        return np.zeros(len(self._index.names))


def _destination_at(position: int, ranking: Ranking) -> Destination:
    nodes = ranking.nodes
    return Destination(
        nodes.names[position], float(ranking.projected[position]), float(nodes.bound[position])
    )


def _attachments(pod: Pod, objects: Objects) -> Counter[str]:
    """Counts the pod's volumes by their CSI driver."""
    return Counter(volume.driver for volume in set(objects.volumes_of(pod)) if volume.driver)


def _unknowns(pod: Pod, objects: Objects) -> Iterator[str]:
    if pod.spec.has_resource_claims:
        yield "given its resourceClaims"
    if any(
        term.namespace_selector
        for term in pod.spec.constraints.pod_affinity + pod.spec.constraints.pod_anti_affinity
    ):
        yield "given a pod affinity or anti-affinity with a namespaceSelector"
    for claim in pod.claims:
        if objects.volume_of(pod, claim) is None:
            yield f"while its PersistentVolumeClaim {claim} is unbound or being deleted"


def _refusals(pod: Pod, objects: Objects) -> Iterator[tuple[str, str]]:
    """Yields each reason why the API server would refuse a new pod, with its remedy."""
    # Every cluster has the system's own classes, so none means that they are not known.
    if (
        pod.spec.priority_class
        and objects.priority_classes
        and pod.spec.priority_class not in objects.priority_classes
    ):
        yield f"its PriorityClass {pod.spec.priority_class} no longer exists", "restore its PriorityClass"
    for quota in objects.quotas_of(pod):
        # Only a StatefulSet waits until the pod has gone.
        if resource := quota.refuses(pod, beside_it=pod.owner_kind != "StatefulSet"):
            if not _states(pod, resource):
                detail = (
                    f"the ResourceQuota {quota.name} refuses a new pod that does not state its {resource}"
                )
                yield detail, "give it each request and limit that its ResourceQuota counts"
            else:
                used = f"{quota.used.get(resource, 0.0):,.12g} of {quota.hard[resource]:,.12g}"
                detail = (
                    f"the ResourceQuota {quota.name} has no room for a new pod, with {used} {resource} used"
                )
                yield detail, "raise its ResourceQuota"


def _states(pod: Pod, resource: str) -> bool:
    """Whether the pod has the request or the limit that a quota's resource counts."""
    kind, _, name = resource.rpartition(".")
    return name not in ("cpu", "memory") or name in (
        pod.spec.limits if kind == "limits" else pod.spec.requests
    )
