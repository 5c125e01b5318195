"""A run's files appear whole or not at all, and nothing of the user's is lost."""

import h5py
import numpy as np
import pytest

from harness import listing, reading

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
    before = {name: (directory / name).read_bytes() for name in listing(directory)}
    small_files = ["prlimit", "--fsize=200000"]
    done = gp.run(RECIPE, "--force", "--set", "length=100000", directory="out", prefix=small_files, status=1)
    assert "cannot write" in done.stderr
    assert {name: (directory / name).read_bytes() for name in before} == before
    assert listing(directory) == sorted([*before, "report-failed.html"])
    gp.run(RECIPE, "--force", directory="out")
    assert listing(directory) == list(before)


def test_a_run_that_fails_leaves_no_result(gp):
    recipe = RECIPE | {
        "graph": {"root": "sqrt(x - 0.9)"},
        "stages": [{"minimize": "sum(root)", "optimizer": "sgd", "options": {"lr": 1}, "steps": 5}],
    }
    done = gp.run(recipe, status=1)
    assert "root" in done.stderr and "step 1" in done.stderr
    assert not (done.directory / "result.h5").exists()


@pytest.mark.parametrize("name", ["first.h5", "result.h5", "report.html"])
def test_force_never_replaces_what_the_user_has_changed(gp, name):
    path = gp.run(RECIPE, directory="out").directory / name
    path.write_bytes(edited := path.read_bytes() + b"mine")
    assert f"{name}' has been changed" in gp.run(RECIPE, "--force", directory="out", status=2).stderr
    assert "already finished" in gp.run(RECIPE, "--resume", directory="out").stderr
    assert path.read_bytes() == edited


def test_force_leaves_what_the_user_has_changed_and_clears_what_was_only_touched(gp):
    directory = gp.run(RECIPE, directory="out").directory
    gp.write("out/first.h5", "mine")
    assert "kept" in gp.run(RECIPE, "--force", "--set=name=second.h5", directory="out").stderr
    (directory / "second.h5").touch()
    gp.run(RECIPE, "--force", "--set=name=third.h5", directory="out")
    assert listing(directory) == ["first.h5", "report.html", "result.h5", "third.h5"]


def test_force_spares_what_the_run_reads(gp):
    directory = gp.run(RECIPE, directory="out").directory
    again = reading("out/first.h5", {"value": "2 * f.x", "file": "first.h5"})
    assert "is an input" in gp.run(again, "--force", directory="out", status=2).stderr
    assert "is an input" in gp.run(reading("out/result.h5", "f.outputs.x"), "--force", directory="out", status=2).stderr
    assert gp.run(reading("out/first.h5", "sum(f.x)"), "--force", directory="out").outputs["y"] == 0.375
    assert (directory / "first.h5").exists()


@pytest.mark.parametrize(("removed", "flags"), [("result.h5", ["--set=length=5"]), ("first.h5", [])])
def test_resume_makes_again_what_a_workflow_manager_has_removed(gp, removed, flags):
    directory = gp.run(RECIPE, directory="out").directory
    (directory / removed).unlink()
    assert "--force" in gp.run(RECIPE, *flags, directory="out", status=2).stderr
    done = gp.run(RECIPE, "--resume", *flags, directory="out")
    with h5py.File(directory / "first.h5") as file:
        assert np.array_equal(file["x"], done.outputs["x"]) and len(file["x"]) == (5 if flags else 3)


def test_nothing_is_written_through_a_link_that_leads_out(gp):
    theirs = gp.write("elsewhere/theirs", "mine")
    gp.write("out/inner/notes", "")
    for name, target in ("maps", theirs.parent), (".first.h5.partial", theirs), ("near", "inner"):
        (gp.folder / "out" / name).symlink_to(target)
    assert "leads out" in gp.run(RECIPE, "--set=name=maps/deep/a.h5", directory="out", status=2).stderr
    gp.run(RECIPE, directory="out")
    gp.run(RECIPE, "--force", "--set=name=near/a.h5", directory="out")
    assert listing(theirs.parent) == ["theirs"] and theirs.read_text() == "mine"


def test_outputs_that_cannot_be_written_lose_no_stage(gp):
    recipe = RECIPE | {"outputs": {"y": "x[0] + normal(size=[100000])"}}
    failed = gp.run(recipe, directory="out", prefix=["prlimit", "--fsize=200000"], status=1)
    with h5py.File(failed.directory / "checkpoint.h5") as checkpoint:
        assert checkpoint["variables/x"][0] == 0.125
    assert np.array_equal(gp.run(recipe, "--resume", directory="out").outputs["y"], gp.run(recipe).outputs["y"])
