"""Proof that a plan was made on what the API server holds now, and not on a watch that lags."""

from typing import Any, NamedTuple

from extender.adapters.kube.client import Client
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.reports import REPORTS
from extender.adapters.kube.resource import Resource
from extender.adapters.kube.workloads import resource_of
from extender.policy.eviction.plans import NodePlan
from extender.policy.eviction.snapshot import Snapshot


class Premise(NamedTuple):
    resource: Resource[Any]
    name: str
    namespace: str
    believed: object

    def __str__(self) -> str:
        return f"{self.resource.plural}/{self.name}"

    def holds(self, client: Client) -> bool:
        return self.resource.get(client, self.name, self.namespace) == self.believed


def premises(snapshot: Snapshot, plan: NodePlan) -> list[Premise]:
    """Reports first, as they change most often."""
    names = {plan.node, *(victim.destination.node for victim in plan.victims if victim.destination)}
    states = [snapshot.board.nodes[name] for name in names]
    found = [Premise(REPORTS, state.name, "", state.published) for state in states]
    found += [Premise(NODES, state.name, "", state.node) for state in states]
    for victim in plan.victims:
        if workload := snapshot.workload_of(victim.pod):
            namespace, _, name = workload.key.split("/")
            found.append(Premise(resource_of(workload), name, namespace, workload))
    return found + [Premise(PODS, each.pod.name, each.pod.namespace, each.pod) for each, _ in plan.steps]
