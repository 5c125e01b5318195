"""A run's files appear whole or not at all, and nothing of the user's is lost."""

import os

import h5py
import numpy as np

RECIPE = {
    "params": {"name": "first.h5", "length": 3},
    "variables": {"x": {"init": 1, "shape": "[length]"}},
    "stages": [{"name": "shrink", "minimize": "sum(x^2)", "optimizer": "sgd", "options": {"lr": 0.25}, "steps": 3}],
    "outputs": {"x": {"value": "x", "file": "${name}"}},
}


def test_the_result_holds_outputs_history_and_its_version(gp):
    gp.command("run", gp.recipe(RECIPE), "--device", gp.device)
    with h5py.File(gp.folder / "runs" / "recipe" / "result.h5") as result:
        assert result.attrs["format_version"] == 1
        assert np.array_equal(result["outputs/x"], [0.125] * 3)
        assert list(result["history/shrink/step"]) == [0, 1, 2]
        assert list(result["history/shrink/loss"]) == [3, 0.75, 0.1875]


def test_an_earlier_run_is_replaced_only_by_force_and_only_its_own_files(gp):
    directory = gp.run(RECIPE, directory="out").directory
    notes = gp.write("out/notes.txt", "mine")
    assert "--force" in gp.run(RECIPE, directory="out", status=2).stderr
    gp.run(RECIPE, "--force", "--set", "name=second.h5", directory="out")
    assert (directory / "second.h5").exists() and not (directory / "first.h5").exists()
    assert notes.read_text() == "mine"


def test_a_file_of_the_users_is_never_overwritten(gp):
    for name in ["first.h5", "result.h5"]:
        theirs = gp.write(f"with_{name}/{name}", "mine")
        assert "in the way" in gp.run(RECIPE, "--force", directory=theirs.parent, status=2).stderr
        assert theirs.read_text() == "mine"


def test_an_output_stays_inside_the_directory(gp):
    for name in ["../outside.h5", gp.folder / "outside.h5", "result.h5"]:
        assert "inside the run's directory" in gp.run(RECIPE, "--set", f"name={name}", status=2).stderr
    assert not (gp.folder / "outside.h5").exists()


def test_a_failed_write_leaves_the_earlier_run_whole(gp):
    directory = gp.run(RECIPE, directory="out").directory
    before = {name: (directory / name).read_bytes() for name in os.listdir(directory)}
    small_files = ["prlimit", "--fsize=200000"]
    done = gp.run(RECIPE, "--force", "--set", "length=100000", directory="out", prefix=small_files, status=1)
    assert "cannot write" in done.stderr
    assert {name: (directory / name).read_bytes() for name in os.listdir(directory)} == before


def test_a_run_that_fails_leaves_no_result(gp):
    recipe = RECIPE | {
        "graph": {"root": "sqrt(x - 0.9)"},
        "stages": [{"minimize": "sum(root)", "optimizer": "sgd", "options": {"lr": 1}, "steps": 5}],
    }
    done = gp.run(recipe, status=1)
    assert "root" in done.stderr and "step 1" in done.stderr
    assert not (done.directory / "result.h5").exists()
