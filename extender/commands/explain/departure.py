"""What became of a pod that was evicted. The ledger and the Events each remember a part, for a while."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from extender.adapters.kube.client import Client, ignoring
from extender.adapters.kube.events import COMPONENT, EVICTED, FUTILE, HELPED, SURGED, events_path
from extender.adapters.kube.ledger import read_ledger
from extender.adapters.kube.pods import PODS
from extender.policy.eviction import wording
from extender.policy.eviction.ledger import Eviction, State
from extender.policy.words import age
from extender.runtime.terminal import Cell, Record

_PENDING = "not known yet: it is checked once the replacement has run for a while"


class Departure(Record, frozen=True, kw_only=True):
    age_seconds: float
    why: str
    outcome: str
    helped: bool | None  # None while that is not known
    # These come from the ledger. Once it has let go, only `why` and `outcome` tell them.
    node: str | None = None
    replacement: str | None = None
    replacement_node: str | None = None


class PodEvicted(Record, frozen=True, kw_only=True):
    pod: str
    evicted: Departure


def read_departure(client: Client, namespace: str, name: str) -> Departure | None:
    """Of the last pod of that name to be evicted."""
    entries = (
        each
        for each in read_ledger(client).ledger.evictions
        if (each.namespace, each.name) == (namespace, name)
    )
    entry = max((each for each in entries if _took_place(each)), key=lambda each: each.at, default=None)
    events, now = _events(client, namespace, name, entry), client.clock.now()
    if entry:
        return _from_ledger(entry, events.get(EVICTED), _replacement(client, entry), now)
    verdict = events.get(FUTILE) or events.get(HELPED)  # a move that seemed to help may have failed since
    if (last := events.get(EVICTED) or verdict) is None:
        return None
    return Departure(
        age_seconds=now - datetime.fromisoformat(last["firstTimestamp"]).timestamp(),
        why=events[EVICTED]["message"] if EVICTED in events else "no longer on record",
        outcome=verdict["message"] if verdict else "not on record",
        helped=FUTILE not in events if verdict else None,
    )


def departure_facts(departure: Departure) -> Iterator[tuple[str, Cell]]:
    yield (
        "Evicted",
        f"{age(departure.age_seconds)} ago" + (f", from {departure.node}" if departure.node else ""),
    )
    yield "Why", departure.why
    if departure.node:
        landed = (
            departure.replacement_node
            and f"{departure.replacement or 'a pod that has since gone'}, on {departure.replacement_node}"
        )
        yield "Replacement", landed or "none has been seen on a node"
    yield "Outcome", departure.outcome


def _took_place(eviction: Eviction) -> bool:
    return eviction.counts and not (eviction.refusal or eviction.undo) and eviction.state != State.INTENDED


def _replacement(client: Client, entry: Eviction) -> str | None:
    pods = PODS.list(client, entry.namespace) if entry.replacement else ()
    return next((pod.name for pod in pods if pod.uid == entry.replacement), None)


def _from_ledger(entry: Eviction, event: Any, replacement: str | None, now: float) -> Departure:
    return Departure(
        age_seconds=now - entry.at,
        why=event["message"] if event else wording.why_in_brief(entry),
        outcome=_PENDING if entry.open else wording.outcome(entry, None, now),
        helped=None if entry.open or entry.state == State.UNVERIFIED else entry.state == State.HELPED,
        node=entry.node,
        replacement=replacement,
        replacement_node=entry.destination if entry.replacement else None,
    )


def _events(client: Client, namespace: str, name: str, entry: Eviction | None) -> dict[str, Any]:
    """By reason. A StatefulSet's pods take turns at one name, so only those of one UID count."""
    found = []
    with ignoring(403):
        selector = f"involvedObject.kind=Pod,involvedObject.name={name},source={COMPONENT}"
        found = client.get(events_path(namespace), {"fieldSelector": selector})["items"]
    found = [each for each in found if each["reason"] in (EVICTED, SURGED, HELPED, FUTILE)]
    if not found:
        return {}
    uid = entry.uid if entry else max(found, key=lambda each: each["firstTimestamp"])["involvedObject"]["uid"]
    return {
        each["reason"].replace(SURGED, EVICTED): each
        for each in found
        if each["involvedObject"]["uid"] == uid
    }
