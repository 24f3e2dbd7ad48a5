"""What became of a pod that we moved. The ledger or an incident tells, or else the pod's Events."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from extender.adapters.kube.client import Client, ignoring
from extender.adapters.kube.events import COMPONENT, events_path
from extender.adapters.kube.ledger import read_ledger
from extender.adapters.kube.pods import PODS
from extender.policy.incidents.needs import Need
from extender.policy.incidents.record import PENDING, Incident, RecordedStep
from extender.policy.relief.actions import MOVES
from extender.policy.relief.actions.action import MOVE_FAILED, MOVE_HELPED, result_of_move
from extender.policy.relief.blockers import Reason
from extender.policy.relief.ledger import Move, State
from extender.policy.words import age
from extender.present import answers
from extender.present.records import Record

_PENDING = "not known yet: it is checked once the replacement has run for a while"
# What the Event of each reason tells of a move.
_NEWS = {
    **{action.words.taken.reason: "moved" for action in MOVES},
    MOVE_HELPED.reason: "helped",
    MOVE_FAILED.reason: "failed",
}


class Departure(Record, frozen=True, kw_only=True):
    age_seconds: float
    why: str
    outcome: str
    helped: bool | None  # None while that is not known
    # These are None if only Events remember it.
    node: str | None = None
    replacement: str | None = None
    replacement_node: str | None = None
    action: str = MOVES[-1].name
    reason: str | None = None  # in one sentence
    to_do: str | None = None


def read_departure(
    client: Client, pod_name: str, incidents: Sequence[Incident], now: float, request_now: float | None = None
) -> Departure | None:
    """Finds the last move of a pod of that name. `request_now` is that of a pod that has the name now."""
    moves = _moves_of(client, pod_name, incidents)
    if not moves:
        return _from_events(_events(client, pod_name, None), now)
    step, node = max(moves, key=lambda move: move[0].at)
    its_incidents = (
        incident for incident in incidents for taken in incident.actions if taken.uid == step.uid
    )
    departure = _from_step(step, node, next(its_incidents, None), incidents, now, request_now)
    event = _events(client, pod_name, step.uid).get("moved")
    return replace(departure, why=event["message"]) if event else departure


def departure_answer(subject: str, departure: Departure) -> list[str]:
    moved = answers.past_tense(departure.action)
    where = f" on {departure.node}" if departure.node else ""
    return [
        f"{subject} was {moved} {age(departure.age_seconds)} ago, for a shortage of CPU{where}.",
        departure.reason or departure.why,
        *([f"To do: {departure.to_do}."] if departure.to_do else []),
    ]


def _moves_of(client: Client, pod_name: str, incidents: Sequence[Incident]) -> list[tuple[RecordedStep, str]]:
    """Returns each move with its node. Where both know a move, the ledger is newer than the incident."""
    by_uid = {
        step.uid: (step, incident.node)
        for incident in incidents
        for step in incident.actions
        if step.pod == pod_name and step.moved
    }
    for move in read_ledger(client).ledger.moves:
        if move.full_name == pod_name:
            by_uid[move.uid] = RecordedStep.of(move, _replacement(client, move)), move.node
    return [(step, node) for step, node in by_uid.values() if step.moved]


def _replacement(client: Client, move: Move) -> str | None:
    pods = PODS.list(client, move.namespace) if move.replacement else ()
    return next((pod.name for pod in pods if pod.uid == move.replacement), None)


def _from_step(
    step: RecordedStep,
    node: str,
    incident: Incident | None,
    record: Sequence[Incident],
    now: float,
    request_now: float | None,
) -> Departure:
    causes = [cause.workload for cause in incident.causes] if incident else []
    reason, done = answers.why_acted(step, causes), answers.past_tense(step.action)
    result = f"After {step.pod} was {done} from {node}, {result_of_move(step.outcome, step.effect)}."
    if step.replacement_node:
        result += f" The replacement went to {step.replacement_node}."
    to_do = Need.of_step(step).to_do(causes, incident.cpus if incident else 0.0, request_now, record)
    if step.detail:
        reason, to_do = f"{reason} But {step.detail}.", Reason.REPLACEMENT_MISSING.remedy
    return Departure(
        age_seconds=now - step.at.timestamp(),
        why=f"{done.title()} {step.pod} from {node}, which was short of CPU. {reason}",
        outcome=_PENDING if step.outcome == PENDING else result,
        helped=None if step.outcome in (PENDING, State.UNVERIFIED) else step.outcome == State.HELPED,
        node=node,
        replacement=step.replacement,
        replacement_node=step.replacement_node,
        action=step.action,
        reason=reason,
        to_do=to_do,
    )


def _from_events(events: dict[str, Any], now: float) -> Departure | None:
    verdict = events.get("failed") or events.get("helped")  # a move that seemed to help may have failed since
    if (last := events.get("moved") or verdict) is None:
        return None
    return Departure(
        age_seconds=now - datetime.fromisoformat(last["firstTimestamp"]).timestamp(),
        why=events["moved"]["message"] if "moved" in events else "no longer on record",
        outcome=verdict["message"] if verdict else "not on record",
        helped="failed" not in events if verdict else None,
    )


def _events(client: Client, pod_name: str, uid: str | None) -> dict[str, Any]:
    """Returns the Events of one pod, by what they tell. Without a UID, it is the latest of that name."""
    namespace, _, name = pod_name.partition("/")
    found = []
    with ignoring(403):
        selector = f"involvedObject.kind=Pod,involvedObject.name={name},source={COMPONENT}"
        found = client.get(events_path(namespace), {"fieldSelector": selector})["items"]
    found = [event for event in found if event["reason"] in _NEWS]
    if not found:
        return {}
    uid = uid or max(found, key=lambda event: event["firstTimestamp"])["involvedObject"]["uid"]
    return {_NEWS[event["reason"]]: event for event in found if event["involvedObject"]["uid"] == uid}
