"""The one home of the reasons why a pod stays, however hot its node is."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from extender.policy.cluster.node_state import NodeState
from extender.policy.config.eviction import EvictionConfig, ScopeConfig
from extender.policy.config.grouping import Mode
from extender.policy.diagnose.diagnosis import findings_of
from extender.policy.model.controllers import gang_mark, leading_role, qualified, replaces_its_pods
from extender.policy.model.node import Node, Taint
from extender.policy.model.opt_outs import data_volumes, ecosystem_opt_outs
from extender.policy.model.pod import EVICT_ANNOTATION, SAFE_VOLUMES_ANNOTATION, Pod
from extender.policy.model.pools import is_judged
from extender.policy.model.volume import Volume
from extender.policy.patterns import is_labelled, is_within, matches_any, values_of
from extender.policy.relief.blockers import OPT_IN, Blocker, Reason, moment
from extender.policy.relief.readiness import LONGEST_START, in_server_time, is_proven, ready_for, running_for
from extender.policy.relief.replacement import SECOND_SCHEDULER, next_scheduler, why_unsteered
from extender.policy.relief.signals import SHIELD_TAINT, TAINT_KEY, our_taint
from extender.policy.relief.snapshot import Snapshot
from extender.policy.words import duration, some

# A scheduler that works binds a pod, or says why it cannot, in far less than this many seconds.
_LONGEST_SILENCE = 15.0

_MOVE_THE_DATA = "move its data to a volume that is not local"


def opted_in(pod: Pod) -> bool:
    return pod.annotations.get(EVICT_ANNOTATION, "").lower() == "true"


class Symptoms(NamedTuple):
    """What the overload has done to a pod. Each of these lifts some protection or wait."""

    down: bool = False  # it has starved into NotReady, so it serves nobody
    flapping: bool = False  # it starves, and is Ready only at times
    overdue: bool = False  # the overload has lasted too long to wait for new replicas
    blameless: bool = False  # it is no cause, so no overload goes with it


NO_SYMPTOMS = Symptoms()


class Protections:
    """It remembers what it has counted, so make a new one for each snapshot."""

    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot = snapshot
        self._cluster, self._objects = snapshot.cluster, snapshot.objects
        self._now = now

    def from_any_action(self, pod: Pod) -> list[Blocker]:
        """Returns the protections that hold even against an action that restarts nothing."""
        return [*self._by_choice(pod), *([] if opted_in(pod) else self._by_labels(pod))]

    def from_moves(
        self, pod: Pod, symptoms: Symptoms = NO_SYMPTOMS, overlaps: bool = False, shielded: bool = False
    ) -> list[Blocker]:
        """Returns every protection of a bound pod.

        If the move `overlaps`, its replacement comes first. If its node is `shielded`, or is about to be,
        the replacement cannot come back there.
        """
        blockers = [*_by_kind(pod), *self.from_any_action(pod), *self._by_scheduler(pod, shielded)]
        if opted_in(pod):
            return blockers
        blockers += [*self._by_other_tools(pod), *self._by_storage(pod)]
        if not (symptoms.down or symptoms.flapping):
            blockers += self._by_age(pod)
        return [*blockers, *self._by_role(pod), *self._by_workload(pod, symptoms, overlaps)]

    def live_pods(self, workload: str) -> list[Pod]:
        """Returns the workload's pods that are bound, and not terminating."""
        return self._live_pods.get(workload, [])

    def all_pods(self, workload: str) -> list[Pod]:
        """Returns the workload's pods that are not terminating, with those that wait for a node."""
        return [*self.live_pods(workload), *self._unbound.get(workload, ())]

    def _by_choice(self, pod: Pod) -> Iterator[Blocker]:
        if pod.mirror:
            yield Blocker(Reason.MIRROR_POD)
        if pod.terminating:
            yield Blocker(Reason.TERMINATING)
        # A mistyped value counts as a no.
        if EVICT_ANNOTATION in pod.annotations and not opted_in(pod):
            value = pod.annotations[EVICT_ANNOTATION]
            yield Blocker(
                Reason.OPTED_OUT, f'it has opted out with the annotation {EVICT_ANNOTATION}: "{value}"'
            )
        pool = self._cluster.pool_of(pod)
        if not is_judged(pool, self._snapshot.config_of(pod.node).load.skip_pools):
            remedy = "run it in the share pool"
            if is_judged(pool, ()):
                remedy += ", or take its pool out of load.skipPools"
            yield Blocker(Reason.SKIPPED_POOL, f"it runs in the pool {pool}, which is not judged", remedy)
        yield from islice(self._by_namespace(pod), 1)

    def _by_namespace(self, pod: Pod) -> Iterator[Blocker]:
        own, labels = self._config(pod).scope, self._objects.namespaces.get(pod.namespace)
        for scope in self._excluding_scopes(pod):
            if not is_within(pod.namespace, own.namespaces, but_not=scope.exclude_namespaces):
                if matches_any(pod.namespace, scope.exclude_namespaces):
                    why = "is in eviction.scope.excludeNamespaces"
                    remedy = "take its namespace out of eviction.scope.excludeNamespaces"
                else:
                    why = "is not in eviction.scope.namespaces"
                    remedy = "add its namespace to eviction.scope.namespaces"
            elif labels is None and (own.namespace_labels or scope.exclude_namespace_labels):
                why = "has labels that we cannot read, and eviction.scope chooses by them"
                remedy = "grant the right to list and watch namespaces"
            elif not is_labelled(labels or {}, own.namespace_labels, but_not=scope.exclude_namespace_labels):
                why, change = _label_at_fault(
                    labels or {}, own.namespace_labels, scope.exclude_namespace_labels, "namespaceLabels"
                )
                remedy = f"give its namespace {change}"
            else:
                continue
            yield Blocker(Reason.NAMESPACE_SCOPE, f"its namespace {pod.namespace} {why}", remedy)

    def _by_labels(self, pod: Pod) -> Iterator[Blocker]:
        own = self._config(pod).scope
        for scope in self._excluding_scopes(pod):
            if not pod.is_labelled(own.labels, but_not=scope.exclude_labels):
                why, change = _label_at_fault(pod.labels, own.labels, scope.exclude_labels, "labels")
                yield Blocker(Reason.LABEL_SCOPE, f"it {why}", f"give it {change}, or {OPT_IN}")
                break
        if own.max_priority is not None and pod.spec.priority > own.max_priority:
            highest = f"the {own.max_priority} of eviction.scope.maxPriority"
            yield Blocker(Reason.PRIORITY_SCOPE, f"its priority of {pod.spec.priority} is above {highest}")

    def _excluding_scopes(self, pod: Pod) -> tuple[ScopeConfig, ScopeConfig]:
        """A node group's exclusions add to the file's."""
        return self._config(pod).scope, self._cluster.config.eviction.scope

    def _by_scheduler(self, pod: Pod, shielded: bool) -> Iterator[Blocker]:
        """Something must place the replacement, and keep it from coming straight back."""
        name, state = next_scheduler(pod, self._snapshot), self._state(pod)
        problem = self._objects.second_scheduler_problem
        # Below mode steer, a dry run shows what would happen once our scheduler is installed.
        if name == SECOND_SCHEDULER and problem and state.rules.mode >= Mode.STEER:
            yield Blocker(Reason.SCHEDULER_DOWN, f"its scheduler {name} seems to be down: {problem}")
        elif ignored := self._longest_ignored.get(name):
            since = moment(ignored.created)
            detail = (
                f"its scheduler {name} has ignored {ignored.full_name} since {since}, and seems to be down"
            )
            yield Blocker(Reason.SCHEDULER_DOWN, detail)
        taint, effect = our_taint(state.node) if state.node else None, self._config(pod).taint.effect
        if pod.node in self._snapshot.imagined_taints and effect != "None":
            taint = Taint(TAINT_KEY, effect)
        if shielded:
            taint = SHIELD_TAINT
        is_repelled = taint and not pod.spec.constraints.tolerates(taint)
        if not is_repelled and (blocker := why_unsteered(pod, self._snapshot)):
            yield blocker

    def _by_other_tools(self, pod: Pod) -> Iterator[Blocker]:
        if pod.spec.has_eviction_responders:
            yield Blocker(
                Reason.ECOSYSTEM_OPT_OUT, "its spec.evictionResponders leave its eviction to others", OPT_IN
            )
        if self._config(pod).protect.ecosystem_annotations:
            started = (
                pod.bound_at if pod.start_time is None else in_server_time(pod.start_time, self._state(pod))
            )
            for key in ecosystem_opt_outs(pod, self._now - started):
                yield Blocker(Reason.ECOSYSTEM_OPT_OUT, f"its annotation {key} forbids disrupting it")

    def _by_storage(self, pod: Pod) -> Iterator[Blocker]:
        protect = self._config(pod).protect
        volumes, node = self._objects.volumes_of(pod), self._state(pod).node or Node(name=pod.node)
        if protect.host_path:
            if "hostPath" in pod.spec.volume_kinds:
                yield Blocker(Reason.HOST_PATH, "its hostPath volume may hold data that only this node has")
            elif names := [volume.name for volume in volumes if volume.host_path]:
                yield Blocker(Reason.HOST_PATH, f"its volume {names[0]} is a hostPath on this node")
        if protect.local_volumes and (local := [volume for volume in volumes if volume.is_local_to(node)]):
            remedy = _MOVE_THE_DATA
            if all(map(_may_be_reached_elsewhere, local)):
                remedy += f", or turn eviction.protect.localVolumes off, or {OPT_IN}"
            yield Blocker(Reason.LOCAL_VOLUME, f"its volume {local[0].name} is local to this node", remedy)
        if protect.empty_dir and pod.spec.volume_kinds & {"emptyDir", "ephemeral"}:
            yield Blocker(
                Reason.EMPTY_DIR,
                "its emptyDir or ephemeral volume would be lost, and eviction.protect.emptyDir is on",
                f"turn eviction.protect.emptyDir off, or {OPT_IN}",
            )
        elif names := data_volumes(pod, self._objects.template_of(pod)):
            is_only_replica = len(self.live_pods(pod.workload)) <= 1 and not pod.is_a_run
            if pod.owner_kind == "StatefulSet" or is_only_replica:
                yield Blocker(
                    Reason.EMPTY_DIR,
                    f"the only copy of its data may be in a volume that goes with the pod ({some(names)})",
                    f"mark the volume as safe to lose with {SAFE_VOLUMES_ANNOTATION}, or {OPT_IN}",
                )

    def _by_age(self, pod: Pod) -> Iterator[Blocker]:
        least, ready = self._config(pod).min_pod_age, ready_for(pod, self._state(pod), self._now)
        if (ready or 0.0) >= least:
            return
        needed = f"a pod must have been Ready for {duration(least)}"
        if ready is None:
            yield Blocker(Reason.MIN_POD_AGE, f"it is not Ready, and {needed}", f"get it Ready, or {OPT_IN}")
        else:
            detail = f"it became Ready only at {moment(round(self._now - ready))}, and {needed}"
            yield Blocker(Reason.MIN_POD_AGE, detail, f"wait, or lower eviction.minPodAge, or {OPT_IN}")

    def _by_role(self, pod: Pod) -> Iterator[Blocker]:
        config, owner = self._config(pod), pod.owner
        if config.protect.jobs and pod.is_a_run:
            what = f"its Job {owner.name}" if owner and owner.kind == "Job" else "it runs to completion, and"
            yield Blocker(Reason.JOB, f"{what} would lose its work")
        is_controlled = pod.workload and pod.owner_kind != "DaemonSet"
        if owner and is_controlled and not replaces_its_pods(owner, config.replacing_kinds):
            controller = f"the {qualified(owner.kind, owner.group)} {owner.name}"
            yield Blocker(Reason.UNKNOWN_CONTROLLER, f"its controller, {controller}, may not replace it")
        if not config.protect.groups:
            return
        if mark := gang_mark(pod):
            yield Blocker(Reason.GANG, f"it is in a group of pods that would fail together ({mark})")
        if self._cluster.controls_pods(pod):
            yield Blocker(Reason.DEPENDED_ON, "it owns other pods, which would go with it")
        elif label := leading_role(pod):
            yield Blocker(Reason.DEPENDED_ON, f"its label {label} shows that other pods depend on it")

    def _by_workload(self, pod: Pod, symptoms: Symptoms, overlaps: bool) -> Iterator[Blocker]:
        if not pod.workload or pod.owner_kind in ("Job", "DaemonSet"):
            return
        protect, workload = self._config(pod).protect, self._objects.workload_of(pod)
        pods = self.live_pods(pod.workload)
        siblings = [other for other in pods if other.uid != pod.uid]
        wanted = workload.replicas if workload else len(self.all_pods(pod.workload))
        ready = sum(map(_is_ready, pods))
        if workload and workload.ready is not None:
            ready = min(ready, workload.ready)  # the controller's count and ours each lag at times
        # A pod that is down serves nobody now, but it recovers with its node, and a new one may never come.
        is_last = not any(map(self._works, siblings)) if symptoms.down else ready <= _is_ready(pod)
        if protect.only_replica and is_last and not overlaps:
            yield _only_replica(pod, wanted)
        if not protect.unsettled_workloads:
            return
        if len({other.owner and other.owner.name for other in pods}) > 1 or (
            workload and workload.rolling_out
        ):
            yield Blocker(Reason.ROLLING_OUT, f"its workload {pod.workload} is rolling out")
        if len(pods) >= wanted and self._may_go_before(siblings, pod, symptoms):
            return
        if workload and workload.created is not None and workload.created < wanted:
            detail = f"its workload is scaling up, and has {workload.created} of its {wanted} replicas"
            yield Blocker(Reason.SCALING_UP, detail)
        # A surge takes no replica away. A cause still waits, as the missing replicas may take its load.
        if ready < wanted and not (overlaps and symptoms.blameless):
            yield Blocker(
                Reason.SHORT_OF_REPLICAS, f"its workload has {ready} of its {wanted} replicas Ready"
            )

    def _may_go_before(self, siblings: list[Pod], pod: Pod, symptoms: Symptoms) -> bool:
        """Whether the pod need not wait until its siblings are all Ready."""
        if symptoms.down:
            if not all(self._works(sibling) or self._is_new(sibling) for sibling in siblings):
                return False
            # An ordered StatefulSet makes no pod while one before it is not Ready.
            workload = self._objects.workload_of(pod)
            return not (workload and workload.ordered) or _is_next_in_order(pod, siblings)
        # An autoscaler may go on adding pods for ever. But a StatefulSet's quorum may need every member.
        may_hurry = symptoms.overdue and pod.owner_kind != "StatefulSet"
        return may_hurry and all(_is_ready(sibling) or self._is_new(sibling) for sibling in siblings)

    def _works(self, pod: Pod) -> bool:
        """Whether it serves, or lacks nothing but CPU to do so."""
        state = self._state(pod)
        pools = state.judged_pools(self._now)
        starves = any(finding.starved for pool in pools for finding in findings_of(pool, {pod.uid: pod}))
        return starves or is_proven(pod, state, self._now)

    def _is_new(self, pod: Pod) -> bool:
        """Whether it runs, and is on its way to serving with no sign of trouble."""
        is_troubled = (
            pod.running_since is None or pod.unready_since is not None or pod.restarted_at is not None
        )
        return not is_troubled and running_for(pod, self._state(pod), self._now) < LONGEST_START

    @cached_property
    def _live_pods(self) -> dict[str, list[Pod]]:
        """One walk over all pods costs less than one for each of the many workloads on Hard nodes."""
        by_workload = defaultdict(list)
        for state in self._cluster.nodes.values():
            for pod in state.pods.values():
                if not pod.terminating:
                    by_workload[pod.workload].append(pod)
        return by_workload

    @cached_property
    def _unbound(self) -> dict[str, list[Pod]]:
        by_workload = defaultdict(list)
        for pod in self._cluster.unbound.values():
            if not pod.terminating:
                by_workload[pod.workload].append(pod)
        return by_workload

    @cached_property
    def _longest_ignored(self) -> dict[str, Pod]:
        """By scheduler, the pod that has waited the longest for a verdict, if that is too long."""
        ignored = (
            pod
            for pod in self._cluster.unbound.values()
            if _is_owed_a_verdict(pod) and self._now - pod.created > _LONGEST_SILENCE
        )
        return {pod.spec.scheduler_name: pod for pod in sorted(ignored, key=lambda pod: -pod.created)}

    def _config(self, pod: Pod) -> EvictionConfig:
        return self._state(pod).rules.config.eviction

    def _state(self, pod: Pod) -> NodeState:
        return self._cluster.nodes[pod.node]


def _by_kind(pod: Pod) -> Iterator[Blocker]:
    if not (pod.workload or pod.mirror):
        yield Blocker(Reason.BARE_POD, "it has no controller, so nothing would replace it")
    if pod.owner_kind == "DaemonSet":
        yield Blocker(
            Reason.DAEMONSET, f"its DaemonSet {pod.owner and pod.owner.name} would put it back on this node"
        )
    if pod.critical:
        yield Blocker(Reason.SYSTEM_CRITICAL)


def _label_at_fault(
    labels: Mapping[str, str], every: Mapping[str, str], but_not: Mapping[str, str | Sequence[str]], key: str
) -> tuple[str, str]:
    """Says which label puts an object out of scope, and which labels it should have instead.

    `key` is the one under eviction.scope that `every` comes from.
    """
    for name, value in every.items():
        if labels.get(name) != value:
            asking = f"eviction.scope.{key}"
            return f"lacks the label {name}={value}, which {asking} asks for", f"every label in {asking}"
    excluding = f"eviction.scope.exclude{key[0].upper()}{key[1:]}"
    name = next(name for name, any_of in but_not.items() if labels.get(name) in values_of(any_of))
    return f"has the label {name}={labels[name]}, which is in {excluding}", f"no label that is in {excluding}"


def _may_be_reached_elsewhere(volume: Volume) -> bool:
    """Whether the affinity of a local volume leaves room for a second node."""
    terms = volume.required_nodes or ()
    requirements = (found for term in terms for found in (*term.match_expressions, *term.match_fields))
    return len(terms) != 1 or not any(len(requirement.values) == 1 for requirement in requirements)


def _only_replica(pod: Pod, wanted: int) -> Blocker:
    if wanted <= 1:
        detail = f"it is the only replica of {pod.workload}"
        return Blocker(Reason.ONLY_REPLICA, detail, f"run a second replica, or {OPT_IN}")
    detail = f"no other of the {wanted} replicas of {pod.workload} could stand in for it"
    return Blocker(Reason.ONLY_REPLICA, detail)


def _is_ready(pod: Pod) -> bool:
    return pod.ready_since is not None


def _is_next_in_order(pod: Pod, siblings: Iterable[Pod]) -> bool:
    """Whether the members with lower ordinals are Ready. Their names differ only in the ordinal."""
    earlier = (other for other in siblings if (len(other.name), other.name) < (len(pod.name), pod.name))
    return all(map(_is_ready, earlier))


def _is_owed_a_verdict(pod: Pod) -> bool:
    """A scheduler silently holds back a pod whose devices or fellow members do not exist yet."""
    return pod.awaits_verdict and not (pod.terminating or pod.spec.has_resource_claims or gang_mark(pod))
