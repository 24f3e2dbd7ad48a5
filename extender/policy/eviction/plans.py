"""What the planner answers: each decision with its evidence."""

from enum import StrEnum
from typing import NamedTuple

from extender.policy.cluster.pod import Pod
from extender.policy.cluster.report import PoolStatus
from extender.policy.diagnose.shares import Share
from extender.policy.eviction.blockers import Blocker, Reason
from extender.policy.eviction.destinations import Destination
from extender.policy.eviction.ledger import Action, Boost, Eviction, Intent


class Aim(StrEnum):
    RELIEF = "relief"
    RESCUE = "rescue"
    HIGHEST_LOAD = "highest-load"


class Candidate(NamedTuple):
    pod: Pod
    load: float
    load_sum: float
    blockers: tuple[Blocker, ...] = ()
    destination: Destination | None = None
    intent: Eviction | None = None  # for the ledger, if the pod is to be evicted
    share: Share | None = None  # its usage, its demand and its part in the overload
    action: Action = Action.EVICT  # by which it would be moved
    boost: Boost | None = None  # for the ledger, if it is to be boosted
    boost_blockers: tuple[Blocker, ...] = ()  # of a victim, while boosts are on

    @property
    def innocent(self) -> bool:
        return any(each.reason in (Reason.WITHIN_REQUEST, Reason.MINOR_LOAD) for each in self.blockers)


class NodePlan(NamedTuple):
    node: str
    pool: PoolStatus
    hard_bound: float
    report_age: float
    blockers: tuple[Blocker, ...]  # of the whole node
    candidates: tuple[Candidate, ...]  # in the order of victimOrder
    demand: float | None = None  # of the pool, less the pods that are leaving
    excess: float | None = None
    aim: Aim | None = None  # of the victims
    outside: float = 0.0  # the CPUs that go to no pod, if they are a cause
    would_help: tuple[Action, ...] = ()  # actions that are off; only a dry run and `plan_node` look for them
    would_relieve: tuple[Action, ...] = ()  # those of them that would leave no service starving

    @property
    def victims(self) -> list[Candidate]:
        return [each for each in self.candidates if each.intent]

    @property
    def intents(self) -> list[Eviction]:
        return [each.intent for each in self.candidates if each.intent]

    @property
    def steps(self) -> list[tuple[Candidate, Intent]]:
        """Every action, the boosts first."""
        boosts = ((each, each.boost) for each in self.candidates if each.boost)
        return [*boosts, *((each, each.intent) for each in self.candidates if each.intent)]

    @property
    def relieves(self) -> bool:
        """Whether its steps leave no service starving, with those that may follow in the next passes."""
        sufferers = (each for each in self.candidates if each.share and each.share.suffers)
        helped = all(each.boost or (self.aim and not each.blockers) for each in sufferers)
        return bool(self.steps) and (self.aim == Aim.RELIEF or helped)

    @property
    def reasons(self) -> frozenset[Reason]:
        """Of the node and of all its candidates."""
        of_pods = (blocker for each in self.candidates for blocker in (*each.blockers, *each.boost_blockers))
        return frozenset(blocker.reason for blocker in (*self.blockers, *of_pods))


class Plan(NamedTuple):
    nodes: tuple[NodePlan, ...]  # every Hard node, the hottest first
    budget_left: int  # of the cluster's, before this plan
    early: tuple[NodePlan, ...] = ()  # the nodes on which something is to be done before they are Hard

    @property
    def due(self) -> list[NodePlan]:
        return [node for node in (*self.nodes, *self.early) if node.steps]

    @property
    def intents(self) -> list[Eviction]:
        return [intent for node in self.due for intent in node.intents]
