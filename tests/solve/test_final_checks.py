"""Stages that go wrong without an infinite loss, those that only seem to, and signals."""

import signal

import numpy as np
import pytest

from harness import finish, listing
from runs import STOPPED, wait_for


def descent(loss="sum(x^2)", init="ones([4])", lr=1.1, **stage):
    own = {"name": "descent", "minimize": loss, "optimizer": "sgd", "options": {"lr": lr}, "steps": 90}
    return {"variables": {"x": {"init": init}}, "stages": [own | stage], "outputs": {"y": "x"}}


def repeated(recipe, times):
    return recipe | {"stages": [{"repeat": times, "stages": recipe["stages"]}]}


@pytest.mark.gpu
@pytest.mark.parametrize(
    "recipe",
    [
        descent(),
        descent(init="1e-9 * ones([4])", log_every=25),
        descent(lr=1.02),
        descent("sum((x - item[:, None])^2)", items="arange(9)", batch=1, shuffle=True),
        descent("sum(x^2) * (1 + step / 1000)"),
        descent("-sum(x^2)", options={"lr": 1.1, "maximize": True}),
        descent("sum(abs(x))", lr=1e6, steps=8),
        repeated(descent(steps=1), 120),
    ],
    ids=["fast", "small", "slow", "batches", "scheduled", "uphill", "bouncing", "in_rounds"],
)
def test_a_stage_that_diverges_fails_and_is_reported(gp, recipe):
    done = gp.run(recipe, status=1)
    assert "diverged" in done.stderr and listing(done.directory) == ["report.html"]
    assert "descent' diverged" in (done.directory / "report.html").read_text()
    gp.run(descent(lr=0.1), directory=done.directory)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "recipe",
    [
        descent(may_rise=True),
        descent("sum((x - 3)^2) + sum(10.0^item)", lr=0.25, items="arange(90) // 9", batch=1),
        descent("sum((x - 3)^2) + 10.0^(step / 9)", lr=0.25),
        descent("sum(x^2)", "1e-6 * ones([4])", options={"lr": 0.1, "maximize": True}),
        descent("sum((x - 1.000001)^2)", optimizer="adam", lr=0.1),
    ],
    ids=["allowed", "rising_batches", "rising_weight", "maximised", "exact_start"],
)
def test_a_loss_that_rises_for_a_reason_does_not(gp, recipe):
    losses = gp.run(recipe).history["descent"]["loss"]
    assert losses[-1] > 1000 * losses[0]


@pytest.mark.gpu
@pytest.mark.parametrize("stage", [{}, descent(lr=0.1)["stages"][0]], ids=["alone", "after_each_step"])
def test_assigning_what_is_not_finite_fails_unless_the_variable_began_so(gp, stage):
    def recipe(init, value):
        variables = {"x": {"init": 1.0}, "best": {"init": init}}
        return {"variables": variables, "stages": [stage | {"assign": {"best": value}}], "outputs": {"y": "best"}}

    failed = gp.run(recipe("[1.0, 0]", "best / best"), status=1)
    assert "variable 'best'" in failed.stderr and listing(failed.directory) == ["report.html"]
    assert gp.run(recipe("[1.0, 1] / 0", "minimum(best, [2, 1.0 / 0])")).outputs["y"].tolist() == [2, np.inf]


def test_a_hang_up_makes_a_checkpoint_though_nobody_reads_the_messages(gp):
    recipe = gp.recipe(descent(lr=0.1, steps=10**9, preview="x[:, None] * x"))
    process = gp.start("run", recipe, "-o", "out", "--device", gp.device, prefix=["env", "--default-signal"])
    wait_for((gp.folder / "out" / "preview.png").exists)
    process.stderr.close()
    process.send_signal(signal.SIGHUP)
    assert process.wait(60) == STOPPED and (gp.folder / "out" / "checkpoint.h5").exists()


@pytest.mark.heavy
def test_a_step_that_never_ends_does_on_a_signal(gp):
    endless = 'print("searching") while true do pcall(function() problem:evaluate():item() end) end'
    gp.write("endless.lua", f"return {{ defaults = {{}}, step = function(problem) {endless} end }}")
    recipe = gp.recipe(descent(init="ones([100000])", optimizer="./endless.lua", options={}))
    process = gp.start("run", recipe, "-o", "out", "--device", gp.device)
    assert "searching" in process.stderr.readline()
    process.terminate()
    assert "does not end" in finish(process, 1).stderr


ONE_BAD_ITEM = "require(x^2, item != 37, 'a bad frame')"


@pytest.mark.gpu
@pytest.mark.parametrize(
    "stage",
    [
        {"loss": f"sum({ONE_BAD_ITEM})", "batch": 1},
        {"loss": f"sum({ONE_BAD_ITEM})", "batch": 4, "shards": 4},
        {"log": {"watched": f"sum({ONE_BAD_ITEM})"}, "batch": 1},
        {"assign": {"x": f"sqrt({ONE_BAD_ITEM})"}, "batch": 1},
    ],
    ids=["loss", "shards", "log", "assign"],
)
def test_a_requirement_that_fails_at_one_step_ends_the_run(gp, stage):
    gp.refuses(descent(lr=0.01, items="arange(400)", **stage), "a bad frame")
