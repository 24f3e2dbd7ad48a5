"""The one call that evicts, and what each reply to an action means. Nothing here deletes a pod."""

import re
from collections.abc import Callable
from enum import StrEnum
from typing import Any, NamedTuple

from extender.adapters.kube.client import Client
from extender.adapters.kube.pods import PODS
from extender.errors import ApiError
from extender.policy.eviction.ledger import Eviction

LEASE_NAME = "pressure-extender-evict"
DRY_RUN_LEASE_NAME = f"{LEASE_NAME}-dry-run"
# The server gives up too, so that a call cannot take effect after its intent has expired.
ACTION_PARAMS = {"timeout": "12s", "fieldManager": "pressure-extender"}
_WEBHOOK_DENIAL = "admission webhook"
_REQUEST = re.compile(r"^[A-Z]+ \S+: ")


class Answer(StrEnum):
    EVICTED = "evicted"  # or, of another action, done
    GONE = "gone"  # or its name belongs to another pod by now
    DISRUPTION_BUDGET = "disruption-budget"
    FORBIDDEN = "forbidden"  # by RBAC or by an admission webhook
    THROTTLED = "throttled"
    UNKNOWN = "unknown"  # it may or may not have happened


class Reply(NamedTuple):
    answer: Answer
    detail: str = ""
    retry_after: float = 0.0
    failed: bool = False  # by a fault of the server, which may lie with this one object

    @property
    def by_webhook(self) -> bool:
        return _WEBHOOK_DENIAL in self.detail


def request_eviction(client: Client, victim: Eviction, grace_period_seconds: int) -> Reply:
    options: dict[str, Any] = {"preconditions": {"uid": victim.uid}}
    if grace_period_seconds >= 0:
        options["gracePeriodSeconds"] = grace_period_seconds
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": victim.name, "namespace": victim.namespace},
        "deleteOptions": options,
    }
    path = f"{PODS.path(victim.name, victim.namespace)}/eviction"

    def call() -> None:
        client.request("POST", path, body, params=ACTION_PARAMS)

    return reply_to(call)


def reply_to(call: Callable[[], Reply | None]) -> Reply:
    """`call` returns None once it has done its work."""
    try:
        return call() or Reply(Answer.EVICTED)
    except ApiError as error:
        return Reply(_answer(error), _REQUEST.sub("", str(error)), error.retry_after, error.status == 500)


def _answer(error: ApiError) -> Answer:
    text = str(error)
    if _WEBHOOK_DENIAL in text:
        return Answer.FORBIDDEN
    match error.status:
        case 404:
            return Answer.GONE
        case 409 if "UID" in text:
            return Answer.GONE
        case 429 if "DisruptionBudget" in error.causes:
            return Answer.DISRUPTION_BUDGET
        case 403 if "poddisruptionbudget" in text.lower():  # one whose status is inconsistent
            return Answer.DISRUPTION_BUDGET
        case 500 if "more than one PodDisruptionBudget" in text:
            return Answer.DISRUPTION_BUDGET
        case 500 if "failed calling webhook" in text:
            return Answer.FORBIDDEN
        case 401 | 409 | 429:  # nothing to do with this pod, so it stays the victim
            return Answer.THROTTLED
    return Answer.FORBIDDEN if 400 <= error.status < 500 else Answer.UNKNOWN
