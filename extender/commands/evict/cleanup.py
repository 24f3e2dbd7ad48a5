"""`pressure-extender cleanup`."""

from collections.abc import Collection, Iterator
from functools import reduce
from typing import Any

import click
import msgspec

from extender.adapters.kube.client import Client, Params, ignoring
from extender.adapters.kube.events import COMPONENT, events_path
from extender.adapters.kube.heartbeats import HEARTBEAT_KEY
from extender.adapters.kube.leadership import leases_path
from extender.adapters.kube.ledger import CONFIG_MAPS, DRY_RUN_LEDGER_NAME, LEDGER_NAME
from extender.adapters.kube.node_signals import lift_taints, remove_conditions
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.reports import REPORTS
from extender.adapters.kube.resource import pages
from extender.commands.evict.connection import connected
from extender.errors import ApiError, ExtenderError
from extender.policy.config import Config
from extender.policy.eviction.signals import CONDITION_TYPE
from extender.runtime.logs import printable

_TEMPLATE = ("spec", "template", "spec")
# Each kind that can name a scheduler, and the way to its pod spec.
_POD_SPECS = {
    "/apis/apps/v1/deployments": _TEMPLATE,
    "/apis/apps/v1/statefulsets": _TEMPLATE,
    "/apis/apps/v1/daemonsets": _TEMPLATE,
    "/apis/apps/v1/replicasets": _TEMPLATE,
    "/apis/batch/v1/cronjobs": ("spec", "jobTemplate", *_TEMPLATE),
    "/apis/batch/v1/jobs": _TEMPLATE,
    "/api/v1/pods": ("spec",),
}
_LISTED_OWNERS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "CronJob", "Job")


@click.command()
@click.option(
    "--scheduler-name",
    multiple=True,
    metavar="NAME",
    help="A scheduler that goes with us, besides pressure-extender and eviction.schedulerNames.",
)
@connected
def cleanup(client: Client, config: Config, scheduler_name: tuple[str, ...]) -> None:
    """Remove all that our processes wrote, and list the workloads that still name our scheduler.

    That is taints, node conditions, NodePressures, ledgers, Leases and Events. It needs nothing to be
    deployed. Stop our processes first, or they write it all again, with fresh budgets and no pause.
    """
    steps = {
        "taints": lift_taints,
        "node conditions": _remove_conditions,
        "NodePressures": _delete_reports,
        "ConfigMaps": _delete_ledgers,
        "Leases": _delete_leases,
        "Events": _delete_events,
    }
    refused = []
    for what, remove in steps.items():
        try:
            click.echo(f"Removed {what}: {remove(client)}")
        except ApiError as error:
            if not error.status:
                raise
            refused.append(f"{what} ({error})")  # the rest may still be allowed
    schedulers = {COMPONENT, *config.eviction.scheduler_names, *scheduler_name} - {"default-scheduler"}
    dependents = list(_dependents(client, schedulers))
    if dependents:
        click.echo("These still name our scheduler, and their new pods will stay Pending without it:")
        click.echo("\n".join(f"  {printable(line)}" for line in dependents))
    else:
        click.echo(f"No workload names the scheduler {printable(' or '.join(sorted(schedulers)))}.")
    if refused:
        raise ExtenderError(f"could not remove {'; '.join(refused)}")


def _remove_conditions(client: Client) -> int:
    removed = 0
    for node in list(NODES.list(client)):
        if ours := [each for each in node.conditions if each.startswith(CONDITION_TYPE)]:
            remove_conditions(client, node.name, ours)
            removed += len(ours)
    return removed


def _delete_reports(client: Client) -> int:
    with ignoring(404):  # the CRD has gone already
        return _delete(
            client, [REPORTS.path(each["metadata"]["name"]) for each in _objects(client, REPORTS.path())]
        )
    return 0


def _delete_ledgers(client: Client) -> int:
    paths = [CONFIG_MAPS.path(name, client.namespace) for name in (LEDGER_NAME, DRY_RUN_LEDGER_NAME)]
    return _delete(client, [path for path in paths if client.get_or_none(path)])


def _delete_leases(client: Client) -> int:
    path = leases_path(client.namespace)
    found = (each["metadata"] for each in _objects(client, path))
    ours = (
        each
        for each in found
        if each["name"].startswith(COMPONENT) or HEARTBEAT_KEY in each.get("labels", {})
    )
    return _delete(client, [f"{path}/{each['name']}" for each in ours])


def _delete_events(client: Client) -> int:
    events = _objects(client, "/api/v1/events", {"fieldSelector": f"source={COMPONENT}"})
    # A scheduler of the same name writes Events too.
    found = (each["metadata"] for each in events if each.get("reason", "").startswith(CONDITION_TYPE))
    return _delete(client, [f"{events_path(each['namespace'])}/{each['name']}" for each in found])


def _delete(client: Client, paths: list[str]) -> int:
    for path in paths:
        client.delete(path)
    return len(paths)


def _dependents(client: Client, schedulers: Collection[str]) -> Iterator[str]:
    for path, way in _POD_SPECS.items():
        kind = path.rpartition("/")[2].removesuffix("s")
        for item in _objects(client, path):
            metadata = item["metadata"]
            scheduler = reduce(lambda part, key: part.get(key, {}), way, item).get("schedulerName")
            owned = any(each["kind"] in _LISTED_OWNERS for each in metadata.get("ownerReferences", ()))
            if scheduler in schedulers and not owned:
                yield f"{metadata['namespace']}  {kind}/{metadata['name']}  (schedulerName: {scheduler})"


def _objects(client: Client, path: str, query: Params | None = None) -> Iterator[Any]:
    for _, items in pages(client, path, query or {}):
        yield from map(msgspec.json.decode, items)
