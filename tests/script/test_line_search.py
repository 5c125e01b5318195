"""lbfgs and cg on standard problems (Moré, Garbow and Hillstrom, 1981), beside SciPy."""

import re
from dataclasses import dataclass

import h5py
import numpy as np
import pytest
from scipy import optimize


@dataclass
class Problem:
    loss: str  # both a recipe's expression and NumPy's
    start: list
    low: float | None = None
    high: float | None = None

    def value(self, x):
        names = {"sum": np.sum, "exp": np.exp, "arange": np.arange, "cumsum": np.cumsum, "sin": np.sin}
        return eval(self.loss, names, {"x": x})

    def value_and_gradient(self, x):
        """By complex steps, which are exact to rounding."""
        return self.value(x), np.array([self.value(x + 1e-30j * unit).imag * 1e30 for unit in np.eye(len(x))])

    def solve(self, method, **options):
        """SciPy's result, and the loss at each of its evaluations."""
        losses = []

        def recorded(x):
            losses.append(self.value(x))
            return self.value_and_gradient(x)

        bounds = None if self.low is None and self.high is None else [(self.low, self.high)] * len(self.start)
        return optimize.minimize(recorded, self.start, jac=True, method=method, bounds=bounds, options=options), losses

    def recipe(self, optimizer, **stage):
        bounds = {key: bound for key, bound in [("min", self.low), ("max", self.high)] if bound is not None}
        return {
            "variables": {"x": {"init": str([float(x) for x in self.start])} | bounds},
            "graph": {"loss": self.loss},
            "stages": [{"name": "fit", "minimize": "loss", "optimizer": optimizer, "steps": 3000} | stage],
            "outputs": {"x": "x", "loss": "loss"},
        }


ROSENBROCK = "sum(100 * (x[1:] - x[:-1]**2)**2 + (1 - x[:-1])**2)"
PROBLEMS = {
    "rosenbrock": Problem(ROSENBROCK, [-1.2, 1]),
    "chained_rosenbrock": Problem(ROSENBROCK, [-1.2, 1] * 10),
    "powell": Problem(
        "(x[0] + 10 * x[1])**2 + 5 * (x[2] - x[3])**2 + (x[1] - 2 * x[2])**4 + 10 * (x[0] - x[3])**4", [3, -1, 0, 1]
    ),
    "beale": Problem(
        "(1.5 - x[0] * (1 - x[1]))**2 + (2.25 - x[0] * (1 - x[1]**2))**2 + (2.625 - x[0] * (1 - x[1]**3))**2", [1, 1]
    ),
    "quadratic": Problem("sum(arange(1, 41)**2 * (x - 1)**2)", [0] * 40),
    "bounded_rosenbrock": Problem(ROSENBROCK, [-1.2, 0.5] * 5, -2, 0.8),
    "obstacle": Problem("sum((x[1:] - x[:-1])**2) + x[0]**2 + x[-1]**2 - 0.004 * sum(x)", [0] * 50, 0, 0.4),
    "non_negative_fit": Problem("sum((cumsum(x) - arange(30) / 4 - 2 * sin(arange(30) / 2))**2)", [1] * 30, 0),
}


def evaluations(run):
    with h5py.File(run.directory / "result.h5") as result:
        return result["provenance/evaluations/fit"][()]


@pytest.mark.parametrize("name", PROBLEMS)
def test_lbfgs_needs_few_more_evaluations_than_scipy(gp, name):
    problem = PROBLEMS[name]
    best, losses = problem.solve("L-BFGS-B", ftol=0, gtol=0)
    target = best.fun + 1e-10 * (losses[0] - best.fun)
    theirs = 1 + np.argmax(np.array(losses) <= target)
    run = gp.run(problem.recipe("lbfgs", until=f"loss <= {target:.17e}"), "--precision", "float64")
    print(f"{name}: {evaluations(run)} evaluations; SciPy {theirs}")
    assert run.outputs["loss"] <= target
    assert evaluations(run) <= 1.3 * theirs


@pytest.mark.parametrize("optimizer", ["lbfgs", "cg"])
@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_stops_by_itself_at_the_minimum(gp, optimizer, precision, name):
    problem = PROBLEMS[name]
    best, losses = problem.solve("L-BFGS-B", ftol=0, gtol=0)
    run = gp.run(problem.recipe(optimizer), "--precision", precision)
    history, x = run.history["fit"]["loss"], run.outputs["x"]
    print(f"{name} {optimizer} {precision}: {evaluations(run)} evaluations", run.stderr.splitlines()[-2:])
    assert "converged" in run.stderr or "stalled" in run.stderr
    assert history[0] == pytest.approx(losses[0], rel=1e-6)
    assert np.all(np.diff(history) < 0)
    assert run.outputs["loss"] <= history[-1] + 1e-6 * abs(history[-1])
    assert problem.value(x.astype(float)) - best.fun <= (1e-5 if precision == "float32" else 1e-11) * (
        losses[0] - best.fun
    )
    assert problem.low is None or x.min() >= x.dtype.type(problem.low)
    assert problem.high is None or x.max() <= x.dtype.type(problem.high)


def test_cg_solves_a_quadratic_in_about_as_many_steps_as_it_has_curvatures(gp):
    problem = Problem("sum((1 + arange(60) % 4)**3 * (x - 1)**2)", [0] * 60)
    run = gp.run(problem.recipe("cg", steps=12), "--precision", "float64")
    assert run.outputs["loss"] < 1e-12


@pytest.mark.gpu
@pytest.mark.parametrize("optimizer", ["lbfgs", "cg"])
def test_several_variables_real_complex_and_bounded(gp, optimizer):
    recipe = {
        "variables": {"a": {"init": 3.0, "shape": [4], "min": 0, "max": 2}, "z": {"init": "0j", "shape": [4]}},
        "graph": {"loss": "sum((a - [-1, 0.5, 1.5, 3])^2) + 5 * sum(abs2(z - a * (1 + 2j)))"},
        "stages": [{"minimize": "loss", "optimizer": optimizer, "steps": 300}],
        "outputs": {"a": "a", "z": "z"},
    }
    outputs = gp.run(recipe).outputs
    np.testing.assert_allclose(outputs["a"], [0, 0.5, 1.5, 2], atol=3e-3)
    np.testing.assert_allclose(outputs["z"], outputs["a"] * (1 + 2j), atol=3e-3)


@pytest.mark.parametrize("optimizer", ["lbfgs", "cg", "fista"])
def test_a_trial_that_is_not_finite_shortens_the_step(gp, optimizer):
    run = gp.run(Problem("sum(1000 * x - log(x))", [0.01, 0.02]).recipe(optimizer, steps=200), "--precision", "float64")
    np.testing.assert_allclose(run.outputs["x"], 1e-3, rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_scale_of_the_loss_does_not_matter(gp, scale):
    run = gp.run(Problem(f"{scale} * {ROSENBROCK}", [-1.2, 1]).recipe("lbfgs"))
    np.testing.assert_allclose(run.outputs["x"], 1, atol=1e-4)
    assert evaluations(run) < 80


def test_a_start_at_the_minimum_costs_one_evaluation(gp):
    run = gp.run(Problem(ROSENBROCK, [1, 1]).recipe("lbfgs"))
    assert "converged" in run.stderr
    assert evaluations(run) == 1


def test_check_counts_the_history_of_lbfgs(gp):
    def checked_bytes(history):
        stage = {"minimize": "sum(x^4)", "optimizer": "lbfgs", "options": {"history_size": history}, "steps": 9}
        said = gp.check({"variables": {"x": {"init": "ones([2^18])"}}, "stages": [stage]}).stdout
        return int(re.search(r"(\d+) bytes", said)[1])

    assert checked_bytes(10) - checked_bytes(2) >= 2 * 8 * 2**20
