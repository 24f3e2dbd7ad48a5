"""What `explain` reads from the cluster, with the one plan that all of its answers come from."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from extender.adapters.kube.client import Client
from extender.adapters.kube.heartbeats import list_heartbeats
from extender.adapters.kube.leases import DRY_RUN_LEASE_NAME, LEASE_NAME, is_held
from extender.adapters.kube.ledger import DRY_RUN_LEDGER_NAME, read_ledger
from extender.adapters.kube.snapshots import list_snapshot
from extender.commands.explain.proposal import rewrite_reports
from extender.policy.cluster.cluster import Cluster
from extender.policy.config import Config
from extender.policy.diagnose.diagnosis import Finding, findings_of
from extender.policy.incidents.record import Incident
from extender.policy.model.pod import Pod
from extender.policy.relief.actions import ACTIONS
from extender.policy.relief.ledger import Move, Step
from extender.policy.relief.planner import Plan
from extender.policy.relief.signals import with_imagined_taints
from extender.policy.relief.snapshot import Snapshot

Evictor = Literal["enforcing", "dry-run", "absent"]


class Situation(NamedTuple):
    plan: Plan
    evictor: Evictor
    serving: bool
    rehearsals: list[Move]  # of a dry run
    report_ages: Mapping[str, float]  # as they were before `rewrite_reports`
    record: Sequence[Incident] = ()  # where a pod or a workload is explained

    @property
    def snapshot(self) -> Snapshot:
        return self.plan.snapshot

    @property
    def now(self) -> float:
        return self.plan.now

    def own_request(self, pod: Pod) -> float:
        """Returns its CPU request without what we have added for the time being."""
        return pod.cpu_request - self.snapshot.cluster.moves.boost_of(pod)

    def steps_in_force(self) -> list[Step]:
        """Returns those by which a pod or a node is changed now, also if the ledger has lost them."""
        snapshot = self.snapshot
        lost = (step for action in ACTIONS.values() for step in action.unrecorded(snapshot))
        steps = (*snapshot.ledger.steps, *lost)
        return [step for step in steps if ACTIONS[step.action].is_in_force(step, snapshot)]

    def finding_of(self, pod: Pod) -> Finding | None:
        """Returns None if no fresh report measures the pod."""
        state = self.snapshot.cluster.nodes.get(pod.node)
        pools = state.judged_pools(self.now) if state else ()
        return next((finding for pool in pools for finding in findings_of(pool, {pod.uid: pod})), None)

    def cluster_for_replacement(self, pod: Pod) -> Cluster:
        """If the plan moves the pod, its replacement would be steered by that move in the ledger."""
        cluster, ledger = self.snapshot.cluster, self.snapshot.ledger
        moves = [move for move in self.plan.moves if move.uid == pod.uid]
        return cluster.supposing(ledger.record(moves).for_placement()) if moves else cluster


def read_situation(client: Client, config: Config, deployed: Config | None, refused: bool) -> Situation:
    """Plans as an enforcing `evict` would now, so the moves of a dry run count for nothing.

    With `deployed`, `config` is a proposal that would replace it in every process.
    """
    snapshot = replace(list_snapshot(client, config), config_refused=refused)
    rehearsals = read_ledger(client, DRY_RUN_LEDGER_NAME).ledger.moves
    evictor, now = _evictor(client), client.clock.now()
    ages = {}
    if deployed:
        cluster = snapshot.cluster
        ages = {
            name: max(now - state.report.written_at, 0.0)
            for name, state in cluster.nodes.items()
            if state.report
        }
        rewrite_reports(cluster, deployed, now)
    if deployed or evictor != "enforcing":
        snapshot = with_imagined_taints(snapshot, now)
    serving = any(heartbeat.is_live(now) for heartbeat in list_heartbeats(client))
    return Situation(Plan(snapshot, now), evictor, serving, rehearsals, ages)


def _evictor(client: Client) -> Evictor:
    if is_held(client, LEASE_NAME):
        return "enforcing"
    return "dry-run" if is_held(client, DRY_RUN_LEASE_NAME) else "absent"
