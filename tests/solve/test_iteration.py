"""Stages with no loss: an `assign` that takes steps, and a script that needs none."""

import itertools
import json
import re

import numpy as np
import pytest

from runs import assert_same, contents, in_pieces, mpirun, stored_frames

IDLE = {"minimize": "0 * sum(x)", "optimizer": "sgd", "options": {"lr": 0}}


def iterating(assign, init=1.0, **keys):
    return {
        "variables": {"x": {"init": init}},
        "stages": [{"name": "go", "assign": {"x": assign}} | keys],
        "outputs": {"x": "x", "last": "step"},
    }


@pytest.mark.gpu
@pytest.mark.parametrize("debug", ["poison", "poison unfused", "eager"])
def test_every_value_is_computed_from_the_old_ones(gp, debug):
    start = np.random.default_rng(0).normal(size=(3, 40, 50))
    assign = {"a": "b", "b": "(roll(a, 1, axis=0) + b * gain) / 2", "gain": "1 / (1 + mean(a^2))", "n": "n + step"}
    assign |= {"z": "fft(z) / 50 + 1j * flip(a, axis=1)", "none": "none + 1"}
    variables = {"a": "start[0]", "b": "start[1]", "z": "start[2] + 0j", "gain": 1.0, "none": "zeros([0, 3])"}
    recipe = {
        "inputs": gp.save(start=start),
        "variables": {name: {"init": init} for name, init in variables.items()} | {"n": {"init": 0, "dtype": "int32"}},
        "stages": [{"assign": assign, "steps": 9}],
        "outputs": {name: name for name in assign},
    }
    (a, b, z), gain = start, 1
    for _ in range(9):
        a, b, gain, z = (
            b,
            (np.roll(a, 1, 0) + b * gain) / 2,
            1 / (1 + np.mean(a**2)),
            np.fft.fft2(z) / 50 + 1j * a[:, ::-1],
        )
    got = gp.run(recipe, "--precision", "float64", debug=debug).outputs
    for name, want in {"a": a, "b": b, "z": z, "gain": gain, "n": 36}.items():
        np.testing.assert_allclose(got[name], want, rtol=1e-9, atol=1e-12)


def test_a_variable_is_overwritten_in_place_by_one_kernel(gp):
    recipe = iterating("sqrt(x + step)", "ones([512, 512])", steps=5) | {"outputs": {"y": "x[0, 0]"}}
    done = gp.run(recipe, "--profile")
    kernels = done.read("profile/kernels")
    moved = [size for size, phase in zip(kernels["bytes"], kernels["phase"], strict=True) if phase == b"go: update"]
    assert 2 * 2**20 <= sum(moved) < 2.01 * 2**20
    idle = gp.run(recipe | {"stages": [{"assign": {"x": "x"}, "steps": 0}]})
    assert gp.run(recipe).read("provenance")["peak_memory"] < idle.read("provenance")["peak_memory"] + 2**16


@pytest.mark.gpu
@pytest.mark.parametrize("batches", [{}, {"items": "arange(7)", "batch": 3, "shuffle": True}])
@pytest.mark.parametrize("limit", [0, 3, 700, 10**6])
def test_it_takes_the_steps_and_keeps_the_history_that_an_optimiser_does(gp, batches, limit):
    gain = "mean(item) + size(item)" if batches else "3"
    keys = {"steps": 1500, "until": f"x > {limit}", "log": {"seen": "x + epoch"}, "log_every": 3} | batches
    recipe = iterating(f"x + ({gain}) * uniform(key=step)", **keys)
    ours, theirs = gp.run(recipe), gp.run(recipe | {"stages": [recipe["stages"][0] | IDLE]})
    assert_same(ours.outputs, theirs.outputs)
    assert_same(ours.history["go"], {name: theirs.history["go"][name] for name in ("step", "seen")})
    assert re.findall("stopped at.*", ours.stderr) == re.findall("stopped at.*", theirs.stderr)


@pytest.mark.gpu
def test_no_step_is_taken_beyond_until(gp):
    """The table has no later row, and the update that is not applied would be 0 / 0."""
    recipe = iterating("x + arange(401)[step] * (400 - step) / (400 - step)", 0, steps=10**9, until="step == 400")
    assert gp.run(recipe).outputs == {"x": sum(range(400)), "last": 400}


@pytest.mark.gpu
def test_a_value_that_is_not_finite_for_one_step_ends_the_run(gp):
    done = gp.run(iterating("1 / (step - 700)", steps=2000, log=["x"]), status=1)
    assert "at step 700, stage 'go' assigns NaN or an infinity to variable 'x'" in done.stderr
    assert (done.directory / "report.html").exists() and not (done.directory / "result.h5").exists()


def test_a_variable_that_begins_with_an_infinity_may_keep_it(gp):
    recipe = iterating("minimum(x, roll(x, 1) + 1)", "[0, inf, inf, inf]", steps=2)
    assert gp.run(recipe).outputs["x"].tolist() == [0, 1, 2, np.inf]


@pytest.mark.gpu
def test_a_requirement_holds_at_every_step(gp):
    done = gp.run(iterating("require(x + 1, step != 700, 'not this one')", steps=2000), status=2)
    assert "not this one" in done.stderr and "at step 700" in done.stderr


def test_progress_and_the_report_need_no_loss(gp):
    recipe = iterating("x / 2", steps=4, log={"half": "x / 2"})
    recipe["stages"].append({"name": "quiet", "assign": {"x": "x + 1"}, "steps": 2})
    done = gp.run(recipe)
    assert "go: step 4/4, " in done.stderr and "loss" not in done.stderr.replace(str(gp.folder), "")
    assert "half, ending at 0.0625" in (done.directory / "report.html").read_text()
    assert {stage: sorted(history) for stage, history in done.history.items()} == {
        "go": ["half", "step"],
        "quiet": ["step"],
    }
    events = [json.loads(line) for line in gp.run(recipe, "--json").stdout.splitlines()]
    assert {event["loss"] for event in events if event["event"] == "progress"} == {None}
    assert "step 4/4, loss 0.125" in gp.run(iterating("x / 2", steps=4, log={"loss": "x"})).stderr


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"until": "x < 1"}, "needs 'steps' or 'epochs'"),
        ({"step": 3}, "did you mean 'steps'"),
        ({"steps": 3, "options": {"lr": 1}}, "no key 'options'"),
        ({"steps": 3, "items": "arange(4)", "shards": 2}, "no key 'shards'"),
        ({"steps": 3, "assign": {"x": "[x, x]"}}, "cannot be broadcast"),
        ({"steps": 3, "optimizer": "adam"}, "needs 'minimize', or 'variables'"),
        ({"steps": 3, "optimizer": "adam", "variables": ["x"]}, "asks for the loss, but stage 'go' has no 'minimize'"),
        ({"steps": 3, "optimizer": "adam", "variables": ["x"], "items": "arange(4)", "shards": 2}, "divides a loss"),
    ],
)
def test_mistakes(gp, keys, cause):
    gp.refuses(iterating("x / 2") | {"stages": [{"name": "go", "assign": {"x": "x / 2"}} | keys]}, cause)


def scripted(gp, body, **keys):
    head = "return { defaults = {}, step = function(problem, state)\nlocal x = problem.variables[1].value\n"
    gp.write("mine.lua", f"{head}{body}\nend }}\n")
    stage = {"name": "mine", "optimizer": "./mine.lua", "variables": ["x"], "steps": 6} | keys
    return {"variables": {"x": {"init": 1.0, "max": 20}}, "stages": [stage], "outputs": {"x": "x"}}


@pytest.mark.gpu
def test_a_script_with_no_loss_has_logs_bounds_and_until(gp):
    recipe = scripted(gp, "x:set(2 * x)\nproblem:log('loss', x:item())", log={"before": "x"}, until="x >= 20", steps=9)
    done = gp.run(recipe)
    assert done.outputs["x"] == 20 and done.read("provenance/evaluations")["mine"] == 0
    np.testing.assert_array_equal(done.history["mine"]["before"], [1, 2, 4, 8, 16, 20])
    np.testing.assert_array_equal(done.history["mine"]["loss"], [2, 4, 8, 16, 32, np.nan])


@pytest.mark.gpu
@pytest.mark.parametrize("body", ["x:set(-1 / (0 * x + (problem.step - 2)^2))", "x:set(x - problem.variables[1].grad)"])
def test_a_script_with_no_loss_cannot_pass_on_nonsense(gp, body):
    done = gp.run(scripted(gp, body), status=None)
    assert done.status != 0 and re.search("variable 'x' is not finite|mine.lua:", done.stderr), done.stderr


def every_kind(gp):
    """Streamed and shuffled batches, keyed draws, at_start and a script, in a repeat that ends early."""
    recipe = scripted(gp, "state.n = (state.n or 0) + 1\nx:set(x + 1 / state.n)", steps=2, log=["k"])
    kick = "0.1 * normal(size=[6], key=k * steps + step)"
    sample = {"name": "sample", "assign": {"y": f"(y + at_start(y) + mean(frames[item], axis=0)) / 3 + {kick}"}}
    sample |= {"items": "arange(23)", "batch": 9, "shuffle": True, "epochs": 1, "log": {"y": "sum(y)"}}
    halve = {"name": "halve", "assign": {"y": "y / 2"}, "steps": 50, "until": "max(y) < 10"}
    rounds = {"name": "rounds", "repeat": 9, "counter": "k", "until": "x > 5", "log": {"both": "x + k"}}
    recipe["stages"] = [
        rounds | {"stages": [sample, *recipe["stages"], halve, {"assign": {"y": "y + uniform(key=k)"}}]}
    ]
    recipe["variables"]["y"] = {"init": "zeros([6])"}
    return recipe | {"inputs": stored_frames(gp), "outputs": {"x": "x", "y": "y"}}


@pytest.mark.gpu
def test_they_resume_from_every_checkpoint_with_the_same_bits(gp):
    recipe = every_kind(gp)
    whole = contents(gp.run(recipe, debug="stream").directory)
    found, stops = in_pieces(gp, recipe, itertools.repeat(1), debug="poison stream")
    assert stops > 20 and len(whole["history"]["rounds"]["both"]) == 3
    assert_same(found, whole)


@pytest.mark.gpu
def test_a_checkpoint_that_falls_after_until_has_held_is_not_of_that_stage(gp):
    recipe = iterating("x + 1", 0, steps=10**6, until="x == 1500", log=["x"])
    whole = contents(gp.run(recipe).directory)
    for chance in range(1499, 1505):
        assert_same(in_pieces(gp, recipe, [chance, 10**6])[0], whole)


@pytest.mark.gpu
def test_ranks_give_the_same_bits(gp):
    recipe = every_kind(gp)
    recipe["stages"].append({"assign": {"y": "y + uniform(key=step)"}, "steps": 10**6, "until": "min(y) > 3000"})
    whole = contents(gp.run(recipe).directory)
    assert_same(contents(gp.run(recipe, prefix=mpirun(2)).directory), whole)
    assert_same(in_pieces(gp, recipe, [5, 9, 3000, 10**6], prefixes=[mpirun(2), (), mpirun(3)])[0], whole)


def test_its_kernels_compile_for_a_gpu(gp):
    gp.compiles(every_kind(gp))


@pytest.mark.parametrize(("noise", "status"), [("normal()", 2), ("normal(key=step)", 0), ("fixed", 0)])
def test_a_draw_with_no_key_beside_a_variable_is_refused(gp, noise, status):
    recipe = {"variables": {"x": {"init": 0.0}}, "graph": {"fixed": "normal()", "moved": f"x + {noise}"}}
    said = gp.run(recipe | {"stages": [{"assign": {"x": "moved"}, "steps": 3}]}, status=status).stderr
    assert ("draws the same numbers each time" in said) == bool(status)
