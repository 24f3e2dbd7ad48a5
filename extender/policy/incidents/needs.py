"""The request that a pod of an incident should have, and how to tell its owner."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from extender.policy.assess.recommendations import is_worth_changing, request_for, rounded_up
from extender.policy.assess.usual_need import Sighting, usual_need
from extender.policy.cluster.objects import Objects
from extender.policy.diagnose.causes import OUTSIDE_PODS
from extender.policy.diagnose.demand import Evidence
from extender.policy.diagnose.diagnosis import Finding
from extender.policy.incidents.record import Incident, Participant, RecordedStep
from extender.policy.words import cpus_in_words


def sightings_in(record: Sequence[Incident]) -> Iterator[tuple[Incident, Participant, Sighting]]:
    """Leaves out the victims of processes outside pods, as no request would help them."""
    # The replacement of a pod that we moved is the same replica, though both may run for a while.
    first_names: dict[str, str] = {}
    for step in (step for incident in record for step in incident.actions):
        if step.replacement:
            name = step.pod.partition("/")[2]
            first_names[step.replacement] = first_names.get(name, name)
    for incident in record:
        causes = [cause for cause in incident.causes if cause.workload != OUTSIDE_PODS]
        victims = incident.sufferers if len(causes) == len(incident.causes) else ()
        times = incident.start.timestamp(), incident.seconds
        for part in (*causes, *victims):
            figures = part.demand, part.earlier_usage, part.siblings_usage
            for pod in part.pods:
                yield (
                    incident,
                    part,
                    Sighting(first_names.get(pod, pod), part in causes, *figures, *times, part.usage),
                )


class Need(NamedTuple):
    """What one pod requests, gets and needs, in CPUs."""

    workload: str
    cause: bool
    request: float
    usage: float
    demand: float
    limit: float | None = None
    guessed: bool = False
    earlier: float | None = None  # its usage before the shortage
    siblings: float | None = None  # that of the other replicas
    replicas: int | None = None
    autoscaled: bool = False
    bystander: bool = False  # it only made room for others

    @classmethod
    def of_finding(cls, finding: Finding, objects: Objects | None = None) -> "Need":
        pod, taken = finding.pod, finding.consumption
        return cls(
            workload=pod.workload_name,
            cause=finding.cause,
            request=finding.request,
            usage=finding.taken,
            demand=finding.demand.cpus,
            limit=pod.spec.cpu_limit,
            guessed=finding.demand.evidence == Evidence.GUESS,
            earlier=taken.earlier if taken else None,
            siblings=taken.siblings if taken else None,
            replicas=objects.replicas_of(pod) if objects else None,
            autoscaled=bool(objects and objects.autoscaler_of(pod)),
        )

    @classmethod
    def of_participant(cls, participant: Participant, cause: bool) -> "Need":
        return cls(
            workload=participant.workload,
            cause=cause,
            request=participant.request,
            usage=participant.usage,
            demand=participant.demand,
            limit=participant.limit,
            earlier=participant.earlier_usage,
            siblings=participant.siblings_usage,
            replicas=participant.replicas,
            autoscaled=bool(participant.autoscaled),
        )

    @classmethod
    def of_step(cls, step: RecordedStep) -> "Need":
        """A step that an earlier release stored has only its demand."""
        demand = step.demand or 0.0
        need = cls(step.workload, step.cause, step.request or 0.0, step.usage or demand, demand, step.limit)
        return need._replace(bystander=step.is_of_a_bystander)

    def shortage(self) -> str:
        wanted = f"perhaps {self.demand:.2f} or more" if self.guessed else f"about {self.demand:.2f}"
        return f"it gets {self.usage:.2f} CPUs, needs {wanted} and requests {self.request:g}"

    def past_shortage(self) -> str:
        return f"it got {self.usage:.2f} CPUs, needed about {self.demand:.2f} and requested {self.request:g}"

    def to_do(
        self,
        causes: Sequence[str],
        node_cpus: float,
        request_now: float | None = None,
        record: Sequence[Incident] = (),
    ) -> str:
        """Returns the words that follow "To do:". `causes` are workloads.

        It goes by what the `record` shows of the workload, or else by this one pod.
        """
        if self.bystander:
            return "nothing, as it was not at fault"
        if OUTSIDE_PODS in causes and not self.cause:
            return "find out what takes the node's CPUs outside pods, as no request helps against that"
        cap = "give it a CPU limit" if self.limit is None else "lower its CPU limit"
        if self.cause and "/DaemonSet/" in self.workload:  # its request must fit every node
            return cap
        found = [(part, seen) for _, part, seen in sightings_in(record) if part.workload == self.workload]
        sightings = [sighting for _, sighting in found]
        own = Sighting("", self.cause, self.demand, self.earlier, self.siblings, usage=self.usage)
        replicas = self.replicas or (found[-1][0].replicas if found else None)
        usual = usual_need(self.workload, sightings or [own], replicas, has_past=bool(sightings))
        better = min(request_for(usual, node_cpus), self.limit or math.inf)
        if not is_worth_changing(self.request, better):
            if usual.exception:
                return f"{usual.remedy}{f', or {cap}' if self.cause else ''}, as {usual.exception}"
            return cap if self.cause else "have the cause's request raised, or its limit lowered"
        request = self.request if request_now is None else request_now
        if not is_worth_changing(request, better):
            return f"nothing, as it requests {cpus_in_words(request)} by now"
        better = min(rounded_up(better), self.limit or math.inf)
        change = f"raise its CPU request from {round(request, 3):g} to {cpus_in_words(better)}"
        if self.autoscaled or (found and found[-1][0].autoscaled):
            change += " and lower its autoscaler's target in proportion"
        return f"{change}, or {cap}" if self.cause else change
