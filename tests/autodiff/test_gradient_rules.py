"""What grad() is taken with respect to, what stops it, and what is left out of the schedule."""

import re

import numpy as np
import pytest

from oracle import compute

X = np.array([0.5, -1.5, 2.0], "float32")


def fitting(graph, variables, stage=None):
    stages = [{"name": "fit", "minimize": "loss", "optimizer": "adam", "steps": 1} | (stage or {})]
    return {"variables": {name: {"init": init} for name, init in variables.items()}, "graph": graph, "stages": stages}


def test_with_respect_to_a_variable_an_input_or_a_node(gp):
    recipe = {
        "inputs": gp.save(x=X),
        "variables": {"v": {"init": "x"}},
        "graph": {"a": "x * v", "twin": "x * v", "alias": "a", "c": "2.0", "y": "sum(3 * a + 5 * twin + c * alias)"},
        "outputs": {name: f"grad(y, {name})" for name in ("x", "v", "a", "twin", "alias", "c")},
    }
    got = gp.run(recipe).outputs
    want = {"x": 10 * X, "v": 10 * X, "a": [5] * 3, "twin": [5] * 3, "alias": [2] * 3, "c": X @ X}
    for name, value in want.items():
        np.testing.assert_array_equal(got[name], value, name)


def test_detach_and_unrelated_values(gp):
    want = {
        "grad(sum(x * detach(x)), x)": X,
        "grad(sum(detach(x * x)), x)": 0 * X,
        "grad(sum(other), x)": 0 * X,
        "grad(sum(x * astype(x, 'int32')), x)": np.trunc(X),
        "grad(sum(x * detach(grad(sum(x^2), x))), x)": 2 * X,
        "grad(sum(other * grad(sum(x^2), x)), other)": 2 * X,
    }
    for expression, value in compute(gp, want, {"x": X, "other": X}).items():
        np.testing.assert_array_equal(value, want[expression], expression)


def test_the_complex_gradient_points_uphill(gp):
    z = np.array([1 + 2j, -3j], "complex64")
    want = {"grad(sum(abs2(z)), z)": 2 * z, "grad(sum(real(z * (2 + 1j))), z)": [2 - 1j] * 2}
    for expression, value in compute(gp, want, {"z": z}).items():
        np.testing.assert_array_equal(value, want[expression], expression)


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (
            {"turned": "2 * v", "scan": "backproject(ones([3, 2, 4]), turned)", "loss": "sum(scan)"},
            "port 'angles' of 'backproject' has no gradient; the path is scan <- turned",
        ),
        ({"loss": "sum(grad(v, v))"}, "a gradient is taken of one real number"),
        ({"loss": "sum(grad(sum(v) * 1j, v))"}, "a gradient is taken of one real number"),
        ({"k": "arange(3)", "loss": "sum(v * grad(sum(k * 1.5), k))"}, "with respect to floats, not int64"),
    ],
)
def test_what_has_no_gradient_is_refused(gp, graph, words):
    assert words in gp.run(fitting(graph, {"v": "ones([3])"}), status=2).stderr


def test_only_wanted_gradients_are_scheduled(gp):
    graph = {"of_a": "sum(abs2(fft(a)))", "of_b": "tv(b)", "unused": "sort(a)", "loss": "of_a + of_b"}
    variables = {"a": "normal(size=[8])", "b": "normal(size=[3, 4, 5])"}
    both, only_a = (
        gp.on_recipe("graph", fitting(graph, variables, stage)).stdout for stage in ({}, {"variables": ["a"]})
    )
    assert "backward of of_a" in both and "backward of of_b" in both
    assert "backward of of_a" in only_a and "backward of of_b" not in only_a
    assert "unused" not in both


def test_a_long_chain_reuses_its_memory(gp):
    def temporary_memory(length):
        graph = {f"n{i + 1}": f"cumsum(n{i}) * 0.5" for i in range(length)} | {"loss": f"sum(n{length})"}
        schedule = gp.on_recipe("graph", fitting(graph, {"n0": "ones([2^20])"})).stdout
        return max(float(size) for size in re.findall(r"temporary memory: ([\d.]+) Mi?B", schedule))

    assert temporary_memory(40) == temporary_memory(4) < 3 * 4.2
