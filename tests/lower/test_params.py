"""Params: their types, where their values come from, and `each`."""

import h5py
import numpy as np
import pytest

TYPED = """gradpipe: 1
params:
  count: 3
  rate: 1e-3
  flag: false
  word: abc
  sizes: [2, 3]
  rows: {type: slice, default: 1:3}
  kind: {default: iso, choices: [iso, l1]}
  level: {default: 2, choices: [1, 2, 4]}
  share: {default: 0.5, min: 0, max: 1}
  centre: {type: float, default: null}
outputs:
  count: count
  rate: rate
  flag: flag
  is_abc: word == 'abc'
  grid: zeros(sizes)
  picked: arange(6)[rows]
  is_iso: kind == 'iso'
  level: level
  share: share
  centre: -1 if centre == null else centre
"""


def sets(*assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


def test_defaults_are_typed_by_their_look(gp):
    out = gp.run(TYPED).outputs
    assert (out["count"], out["count"].dtype) == (3, np.int64)
    assert (out["rate"], out["rate"].dtype) == (np.float32(1e-3), np.float32)
    assert (out["flag"], out["flag"].dtype) == (False, bool)
    assert out["is_abc"] and out["is_iso"] and out["centre"] == -1
    assert out["grid"].shape == (2, 3) and list(out["picked"]) == [1, 2]


@pytest.mark.parametrize(
    ("assignment", "output", "want"),
    [
        ("count=007", "count", 7),
        ("count=1e3", "count", 1000),
        ("count=-4", "count", -4),
        ("rate=2", "rate", 2.0),
        ("rate=.inf", "rate", np.inf),
        ("flag=1", "flag", True),
        ("flag=yes", "flag", True),
        ("flag=no", "flag", False),
        ("word=a=b", "is_abc", False),
        ("sizes=4,1", "grid", np.zeros((4, 1))),
        ("sizes=[5]", "grid", np.zeros(5)),
        ("rows=::2", "picked", [0, 2, 4]),
        ("rows=-2:", "picked", [4, 5]),
        ("rows=::-3", "picked", [5, 2]),
        ("rows=3", "picked", [3]),
        ("rows=-1", "picked", [5]),
        ("kind=l1", "is_iso", False),
        ("level=04", "level", 4),
        ("share=1", "share", 1.0),
        ("centre=2.5", "centre", 2.5),
        ("centre=null", "centre", -1),
    ],
)
def test_set(gp, assignment, output, want):
    np.testing.assert_array_equal(gp.run(TYPED, "--set", assignment).outputs[output], want)


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("count=1.5", "must be a whole number"),
        ("count=", "must be a whole number"),
        ("count=null", "must be a whole number"),
        ("rate=1,5", "must be a number"),
        ("rate=nan", "must be a number"),
        ("flag=2", "must be true or false"),
        ("rows=a:b", "must be a slice"),
        ("rows=1:2:3:4", "must be a slice"),
        ("rows=1 0:50", "must be a slice"),
        ("kind=isoo", "did you mean 'iso'"),
        ("level=3", "1, 2, 4"),
        ("share=1.1", "at most 1"),
        ("share=-1", "at least 0"),
        ("cuont=1", "did you mean 'count'"),
        ("count", "name=value"),
    ],
)
def test_bad_values(gp, assignment, cause):
    done = gp.run(TYPED, "--set", assignment, status=2)
    assert cause in done.stderr and done.stderr.count("error:") == 1
    assert not done.directory.exists()


@pytest.mark.parametrize("text", ["1_2344_5678", "007", "no", "1e-3", "10:50", "${name}", "a, b", "\u00e9"])
def test_texts_survive_every_route(gp, text):
    with h5py.File(gp.folder / "data.h5", "w") as file:
        file[f"scan_{text}"] = 5.0
    template = """gradpipe: 1
params:
  name:
    type: string
    env: SAMPLE
    default: %s
inputs:
  x: {file: data.h5, dataset: "scan_${name}"}
outputs: {x: x}
"""
    gp.write("params.yaml", f"name: {text}\n")
    for default, flags, env in [
        (text, [], {}),
        ("other", ["--set", f"name={text}"], {}),
        ("other", ["--params", "params.yaml"], {}),
        ("other", [], {"SAMPLE": text}),
    ]:
        done = gp.run(template % default, *flags, env=env)
        assert done.outputs["x"] == 5 and done.read("provenance")["params"]["name"].decode() == text


def test_set_beats_file_beats_environment_beats_default(gp):
    params = {name: {"default": 0, "env": "LEVEL"} for name in "abc"} | {"d": 0}
    gp.write("params.yaml", "a: 2\nb: 2\n")
    flags = [*sets("a=9", "a=3"), "--params", "params.yaml"]
    done = gp.run({"params": params, "outputs": {"all": "[a, b, c, d]"}}, *flags, env={"LEVEL": "1"})
    assert list(done.outputs["all"]) == [3, 2, 1, 0]


def test_mistakes_in_a_params_file_or_the_environment_say_where(gp):
    gp.write("params.yaml", "count: 1\nrtae: 2\n")
    assert "params.yaml:2:1: error:" in gp.run(TYPED, "--params", "params.yaml", status=2).stderr
    recipe = {"params": {"n": {"type": "int", "env": "COUNT"}}, "outputs": {"n": "n"}}
    assert "$COUNT" in gp.run(recipe, env={"COUNT": "many"}, status=2).stderr
    assert "--set n=" in gp.run(recipe, status=2).stderr


@pytest.mark.parametrize(
    ("param", "cause"),
    [
        ({"type": "itn"}, "did you mean 'int'"),
        ({"default": 5, "max": 4}, "at most 4"),
        ({"default": "c", "choices": ["a", "b"]}, "cannot be 'c'"),
        ({"default": 1, "min": "low"}, "must be a number"),
        ({"default": "a", "min": 1}, "only a number"),
        ({"default": 1, "each": "maybe"}, "true or false"),
        ({"default": 1, "choices": [[1], {"a": 2}]}, "plain values"),
    ],
)
def test_bad_declarations(gp, param, cause):
    assert cause in gp.check({"params": {"p": param}}, status=2).stderr


def test_paths_start_from_whoever_names_them(gp):
    gp.write("project/parts/base.yaml", "gradpipe: 1\ninputs:\n  inner: {file: data.h5, dataset: x}\n")
    gp.write("settings/params.yaml", "data: data.h5\n")
    recipe = gp.write(
        "project/main.yaml",
        """gradpipe: 1
include: parts/base.yaml
params:
  data: {type: path, default: data.h5}
  stem: data
inputs:
  chosen: {file: "${data}", dataset: x}
  beside: {file: "${stem}.h5", dataset: x}
outputs:
  all: "[inner, chosen, beside]"
""",
    )
    for value, folder in enumerate([".", "project", "project/parts", "settings"]):
        gp.save(f"{folder}/data.h5", x=value)
    assert list(gp.run(recipe).outputs["all"]) == [2, 1, 1]
    assert list(gp.run(recipe, "--set", "data=data.h5").outputs["all"]) == [2, 0, 1]
    assert list(gp.run(recipe, "--set", "stem=data").outputs["all"]) == [2, 1, 0]
    assert list(gp.run(recipe, "--params", "settings/params.yaml").outputs["all"]) == [2, 3, 1]


def result_in(directory):
    with h5py.File(directory / "result.h5") as file:
        return {name: item[()] for name, item in file["outputs"].items()}


@pytest.mark.gpu
def test_each_runs_every_combination_from_a_fresh_start(gp):
    recipe = {
        "params": {"gain": {"default": [1, 2], "each": True}, "size": {"type": "int", "each": True}},
        "inputs": gp.save(base=np.arange(5000.0)),
        "variables": {"x": {"init": "base[:size] + 1"}},
        "stages": [{"assign": {"x": "x * gain"}}],
        "outputs": {"x": "x", "total": "sum(x)"},
    }
    done = gp.run(recipe, *sets("size=2,3", "size=4000"))
    assert len(list(done.directory.iterdir())) == 6
    for gain in (1, 2):
        for size in (2, 3, 4000):
            want = (np.arange(size) + 1) * gain
            np.testing.assert_array_equal(result_in(done.directory / f"gain={gain},size={size}")["x"], want)
    assert "gain=2,size=3/total: 12\n" in done.stdout
    assert (gp.run(recipe, *sets("size=2", "gain=3")).outputs["x"] == [3, 6]).all()


def test_each_computes_a_shared_constant_once(gp):
    flats = np.full((1, 40, 40), 2.0)
    flats[0, 0, :3] = 0
    recipe = {
        "params": {"gain": {"default": [1, 2, 3], "each": True}},
        "inputs": gp.save(raw=np.ones((4, 40, 40)), flats=flats, darks=0 * flats),
        "outputs": {"peak": "max(flat_field(raw, flats, darks) * gain)"},
    }
    done = gp.run(recipe)
    peaks = [result_in(done.directory / f"gain={gain}")["peak"] for gain in (1, 2, 3)]
    np.testing.assert_allclose(peaks, np.log(2) * np.arange(1, 4), rtol=1e-6)
    assert done.stderr.count("flat_field") <= 2  # its one warning, and the line that this quotes


def test_each_keeps_files_of_one_name_apart_and_a_missing_one_costs_only_itself(gp):
    for value, folder in enumerate(["monday", "tuesday"]):
        (gp.folder / folder).mkdir()
        gp.save(f"{folder}/scan.h5", x=value)
    recipe = {
        "params": {"scan": {"type": "path", "each": True}},
        "inputs": {"x": {"file": "${scan}", "dataset": "x"}},
        "outputs": {"x": "x"},
    }
    done = gp.run(recipe, *sets("scan=monday/scan.h5", "scan=tuesday/scan.h5"))
    assert [result_in(path)["x"] for path in sorted(done.directory.iterdir())] == [0, 1]
    failed = gp.run(recipe, *sets("scan=monday/scan.h5", "scan=friday/scan.h5"), status=2)
    assert "friday" in failed.stderr and [result_in(path)["x"] for path in failed.directory.iterdir()] == [0]


def test_several_paths_make_a_list_of_inputs(gp):
    for value, name in enumerate(["a.h5", "b c.h5"]):
        gp.save(name, x=[value, 7, 7])
    recipe = {
        "params": {"scans": {"type": "paths"}},
        "inputs": {"x": {"file": "${scans}", "dataset": "x"}},
        "outputs": {"lengths": "[len(x), len(x[0])]", "last": "x[-1][0]"},
    }
    one, both = (gp.run(recipe, *sets(f"scans={names}")).outputs for names in ["a.h5", "a.h5,b c.h5"])
    assert (one["lengths"].tolist(), one["last"]) == ([1, 3], 0)
    assert (both["lengths"].tolist(), both["last"]) == ([2, 3], 1)
