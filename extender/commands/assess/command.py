"""`pressure-extender assess`."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import click
from msgspec.structs import replace

from extender.adapters.history.discovery import discover
from extender.adapters.history.live_cluster import LiveCluster, nodes_today
from extender.adapters.history.ranges import Ranges
from extender.adapters.history.store import PrometheusHistory
from extender.adapters.kube.client import Client
from extender.adapters.sources.prometheus_api import PrometheusApi
from extender.commands.assess.analysis import Question, analyse
from extender.commands.assess.reads import Sources
from extender.commands.assess.records import Analysis
from extender.commands.assess.sample import ModelHistory, sample_model
from extender.commands.assess.times import period
from extender.commands.assess.view import summary
from extender.errors import ApiError, ExtenderError
from extender.policy.config.collect import url_problem
from extender.policy.model.node import Node
from extender.policy.words import sentence
from extender.present.page import write_page
from extender.present.progress import Progress, showing_progress
from extender.present.terminal import print_result
from extender.runtime.config_file import read_config
from extender.runtime.inspecting import in_plain_words
from extender.runtime.options import config_option, context_option, kubeconfig_option, split_patterns

# Just beyond Prometheus's own limit, whose error lets a query be split.
_LEAST_TIMEOUT = 130.0
_RETRIES = 5  # over 15 s


class _Where(NamedTuple):
    prometheus_url: str | None
    no_cluster: bool
    kubeconfig: str | None
    context: str | None


@click.command()
@click.option(
    "--prometheus-url", metavar="URL", help="Default: collect.prometheus.url, or found in the cluster."
)
@click.option("--no-cluster", is_flag=True, help="Use Prometheus alone, with no kubeconfig.")
@click.option(
    "--sample", is_flag=True, help="Assess a generated week. It needs no Prometheus and no cluster."
)
@click.option("--since", default="7d", show_default=True, metavar="TIME", help="The start of the period.")
@click.option("--until", metavar="TIME", help="The end of the period. Default: now.")
@click.option("--split", metavar="TIME", help="Compare the contention before and after this time.")
@click.option(
    "--namespace",
    "-n",
    "namespaces",
    multiple=True,
    callback=split_patterns,
    metavar="NAME",
    help="Name only this namespace's causes, sufferers and changes. It may be repeated, and have a `*`.",
)
@click.option("--output", "-o", type=click.Choice(["table", "json"]), default="table", show_default=True)
@click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    metavar="FILE",
    help="Also write a report with charts, as one page that works offline.",
)
@config_option
@kubeconfig_option
@context_option
def assess(sample: bool, output: str, html: Path | None, config: Path | None, **flags: Any) -> None:
    """Find past CPU contention in Prometheus, and who caused it.

    It only reads, and needs nothing installed in the cluster. A TIME is a duration back from the end of the
    period, such as 36h or 7d, or a time such as 2026-05-01T14:00Z.

    \b
    Examples:
      pressure-extender assess --sample --html report.html
      pressure-extender assess
      pressure-extender assess --no-cluster --prometheus-url http://localhost:9090 -o json
      pressure-extender assess --since 10d --split 3d
      pressure-extender assess --namespace 'shop-*' --html shop.html
    """
    where = _Where(**{name: flags.pop(name) for name in _Where._fields})
    _check(where, sample)
    namespaces = flags.pop("namespaces", ())
    question = Question(*period(**flags, now=time.time()), read_config(config), namespaces)
    save_page = _page_writer(html) if html else None
    with ExitStack() as stack:
        progress = stack.enter_context(showing_progress())
        if sample:
            sources = Sources("a generated sample", ModelHistory(sample_model(question.end)), None, [])
        else:
            sources = _connect(where, question, progress, stack)
        analysis = analyse(question, sources, progress)
    print_result(output, analysis.assessment, summary(analysis.assessment))
    if save_page:
        save_page(analysis)


def _check(where: _Where, sample: bool) -> None:
    if where.prometheus_url is not None and (problem := url_problem(where.prometheus_url)):
        raise click.UsageError(f"--prometheus-url {problem}")
    if sample and where.prometheus_url:
        raise click.UsageError("--sample reads no Prometheus; leave out either it or --prometheus-url")


def _connect(where: _Where, question: Question, progress: Progress, stack: ExitStack) -> Sources:
    collect, notes = question.config.collect, list[str]()
    collect = replace(collect, timeout=max(collect.timeout, _LEAST_TIMEOUT))
    url = where.prometheus_url or collect.prometheus.url

    def complain(text: str) -> None:
        notes.append(sentence(text))

    client, nodes = (None, []) if where.no_cluster else _cluster(where, bool(url))
    if url:
        api, name = PrometheusApi(url, collect, complain), url
    elif client:
        progress("Looking for Prometheus")
        api, service = discover(client, collect, question.end, complain)
        name = f"the Service {service}"
    else:
        raise click.UsageError("--no-cluster needs --prometheus-url, or collect.prometheus.url in --config")
    api.retries = _RETRIES
    stack.callback(api.close)
    history = PrometheusHistory(Ranges(api, collect.prometheus), nodes, progress, notes.append)
    if client is None:
        return Sources(name, history, None, notes)
    return Sources(name, history, LiveCluster(client, notes.append), notes, client.cluster_name)


def _cluster(where: _Where, has_url: bool) -> tuple[Client, list[Node]]:
    try:
        client = Client(where.kubeconfig, where.context, patient=True)
        return client, nodes_today(client)
    except ExtenderError as error:
        cause = in_plain_words(error) if isinstance(error, ApiError) else error
        way = "add --no-cluster" if has_url else "give --no-cluster and --prometheus-url"
        raise ExtenderError(f"{cause}; to use Prometheus alone, {way}") from error


def _page_writer(path: Path) -> Callable[[Analysis], None]:
    """What can be wrong is found before the long wait for Prometheus."""
    try:
        from extender.commands.assess.page import render
    except ImportError as error:
        raise ExtenderError(
            f"--html needs matplotlib, which the container image leaves out ({error}); "
            "run this from a pip install of pressure-extender, or use -o json"
        ) from error
    if not os.path.isdir(path.parent):  # noqa: PTH112, as Path.is_dir raises for too long a name
        raise ExtenderError(f"cannot write {path}: there is no folder {path.parent}")

    return lambda analysis: write_page(path, render(analysis))
