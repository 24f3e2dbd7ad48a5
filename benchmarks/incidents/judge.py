"""Whether an incident was relieved, and what our actions cost. It shares no code with the product."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from benchmarks.incidents.history import Moment, Overload, State, Version

DEADLINE = 180.0


class Verdict(NamedTuple):
    result: str  # relieved, late, relapsed, unrelieved, or no incident
    seconds: float | None  # from the first starvation to the relief that lasted
    starved: dict[int, str]  # each seat of a service that starved, and where it first did
    followed: set[int]  # every seat that shared a node with the incident
    suffering: set[int]  # at the end of the watch
    downed: set[str]  # services that met the incident only at a destination, and starved there to 0 Ready


class Action(NamedTuple):
    time: float
    how: str  # evicted, rolled, resized, or restarted by a resize
    pod: Version  # just before
    request: float  # just after
    to_zero: bool  # it was its service's last Ready pod


def verdict(overload: Overload, moments: Sequence[Moment], other_nodes: Collection[str] = ()) -> Verdict:
    """A node to which a pod moves becomes part of the incident, unless it has its own: `other_nodes`.

    A service that starved must be served and Ready again, and so must one that was moved.
    """
    nodes, first_seen = {overload.node}, dict[int, State]()
    starved, suffering, downed = dict[int, str](), set[int](), set[str]()
    began = well_since = None
    was_well = False
    for time, seats in _during(overload, moments):
        nodes |= {seats[seat].node for seat in first_seen if seat in seats} - {"", *other_nodes}
        first_seen = {seat: state for seat, state in seats.items() if state.node in nodes} | first_seen
        services = {s: seats[s] for s in first_seen if s in seats and _is_service(s, seats[s], overload)}
        starved = {seat: state.node for seat, state in services.items() if state.starving} | starved
        suffering = {
            seat
            for seat, state in services.items()
            if state.starving or (not state.ready and (seat in starved or state.pod != first_seen[seat].pod))
        }
        strangers = {
            services[s].workload
            for s in suffering & starved.keys()
            if _met_elsewhere(first_seen[s], overload)
        }
        downed |= strangers - {state.workload for state in seats.values() if state.ready}
        if began is None and starved:
            began = time
        if suffering:
            was_well |= well_since is not None and well_since - began <= DEADLINE
            well_since = None
        elif began is not None and well_since is None:
            well_since = time
    seconds = None if well_since is None else well_since - began
    result = "no incident" if began is None else _result(seconds, was_well)
    return Verdict(result, seconds, starved, set(first_seen), suffering, downed)


def _during(overload: Overload, moments: Sequence[Moment]) -> list[Moment]:
    return [moment for moment in moments if overload.start <= moment.time <= overload.end]


def _is_service(seat: int, state: State, overload: Overload) -> bool:
    return state.kind != "Job" and not (state.kind == "DaemonSet" and seat == overload.seat)


def _met_elsewhere(first: State, overload: Overload) -> bool:
    return first.node != overload.node


def _result(seconds: float | None, was_well: bool) -> str:
    if seconds is None:
        return "relapsed" if was_well else "unrelieved"
    return "relieved" if seconds <= DEADLINE else "late"


def actions(versions: Sequence[Version]) -> Iterator[Action]:
    """Nobody but the product evicts, resizes or rolls. Any other deletion is an autoscaler's."""
    live: dict[str, Version] = {}
    for new in versions:
        old = live.pop(new.uid, None)
        if old and (how := _how(old, new, live.values())):
            last = not any(each.ready for each in live.values() if each.workload == old.workload)
            yield Action(new.time, how, old, new.request, how != "resized" and old.ready and last)
        if not new.deleted:
            live[new.uid] = new


def _how(old: Version, new: Version, others: Collection[Version]) -> str | None:
    if new.deleted and new.evicted:
        return "evicted"
    if new.deleted:
        owners = {each.owner for each in others if each.workload == old.workload}
        return None if owners == {old.owner} else "rolled"
    if new.resize_restarts > old.resize_restarts:
        return "restarted by a resize"
    return "resized" if new.request != old.request else None


def ready_seconds_lost(action: Action, moments: Sequence[Moment]) -> float:
    """Until the pod's seat is Ready again. A pod that was not Ready had none to lose."""
    if action.how == "resized" or not action.pod.ready:
        return 0.0
    before = [moment for moment in moments if moment.time < action.time][-1].seats
    seat = next((seat for seat, state in before.items() if state.pod == action.pod.uid), None)
    if seat is None or before[seat].kind == "Job":
        return 0.0
    after = [moment for moment in moments if moment.time >= action.time]
    back = (time for time, seats in after if seat not in seats or seats[seat].ready)
    return max(0.0, next(back, moments[-1].time) - action.time)
