"""The share of pods that could be evicted, were their node Hard, and what protects the rest."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from extender.commands.doctor.findings import Check, Finding, Patient
from extender.policy.eviction.blockers import Reason
from extender.policy.eviction.limits import Limits
from extender.policy.eviction.protections import Protections
from extender.policy.eviction.remedies import REMEDIES
from extender.runtime.terminal import Record, counted

EVICTABLE = Check("evictable")

_LEAST_USEFUL_SHARE = 0.1


class Census(Record, frozen=True, kw_only=True):
    pods: int
    evictable: int
    blockers: dict[Reason, int]  # a pod may have several


def take_census(patient: Patient) -> Census:
    snapshot, board = patient.snapshot, patient.snapshot.board
    if board.config.eviction.taint.effect != "None":  # a Hard node would have the taint
        snapshot = replace(snapshot, imagined_taints=frozenset(board.nodes))
    protections, limits = Protections(snapshot, patient.now), Limits(snapshot, patient.now)
    reasons = [
        {each.reason for each in (*protections.of(pod), *limits.on_pod(pod, in_batch=False))}
        for state in board.nodes.values()
        for pod in state.pods.values()
    ]
    tally = Counter(reason for each in reasons for reason in each)
    blockers = dict(sorted(tally.items(), key=lambda each: (-each[1], each[0])))
    return Census(pods=len(reasons), evictable=reasons.count(set()), blockers=blockers)


def check_evictable(census: Census) -> Iterator[Finding]:
    if not census.pods:
        yield EVICTABLE.info("no pod is on a node")
        return
    share = census.evictable / census.pods
    message = (
        f"{census.evictable} of {counted(census.pods, 'pod')} ({share:.0%}) could be evicted from a Hard node"
    )
    if share < _LEAST_USEFUL_SHARE:
        yield EVICTABLE.warn(
            message, "eviction will seldom help until you lift the commonest blockers, below"
        )
    else:
        yield EVICTABLE.ok(message)
    for reason, count in census.blockers.items():
        yield EVICTABLE.info(
            f"{reason}: {counted(count, 'pod')} ({count / census.pods:.0%})", REMEDIES.get(reason)
        )
