"""The kinds of workload that no enabled action could help, were one of their pods to starve."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from extender.commands.doctor.evictable import lasting_reasons
from extender.commands.doctor.findings import Check, Finding, Patient, some
from extender.commands.doctor.processes import Deployed
from extender.policy.cluster.pod import Pod, main_container
from extender.policy.eviction.blockers import Reason
from extender.policy.eviction.boostable import can_be_raised, why_no_boost
from extender.policy.eviction.ledger import Action
from extender.policy.eviction.limits import Limits
from extender.policy.eviction.main_obstacle import meaning, switch_on, worst_of
from extender.policy.eviction.protections import Protections
from extender.policy.eviction.snapshot import Snapshot

_HELPLESS = Check("helpless")
_MOST_KINDS = 10
_OWN_REQUEST = "give each a CPU request that covers what it needs"


class _Help:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot = replace(snapshot, imagined_taints=frozenset(snapshot.board.nodes))
        self._protections, self._limits = Protections(self._snapshot, now), Limits(self._snapshot, now)

    def obstacle(self, pod: Pod) -> Reason | None:
        """Against moving it, unless it can be boosted."""
        reasons = lasting_reasons(pod, self._snapshot, self._protections, self._limits)
        return worst_of(reasons) if reasons and not self._can_boost(pod) else None

    def _can_boost(self, pod: Pod) -> bool:
        snapshot = self._snapshot
        raisable = bool(pod.containers) and can_be_raised(main_container(pod.containers))
        blockers = *self._protections.from_boosts(pod), *why_no_boost(pod, snapshot, raisable)
        return snapshot.may(Action.BOOST, pod.node) and snapshot.can_resize and not blockers


def check_helpless(patient: Patient, deployed: Iterable[Deployed]) -> Iterator[Finding]:
    snapshot, ours = patient.snapshot, {f"{patient.client.namespace}/{each.pod}" for each in deployed}
    now = _Help(snapshot, patient.now)
    supposing = {each: _Help(replace(snapshot, supposed=each), patient.now) for each in Action}
    states = (each for each in snapshot.board.nodes.values() if each.managed)
    kinds = defaultdict(set)
    for pod in (pod for each in states for pod in each.pods.values()):
        if not (pod.terminating or pod.critical or pod.full_name in ours) and (reason := now.obstacle(pod)):
            lifting = tuple(action for action, each in supposing.items() if not each.obstacle(pod))
            kinds[pod.workload_name.split("/")[1], reason, lifting].add(pod.workload_name)
    commonest = sorted(kinds.items(), key=lambda each: (-len(each[1]), each[0]))[:_MOST_KINDS]
    for (kind, reason, lifting), workloads in commonest:
        yield _HELPLESS.info(
            f"no enabled action could help {len(workloads):,} of kind {kind} ({some(workloads)}): "
            f"{meaning(reason)} ({reason})",
            switch_on(lifting) if lifting else _OWN_REQUEST,
        )
