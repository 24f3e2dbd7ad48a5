"""What the code offers to people and programs, as lines that two versions can be compared by."""

import json
import pkgutil
from importlib import import_module
from typing import get_args
from unittest.mock import Mock

import click
import msgspec
from extender.policy.load.bounds import Basis
from extender.policy.load.publishing import Reason
from extender.policy.placement.board import LoadBoard
from prometheus_client import REGISTRY
from prometheus_client.metrics import MetricWrapperBase

import extender
from extender.cli import main
from extender.commands.evict.metrics import observe_idle
from extender.commands.serve.app import create_app
from extender.policy.cluster.report import PressureStatus
from extender.policy.config import Config
from extender.policy.placement.admission import Verdict
from extender.policy.placement.scope import Exemption
from extender.runtime.config_file import ConfigFile, parse_config
from extender.runtime.load_metrics import LoadMetrics
from extender.runtime.node_metrics import gauge_nodes
from tests.release.samples import samples


def commands(command=main, path="pressure-extender"):
    """What a caller must give is part of the command's line, so that asking for more changes that line."""
    context, lines, required = click.Context(command), [], []
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for each in command.params:
        names = (
            [f"argument {arguments.index(each)}"] if each in arguments else each.opts + each.secondary_opts
        )
        forms = ["as a switch" if getattr(each, "is_flag", False) else f"with {each.nargs} value"]
        forms += getattr(each.type, "choices", ())
        forms += [f"from ${each.envvar}"] if each.envvar else []
        lines += [f"{path} {name} {form}" for name in names for form in forms]
        required += [max(names, key=len)] if each.required else []
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        lines += commands(command.get_command(context, name), f"{path} {name}")
    return [f"{path} requires {sorted(required)}", *lines]


def routes():
    rules = create_app(Mock(), Mock(), Mock()).url_map.iter_rules()
    return [f"{method} {rule.rule}" for rule in rules for method in rule.methods]


def metrics():
    for module in pkgutil.walk_packages(extender.__path__, "extender."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    observe_idle()
    gauge_nodes(LoadBoard(Config()), 0)
    ConfigFile(None)
    load = LoadMetrics()
    for status in samples(PressureStatus):
        load.observed("node", msgspec.convert(status, PressureStatus), get_args(Basis)[0])
    lines = []
    # Only the registry's private side has the labels of a metric that has no series yet.
    for collector in REGISTRY._collector_to_names:
        for family in collector.collect():
            series = [each.labels for each in family.samples]
            names = (
                collector._labelnames if isinstance(collector, MetricWrapperBase) else set().union(*series)
            )
            lines.append(f"{family.name} is a {family.type} by {sorted(names)}")
            lines += [f"{family.name} {name}={each[name]}" for each in series for name in names]
    # These get their series only when they first occur.
    lines += [f"pressure_extender_decisions outcome={each.value}" for each in Exemption]
    lines += [f"pressure_extender_refused_nodes reason={each.reason}" for each in Verdict]
    lines += [f"pressure_extender_pool_samples bounds={each}" for each in get_args(Basis)]
    lines += [f"pressure_extender_reports_published reason={each}" for each in get_args(Reason)]
    return [each for each in lines if each.startswith("pressure_extender_")]


def offers():
    return {each.__name__: each() for each in (commands, routes, metrics)}


def parse_configs(documents):
    return [msgspec.to_builtins(parse_config("sample", json.dumps(each).encode())) for each in documents]
