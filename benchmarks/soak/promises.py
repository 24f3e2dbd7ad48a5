"""The two promises, checked against the rules of docs/relief.md and not against the planner."""

from collections.abc import Iterator

from benchmarks.soak.authority import not_allowed, not_intended
from benchmarks.soak.boosts import faulty_boosts
from benchmarks.soak.history import ROUNDING, Call, History, Json
from benchmarks.soak.marks import is_shielded, misplaced_marks
from benchmarks.soak.pods import own_request, owner, ready_since
from benchmarks.soak.protections import is_suffering, protections
from benchmarks.soak.reports import fresh_pools, hard_pools, readings_of
from benchmarks.soak.room import lack_of_room, usage
from benchmarks.soak.rules import Rules
from benchmarks.soak.shields import faulty_shields
from benchmarks.soak.surges import faulty_surges, plain_evictions, surges

LONGEST_WAIT = 60.0
_DONE = {"evict": "evicted", "surge": "surged"}

Earlier = list[tuple[Call, Json]]  # moves, each with its victim


def waits(history: History, rules: Rules) -> dict[str, float]:
    """For how long each pod had no node while the API server was up, and no released pod stood in for it."""
    found = {}
    for name, timeline in history.objects["pods"].items():
        stood_in = (surge.end for surge in surges(history, rules) if surge.is_replaced_by(history, name))
        created = max(stood_in, default=timeline.versions[0][0])
        gone = next((at for at, pod in timeline.versions if pod is None), history.end)
        until = min(history.bound_at.get(name, gone), gone)
        down = sum(max(0.0, min(end, until) - max(start, created)) for start, end in history.outages)
        found[name] = max(0.0, until - created - down)
    return found


def breaches(history: History, rules: Rules) -> Iterator[str]:
    for name, seconds in waits(history, rules).items():
        if seconds > LONGEST_WAIT:
            yield f"{name} had no node for {seconds:.0f}s"
    for call in history.deletions:
        if call.user in rules.users:
            yield f"{call.pod} was deleted, not evicted"
    yield from misplaced_marks(history, rules)
    yield from faulty_surges(history, rules)
    yield from faulty_shields(history, rules)
    yield from faulty_boosts(history, rules)
    earlier: Earlier = []
    for call, versions in victims(history, rules):
        moved = f"{call.pod} was {_DONE[call.action]}"
        if not versions:
            yield f"{moved}, but it was on no node"
            continue
        for cause in (
            *not_intended(history, call, call.action),
            *objections(history, call, versions, earlier, rules),
        ):
            yield f"{moved}, but {cause}"
        earlier.append((call, versions[-1]))


def victims(history: History, rules: Rules) -> list[tuple[Call, list[Json]]]:
    """Of evictions and surges alike, oldest first."""
    moves = sorted((*plain_evictions(history, rules), *(each.call for each in surges(history, rules))))
    return [(call, history.bound_lately(call)) for call in moves]


def objections(
    history: History, call: Call, versions: list[Json], earlier: Earlier, rules: Rules
) -> Iterator[str]:
    """Each rule that moving the pod breaks. The costly checks come last."""
    pod = versions[-1]
    groups = rules.groups_lately(history, pod["spec"]["nodeName"], call.at)
    yield from not_allowed(history, call, pod["spec"]["nodeName"], rules)
    yield from _limits(call, pod, earlier, min(each.cool_down for each in groups), rules)
    yield from _pressure(history, call, versions, rules)
    yield from min((list(protections(history, call, each, rules)) for each in versions), key=len)


def _pressure(history: History, call: Call, versions: list[Json], rules: Rules) -> Iterator[str]:
    pod = versions[-1]
    node = pod["spec"]["nodeName"]
    pools = hard_pools(history, node, call.at, rules) or _pools_that_fail_probes(history, call, node, rules)
    readings = readings_of(pod, pools)
    down = readings and any(
        not ready_since(each) and is_suffering(history, call, each, rules) for each in versions
    )
    # From a shielded node, a pod within its request may be surged to make room, and may wait for a new node.
    shielded = any(is_shielded(found) for _, found in history.lately("nodes", node, call.at))
    if shielded and call.action == "surge":
        # Such a surge may begin before the node is Hard.
        if not any(pool["load"] > pool["size"] for pool in fresh_pools(history, node, call.at)):
            yield f"{node} had no fresh report of an overload"
    elif not pools:
        yield f"{node} had no fresh report of hard pressure"
    elif not down and max(map(usage, readings), default=0.0) <= own_request(history, call.pod):
        yield "it used no more than its request"
    elif lack := lack_of_room(history, call.at, pod, readings, rules):
        yield lack


def _pools_that_fail_probes(history: History, call: Call, node: str, rules: Rules) -> list[Json]:
    def suffers(uid: str) -> bool:
        other = call._replace(pod=history.pod_names.get(uid, ""))
        return any(is_suffering(history, other, each, rules) for each in history.bound_lately(other))

    full = (pool for pool in fresh_pools(history, node, call.at) if pool["load"] > pool["size"])
    return [pool for pool in full if any(suffers(each["uid"]) for each in pool.get("pods", []))]


def _limits(call: Call, pod: Json, earlier: Earlier, cool_down: float, rules: Rules) -> Iterator[str]:
    def within(seconds: float) -> list[Json]:
        recent = (each for each in earlier if call.at - each[0].at < seconds - ROUNDING)
        return [victim for other, victim in recent if other.pod != call.pod]

    here = [each for each in within(cool_down) if each["spec"]["nodeName"] == pod["spec"]["nodeName"]]
    if len(here) >= rules.top_n:
        yield "its node was cooling down"
    if len(within(rules.window)) >= rules.cluster_budget:
        yield "the cluster's budget was spent"
    if sum(owner(each) == owner(pod) for each in within(rules.window)) >= rules.workload_budget:
        yield "its workload's budget was spent"
