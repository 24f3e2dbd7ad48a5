"""`pressure-extender incidents`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from extender.adapters.history.live_cluster import LiveCluster
from extender.adapters.kube.client import Client
from extender.adapters.kube.incidents import read_record
from extender.adapters.kube.watched import read_watched
from extender.commands.incidents import page, view
from extender.commands.incidents.advising import advice_on
from extender.commands.incidents.records import IncidentReport, Unwatched
from extender.errors import ApiError, ExtenderError
from extender.policy.incidents.record import KEPT_FOR, MOST_INCIDENTS, Incident, second_of
from extender.policy.incidents.summary import Selection, summarise
from extender.policy.incidents.watched import Gap, Watched
from extender.policy.words import duration, when
from extender.present.page import render_page, write_page
from extender.present.progress import showing_lists, showing_progress
from extender.present.terminal import print_result
from extender.runtime.inspecting import in_plain_words
from extender.runtime.locating import find_installs
from extender.runtime.logs import configure_logs
from extender.runtime.options import context_option, kubeconfig_option, split_patterns
from extender.runtime.times import parse_time


@click.command()
@click.option(
    "--since", default="7d", show_default=True, metavar="TIME", help="A duration, or a time in UTC."
)
@click.option(
    "--node", "nodes", multiple=True, callback=split_patterns, metavar="NAME", help="Only on this node."
)
@click.option(
    "--namespace",
    "-n",
    "namespaces",
    multiple=True,
    callback=split_patterns,
    metavar="NAME",
    help="Only those that this namespace caused or suffered from, or in which we moved one of its pods.",
)
@click.option(
    "--workload",
    "workloads",
    multiple=True,
    callback=split_patterns,
    metavar="NAMESPACE/KIND/NAME",
    help="Likewise, for a workload.",
)
@click.option("--output", "-o", type=click.Choice(["table", "json"]), default="table", show_default=True)
@click.option(
    "--html", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="Also write a page."
)
@kubeconfig_option
@context_option
def incidents(
    since: str,
    output: str,
    html: Path | None,
    kubeconfig: str | None,
    context: str | None,
    **filters: tuple[str, ...],
) -> None:
    """Show how often services starved, how many of those incidents were relieved, and why not the others.

    It reads the record that `evict` keeps for 30 days. Filters may be repeated, and may have a `*`.

    \b
    Examples:
      pressure-extender incidents
      pressure-extender incidents --since 30d --html incidents.html
      pressure-extender incidents --namespace 'shop-*' -o json
    """
    configure_logs(level="warning")
    client = Client(kubeconfig, context, patient=True)
    try:
        with showing_lists(client):
            stored, backlog = read_record(client)
    except ApiError as error:
        raise ExtenderError(in_plain_words(error)) from error
    now = client.clock.now()
    if (start := max(0.0, parse_time("--since", since, now))) >= now:
        raise click.UsageError(f"--since is {since!r}; allowed: a time in the past")
    selection = Selection(start, **filters)
    with showing_progress() as progress:
        progress("Checking the advice against the cluster")
        found = _report(client, stored, selection, now, backlog.incidents if backlog.at >= start else 0)
    print_result(output, found, view.summary(found, selection))
    if html:
        title = f"CPU incidents of {found.cluster}, {when(found.since)} to {when(found.until)}"
        write_page(html, render_page(title, page.document(found, selection)))


def _report(
    client: Client, stored: Sequence[Incident], selection: Selection, now: float, unstored: int
) -> IncidentReport:
    selected, notes = list(filter(selection.has, stored)), list(_notes(stored, selection, now))
    ranked = summarise(selected, selection)
    worst_first = sorted((*ranked.causes, *ranked.sufferers), key=lambda totals: -totals.starved_seconds)
    workloads = [totals.workload for totals in worst_first if selection.has_workload(totals.workload)]
    # Other nodes' incidents tell what a workload usually needs, too.
    recent = list(filter(Selection(selection.since).has, stored))
    advice = advice_on(list(dict.fromkeys(workloads)), recent, LiveCluster(client, notes.append))
    suggested = {change.workload: change.pod_request for change in advice.changes}
    watched = _watched(client, notes)
    # Once the record is full, what was watched before its oldest incident has been forgotten.
    kept_from = max(now - KEPT_FOR, stored[0].start.timestamp() if len(stored) >= MOST_INCIDENTS else 0.0)
    since = max(selection.since, kept_from)
    return IncidentReport(
        cluster=client.cluster_name,
        since=second_of(selection.since),
        until=second_of(now),
        notes=list(dict.fromkeys(notes)),
        unstored=unstored,
        unwatched=None if watched is None else list(_unwatched(watched, selection.since, since, now)),
        shielded_node_hours=None if watched is None else watched.shielded_hours(selection.since),
        summary=summarise(selected, selection, suggested),
        changes=advice.changes,
        no_changes=advice.no_changes,
        incidents=selected,
    )


def _watched(client: Client, notes: list[str]) -> Watched | None:
    try:
        client.namespace = find_installs(client)[0]
        return read_watched(client)
    except ApiError as error:
        notes.append(f"The times that were watched cannot be read: {in_plain_words(error)}.")
        return None


def _unwatched(watched: Watched, since: float, kept_from: float, now: float) -> Iterator[Unwatched]:
    """A time that the record has forgotten counts as not watched."""
    gaps = list(watched.gaps(kept_from, now))
    if kept_from - since > 60:
        gaps.insert(0, Gap(since, kept_from, partial=False))
    for gap in gaps:
        yield Unwatched(start=second_of(gap.start), end=second_of(gap.end), partial=gap.partial)


def _notes(stored: Sequence[Incident], selection: Selection, now: float) -> Iterator[str]:
    """Says what the report leaves out, so that an empty one does not pass for good news."""
    if chosen := [*selection.nodes, *selection.namespaces, *selection.workloads]:
        yield f"Only those that concern {', '.join(chosen)}."
    if len(stored) >= MOST_INCIDENTS and stored[0].start.timestamp() > selection.since:
        yield f"The record is full, and has nothing before {when(stored[0].start)}."
    elif now - selection.since > KEPT_FOR + 60:
        yield f"The record goes back {duration(KEPT_FOR)} at most."
