"""Whether another node had room for a pod. Every estimate is the least that the docs allow."""

from collections.abc import Iterator

from benchmarks.soak.history import PLAN_SECONDS, History, Json
from benchmarks.soak.rules import Rules

NO_ROOM = "no node had room for it"
NO_MEMORY = "the only nodes with room for it were short of memory"

UNKNOWN_AFTER = 180.0
_ROUNDING = 1 + 1e-6


def usage(reading: Json) -> float:
    """Of a pool or a pod. In a report with no usage, load stands for it."""
    return min(reading.get("usage", reading["load"]), reading["load"])


def lack_of_room(history: History, at: float, pod: Json, readings: list[Json], rules: Rules) -> str | None:
    """`readings` are the pod's, from each report that a plan may have been made on."""
    demand = min(map(_demand, readings))
    memory = min(each.get("workingSet", 0.0) for each in readings)
    lack = NO_ROOM
    for status in _destinations(history, at, pod, rules):
        for pool in status["pools"]:
            gone = [each for each in pool.get("pods", []) if history.was_deleted(each["uid"], at)]
            projected = usage(pool) - sum(each["load"] for each in gone) + demand
            if pool["level"] == "Normal" and projected <= pool.get("admitBound", pool["size"]) * _ROUNDING:
                if _has_memory(status, memory - sum(each.get("workingSet", 0.0) for each in gone), rules):
                    return None
                lack = NO_MEMORY
    return lack


def _demand(reading: Json) -> float:
    """A starved pod's load is its thread count. If it is always runnable, it needs what it used before."""
    earlier = min(reading.get("calmUsage", 0.0), reading["load"]) if reading["load"] >= 1 else 0.0
    return max(usage(reading), earlier)


def _has_memory(status: Json, more: float, rules: Rules) -> bool:
    memory = status.get("memory")
    return (
        not memory
        or memory["workingSet"] + more <= memory["allocatable"] * rules.max_memory_share * _ROUNDING
    )


def _destinations(history: History, at: float, pod: Json, rules: Rules) -> Iterator[Json]:
    """The reports of the other nodes that are managed, known and selected by the pod."""
    selector = pod["spec"].get("nodeSelector", {}).items()
    for name in history.objects["nodes"].keys() - {pod["spec"]["nodeName"]}:
        if any(
            selector <= node["metadata"].get("labels", {}).items()
            and rules.group_of(node).mode != "unmanaged"
            for _, node in history.lately("nodes", name, at)
        ):
            for written, report in history.lately("nodepressures", name, at):
                if at - written <= UNKNOWN_AFTER + PLAN_SECONDS:
                    yield report["status"]
