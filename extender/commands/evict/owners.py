"""The Event that tells a starved pod's owner: one for each pod and incident, kept current."""

import logging
from dataclasses import dataclass

from extender.adapters.kube.client import Client
from extender.adapters.kube.events import Event, Subject, record_event
from extender.commands.evict.archive import Pace
from extender.errors import ApiError
from extender.policy.incidents.needs import Need
from extender.policy.incidents.record import Incident
from extender.policy.incidents.tracker import IncidentTracker
from extender.policy.model.pod import Pod
from extender.policy.relief.snapshot import Snapshot
from extender.present import answers
from extender.runtime.logs import printable

log = logging.getLogger(__name__)

STARVED = "CPUPressureStarved"
_EVENTS_A_SECOND = 5
# While it starves, that is said again before the API server drops it.
_REPEAT_SECONDS = 1800.0
# Each rewrite doubles the wait for the next, up to this many sample periods, as the news may flap.
_LONGEST_WAIT = 128


@dataclass
class _Case:
    pod: Pod
    need: Need  # as when it last starved
    causes: list[str]
    starving: bool = True
    told: str = ""  # without the figures, which change with every report
    told_at: float = 0.0
    wait: int = 1


class Owners:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._pace = Pace(_EVENTS_A_SECOND)
        self._cases: dict[str, _Case] = {}  # by UID

    def tell(self, tracker: IncidentTracker, snapshot: Snapshot, now: float) -> None:
        self._follow(tracker, snapshot, now)
        config = snapshot.cluster.config
        for case in sorted(self._cases.values(), key=lambda case: case.told_at):
            waited = abs(now - case.told_at)  # the clock may have jumped back
            if waited < case.wait * config.load.sample_period:
                continue
            incident = tracker.latest[case.pod.node]
            news = _news(case, incident, answers.audience_of(case.pod.namespace, config))
            if news != case.told or (case.starving and waited >= _REPEAT_SECONDS):
                if not self._pace.allows():
                    return
                self._record(case, incident, news)
                case.told, case.told_at, case.wait = news, now, min(2 * case.wait, _LONGEST_WAIT)
            elif incident.settled:
                del self._cases[case.pod.uid]

    def _follow(self, tracker: IncidentTracker, snapshot: Snapshot, now: float) -> None:
        """Of a pod on a node that we no longer see, we have nothing more to say."""
        nodes = snapshot.cluster.nodes
        for uid, case in list(self._cases.items()):
            case.starving, state = False, nodes.get(case.pod.node)
            if not (state and uid in state.pods and state.managed and state.judged_pools(now)):
                del self._cases[uid]
        for node, shortage in tracker.shortages.items():
            for finding in (
                shortage.sufferers if node in tracker.latest and tracker.latest[node].starving else ()
            ):
                need = Need.of_finding(finding, snapshot.objects)
                case = self._cases.setdefault(finding.pod.uid, _Case(finding.pod, need, []))
                case.need, case.causes, case.starving = need, shortage.causes, True

    def _record(self, case: _Case, incident: Incident, news: str) -> None:
        pod, need = case.pod, case.need
        plight = f"Short of CPU on {pod.node}: {need.shortage()}"
        if not case.starving:
            plight = f"No longer short of CPU on {pod.node}, where {need.past_shortage()}"
        message = printable(f"{plight}. {news} To do: {need.to_do(case.causes, incident.cpus)}.")
        subject = Subject("Pod", pod.name, pod.uid, pod.namespace)
        try:
            record_event(self._client, Event(subject, "Warning", STARVED, message, incident.name))
        except ApiError as error:
            if error.transient:
                raise
            log.warning("cannot record the Event %s: %s", STARVED, error)


def _news(case: _Case, incident: Incident, audience: answers.Audience) -> str:
    blame = answers.blame(case.need.workload, case.causes, audience, "is" if case.starving else "was")
    ours = answers.our_part(incident, audience) if case.starving else answers.what_we_did(incident, audience)
    return f"{blame} {ours}".rstrip()
