"""The one way from a plan to an action, and its stand-in for a dry run."""

import time
from typing import Protocol

from extender.adapters.backoff import Backoff
from extender.adapters.kube.boosts import put_back, request_boost
from extender.adapters.kube.client import Client
from extender.adapters.kube.evictions import Answer, Reply, request_eviction
from extender.adapters.kube.leadership import Leadership
from extender.adapters.kube.surges import request_surge, undo_surge
from extender.commands.evict import metrics
from extender.commands.evict.announcer import Announcer
from extender.commands.evict.journal import Journal
from extender.commands.evict.signaller import Signaller
from extender.errors import ApiError
from extender.policy.config.eviction import EvictionConfig
from extender.policy.eviction.ledger import (
    FAULT_SECONDS,
    REFUSAL_SECONDS,
    Action,
    Boost,
    Eviction,
    Intent,
    State,
)
from extender.policy.eviction.plans import Candidate, NodePlan
from extender.policy.eviction.signals import SCALE_UP_TAINT

# A plan that could not be carried out this soon is made again.
_PLAN_LIFETIME = 10.0
_LEAD_MARGIN = 1.0


class Door(Protocol):
    def carry_out(self, plan: NodePlan, config: EvictionConfig) -> None: ...

    def take_back(self, intent: Intent) -> None: ...


class DryRunDoor:
    def __init__(self, journal: Journal, announcer: Announcer) -> None:
        self._journal = journal
        self._announcer = announcer

    def carry_out(self, plan: NodePlan, config: EvictionConfig) -> None:
        ledger = self._journal.stored.ledger
        for _, intent in plan.steps:
            ledger = ledger.confirm(intent, intent.at, State.REHEARSED)
        if self._journal.write(ledger):
            for victim, intent in plan.steps:
                metrics.rehearsed(intent)
                self._announcer.rehearsed(plan, victim, intent)

    def take_back(self, intent: Intent) -> None:
        """It has done nothing."""


class EvictionDoor:
    def __init__(
        self,
        client: Client,
        leadership: Leadership,
        journal: Journal,
        announcer: Announcer,
        signaller: Signaller,
    ) -> None:
        self._client = client
        self._leadership = leadership
        self._journal = journal
        self._announcer = announcer
        self._signaller = signaller
        self._backoff = Backoff(first=1.0)
        self._shut_until = 0.0
        self._not_before: dict[str, float] = {}  # by UID, for what could not be taken back

    def carry_out(self, plan: NodePlan, config: EvictionConfig) -> None:
        """The intents are stored first, on the very version of the ledger that the plan was made on."""
        intents = [intent for _, intent in plan.steps]
        if not (self._still_due(intents[0]) and self._leadership.held(_LEAD_MARGIN)):
            return
        term = self._leadership.term
        if not self._journal.write(self._journal.stored.ledger.record(intents)):
            return
        cooling = False
        for victim, intent in plan.steps:
            if isinstance(intent, Eviction) and intent.scale_up and not cooling:
                self._taint_source(intent)
            if not self._leadership.held(_LEAD_MARGIN) or self._leadership.term != term:
                return  # the ledger is the next leader's to settle
            if self._still_due(intent) and not cooling:
                reply = self._request(intent, config)
                self._settle(plan, victim, intent, reply)
                cooling = reply.by_webhook and intent.action == Action.EVICT
            else:
                self._withdraw(intent)

    def take_back(self, intent: Intent) -> None:
        """It is safe to repeat, so the ledger learns of it only afterwards."""
        now = time.monotonic()
        self._not_before = {uid: at for uid, at in self._not_before.items() if at > now}
        if (
            intent.uid in self._not_before
            or now < self._shut_until
            or not self._leadership.held(_LEAD_MARGIN)
        ):
            return
        reply = (
            put_back(self._client, intent) if isinstance(intent, Boost) else undo_surge(self._client, intent)
        )
        self._announcer.taken_back(intent, reply)
        if reply.answer in (Answer.EVICTED, Answer.GONE):
            metrics.taken_back(intent, reply)
            self._journal.amend(lambda ledger: ledger.taken_back(intent))
        elif reply.answer == Answer.THROTTLED:
            self._shut(reply)
        else:
            self._not_before[intent.uid] = now + REFUSAL_SECONDS

    def _request(self, intent: Intent, config: EvictionConfig) -> Reply:
        if isinstance(intent, Boost):
            return request_boost(self._client, intent)
        if intent.action == Action.SURGE:
            return request_surge(self._client, intent)
        return request_eviction(self._client, intent, config.grace_period_seconds)

    def _taint_source(self, intent: Eviction) -> None:
        try:
            self._signaller.taint_now(intent.node, SCALE_UP_TAINT)
        except ApiError:
            self._withdraw(intent)
            raise

    def _withdraw(self, intent: Intent) -> None:
        self._journal.amend(lambda ledger: ledger.withdraw(intent))

    def _shut(self, reply: Reply) -> None:
        self._shut_until = time.monotonic() + self._backoff.next_delay(reply.retry_after)

    def _still_due(self, intent: Intent) -> bool:
        return (
            not self._journal.stored.paused
            and time.monotonic() >= self._shut_until
            and self._client.clock.now() - intent.at < _PLAN_LIFETIME
        )

    def _settle(self, plan: NodePlan, victim: Candidate, intent: Intent, reply: Reply) -> None:
        metrics.answered(intent, reply)
        now, cause = self._client.clock.now(), f"{reply.answer}: {reply.detail}"
        if reply.answer == Answer.EVICTED:
            self._announcer.evicted(plan, victim, intent)
        else:
            self._announcer.refused(plan, victim, intent, reply)
        match reply.answer, intent:
            case Answer.EVICTED, _:
                self._backoff.reset()
                self._journal.amend(lambda ledger: ledger.confirm(intent, now))
            case Answer.FORBIDDEN, Eviction(action=Action.EVICT) as move if reply.by_webhook:
                self._journal.amend(lambda ledger: ledger.charge_denial(move, cause, now))
            case Answer.DISRUPTION_BUDGET | Answer.FORBIDDEN, _:
                seconds = FAULT_SECONDS if reply.failed or intent.action != Action.EVICT else REFUSAL_SECONDS
                self._journal.amend(lambda ledger: ledger.refuse(intent, cause, now, seconds))
            case Answer.GONE, _:
                self._withdraw(intent)
            case Answer.THROTTLED, _:
                self._shut(reply)
                self._withdraw(intent)
            case _:  # the intent stands until the pod shows what happened
                self._shut(reply)
                if reply.failed and isinstance(intent, Eviction):
                    self._journal.amend(lambda ledger: ledger.note_fault(intent, cause))
