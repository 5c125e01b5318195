"""Stages with items, and collect."""

import numpy as np
import pytest

from harness import relative_error

RAMP = np.arange(7 * 5 * 3, dtype=np.float32).reshape(7, 5, 3)


def stage(**keys):
    return {"name": "fit", "minimize": "loss", "optimizer": "sgd", "options": {"lr": 0.1}} | keys


def batches_seen(gp, count, batch, steps, *flags, **keys):
    """The items of each step, which the stage notes in a variable."""
    recipe = {
        "variables": {"x": {"init": 1}, "seen": {"init": -1, "shape": [steps, batch], "dtype": "int64"}},
        "graph": {"loss": "x * size(item)", "row": f"pad(item + 1, [[0, {batch} - size(item)]]) - 1"},
        "stages": [
            stage(items=f"arange({count})", batch=batch, steps=steps, shuffle=True)
            | {"assign": {"seen": f"where(arange({steps})[:, None] == step, row, seen)"}}
            | keys
        ],
        "outputs": {"seen": "seen"},
    }
    return gp.run(recipe, *flags).outputs["seen"]


def test_batches_follow_the_items_and_the_last_is_short(gp):
    seen = batches_seen(gp, 0, 2, 5, items=[9, 4, 4, 0, 7], shuffle=False)
    assert seen.tolist() == [[9, 4], [4, 0], [7, -1], [9, 4], [4, 0]]


@pytest.mark.parametrize(("count", "batch"), [(23, 5), (100, 100), (9001, 3001)])
def test_each_item_is_seen_once_an_epoch_in_a_new_order(gp, count, batch):
    epochs = batches_seen(gp, count, batch, 3 * -(-count // batch)).reshape(3, -1)
    for epoch in epochs:
        assert sorted(epoch[:count]) == list(range(count))
    assert len({tuple(epoch) for epoch in epochs}) == 3


def test_the_order_depends_on_the_seed_alone(gp):
    first = batches_seen(gp, 23, 5, 10)
    assert np.array_equal(first[:7], batches_seen(gp, 23, 5, 7))
    assert not np.array_equal(first, batches_seen(gp, 23, 5, 10, "--seed", 1))


def test_all_orders_are_equally_likely(gp):
    _, counts = np.unique(batches_seen(gp, 4, 4, 1200), axis=0, return_counts=True)
    assert len(counts) == 24
    assert np.sum((counts - 50) ** 2 / 50) < 55  # chi-squared with 23 degrees of freedom: p = 0.0002


@pytest.mark.parametrize("batch", [1, 3, 7, 8])
def test_minibatch_descent_matches_numpy(gp, batch):
    recipe = {
        "inputs": gp.save(ramp=RAMP),
        "variables": {"x": {"init": 0, "shape": [5, 3]}, "offsets": {"init": 0, "shape": [7]}},
        "graph": {"loss": "mean((x + offsets[item][:, None, None] - ramp[item])^2)"},
        "stages": [stage(items="arange(7)", batch=batch, epochs=2, options={"lr": "0.1 / (1 + epoch)"}, log=["epoch"])],
        "outputs": {"x": "x", "offsets": "offsets", "steps": "steps"},
    }
    x, offsets, losses, epochs = np.zeros((5, 3)), np.zeros(7), [], []
    for epoch in range(2):
        for first in range(0, 7, batch):
            part = slice(first, first + batch)
            residual = x + offsets[part, None, None] - RAMP[part]
            losses.append(np.mean(residual**2))
            epochs.append(epoch)
            x -= 0.2 / (1 + epoch) * residual.sum(0) / residual.size
            offsets[part] -= 0.2 / (1 + epoch) * residual.sum((1, 2)) / residual.size
    done = gp.run(recipe)
    assert relative_error(done.outputs["x"], x) < 1e-6
    assert relative_error(done.outputs["offsets"], offsets) < 1e-6
    assert relative_error(done.history["fit"]["loss"], losses) < 1e-6
    assert done.history["fit"]["epoch"].tolist() == epochs
    assert done.outputs["steps"] == len(losses)
    gp.on_recipe("gradcheck", recipe)


@pytest.mark.parametrize("batch", [1, 3, 7, 8])
def test_collect_agrees_with_the_whole(gp, batch):
    def over(x, reduce="null", items="arange(7)"):
        return f"collect({x}, items={items}, batch={batch}, reduce={reduce})"

    recipe = {
        "inputs": gp.save(ramp=RAMP),
        "graph": {"part": "ramp[item]", "centre": over("sum(part, axis=0)", "'sum'") + " / 7"},
        "outputs": {
            "centred": over("part - centre"),
            "least": over("min(5 - part, axis=0)", "'min'"),
            "most": {"value": {"op": "collect", "x": "max(part)", "items": [1, 5], "reduce": "max"}},
            "count": over("sum(part > 50)", "'sum'"),
            "differences": over("sum((ramp[item + 1] - part)^2)", "'sum'", "arange(6)"),
            "slope": over("grad(sum(part^2), part)"),
            "flat": over("reshape(part, [-1])"),
            "nothing": over("part", items="arange(0)"),
        },
    }
    recipe["graph"]["most"], recipe["outputs"]["most"] = recipe["outputs"]["most"]["value"], "most"
    got = gp.run(recipe).outputs
    assert np.array_equal(got["centred"], RAMP - RAMP.mean(0))
    assert np.array_equal(got["least"], (5 - RAMP).min(0))
    assert (got["most"], got["count"]) == (RAMP[5].max(), np.sum(RAMP > 50))
    assert got["differences"] == np.sum(np.diff(RAMP, axis=0) ** 2)
    assert np.array_equal(got["slope"], 2 * RAMP)
    assert np.array_equal(got["flat"], RAMP.ravel())
    assert got["nothing"].shape == (0, 5, 3)


def test_collect_follows_the_variables_in_a_stage(gp):
    recipe = {
        "inputs": gp.save(ramp=RAMP),
        "variables": {"x": {"init": "collect(sum(ramp[item]), [0, 1, 2], 2, 'sum') / 45"}},
        "graph": {"loss": "mean((x - ramp[item])^2)", "score": "collect(loss * size(item), arange(7), 3, 'sum') / 7"},
        "stages": [
            stage(items="arange(7)", batch=4, epochs=3, log={"x": "x", "now": "score", "then": "at_start(score)"})
        ],
    }
    history = gp.run(recipe).history["fit"]
    want = np.array([np.mean((x - RAMP) ** 2) for x in history["x"]])
    assert history["x"][0] == RAMP[:3].mean()
    assert relative_error(history["now"], want) < 1e-6
    assert relative_error(history["then"], np.full(6, want[0])) < 1e-6


def test_a_bad_batch_is_traced_to_its_node(gp):
    recipe = {
        "variables": {"x": {"init": 1}},
        "graph": {"weights": "1 / (item - 6)", "loss": "sum(x * weights)"},
        "stages": [stage(items="arange(7)", batch=3, epochs=50)],
    }
    assert "at step 2 of stage 'fit', 'weights' is not finite" in gp.run(recipe, status=1).stderr


@pytest.mark.parametrize(
    ("keys", "value", "words"),
    [
        ({"items": 7}, "1", "vector of integers"),
        ({"items": "arange(7) > 2"}, "1", "vector of integers"),
        ({"items": "arange(0)"}, "1", "'items' is empty"),
        ({"items": "arange(7)", "batch": 0}, "1", "at least 1"),
        ({"items": "arange(7) + step"}, "1", "must be a constant"),
        ({"batch": 3}, "1", "'batch' needs 'items'"),
        ({"epochs": 3}, "1", "not both"),
        ({"items": "arange(7)", "options": {"lr": "item[0]"}}, "1", "not on 'item'"),
        ({"minimize": "collect(sum(x * item), [1, 2], 1, 'sum')"}, "1", "collect(...) has no gradient"),
        ({}, "collect(sum(item), arange(7), 3)", "give 'reduce'"),
        ({}, "collect(item, arange(7), 3, 'sum')", "int64 [3] from a full batch and int64 [1] from the last"),
        ({}, "collect(item, arange(7), 3, 'mean')", "'reduce' must be"),
        ({}, "collect(item, arange(7), bach=3)", "did you mean 'batch'"),
        ({}, "collect(zeros(item[0]), arange(7), 3)", "depends on 'item'"),
        ({}, "collect(item + y, arange(7), 3)", "depends on itself"),
        ({}, "collect(inner(item), arange(7), 3)", "the caller's 'item'"),
    ],
)
def test_mistakes(gp, keys, value, words):
    recipe = {
        "variables": {"x": {"init": 1}},
        "blocks": {"inner": {"args": ["a"], "result": "collect(a + item, arange(3), 3)"}},
        "graph": {"loss": "x^2", "y": value},
        "stages": [stage(steps=2) | keys],
        "outputs": {"y": "y"},
    }
    assert words in gp.check(recipe, status=2).stderr
