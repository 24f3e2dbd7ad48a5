"""`shield` keeps new pods off a node whose pods need more CPU than they request, and keeps autoscalers from
removing it. Otherwise the room that a move has made would be filled again.

This file decides when a shield begins and ends. `signals.py` keeps its taint, and `stranding.py` says when
that must make way for a pod.
"""

from collections.abc import Iterator
from typing import Self

from msgspec.structs import replace

from extender.policy.diagnose.diagnosis import Diagnosis, Finding, findings_of, starves_a_service
from extender.policy.model.node import Node, ShieldMark
from extender.policy.model.rights import Right
from extender.policy.relief.actions.action import EventKind, NodeAction, Words, common_fields
from extender.policy.relief.blockers import Blocker, Reason, moment
from extender.policy.relief.hot_pool import HotPool
from extender.policy.relief.ledger import INTENT_TIMEOUT, State, Step
from extender.policy.relief.planning import Planning
from extender.policy.relief.signals import SHIELD_TAINT, group_name, most_tainted
from extender.policy.relief.snapshot import Snapshot
from extender.policy.words import plural

# A shield holds up upgrades of its node. After this many seconds it ends, and stays off for a while.
_LONGEST, _BREAK = 86400.0, 1800.0
# It is needed while the CPU in use beyond requests is both this share of what it was, and this of the pool.
_OF_THE_OVERLOAD, _OF_THE_POOL = 0.5, 0.25
_JUDGED = "CPUPressureShieldOutcome", "The shield of this node has been judged."
_LIFTED = EventKind("Normal", "CPUPressureShieldLifted", "Lifted the shield of this node.")


class Shield(Step, frozen=True, kw_only=True, tag="shield"):
    """Its pod is the overload's main cause. It outlasts that pod, for as long as the node needs it."""

    priority: int = 0  # the pod's
    unrequested: float = 0.0  # the CPUs that were in use beyond requests
    marked: bool = True  # the node has our marks, as far as we know
    unneeded_since: float | None = None
    why_lifted: str = ""  # once that is decided

    @classmethod
    def noted_on(cls, node: str, mark: ShieldMark) -> "Shield":
        namespace, _, name = mark.pod.partition("/")
        return cls(
            uid=mark.uid,
            namespace=namespace,
            name=name,
            workload=mark.workload,
            node=node,
            pool=mark.pool,
            at=mark.since,
            state=State.UNVERIFIED,
            until=0.0,
            priority=mark.priority,
            unrequested=mark.unrequested,
        )

    def mark(self) -> ShieldMark:
        return ShieldMark(
            pod=self.full_name,
            uid=self.uid,
            workload=self.workload,
            pool=self.pool,
            priority=self.priority,
            since=int(self.at),
            unrequested=self.unrequested,
        )

    @property
    def key(self) -> tuple[str, str]:
        return self.node, self.action

    @property
    def may_need_undoing(self) -> bool:
        return self.marked and self.state != State.REHEARSED

    def refused(self, cause: str, now: float, seconds: float) -> Self:
        return replace(super().refused(cause, now, seconds), marked=False)

    def ended(self) -> Self:
        """The next review sees in the node that it has gone."""
        return self


class ShieldAction(NodeAction[Shield]):
    name = "shield"
    step_type = Shield
    words = Words(
        past="shielded",
        meaning="We kept new pods off a node, and kept autoscalers from removing it, "
        "so that a busy pod could use the CPUs that nobody had requested.",
        taken=EventKind("Warning", "CPUPressureShield", "Shielded this node, which was short of CPU."),
        helped=EventKind("Normal", *_JUDGED),
        failed=EventKind("Warning", *_JUDGED),
        target="the node for {pods}",
        proposal="Shield the node for {step.pod}. {remark}",
        remark="New pods are kept off the node for as long as its pods need more CPU than they request.",
        leftovers="shields",
    )
    reads = (Right(("list", "watch"), "daemonsets.apps"),)
    writes = (Right(("get", "patch"), "nodes"),)

    def is_due(self, pool: HotPool) -> bool:
        return False  # it comes only with moves

    def holds(self, node: Node, snapshot: Snapshot) -> bool:
        shield = _shield_of(node.name, snapshot)
        if shield and shield.state == State.REHEARSED:
            return True
        return SHIELD_TAINT in node.taints and node.shield is not None and not (shield and shield.why_lifted)

    def propose(self, finding: Finding, pool: HotPool, planning: Planning) -> Shield | list[Blocker]:
        if why := next(_why_not(finding, pool, planning), ""):
            return [Blocker(Reason.CANNOT_SHIELD, why)]
        return Shield(
            **common_fields(finding, pool, planning.now, INTENT_TIMEOUT),
            priority=finding.pod.spec.priority,
            unrequested=round(_unrequested(pool.diagnosis, pool.findings), 3),
        )

    def reviewed(self, step: Shield, planning: Planning) -> Shield | None:
        now, in_force = planning.now, self.is_in_force(step, planning.snapshot)
        if step.state == State.REHEARSED:
            shield = _with_need(step, planning)
            return None if _why_lifted(shield, planning) else shield
        if not in_force:
            return replace(step, marked=step.marked and not step.why_lifted) if now < step.until else None
        if step.state in (State.INTENDED, State.REFUSED):
            return replace(step, state=State.TAKEN, marked=True, refusal="")
        shield = _judged(_with_need(step, planning), planning)
        if shield.why_lifted or not (why := _why_lifted(shield, planning)):
            return shield
        wait = _BREAK if now >= shield.at + _LONGEST else 0.0
        return replace(shield, why_lifted=why, until=now + wait)

    def is_in_force(self, step: Shield, snapshot: Snapshot) -> bool:
        node = _node_of(step, snapshot)
        return node is not None and node.shield is not None

    def is_over(self, step: Shield, planning: Planning) -> bool:
        return bool(step.why_lifted) and self.is_in_force(step, planning.snapshot)

    def unrecorded(self, snapshot: Snapshot) -> list[Shield]:
        recorded = {shield.node for shield in snapshot.ledger.of(Shield)}
        nodes = (state.node for state in snapshot.cluster.nodes.values())
        return [
            Shield.noted_on(node.name, node.shield)
            for node in nodes
            if node and node.shield and node.name not in recorded
        ]

    def describe(self, step: Shield) -> str:
        return f"{step.node} for the sake of {step.full_name}: {self.detail(step)}"

    def detail(self, step: Shield) -> str:
        return f"{step.unrequested:.1f} CPUs were in use there that no request shows"

    def describe_in_force(self, step: Shield, snapshot: Snapshot) -> str:
        shielded, node = f"{step.node} is shielded for the sake of {step.full_name}", _node_of(step, snapshot)
        if step.why_lifted:
            return f"{shielded}. That is ending, as {step.why_lifted}."
        if node and SHIELD_TAINT not in node.taints:
            return (
                f"{shielded}. Its taint is lifted for now, to make way for a pod that can run nowhere else."
            )
        return f"{shielded}. {self.words.remark}"

    def describe_outcome(self, step: Shield) -> str:
        result = "no service starves there" if step.state == State.HELPED else "a service still starves there"
        return f"After {step.node} was shielded, {result}."

    def ending(self, step: Shield) -> tuple[EventKind, str]:
        return _LIFTED, f"Lifted the shield of {step.node}, as {step.why_lifted}."


SHIELD = ShieldAction()


# What blocks a shield.


def _why_not(finding: Finding, pool: HotPool, planning: Planning) -> Iterator[str]:
    earlier = _shield_of(pool.node.name, planning.snapshot)
    if pool.node.is_being_emptied:
        yield "the node is being drained"
    if pool.node.shield:
        yield "its shield is ending, or makes way for a pod that can run nowhere else"
    if earlier:
        refused = earlier.refusal and f"the API server refused its last shield ({earlier.refusal})"
        yield refused or f"the node rests from its last shield until {moment(earlier.until)}"
    if finding.cause and finding.like_a_filler:
        yield "the cause requests no CPU, and takes whatever is free"
    for blocker in planning.protections.from_any_action(finding.pod):
        yield f"the cause is protected: {blocker.detail or blocker.reason.meaning}"
    yield from _caps_reached(finding, pool, planning)


def _caps_reached(finding: Finding, pool: HotPool, planning: Planning) -> Iterator[str]:
    """Each shield may cost a node, so one careless workload must not get many."""
    cluster, pod = planning.snapshot.cluster, finding.pod
    steps = (*planning.snapshot.ledger.steps, *planning.steps)
    shields = [step for step in steps if isinstance(step, Shield) and step.marked]
    managed = planning.managed_nodes
    most = most_tainted(len(managed), cluster.config.eviction.taint.max_share)
    for_a_workload = planning.budgets.for_any_workload
    for_a_namespace = max(for_a_workload, planning.budgets.part_for(pod.namespace, most))
    caps = [
        ("the cluster", len(shields), most),
        ("its namespace", sum(shield.namespace == pod.namespace for shield in shields), for_a_namespace),
        ("its workload", sum(shield.workload == pod.workload_name for shield in shields), for_a_workload),
    ]
    group, share = group_name(cluster.nodes[pod.node]), pool.config.eviction.taint.max_share
    # An autoscaler may have a node or two of each type, so groups are capped only by a share that was set.
    if group and share is not None:
        members = {state.name for state in managed if group_name(state) == group}
        caps.append(
            (group, sum(shield.node in members for shield in shields), most_tainted(len(members), share))
        )
    for whose, count, cap in caps:
        if count >= cap:
            yield f"{whose} may have at most {plural(cap, 'shield')}"


# What becomes of a shield.


def _shield_of(node: str, snapshot: Snapshot) -> Shield | None:
    return next((shield for shield in snapshot.ledger.of(Shield) if shield.node == node), None)


def _node_of(shield: Shield, snapshot: Snapshot) -> Node | None:
    state = snapshot.cluster.nodes.get(shield.node)
    return state.node if state else None


def _unrequested(pool: Diagnosis, findings: list[Finding]) -> float:
    """Returns the CPUs in use that no request shows, those of processes outside pods among them."""
    in_use = min(pool.status.load, pool.status.size) if pool.status.usage is None else pool.status.usage
    return max(0.0, in_use - sum(min(finding.taken, finding.request) for finding in findings))


def _with_need(shield: Shield, planning: Planning) -> Shield:
    is_needed = False
    if pool := shield.pool_in(planning.snapshot.cluster, planning.now):
        findings = findings_of(pool, planning.snapshot.cluster.nodes[shield.node].pods)
        least = max(_OF_THE_OVERLOAD * shield.unrequested, _OF_THE_POOL * pool.status.size)
        is_needed = pool.contended or _unrequested(pool, findings) >= least
    return replace(shield, unneeded_since=None if is_needed else shield.unneeded_since or planning.now)


def _judged(shield: Shield, planning: Planning) -> Shield:
    pool, state = (
        shield.pool_in(planning.snapshot.cluster, planning.now),
        planning.snapshot.cluster.nodes[shield.node],
    )
    if not shield.open or pool is None:
        return shield
    if not (pool.contended and starves_a_service(pool, state.pods)):
        return replace(shield, state=State.HELPED)
    is_overdue = planning.now >= shield.at + state.rules.config.eviction.outcome.timeout
    return replace(shield, state=State.NOT_COOLED) if is_overdue else shield


def _why_lifted(shield: Shield, planning: Planning) -> str:
    """Returns an empty text while it should stay."""
    snapshot, now = planning.snapshot, planning.now
    node, pod = _node_of(shield, snapshot), snapshot.cluster.pod_on(shield.node, shield.uid)
    if node is None or node.is_being_emptied:
        return "the node is being drained"
    if not snapshot.is_on(SHIELD.name, shield.node):
        return "shields are paused or switched off"
    if pod and not pod.terminating and planning.protections.from_any_action(pod):
        return "its cause is now protected"
    if now >= shield.at + _LONGEST:
        return "it has held up upgrades of the node for a day"
    hold = snapshot.config_of(shield.node).eviction.taint.hold
    is_unneeded = shield.unneeded_since is not None and now >= shield.unneeded_since + hold
    return "its pods no longer need it" if is_unneeded else ""
