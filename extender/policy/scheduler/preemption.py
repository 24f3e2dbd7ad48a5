"""What the scheduler could free for a pod, by killing pods of lower priority."""

import numpy as np

from extender.policy.arrays import Floats
from extender.policy.model.pod import Pod
from extender.policy.scheduler.node_index import NodeIndex


def freed_by_preemption(pod: Pod, index: NodeIndex) -> dict[str, Floats]:
    """Returns an amount for each node, by resource. `pods` counts the pods that it could kill there."""
    freed = {resource: np.zeros(len(index.names)) for resource in (*pod.spec.requests, "pods")}
    if pod.spec.preempts and pod.spec.priority > index.lowest_priority:
        for at, state in enumerate(index.states):
            for other in state.pods.values():
                if other.spec.priority < pod.spec.priority:
                    for resource, amounts in freed.items():
                        amounts[at] += 1 if resource == "pods" else other.spec.requests.get(resource, 0.0)
    return freed
