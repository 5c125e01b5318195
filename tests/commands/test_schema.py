"""What helps to write a recipe: the JSON Schema, and copies of the shipped ones."""

import json

import jsonschema
import pytest
import yaml

from harness import ROOT


@pytest.fixture
def schema(gp):
    return json.loads(gp.command("schema").stdout)


def test_the_schema_accepts_every_recipe_in_the_repository(schema):
    jsonschema.Draft7Validator.check_schema(schema)
    paths = [path for folder in ("pipelines", "examples", "bench") for path in (ROOT / folder).rglob("*.yaml")]
    assert len(paths) > 30
    for path in paths:
        jsonschema.Draft7Validator(schema).validate(yaml.safe_load(path.read_text()))


def test_the_schema_accepts_stages_with_no_loss(schema):
    inner = [{"assign": {"x": "x"}, "steps": 2, "log": ["x"]}, {"optimizer": "./a.lua", "variables": ["x"], "steps": 2}]
    rounds = {"repeat": 2, "counter": "k", "log": ["k"], "log_every": 2, "stages": inner}
    jsonschema.Draft7Validator(schema).validate({"gradpipe": 1, "stages": [rounds]})


@pytest.mark.parametrize(
    "mistake",
    [
        "gradpipe: 2",
        "output: {a: 1}",
        "graph: {a: {op: tv, volume: v, knd: iso}}",
        "graph: {a: {volume: v}}",
        "variables: {x: {int: 0}}",
        "stages: [{minimise: loss}]",
        "stages: [{repeat: 2, stages: [], count: k}]",
        "outputs: {a: {value: a, flie: a.mrc}}",
        "inputs: {a: {dataset: a}}",
    ],
)
def test_the_schema_refuses_a_mistake(schema, mistake):
    assert not jsonschema.Draft7Validator(schema).is_valid({"gradpipe": 1} | yaml.safe_load(mistake))


def test_the_schema_offers_every_op(gp, schema):
    listed = gp.command("ops").stdout.split("file formats:")[0].splitlines()[1:]
    offered = schema["definitions"]["call"]["properties"]["op"]["anyOf"][0]["enum"]
    assert set(offered) == {line.split()[0] for line in listed} - {
        "at_start",
        "fold",
        "collect",
        "field",
        "len",
        "assume",
        "note",
    }


def test_a_shipped_recipe_can_be_copied_but_replaces_nothing(gp):
    gp.command("recipes", "map_refine", "-o", "mine.yaml")
    assert (gp.folder / "mine.yaml").read_text() == (ROOT / "pipelines" / "map_refine.yaml").read_text()
    assert "resolution (float" in gp.command("recipes", "mine.yaml").stdout
    assert "exists" in gp.command("recipes", "tomo_tv", "-o", "mine.yaml", status=2).stderr
    assert "fit_map" in (gp.folder / "mine.yaml").read_text()
    gp.command("recipes", "tomo_tv", "-o", ".")
    assert (gp.folder / "tomo_tv.yaml").exists()
