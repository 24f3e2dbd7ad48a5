"""Values that a release's chart took are taken by today's, and still reach the objects."""

import json
import re

import pytest
import yaml

from tests.release.samples import config_samples, key_path, leaves
from tests.release.sides import assert_kept
from tests.support.helm import template

CHART = "charts/pressure-extender"
_MARK = re.compile(r"mark-[\w.-]+-end")
# Where the schema has a pattern, or leaves the shape to Kubernetes and a template looks inside.
_BY_HAND = {"digest": f"sha256:{'0' * 64}", "maxUnavailable": "50%"}


@pytest.fixture(scope="module")
def charted(releases):
    """The first release had no chart."""
    found = [each for each in releases if (each.root / CHART).exists()]
    assert found
    return found


def schema_of(code):
    return json.loads((code.root / CHART / "values.schema.json").read_text())


def parts(schema, path=()):
    """The rules of each value, by its path."""
    found = {key_path(path): schema}
    for key, part in schema.get("properties", {}).items():
        found |= parts(part, (*path, key))
    for key, keyword in ((0, "items"), ("*", "additionalProperties")):
        if isinstance(schema.get(keyword), dict):
            found |= parts(schema[keyword], (*path, key))
    return found


def narrowed(old, new):
    """The keywords by which `new` may refuse what `old` took."""

    def is_as_wide(keyword, before, after):
        match keyword:
            case "type" | "enum":
                return set(listed(before)) <= set(listed(after))
            case "minimum" | "exclusiveMinimum":
                return after <= before
            case "maximum" | "exclusiveMaximum":
                return after >= before
        return after == before

    # A new required key may have a default, which only rendering shows.
    rules = new.keys() - {"description", "properties", "items", "required", "additionalProperties"}
    found = [each for each in rules if each not in old or not is_as_wide(each, old[each], new[each])]
    if new.get("additionalProperties", True) is not True and "additionalProperties" not in old:
        found.append("additionalProperties")
    return found


def listed(value):
    return value if isinstance(value, list) else [value]


def sample(schema, turn, path=()):
    """Every value is set. Each text names its path, so that it can be found in the objects."""
    mark = f"mark-{'.'.join(path)}-end"
    if "enum" in schema:
        return schema["enum"][turn % len(schema["enum"])]
    if "properties" in schema:
        keys = schema["properties"].keys() - {"config"}
        return {key: sample(schema["properties"][key], turn, (*path, key)) for key in keys}
    plain = {
        "object": {"name": mark},
        "array": [{"name": mark}],
        "string": mark,
        "integer": 3,
        "boolean": turn != 1,
    }
    return _BY_HAND.get(path[-1], plain[listed(schema["type"])[0]])


def value_samples(release):
    schema, configs = schema_of(release), release.ask(config_samples)
    choices = max(len(each.get("enum", ())) for each in parts(schema).values())
    for turn in range(max(choices, len(configs))):
        values = sample(schema, turn)
        yield values | {"config": configs[turn % len(configs)] | {"mode": values["mode"]}}


def rendered(code, values):
    done = template(chart=code.root / CHART, **values)
    assert done.returncode == 0, f"in {code.root}: {done.stderr}"
    return done.stdout


def test_the_schema_takes_all_that_it_took(charted, today):
    new = parts(schema_of(today))
    for release in charted:
        old = parts(schema_of(release))
        assert_kept(old, new)
        assert {path: rules for path in old if (rules := narrowed(old[path], new[path]))} == {}


@pytest.mark.parametrize(
    ("old", "new", "rules"),
    [
        ({"enum": ["a", "b"]}, {"enum": ["a"]}, ["enum"]),
        ({"type": ["object", "null"]}, {"type": "object"}, ["type"]),
        ({"minimum": 0}, {"minimum": 1}, ["minimum"]),
        ({"maximum": 2}, {"maximum": 1}, ["maximum"]),
        ({}, {"pattern": "a"}, ["pattern"]),
        ({}, {"additionalProperties": False}, ["additionalProperties"]),
        ({"enum": ["a"], "minimum": 1, "pattern": "a"}, {"enum": ["a", "b"], "minimum": 0}, []),
    ],
)
def test_the_check_tells_a_narrower_rule_from_a_wider(old, new, rules):
    assert narrowed(old, new) == rules


def test_a_copy_of_the_released_values_file_still_renders(charted, today):
    for release in charted:
        values = yaml.safe_load((release.root / CHART / "values.yaml").read_text())
        assert "kind: DaemonSet" in rendered(today, values)


def test_every_released_value_still_renders_and_reaches_the_objects(charted, today):
    for release in charted:
        given = set()
        for values in value_samples(release):
            assert_kept(*(_MARK.findall(rendered(each, values)) for each in (release, today)))
            given |= {key_path(path[:end]) for path in leaves(values) for end in range(len(path) + 1)}
        # A group takes the keys of the sections above it, of which the samples set a few.
        named = (
            each for each in parts(schema_of(release)) if not re.search(r"\*|nodeGroups\.\[]\.\w+\.", each)
        )
        assert_kept(list(named), given)
