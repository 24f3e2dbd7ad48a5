"""`pressure-extender cleanup`."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import click

from extender.adapters.kube.client import Client
from extender.adapters.kube.events import COMPONENT
from extender.adapters.kube.helm import call_off
from extender.adapters.kube.incidents import INCIDENTS
from extender.adapters.kube.leases import SCHEDULER_LEASE_NAME, is_held
from extender.adapters.kube.reports import REPORTS
from extender.commands.cleanup import finders
from extender.commands.cleanup.connection import connected
from extender.commands.cleanup.dependents import dependents
from extender.commands.cleanup.finders import Finder
from extender.commands.cleanup.objections import (
    Objection,
    evict_runs,
    first_objection,
    scheduler_runs,
    still_installed,
)
from extender.errors import ApiError, ExtenderError
from extender.policy.config import Config
from extender.policy.relief.actions import ACTIONS
from extender.runtime.inspecting import deployed_config
from extender.runtime.logs import printable

# The keys of these are the words that the command prints.
_LEFT_BY_ACTION: dict[str, dict[str, Finder]] = {
    name: {action.words.leftovers: partial(finders.steps_to_end, name)}
    for name, action in ACTIONS.items()
    if action.words.leftovers
}
_UNFINISHED_STEPS = {what: find for left in _LEFT_BY_ACTION.values() for what, find in left.items()}
_LEFT_BY_EVICT = _UNFINISHED_STEPS | {"taints": finders.taints, "node conditions": finders.conditions}
_LEFT_BY_ALL: dict[str, Finder] = {
    **_LEFT_BY_EVICT,
    "NodePressures": partial(finders.custom_objects, REPORTS),
    "ConfigMaps": finders.ledgers,
    "Leases": finders.leases,
    "Events": finders.events,
}
_WAITING_PODS: dict[str, Finder] = {"waiting pods": finders.waiting_pods}


class _Scope(NamedTuple):
    """What to remove, and what must have stopped first."""

    finders: dict[str, Finder]
    objections: list[Objection]


_PLAIN = _Scope(_LEFT_BY_ALL, [evict_runs])
_AFTER = {
    "evict": _Scope(_LEFT_BY_EVICT, [evict_runs]),
    # `evict` may go on running, as it no longer takes an action that has been switched off.
    **{name: _Scope(left, []) for name, left in _LEFT_BY_ACTION.items()},
    "serve": _Scope({"heartbeats": finders.heartbeats}, []),
    "scheduler": _Scope(_WAITING_PODS, [scheduler_runs]),
    "uninstall": _Scope(
        _WAITING_PODS | _LEFT_BY_ALL | {"test pods": finders.test_pods},
        [still_installed, evict_runs, scheduler_runs],
    ),
}
_HISTORY = _Scope(
    {
        "the times watched": finders.watched,
        "PressureIncidents": partial(finders.custom_objects, INCIDENTS),
        "peaks": finders.peaks,
    },
    [evict_runs],
)


@click.command()
@click.option(
    "--scheduler-name",
    multiple=True,
    metavar="NAME",
    help="Also list this scheduler's workloads, besides pressure-extender and eviction.schedulerNames.",
)
@click.option("--dry-run", is_flag=True, help="List what would be removed, and change nothing.")
@click.option("--force", is_flag=True, help="Go ahead even if evict is running.")
@click.option("--purge", is_flag=True, help="Also remove the record of incidents and the learned peaks.")
@click.option(
    "--after",
    multiple=True,
    type=click.Choice(list(_AFTER)),
    help="Clean up after one part that was removed. evict: boosts, unfinished surges, shields, taints "
    "and node conditions. boost, surge or shield: just those, once the action is switched off. "
    "serve: its heartbeat Leases. "
    "scheduler: the Pending pods of the second scheduler, which are deleted if a controller will "
    "replace them. uninstall: all that a plain cleanup removes, and those pods.",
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
@click.option(
    "--helm-release",
    type=(str, click.IntRange(1)),
    metavar="NAME REVISION",
    help="For the chart's hook: if --check-scheduler fails, call off this release's rollback or uninstall.",
)
@click.option(
    "--never-fail", is_flag=True, help="For the chart's hook after a rollback: only warn of what is left."
)
@connected
def cleanup(
    client: Client,
    config: Config,
    scheduler_name: tuple[str, ...],
    dry_run: bool,
    force: bool,
    purge: bool,
    after: tuple[str, ...],
    wait: int,
    check_scheduler: bool,
    helm_release: tuple[str, int] | None,
    never_fail: bool,
) -> None:
    """Remove what pressure-extender wrote to the cluster, except its history.

    That is boosts, unfinished surges, shields, taints, node conditions, NodePressures, ledgers, Leases
    and Events.
    The record of incidents and the learned peaks stay for a later install, unless you give --purge.
    It also lists the workloads that still name the second scheduler.
    Stop the processes first, or they write it all again. It refuses while `evict` runs (a dry run
    excepted), because that would reset its budgets and undo a pause.
    """
    try:
        if check_scheduler:
            _check_scheduler(client)
            return
        scope = _scope(after, purge)
        if not force:
            _wait_or_refuse(client, scope.objections, wait, dry_run)
        # Read first, as the deployed config may be known only from a heartbeat, which is about to go.
        schedulers = _our_schedulers(client, config) | set(scheduler_name)
        refusals = _remove_all(client, scope.finders, dry_run)
        if not after or "scheduler" in after or "uninstall" in after:
            _list_dependents(client, schedulers - {"default-scheduler"})
        if refusals:
            refused = "; ".join(f"{what} ({error})" for what, error in refusals.items())
            raise ExtenderError(f"could not {'list' if dry_run else 'remove'} {refused}")
    except ExtenderError as error:
        if helm_release:
            _call_off(client, *helm_release)
        if not never_fail:
            raise
        click.echo(f"Warning: {printable(str(error))}", err=True)


def _call_off(client: Client, release: str, revision: int) -> None:
    try:
        call_off(client, release, revision)
    except ApiError as error:
        click.echo(
            f"Before an upgrade, run `helm rollback` to the deployed revision: {printable(str(error))}",
            err=True,
        )


def _scope(after: Collection[str], purge: bool) -> _Scope:
    if "uninstall" in after:  # which covers the other parts
        after = ["uninstall"]
    parts = [_AFTER[part] for part in after] if after else [_PLAIN]
    if purge:
        parts.append(_HISTORY)
    return _Scope(
        {what: find for part in parts for what, find in part.finders.items()},
        [objection for part in parts for objection in part.objections],
    )


def _wait_or_refuse(client: Client, objections: list[Objection], seconds: int, dry_run: bool) -> None:
    if objection := first_objection(client, objections, seconds):
        if not dry_run:
            raise ExtenderError(f"nothing was removed: {objection}")
        click.echo(f"Without --dry-run, cleanup would refuse: {printable(objection)}.", err=True)


def _our_schedulers(client: Client, given: Config) -> set[str]:
    deployed = deployed_config(client).config
    return {COMPONENT, *given.eviction.scheduler_names, *deployed.eviction.scheduler_names}


def _remove_all(client: Client, wanted: Mapping[str, Finder], dry_run: bool) -> dict[str, ApiError]:
    """Goes on after the API server has refused one kind of thing, and returns those refusals."""
    refusals: dict[str, ApiError] = {}
    for what, find in wanted.items():
        if find is finders.ledgers and any(refused in _UNFINISHED_STEPS for refused in refusals):
            continue  # only the ledger knows what is still to be taken back
        try:
            found = find(client)
            if dry_run:
                click.echo(f"Would remove {what}: {len(found.names)}")
                _print_indented(found.names)
            else:
                found.remove()
                click.echo(f"Removed {what}: {len(found.names)}")
        except ApiError as error:
            if not error.status:  # the server did not answer
                raise
            refusals[what] = error
    return refusals


def _check_scheduler(client: Client) -> None:
    if not is_held(client, SCHEDULER_LEASE_NAME):
        click.echo("The second scheduler is not running.")
    elif stranded := [dependent for dependent in dependents(client, {COMPONENT}) if dependent.stranded]:
        _print_indented(dependent.description for dependent in stranded)
        raise ExtenderError(
            "the workloads above would get Pending pods without the second scheduler; remove their "
            "schedulerName first, or lower every mode, node groups' too, to shadow, which keeps the "
            "scheduler and stops all eviction and steering"
        )
    else:
        click.echo("No workload needs the second scheduler.")


def _list_dependents(client: Client, schedulers: Collection[str]) -> None:
    if found := list(dependents(client, schedulers)):
        click.echo("These still name our scheduler, and their new pods will stay Pending without it:")
        _print_indented(dependent.description for dependent in found)
    else:
        click.echo(f"No workload names the scheduler {printable(' or '.join(sorted(schedulers)))}.")


def _print_indented(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(f"  {printable(line)}")
