"""The two promises, checked against the rules of docs/eviction.md and not against the planner."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from benchmarks.soak.history import Call, History, Json

LONGEST_WAIT = 60.0
# A plan may be carried out for 10 s, and the slow proxy holds the call for one more.
_PLAN_SECONDS = 11.0
_REPORT_SECONDS = 30.0
_LEASE_SECONDS = 15.0
_ROUNDING = 1.0  # the API server tells the time in whole seconds


class Rules(NamedTuple):
    users: frozenset[str]  # the product's
    cool_down: float
    min_pod_age: float
    window: float
    cluster_budget: int
    workload_budget: int
    top_n: int = 1


def waits(history: History) -> dict[str, float]:
    """For how long each pod had no node while the API server was up."""
    found = {}
    for name, timeline in history.objects["pods"].items():
        created = timeline.versions[0][0]
        gone = next((at for at, pod in timeline.versions if pod is None), history.end)
        until = min(history.bound_at.get(name, gone), gone)
        down = sum(max(0.0, min(end, until) - max(start, created)) for start, end in history.outages)
        found[name] = max(0.0, until - created - down)
    return found


def breaches(history: History, rules: Rules) -> Iterator[str]:
    for name, seconds in waits(history).items():
        if seconds > LONGEST_WAIT:
            yield f"{name} had no node for {seconds:.0f}s"
    for call in history.deletions:
        if call.user in rules.users:
            yield f"{call.pod} was deleted, not evicted"
    earlier: list[tuple[Call, Json]] = []
    for call in history.evictions:
        versions = [pod for _, pod in _lately(history, "pods", call.pod, call) if pod["spec"].get("nodeName")]
        if not versions:
            yield f"{call.pod} was evicted, but it was on no node"
            continue
        pod = versions[-1]
        causes = [
            *min((list(_protections(history, call, each, rules)) for each in versions), key=len),
            *_authority(history, call),
            *_pressure(history, call, pod),
            *_limits(call, pod, earlier, rules),
        ]
        yield from (f"{call.pod} was evicted, but {cause}" for cause in causes)
        earlier.append((call, pod))


def _lately(history: History, resource: str, name: str, call: Call) -> list[tuple[float, Json]]:
    """The versions that a plan for this call may have been made on."""
    return history.objects[resource][name].during(call.at - _PLAN_SECONDS, call.at)


def _owner(pod: Json) -> tuple[str, str]:
    owners = pod["metadata"].get("ownerReferences", [])
    return next(((each["kind"], each["name"]) for each in owners), ("", ""))


def _ready_since(pod: Json) -> float | None:
    for each in pod.get("status", {}).get("conditions", []):
        if (each["type"], each["status"]) == ("Ready", "True"):
            return datetime.fromisoformat(each["lastTransitionTime"]).timestamp()
    return None


def _protections(history: History, call: Call, pod: Json, rules: Rules) -> Iterator[str]:
    if _owner(pod)[0] not in ("ReplicaSet", "StatefulSet"):
        yield f"its owner is {_owner(pod)[0] or 'nobody'}"
    if pod["metadata"].get("annotations", {}).get("cpu.pressure-extender/evict", "true") != "true":
        yield "it had opted out"
    if pod["spec"].get("priority", 0) >= 2_000_000_000:
        yield "it is critical"
    if any("hostPath" in each for each in pod["spec"].get("volumes", [])):
        yield "it has a hostPath volume"
    if call.at - (_ready_since(pod) or call.at) < rules.min_pod_age - _ROUNDING:
        yield "it was too young"
    others = (name for name in list(history.objects["pods"]) if name != call.pod)
    siblings = (each for name in others for _, each in _lately(history, "pods", name, call))
    if not any(_owner(each) == _owner(pod) and _ready_since(each) for each in siblings):
        yield "it was the only ready replica"


def _authority(history: History, call: Call) -> Iterator[str]:
    at, holder = max((each for each in history.renewals if each[0] <= call.at), default=(0.0, ""))
    if holder != call.user or call.at - at > _LEASE_SECONDS:
        yield f"{call.user} did not hold the Lease"
    ledgers = _lately(history, "configmaps", "pressure-extender-ledger", call)
    if ledgers and all(each["data"].get("paused") == "true" for _, each in ledgers):
        yield "evictions were paused"


def _pressure(history: History, call: Call, pod: Json) -> Iterator[str]:
    node = pod["spec"]["nodeName"]
    uids = {each["metadata"]["uid"] for _, each in _lately(history, "nodes", node, call)}
    pools = [
        pool
        for at, report in _lately(history, "nodepressures", node, call)
        if call.at - at <= _REPORT_SECONDS + _PLAN_SECONDS
        and all(each["uid"] in uids for each in report["metadata"].get("ownerReferences", []))
        for pool in report["status"]["pools"]
        if pool["level"] == "Hard" and pool["load"] > pool.get("upperBound", 1.8 * pool["size"]) > 0
    ]
    loads = [each["load"] for pool in pools for each in pool["pods"] if each["uid"] == pod["metadata"]["uid"]]
    request = float(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"].removesuffix("m")) / 1000
    if not pools:
        yield f"{node} had no fresh report of hard pressure"
    elif max(loads, default=0.0) <= request:
        yield "it had no load beyond its request"
    elif not _had_room(history, call, min(loads)):
        yield "no node had room for it"


def _had_room(history: History, call: Call, load: float) -> bool:
    return any(
        pool["level"] == "Normal" and pool["load"] + load <= pool.get("admitBound", pool["size"])
        for name in list(history.objects["nodepressures"])
        for _, report in _lately(history, "nodepressures", name, call)
        for pool in report["status"]["pools"]
    )


def _limits(call: Call, pod: Json, earlier: list[tuple[Call, Json]], rules: Rules) -> Iterator[str]:
    def within(seconds: float) -> list[Json]:
        recent = (each for each in earlier if call.at - each[0].at < seconds - _ROUNDING)
        return [victim for other, victim in recent if other.pod != call.pod]

    here = [each for each in within(rules.cool_down) if each["spec"]["nodeName"] == pod["spec"]["nodeName"]]
    if len(here) >= rules.top_n:
        yield "its node was cooling down"
    if len(within(rules.window)) >= rules.cluster_budget:
        yield "the cluster's budget was spent"
    if sum(_owner(each) == _owner(pod) for each in within(rules.window)) >= rules.workload_budget:
        yield "its workload's budget was spent"
