"""Whether an incident was relieved, and what our actions cost. It shares no code with the product."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from benchmarks.incidents.history import Moment, Overload, State, Version

DEADLINE = 180.0
_LULL = 120.0  # a shorter calm is no relief, as a replacement may take this long to warm up


class Verdict(NamedTuple):
    # "relieved" is in time and still at the end of the watch, and "relapsed" only in time.
    # The others are "late", "unrelieved" and "no incident".
    result: str
    seconds: float | None  # from the first starvation to the first relief
    unbroken: bool  # nobody suffered after that
    starved: dict[int, str]  # each seat of a service that starved, and where it first did
    followed: set[int]  # every seat that shared a node with the incident
    suffering: set[int]  # at the end of the watch
    downed: set[str]  # services that met the incident only at a destination, and starved there to 0 Ready
    seconds_suffered: float  # for which any of its services starved or was down


class Action(NamedTuple):
    time: float
    how: str  # evicted, surged, rolled, resized, or restarted by a resize
    pod: Version  # just before
    request: float  # just after
    to_zero: bool  # it was its service's last Ready pod


def verdict(overload: Overload, moments: Sequence[Moment], others: Collection[Overload] = ()) -> Verdict:
    """A service that starved must be served and Ready again, and so must one that was moved."""
    incident = _Incident(overload, others)
    began = calm_since = None
    reliefs = []  # when each began
    suffered, last_seen = 0.0, overload.start
    for moment in moments:
        if not overload.start <= moment.time <= overload.end:
            continue
        if incident.suffering and began is not None:
            suffered += moment.time - last_seen
        last_seen = moment.time
        incident.see(moment)
        if began is None and incident.starved:
            began = moment.time
        if incident.suffering:
            if calm_since is not None and moment.time - calm_since >= _LULL:
                reliefs.append(calm_since)
            calm_since = None
        elif began is not None and calm_since is None:
            calm_since = moment.time
    calm = calm_since is not None
    if calm:
        reliefs.append(calm_since)
    seconds = reliefs[0] - began if reliefs else None
    result = "no incident" if began is None else _result(seconds, calm)
    seats = incident.starved, incident.followed, incident.suffering, incident.downed
    return Verdict(result, seconds, calm and len(reliefs) == 1, *seats, suffered)


class _Incident:
    """The seats that an overload concerns, from one moment to the next.

    Its members are the seats that have shared a node with the overload. A node to which one moves becomes
    part of the incident, unless another overload is there. A member that is well leaves the incident when
    another overload reaches it, or a node autoscaler moves it away. The cause never leaves.
    """

    def __init__(self, overload: Overload, others: Collection[Overload]) -> None:
        self.starved: dict[int, str] = {}
        self.followed: set[int] = set()
        self.suffering: set[int] = set()
        self.downed: set[str] = set()
        self._overload, self._others = overload, others
        self._members: set[int] = set()
        self._first_seen: dict[int, State] = {}
        self._before: dict[int, State] = {}

    def see(self, moment: Moment) -> None:
        seats, overload = moment.seats, self._overload
        if seats is self._before:
            return
        concerned = self._concerned(moment)
        self._before = seats
        self.followed |= concerned
        first_seen = self._first_seen = {seat: self._first_seen.get(seat, seats[seat]) for seat in concerned}
        services = {seat: seats[seat] for seat in concerned if _is_service(seat, seats[seat], overload)}
        self.starved = {seat: state.node for seat, state in services.items() if state.starving} | self.starved
        self.suffering = {
            seat
            for seat, state in services.items()
            if state.starving
            or (not state.ready and (seat in self.starved or state.pod != first_seen[seat].pod))
        }
        strangers = {
            services[seat].workload
            for seat in self.suffering & self.starved.keys()
            if first_seen[seat].node != overload.node
        }
        if strangers:
            self.downed |= strangers - {state.workload for state in seats.values() if state.ready}

    def _concerned(self, moment: Moment) -> set[int]:
        seats, here = moment.seats, _node_of(self._overload, moment)
        active = (other for other in self._others if other.start <= moment.time <= other.end)
        elsewhere = {_node_of(other, moment) for other in active} - {here, ""}

        def leaves(seat: int) -> bool:
            state, before = seats[seat], self._before[seat]
            overtaken = state.node in elsewhere and state.pod == before.pod
            displaced = state.displaced and state.pod != before.pod
            return (overtaken or displaced) and seat != self._overload.seat and seat not in self.suffering

        self._members = {seat for seat in self._members if seat in seats and not leaves(seat)}
        self._members |= {seat for seat, state in seats.items() if here and state.node == here}
        nodes = {seats[seat].node for seat in self._members} - elsewhere - {""}
        neighbours = {seat for seat, state in seats.items() if state.node in nodes}
        return self._members | neighbours | (self.suffering & seats.keys())


def _node_of(overload: Overload, moment: Moment) -> str:
    """Returns where the overload is now, which is nowhere while its cause waits for a node."""
    return moment.seats[overload.seat].node if overload.seat in moment.seats else overload.node


def _is_service(seat: int, state: State, overload: Overload) -> bool:
    return state.kind != "Job" and not (state.kind == "DaemonSet" and seat == overload.seat)


def _result(seconds: float | None, calm_at_end: bool) -> str:
    if seconds is not None and seconds <= DEADLINE:
        return "relieved" if calm_at_end else "relapsed"
    return "late" if calm_at_end else "unrelieved"


def actions(versions: Sequence[Version]) -> Iterator[Action]:
    """Yields the product's, or the descheduler's.

    Nobody else resizes, rolls, or evicts from a node that is not being removed.
    """
    live: dict[str, Version] = {}
    for new in versions:
        old = live.pop(new.uid, None)
        if old and (how := _how(old, new, live.values())):
            last = not any(each.ready for each in live.values() if each.workload == old.workload)
            yield Action(new.time, how, old, new.request, how != "resized" and old.ready and last)
        if not new.deleted:
            live[new.uid] = new


def _how(old: Version, new: Version, others: Collection[Version]) -> str | None:
    if new.displaced:
        return None
    if new.deleted and (new.evicted or old.released):
        return "surged" if old.released else "evicted"
    if new.deleted and not old.node:
        return None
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
