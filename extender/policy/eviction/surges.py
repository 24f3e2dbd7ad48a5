"""Whether a pod's Deployment can replace it by rolling itself, with the new pod Ready first."""

from extender.policy.cluster.pod import Pod
from extender.policy.cluster.workload import Workload
from extender.policy.eviction.blockers import Blocker, Reason
from extender.policy.eviction.snapshot import Snapshot


def lone_deployment(pod: Pod, snapshot: Snapshot) -> Workload | None:
    """The pod's Deployment, if that has one replica."""
    workload = snapshot.workloads.get(pod.workload)
    return (
        workload
        if workload and workload.replicas == 1 and workload.key.split("/")[1] == "Deployment"
        else None
    )


def why_no_surge(pod: Pod, deployment: Workload, snapshot: Snapshot) -> Blocker | None:
    """Room and quota for two pods at once are the destination's to check."""
    shared = (claim for claim in pod.claims if not claim.startswith(f"{pod.name}-"))  # or it is ephemeral
    volumes = (volume for claim in shared if (volume := snapshot.volume_of(pod, claim)))
    quotas = (each for each in snapshot.quotas if each.namespace == pod.namespace)
    if not deployment.starts_first:
        why = "its strategy stops the old pod first"
    elif deployment.paused:
        why = "its Deployment is paused"
    elif deployment.rolling_out:
        why = "a rollout is under way"
    elif deployment.controller:
        why = f"a {deployment.controller} owns its Deployment, and may undo the change"
    elif volume := next((each for each in volumes if each.single_node), None):
        why = f"only one node at a time can use the volume {volume.name}"
    elif quota := next((each for each in quotas if each.room_for(pod, "count/replicasets.apps") < 1), None):
        why = f"the ResourceQuota {quota.name} allows no more ReplicaSets"
    else:
        return None
    return Blocker(Reason.CANNOT_SURGE, why)
