"""The one way from a plan to a change in the cluster, and its stand-in for a dry run."""

import time
from typing import Protocol

from msgspec.structs import replace

from extender.adapters.backoff import Backoff
from extender.adapters.kube.actions import ADAPTERS
from extender.adapters.kube.actions.adapter import Answer, Reply
from extender.adapters.kube.client import Client
from extender.adapters.kube.leadership import Leadership
from extender.commands.evict import metrics
from extender.commands.evict.announcer import Announcer
from extender.commands.evict.journal import Journal
from extender.policy.relief.actions import ACTIONS
from extender.policy.relief.ledger import FAULT_SECONDS, State, Step
from extender.policy.relief.node_plan import NodePlan

# These are seconds. A plan that could not be carried out within its lifetime is made again.
_PLAN_LIFETIME = 10.0
_LEAD_MARGIN = 1.0
_RETRY_TAKING_BACK_AFTER = 10.0


class Executor(Protocol):
    def carry_out(self, plan: NodePlan) -> None: ...

    def end(self, step: Step) -> None: ...


class DryRunExecutor:
    def __init__(self, journal: Journal, announcer: Announcer) -> None:
        self._journal = journal
        self._announcer = announcer

    def carry_out(self, plan: NodePlan) -> None:
        rehearsed = (replace(step, state=State.REHEARSED) for _, step in plan.steps)
        if self._journal.write(self._journal.stored.ledger.record(rehearsed)):
            for candidate, step in plan.steps:
                metrics.rehearsed(step)
                self._announcer.rehearsed(plan, candidate, step)

    def end(self, step: Step) -> None:
        """A dry run has changed nothing, so it takes nothing back."""


class ClusterExecutor:
    def __init__(
        self,
        client: Client,
        leadership: Leadership,
        journal: Journal,
        announcer: Announcer,
    ) -> None:
        # An action takes several calls, and a process may be frozen between any two of them.
        self._client = client.writing_only_while(leadership.held)
        self._leadership = leadership
        self._journal = journal
        self._announcer = announcer
        self._backoff = Backoff(first=1.0)
        self._resume_at = 0.0  # after the API server has asked us to slow down, or has failed
        self._retry_at: dict[tuple[str, str], float] = {}  # for the steps that could not be taken back

    def carry_out(self, plan: NodePlan) -> None:
        """Stores the steps first, on the very version of the ledger that the plan was made on."""
        steps, term = [step for _, step in plan.first_steps], self._leadership.term
        if not (steps and self._is_still_due(steps[0]) and self._leadership.held(_LEAD_MARGIN)):
            return
        if not self._journal.write(self._journal.stored.ledger.record(steps)):
            return
        webhook_is_moving_a_pod = False
        for candidate, step in plan.first_steps:
            if not self._leadership.held(_LEAD_MARGIN) or self._leadership.term != term:
                return  # the ledger is the next leader's to settle
            if webhook_is_moving_a_pod or not self._is_still_due(step):
                self._settle(step, step.withdrawn())
                continue
            reply = ADAPTERS[step.action].take(self._client, step, plan.pool.config.eviction)
            metrics.answered(step, reply)
            self._announcer.answered(plan, candidate, step, reply)
            self._note_reply(step, reply)
            webhook_is_moving_a_pod = reply.by_webhook and ACTIONS[step.action].calls_eviction_api

    def end(self, step: Step) -> None:
        """It is safe to repeat, so the ledger learns of it only afterwards."""
        now = time.monotonic()
        self._retry_at = {key: at for key, at in self._retry_at.items() if at > now}
        if step.key in self._retry_at or now < self._resume_at or not self._leadership.held(_LEAD_MARGIN):
            return
        reply = ADAPTERS[step.action].end(self._client, step)
        self._announcer.ended(step, reply)
        if reply.settled:
            metrics.ended(step, reply)
            self._journal.amend(lambda ledger: ledger.ended(step))
        elif reply.answer == Answer.THROTTLED:
            self._slow_down(reply)
        else:
            self._retry_at[step.key] = now + _RETRY_TAKING_BACK_AFTER

    def _note_reply(self, step: Step, reply: Reply) -> None:
        action, now = ACTIONS[step.action], self._client.clock.now()
        cause = f"{reply.answer}: {reply.detail}"
        match reply.answer:
            case Answer.DONE:
                self._backoff.reset()
                self._journal.amend(lambda ledger: ledger.confirm(step, now))
            case Answer.FORBIDDEN if reply.by_webhook and action.calls_eviction_api:
                # Such a webhook may move the pod itself, so its denial costs what an eviction does.
                denied = replace(step.refused(cause, now, 0.0), until=step.until)
                self._journal.amend(lambda ledger: ledger.confirm(denied, now, State.UNVERIFIED))
            case Answer.DISRUPTION_BUDGET | Answer.FORBIDDEN:
                self._settle(
                    step, step.refused(cause, now, FAULT_SECONDS if reply.failed else action.refusal_seconds)
                )
            case Answer.GONE:
                self._settle(step, step.withdrawn())
            case Answer.THROTTLED:
                self._slow_down(reply)
                self._settle(step, step.withdrawn())
            case Answer.UNKNOWN:  # the step stays intended until the pod shows what happened
                self._slow_down(reply)
                if reply.failed:
                    self._settle(step, step.after_fault(cause))

    def _settle(self, step: Step, result: Step | None) -> None:
        self._journal.amend(lambda ledger: ledger.settle(step, result))

    def _slow_down(self, reply: Reply) -> None:
        self._resume_at = time.monotonic() + self._backoff.next_delay(reply.retry_after)

    def _is_still_due(self, step: Step) -> bool:
        is_fresh = self._client.clock.now() - step.at < _PLAN_LIFETIME
        return is_fresh and not self._journal.stored.paused and time.monotonic() >= self._resume_at
