"""What `evict` counts. Every label takes its values from an enum, or from the few worst workloads."""

from collections import Counter as Tally
from collections.abc import Mapping
from heapq import nlargest

from prometheus_client import Counter, Gauge, Histogram

from extender.adapters.kube.evictions import Answer, Reply
from extender.adapters.kube.ledger import StoredLedger
from extender.policy.eviction.blockers import Reason
from extender.policy.eviction.ledger import CONCLUSIONS, Action, Boost, Effect, Intent, State
from extender.policy.eviction.main_obstacle import blockers_that_matter, main_obstacle
from extender.policy.eviction.plans import Plan
from extender.policy.state.workloads import Roles

EVICTIONS = Counter("pressure_extender_evictions", "Calls to the Eviction API, by their answer.", ["outcome"])
WOULD_EVICT = Counter("pressure_extender_would_be_evictions", "Evictions that a dry run would make.")
RESULTS = Counter("pressure_extender_eviction_results", "Evictions by whether they helped.", ["result"])
_EFFECTS = Counter("pressure_extender_eviction_effects", "Replaced pods by what moving them did.", ["effect"])
_ACTIONS = Counter(
    "pressure_extender_actions", "Each step of each action, by its outcome.", ["action", "outcome"]
)
_BOOSTED = Gauge("pressure_extender_boosted_pods", "Pods whose CPU request we have raised for now.")
PLANNING = Histogram("pressure_extender_eviction_plan_seconds", "The time that a plan takes.")
LEADER = Gauge("pressure_extender_evict_leader", "1 while this process holds the Lease.")
_PAUSED = Gauge("pressure_extender_eviction_paused", "1 between pause and resume.")
_UNREADABLE = Gauge("pressure_extender_ledger_unreadable", "1 while the ledger is corrupt or too new.")
TAINTED = Gauge("pressure_extender_tainted_nodes", "Nodes that should carry our taint.")
_HARD = Gauge("pressure_extender_hard_nodes", "Known nodes under hard pressure.")
_BLOCKED = Gauge("pressure_extender_eviction_blockers", "Hard nodes left alone, by each blocker.", ["reason"])
_OBSTACLES = Gauge("pressure_extender_eviction_obstacles", "The same, each by its main obstacle.", ["reason"])
_BUDGET = Gauge("pressure_extender_eviction_budget_left", "Evictions left in the cluster's window.")
_CAUSES = Gauge("pressure_extender_cause_cpus", "The worst causes' use beyond their requests.", ["workload"])
_SUFFERERS = Gauge("pressure_extender_sufferer_cpus", "The CPUs that the worst sufferers lack.", ["workload"])

_MOST_WORKLOADS = 10
_shown: dict[Gauge, set[str]] = {}

for _answer in Answer:
    EVICTIONS.labels(_answer)
for _result in CONCLUSIONS:
    RESULTS.labels(_result)
for _effect in Effect:
    _EFFECTS.labels(_effect)
for _action in Action:
    for _outcome in ("done", "refused", State.HELPED, State.NOT_COOLED):
        _ACTIONS.labels(_action, _outcome)


def answered(intent: Intent, reply: Reply) -> None:
    _ACTIONS.labels(intent.action, "done" if reply.answer == Answer.EVICTED else "refused").inc()
    if intent.action == Action.EVICT:
        EVICTIONS.labels(reply.answer).inc()


def rehearsed(intent: Intent) -> None:
    _ACTIONS.labels(intent.action, State.REHEARSED).inc()
    if intent.action == Action.EVICT:
        WOULD_EVICT.inc()


def taken_back(intent: Intent, reply: Reply) -> None:
    _ACTIONS.labels(intent.action, "taken-back" if reply.answer == Answer.EVICTED else "left-to-others").inc()


def concluded(eviction: Intent) -> None:
    _ACTIONS.labels(eviction.action, eviction.state).inc()
    if isinstance(eviction, Boost):
        return
    RESULTS.labels(eviction.state).inc()
    if eviction.effect:
        _EFFECTS.labels(eviction.effect).inc()


def observe(plan: Plan, stored: StoredLedger, boosted: int = 0) -> None:
    left = [node for node in plan.nodes if not node.steps]
    blocked = Tally(reason for node in left for reason in blockers_that_matter(node))
    obstacles = Tally(found.reason for node in left if (found := main_obstacle(node)))
    for reason in Reason:
        _BLOCKED.labels(reason).set(blocked[reason])
        _OBSTACLES.labels(reason).set(obstacles[reason])
    _HARD.set(len(plan.nodes))
    _BUDGET.set(plan.budget_left)
    _BOOSTED.set(boosted)
    _PAUSED.set(stored.paused)
    _UNREADABLE.set(bool(stored.problem))


def observe_workloads(roles: Roles) -> None:
    for gauge, views in ((_CAUSES, roles.causes), (_SUFFERERS, roles.sufferers)):
        show_worst(gauge, {each.workload: each.cpus for each in views})


def show_worst(gauge: Gauge, by_workload: Mapping[str, float]) -> None:
    worst = set(nlargest(_MOST_WORKLOADS, by_workload, key=by_workload.__getitem__))
    for workload in _shown.get(gauge, set()) - worst:
        gauge.remove(workload)
    for workload in worst:
        gauge.labels(workload).set(by_workload[workload])
    _shown[gauge] = worst


def observe_idle() -> None:
    """A process that is not deciding shows zeros, so that sums over the replicas stay true."""
    observe(Plan((), 0), StoredLedger())
    observe_workloads(Roles([], []))
