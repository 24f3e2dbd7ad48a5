"""Writing the NodePressure, on a thread of its own, so that no API call delays a sample."""

import threading
import time
from typing import NamedTuple

from extender.adapters.backoff import Backoff
from extender.adapters.kube.client import Client
from extender.adapters.kube.publisher import publish
from extender.errors import ApiError
from extender.policy.cluster.node import Node
from extender.policy.cluster.report import PressureStatus
from extender.policy.load.publishing import PublishingRule
from extender.runtime.load_metrics import LoadMetrics

# A report's age counts from its write, so an old status would pass for new.
_WORTH_WRITING_FOR = 10.0


class _Offer(NamedTuple):
    node: Node
    status: PressureStatus
    at: float


class Reporter:
    def __init__(self, client: Client, metrics: LoadMetrics) -> None:
        self._client = client
        self._metrics = metrics
        self._rule = PublishingRule()
        self._backoff = Backoff()
        self._newest: _Offer | None = None
        self._offered = threading.Condition()
        self._lost = threading.Event()
        self._not_before = 0.0

    def offer(self, node: Node, status: PressureStatus) -> None:
        with self._offered:
            self._newest = _Offer(node, status, time.monotonic())
            self._offered.notify()

    def start_over(self) -> None:
        """What was written no longer stands, so the next status is due."""
        self._lost.set()

    def write_next(self) -> None:
        """Wait for a new status, and write it if that is due."""
        time.sleep(max(0.0, self._not_before - time.monotonic()))
        with self._offered:
            while (offer := self._newest) is None:
                self._offered.wait()
            self._newest = None
        if self._lost.is_set():
            self._lost.clear()
            self._rule.forget()
        reason = self._rule.reason(offer.status, offer.at)
        if reason is None or time.monotonic() - offer.at > _WORTH_WRITING_FOR:
            return
        try:
            publish(self._client, offer.node.name, offer.status, offer.node.uid)
        except ApiError as error:
            self._rule.forget()  # a write that timed out may still have landed
            self._not_before = time.monotonic() + self._backoff.next_delay(error.retry_after)
            raise
        self._backoff.reset()
        self._rule.published(offer.status, offer.at)
        self._metrics.published(reason)
