"""`boost` raises a starved pod's CPU request in place, so that it gets its share back. Nothing restarts.

The CPU is borrowed: the request is put back when the contention ends, when another pod needs the room, or
when the boost turns out to harm a neighbour or could make an HPA scale down.
"""

import math
from collections.abc import Iterator, Mapping
from heapq import nlargest
from typing import Self

from msgspec import field
from msgspec.structs import replace

from extender.policy.cluster.moves import Raise, raises_noted_on, still_raised
from extender.policy.diagnose.consumption import ABOUT
from extender.policy.diagnose.diagnosis import Finding, findings_of
from extender.policy.diagnose.prediction import LEAST_LOSS, ample_demand, predicted_usage
from extender.policy.diagnose.starvation import weight_of
from extender.policy.model.pod import BOOST_ANNOTATION, Container, Pod, main_container
from extender.policy.model.rights import Right
from extender.policy.relief.actions.action import (
    EventKind,
    InPlaceAction,
    Words,
    common_fields,
    identity_fields,
)
from extender.policy.relief.blockers import Blocker, Reason, moment
from extender.policy.relief.hot_pool import HotPool
from extender.policy.relief.hpa_pods import HpaPods, usage_shares
from extender.policy.relief.ledger import INTENT_TIMEOUT, MOST_STEPS, State, Step
from extender.policy.relief.planning import Planning
from extender.policy.relief.selection import most_harmed_first
from extender.policy.relief.snapshot import Snapshot

_MILLI = 0.001
# With just the share that it needs, a service is served but slow, and its backlog never drains.
_HEADROOM = 1.5
_MOST_NEIGHBOURS_NOTED = 5
_MOST_OF_THE_LEDGER = 0.75  # the rest is kept for moves
# For this many seconds a boost outlasts the contention, so that one that comes and goes resizes no pod again.
_KEPT_FOR = 300.0
# How long a workload is not boosted again: after its boost gave way to another pod, and after it did harm.
_WAIT_AFTER_GIVING_WAY, _WAIT_AFTER_HARM = 120.0, 3600.0
# An HPA must wait this many seconds before it scales down. A calm node reports once a minute, and the boost
# of a workload whose usage has fallen has to be put back in time.
_LEAST_HPA_WINDOW = 120.0
_JUDGED = "CPUPressureBoostOutcome", "The boost of a pod on this node has been judged."
_ENDED = EventKind("Normal", "CPUPressureBoostEnded", "Put back the CPU request of a pod on this node.")


class Boost(Step, frozen=True, kw_only=True, tag="boost"):
    """The ledger keeps it, whatever its state, for as long as its pod has a request that we set."""

    containers: dict[str, Raise]
    boosted_request: float | None = None  # of the whole pod
    # By UID, the usage of the served pods that it is likeliest to squeeze.
    neighbours: dict[str, float] = field(default_factory=dict)
    starved_before: tuple[str, ...] = ()  # the UIDs of the largest pods that starved without it
    # Each container's share of the usage, if an HPA measures one. Reports have it only while the pod waits.
    usage_shares: dict[str, float] = field(default_factory=dict)
    calm_since: float | None = None  # when its pool's contention ended
    recalled: str = ""  # why it was ended early; its workload is then not boosted before `until`

    @classmethod
    def noted_on(cls, pod: Pod) -> "Boost":
        """Makes one from the pod's annotation, with enough in it to put the request back."""
        fields = identity_fields(pod, 0.0)
        return cls(**fields, containers=raises_noted_on(pod), recalled="the ledger had lost it")

    @property
    def may_need_undoing(self) -> bool:
        return True

    @property
    def raised_requests(self) -> Mapping[str, Raise]:
        return self.containers

    def withdrawn(self) -> Self:
        """An earlier raise of the same pod may still have to be put back."""
        return self.refused("", self.at, 0.0)

    def ended(self) -> Self | None:
        return self if self.recalled else None


class BoostAction(InPlaceAction[Boost]):
    name = "boost"
    step_type = Boost
    words = Words(
        past="boosted",
        meaning="We raised a starved pod's CPU request in place, with no restart, so that it got more. "
        "The request is put back afterwards.",
        taken=EventKind(
            "Normal", "CPUPressureBoost", "Raised the CPU request of a starved pod on this node."
        ),
        helped=EventKind("Normal", *_JUDGED),
        failed=EventKind("Warning", *_JUDGED),
        remark="The request is put back once the contention is over.",
        proposal="Raise the request of {step.pod} from {step.request:.2f} to {step.to:.2f} CPUs, "
        "with no restart.",
        leftovers="boosts",
    )
    reads = (
        Right(("list", "watch"), "horizontalpodautoscalers.autoscaling"),
        Right(("list", "watch"), "verticalpodautoscalers.autoscaling.k8s.io"),
    )
    writes = (Right(("get", "patch"), "pods"), Right(("patch",), "pods/resize"))

    def is_due(self, pool: HotPool) -> bool:
        return pool.established

    def why_unavailable(self, snapshot: Snapshot) -> tuple[str, str] | None:
        if snapshot.objects.can_resize:
            return None
        return "this cluster cannot resize pods in place", "upgrade to Kubernetes 1.33 or later"

    def pods_to_help(self, pool: HotPool) -> list[Finding]:
        """A boosted pod may take enough beyond its own request to count as a cause, and still starve."""
        starved = [
            finding for finding in pool.staying if finding.victim or (finding.starved and finding.boost)
        ]
        return sorted(most_harmed_first(starved), key=lambda finding: -finding.pod.spec.priority)

    def propose(self, finding: Finding, pool: HotPool, planning: Planning) -> Boost | list[Blocker]:
        pod, multiple = finding.pod, _multiple_once_served(pool)
        blockers = [*_why_not(pod, bool(_raisable(finding)), planning), *_waits(pod, planning)]
        if multiple <= 0:
            blockers.insert(0, _cannot("no pod takes enough beyond its request to get the CPU back from"))
        return blockers or _new_boost(finding, pool, multiple, planning)

    def could_help(self, pod: Pod, planning: Planning) -> bool:
        raisable = bool(pod.spec.containers) and _can_be_raised(main_container(pod.spec.containers))
        return not any(_why_not(pod, raisable, planning))

    def is_on_trial(self, step: Boost) -> bool:
        """Only a pod's first raise is."""
        return step.open and all(change.before == change.original for change in step.containers.values())

    def reviewed(self, step: Boost, planning: Planning) -> Boost | None:
        snapshot, now = planning.snapshot, planning.now
        pod, in_force = step.pod_in(snapshot.cluster), self.is_in_force(step, snapshot)
        if step.recalled:
            return step if now < step.until or in_force else None
        if pod is None:
            return None
        if step.state == State.REHEARSED:
            return replace(step, until=step.at + _KEPT_FOR) if now < step.at + _KEPT_FOR else None
        if step.state == State.INTENDED:
            return _confirmed_by(pod, step, now)
        if now >= step.until and not in_force:
            return None
        if in_force and (recall := _why_recalled(step, pod, planning)):
            why, wait = recall
            return replace(
                step, recalled=why, until=now + wait, state=State.NOT_COOLED if step.open else step.state
            )
        return _judged(step, snapshot, now)

    def is_in_force(self, step: Boost, snapshot: Snapshot) -> bool:
        """It goes by the pod, as the ledger remembers a boost for a while after someone else has ended it."""
        pod = step.pod_in(snapshot.cluster)
        return pod is not None and bool(still_raised(pod, step.containers))

    def is_over(self, step: Boost, planning: Planning) -> bool:
        snapshot = planning.snapshot
        if (pod := step.pod_in(snapshot.cluster)) is None:
            return False
        if not self.is_in_force(step, snapshot):
            return bool(step.recalled) and BOOST_ANNOTATION in pod.annotations
        if step.recalled or _autoscaler_forbids(pod, snapshot) or planning.protections.from_any_action(pod):
            return True
        has_been_calm = step.calm_since is not None and planning.now >= step.calm_since + _KEPT_FOR
        return has_been_calm or not snapshot.is_on(self.name, step.node)

    def unrecorded(self, snapshot: Snapshot) -> list[Boost]:
        recorded = {boost.uid for boost in snapshot.ledger.of(Boost)}
        pods = (pod for pod in snapshot.cluster.marked.values() if BOOST_ANNOTATION in pod.annotations)
        return [Boost.noted_on(pod) for pod in pods if pod.uid not in recorded and not pod.terminating]

    def describe(self, step: Boost) -> str:
        return f"{step.full_name} on {step.node}: {self.detail(step)}"

    def detail(self, step: Boost) -> str:
        changes = step.containers.items()
        parts = (f"{name} from {change.original:g} to {change.wanted:g}" for name, change in changes)
        text = f"the CPU request of its container {', and of '.join(parts)}"
        if step.request is None or step.boosted_request is None:
            return text
        added = sum(change.wanted - change.original for _, change in changes)
        if math.isclose(step.boosted_request - step.request, added, abs_tol=_MILLI):
            return text
        of_the_pod = f"the pod's goes from {step.request:g} to {step.boosted_request:g}"
        return f"{text} (with its init container, {of_the_pod})"

    def describe_outcome(self, step: Boost) -> str:
        results = {State.HELPED: "it no longer starves", State.NOT_COOLED: "it still starves"}
        result = step.recalled or results.get(step.state, "its node stopped reporting")
        return f"After {step.full_name} was boosted on {step.node}, {result}."

    def ending(self, step: Boost) -> tuple[EventKind, str]:
        why = f", as {step.recalled}" if step.recalled else ""
        return _ENDED, f"Put the CPU request of {step.full_name} back{why}."


BOOST = BoostAction()


# What blocks a boost.


def _cannot(why: str) -> Blocker:
    return Blocker(Reason.CANNOT_BOOST, why)


def _why_not(pod: Pod, raisable: bool, planning: Planning) -> Iterator[Blocker]:
    """`raisable` says whether any of the containers that do the pod's work can be raised."""
    objects = planning.snapshot.objects
    if not objects.can_resize:
        yield _cannot("the cluster does not resize pods in place, which Kubernetes does from 1.33")
    yield from planning.protections.from_any_action(pod)
    if pod.qos_class != "Burstable":
        yield _cannot(f"it would no longer be {pod.qos_class}, and a QoS class cannot change")
    elif pod.spec.has_pod_level_resources:
        yield _cannot("it has resources of the whole pod, which we do not resize")
    elif not raisable:
        yield _cannot("its busy containers would restart, request no CPU, or are at their limits")
    # While boosts are off, we have no right to read the autoscalers.
    if objects.cpu_autoscalers is None and planning.snapshot.supposed_action != BOOST.name:
        yield _cannot("the autoscalers cannot be read")
    elif why := _autoscaler_forbids(pod, planning.snapshot):
        yield _cannot(why)


def _autoscaler_forbids(pod: Pod, snapshot: Snapshot) -> str:
    """Returns why the pod's autoscaler rules out a boost of any size, or an empty text."""
    if (autoscaler := snapshot.objects.autoscaler_of(pod)) is None:
        return ""
    name = f"the {autoscaler.kind} {autoscaler.name}"
    if not autoscaler.targets:
        return f"{name} goes by its request"
    if autoscaler.scale_down_window < _LEAST_HPA_WINDOW:
        return f"{name} waits less than {_LEAST_HPA_WINDOW:g}s before it scales down"
    return ""


def _waits(pod: Pod, planning: Planning) -> Iterator[Blocker]:
    ledger, now = planning.snapshot.ledger, planning.now
    earlier = _earlier_boost(pod, planning)
    recalls = (boost for boost in ledger.of(Boost) if boost.recalled and boost.until > now)
    if recall := next((boost for boost in recalls if boost.workload == pod.workload_name), None):
        yield _cannot(
            f"boosts wait until {moment(recall.until)}, after one was put back as {recall.recalled}"
        )
    elif earlier.recalled if earlier else BOOST_ANNOTATION in pod.annotations:
        yield _cannot("an earlier boost has yet to be put back")
    elif earlier and earlier.state == State.REFUSED and earlier.until > now:
        yield Blocker(Reason.REFUSED, f"the API server refused to boost it ({earlier.refusal})")
    elif earlier and (earlier.open or earlier.until > now):
        yield Blocker(
            Reason.AWAITING_OUTCOME,
            f"it was boosted only at {moment(earlier.at)}",
            "wait to see whether the boost is enough",
        )
    elif pod.resizing:
        yield _cannot("it is being resized")
    if not earlier and len(ledger.steps) + len(planning.steps) >= _MOST_OF_THE_LEDGER * MOST_STEPS:
        yield Blocker(Reason.LEDGER_FULL)


def _earlier_boost(pod: Pod, planning: Planning) -> Boost | None:
    return next((boost for boost in planning.snapshot.ledger.of(Boost) if boost.uid == pod.uid), None)


def _can_be_raised(container: Container) -> bool:
    """A request that was added could not be taken away again."""
    return (
        bool(container.cpu_request) and not container.restarts_on_resize and _below_limit(container) >= _MILLI
    )


def _below_limit(container: Container) -> float:
    """A request stays short of its limit, as meeting that may make the pod Guaranteed."""
    return (container.cpu_limit or math.inf) - container.cpu_request - _MILLI


def _outranks(other: Finding, boosted: Finding) -> bool:
    """Whether a boost may take nothing from the other pod, even if that starves already."""
    serves = not (other.pod.is_a_run or other.may_go_short)
    return other.pod.spec.priority > boosted.pod.spec.priority or (serves and boosted.pod.is_a_run)


def _must_be_spared(other: Finding, boosted: Finding) -> bool:
    if other.pod.uid == boosted.pod.uid or other.pod.terminating:
        return False
    return _outranks(other, boosted) or not (other.starved or other.may_go_short)


# How much to raise.


def _new_boost(finding: Finding, pool: HotPool, multiple: float, planning: Planning) -> Boost | list[Blocker]:
    pod = finding.pod
    planned = [step for step in planning.steps if isinstance(step, Boost)]
    needed = finding.demand.cpus / multiple
    wanted = _HEADROOM * max(ample_demand(finding) / multiple, pod.cpu_request)
    room, scarce = min(_rooms(pod, planned, planning))
    available = _divided(min(wanted, pod.cpu_request + room), finding)
    hpa = planning.snapshot.objects.autoscaler_of(pod)
    more = _within_hpa(available, pod, planning) if hpa else available
    request = pod.cpu_request_with(sum(more.values()))
    if request <= pod.cpu_request or request < needed - _MILLI * len(more):
        short = scarce if pod.cpu_request + room < wanted else "its limit"
        short = short if more == available else "the target of its HorizontalPodAutoscaler"
        return [_cannot(f"{short} leaves too little to serve it")]
    if squeezed := _squeezed(finding, request, pool, planned):
        return [_cannot(f"{squeezed.pod.full_name} would go short in its place")]
    served = (other for other in pool.staying if not other.starved and _must_be_spared(other, finding))
    starved = (other for other in pool.staying if other.starved)
    tightest = nlargest(
        _MOST_NEIGHBOURS_NOTED, served, key=lambda other: other.taken / weight_of(other.pod.cpu_request)
    )
    largest = nlargest(_MOST_NEIGHBOURS_NOTED, starved, key=lambda other: other.taken)
    return Boost(
        **common_fields(finding, pool, planning.now, INTENT_TIMEOUT),
        containers=_raises(pod, more, _earlier_boost(pod, planning)),
        boosted_request=request,
        neighbours={other.pod.uid: round(other.taken, 3) for other in tightest},
        starved_before=tuple(other.pod.uid for other in largest),
        usage_shares=usage_shares(finding) if hpa and any(hpa.targets) else {},
    )


def _multiple_once_served(pool: HotPool) -> float:
    """Returns what the causes would get for each CPU that they request, if all other pods were served."""
    causes = [finding for finding in pool.findings if finding.cause and not finding.boost]
    others = [finding for finding in pool.findings if not finding.cause or finding.boost]
    lacking = sum(finding.demand.cpus - finding.taken for finding in others)
    left = sum(finding.taken for finding in causes) - lacking
    return left / sum(weight_of(finding.pod.cpu_request) for finding in causes) if causes else 0.0


def _rooms(pod: Pod, planned: list[Boost], planning: Planning) -> Iterator[tuple[float, str]]:
    """Yields the CPUs that the node and each quota can still lend, with a name for each."""

    def borrowed(boost: Boost) -> float:
        before = planning.snapshot.cluster.nodes[boost.node].pods[boost.uid].cpu_request
        return (boost.boosted_request or before) - before

    on_node = sum(borrowed(boost) for boost in planned if boost.node == pod.node)
    yield planning.spare_cpu.on_node(pod.node) - on_node, "the node's unrequested CPU"
    in_namespace = sum(borrowed(boost) for boost in planned if boost.namespace == pod.namespace)
    for room, name in planning.spare_cpu.in_quotas(pod):
        yield room - in_namespace, f"the ResourceQuota {name}"


def _squeezed(finding: Finding, request: float, pool: HotPool, planned: list[Boost]) -> Finding | None:
    """Returns a pod that would lose CPU by this request, and must not."""
    requests = {boost.uid: boost.boosted_request for boost in planned if boost.boosted_request}
    before = predicted_usage(pool.findings, requests)
    after = predicted_usage(pool.findings, requests | {finding.pod.uid: request})
    for other in pool.staying:
        kept = min(before[other.pod.uid], other.demand.cpus)
        if after[other.pod.uid] < kept - LEAST_LOSS and _must_be_spared(other, finding):
            return other
    return None


def _raisable(finding: Finding) -> dict[Container, float]:
    """Returns the containers that need more and can have it, with their usage."""
    containers = finding.pod.spec.containers
    measured = finding.reading.container_usage
    usages = measured or ({main_container(containers).name: finding.taken} if containers else {})
    # Within a pod, too, the CPU is shared by request.
    multiple = finding.taken / weight_of(finding.pod.cpu_request)
    return {
        container: usages[container.name]
        for container in containers
        if _can_be_raised(container)
        and usages.get(container.name, 0.0) > container.cpu_request * multiple / 2
    }


def _divided(request: float, finding: Finding) -> dict[str, float]:
    """Returns what to add to each container, by its usage, so that the whole pod requests this much."""
    pod, usages = finding.pod, _raisable(finding)
    # The containers must first make up what an init container requests beyond them.
    below_init = max(
        0.0, pod.spec.init_cpu_request - sum(container.cpu_request for container in pod.spec.containers)
    )
    cpus, more = request - pod.cpu_request + below_init, {}
    for container, usage in usages.items():
        more[container.name] = min(cpus * usage / sum(usages.values()), _below_limit(container))
    return _in_whole_millicores(more)


def _in_whole_millicores(more: dict[str, float]) -> dict[str, float]:
    millicores = {name: math.floor(round(cpus / _MILLI, 3)) for name, cpus in more.items()}
    return {name: count * _MILLI for name, count in millicores.items() if count > 0}


def _raises(pod: Pod, more: dict[str, float], earlier: Boost | None) -> dict[str, Raise]:
    """It includes the containers of an earlier raise, which are still to be put back."""
    previous = earlier.containers if earlier else {}
    ours = still_raised(pod, previous)
    return {
        container.name: Raise(
            original=previous[container.name].original if container.name in ours else container.cpu_request,
            before=container.cpu_request,
            wanted=round(container.cpu_request + more.get(container.name, 0.0), 3),
        )
        for container in pod.spec.containers
        if container.name in more or container.name in ours
    }


def _within_hpa(more: dict[str, float], pod: Pod, planning: Planning) -> dict[str, float]:
    """Cuts what is added to each container down to what every metric of the pod's HPA has room for."""
    for container, metric in _hpa_pods(planning, to_be_served=pod.uid).metrics(pod, more).items():
        measured = {name: cpus for name, cpus in more.items() if container in ("", name)}
        if (total := sum(measured.values())) > (room := metric.room()):
            more = more | {name: cpus * room / total for name, cpus in measured.items()}
    return _in_whole_millicores(more)


def _hpa_pods(planning: Planning, to_be_served: str = "") -> HpaPods:
    shares = {boost.uid: boost.usage_shares for boost in planning.snapshot.ledger.of(Boost)}
    return HpaPods(planning, shares, to_be_served)


# What became of a boost.


def _confirmed_by(pod: Pod, boost: Boost, now: float) -> Boost:
    """Settles a boost whose reply was lost, by the pod's requests."""
    requests = {container.name: container.cpu_request for container in pod.spec.containers}
    if all(requests.get(name) == change.wanted for name, change in boost.containers.items()):
        return replace(boost, state=State.TAKEN, at=now)
    return boost if now - boost.at <= INTENT_TIMEOUT else boost.refused("no reply came", now, INTENT_TIMEOUT)


def _judged(boost: Boost, snapshot: Snapshot, now: float) -> Boost:
    state, pool = snapshot.cluster.nodes[boost.node], boost.pool_in(snapshot.cluster, now)
    is_calm = pool is None or not pool.contended
    boost = replace(boost, calm_since=(boost.calm_since or now) if is_calm else None)
    if boost.state != State.TAKEN:
        return boost
    if pool is None or state.report is None:
        return replace(boost, state=State.UNVERIFIED)
    # The kubelet takes a moment, a sample covers the period before it, and a backlog has to drain.
    watched_for = state.report.written_at - boost.at
    own = findings_of(pool, {boost.uid: state.pods[boost.uid]})
    is_served = any(finding.consumption and not finding.starved for finding in own)
    if is_calm or (is_served and watched_for >= 2 * state.rules.config.load.sample_period):
        return replace(boost, state=State.HELPED)
    return replace(boost, state=State.NOT_COOLED) if watched_for >= INTENT_TIMEOUT else boost


def _why_recalled(boost: Boost, pod: Pod, planning: Planning) -> tuple[str, float] | None:
    """Returns why the boost must end before the contention does, and for how long no other may follow.

    The text goes into the pod's Events, so it names no other pod.
    """
    if needed := planning.spare_cpu.why_needed_back(pod, boost.at):
        return needed, _WAIT_AFTER_GIVING_WAY
    if pod.resizing and planning.now - boost.at > INTENT_TIMEOUT:
        return "the kubelet did not apply it", _WAIT_AFTER_GIVING_WAY
    if _may_scale_down(boost, pod, planning):
        return "its HorizontalPodAutoscaler could have scaled down", _WAIT_AFTER_GIVING_WAY
    pool, pods = (
        boost.pool_in(planning.snapshot.cluster, planning.now),
        planning.snapshot.cluster.nodes[pod.node].pods,
    )
    findings = findings_of(pool, pods) if pool and pool.contended else []
    if (own := next((finding for finding in findings if finding.pod.uid == pod.uid), None)) is None:
        return None
    # Its own contention would keep such a boost for ever.
    is_the_cause = own.cause and all(finding.boost for finding in findings if finding.cause)
    if is_the_cause and any(
        other.victim and other.consumption and other.consumption.fell for other in findings
    ):
        return "the pod had begun to starve others", _WAIT_AFTER_HARM
    with_it, without_it = predicted_usage(findings, {}), predicted_usage(findings, {pod.uid: own.request})
    for other in findings:
        loss = without_it[other.pod.uid] - with_it[other.pod.uid]
        if other.starved and loss > 0 and _is_harmed(other, boost, without_it[other.pod.uid], loss):
            return "it made a neighbour starve", _WAIT_AFTER_HARM
        if other.starved and loss >= LEAST_LOSS and _outranks(other, own):
            return "a more important pod was short of CPU", _WAIT_AFTER_GIVING_WAY
    return None


def _may_scale_down(boost: Boost, pod: Pod, planning: Planning) -> bool:
    if planning.snapshot.objects.autoscaler_of(pod) is None:
        return False
    metrics = _hpa_pods(planning).metrics(pod, boost.containers)
    return any(metric.may_scale_down() for metric in metrics.values())


def _is_harmed(starved: Finding, boost: Boost, usage_without_it: float, loss: float) -> bool:
    """Whether a neighbour that starves was served before the boost, or would be without it."""
    when_served = boost.neighbours.get(starved.pod.uid, 0.0)
    if starved.taken < when_served and usage_without_it >= ABOUT * when_served:
        return True
    if not starved.suffers or loss < LEAST_LOSS or starved.pod.uid in boost.starved_before:
        return False
    return starved.pod.uid in boost.neighbours or usage_without_it >= starved.demand.cpus - LEAST_LOSS
