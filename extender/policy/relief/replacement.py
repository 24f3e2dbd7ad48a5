"""The pod that a controller will make in place of one that goes. It may be unlike the old one."""

from msgspec.structs import replace

from extender.policy.cluster.moves import still_raised
from extender.policy.model.pod import OWN_PREFIX, Container, Pod
from extender.policy.placement.scope import IGNORE_ANNOTATION, Exemption, exemption
from extender.policy.relief.blockers import Blocker, Reason
from extender.policy.relief.signals import SHIELD_TAINT
from extender.policy.relief.snapshot import Snapshot

SECOND_SCHEDULER = "pressure-extender"
_DEFAULT_SCHEDULER = "default-scheduler"
_OPT_IN_LABEL = f"{OWN_PREFIX}scheduler"

_USE_OURS = "use a scheduler in eviction.schedulerNames"
_USE_OURS_OR_A_TAINT = (
    f"{_USE_OURS}, or lift what keeps a shield off its node, or set eviction.taint.effect to NoSchedule"
)
_IN_SHADOW = Blocker(
    Reason.NOT_STEERED,
    "its replacement could come back while placement.shadow is on",
    "turn placement.shadow off",
)
_IGNORES_PRESSURE = Blocker(
    Reason.NOT_STEERED,
    f"its annotation {IGNORE_ANNOTATION} would let its replacement come back",
    f"remove its {IGNORE_ANNOTATION} annotation",
)
_OUTSIDE_PLACEMENT = Blocker(
    Reason.NOT_STEERED,
    "it is outside the scope of placement, so its replacement could come back",
    "have placement's namespaces, labels and schedulerNames include the pod",
)


def expected_replacement(pod: Pod, snapshot: Snapshot) -> Pod:
    """It keeps the pod's UID and node, by which our model of the scheduler leaves the old pod out."""
    template, moves = snapshot.objects.template_of(pod), snapshot.cluster.moves
    raised = still_raised(pod, moves.raises_of(pod))
    requests = dict(pod.spec.requests)
    if raised:
        requests["cpu"] = round(pod.cpu_request - moves.boost_of(pod), 6)
    # Admission may have raised what the template asks, and will again. Only a resize is known to be undone.
    resized = pod.changed and not (pod.sized_by_vpa or raised)
    in_template = {container.name: container for container in template.containers} if template else {}
    for container in pod.spec.containers:
        own = replace(container, cpu_request=container.cpu_request - raised.get(container.name, 0.0))
        for resource, more in _growth(own, in_template.get(container.name, own)).items():
            if more > 0 or (more and resized):
                requests[resource] = round(requests.get(resource, 0.0) + more, 6)
    for resource, amount in template.requests.items() if template else ():
        requests[resource] = max(requests.get(resource, 0.0), amount)
    return pod.with_spec(requests=requests, scheduler_name=next_scheduler(pod, snapshot))


def why_unsteered(pod: Pod, snapshot: Snapshot) -> Blocker | None:
    """Returns None if the extender will have a say in where the pod's replacement goes."""
    config = snapshot.config_of(pod.node)
    names, scheduler = config.eviction.scheduler_names, next_scheduler(pod, snapshot)
    if names and scheduler not in names:
        detail = f"its scheduler {scheduler} is not in eviction.schedulerNames, and could send it back"
        is_tolerant = pod.spec.constraints.tolerates(SHIELD_TAINT)
        return Blocker(Reason.OTHER_SCHEDULER, detail, _USE_OURS if is_tolerant else _USE_OURS_OR_A_TAINT)
    if config.placement.shadow and not snapshot.dry_run:
        return _IN_SHADOW
    why = exemption(pod.with_spec(scheduler_name=scheduler), config)
    if why == Exemption.OPTED_OUT:
        return _IGNORES_PRESSURE
    if why == Exemption.OUT_OF_SCOPE:
        return _OUTSIDE_PLACEMENT
    return None


def next_scheduler(pod: Pod, snapshot: Snapshot) -> str:
    """Returns the name of the scheduler that will place the pod's replacement."""
    template = snapshot.objects.template_of(pod)
    if template and template.scheduler_name not in ("", _DEFAULT_SCHEDULER):
        return template.scheduler_name
    is_opted_in_by_label = (
        pod.spec.scheduler_name == _DEFAULT_SCHEDULER
        and SECOND_SCHEDULER in snapshot.config_of(pod.node).eviction.scheduler_names
        and snapshot.objects.namespaces.get(pod.namespace, {}).get(_OPT_IN_LABEL) == "enabled"
    )
    return SECOND_SCHEDULER if is_opted_in_by_label else pod.spec.scheduler_name


def _growth(current: Container, template: Container) -> dict[str, float]:
    """A request that the template leaves out comes from its limit, or from admission as it did before."""
    return {
        "cpu": (template.cpu_request or template.cpu_limit or current.cpu_request) - current.cpu_request,
        "memory": (template.memory_request or current.memory_request) - current.memory_request,
    }
