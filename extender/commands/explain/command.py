"""`pressure-extender explain`."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

import click

from extender.adapters.kube.client import Client
from extender.adapters.kube.incidents import recall_incidents
from extender.adapters.kube.nodes import NODES
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.reports import REPORTS
from extender.adapters.kube.resource import Resource
from extender.commands.explain import view
from extender.commands.explain.departure import read_departure
from extender.commands.explain.situation import Situation, read_situation
from extender.commands.explain.subjects import explain_gone_pod, explain_node, explain_pod
from extender.commands.explain.workload import explain_workload
from extender.errors import ExtenderError
from extender.present.progress import showing_lists
from extender.present.terminal import print_result
from extender.runtime.inspecting import ConfigInForce, Inspection, deployed_config, inspecting

_limit_option = click.option(
    "--limit",
    type=click.IntRange(min=0),
    default=10,
    callback=lambda _context, _option, limit: limit or None,
    metavar="N",
    help="Rows in each table; 0 is all. Default: 10. JSON has them all.",
)


def _completing(
    resource: Resource[Any], name_of: Callable[[Any], str]
) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    def complete(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
        flags = Inspection(kubeconfig=context.params.get("kubeconfig"), context=context.params.get("context"))
        namespace = typed.partition("/")[0] if "/" in typed else ""
        try:
            names = map(name_of, resource.list(flags.connect(), namespace))
            return list(dict.fromkeys(name for name in names if name.startswith(typed)))
        except ExtenderError:
            return []

    return complete


def _situation(inspection: Inspection, client: Client, in_force: ConfigInForce) -> Situation:
    deployed = deployed_config(client).config if inspection.config else None
    with showing_lists(client):
        return read_situation(client, in_force.config, deployed, in_force.refused)


class _Subjects(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """As in kubectl, flags may come before the subject too."""
        subject = next((word for word in args if word in self.commands), None)
        if subject:
            args.remove(subject)
            args.insert(0, subject)
        return super().parse_args(ctx, args)


@click.group(cls=_Subjects)
def explain() -> None:
    """Show how a node, a pod or a workload is judged, and why.

    It shows what `serve` and `evict` would decide now, and changes nothing. It uses the config that is
    deployed. With --config, it shows what would happen if that file were deployed instead.

    \b
    Examples:
      pressure-extender explain node worker-1
      pressure-extender explain pod shop/web-6d4b75cb6d-x2x9k -o json
    """


@explain.command()
@click.argument("name", shell_complete=_completing(NODES, lambda node: node.name))
@_limit_option
@inspecting()
def node(inspection: Inspection, name: str, limit: int | None) -> None:
    """A node's pools and rank, who would be evicted, and what blocks the others.

    \b
    Examples:
      pressure-extender explain node worker-1
      pressure-extender explain node worker-1 --config proposed.yaml
    """
    client, in_force = inspection.open()
    situation = _situation(inspection, client, in_force)
    names = [state.name for state in situation.snapshot.cluster.nodes.values() if state.node]
    if name not in names:
        guess = "".join(f"; did you mean {match}?" for match in get_close_matches(name, names, 1))
        raise ExtenderError(f"there is no node {name!r}{guess}")
    explained = explain_node(situation, name, in_force.origin)
    print_result(inspection.output, explained, view.node_document(explained, limit))


@explain.command()
@click.argument("name", metavar="NAMESPACE/NAME", shell_complete=_completing(PODS, lambda pod: pod.full_name))
@_limit_option
@inspecting()
def pod(inspection: Inspection, name: str, limit: int | None) -> None:
    """Why a pod starves or was evicted, and what to do. Then whether it would be moved, and where.

    A pod that has gone is known for 30 days, if it was part of an incident.

    \b
    Examples:
      pressure-extender explain pod shop/web-6d4b75cb6d-x2x9k
      pressure-extender explain pod shop/web-6d4b75cb6d-x2x9k -o json | jq .placement.cost
    """
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        raise click.UsageError(f"{name!r} is not NAMESPACE/NAME, such as default/web-0")
    namespace, short_name = name.split("/")
    client, in_force = inspection.open()
    client.get(REPORTS.path(), {"limit": 1})  # a missing CRD is the more useful news
    found = PODS.get(client, short_name, namespace)
    incidents = recall_incidents(client) or ()
    past = [
        incident for incident in incidents if incident.workload_of(name) or (found and incident.had(found))
    ]
    if found:
        situation = _situation(inspection, client, in_force)._replace(record=incidents)
        departure = read_departure(client, name, incidents, situation.now, situation.own_request(found))
        explained = explain_pod(situation, found, in_force.origin, departure, past)
        print_result(inspection.output, explained, view.pod_document(explained, limit))
    else:
        now = client.clock.now()
        gone = explain_gone_pod(name, read_departure(client, name, incidents, now), past, incidents, now)
        print_result(inspection.output, gone, view.gone_pod_document(gone, limit))


@explain.command()
@click.argument(
    "name", metavar="NAMESPACE/KIND/NAME", shell_complete=_completing(PODS, lambda pod: pod.workload_name)
)
@_limit_option
@inspecting()
def workload(inspection: Inspection, name: str, limit: int | None) -> None:
    """Whether a workload's pods starve or starve others, and its incidents of the last 30 days.

    \b
    Examples:
      pressure-extender explain workload shop/Deployment/web
    """
    if len(parts := name.split("/")) != 3 or not all(parts):
        raise click.UsageError(f"{name!r} is not NAMESPACE/KIND/NAME, such as default/Deployment/web")
    client, in_force = inspection.open()
    situation, incidents = _situation(inspection, client, in_force), recall_incidents(client)
    explained = explain_workload(situation._replace(record=incidents or ()), name, incidents, in_force.origin)
    print_result(inspection.output, explained, view.workload_document(explained, limit))
