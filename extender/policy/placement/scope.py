"""Which pods are left alone."""

from enum import StrEnum

from extender.policy.config import Config
from extender.policy.model.pod import OWN_PREFIX, Pod
from extender.policy.model.pools import is_judged
from extender.policy.patterns import is_within

IGNORE_ANNOTATION = f"{OWN_PREFIX}ignore-pressure"


class Exemption(StrEnum):
    OPTED_OUT = "opted-out"
    OUT_OF_SCOPE = "out-of-scope"
    UNJUDGED_POOL = "unjudged-pool"
    PINNED = "pinned"
    CRITICAL = "critical"

    @property
    def scored(self) -> bool:
        """Such a pod may go anywhere, but is still better off on a cool node."""
        return self in (Exemption.PINNED, Exemption.CRITICAL)


def exemption(pod: Pod, config: Config) -> Exemption | None:
    """Returns why no node may be refused to this pod, or None if the filter applies to it."""
    scope = config.placement
    if pod.annotations.get(IGNORE_ANNOTATION, "").lower() == "true":
        return Exemption.OPTED_OUT
    if (
        not is_within(pod.namespace, scope.namespaces, but_not=scope.exclude_namespaces)
        or (scope.scheduler_names and pod.spec.scheduler_name not in scope.scheduler_names)
        or not pod.is_labelled(scope.labels, but_not=scope.exclude_labels)
    ):
        return Exemption.OUT_OF_SCOPE
    if not is_judged(pod.pool_under(config.load), config.load.skip_pools):
        return Exemption.UNJUDGED_POOL
    if pod.owner_kind == "DaemonSet" or pod.spec.constraints.pinned:
        return Exemption.PINNED
    return Exemption.CRITICAL if pod.critical else None
