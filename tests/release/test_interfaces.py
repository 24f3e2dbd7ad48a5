import tomllib

import pytest
import yaml

from extender.sandbox.control_plane import Serving
from tests.release import interfaces
from tests.release.samples import config_samples, leaves
from tests.release.sides import assert_kept
from tests.support.extender import Extender

CRD = "manifests/crd/nodepressure.crd.yaml"


@pytest.mark.parametrize("kind", ["commands", "routes", "metrics"])
def test_what_the_release_offered_is_still_offered(released, today, kind):
    assert_kept(*(each.ask(interfaces.offers)[kind] for each in (released, today)))


def test_the_metrics_port_still_has_its_three_routes(cluster):
    """They are in no table that could be read from the release."""
    serve = Extender(cluster)
    port = Serving(serve.child, serve.metrics_port)
    assert [port.status(path) for path in ("/metrics", "/healthz", "/readyz")] == [200] * 3


def test_the_released_programs_are_still_installed(released, today):
    projects = (tomllib.loads((each.root / "pyproject.toml").read_text()) for each in (released, today))
    assert_kept(*(each["project"]["scripts"] for each in projects))


def test_files_with_every_released_config_key_mean_the_same(released, today):
    documents = released.ask(config_samples)
    given = leaves(documents)  # the default of a key that is left out may change
    old, new = (leaves(each.call(interfaces.parse_configs, documents)) for each in (released, today))
    assert_kept([(path, old[path]) for path in given], new.items())


def test_the_crd_only_gains_optional_fields(released, today):
    old, new = (leaves(yaml.safe_load((each.root / CRD).read_text())["spec"]) for each in (released, today))
    known = {path[:end] for path in old for end in range(len(path) + 1)}

    def may_be_added(path):
        """Anything but a new rule for an old field, such as `required`, `enum` or `maximum`."""
        parent = max((path[:end] for end in range(len(path)) if path[:end] in known), key=len)
        return parent[-1:] in (("properties",), ("additionalPrinterColumns",)) or "shortNames" in path

    old, new = (
        {path: leaf for path, leaf in each.items() if path[-1] != "description"} for each in (old, new)
    )
    assert_kept(old.items(), new.items())
    assert [path for path in new if path not in old and not may_be_added(path)] == []


def test_the_released_manifests_and_examples_are_where_they_were(released, today):
    folders = ("manifests", "examples", "monitoring", "scheduler-config")
    old, new = (
        [path.relative_to(each.root) for folder in folders for path in (each.root / folder).rglob("*")]
        for each in (released, today)
    )
    assert_kept(old, new)
