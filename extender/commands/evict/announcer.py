"""Every Event that `evict` records, each with its log line."""

import logging
import time
from collections.abc import Iterable

from extender.adapters.kube.client import Client
from extender.adapters.kube.events import EVICTED, FUTILE, HELPED, SURGED, Event, Subject, record_event
from extender.adapters.kube.evictions import Answer, Reply
from extender.errors import ApiError
from extender.policy.eviction import wording
from extender.policy.eviction.blockers import Reason
from extender.policy.eviction.ledger import Action, BackOff, Boost, Eviction, Intent, State
from extender.policy.eviction.plans import Candidate, NodePlan
from extender.policy.words import sentence
from extender.runtime.logs import printable

log = logging.getLogger(__name__)

WOULD_EVICT = "CPUPressureDryRun"
BLOCKED = "CPUPressureBlocked"
REFUSED = "CPUPressureRefused"
_SURGE_UNDONE = "CPUPressureSurgeUndone"
_BOOST_JUDGED = "CPUPressureBoostOutcome"
_BOOST_ENDED = "CPUPressureBoostEnded"
_TAKEN: dict[str, tuple[str, str]] = {
    Action.EVICT: ("Warning", EVICTED),
    Action.SURGE: ("Warning", SURGED),
    Action.BOOST: ("Normal", "CPUPressureBoost"),
}

_REPEAT_SECONDS = 300.0
_LONGEST_MESSAGE = 8192
# So that a storm of hot nodes, or a slow server, does not hold up the next pass. The rest follow then.
_MOST_BLOCKED_IN_A_PASS = 25
_MOST_SECONDS_IN_A_PASS = 2.0
# Small pods drift in and out of these from one report to the next.
_NO_NEWS = {Reason.WITHIN_REQUEST, Reason.MINOR_LOAD, Reason.WOULD_NOT_HELP}


class Announcer:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._said: dict[str, float] = {}  # by the Event's name

    def evicted(self, plan: NodePlan, victim: Candidate, intent: Intent) -> None:
        """Or surged, or boosted."""
        message = f"{wording.past_tense(intent.action).title()} {_why(plan, victim, intent)}"
        self._on_pod_and_node(intent, *_TAKEN[intent.action], message, _evidence(plan, victim))

    def rehearsed(self, plan: NodePlan, victim: Candidate, intent: Intent) -> None:
        message = f"Dry run: would {intent.action} {_why(plan, victim, intent)}"
        self._on_pod_and_node(intent, "Normal", WOULD_EVICT, message, _evidence(plan, victim))

    def recovered(self, eviction: Intent) -> None:
        if isinstance(eviction, Boost):
            message = f"Boosted {eviction.namespace}/{eviction.name}: {wording.raises(eviction)}."
        else:
            message = wording.why_in_brief(eviction)
        shown = "the pod has left" if eviction.action == Action.EVICT else "the change was made"
        message += f" The API server's reply was lost, but {shown}."
        self._on_pod_and_node(eviction, *_TAKEN[eviction.action], message, {})

    def refused(self, plan: NodePlan, victim: Candidate, intent: Intent, reply: Reply) -> None:
        message = (
            f"Could not {intent.action} {victim.pod.full_name}: {reply.answer} ({reply.detail}). "
            f"The plan was to {intent.action} {_why(plan, victim, intent)}"
        )
        self._on_pod_and_node(intent, "Warning", REFUSED, message, _evidence(plan, victim))

    def taken_back(self, intent: Intent, reply: Reply) -> None:
        pod = f"{intent.namespace}/{intent.name}"
        if isinstance(intent, Boost):
            reason, what = _BOOST_ENDED, f"put the CPU request of {pod} back"
        else:
            reason, what = _SURGE_UNDONE, f"took back the surge of {pod}, whose new pod was not Ready in time"
        if reply.answer == Answer.EVICTED:
            self._on_pod_and_node(intent, "Normal", reason, sentence(what), {})
        elif reply.answer != Answer.GONE:
            message = (
                f"Could not take back the {intent.action} of {pod}: {reply.detail}. It will be tried again."
            )
            self._on_pod_and_node(intent, "Warning", REFUSED, message, {})

    def boost_concluded(self, boost: Boost) -> None:
        kind = "Normal" if boost.state == State.HELPED else "Warning"
        self._on_pod_and_node(
            boost, kind, _BOOST_JUDGED, wording.boost_outcome(boost), {"result": boost.state}
        )

    def concluded(self, eviction: Eviction, back_off: BackOff | None, now: float) -> None:
        kind, reason = ("Normal", HELPED) if eviction.state == State.HELPED else ("Warning", FUTILE)
        fields: dict[str, object] = {"node": eviction.node, "workload": eviction.workload}
        fields |= {"result": eviction.state, "effect": eviction.effect or None}
        self._on_pod_and_node(eviction, kind, reason, wording.outcome(eviction, back_off, now), fields)

    def left_alone(self, plans: Iterable[NodePlan]) -> None:
        now, said = time.monotonic(), 0
        deadline = now + _MOST_SECONDS_IN_A_PASS
        self._said = {name: at for name, at in self._said.items() if now - at < _REPEAT_SECONDS}
        for plan in plans:
            occasion = ",".join([*sorted(plan.reasons - _NO_NEWS), *plan.would_help])
            event = Event(Subject.node(plan.node), "Warning", BLOCKED, "", occasion)
            if (
                event.name not in self._said
                and said < _MOST_BLOCKED_IN_A_PASS
                and time.monotonic() < deadline
            ):
                said += 1
                self._said[event.name] = now
                fields = _evidence(plan) | {"blockers": sorted(plan.reasons)}
                self._say([event._replace(message=wording.why_not(plan))], fields)

    def _on_pod_and_node(
        self, eviction: Intent, kind: str, reason: str, message: str, fields: dict[str, object]
    ) -> None:
        subjects = (
            Subject("Pod", eviction.name, eviction.uid, eviction.namespace),
            Subject.node(eviction.node),
        )
        occasion = eviction.uid if eviction.action != Action.BOOST else f"boost/{eviction.uid}"
        events = [Event(subject, kind, reason, message, occasion) for subject in subjects]
        self._say(events, {"action": eviction.action, **fields})

    def _say(self, events: list[Event], fields: dict[str, object]) -> None:
        log.info("%s", events[0].message, extra={"fields": {"event": events[0].reason, **fields}})
        for event in events:
            try:
                # People read Events in terminals, and the names in them are anyone's to choose.
                record_event(
                    self._client, event._replace(message=printable(event.message)[:_LONGEST_MESSAGE])
                )
            except ApiError as error:
                log.warning("cannot record the Event %s: %s", event.reason, error)


def _why(plan: NodePlan, victim: Candidate, intent: Intent) -> str:
    return (
        wording.why_boosted(plan, victim, intent)
        if isinstance(intent, Boost)
        else wording.why_evicted(plan, victim)
    )


def _evidence(plan: NodePlan, victim: Candidate | None = None) -> dict[str, object]:
    fields: dict[str, object] = {
        "node": plan.node,
        "pool": plan.pool.name,
        "load": plan.pool.load,
        "demand": None if plan.demand is None else round(plan.demand, 3),
        "hardBound": round(plan.hard_bound, 3),
        "reportAge": round(plan.report_age, 1),
    }
    if victim:
        destination = victim.destination.node if victim.destination else None
        fields |= {"pod": victim.pod.full_name, "podLoad": victim.load, "destination": destination}
    if victim and (share := victim.share):
        demand = share.demand
        fields |= {
            "aim": plan.aim,
            "podUsage": share.usage,
            "podDemand": round(demand.cpus, 3),
            "evidence": demand.evidence,
        }
    return fields
