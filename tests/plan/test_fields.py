"""Kernels that take a field's components in turn, and the differences that make such fields."""

import re

import numpy as np
import pytest

from oracle import (
    assert_all_match,
    assert_gradients_like_differences,
    assert_like_numpy,
    assert_same_bits,
    at_precision,
    compute,
    differences,
    sample,
)
from plan.random_graphs import RandomField

SEEDS = [pytest.param(0, marks=pytest.mark.gpu), pytest.param(1, marks=pytest.mark.gpu), *range(2, 12)]
SMOOTH_TV = "sum((x - y)^2) / 2 + 0.1 * sum(sqrt(sum(differences(x)^2, axis=0) + 0.01))"


def fused_and_not(gp, expressions, inputs, precision, graph):
    fused, unfused = (
        compute(gp, expressions, inputs, "--precision", precision, graph=graph, debug=debug)
        for debug in ("poison", "poison,unfused")
    )
    assert_same_bits(fused, unfused)
    return fused


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_fields_match_numpy_fused_or_not(gp, seed, precision):
    graph = RandomField(seed, 80)
    names = graph.some(0.3)
    inputs = {name: array.astype(at_precision(array.dtype, precision)) for name, array in graph.inputs.items()}
    got = fused_and_not(gp, names, inputs, precision, graph.nodes)
    assert_all_match(got, {name: graph.values[name] for name in names}, precision)


@pytest.mark.parametrize("seed", SEEDS)
def test_their_first_and_second_derivatives_are_the_same_fused_or_not(gp, seed):
    graph = RandomField(seed, 40)
    floats = graph.add_loss()
    wanted = [f"grad(loss, {name})" for name in floats] + [f"jvp(grad(loss, {name}), in4, 1)" for name in floats]
    got = fused_and_not(gp, wanted, graph.inputs, "float64", graph.nodes)
    assert all(np.isfinite(value).all() for value in got.values())


@pytest.mark.gpu
def test_differences_are_numpys(gp):
    rng = np.random.default_rng(0)
    arrays = {"x": sample(rng, (6, 1, 9)), "z": sample(rng, (3, 4), "complex128"), "k": sample(rng, (5, 2), "int32")}
    arrays["many"] = sample(rng, (2, 3, 2, 2, 3, 2))
    calls = ["differences(x)", "differences(x, axes=[-1, 0])", "differences(z, axes=[1])", "differences(many)"]
    assert_like_numpy(gp, [*calls, "differences(k)"], arrays, "float32")
    assert_gradients_like_differences(gp, calls, arrays)


def test_the_last_difference_is_zero_whatever_is_there(gp):
    got = compute(gp, ["differences(x)"], {"x": np.array([1.0, 3.0, np.inf])})
    assert got["differences(x)"].tolist() == [[2, np.inf, 0]]


@pytest.mark.parametrize("value", [f"grad({SMOOTH_TV}, x)", f"jvp(grad({SMOOTH_TV}, x), x, y)"], ids=["grad", "hvp"])
def test_derivatives_of_total_variation_take_two_kernels(gp, value):
    variables = {name: {"init": "normal(size=[8, 9, 10])"} for name in "xy"}
    schedule = gp.on_recipe("graph", {"variables": variables, "outputs": {"d": value}}).stdout
    assert re.findall(r"backward of.* -> (.*)", schedule) == ["float32 [3, 8, 9, 10]", "float32 [8, 9, 10]"]


PDHG = {
    "variables": {"x": {"init": "seen"}, "ahead": {"init": "seen"}, "q": {"init": "0 * differences(seen)"}},
    "graph": {
        "q0": "q + 0.28 * differences(ahead)",
        "q1": "q0 / maximum(norm(q0, axis=0) / 0.3, 1)",
        "x1": "(x - 0.28 * vjp(differences(x), x, q1) + 0.28 * seen) / 1.28",
    },
    "stages": [{"name": "pdhg", "assign": {"x": "x1", "ahead": "2 * x1 - x", "q": "q1"}, "steps": 5}],
    "outputs": {"x": "x", "q": "q"},
}


@pytest.mark.gpu
@pytest.mark.parametrize("debug", ["poison", "poison compile"])
def test_a_step_of_pdhg_is_two_kernels_that_work_in_place(gp, debug):
    seen = sample(np.random.default_rng(0), (33, 40, 50), "float32")
    recipe = PDHG | {"inputs": gp.save(seen=seen)}
    step = gp.on_recipe("graph", recipe).stdout.split("pdhg: update\n")[1].split("outputs")[0]
    assert re.findall(r"\w+ \[\d[^]]*]", step) == ["float32 [3, 33, 40, 50]", *["float32 [33, 40, 50]"] * 2]

    x, ahead, q = seen, seen, 0
    for _ in range(5):
        q = q + 0.28 * differences(ahead.astype(float))
        q = q / np.maximum(np.linalg.norm(q, axis=0) / 0.3, 1)
        divergence = sum(np.diff(q[axis], axis=axis, prepend=0) for axis in range(3))
        x, ahead = (x + 0.28 * divergence + 0.28 * seen) / 1.28, -x
        ahead = ahead + 2 * x
    assert_all_match(gp.run(recipe, debug=debug).outputs, {"x": x, "q": q}, "float32")
