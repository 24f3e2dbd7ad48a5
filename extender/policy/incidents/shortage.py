"""Who starves on a node at this moment, and because of whom."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from extender.policy.cluster.node_state import NodeState
from extender.policy.cluster.objects import Objects
from extender.policy.diagnose.causes import OUTSIDE_PODS
from extender.policy.diagnose.diagnosis import Finding, cause_workloads, findings_of, starves_a_service
from extender.policy.incidents.record import MOST_CAUSES, MOST_PODS, MOST_SUFFERERS, Participant

_DIGITS = 3


class Shortage(NamedTuple):
    """The findings of a node's pools in which a service starves."""

    findings: list[Finding]
    outside: float  # the CPUs that go to no pod, if they are a cause
    since: float  # when the contention began

    @property
    def sufferers(self) -> list[Finding]:
        return sorted((finding for finding in self.findings if finding.suffers), key=_lack, reverse=True)

    @property
    def causes(self) -> list[str]:
        """The workloads that cause it, the worst first."""
        return cause_workloads(self.findings, self.outside)

    def causes_with(
        self, earlier: Iterable[Participant], now: datetime, seconds: int, objects: Objects
    ) -> tuple[Participant, ...]:
        """Adds the present causes to the `earlier` ones, which were noted `seconds` ago."""
        found = [_participant(finding, now, objects) for finding in self.findings if finding.cause]
        if cpus := round(self.outside, _DIGITS):
            found.append(Participant(workload=OUTSIDE_PODS, usage=cpus, demand=cpus, seen_at=now))
        return _merged(earlier, found, seconds, lambda cause: cause.usage - cause.request)[:MOST_CAUSES]

    def sufferers_with(
        self, earlier: Iterable[Participant], now: datetime, seconds: int, objects: Objects
    ) -> tuple[Participant, ...]:
        found = (_participant(finding, now, objects) for finding in self.sufferers if not finding.cause)
        merged = _merged(earlier, found, seconds, lambda sufferer: sufferer.demand - sufferer.usage)
        return merged[:MOST_SUFFERERS]


def shortage_on(state: NodeState, now: float) -> Shortage | None:
    """Returns None if no service on the node is seen to starve."""
    contended = (pool for pool in state.judged_pools(now) if pool.contended)
    if not (pools := [pool for pool in contended if starves_a_service(pool, state.pods)]):
        return None
    return Shortage(
        [finding for pool in pools for finding in findings_of(pool, state.pods)],
        sum(pool.outside for pool in pools),
        min(pool.contended_since for pool in pools),
    )


def _lack(finding: Finding) -> float:
    return finding.demand.cpus - finding.taken


def _participant(finding: Finding, now: datetime, objects: Objects) -> Participant:
    taken = finding.consumption
    return Participant(
        workload=finding.pod.workload_name,
        pods=(finding.pod.name,),
        request=finding.request,
        limit=finding.pod.spec.cpu_limit,
        usage=round(finding.taken, _DIGITS),
        demand=round(finding.demand.cpus, _DIGITS),
        earlier_usage=_rounded(taken.earlier) if taken else None,
        siblings_usage=_rounded(taken.siblings) if taken else None,
        replicas=objects.replicas_of(finding.pod),
        autoscaled=bool(objects.autoscaler_of(finding.pod)),
        starved_seconds=0 if finding.cause and finding.suffers else None,
        seen_at=now,
    )


def _rounded(cpus: float | None) -> float | None:
    return None if cpus is None else round(cpus, _DIGITS)


def _merged(
    earlier: Iterable[Participant],
    found: Iterable[Participant],
    seconds: int,
    weight: Callable[[Participant], float],
) -> tuple[Participant, ...]:
    """Keeps one entry for each workload, with its worst figures. The worst workload comes first."""
    before = {participant.workload: participant for participant in earlier}
    merged = dict(before)
    for new in found:
        old = merged.get(new.workload, new)
        first, starved = before.get(new.workload, new), old.starved_seconds
        if new.starved_seconds is not None:
            starved = (first.starved_seconds or 0) + seconds
        merged[new.workload] = replace(
            max(old, new, key=weight),
            starved_seconds=starved,
            pods=tuple(dict.fromkeys((*old.pods, *new.pods)))[:MOST_PODS],
            seconds=first.seconds + seconds,
            seen_at=new.seen_at,
        )
    return tuple(
        sorted(
            merged.values(),
            key=lambda participant: (-weight(participant) * (participant.seconds + 1), participant.workload),
        )
    )
