"""newton_cg and gauss_newton, beside SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize

from harness import relative_error
from runs import assert_same, contents, in_pieces, mpirun
from script.test_line_search import PROBLEMS, ROSENBROCK, Problem, evaluations

BOTH = ["newton_cg", "gauss_newton"]
RANDOM = np.random.default_rng(3)
T = np.linspace(0, 2, 40)
WAVE = (2 + 1j) * np.exp((-0.8 + 5j) * T)
SEEN = WAVE + 0.05 * (RANDOM.normal(size=40) + 1j * RANDOM.normal(size=40))


def stage_of(optimizer, minimize, **more):
    options = {"residual": "r"} if optimizer == "gauss_newton" else {}
    return {"name": "fit", "minimize": minimize, "optimizer": optimizer, "options": options, "steps": 200} | more


def ringing(gp, optimizer, minimize="sum(abs2(r))", bounds=None, rows=":", **stage):
    """A damped wave, with a complex amplitude."""
    return {
        "inputs": gp.save(t=T, seen=SEEN),
        "variables": {"height": {"init": "1 + 0j"}, "rates": {"init": "[2.0, 4.0]"} | (bounds or {})},
        "graph": {"r": f"height * exp((1j * rates[1] - rates[0]) * t[{rows}]) - seen[{rows}]"},
        "stages": [stage_of(optimizer, minimize, **stage)],
        "outputs": {"x": "[real(height), imag(height), rates[0], rates[1]]"},
    }


def best_ringing(low=-np.inf):
    def parts(x):
        return ((x[0] + 1j * x[1]) * np.exp((1j * x[3] - x[2]) * T) - SEEN).view(float)

    bounds = ([-np.inf, -np.inf, low, low], np.inf)
    return optimize.least_squares(parts, [2, 1, 1.5, 5], "3-point", bounds, xtol=1e-15, ftol=1e-15, gtol=1e-15).x


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_newton_cg_stops_by_itself_at_a_minimum(gp, precision, name):
    """The chained Rosenbrock function has two, so SciPy goes on from the result."""
    problem = PROBLEMS[name]
    run = gp.run(problem.recipe("newton_cg", steps=200), "--precision", precision)
    history, x = run.history["fit"]["loss"], run.outputs["x"]
    best, _ = replace(problem, start=x.astype(float)).solve("L-BFGS-B", ftol=0, gtol=0)
    assert "converged" in run.stderr or "stalled" in run.stderr
    assert np.all(np.diff(history) <= 0)
    share = 1e-5 if precision == "float32" else 1e-11
    assert problem.value(x.astype(float)) - best.fun <= share * (history[0] - best.fun)
    assert problem.low is None or x.min() >= x.dtype.type(problem.low)
    assert problem.high is None or x.max() <= x.dtype.type(problem.high)


@pytest.mark.gpu
@pytest.mark.parametrize("optimizer", BOTH)
@pytest.mark.parametrize("precision, error", [("float32", 1e-4), ("float64", 1e-8)])
@pytest.mark.parametrize("low", [-np.inf, 1.2])
def test_a_complex_fit_with_and_without_a_bound(gp, optimizer, precision, error, low):
    run = gp.run(ringing(gp, optimizer, bounds={"min": low} if low > 0 else None), "--precision", precision)
    assert relative_error(run.outputs["x"], best_ringing(low)) < error
    assert len(run.history["fit"]["loss"]) < 40


@pytest.mark.parametrize("optimizer", BOTH)
def test_the_unit_of_the_loss_changes_no_step(gp, optimizer):
    runs = [gp.run(ringing(gp, optimizer, f"2.0^{power} * sum(abs2(r))")) for power in (0, -70, 70)]
    for run in runs[1:]:
        np.testing.assert_array_equal(run.outputs["x"], runs[0].outputs["x"])
        assert evaluations(run) == evaluations(runs[0])


@pytest.mark.parametrize(
    "minimize", ["mean(abs2(r))", "norm(r)^2 / 2", "sum(abs(r / 0.05)^2)", "sum(abs2(r)) * (1 + step)"]
)
def test_gauss_newton_finds_the_constant_factor(gp, minimize):
    assert relative_error(gp.run(ringing(gp, "gauss_newton", minimize)).outputs["x"], best_ringing()) < 1e-4


@pytest.mark.parametrize(
    "minimize", ["sum(abs(r))", "norm(r)", "sum(abs2(r)) + 0.01 * sum(rates^2)", "-sum(abs2(r))", "sum(t * abs2(r))"]
)
def test_gauss_newton_refuses_another_loss(gp, minimize):
    assert "constant times sum(abs2(r))" in gp.run(ringing(gp, "gauss_newton", minimize), status=2).stderr


@pytest.mark.parametrize(
    "options, complaint",
    [({}, "{residual: NAME}"), ({"residual": "seen"}, "{residual: NAME}"), ({"residual": "rr"}, "'rr' is not defined")],
)
def test_check_finds_a_missing_residual(gp, options, complaint):
    assert complaint in gp.check(ringing(gp, "gauss_newton", options=options), status=2).stderr


def test_gauss_newton_refuses_the_wrong_node(gp):
    run = gp.run(ringing(gp, "gauss_newton", options={"residual": "rates"}), status=2)
    assert "constant times sum(abs2(rates))" in run.stderr


@pytest.mark.parametrize("optimizer", BOTH)
@pytest.mark.parametrize("precision, error", [("float32", 1e-3), ("float64", 1e-7)])
def test_non_negative_least_squares(gp, optimizer, precision, error):
    random = np.random.default_rng(4)
    matrix, data = random.normal(size=(80, 60)) + 0.5, random.normal(size=80) + 5
    recipe = {
        "inputs": gp.save(matrix=matrix, data=data),
        "variables": {"x": {"init": "linspace(-1, 1, 60)", "min": 0}},
        "graph": {"r": "matrix @ x - data"},
        "stages": [stage_of(optimizer, "sum(r^2)")],
        "outputs": {"x": "x"},
    }
    run = gp.run(recipe, "--precision", precision)
    assert relative_error(run.outputs["x"], optimize.nnls(matrix, data)[0]) < error


@pytest.mark.parametrize("optimizer", BOTH)
@pytest.mark.parametrize("precision, error", [("float32", 1e-3), ("float64", 1e-7)])
def test_variables_of_unlike_sizes(gp, optimizer, precision, error):
    """Counts of 20,000 that decay at 0.003 a second, over a background of 50."""
    t = np.linspace(0, 2000, 50)
    seen = 2e4 * np.exp(-3e-3 * t) + 50 + 10 * np.sin(t)
    best = optimize.least_squares(
        lambda x: x[0] * np.exp(-x[1] * t) + x[2] - seen, [2e4, 3e-3, 50], "cs", xtol=1e-15, ftol=1e-15, x_scale="jac"
    ).x
    recipe = {
        "inputs": gp.save(t=t, seen=seen),
        "variables": {"x": {"init": "[1e4, 1e-2, 0]"}},
        "graph": {"r": "x[0] * exp(-x[1] * t) + x[2] - seen"},
        "stages": [stage_of(optimizer, "sum(r^2)")],
        "outputs": {"x": "x"},
    }
    run = gp.run(recipe, "--precision", precision)
    np.testing.assert_allclose(run.outputs["x"], best, rtol=error)


@pytest.mark.parametrize(
    "problem, best",
    [
        (Problem("sum(1000 * x - log(x))", [0.01, 0.02]), 1e-3),  # trials are not finite
        (Problem("sum(x^4 - 2 * x^2)", [1e-3, 0.2]), 1),  # from near a maximum
        (Problem("sum(huber(x - 500, 1))", [0, 0]), 500),  # with no curvature
        (Problem("sum(abs(x)^1.5 - 3 * x)", [0, 0]), 4),  # with infinite curvature
        (Problem("sum(x)", [1, 2], low=-3), -3),
        (Problem(f"1e5 + {ROSENBROCK}", [-1.2, 1]), 1),
    ],
)
def test_newton_cg_where_a_newton_step_fails(gp, problem, best):
    run = gp.run(problem.recipe("newton_cg", steps=100), "--precision", "float64")
    np.testing.assert_allclose(run.outputs["x"], best, rtol=1e-6)


@pytest.mark.parametrize("optimizer", BOTH)
def test_a_start_at_the_minimum_and_an_empty_variable(gp, optimizer):
    recipe = {
        "variables": {"x": {"init": "[1.0, 2.0]"}, "none": {"init": "zeros([0])"}},
        "graph": {"r": "concatenate([x - [1, 2], none])"},
        "stages": [stage_of(optimizer, "sum(r^2)")],
        "outputs": {"x": "x"},
    }
    assert "converged" in gp.run(recipe).stderr
    recipe["variables"]["x"]["init"] = "[0.0, 0.0]"
    np.testing.assert_allclose(gp.run(recipe).outputs["x"], [1, 2], rtol=1e-6)


def sharded(gp):
    return ringing(gp, "newton_cg", "mean(abs2(r))", rows="item", items="arange(40)", shards=3, shuffle=False)


def test_newton_cg_in_shards(gp):
    assert relative_error(gp.run(sharded(gp), "--precision", "float64").outputs["x"], best_ringing()) < 1e-8


@pytest.mark.heavy
def test_ranks_change_no_bit(gp):
    for recipe in (sharded(gp), ringing(gp, "gauss_newton")):
        assert_same(contents(gp.run(recipe, prefix=mpirun(2)).directory), contents(gp.run(recipe).directory))


def test_gauss_newton_takes_a_step_on_each_batch(gp):
    """The mean's constant differs in the short batch. With no noise, all batches have one minimum."""
    recipe = ringing(gp, "gauss_newton", "mean(abs2(r))", rows="item", items="arange(40)", batch=25, shuffle=True)
    recipe["inputs"] = gp.save(t=T, seen=WAVE)
    assert relative_error(gp.run(recipe).outputs["x"], [2, 1, 0.8, 5]) < 1e-5


@pytest.mark.gpu
@pytest.mark.parametrize("optimizer", BOTH)
def test_a_resumed_run_has_the_same_bits(gp, optimizer):
    recipe = ringing(gp, optimizer, bounds={"min": 1.2})
    found, stops = in_pieces(gp, recipe, [2] * 99)
    assert stops > 2
    assert_same(found, contents(gp.run(recipe).directory))
