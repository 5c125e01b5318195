"""A result says how it was made, and that is enough to make it again."""

import shutil

import h5py
import numpy as np
import pytest
import xxhash

RECIPE = """gradpipe: 1
include: parts/base.yaml
params:
  name: {type: string, env: SAMPLE}
  rate: 0.1
  scale: {default: 1, each: true}
variables:
  x: {init: "normal(size=[5])"}
stages:
  - minimize: sum((x - scale * target)^2)
    optimizer: ./mine.lua
    options: {lr: rate}
    steps: 4
outputs:
  x: x
  named: name == '1_2344_5678'
"""
SCRIPT = """local halve = require("helper")
return {defaults = {lr = 1}, step = function(problem)
  problem:evaluate()
  for _, v in ipairs(problem.variables) do v.value:set(v.value - halve(v.options.lr) * v.grad) end
end}
"""


def first_run(gp, *flags):
    """Makes a run from five files of text, which are then deleted."""
    gp.write("project/parts/base.yaml", "gradpipe: 1\ninputs:\n  target: {file: ../../data.h5, dataset: target}\n")
    gp.write("project/mine.lua", SCRIPT)
    gp.write("project/helper.lua", "return function(x) return x / 2 end\n")
    gp.write("project/params.yaml", "rate: 1e-3\n")
    gp.write("project/main.yaml", RECIPE)
    gp.save(target=np.arange(5.0))
    flags = ("--params", "project/params.yaml", "--seed", 7, "--precision", "float64", *flags)
    done = gp.run("project/main.yaml", *flags, directory="first", env={"SAMPLE": "1_2344_5678"})
    for path in [*gp.folder.glob("project/**/*.yaml"), *gp.folder.glob("project/*.lua")]:
        path.unlink()
    return done


def test_what_is_recorded(gp):
    done = first_run(gp)
    made = done.read("provenance")
    assert made["params"] == {"name": b"1_2344_5678", "rate": b"1e-3", "scale": b"1"}
    assert made["settings"] == {"precision": b"float64", "seed": b"7", "unordered": b"false"}
    assert {"version", "commit", "libraries", "device"} <= set(made["platform"])
    assert {RECIPE.encode(), SCRIPT.encode()} <= set(made["sources"]["text"]) and len(made["sources"]["path"]) == 5
    data = (gp.folder / "data.h5").read_bytes()
    assert list(made["inputs"]["bytes"]) == [len(data)]
    assert made["inputs"]["hash"][0].decode() == "xxh128:" + xxhash.xxh128_hexdigest(data)
    assert made["output_hashes"]["x"].decode() == "xxh128:" + xxhash.xxh128_hexdigest(done.outputs["x"].tobytes())


@pytest.mark.gpu
def test_a_rerun_needs_only_the_result_and_the_data(gp):
    first_run(gp)
    shutil.rmtree(gp.folder / "project")
    done = gp.command("rerun", "first", "-o", "second")
    assert "identical" in done.stderr and "warning" not in done.stderr and "named: true" in done.stdout
    elsewhere = ["env", "--chdir", gp.folder / "second"]
    assert "identical" in gp.command("rerun", ".", "-o", "../third", prefix=elsewhere).stderr
    assert "identical" in gp.command("rerun", "third", "-o", "fourth").stderr


def test_a_rerun_says_what_differs(gp):
    first_run(gp)
    gp.save(target=np.array([0, 1, 2, 3, 5.0]))
    done = gp.command("rerun", "first", "-o", "second", status=1)
    assert "data.h5' has changed" in done.stderr and "'x' differs in 1 of its numbers" in done.stderr
    done = gp.command("rerun", "first", "-o", "third", "--set", "rate=0.5", status=1)
    assert "param 'rate' was 1e-3, and is 0.5" in done.stderr


def test_an_edited_result_is_noticed(gp):
    first_run(gp)
    with h5py.File(gp.folder / "first" / "result.h5", "r+") as result:
        result["outputs/x"][0] += 1
    assert "by up to 1" in gp.command("rerun", "first", "-o", "second", status=1).stderr


def test_one_of_several_runs(gp):
    first_run(gp, "--set", "scale=2,3")
    assert "identical" in gp.command("rerun", "first/scale=3", "-o", "second").stderr
    assert (gp.folder / "second" / "result.h5").exists()


def test_data_that_has_moved(gp):
    gp.save(x=[1.0])
    recipe = {"params": {"data": {"type": "path"}}, "inputs": {"x": {"file": "${data}"}}, "outputs": {"x": "x"}}
    gp.run(recipe, "--set", "data=data.h5", directory="first")
    (gp.folder / "data.h5").rename(gp.folder / "moved.h5")
    assert "data.h5" in gp.command("rerun", "first", "-o", "second", status=2).stderr
    done = gp.command("rerun", "first", "-o", "second", "--set", "data=moved.h5")
    assert "identical" in done.stderr and "the input" not in done.stderr


def test_what_cannot_be_rerun(gp):
    first_run(gp)
    for words, cause in [
        ("first", "DIR -o DIR2"),
        ("first -o first --force", "would replace it"),
        ("absent -o second", "No such file"),
        ("data.h5 -o second", "not a result"),
    ]:
        assert cause in gp.command("rerun", *words.split(), status=2).stderr
