"""What the checks read from a node's reports."""

from benchmarks.soak.history import PLAN_SECONDS, History, Json
from benchmarks.soak.room import UNKNOWN_AFTER, usage
from benchmarks.soak.rules import Rules

_REPORT_SECONDS = 30.0
_NEARLY_FULL = 0.9  # below it, no pool counts as contended


def fresh_pools(history: History, node: str, at: float) -> list[Json]:
    uids = {each["metadata"]["uid"] for _, each in history.lately("nodes", node, at)}
    return [
        pool
        for written, report in history.lately("nodepressures", node, at)
        if at - written <= _REPORT_SECONDS + PLAN_SECONDS
        and all(each["uid"] in uids for each in report["metadata"].get("ownerReferences", []))
        for pool in report["status"]["pools"]
    ]


def hard_pools(history: History, node: str, at: float, rules: Rules) -> list[Json]:
    ratio = min(each.upper_ratio for each in rules.groups_lately(history, node, at))
    return [
        pool
        for pool in fresh_pools(history, node, at)
        if pool["level"] == "Hard" and pool["load"] > pool.get("upperBound", ratio * pool["size"]) > 0
    ]


def readings_of(pod: Json, pools: list[Json]) -> list[Json]:
    return [each for pool in pools for each in pool.get("pods", []) if each["uid"] == pod["metadata"]["uid"]]


def is_starved(history: History, pod: Json, at: float) -> bool:
    pools = fresh_pools(history, pod["spec"]["nodeName"], at)
    return any(each["load"] > usage(each) for each in readings_of(pod, pools))


def was_contended(history: History, node: str, start: float, end: float) -> bool:
    """At some moment between the two."""
    return any(
        pool["load"] >= _NEARLY_FULL * pool["size"]
        for written, report in history.during("nodepressures", node, start, end)
        if start - written <= UNKNOWN_AFTER
        for pool in report["status"]["pools"]
    )
