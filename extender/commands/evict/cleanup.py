"""`pressure-extender cleanup`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import click

from extender.adapters.kube.client import Client, ignoring
from extender.adapters.kube.events import COMPONENT, events_path
from extender.adapters.kube.heartbeats import HEARTBEAT_KEY
from extender.adapters.kube.incidents import INCIDENTS
from extender.adapters.kube.leadership import leases_path
from extender.adapters.kube.leases import read_lease
from extender.adapters.kube.ledger import CONFIG_MAPS, DRY_RUN_LEDGER_NAME, LEDGER_NAME
from extender.adapters.kube.node_signals import lift_taints, remove_conditions
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.peaks import PEAKS_NAME
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.reports import REPORTS
from extender.adapters.kube.resource import Resource
from extender.commands.evict._dependents import dependents, objects, replaceable_waiting_pods
from extender.commands.evict._leftovers import boosts_in_force, take_back, unfinished_surges
from extender.commands.evict._objections import (
    SCHEDULER_LEASE_NAME,
    Objection,
    evict_runs,
    first_objection,
    scheduler_runs,
    still_installed,
)
from extender.commands.evict.connection import connected
from extender.errors import ApiError, ExtenderError
from extender.policy.config import Config
from extender.policy.eviction.ledger import Intent
from extender.policy.eviction.signals import CONDITION_TYPE
from extender.policy.eviction.taints import our_taints
from extender.runtime.inspecting import deployed_config
from extender.runtime.logs import printable

_TEST_POD = "pressure-extender-doctor"  # of `helm test`, which no uninstall removes


class _Found(NamedTuple):
    """Finding is apart from removing, so that a dry run lists just what a real one removes."""

    names: list[str]
    remove: Callable[[], object]


class _Scope(NamedTuple):
    finders: Mapping[str, Callable[[Client], _Found]]
    objections: list[Objection]
    lists_dependents: bool = True


@click.command()
@click.option(
    "--scheduler-name",
    multiple=True,
    metavar="NAME",
    help="Also list this scheduler's workloads, besides pressure-extender and eviction.schedulerNames.",
)
@click.option("--dry-run", is_flag=True, help="List what would be removed, and change nothing.")
@click.option("--force", is_flag=True, help="Go ahead even if evict is running.")
@click.option(
    "--after",
    multiple=True,
    type=click.Choice(["evict", "serve", "scheduler", "uninstall"]),
    help="Clean up after one part that was removed. evict: boosts, unfinished surges, taints and node "
    "conditions. serve: its heartbeat Leases. "
    "scheduler: the Pending pods of the second scheduler, which are deleted if a controller will "
    "replace them. uninstall: everything, those pods included.",
)
@click.option(
    "--wait",
    type=click.IntRange(min=0),
    default=0,
    metavar="SECONDS",
    help="Wait this long for our processes to stop before refusing.",
)
@click.option(
    "--check-scheduler",
    is_flag=True,
    help="Remove nothing, and fail if the second scheduler runs and workloads cannot do without it.",
)
@connected
def cleanup(
    client: Client,
    config: Config,
    scheduler_name: tuple[str, ...],
    dry_run: bool = False,
    force: bool = False,
    after: tuple[str, ...] = (),
    wait: int = 0,
    check_scheduler: bool = False,
) -> None:
    """Remove everything that pressure-extender wrote to the cluster.

    That is boosts, unfinished surges, taints, node conditions, NodePressures, the record of incidents,
    ledgers, peaks, Leases and Events. It also lists the workloads that still name the second scheduler.
    Stop the processes first, or they write it all again. It refuses while `evict` runs (a dry run
    excepted), because that would reset its budgets and undo a pause.
    """
    if check_scheduler:
        _check_scheduler(client)
        return
    scope = _scope(after)
    if not force and (objection := first_objection(client, scope.objections, wait)):
        if not dry_run:
            raise ExtenderError(f"nothing was removed: {objection}")
        click.echo(f"Without --dry-run, cleanup would refuse: {printable(objection)}.", err=True)
    # Read first: it may be in a heartbeat, which is about to go.
    named = {*config.eviction.scheduler_names, *deployed_config(client).config.eviction.scheduler_names}
    refused: list[str] = []
    for what, find in scope.finders.items():
        if what == "ConfigMaps" and any(each.startswith(("boosts", "unfinished")) for each in refused):
            continue  # the ledger is all that knows what is still to be taken back
        try:
            (_list if dry_run else _remove)(what, find(client))
        except ApiError as error:
            if not error.status:
                raise
            refused.append(f"{what} ({error})")  # the rest may still be allowed
    if scope.lists_dependents:
        _list_dependents(client, {COMPONENT, *named, *scheduler_name} - {"default-scheduler"})
    if refused:
        raise ExtenderError(f"could not {'list' if dry_run else 'remove'} {'; '.join(refused)}")


def _scope(after: Collection[str]) -> _Scope:
    marks = {
        "boosts": _boosts,
        "unfinished surges": _surges,
        "taints": _taints,
        "node conditions": _conditions,
    }
    written: dict[str, Callable[[Client], _Found]] = {
        **marks,
        "NodePressures": partial(_custom_objects, REPORTS),
        "PressureIncidents": partial(_custom_objects, INCIDENTS),
        "ConfigMaps": _ledgers,
        "Leases": _leases,
        "Events": _events,
    }
    waiting = {"waiting pods": _waiting_pods}
    if not after:
        return _Scope(written, [evict_runs])
    if "uninstall" in after:
        everything = {**waiting, **written, "test pods": _test_pods}
        return _Scope(everything, [still_installed, evict_runs, scheduler_runs])
    parts = {
        "evict": _Scope(marks, [evict_runs]),
        "serve": _Scope({"heartbeats": _heartbeats}, []),
        "scheduler": _Scope(waiting, [scheduler_runs]),
    }
    return _Scope(
        {what: find for each in after for what, find in parts[each].finders.items()},
        [objection for each in after for objection in parts[each].objections],
        lists_dependents="scheduler" in after,
    )


def _check_scheduler(client: Client) -> None:
    lease = read_lease(client, SCHEDULER_LEASE_NAME)
    if not (lease and lease.live):
        click.echo("The second scheduler is not running.")
    elif stranded := [each.line for each in dependents(client, {COMPONENT}) if each.stranded]:
        click.echo("\n".join(f"  {printable(line)}" for line in stranded))
        raise ExtenderError(
            "the workloads above would get Pending pods without the second scheduler; remove their "
            "schedulerName first, or use mode shadow, which keeps the scheduler and changes nothing"
        )
    else:
        click.echo("No workload needs the second scheduler.")


def _list_dependents(client: Client, schedulers: Collection[str]) -> None:
    if found := list(dependents(client, schedulers)):
        click.echo("These still name our scheduler, and their new pods will stay Pending without it:")
        click.echo("\n".join(f"  {printable(each.line)}" for each in found))
    else:
        click.echo(f"No workload names the scheduler {printable(' or '.join(sorted(schedulers)))}.")


def _list(what: str, found: _Found) -> None:
    click.echo(f"Would remove {what}: {len(found.names)}")
    for name in found.names:
        click.echo(f"  {printable(name)}")


def _remove(what: str, found: _Found) -> None:
    found.remove()
    click.echo(f"Removed {what}: {len(found.names)}")


def _boosts(client: Client) -> _Found:
    return _to_take_back(client, boosts_in_force(client))


def _surges(client: Client) -> _Found:
    return _to_take_back(client, unfinished_surges(client))


def _to_take_back(client: Client, intents: Sequence[Intent]) -> _Found:
    return _Found([f"{each.namespace}/{each.name}" for each in intents], lambda: take_back(client, intents))


def _taints(client: Client) -> _Found:
    return _Found([node.name for node in NODES.list(client) if our_taints(node)], lambda: lift_taints(client))


def _conditions(client: Client) -> _Found:
    ours = {
        node.name: kinds
        for node in NODES.list(client)
        if (kinds := [each for each in node.conditions if each.startswith(CONDITION_TYPE)])
    }

    def remove() -> None:
        for node, kinds in ours.items():
            remove_conditions(client, node, kinds)

    return _Found([f"{node}: {kind}" for node, kinds in ours.items() for kind in kinds], remove)


def _custom_objects(resource: Resource[Any], client: Client) -> _Found:
    names = []
    with ignoring(404):  # the CRD has gone already
        names = [each["metadata"]["name"] for each in objects(client, resource.path())]
    return _deletable(client, {name: resource.path(name) for name in names})


def _ledgers(client: Client) -> _Found:
    paths = {
        name: CONFIG_MAPS.path(name, client.namespace)
        for name in (LEDGER_NAME, DRY_RUN_LEDGER_NAME, PEAKS_NAME)
    }
    return _deletable(
        client,
        {f"{client.namespace}/{name}": path for name, path in paths.items() if client.get_or_none(path)},
    )


def _leases(client: Client) -> _Found:
    path = leases_path(client.namespace)
    found = (each["metadata"] for each in objects(client, path))
    ours = (
        each["name"]
        for each in found
        if each["name"].startswith(COMPONENT) or HEARTBEAT_KEY in each.get("labels", {})
    )
    return _deletable(client, {f"{client.namespace}/{name}": f"{path}/{name}" for name in ours})


def _heartbeats(client: Client) -> _Found:
    path = leases_path(client.namespace)
    names = (each["metadata"]["name"] for each in objects(client, path, {"labelSelector": HEARTBEAT_KEY}))
    return _deletable(client, {f"{client.namespace}/{name}": f"{path}/{name}" for name in names})


def _waiting_pods(client: Client) -> _Found:
    pods = replaceable_waiting_pods(client, COMPONENT)

    def remove() -> None:
        for pod in pods:
            with ignoring(409):  # a StatefulSet's new pod has the same name
                client.delete(
                    PODS.path(pod["name"], pod["namespace"]), {"preconditions": {"uid": pod["uid"]}}
                )

    return _Found([f"{pod['namespace']}/{pod['name']}" for pod in pods], remove)


def _test_pods(client: Client) -> _Found:
    path = PODS.path(namespace=client.namespace)
    found = any(objects(client, path, {"fieldSelector": f"metadata.name={_TEST_POD}"}))
    return _deletable(client, {f"{client.namespace}/{_TEST_POD}": f"{path}/{_TEST_POD}"} if found else {})


def _events(client: Client) -> _Found:
    events = objects(client, "/api/v1/events", {"fieldSelector": f"source={COMPONENT}"})
    # A scheduler of the same name writes Events too.
    found = (each["metadata"] for each in events if each.get("reason", "").startswith(CONDITION_TYPE))
    ours = ((each["namespace"], each["name"]) for each in found)
    return _deletable(client, {f"{space}/{name}": f"{events_path(space)}/{name}" for space, name in ours})


def _deletable(client: Client, paths: dict[str, str]) -> _Found:
    def remove() -> None:
        for path in paths.values():
            client.delete(path)

    return _Found(list(paths), remove)
