"""How many pods may move: budgets, back-offs and PodDisruptionBudgets."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from copy import copy

from extender.policy.model.pod import Pod
from extender.policy.model.workload import DisruptionBudget
from extender.policy.relief.blockers import Blocker, Reason, moment
from extender.policy.relief.ledger import FAULT_SECONDS, MOST_STEPS, Move, State
from extender.policy.relief.protections import NO_SYMPTOMS, Symptoms
from extender.policy.relief.readiness import is_proven
from extender.policy.relief.snapshot import Snapshot
from extender.policy.scheduler.selector_index import SelectorIndex
from extender.policy.words import duration, plural, some

MOVED_IN_A_DRY_RUN = Blocker(Reason.ALREADY_EVICTED, "this dry run already counts it as moved")

# Unless they are set, budgets grow with the cluster. The ledger must be able to remember the moves.
_MOVES_PER_NODE, _FEWEST_MOVES, _MOST_MOVES = 3, 20, 150
_FEWEST_FOR_A_NAMESPACE = 10
_FOR_A_WORKLOAD = 2
_WAITING_FOR_NODES = 0.5  # of the cluster's budget
# Creation times are cut to seconds, and they tell which released pod a new one replaces.
_BETWEEN_SURGES = 4.0


class Budgets:
    """It counts the ledger's moves, and those that a plan has added with `after`."""

    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot = snapshot
        self._config = snapshot.cluster.config.eviction.budgets
        self._now = now
        by_size = min(max(_MOVES_PER_NODE * len(snapshot.cluster.nodes), _FEWEST_MOVES), _MOST_MOVES)
        self._for_cluster = by_size if self._config.cluster is None else self._config.cluster
        self.for_any_workload = _FOR_A_WORKLOAD if self._config.workload is None else self._config.workload
        self._pods_by_namespace = snapshot.cluster.pods_by_namespace
        self._by_pod: dict[str, Move] = {}  # by UID
        self._unfinished: dict[str, tuple[Move, ...]] = {}  # by workload, the latest first
        self._counted: list[Move] = []  # the moves that use up the budgets
        self._when_spent: dict[tuple[Reason, str, int], Blocker] = {}  # many pods share each of these
        self._by_namespace: Counter[str] = Counter()
        self._by_workload: Counter[str] = Counter()
        self._by_pdb: Counter[DisruptionBudget] = Counter()
        self._pdbs: SelectorIndex[DisruptionBudget] = SelectorIndex()
        for pdb in snapshot.objects.disruption_budgets:
            self._pdbs.add(pdb.namespace, pdb.selector, pdb)
        for move in snapshot.ledger.moves:
            self._count(move)
        self._other_steps = len(snapshot.ledger.steps) - len(self._by_pod)

    def after(self, pod: Pod, move: Move) -> "Budgets":
        """Returns the budgets with this move spent. These stay as they are."""
        spent = copy(self)
        spent._by_pod, spent._unfinished = self._by_pod.copy(), self._unfinished.copy()
        spent._by_namespace, spent._by_workload = self._by_namespace.copy(), self._by_workload.copy()
        spent._counted, spent._when_spent = self._counted.copy(), {}
        spent._by_pdb = self._by_pdb + Counter(self._pdbs_of(pod))
        spent._count(move)
        return spent

    @property
    def left_for_cluster(self) -> int:
        return max(0, self._for_cluster - self._by_namespace.total())

    def left_for(self, workload: str, overlaps: bool) -> int:
        return self._for_workload(workload, overlaps) - self._by_workload[workload]

    def part_for(self, namespace: str, whole: int) -> int:
        """A namespace may have twice its share of the cluster's pods, of anything that is rationed."""
        pods = self._pods_by_namespace
        return min(whole, math.ceil(2 * whole * pods[namespace] / max(pods.total(), 1)))

    def blockers_of_cluster(self) -> Iterator[Blocker]:
        if not self.left_for_cluster:
            yield self._spent(Reason.CLUSTER_BUDGET, "the cluster", self._for_cluster, self._counted)
        if len(self._by_pod) + self._other_steps >= MOST_STEPS:
            yield Blocker(Reason.LEDGER_FULL, f"the ledger is full, with {MOST_STEPS} recent actions")

    def blockers_of(
        self, pod: Pod, symptoms: Symptoms = NO_SYMPTOMS, overlaps: bool = False
    ) -> Iterator[Blocker]:
        """If the move `overlaps`, the pod stays until its replacement is Ready."""
        unfinished = self._unfinished.get(pod.workload, ())
        waits = (self._wait_for(move, pod, symptoms, overlaps) for move in unfinished)
        if earlier := self._own_move(pod, overlaps) or next(filter(None, waits), None):
            yield earlier
        back_off = self._snapshot.ledger.back_offs.get(pod.workload)
        # Such a pod takes no problem with it, and has nothing to lose if its replacement starts.
        is_harmless = symptoms.blameless and (symptoms.down or overlaps)
        if back_off and back_off.until > self._now and (back_off.unreplaced or not is_harmless):
            failed = plural(back_off.failures, "failed move")
            yield Blocker(
                Reason.BACKED_OFF,
                f"its workload is left alone until {moment(back_off.until)}, after {failed}",
            )
        if self._by_namespace[pod.namespace] >= (budget := self._for_namespace(pod.namespace)):
            moves = (move for move in self._counted if move.namespace == pod.namespace)
            yield self._spent(Reason.NAMESPACE_BUDGET, f"the namespace {pod.namespace}", budget, moves)
        if self.left_for(pod.workload, overlaps) <= 0:
            budget = self._for_workload(pod.workload, overlaps)
            moves = (move for move in self._counted if move.workload == pod.workload)
            yield self._spent(Reason.WORKLOAD_BUDGET, f"its workload {pod.workload_name}", budget, moves)
        yield from self._by_disruption_budget(pod, symptoms, overlaps)

    def blockers_of_scale_up(self, node_kind: int) -> Iterator[Blocker]:
        scale_ups = [move for move in self._by_pod.values() if move.scale_up]
        for move in scale_ups:
            if move.state == State.STRANDED and move.node_kind == node_kind:
                detail = f"it needs a kind of node that no autoscaler added for {move.full_name}"
                yield Blocker(Reason.SCALE_UP_HALTED, detail)
                return
        waiting = sum(move.open and not move.replacement for move in scale_ups)
        if waiting >= max(1.0, _WAITING_FOR_NODES * self._for_cluster):
            detail = (
                f"it needs a new node, and the autoscaler has yet to serve {plural(waiting, 'other pod')}"
            )
            yield Blocker(Reason.SCALE_UP_PENDING, detail)

    def _for_workload(self, workload: str, overlaps: bool) -> int:
        """A large workload has pods on many hot nodes, and loses nothing when one of them is surged."""
        known = self._snapshot.objects.workloads.get(workload)
        if self._config.workload is None and overlaps and known:
            return max(self.for_any_workload, known.replicas)
        return self.for_any_workload

    def _for_namespace(self, namespace: str) -> int:
        if self._config.namespace is not None:
            return self._config.namespace
        if self._by_namespace[namespace] < _FEWEST_FOR_A_NAMESPACE:
            return _FEWEST_FOR_A_NAMESPACE  # which spares counting the pods
        return max(_FEWEST_FOR_A_NAMESPACE, self.part_for(namespace, self._for_cluster))

    def _own_move(self, pod: Pod, overlaps: bool) -> Blocker | None:
        move = self._by_pod.get(pod.uid)
        if move is None:
            return Blocker(Reason.ALREADY_EVICTED) if pod.release else None
        if move.is_undone and not move.refusal:
            detail = f"its {move.action} at {moment(move.at)} was given up, and is not tried again for now"
            return Blocker(Reason.ALREADY_EVICTED, detail, "raise its CPU request to what it needs")
        if move.counts and not move.refusal:
            return MOVED_IN_A_DRY_RUN if move.state == State.REHEARSED else Blocker(Reason.ALREADY_EVICTED)
        # That two pods may not overlap says nothing against replacing the pod in another way.
        if (move.counts or move.until > self._now) and (overlaps or not move.overlaps):
            return Blocker(Reason.REFUSED, f"the API server refused to {move.action} it ({move.refusal})")
        return None

    def _wait_for(self, move: Move, pod: Pod, symptoms: Symptoms, overlaps: bool) -> Blocker | None:
        """One pod of a workload is away at a time, so a pod waits for the replacement of a moved sibling.

        If both are causes, the pod also waits for the move to be judged, unless it is down, or is on the
        node that the sibling has left.
        """
        if move.missing and not move.overlaps:
            return Blocker(
                Reason.REPLACEMENT_MISSING, f"its sibling {move.name} was evicted, and {move.missing}"
            )
        if overlaps and symptoms.blameless and self._may_surge_beside(move, pod):
            return None
        left_this_node = move.node == pod.node != move.destination
        awaits_verdict = move.cause and not (left_this_node or symptoms.down or symptoms.blameless)
        cluster = self._snapshot.cluster
        new = move.replacement_in(cluster)
        if awaits_verdict or not (new and is_proven(new, cluster.nodes[new.node], self._now)):
            detail = (
                f"its sibling {move.name} was moved at {moment(move.at)}, and the result is not yet known"
            )
            return Blocker(Reason.AWAITING_OUTCOME, detail, "wait to see whether its sibling's move helped")
        return None

    def _may_surge_beside(self, move: Move, pod: Pod) -> bool:
        """No pod is away during a surge, so several may go on if their replacements can be told apart."""
        # We check a hard topology spread for only one extra pod.
        if not move.overlaps or pod.spec.constraints.spreads:
            return False
        if move.replacement:
            return not move.missing and self._now >= move.at + _BETWEEN_SURGES
        # Until a cause's replacement is bound, the extender takes any new pod of the workload for it.
        old = None if move.cause else move.pod_in(self._snapshot.cluster)
        waiting = (new for new in self._snapshot.cluster.unbound.values() if new.workload == move.workload)
        new = old.release.replacement_among(waiting) if old and old.release else None
        return new is not None and self._now >= new.created + _BETWEEN_SURGES

    def _by_disruption_budget(self, pod: Pod, symptoms: Symptoms, overlaps: bool) -> Iterator[Blocker]:
        """The API server has the last word. Asking first lets a dry run and `explain` say the same."""
        pdbs = self._pdbs_of(pod)
        if len(pdbs) > 1:
            names = some(sorted(pdb.name for pdb in pdbs))
            yield Blocker(
                Reason.DISRUPTION_BUDGET,
                f"the API server evicts no pod that several PodDisruptionBudgets cover ({names})",
                "let only one PodDisruptionBudget cover it",
            )
        elif pdbs and not self._allows(pdbs[0], pod, symptoms, overlaps):
            if self._by_pdb[pdbs[0]]:
                detail = f"another move takes what its PodDisruptionBudget {pdbs[0].name} allows"
                yield Blocker(Reason.DISRUPTION_BUDGET, detail, "wait for the other pod's replacement")
            else:
                detail = f"its PodDisruptionBudget {pdbs[0].name} allows no disruption"
                yield Blocker(
                    Reason.DISRUPTION_BUDGET, detail, "let its PodDisruptionBudget allow a disruption"
                )

    def _allows(self, pdb: DisruptionBudget, pod: Pod, symptoms: Symptoms, overlaps: bool) -> bool:
        if overlaps:  # the API server would count the new pod as one more that may be disrupted
            return not self._by_pdb[pdb] and pdb.allows_replacing(pod.ready_since is not None)
        # The API server has rules of its own for a pod that is not Ready.
        return symptoms.down or pdb.allowed > self._by_pdb[pdb]

    def _pdbs_of(self, pod: Pod) -> list[DisruptionBudget]:
        return list(self._pdbs.selecting(pod.namespace, pod.labels))

    def _count(self, move: Move) -> None:
        self._by_pod[move.uid] = move
        age = self._now - move.at
        # A webhook that denied an eviction may be about to move the pod itself.
        was_denied = move.counts and move.refusal and age < FAULT_SECONDS
        if move.open or move.missing or was_denied:
            self._unfinished[move.workload] = (move, *self._unfinished.get(move.workload, ()))
        if move.state == State.INTENDED or (move.counts and age < self._config.window):
            self._counted.append(move)
            self._by_namespace[move.namespace] += 1
            self._by_workload[move.workload] += 1

    def _spent(self, reason: Reason, whose: str, budget: int, moves: Iterable[Move]) -> Blocker:
        """Says when the budget next allows a move. `moves` are those that have used it up."""
        if not budget:
            return Blocker(reason, f"{whose} has a budget of 0 moves")
        if (key := (reason, whose, budget)) not in self._when_spent:
            window = self._config.window
            free_at = sorted(move.at for move in moves)[-budget] + window
            used = f"{whose} has used its {plural(budget, 'move')} for these {duration(window)}"
            detail = f"{used}, and the next is possible at {moment(free_at)}"
            self._when_spent[key] = Blocker(reason, detail, f"wait for the next move, or {reason.remedy}")
        return self._when_spent[key]
