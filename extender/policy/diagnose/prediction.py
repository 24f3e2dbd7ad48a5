"""What each pod of a full pool would get under other requests. Full CPUs are shared by request."""

from collections.abc import Mapping, Sequence

from extender.policy.diagnose.diagnosis import Finding
from extender.policy.diagnose.starvation import weight_of

# A loss of fewer CPUs than this is within the error of the prediction.
LEAST_LOSS = 0.02
_MARGIN = 0.25  # of a demand that is a guess


def ample_demand(finding: Finding) -> float:
    """Doubles a demand that is in doubt."""
    return min(2 * finding.demand.cpus, finding.demand.high)


def demand_in_doubt(finding: Finding) -> float:
    """Returns the CPUs beyond its demand that a node must have to spare, for the pod to fit there surely."""
    return min(finding.demand.high - finding.demand.cpus, _MARGIN * finding.demand.cpus)


def predicted_usage(findings: Sequence[Finding], requests: Mapping[str, float]) -> dict[str, float]:
    """Returns what each pod would get, by UID, if the pods in `requests` requested that much."""
    pods = (finding.pod for finding in findings)
    weights = {pod.uid: weight_of(requests.get(pod.uid, pod.cpu_request)) for pod in pods}
    wants = {finding.pod.uid: ample_demand(finding) for finding in findings}
    cpus_left, weight_left = sum(finding.taken for finding in findings), sum(weights.values())
    usage = {}
    # The pods that want the least for their weight are served first, and the rest share what they leave.
    for uid in sorted(weights, key=lambda uid: wants[uid] / weights[uid]):
        usage[uid] = min(wants[uid], cpus_left * weights[uid] / weight_left)
        cpus_left -= usage[uid]
        weight_left -= weights[uid]
    return usage
