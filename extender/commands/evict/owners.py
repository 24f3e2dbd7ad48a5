"""The Event that tells a starved pod's owner: one for each pod and incident, kept current."""

import logging

from extender.adapters.kube.client import Client
from extender.adapters.kube.events import Event, Subject, record_event
from extender.commands.evict.archive import Pace
from extender.errors import ApiError
from extender.policy.diagnose.shares import Share
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.incidents import answers
from extender.policy.incidents.chronicle import Chronicle
from extender.policy.incidents.record import Incident
from extender.runtime.logs import printable

log = logging.getLogger(__name__)

STARVED = "CPUPressureStarved"
_EVENTS_A_SECOND = 5
# It is said again before the API server drops it, and seldom sooner, however often the news changes.
_REPEAT_SECONDS, _LEAST_SAMPLES = 1800.0, 3


class Owners:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._pace = Pace(_EVENTS_A_SECOND)
        self._starved: dict[str, Share] = {}  # by UID, as last seen starving
        self._told: dict[str, tuple[float, str]] = {}  # when, and of our part

    def tell(self, chronicle: Chronicle, snapshot: Snapshot, now: float) -> None:
        self._follow(chronicle, snapshot)
        config = snapshot.board.config
        for uid in sorted(self._starved, key=lambda uid: self._told.get(uid, (0.0, ""))):
            share, (told_at, told) = self._starved[uid], self._told.get(uid, (0.0, ""))
            if now - told_at < _LEAST_SAMPLES * config.load.sample_period:
                return
            incident = chronicle.latest[share.pod.node]
            audience = answers.audience_of(share.pod.namespace, config)
            part = answers.our_part(incident, audience)
            if part != told or now - told_at >= _REPEAT_SECONDS:
                if not self._pace.allows():
                    return
                self._told[uid] = now, part
                self._record(share, incident, audience)

    def _follow(self, chronicle: Chronicle, snapshot: Snapshot) -> None:
        for node, scene in chronicle.scenes.items():
            if node in chronicle.latest and chronicle.latest[node].starving:
                self._starved |= {each.pod.uid: each for each in scene.sufferers}
        self._starved = {
            uid: each
            for uid, each in self._starved.items()
            if snapshot.board.is_bound(uid) and not chronicle.latest[each.pod.node].settled
        }
        self._told = {uid: each for uid, each in self._told.items() if uid in self._starved}

    def _record(self, share: Share, incident: Incident, audience: answers.Audience) -> None:
        pod, message = share.pod, printable(answers.to_a_starved_pod(share, incident, audience))
        subject = Subject("Pod", pod.name, pod.uid, pod.namespace)
        try:
            record_event(self._client, Event(subject, "Warning", STARVED, message, incident.name))
        except ApiError as error:
            log.warning("cannot record the Event %s: %s", STARVED, error)
            if error.transient:
                del self._told[pod.uid]
                raise
