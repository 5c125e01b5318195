"""diff, eye, interp, median and solve, against NumPy."""

import numpy as np
import pytest

import oracle
from oracle import assert_gradients_like_differences, assert_like_numpy, compute, sample

PRECISIONS = ["float32", "float64"]
DIFFERENCES = [
    "diff(x)",
    "diff(x, 2, 0)",
    "diff(x, n=0, prepend=1)",
    "diff(x, n=7)",
    "diff(z, axis=1, prepend=0, append=x[:, :2])",
    "diff(x, 3, prepend=x[..., :1] * 2)",
]
INTERPOLATIONS = [
    "interp(x, knots, heights)",
    "interp(x, knots, z[0, 0], left=7.0, right=x[0, 0, 0])",
    "interp(5 * x, knots[::-1], heights, period=1.75)",
    "interp(x, knots[:1], heights[:1])",
    "interp(0.25, knots, heights)",
]
MEDIANS = [
    "median(x)",
    "median(x, 1)",
    "median(x, axis=[2, 0])",
    "median(x, axis=[-1], keepdims=true)",
    "median(x, axis=[0, 1, 2])",
    "median(x, keepdims=true)",
]
SYSTEMS = [
    ((1, 1), (1,)),
    ((5, 5), (5,)),
    ((3, 4, 4), (4,)),
    ((4, 4), (2, 3, 4, 2)),
    ((2, 1, 3, 3), (5, 3, 2)),
    ((33, 33), (33, 17)),
    ((2, 70, 70), (2, 70, 3)),
    ((0, 3, 3), (3, 2)),
    ((3, 3), (3, 0)),
    ((0, 0), (0,)),
]


@pytest.fixture(autouse=True)
def numpy_names(monkeypatch):
    for function in np.diff, np.eye, np.interp, np.linalg.solve:
        monkeypatch.setitem(oracle.NUMPY, function.__name__, function)
    monkeypatch.setitem(oracle.NUMPY, "median", oracle.reduction(np.median))


def arrays():
    rng = np.random.default_rng(0)
    return {
        "x": sample(rng, (3, 4, 5)),
        "z": sample(rng, (3, 4, 5), "complex128"),
        "whole": sample(rng, (2, 6), "int64"),
        "knots": np.array([-1, -0.75, 0.125, 0.5, 1.25]),
        "heights": sample(rng, (5,)),
        "holed": np.array([1, np.nan, 2, -np.inf, 3]),
        "ends": np.array([-np.inf, np.inf, np.nan]),
    }


@pytest.mark.gpu
@pytest.mark.parametrize("precision", PRECISIONS)
def test_values(gp, precision):
    without_slopes = [
        "diff(whole, 2)",
        "diff(whole > 0)",
        "diff(whole, append=0.5)",
        "diff(x[:0], axis=0)",
        "eye(3)",
        "eye(2, 4, 1)",
        "eye(4, 2, k=-3, dtype='int32')",
        "eye(0)",
        "interp(knots, knots, heights)",
        "interp(knots, knots, holed)",
        "interp(ends, knots, heights)",
        "interp(whole, [-2, 0, 0, 3, 3], [1, 2, 5, 7, 9])",
        "interp(x[:0], knots, heights)",
        "median(whole, 1)",
        "median(stack([holed, heights]), axis=1)",
    ]
    assert_like_numpy(gp, DIFFERENCES + INTERPOLATIONS + MEDIANS + without_slopes, arrays(), precision)


@pytest.mark.gpu
def test_gradients(gp):
    assert_gradients_like_differences(gp, DIFFERENCES + INTERPOLATIONS + MEDIANS, arrays())


def systems():
    """The matrices have zeros on their diagonals, so that they need pivoting."""
    rng, named, expressions = np.random.default_rng(1), {}, []
    for i, (left, right) in enumerate(SYSTEMS):
        hollow = 1 - np.eye(left[-1]) * (left[-1] > 1)
        named |= {f"a{i}": sample(rng, left) * hollow, f"c{i}": sample(rng, left, "complex128") * hollow}
        named |= {f"b{i}": sample(rng, right), f"d{i}": sample(rng, right, "complex128")}
        expressions += [f"solve({a}{i}, {b}{i})" for a in "ac" for b in "bd"]
    return expressions, named


@pytest.mark.gpu
@pytest.mark.parametrize("precision", PRECISIONS)
def test_solve(gp, precision):
    expressions, named = systems()
    assert_like_numpy(gp, [*expressions, "solve([[1, 2], [3, 5]], [1, 2])"], named, precision)


@pytest.mark.gpu
def test_gradients_of_solve(gp):
    expressions, named = systems()
    assert_gradients_like_differences(gp, expressions[:20] + expressions[28:], named)


def test_a_matrix_in_mixed_units_is_not_singular(gp):
    rng = np.random.default_rng(2)
    units = 10.0 ** rng.integers(-30, 30, 40)
    a, x = rng.normal(size=(40, 40)) * units, rng.normal(size=40) / units
    assert compute(gp, ["solve(a, b)"], {"a": a, "b": a @ x})["solve(a, b)"] == pytest.approx(x, rel=1e-9, abs=0)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "a, place",
    [
        ("zeros([3, 3])", 0),
        ("[[1, 2, 3], [4, 5, 6], [7, 8, 9]]", 0),
        ("stack([eye(3), ones([3, 3]) * 1j])", 1),
        ("normal(size=[50, 50])[arange(50) % 49]", 0),
    ],
)
def test_a_singular_matrix_is_an_error(gp, a, place):
    recipe = {"graph": {"a": a}, "outputs": {"x": "solve(a, ones([shape(a)[-1]]))"}}
    gp.refuses(recipe, f"matrix {place} of 'a' is singular")


@pytest.mark.parametrize(
    "expression, cause",
    [
        ("interp(0.5, [0, 2, 1], [1, 2, 3])", "needs 'xp' to ascend"),
        ("interp(0.5, [0, nan, 1], [1, 2, 3])", "needs 'xp' to ascend"),
        ("interp(0.5, [0, 1], [1, 2, 3])", "vectors of one length"),
        ("interp(0.5, [0, 1], ones([2, 2]))", "vectors of one length"),
        ("interp(0.5, [0, 1], [1, 2], period=0)", "cannot be 0"),
        ("diff(1.0)", "no axis -1"),
        ("diff(ones([2, 3]), prepend=ones([2]))", "one number or have x's 2 axes"),
        ("median(ones([2, 3]), axis=[1, -1])", "listed twice"),
        ("solve(ones([2, 3]), ones([2]))", "must be square"),
        ("solve(ones([5, 3, 3]), ones([5, 3]))", "for a batch of vectors"),
        ("solve(ones([5, 3, 3]), ones([4, 3, 1]))", "cannot be broadcast"),
        ("solve(eye(9000), ones([9000]))", "beyond the limit of 8192"),
    ],
)
def test_a_mistake_is_refused(gp, expression, cause):
    gp.refuses({"outputs": {"y": expression}}, cause)
