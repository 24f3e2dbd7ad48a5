"""One pass of `evict`: review what was done, make a plan, check it against fresh objects, and act on it."""

import logging
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from extender.adapters.kube.client import Client
from extender.adapters.kube.leadership import Leadership
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.reports import REPORTS
from extender.adapters.kube.resource import Resource
from extender.adapters.kube.snapshots import SnapshotFeed
from extender.adapters.kube.workloads import resource_of
from extender.commands.evict import metrics
from extender.commands.evict.announcer import Announcer
from extender.commands.evict.executor import DryRunExecutor, Executor
from extender.commands.evict.journal import Journal
from extender.commands.evict.replacements import MissingReplacements
from extender.errors import ApiError
from extender.policy.cluster.workloads import rank_workloads
from extender.policy.relief.ledger import Move
from extender.policy.relief.node_plan import NodePlan
from extender.policy.relief.planner import Plan
from extender.policy.relief.review import Review, review
from extender.policy.relief.signals import with_imagined_taints
from extender.policy.relief.snapshot import AskedDetours, Snapshot

log = logging.getLogger(__name__)


@dataclass
class Evictor:
    client: Client
    feed: SnapshotFeed
    leadership: Leadership
    journal: Journal
    announcer: Announcer
    executor: Executor
    replacements: MissingReplacements
    latest_plan: Plan | None = None  # None while it stands by
    _status: str = ""

    def one_pass(self) -> None:
        if idle := self._why_idle():
            self._log_status(idle)
            self.latest_plan = None
            metrics.observe_idle()
            return
        stored = self.journal.read()
        if stored.problem:
            self._log_status(f"evicting nothing: {stored.problem}", logging.ERROR)
        else:
            self._log_status("paused" if stored.paused else "watching for hard pressure")
        # Both go by one snapshot, or a move that has just failed could be repeated before that is noted.
        with metrics.PLANNING.time():
            snapshot = self._take_snapshot()
            reviewed = review(snapshot, self.client.clock.now())
            plan = self.latest_plan = Plan(replace(snapshot, ledger=reviewed.ledger), self.client.clock.now())
        if not self.journal.write(reviewed.ledger):
            return  # someone else has written the ledger, so the plan is out of date
        self._announce(reviewed)
        try:
            self._carry_out(plan)
        finally:
            for step in reviewed.to_end:
                self.executor.end(step)
        self.replacements.look_into(plan.snapshot, plan.now)

    def asked_detours(self) -> AskedDetours | None:
        plan = self.latest_plan  # another thread asks too
        return plan.detours if plan else None

    def _why_idle(self) -> str:
        if not self.leadership.held():
            return "standing by: not the leader"
        if behind := self.feed.behind():
            return f"evicting nothing: waiting for a current view of {', '.join(behind)}"
        return ""

    def _take_snapshot(self) -> Snapshot:
        snapshot = self.feed.take_snapshot(self.journal.stored)
        if isinstance(self.executor, DryRunExecutor):
            return with_imagined_taints(replace(snapshot, dry_run=True), self.client.clock.now())
        return replace(snapshot, detours=self.asked_detours())

    def _announce(self, reviewed: Review) -> None:
        for step in reviewed.recovered:
            self.announcer.recovered(step)
        for step in reviewed.concluded:
            metrics.concluded(step)
            back_off = reviewed.ledger.back_offs.get(step.workload) if isinstance(step, Move) else None
            self.announcer.concluded(step, back_off, self.client.clock.now())

    def _carry_out(self, plan: Plan) -> None:
        metrics.observe(plan)
        failures = []
        for node in plan.due:
            if self._why_idle():
                return
            try:
                if changed := self._changed_since(plan.snapshot, node):
                    log.info("planning %s again: %s has changed meanwhile", node.node, changed)
                else:
                    self.executor.carry_out(node)
            except ApiError as error:
                if error.transient:
                    raise
                failures.append(error)  # it may concern this node alone
        metrics.observe_workloads(rank_workloads(plan.snapshot.cluster, self.client.clock.now()))
        self.announcer.left_alone(plan)
        if failures:
            raise failures[0]

    def _changed_since(self, snapshot: Snapshot, plan: NodePlan) -> str:
        """Reads again what the plan rests on, as a watch may lag. Returns the first object that differs."""
        candidates = [candidate for candidate, _ in plan.first_steps]
        moved = [candidate for candidate in candidates if isinstance(candidate.step, Move)]
        nodes = {plan.node, *(candidate.destination.node for candidate in moved if candidate.destination)}
        states = [snapshot.cluster.nodes[name] for name in nodes]
        # Each has a kind, a name, a namespace and what we believed. Reports are first, as they change most.
        believed: list[tuple[Resource[Any], str, str, object]] = [
            *((REPORTS, state.name, "", state.published) for state in states),
            *((NODES, state.name, "", state.node) for state in states),
        ]
        for candidate in moved:
            if workload := snapshot.objects.workload_of(candidate.pod):
                namespace, _, name = workload.key.split("/")
                believed.append((resource_of(workload), name, namespace, workload))
        believed += [(PODS, chosen.pod.name, chosen.pod.namespace, chosen.pod) for chosen in candidates]
        for resource, name, namespace, value in believed:
            if resource.get(self.client, name, namespace) != value:
                return f"{resource.plural}/{name}"
        return ""

    def _log_status(self, status: str, level: int = logging.INFO) -> None:
        if status != self._status:
            self._status = status
            log.log(level, "%s", status)
