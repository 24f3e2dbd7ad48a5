"""A workload's pods as its HorizontalPodAutoscaler sees them, with every boost in force or planned."""

from collections.abc import Collection, Mapping

from extender.policy.cluster.moves import still_raised
from extender.policy.diagnose.diagnosis import Finding, findings_of
from extender.policy.model.pod import Pod
from extender.policy.relief.hpa import Metric, Replica
from extender.policy.relief.planning import Planning

_OLDEST_REPORT = 90.0  # a calm node writes once a minute
# The controller may leave out a pod that is younger than this, unless it has been Ready for a while.
_START_UP, _READY_FOR = 300.0, 60.0


def usage_shares(finding: Finding) -> dict[str, float]:
    """Returns each container's share of the pod's usage, if the report tells."""
    usages = finding.reading.container_usage or {}
    return {name: round(usage / finding.usage, 3) for name, usage in usages.items()} if finding.usage else {}


class HpaPods:
    """`earlier_shares` stand in for `usage_shares`, by UID. `to_be_served` is the UID of the pod to boost."""

    def __init__(
        self, planning: Planning, earlier_shares: Mapping[str, Mapping[str, float]], to_be_served: str = ""
    ) -> None:
        self._cluster, self._now = planning.snapshot.cluster, planning.now
        self._earlier_shares = earlier_shares
        steps = (*(step for step in planning.snapshot.ledger.steps if step.open), *planning.steps)
        self._under_way = {step.uid: step.raised_requests for step in steps if step.raised_requests}
        # The reports do not show yet what these will use.
        self._served = {to_be_served, *self._under_way}

    def metrics(self, pod: Pod, raised: Collection[str]) -> dict[str, Metric]:
        """Returns the metrics that raising these containers bears on, by the container that each measures."""
        objects = self._cluster.objects
        if (hpa := objects.autoscaler_of(pod)) is None:
            return {}
        return {
            container: Metric(
                target=target,
                pods=self._replicas(pod.workload, container),
                replicas=objects.workloads[pod.workload].replicas,
                min_replicas=hpa.min_replicas,
                tolerance=hpa.scale_down_tolerance,
            )
            for container, target in hpa.targets.items()
            if not container or container in raised
        }

    def _replicas(self, workload: str, container: str) -> list[Replica]:
        unbound = (pod for pod in self._cluster.unbound.values() if pod.workload == workload)
        pods = (*self._cluster.pods_of_workload(workload), *unbound)
        return [self._replica(pod, container) for pod in pods if not pod.terminating]

    def _replica(self, pod: Pod, container: str) -> Replica:
        if not pod.node:
            # With a Pending pod, the controller never scales down from above its target.
            return Replica(usage=None, request=0.0)
        if pod.spec.has_pod_level_resources and not container:
            return Replica(self._usage(pod, container), pod.cpu_request)
        requests = {
            part.name: part.cpu_request for part in pod.spec.containers if container in ("", part.name)
        }
        in_force = still_raised(pod, self._cluster.moves.raises_of(pod))
        wanted = {name: change.wanted for name, change in self._under_way.get(pod.uid, {}).items()}
        own = sum(request - in_force.get(name, 0.0) for name, request in requests.items())
        boosted = sum(wanted.get(name, request) for name, request in requests.items())
        return Replica(self._usage(pod, container), own, boost=boosted - own)

    def _usage(self, pod: Pod, container: str) -> float | None:
        state = self._cluster.nodes[pod.node]
        is_fresh = state.report and state.report.is_fresh(self._now, _OLDEST_REPORT)
        if not (is_fresh and _is_surely_counted(pod, state.age_when_reported(pod))):
            return None
        pools = state.judged_pools(self._now)
        finding = next((finding for pool in pools for finding in findings_of(pool, {pod.uid: pod})), None)
        if finding is None or finding.usage is None:
            return None
        usage = max(finding.usage, finding.demand.low) if pod.uid in self._served else finding.usage
        if not container or [part.name for part in pod.spec.containers] == [container]:
            return usage
        shares = usage_shares(finding) or self._earlier_shares.get(pod.uid, {})
        return usage * shares[container] if container in shares else None


def _is_surely_counted(pod: Pod, running_for: float) -> bool:
    if pod.running_since is None:
        return False
    if pod.ready_since is not None:
        return running_for > min(_START_UP, pod.ready_since - pod.running_since + _READY_FOR)
    has_been_ready = pod.unready_since is not None and pod.unready_since > pod.running_since + _READY_FOR
    return has_been_ready and running_for > _START_UP
