"""What a pod's owner has told other tools about evicting it."""

from collections.abc import Iterator

from extender.policy.model.pod import SAFE_TO_EVICT_ANNOTATION, SAFE_VOLUMES_ANNOTATION, Pod
from extender.policy.model.workload import Workload
from extender.policy.units import parse_duration

# A mesh's volumes are in the template too if it was injected with a command line tool.
_MESH_VOLUMES = ("istio-", "linkerd-", "workload-socket", "workload-certs", "credential-socket")
_OF_THE_DESCHEDULER = (
    "descheduler.alpha.kubernetes.io/prefer-no-eviction",
    "descheduler.alpha.kubernetes.io/eviction-in-progress",
)
_OF_KARPENTER = ("karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict")


def ecosystem_opt_outs(pod: Pod, age: float) -> Iterator[str]:
    """Yields the annotations that forbid evicting a pod of this age. A mistyped value forbids it too."""
    return (key for key, value in pod.annotations.items() if _forbids(key, value, age))


def data_volumes(pod: Pod, template: Workload | None) -> list[str]:
    """Returns the volumes that are deleted with the pod, less those that are injected or marked as safe."""
    if pod.annotations.get(SAFE_TO_EVICT_ANNOTATION, "").lower() == "true":
        return []
    own = pod.spec.disk_volumes & template.disk_volumes if template else pod.spec.disk_volumes
    safe = {name.strip() for name in pod.annotations.get(SAFE_VOLUMES_ANNOTATION, "").split(",")}
    return sorted(name for name in own - safe if not name.startswith(_MESH_VOLUMES))


def _forbids(key: str, value: str, age: float) -> bool:
    if key == SAFE_TO_EVICT_ANNOTATION:
        return value.lower() != "true"
    if key in _OF_KARPENTER:
        try:
            return age < parse_duration(value)
        except ValueError:
            return value.lower() != "false"
    return key in _OF_THE_DESCHEDULER  # which ignores their values
