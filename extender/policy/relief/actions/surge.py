"""`surge` starts a pod's replacement first, and evicts the pod only once that serves.

Without its label `pod-template-hash`, a pod is released by its ReplicaSet, which then makes another.
Services still select the released pod. With the label back, the ReplicaSet adopts it again.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self

from msgspec.structs import replace

from extender.policy.cluster.cluster import Cluster
from extender.policy.cluster.node_state import NodeState
from extender.policy.diagnose.diagnosis import Diagnosis
from extender.policy.model.pod import HASH_LABEL, RELEASED_ANNOTATION, Pod, Release
from extender.policy.model.rights import Right
from extender.policy.model.selectors import selects
from extender.policy.relief.actions.action import EventKind, MoveAction, Words, identity_fields
from extender.policy.relief.blockers import Blocker, Reason
from extender.policy.relief.hot_pool import HotPool
from extender.policy.relief.ledger import INTENT_TIMEOUT, Effect, Move, State
from extender.policy.relief.outcomes import measurement_of
from extender.policy.relief.planning import Planning
from extender.policy.relief.readiness import is_proven, ready_for
from extender.policy.relief.snapshot import Snapshot

# For how many seconds a new pod must have been Ready. Endpoints take a moment to reach every proxy, and a
# pod with no probe is Ready before it has loaded.
_WITH_A_PROBE, _WITHOUT_A_PROBE = 5.0, 30.0
_CLOCK_ERROR = 1.0  # the API server tells its time in whole seconds
_UNDONE = EventKind("Normal", "CPUPressureSurgeUndone", "Took back the surge of a pod of this node.")
_FINISHED = EventKind("Normal", "CPUPressureSurgeFinished", "Evicted a surged pod from this node.")


class Surge(Move, frozen=True, kw_only=True, tag="surge"):
    overlaps: ClassVar[bool] = True

    grace_period: int = -1  # of the eviction that ends it
    marked: bool = True  # the pod has our marks, as far as we know
    why_undone: str = ""  # once it is decided that the pod goes back to its ReplicaSet

    @classmethod
    def noted_on(cls, pod: Pod, node_uid: str = "") -> "Surge":
        """Makes one from the pod's marks, with enough in it to finish or undo it."""
        at, replicas = (pod.release.at, pod.release.replicas) if pod.release else (0.0, 0)
        return cls(**identity_fields(pod, at), replicas=replicas, node_uid=node_uid)

    @property
    def may_need_undoing(self) -> bool:
        return self.marked and self.state != State.REHEARSED

    @property
    def is_undone(self) -> bool:
        return bool(self.why_undone)

    def refused(self, cause: str, now: float, seconds: float) -> Self:
        return replace(super().refused(cause, now, seconds), marked=False)

    def shows_in(self, cluster: Cluster) -> bool:
        pod = cluster.pod_on(self.node, self.uid)
        return pod is None or pod.terminating or pod.release is not None

    def is_made_good_by(self, pod: Pod) -> bool:
        """The old pod counts again once it has been given back."""
        return pod.release is None and (pod.uid != self.uid or self.is_undone)

    def without_replacement(self) -> Self:
        failed = super().without_replacement()
        return replace(failed, why_undone=failed.missing)

    def ended(self) -> Self:
        """The next review sees in the pod what has become of it."""
        return self


def is_covered(release: Release, wanted: int, others: Sequence[Pod], serving: Iterable[Pod]) -> bool:
    """Whether the Deployment can do without its released pod. `others` are all its other live pods."""
    serving_uids = {pod.uid for pod in serving}
    members = [pod for pod in others if pod.release is None]
    if sum(pod.uid in serving_uids for pod in members) >= wanted:
        return True
    # An older pod that is not Ready has troubles of its own.
    counted = sum(pod.uid in serving_uids or pod.created < release.at for pod in members)
    # A pod that was released later stays until its own replacement serves.
    counted += sum(pod.release is not None and pod.release.at > release.at for pod in others)
    replacement = release.replacement_among(members)
    is_replaced = replacement is not None and replacement.uid in serving_uids
    return is_replaced and counted >= min(wanted, release.replicas)


class SurgeAction(MoveAction[Surge]):
    name = "surge"
    step_type = Surge
    words = Words(
        past="surged",
        meaning="We had a new pod started on another node, and removed the old one once that was Ready.",
        taken=EventKind(
            "Warning", "CPUPressureSurge", "Surged a pod from this node, which was short of CPU."
        ),
        remark="It serves until its replacement does.",
        leftovers="unfinished surges",
    )
    reads = (
        Right(("list", "watch"), "services"),
        Right(("list", "watch"), "networkpolicies.networking.k8s.io"),
        Right(("list", "watch"), "daemonsets.apps"),
    )
    # Some clusters let only those change a pod's owners who may delete it. A policy forbids the deletion.
    writes = (Right(("get", "patch", "delete"), "pods"), Right(("create",), "pods/eviction"))

    def is_considered(self, pod: Pod, snapshot: Snapshot) -> bool:
        is_of_a_deployment = "/Deployment/" in pod.workload and pod.workload in snapshot.objects.workloads
        return is_of_a_deployment and snapshot.may(self.name, pod.node)

    def is_due(self, pool: HotPool) -> bool:
        return pool.urgent or pool.halfway_to_hard or pool.may_make_more_room

    def why_not(self, pod: Pod, planning: Planning) -> Blocker | None:
        """Room and quota for two pods at once are checked with the destination."""
        why = next(_why_two_cannot_run(pod, planning), None)
        return Blocker(Reason.CANNOT_SURGE, *why) if why else None

    def new_step(self, pod: Pod, snapshot: Snapshot, **fields: Any) -> Surge:
        return Surge(**fields, grace_period=snapshot.config_of(pod.node).eviction.grace_period_seconds)

    def reviewed(self, step: Surge, planning: Planning) -> Surge | None:
        surge = super().reviewed(_with_own_replacement(step, planning), planning)
        if surge is None or surge.state in (State.INTENDED, State.REFUSED, State.REHEARSED):
            return surge
        pod = surge.pod_in(planning.snapshot.cluster)
        if pod and pod.release:
            surge = replace(surge, marked=True, why_undone=_why_give_back(surge, pod, planning))
        elif pod is None or surge.is_undone or planning.now - surge.at > INTENT_TIMEOUT:
            why = surge.why_undone or ("someone else gave the pod back" if pod else "")
            surge = replace(surge, marked=_is_marked(pod), why_undone=why)
        return _given_up(surge, planning) if surge.is_undone and surge.open else surge

    def is_in_force(self, step: Surge, snapshot: Snapshot) -> bool:
        return _is_marked(step.pod_in(snapshot.cluster))

    def is_over(self, step: Surge, planning: Planning) -> bool:
        pod = step.pod_in(planning.snapshot.cluster)
        if pod is None or not _is_marked(pod):
            return False
        return step.is_undone or pod.release is None or _is_ready_to_go(step, pod, planning)

    def unrecorded(self, snapshot: Snapshot) -> list[Surge]:
        recorded = {surge.uid for surge in snapshot.ledger.of(Surge) if surge.counts}
        cluster = snapshot.cluster
        lost = (pod for pod in cluster.marked.values() if _is_marked(pod) and pod.uid not in recorded)
        return [
            Surge.noted_on(pod, node.uid)
            for pod in lost
            if (node := cluster.nodes[pod.node].node) and not pod.terminating
        ]

    def describe_in_force(self, step: Surge, snapshot: Snapshot) -> str:
        released = f"{step.full_name} is released from its ReplicaSet"
        if step.is_undone:
            return f"{released}, and is being given back, as {step.why_undone}."
        is_waiting = step.scale_up and not step.replacement
        waits = " That waits for an autoscaler to add a node." if is_waiting else ""
        return f"{released}. {self.words.remark}{waits}"

    def describe_outcome(self, step: Surge) -> str:
        if step.is_undone:
            return f"The surge of {step.full_name} is given up, as {step.why_undone}. The pod stays."
        return super().describe_outcome(step)

    def detail(self, step: Surge) -> str:
        return step.why_undone or step.missing

    def ending(self, step: Surge) -> tuple[EventKind, str]:
        if step.is_undone:
            return _UNDONE, f"Gave {step.full_name} back to its ReplicaSet, as {step.why_undone}."
        return (
            _FINISHED,
            f"Evicted {step.full_name}, which we surged and its Deployment no longer needs.",
        )


SURGE = SurgeAction()


def _why_two_cannot_run(pod: Pod, planning: Planning) -> Iterator[tuple[str, str]]:
    """Yields each obstacle to a surge, with its remedy."""
    objects = planning.snapshot.objects
    deployment = objects.workloads[pod.workload]
    if not deployment.allows_overlap:
        yield (
            "its Deployment's strategy stops the old pod first",
            "give its Deployment the strategy RollingUpdate, with a maxSurge above 0",
        )
    if deployment.rolling_out:
        yield "a rollout is under way", "get the rollout to finish"
    if (node := planning.snapshot.cluster.nodes[pod.node].node) and node.is_being_emptied:
        yield "its node is being drained, and a drain refuses a released pod", "let the drain move it"
    if _is_marked(pod):
        yield "an earlier surge has yet to end", "wait for that surge to end"
    for claim in pod.claims:
        # A claim that is named after the pod is ephemeral, so the new pod gets its own.
        volume = None if claim.startswith(f"{pod.name}-") else objects.volume_of(pod, claim)
        if volume and volume.single_node:
            yield (
                f"only one node at a time can use the volume {volume.name}",
                "give it a ReadWriteMany volume",
            )
    yield from _why_label_is_needed(pod, planning)
    if pod.spec.constraints.spreads and planning.destinations().could_end_skewed(pod):
        yield (
            "its replacement could break its topology spread, in which the old pod still counts",
            f"add {HASH_LABEL} to the matchLabelKeys of its topology spread",
        )


def _why_label_is_needed(pod: Pod, planning: Planning) -> Iterator[tuple[str, str]]:
    unlabelled = {key: value for key, value in pod.labels.items() if key != HASH_LABEL}
    for selecting in planning.snapshot.objects.selecting_pods_of(pod.namespace):
        if selecting.adopts and selects(selecting.selector, unlabelled):
            yield (
                f"the {selecting.kind} {selecting.name} would adopt it",
                f"narrow the selector of the {selecting.kind} that would adopt it",
            )
        elif not selecting.adopts and (
            selects(selecting.selector, pod.labels) != selects(selecting.selector, unlabelled)
        ):
            yield (
                f"the {selecting.kind} {selecting.name} selects by its label {HASH_LABEL}",
                f"take {HASH_LABEL} out of the selector of its {selecting.kind}",
            )


def _is_marked(pod: Pod | None) -> bool:
    return pod is not None and RELEASED_ANNOTATION in pod.annotations


def _is_ready_to_go(surge: Surge, pod: Pod, planning: Planning) -> bool:
    cluster = planning.snapshot.cluster
    deployment = cluster.objects.workloads.get(pod.workload)
    if pod.release is None or deployment is None or _pool_without_room(surge, planning):
        return False
    others = _others(pod, planning)
    serving = [
        other
        for other in others
        if other.node
        and _serves(other, cluster.nodes[other.node], deployment.min_ready_seconds, planning.now)
    ]
    return is_covered(pod.release, deployment.replicas, others, serving)


def _given_up(surge: Surge, planning: Planning) -> Surge:
    """A cause whose replacement overloaded its node is backed off, or it would try one node after another."""
    new = surge.replacement_in(planning.snapshot.cluster) if surge.cause else None
    pool, own = measurement_of(new, planning.snapshot.cluster, planning.now) if new else (None, None)
    if pool and own and pool.status.level == "Hard" and pool.demand - own.demand.cpus <= pool.capacity:
        return replace(surge, state=State.NOT_COOLED, effect=Effect.MOVED_THE_PROBLEM)
    return replace(surge, state=State.UNVERIFIED)


def _pool_without_room(surge: Surge, planning: Planning) -> Diagnosis | None:
    """Returns the replacement's pool if the pod would starve there, or would add its overload to another.

    That is no reason to keep a pod that serves nobody, or that a drain is about to take.
    """
    cluster = planning.snapshot.cluster
    old, new = surge.pod_in(cluster), surge.replacement_in(cluster)
    if old is None or old.ready_since is None or new is None or new.terminating:
        return None
    if (node := cluster.nodes[old.node].node) and node.is_being_emptied:
        return None
    pool, finding = measurement_of(new, cluster, planning.now)
    is_at_risk = surge.cause or (finding is not None and finding.starved)
    return pool if pool and pool.contended and is_at_risk else None


def _others(pod: Pod, planning: Planning) -> list[Pod]:
    return [other for other in planning.protections.all_pods(pod.workload) if other.uid != pod.uid]


def _with_own_replacement(surge: Surge, planning: Planning) -> Surge:
    """The release tells which new pod is whose, when several pods of a Deployment are surged at once."""
    pod = surge.pod_in(planning.snapshot.cluster)
    if surge.replacement or surge.is_undone or pod is None or pod.release is None:
        return surge
    new = pod.release.replacement_among(_others(pod, planning))
    if new is None or not new.node:
        return surge
    # What was missing until now was a node.
    return replace(surge, replacement=new.uid, destination=new.node, missing="")


def _serves(pod: Pod, state: NodeState, min_ready_seconds: float, now: float) -> bool:
    least = max(min_ready_seconds, _WITH_A_PROBE if pod.spec.has_probe else _WITHOUT_A_PROBE)
    has_lasted = (ready_for(pod, state, now) or 0.0) >= least + _CLOCK_ERROR
    return has_lasted and (pod.restarted_at is None or is_proven(pod, state, now))


def _why_give_back(surge: Surge, pod: Pod, planning: Planning) -> str:
    """A replacement that serves after all lets the surge finish, even if we had meant to undo it."""
    if planning.protections.from_any_action(pod):
        return "the pod is now protected"
    if _is_ready_to_go(surge, pod, planning):
        return ""
    if (pool := _pool_without_room(surge, planning)) and pool.status.level == "Hard":
        return surge.why_undone or f"its replacement went to {surge.destination}, which is short of CPU too"
    return surge.why_undone or _why_stop_waiting(pod, planning)


def _why_stop_waiting(pod: Pod, planning: Planning) -> str:
    """Returns an empty text while the released pod should wait for its replacement."""
    snapshot = planning.snapshot
    node, config = snapshot.cluster.nodes[pod.node].node, snapshot.config_of(pod.node).eviction
    deployment = snapshot.objects.workloads.get(pod.workload)
    if node is None or node.is_being_emptied:
        return "its node is being drained"
    if deployment is None or pod.release is None:
        return "its Deployment has gone"
    if not snapshot.is_on(SURGE.name, pod.node):
        return "surges are paused or switched off"
    patience = config.outcome.timeout + max(deployment.min_ready_seconds, config.min_pod_age)
    return "its replacement has not stayed Ready" if planning.now > pod.release.at + patience else ""
