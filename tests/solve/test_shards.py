"""A stage's batch in shards, on one rank."""

import numpy as np
import pytest

from harness import relative_error
from runs import minibatches
from script.scripting import scripted


@pytest.mark.gpu
@pytest.mark.parametrize("optimizer", ["adam", "lbfgs"])
def test_a_mean_over_items_does_not_depend_on_the_shards(gp, optimizer):
    stage = {"optimizer": optimizer, "options": None, "epochs": 2}
    whole, *cut = (
        gp.run(minibatches(gp, shards=n, **stage), "--precision", "float64", debug="poison stream") for n in (1, 3, 99)
    )
    for run in cut:
        assert relative_error(run.outputs["x"], whole.outputs["x"]) < 1e-10
        assert relative_error(run.history["fit"]["loss"], whole.history["fit"]["loss"]) < 1e-10


def test_the_loss_and_the_logs_are_means_weighted_by_items(gp):
    stage = {"minimize": "sum(x) * max(item)", "shuffle": False, "shards": 3, "batch": 8, "epochs": 1}
    run = gp.run(minibatches(gp, **stage, options={"lr": 0}))
    shards = [np.array_split(batch, 3) for batch in np.split(np.arange(23), [8, 16])]

    def means(function):
        return [np.average([function(s) for s in batch], weights=[len(s) for s in batch]) for batch in shards]

    assert np.allclose(run.history["fit"]["loss"], run.outputs["x"].sum() * np.array(means(max)))
    assert np.allclose(run.history["fit"]["count"], means(len))


def test_until_must_hold_in_every_shard(gp):
    run = gp.run(minibatches(gp, shuffle=False, shards=2, until="min(item) > 8"))
    assert list(run.history["fit"]["step"]) == [0, 1, 2]


def test_a_shard_that_is_not_finite_is_named(gp):
    recipe = minibatches(gp, shuffle=False, shards=3, minimize="sum(root)")
    recipe["graph"]["root"] = "sqrt(12.5 - item) * sum(x)"
    assert "at step 1 of stage 'fit', 'root' is not finite" in gp.run(recipe, status=1).stderr


def test_mistakes(gp):
    gp.refuses(minibatches(gp, shards=0), "'shards' must be from 1")
    gp.refuses(scripted(gp, "", shards=2), "'shards' needs 'items'")
    gp.refuses(
        minibatches(gp, shards=2, assign={"x": "x + sum(item)"}), "'x' cannot depend on 'item' in a stage with 'shards'"
    )
