"""An incident's line in the log, with what it takes to find out why it was not relieved."""

from dataclasses import asdict
from itertools import groupby

from benchmarks.incidents import judge
from benchmarks.incidents.history import Overload
from benchmarks.incidents.world import World
from extender.sandbox.objects import timestamp


def snapshot(world: World) -> dict[int, dict]:
    """By seat."""
    return {
        pod.seat.number: {
            "pod": f"{pod.workload.namespace}/{pod.name}",
            "node": pod.node,
            "needs": round(sum(pod.wants), 2),
            "gets": round(sum(pod.usage), 2),
            "requests": round(sum(pod.requests), 3),
            "ready": pod.ready,
            "workload": {
                k: v for k, v in asdict(pod.workload).items() if v and k not in ("name", "namespace")
            },
        }
        for pod in world.pods.values()
        if pod.exits_at is None
    }


def incident_record(
    world: World, overload: Overload, facts: dict, verdict: judge.Verdict, at_onset: dict[int, dict]
) -> dict:
    at_end = snapshot(world)
    watched = (moment for moment in world.moments if moment.time >= overload.start)
    moments = [next(same) for _, same in groupby(watched, lambda moment: id(moment.seats))]
    seats = {m.seats[seat].pod: seat for m in moments for seat in verdict.followed if seat in m.seats}

    def brief(pod: dict | None) -> dict | None:
        return pod and {key: value for key, value in pod.items() if key != "workload"}

    def destination(action: judge.Action) -> str | None:
        states = (each.seats.get(seats[action.pod.uid]) for each in moments if each.time >= action.time)
        return next((each.node for each in states if each and each.node), None)

    return {
        "kind": overload.kind,
        "result": verdict.result,
        "seconds": verdict.seconds and round(verdict.seconds),
        "seconds suffered": round(verdict.seconds_suffered),
        "unbroken": verdict.unbroken,
        "node": overload.node,
        "start": timestamp(overload.start),
        **facts,
        "cause": at_onset.get(overload.seat),
        "bystanders": len(verdict.starved.keys() - {overload.seat}),
        "starved": [
            {"on": node, **(at_onset.get(s) or at_end.get(s, {}))} for s, node in verdict.starved.items()
        ],
        "neighbours": [brief(pod) for pod in at_onset.values() if pod["node"] == overload.node],
        "actions": [
            {"at": round(each.time - overload.start), "how": each.how, "pod": each.pod.name}
            | {"ready": each.pod.ready, "from": each.pod.node, "to": destination(each)}
            | {"request": [each.pod.request, each.request]}
            for each in judge.actions(world.versions)
            if each.time >= overload.start and each.pod.uid in seats
        ],
        "suffering at the end": [brief(at_end.get(seat)) for seat in verdict.suffering],
        "restarted by the autoscaler": sorted(
            {
                version.name
                for version in world.versions
                if version.displaced and version.time >= overload.start and version.uid in seats
            }
        ),
        "downed at a destination": sorted(verdict.downed),
    }
