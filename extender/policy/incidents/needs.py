"""The request that a pod of an incident should have, and how to tell its owner."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from extender.policy.assess.patches import quantity
from extender.policy.assess.recommendations import request_to_set
from extender.policy.diagnose.causes import OUTSIDE_PODS
from extender.policy.diagnose.demand import Evidence
from extender.policy.diagnose.diagnosis import Finding
from extender.policy.incidents.record import Participant, RecordedStep


class Need(NamedTuple):
    """What one pod requests, gets and needs, in CPUs."""

    workload: str
    cause: bool
    request: float
    usage: float
    demand: float
    limit: float | None = None
    guessed: bool = False
    autoscaled: bool = False
    bystander: bool = False  # it only made room for others

    @classmethod
    def of_finding(cls, finding: Finding) -> "Need":
        return cls(
            workload=finding.pod.workload_name,
            cause=finding.cause,
            request=finding.request,
            usage=finding.taken,
            demand=finding.demand.cpus,
            limit=finding.pod.spec.cpu_limit,
            guessed=finding.demand.evidence == Evidence.GUESS,
        )

    @classmethod
    def of_participant(cls, participant: Participant, cause: bool) -> "Need":
        return cls(
            participant.workload,
            cause,
            participant.request,
            participant.usage,
            participant.demand,
            participant.limit,
        )

    @classmethod
    def of_step(cls, step: RecordedStep) -> "Need":
        """A step that an earlier release stored has only its demand."""
        demand = step.demand or 0.0
        need = cls(step.workload, step.cause, step.request or 0.0, step.usage or demand, demand, step.limit)
        return need._replace(bystander=step.is_of_a_bystander)

    def better_request(self, node_cpus: float) -> float | None:
        """Returns the request to set, if any.

        A DaemonSet that is a cause gets none: it must fit every node.
        """
        if self.workload == OUTSIDE_PODS or (self.cause and "/DaemonSet/" in self.workload):
            return None
        cpus = request_to_set(self.cause, self.usage, self.demand, self.request, node_cpus or math.inf)
        cpus = min(cpus or 0.0, self.limit or math.inf)
        return cpus if cpus > self.request else None

    def shortage(self) -> str:
        wanted = f"perhaps {self.demand:.2f} or more" if self.guessed else f"about {self.demand:.2f}"
        return f"it gets {self.usage:.2f} CPUs, needs {wanted} and requests {self.request:g}"

    def past_shortage(self) -> str:
        return f"it got {self.usage:.2f} CPUs, needed about {self.demand:.2f} and requested {self.request:g}"

    def to_do(self, causes: Sequence[str], node_cpus: float, request_now: float | None = None) -> str:
        """Returns the words that follow "To do:". `causes` are workloads."""
        if self.bystander:
            return "nothing, as it was not at fault"
        if list(causes) == [OUTSIDE_PODS]:
            return "find out what takes the node's CPUs outside pods, as no request helps against that"
        cap = "give it a CPU limit" if self.limit is None else "lower its CPU limit"
        if (better := self.better_request(node_cpus)) is None:
            return cap if self.cause else "have the cause's request raised, or its limit lowered"
        if (request := self.request if request_now is None else request_now) >= better:
            return f"nothing, as it requests {quantity(request)} by now"
        target = quantity(better) if self.cause else f"at least {quantity(better)}"
        change = f"raise its CPU request from {quantity(request)} to {target}"
        if self.autoscaled:
            change += " and lower its autoscaler's target in proportion"
        return f"{change}, or {cap}" if self.cause else change
