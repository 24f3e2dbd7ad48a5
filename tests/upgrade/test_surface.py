"""surface.txt lists all that people and programs may rely on. A line leaves it only with an upgrade step."""

import json
import pkgutil
from importlib import import_module
from pathlib import Path
from unittest.mock import Mock

import click
import pytest
from msgspec import inspect
from prometheus_client import REGISTRY, CollectorRegistry
from prometheus_client.metrics import MetricWrapperBase

import extender.commands
from extender.cli import main
from extender.commands.assess.records import Assessment
from extender.commands.doctor.command import DoctorReport
from extender.commands.explain.subjects import NodeExplained, PodExplained, PodGone
from extender.commands.explain.workload import WorkloadExplained
from extender.commands.incidents.records import IncidentReport
from extender.commands.serve.app import create_app
from extender.commands.top.view import TopNodes, TopWorkloads
from extender.policy.config import Config
from extender.policy.config.document import keys
from extender.policy.config.groups import OVERRIDABLE, NodeGroup
from extender.runtime.load_metrics import LoadMetrics
from tests.support.values import a_report

ROOT = Path(__file__).parents[2]
PRINTED_AS_JSON = {
    "assess": Assessment,
    "doctor": DoctorReport,
    "explain node": NodeExplained,
    "explain pod": PodExplained,
    "explain pod (gone)": PodGone,
    "explain workload": WorkloadExplained,
    "incidents": IncidentReport,
    "top": TopNodes,
    "top workloads": TopWorkloads,
}


def commands(command=main, path="pressure-extender"):
    for parameter in command.params:
        if isinstance(parameter, click.Argument):
            yield path, parameter.name.upper()
            continue
        yield from ((path, flag) for flag in parameter.opts + parameter.secondary_opts)
        for choice in getattr(parameter.type, "choices", ()):
            yield f"{path} {max(parameter.opts, key=len)}", choice
    context = click.Context(command)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield path, name
        yield from commands(command.get_command(context, name), f"{path} {name}")


def config_keys():
    for key in keys(Config()):
        section, _, name = key.path.rpartition(".")
        yield f".{section}", name
    yield from ((".nodeGroups[]", key.path) for key in keys(NodeGroup()) if "." not in key.path)
    for section, names in OVERRIDABLE.items():
        yield from ((f".nodeGroups[].{section}", name) for name in names)


def chart_values():
    def below(schema, path):
        yield from ((f"{path} is", str(choice)) for choice in schema.get("enum", ()))
        for name, value in schema.get("properties", {}).items():
            yield path or ".", name
            if name != "config":
                yield from below(value, f"{path}.{name}")

    return below(json.loads((ROOT / "charts/pressure-extender/values.schema.json").read_text()), "")


def routes():
    for rule in create_app(Mock(), Mock(), Mock()).url_map.iter_rules():
        yield from ((method, rule.rule) for method in rule.methods - {"HEAD", "OPTIONS"})


def json_fields():
    def below(kind, command, path):
        match kind:
            case inspect.StructType() | inspect.DataclassType():
                for field in kind.fields:
                    yield f"{command} {path or '.'}", field.encode_name
                    yield from below(field.type, command, f"{path}.{field.encode_name}")
            case inspect.UnionType():
                for member in kind.types:
                    yield from below(member, command, path)
            case inspect.CollectionType():
                yield from below(kind.item_type, command, f"{path}[]")
            case inspect.DictType():
                yield from below(kind.value_type, command, f"{path}[]")

    for command, record in PRINTED_AS_JSON.items():
        yield from below(inspect.type_info(record), command, "")


def metrics():
    for module in pkgutil.walk_packages(extender.commands.__path__, "extender.commands."):
        import_module(module.name)
    of_producers = CollectorRegistry()
    LoadMetrics(of_producers).observed("node", a_report("node", 1, memory=50).status, "static")
    # Only the private side of a registry has the labels of a metric that has no series yet.
    for collector in (*REGISTRY._collector_to_names, *of_producers._collector_to_names):
        for family in collector.collect():
            if isinstance(collector, MetricWrapperBase):
                labels = collector._labelnames
            else:
                labels = {label for sample in family.samples for label in sample.labels}
            if family.name.startswith("pressure_extender"):
                yield family.type, family.name + (f"{{{','.join(sorted(labels))}}}" if labels else "")


def paths():
    """Of Kustomize's folders and the CRDs, and of the files that users copy."""
    found = [file.parent for file in ROOT.glob("manifests/**/kustomization.yaml")]
    found += [*ROOT.glob("manifests/*/config.yaml"), *ROOT.glob("manifests/crd/*.crd.yaml")]
    for folder in ("examples", "monitoring", "scheduler-config"):
        found += [path for path in (ROOT / folder).rglob("*") if path.is_file()]
    return [(f"{path.parent.relative_to(ROOT)}/", path.name) for path in found]


KINDS = (commands, config_keys, chart_values, routes, json_fields, metrics, paths)


def listed(section):
    """Under `[section]`, each line is `place: name name ...`."""
    text = Path(__file__).with_name("surface.txt").read_text()
    lines = text.partition(f"[{section}]\n")[2].partition("\n\n")[0].splitlines()
    return {(place, name) for place, names in (line.split(": ") for line in lines) for name in names.split()}


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_on_the_list_is_lost(kind):
    assert sorted(listed(kind.__name__) - set(kind())) == []


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_new_is_on_the_list(kind):
    assert sorted(set(kind()) - listed(kind.__name__)) == [], "add these to surface.txt"
