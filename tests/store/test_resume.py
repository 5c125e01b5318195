"""A run that is stopped and resumed gives the bits of an undisturbed one."""

import itertools
import os
import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest

from harness import finish, listing
from runs import (
    SEARCH,
    STOPPED,
    assert_same,
    contents,
    in_pieces,
    long_output,
    minibatches,
    stored_frames,
    wait_for,
)
from script.scripting import scripted

ALWAYS = itertools.repeat(1)


def assert_resumes(gp, recipe, chances, least_stops, *flags, debug="poison"):
    found, stops = in_pieces(gp, recipe, chances, *flags, debug=debug)
    assert stops >= least_stops
    assert_same(found, contents(gp.run(recipe, *flags, debug=debug).directory))


@pytest.mark.parametrize("debug", ["poison", pytest.param("stream", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("shards", [1, 3])
def test_shuffled_batches_from_a_file(gp, shards, debug):
    recipe = minibatches(gp, shards=shards, log_every=2, epochs=4)
    assert_resumes(gp, recipe, [2, 13, 99] if gp.device != "cpu" else ALWAYS, 2, debug=debug)


@pytest.mark.parametrize(
    "optimizer", ["sgd", "adamw", "rmsprop", "cg", "fista", pytest.param("lbfgs", marks=pytest.mark.gpu)]
)
def test_each_shipped_optimiser(gp, optimizer):
    recipe = {
        "variables": {"x": {"init": "linspace(-1, 0.5, 5)", "min": -0.9}, "z": {"init": "expi(arange(2))"}},
        "graph": {"loss": "sum((x[1:] - x[:-1]^2)^2) + sum((1 - x)^2) + sum(abs2(z - x[0]))"},
        "stages": [{"minimize": "loss", "optimizer": optimizer, "steps": 7}],
        "outputs": {"x": "x", "z": "z"},
    }
    assert_resumes(gp, recipe, itertools.repeat(1 if gp.device == "cpu" else 3), 2)


def test_nested_stages_that_resize_and_look_back(gp):
    fit = {"name": "fit", "minimize": "sum((x - at_start(x) - arange(size(x)))^2) + sum(late^2)", "optimizer": "adam"}
    fit |= {"options": {"lr": 0.3}, "steps": 3, "assign": {"mean": "(mean + x[0]) / 2"}, "when": "at_start(mean) < 9"}
    grow = {"assign": {"x": "concatenate([x, [2 * steps - 1]])"}}
    inner = {"repeat": "4 - size(at_start(x))", "when": "size(at_start(x)) < 4", "stages": [fit, grow]}
    shuffled = {
        "minimize": "sum(x[item]^2)",
        "optimizer": "sgd",
        "items": "arange(4)",
        "batch": 1,
        "shuffle": True,
        "steps": 2,
    }
    recipe = {
        "variables": {"x": {"init": "ones([2])"}, "mean": {"init": 0.0}, "late": {"init": "2 * x"}},
        "stages": [{"repeat": 2, "stages": [inner, shuffled]}],
        "outputs": {"x": "x", "mean": "mean", "late": "late", "last": "[step, steps]"},
    }
    assert_resumes(gp, recipe, ALWAYS, 15)


ALL_KINDS_OF_STATE = """local Counter = {}
Counter.__index = Counter
function Counter:add(n) self.total = self.total + n end
local calls, kept, by_table = 0, gp.zeros({3}), {}
local M = { defaults = { lr = 0.1, scale = 1.0 } }
function M.step(problem, state, options)
  local v = problem.variables[1]
  local stale = problem.step > 0 and v.grad:clone() or 0
  local loss = problem:evaluate()
  state.counter = state.counter or setmetatable({ total = 0 }, Counter)
  state.counter:add(math.random())
  state.itself, state.same, state.root = state, state.counter, state.root or gp.sqrt
  state.words = (state.words or "") .. "\\0\\255\\n'"
  state.odd = state.odd or { [true] = -0.0, [0.5] = 1 / 0, big = math.mininteger, ones = gp.ones({3}), value = v.value }
  state.losses = { loss, state.losses }
  calls, total, M.count = calls + 1, (total or 0) + 0.1, (M.count or 0) + 1
  by_table[v], options.lr = (by_table[v] or 1) * 1.1, options.lr * 0.9
  kept:set(kept + v.grad + stale)
  assert(state.itself == state and state.same == state.counter and state.odd.value == v.value)
  assert(1 / state.odd[true] < 0 and state.odd[0.5] == math.huge and math.type(state.odd.big) == "integer")
  problem:log("all", calls + total + M.count + by_table[v] + #state.words + state.same.total)
  problem:log("earlier", state.losses[2] and state.losses[2][1] or 0)
  v.value:set(v.value - options.lr * kept * state.root(state.odd.ones))
end
return M
"""


def test_whatever_a_script_holds(gp):
    recipe = scripted(gp, "", steps=5)
    gp.write("mine.lua", ALL_KINDS_OF_STATE)
    assert_resumes(gp, recipe, ALWAYS, 5)


def test_a_new_closure_cannot_be_saved(gp):
    recipe = scripted(gp, "state.deep = { f = function() return problem end }", steps=3)
    cause = "cannot be checkpointed: state.deep.f holds a function"
    assert gp.run(recipe, "--checkpoint-every", 0).stderr.count(cause) == 1
    assert cause in gp.run(recipe, debug="stop=2", status=2).stderr


@pytest.mark.gpu
def test_a_search(gp):
    assert_resumes(gp, SEARCH, itertools.repeat(2 if gp.device != "cpu" else 9), 1)


@pytest.mark.parametrize("debug", ["poison", pytest.param("stream", marks=pytest.mark.gpu)])
def test_collects_before_between_and_after_stages(gp, debug):
    recipe = {
        "inputs": stored_frames(gp),
        "variables": {"x": {"init": "collect(sum(frames[item] / 7, axis=0), arange(23), 5, 'sum')"}},
        "graph": {"scores": "collect(frames[item] @ x, arange(23), 6)"},
        "stages": [{"repeat": 2, "stages": [{"assign": {"x": "x / max(scores)"}}]}],
        "outputs": {"scores": "2 * scores", "least": "collect(min(frames[item] * x), arange(23), 10, 'min')"},
    }
    assert_resumes(gp, recipe, itertools.repeat(1 if gp.device == "cpu" else 6), 3, debug=debug)


def test_finished_work_is_not_done_again(gp):
    """The saved answer is changed, and the change shows."""
    recipe = minibatches(gp) | {"variables": {"x": {"init": "zeros([6]) * total"}}, "outputs": {"total": "total"}}
    recipe["graph"]["total"] = "collect(sum(frames[item]), arange(23), 8, 'sum')"
    directory = gp.run(recipe, "--checkpoint-every", 0, debug="stop=7", status=STOPPED, directory="out").directory
    with h5py.File(directory / "checkpoint.h5", "r+") as checkpoint:
        checkpoint["work/0/1"][()] = 7
    assert gp.run(recipe, "--resume", directory="out").outputs["total"] == 7


@pytest.mark.parametrize("compressed", [pytest.param(False, marks=pytest.mark.gpu), True])
def test_an_output_that_is_written_as_it_comes(gp, compressed):
    assert_resumes(gp, long_output(gp, compressed=compressed), [1, 2, 1, 4, 9], 4, debug="stream")


def test_saved_rows_are_used_only_if_they_are_whole(gp):
    recipe = long_output(gp)
    want = contents(gp.run(recipe, debug="stream").directory)
    directory = gp.run(recipe, debug="stream stop=4", status=STOPPED, directory="out").directory
    (unfinished,) = directory.glob(".result.h5.*")
    with h5py.File(unfinished, "r+") as file:
        assert np.array_equal(file["outputs/rows"][:6], want["outputs"]["rows"][:6])
        file["outputs/rows"][3, 5, 5] = -1
    assert "computed again" in gp.run(recipe, "--resume", debug="stream", directory="out").stderr
    assert_same(contents(directory), want)


ENDLESS = ["--checkpoint-every", 0.01]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_stops_it_at_a_checkpoint_and_no_other_run_gets_in(gp, number):
    recipe, checkpoint = minibatches(gp, epochs=10**9), gp.folder / "out" / "checkpoint.h5"
    running = gp.start("run", gp.recipe(recipe), "-o", "out", "--device", gp.device, *ENDLESS)
    try:
        wait_for(checkpoint.exists)
        for flag in ("--resume", "--force"):
            assert "in use by another run" in gp.run(recipe, flag, directory="out", status=2).stderr
    finally:
        running.send_signal(number)
    assert "--resume" in finish(running, STOPPED).stderr
    assert os.listdir(checkpoint.parent) == [checkpoint.name]
    assert "--resume" in gp.run(recipe, directory="out", status=2).stderr


def test_a_changed_run_is_refused_by_name(gp):
    recipe = minibatches(gp, optimizer="./mine.lua")
    script = gp.write("mine.lua", "return require('adam')")
    before = (gp.run(recipe, debug="stop=8", status=STOPPED, directory="out").directory / "checkpoint.h5").read_bytes()

    def refusal(recipe, *flags):
        return gp.run(recipe, "--resume", *flags, directory="out", status=2).stderr

    assert "param 'weight' was 0.5, and is 2" in refusal(recipe, "--set", "weight=2", "--force")
    assert "the seed was 0, and is 1" in refusal(recipe, "--seed", 1)
    assert "the precision was float32" in refusal(recipe, "--precision", "float64")
    assert "'recipe.yaml' has changed" in refusal(recipe | {"description": "new"})
    script.write_text("return require('adamw')")
    assert "mine.lua' has changed" in refusal(recipe)
    script.write_text("return require('adam')")
    stored_frames(gp, count=24)
    assert "the input 'frames.h5' has changed" in refusal(recipe)
    assert (gp.folder / "out" / "checkpoint.h5").read_bytes() == before


def test_a_new_run_can_start_from_a_checkpoint(gp):
    recipe = minibatches(gp)
    gp.run(recipe, debug="stop=8", status=STOPPED, directory="old")
    recipe["inputs"]["old"] = {"file": "old/checkpoint.h5", "dataset": "/variables"}
    warm = gp.run(recipe | {"variables": {"x": {"init": "old.x"}}, "outputs": {"x": "old.x"}}, "--set", "weight=2")
    assert np.array_equal(warm.outputs["x"], gp.run(minibatches(gp, epochs=None, steps=7)).outputs["x"])
    gp.refuses(recipe | {"variables": {"x": {"init": "old.x", "shape": "[7]"}}}, r"\[6\] .* \[7\], the shape of 'x'")


def test_resuming_a_finished_run_changes_nothing(gp):
    recipe = {"params": {"n": 2}, "outputs": {"third": "n / 3", "pair.first": "n"}}
    first = gp.run(recipe, "--resume", directory="out")
    written = (first.directory / "result.h5").stat().st_mtime_ns
    assert sorted(gp.run(recipe, "--resume", directory="out").stdout.splitlines()) == sorted(first.stdout.splitlines())
    assert "param 'n' was 2, and is 3" in gp.run(recipe, "--resume", "--set", "n=3", directory="out", status=2).stderr
    assert (first.directory / "result.h5").stat().st_mtime_ns == written


@pytest.mark.parametrize("name", [".gradpipe.files", "checkpoint.h5", "preview.png", "last_good.h5", "report.html"])
def test_resuming_a_finished_run_removes_what_a_kill_left_half_written(gp, name):
    recipe = {"outputs": {"one": "1"}}
    directory = gp.run(recipe, directory="out").directory
    whole = sorted(directory.iterdir())
    (directory / f".{name}.partial").write_text("cut short")
    gp.run(recipe, "--resume", directory="out")
    assert sorted(directory.iterdir()) == whole


def test_a_full_disk_leaves_the_last_checkpoint(gp):
    recipe = minibatches(gp)
    checkpoint = gp.run(recipe, debug="stop=4", status=STOPPED, directory="out").directory / "checkpoint.h5"
    before = checkpoint.read_bytes()
    full = ["prlimit", f"--fsize={len(before) // 2}"]
    failed = gp.run(recipe, "--resume", "--checkpoint-every", 0, directory="out", prefix=full, status=1)
    assert "cannot write" in failed.stderr and "the last checkpoint is intact" in failed.stderr
    assert listing(checkpoint.parent) == [checkpoint.name, "report.html"] and checkpoint.read_bytes() == before
    assert_same(contents(gp.run(recipe, "--resume", directory="out").directory), contents(gp.run(recipe).directory))


def test_a_bad_update_does_not_replace_the_last_good_checkpoint(gp):
    recipe = scripted(gp, "problem:evaluate(); x:set(x / (2 - problem.step))", steps=5)
    directory = gp.run(recipe, "--checkpoint-every", 0, status=1).directory
    with h5py.File(directory / "checkpoint.h5") as checkpoint:
        assert list(checkpoint["variables/x"]) == [0.5, 1, 1.5]


@pytest.mark.parametrize(
    "damage", ["cut", "variables/x", "loop/script", "loop/evaluation/0", "place/levels", "version"]
)
def test_a_damaged_checkpoint_is_refused(gp, damage):
    recipe = minibatches(gp)
    path = gp.run(recipe, debug="stop=4", status=STOPPED, directory="out").directory / "checkpoint.h5"
    with h5py.File(path, "r+") as checkpoint:
        checkpoint.attrs["format_version"] = 2 if damage == "version" else 1
        if damage in checkpoint:
            del checkpoint[damage]
            checkpoint[damage] = np.full((1, 3), 9)
    os.truncate(path, 999 if damage == "cut" else path.stat().st_size)
    cause = {"cut": "cannot open", "version": "needs a later gradpipe"}.get(
        damage, f"/{damage} is missing or does not fit"
    )
    assert cause in gp.run(recipe, "--resume", directory="out", status=2).stderr
    gp.run(recipe, "--force", directory="out")


def test_files_of_format_1_still_open(gp):
    """Never make these files again: they stand for those that users have."""
    shutil.copytree(Path(__file__).parent / "format_1", gp.folder, dirs_exist_ok=True)
    gp.command("rerun", "finished", "-o", "again")
    resumed = gp.command("run", "recipe.yaml", "-o", "stopped", "--resume", "--device", "cpu")
    assert "resuming" in resumed.stderr
    assert_same(contents(gp.folder / "stopped"), contents(gp.folder / "finished"))


def test_a_collect_in_until_does_not_repeat_the_last_stage(gp):
    until = "collect(sum(at_start(x) + 0 * item), arange(4), 1, 'sum') > 20"
    stage = {"repeat": 9, "until": until, "stages": [{"assign": {"x": "x + 1"}}]}
    recipe = {"variables": {"x": {"init": 0}}, "stages": [stage], "outputs": {"x": "x"}}
    found, stops = in_pieces(gp, recipe, ALWAYS)
    assert found["outputs"]["x"] == 6 and stops >= 5
