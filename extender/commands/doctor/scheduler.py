"""Whether the scheduler suits the cluster and calls `serve`. If it does not call, nothing else tells."""

import re
from collections.abc import Iterator
from heapq import nlargest

from extender.adapters.kube.client import ignoring
from extender.adapters.kube.events import events_path
from extender.adapters.kube.heartbeats import Heartbeat, list_heartbeats
from extender.adapters.kube.leases import LEASE_NAME, read_lease
from extender.adapters.kube.version import server_version
from extender.commands.doctor.checks import Check, CheckResult, Installation, some
from extender.policy.cluster.cluster import Cluster
from extender.policy.model.pod import Pod
from extender.policy.relief.replacement import SECOND_SCHEDULER
from extender.policy.relief.signals import uses_taints
from extender.policy.words import age

SCHEDULER = Check("scheduler")

# Times are cut to seconds, and the first call is announced a second after it.
_MARGIN = 2.0
# A replica that is being replaced still answers, and takes its heartbeat with it.
_ROLLOUT_SECONDS = 120.0
_MOST_SUSPECTS = 20
_INSTALL = "set the chart's mode and steering, or apply the Kustomize step of a scheduler"
VERSION = Check("scheduler version")

_TAG = re.compile(r":v?(\d+)\.(\d+)[^/]*$")
_IMAGES = "manifests/components/images/kustomization.yaml"


def check_scheduler(installation: Installation) -> Iterator[CheckResult]:
    heartbeats, now = list_heartbeats(installation.client), installation.client.clock.now()
    live = [heartbeat for heartbeat in heartbeats if heartbeat.is_live(now)]
    if not live:
        yield _without_serve(installation, heartbeats)
        return
    if not_ready := [heartbeat.name for heartbeat in live if not heartbeat.ready]:
        yield SCHEDULER.fail(
            f"serve has not read the cluster yet, so it passes every node: {some(not_ready)}",
            "wait if it has just started; otherwise its log names what it cannot list",
        )
    if any((heartbeat.config, heartbeat.version) != (live[0].config, live[0].version) for heartbeat in live):
        yield SCHEDULER.warn(
            f"configs or versions differ among {some(heartbeat.name for heartbeat in live)}",
            "wait for the rollout or the reload; otherwise look for 'config refused' in their logs",
        )
    if installation.snapshot.cluster.config.placement.shadow:
        yield SCHEDULER.warn("placement.shadow is on, so no pod is steered", "turn it off to steer")
    elif not (grouping := installation.snapshot.cluster.grouping).steers:
        yield SCHEDULER.info(
            f"the mode is {grouping.placement_mode.text}, so no pod is steered", "set mode: steer"
        )
    yield _calls(installation, live)
    for heartbeat in live:
        if heartbeat.shadow:
            yield SCHEDULER.info(
                f"in shadow mode, over {age(now - heartbeat.shadow.since)}: {heartbeat.shadow}"
            )


def _without_serve(installation: Installation, heartbeats: list[Heartbeat]) -> CheckResult:
    if heartbeats:
        return SCHEDULER.fail(
            f"{heartbeats[0].name} has been silent for {age(installation.now - heartbeats[0].written_at)}",
            "start serve again; if it was removed on purpose, delete the Lease of that name",
        )
    if uses_taints(installation.snapshot):
        return SCHEDULER.info("no serve is running, so only taints steer pods")
    lease = read_lease(installation.client, LEASE_NAME)
    if lease and lease.live and _counts_on_serve(installation.snapshot.cluster):
        return SCHEDULER.warn(
            "evict is enforcing with no serve and no taint, so a replacement can land on the same node",
            f"{_INSTALL}; or set eviction.schedulerNames to [{SECOND_SCHEDULER}], so a shield is used",
        )
    return SCHEDULER.info(
        "steering is off, as no serve is running; relief does not need it", f"to steer, {_INSTALL}"
    )


def _counts_on_serve(cluster: Cluster) -> bool:
    """Whether the config says that some pod's scheduler calls us."""
    names = cluster.config.eviction.scheduler_names
    pods = (pod for state in cluster.nodes.values() for pod in state.pods.values())
    return not names or any(pod.spec.scheduler_name in names for pod in pods)


def _calls(installation: Installation, live: list[Heartbeat]) -> CheckResult:
    last_call = max(
        (heartbeat.last_call_at for heartbeat in live if heartbeat.last_call_at is not None), default=None
    )
    settled_at = max(heartbeat.started_at for heartbeat in live) + (_ROLLOUT_SECONDS if len(live) > 1 else 0)
    since = max(settled_at, last_call or 0.0)
    # A first call would be announced at once, and later ones only with the next beat.
    until = installation.now if last_call is None else min(heartbeat.written_at for heartbeat in live)
    if missed := _scheduled_between(installation, since + _MARGIN, until - _MARGIN):
        schedulers = some({pod.spec.scheduler_name for pod in missed})
        return SCHEDULER.fail(
            f"{schedulers} placed {some(pod.full_name for pod in missed)} without calling serve",
            "check its config with doctor --scheduler-config FILE and restart it; "
            "if it is not meant to call, set eviction.schedulerNames to those that are",
        )
    if last_call is None:
        return SCHEDULER.warn(
            "serve is running, but no scheduler has called it yet",
            "create a pod with the scheduler's schedulerName, and run doctor again",
        )
    return SCHEDULER.ok(f"the scheduler last called serve {age(installation.now - last_call)} ago")


def _scheduled_between(installation: Installation, since: float, until: float) -> list[Pod]:
    cluster = installation.snapshot.cluster
    names = cluster.config.eviction.scheduler_names or cluster.config.placement.scheduler_names
    suspects = (
        pod
        for state in cluster.nodes.values()
        for pod in state.pods.values()
        if since <= pod.created and pod.bound_at <= until and (not names or pod.spec.scheduler_name in names)
    )
    newest = nlargest(_MOST_SUSPECTS, suspects, key=lambda pod: pod.created)
    return [pod for pod in newest if _was_scheduled(installation, pod)]


def _was_scheduled(installation: Installation, pod: Pod) -> bool:
    """Only the scheduler's Event tells such a pod from one that was created with a nodeName."""
    query = {"fieldSelector": f"involvedObject.uid={pod.uid},reason=Scheduled"}
    with ignoring(403):
        return bool(installation.client.get(events_path(pod.namespace), query)["items"])
    return False


def check_scheduler_version(installation: Installation) -> Iterator[CheckResult]:
    """The second scheduler's image has a fixed tag, so an upgrade of the cluster can leave it behind."""
    if images := {
        container.scheduler_image for container in installation.deployed if container.scheduler_image
    }:
        server = server_version(installation.client)
        yield from (_version_skew(image, *server) for image in sorted(images))


def _version_skew(image: str, major: int, minor: int) -> CheckResult:
    server = f"the API server's {major}.{minor}"
    if not (tag := _TAG.search(image.partition("@")[0])):
        return VERSION.info(f"{image} names no version", f"see that it is {server}, or the one before")
    version = int(tag[1]), int(tag[2])
    fix = (
        "run helm upgrade with scheduler.image.tag empty or, under Kustomize, "
        f"set the kube-scheduler tag in {_IMAGES} to a v{major}.{minor} release"
    )
    if version > (major, minor):
        return VERSION.fail(f"{image} is newer than {server}, and may wait for APIs that it lacks", fix)
    if version < (major, minor - 1):
        return VERSION.fail(f"{image} is more than one minor version older than {server}", fix)
    return VERSION.ok(f"{image} suits {server}")
