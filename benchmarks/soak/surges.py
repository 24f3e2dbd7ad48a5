"""What we did to Deployments. As a move, a surge is also held to the rules of an eviction."""

from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

from benchmarks.soak.authority import not_leading
from benchmarks.soak.history import FAULT_SECONDS, PLAN_SECONDS, Call, Change, History, Json
from benchmarks.soak.pods import Owner, owner, ready_since, replicas
from benchmarks.soak.rules import Rules

ANNOTATION = "cpu.pressure-extender/surge"


class Surge(NamedTuple):
    change: Change
    call: Call  # by the name of the pod that it moves
    undo: Change | None = None


def surges(history: History, rules: Rules) -> list[Surge]:
    """Every write of ours is a surge, unless it restores what the last one found."""
    found: list[Surge] = []
    latest: dict[str, int] = {}
    for change in history.changes("deployments", rules.users):
        index = latest.pop(change.name, None)
        if index is not None and _mark(change.after) == _mark(found[index].change.before):
            found[index] = found[index]._replace(undo=change)
        else:
            pods = replicas(history, _owner(change), change.at - PLAN_SECONDS, change.at)
            oldest = min(
                sorted(pods), key=lambda name: history.objects["pods"][name].versions[0][0], default=""
            )
            latest[change.name] = len(found)
            found.append(Surge(change, Call(change.at, change.user, oldest or change.name, "surge")))
    return found


def faulty_surges(history: History, rules: Rules) -> Iterator[str]:
    for change in history.changes("deployments", rules.users):
        if _unmarked(change.before) != _unmarked(change.after):
            yield f"more than our annotation was changed in {change.name}"
    standing: set[str] = set()
    for surge in surges(history, rules):
        again = surge.call.pod in standing
        for fault in (*_start(history, surge.change, again), *_end(history, surge, rules)):
            yield f"{surge.call.pod} was surged, but {fault}"
        if not surge.undo:
            standing.add(surge.call.pod)


def _start(history: History, change: Change, again: bool) -> Iterator[str]:
    spec = change.before["spec"]
    if spec["replicas"] != 1:
        yield f"its Deployment has {spec['replicas']} replicas"
    if spec.get("strategy", {}).get("type") == "Recreate":
        yield "its Deployment stops the old pod first"
    pods = replicas(history, _owner(change), change.at, change.at).values()
    if again or len({each[-1]["metadata"]["ownerReferences"][0]["name"] for each in pods}) > 1:
        yield "a rollout was under way"


def _end(history: History, surge: Surge, rules: Rules) -> Iterator[str]:
    of, at = _owner(surge.change), surge.change.at
    # The controller's only: the churn deletes pods too.
    for call in (each for each in history.scale_downs if each.at >= at):
        if any(owner(each) == of and ready_since(each) for each in history.bound_lately(call)):
            others = replicas(history, of, call.at - PLAN_SECONDS, call.at)
            if not any(any(map(ready_since, pods)) for name, pods in others.items() if name != call.pod):
                yield "that left no Ready pod"
    due = at + rules.outcome_timeout + FAULT_SECONDS
    if surge.undo:
        yield from (f"in undoing it {each}" for each in not_leading(history, surge.undo.call))
    undone = surge.undo and surge.undo.at <= due
    if not undone and due < history.end and surge.call.pod in replicas(history, of, due, due):
        yield "that was neither finished nor undone"


def _owner(change: Change) -> Owner:
    return "ReplicaSet", change.name


def _mark(deployment: Json) -> str | None:
    return deployment["spec"]["template"]["metadata"].get("annotations", {}).get(ANNOTATION)


def _unmarked(deployment: Json) -> tuple[Json, Json | None]:
    """Without the Deployment's own annotations, which its controller writes."""
    spec = deepcopy(deployment["spec"])
    spec["template"]["metadata"].setdefault("annotations", {}).pop(ANNOTATION, None)
    return spec, deployment["metadata"].get("labels")
