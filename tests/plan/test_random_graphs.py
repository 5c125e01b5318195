"""Random graphs against NumPy, fused against unfused, and gradients against finite differences."""

import numpy as np
import pytest

from oracle import (
    assert_all_match,
    assert_same_bits,
    at_precision,
    compute,
    numpy_value,
    sample,
    slope,
    typed_inputs,
)
from plan.random_graphs import RandomGraph

KEEP_THIRD_GRADIENT = """
local M = { defaults = {} }
function M.step(problem)
  problem:evaluate()
  for _, v in ipairs(problem.variables) do
    if problem.step == 2 then v.value:set(v.grad) end
  end
end
return M
"""


def seeds(first, count):
    """The first runs on the GPU too."""
    return [pytest.param(first, marks=pytest.mark.gpu), *range(first + 1, first + count)]


def assert_gradients(graph, gradients):
    for name, gradient in gradients.items():
        direction = sample(graph.rng, gradient.shape, gradient.dtype)
        measured = slope(graph.loss, graph.inputs, name, direction, step=1e-7)
        allowed = 1e-6 * np.linalg.norm(gradient) + 1e-7 * graph.loss(graph.inputs)
        assert abs(np.vdot(gradient, direction).real - measured) <= allowed, name


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("seed", seeds(0, 20))
def test_values_match_numpy_fused_or_not(gp, seed, precision):
    graph = RandomGraph(seed, 120)
    names = graph.some(0.5)
    inputs = {name: array.astype(at_precision(array.dtype, precision)) for name, array in graph.inputs.items()}
    fused, unfused = (
        compute(gp, names, inputs, "--precision", precision, graph=graph.nodes, debug=debug)
        for debug in ("poison", "poison,unfused")
    )
    assert_all_match(fused, {name: graph.values[name] for name in names}, precision)
    assert_same_bits(fused, unfused)


@pytest.mark.parametrize("seed", seeds(100, 20))
def test_gradients_match_differences_fused_or_not(gp, seed):
    graph = RandomGraph(seed, 60)
    wanted = {name: f"grad(loss, {name})" for name in graph.add_loss()}
    fused, unfused = (
        compute(gp, wanted.values(), graph.inputs, "--precision", "float64", graph=graph.nodes, debug=debug)
        for debug in ("poison", "poison,unfused")
    )
    assert_gradients(graph, {name: fused[expression] for name, expression in wanted.items()})
    assert_same_bits(fused, unfused)


@pytest.mark.parametrize("seed", seeds(200, 20))
def test_a_repeated_plan_gives_the_loss_and_its_gradients(gp, seed):
    graph = RandomGraph(seed, 60)
    floats = graph.add_loss()
    moving = floats[1:]  # what depends only on the first is computed once for the stage
    gp.write("keep.lua", KEEP_THIRD_GRADIENT)
    recipe = {
        "inputs": typed_inputs(gp, {f"{name}_file": array for name, array in graph.inputs.items()}),
        "variables": {name: {"init": f"{name}_file"} for name in floats},
        "graph": graph.nodes | {name: f"{name}_file" for name in graph.inputs if name not in floats},
        "stages": [{"name": "fit", "minimize": "loss", "optimizer": "./keep.lua", "steps": 3, "variables": moving}],
        "outputs": {name: name for name in moving},
    }
    finished = gp.run(recipe, "--precision", "float64")
    np.testing.assert_allclose(finished.history["fit"]["loss"], [graph.loss(graph.inputs)] * 3, rtol=1e-11)
    assert_gradients(graph, {name: np.asarray(value) for name, value in finished.outputs.items()})


@pytest.mark.gpu
def test_chains_longer_than_one_kernel(gp):
    rng = np.random.default_rng(0)
    arrays = {"n0": sample(rng, (5, 7)), "row": sample(rng, (7,))}
    links = ["sin({a}) + row * 0.1", "{a} * 0.9 + {b} * 0.1", "tanh({a}) - 0.1 * {b}"]
    graph = {f"n{i}": links[i % 3].format(a=f"n{i - 1}", b=f"n{i // 2}") for i in range(1, 200)}
    graph |= {"m0": "n199"} | {f"m{i}": f"transpose(m{i - 1})[::-1]" for i in range(1, 120)}
    graph["loss"] = "sum(m119 ** 2)"

    def evaluate(values):
        for name, expression in graph.items():
            values = values | {name: numpy_value(expression, values)}
        return values

    got = compute(gp, ["m119", "grad(loss, row)"], arrays, "--precision", "float64", graph=graph)
    assert_all_match(got, {"m119": evaluate(arrays)["m119"]}, "float64")
    measured = [slope(lambda moved: evaluate(moved)["loss"], arrays, "row", unit) for unit in np.eye(7)]
    np.testing.assert_allclose(got["grad(loss, row)"], measured, rtol=1e-6, atol=1e-8)
